"""The single step: the distribution of k ungenotyped lines' genotypes, given g genotyped lines'.

Their expectation is R·X, and their conditional covariance is C, on the scale of G. The relationship
of all lines is then H = [[G, GRᵀ], [RG, RGRᵀ + C]]. R and C come from ordinary kriging on the
pedigree's relationships, so the founders' allele frequencies are estimated and not assumed.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gxeflow.trial import Array, Indices, Mask, Trial
from gxeflow.trial.kriging import compute_kriging, compute_mean_variance

# The variances of the mean of all independent lines and of each cohort of them, relative to G's.
GROUP_VARIANCE, COHORT_VARIANCE = 0.2, 0.05
COHORT_PRIOR_SAMPLE_SIZE = 5  # shrinks a cohort's mean genotype towards that of all tested lines


class ConditionalScales(NamedTuple):
    """Multipliers of C, which a fit estimates for its trait."""

    pedigree: float = 1.0
    independent: float = 1.0
    sd_decline: float = 0.0  # of independent lines' log SD, per year of their cohort


@dataclass(frozen=True, eq=False)
class ConditionalCovariance:
    """C. An independent line has neither markers nor relatives in the pedigree."""

    matrix: Array  # (k, k)
    is_independent: Mask  # (k,)
    unit_variance: float  # of an independent line around its cohort's mean
    cohort_offsets: Array  # (k,); see `LineTable.compute_cohort_offsets`

    def select_lines(self, rows: Indices) -> ConditionalCovariance:
        matrix = self.matrix[np.ix_(rows, rows)]
        return ConditionalCovariance(
            matrix, self.is_independent[rows], self.unit_variance, self.cohort_offsets[rows]
        )

    def scale_matrix(self, scales: ConditionalScales) -> Array:
        """Return C under `scales`. The variances of the independent lines' means are fixed."""
        matrix = self.matrix * np.where(self.is_independent, 1, scales.pedigree)
        rows = np.flatnonzero(self.is_independent)
        variances = scales.independent * np.exp(-2 * scales.sd_decline * self.cohort_offsets[rows])
        matrix[rows, rows] += (variances - 1) * self.unit_variance
        return matrix


class SingleStep(NamedTuple):
    regression: Array  # R, (k, g); each row sums to 1
    conditional: ConditionalCovariance

    def extend_relationship(self, relationship: Array, dtype: type) -> Array:
        """Return H, (g + k, g + k), from the (g, g) G."""
        regression: Array = self.regression.astype(dtype, copy=False)
        cross = regression @ relationship.astype(dtype, copy=False)
        block = cross @ regression.T
        block = (block + block.T) / 2 + self.conditional.matrix
        count = len(relationship)
        matrix: Array = np.empty((count + len(block),) * 2, dtype)
        matrix[:count, :count], matrix[:count, count:] = relationship, cross.T
        matrix[count:, :count], matrix[count:, count:] = cross, block
        return matrix


def build_single_step(trial: Trial, genotyped_rows: Indices, relationship: Array) -> SingleStep:
    """Condition the trial's ungenotyped lines on `genotyped_rows`, whose G is `relationship`."""
    start, count = trial.genotyped_count, trial.ungenotyped_count
    is_independent = trial.relationship_sources[start:] == "none"
    regression, matrix = np.zeros((count, len(genotyped_rows))), np.zeros((count, count))
    unit_variance = compute_mean_variance(relationship)
    if len(rows := np.flatnonzero(is_independent)):
        regression[rows], covariance = _regress_on_cohorts(trial, start + rows, genotyped_rows)
        matrix[np.ix_(rows, rows)] = unit_variance * covariance
    if len(rows := np.flatnonzero(~is_independent)):
        assert trial.parentage is not None
        names = np.array(trial.lines)[np.append(genotyped_rows, start + rows)]
        pedigree = trial.parentage.compute_relationships(names, names)
        known, unknown = slice(len(genotyped_rows)), slice(len(genotyped_rows), None)
        kriging = compute_kriging(pedigree[known, known], pedigree[unknown, known])
        regression[rows] = kriging.weights
        covariance = kriging.compute_covariance(pedigree[unknown, unknown])
        matrix[np.ix_(rows, rows)] = unit_variance * covariance
    table = trial.line_table
    offsets = table.compute_cohort_offsets()[start:] if table else np.zeros(count)
    return SingleStep(
        regression, ConditionalCovariance(matrix, is_independent, unit_variance, offsets)
    )


def _regress_on_cohorts(
    trial: Trial, rows: Indices, genotyped_rows: Indices
) -> tuple[Array, Array]:
    """Return R and C for the independent lines in `rows`.

    Each has the mean genotype of the lines first tested in the same year, so that it shares the
    genetic gain that the markers capture.
    """
    table = trial.line_table
    assert table is not None
    assert table.observed is not None
    cohorts = np.nan_to_num(table.first_years)
    is_tested = table.observed[:, genotyped_rows].any(axis=0)
    weights = is_tested * (
        (cohorts[rows, None] == cohorts[genotyped_rows])
        + COHORT_PRIOR_SAMPLE_SIZE / is_tested.sum()
    )
    group_covariance = GROUP_VARIANCE + COHORT_VARIANCE * (cohorts[rows, None] == cohorts[rows])
    return weights / weights.sum(axis=1, keepdims=True), np.eye(len(rows)) + group_covariance
