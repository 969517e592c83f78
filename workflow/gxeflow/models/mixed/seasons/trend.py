"""The trend over cohorts, as regressors with random effects.

Each year's new lines are better than the last's, and few lines link the years. If all lines had
the prior mean zero, the environments' fixed means would absorb that gain. So a line's prior mean is
a slope on its year of first test, plus a deviation for its cohort. Checks have a mean of their own,
and so has each group of environments that shares no line with the others.

The lines that link two years are relatives, so they share much of a year's interaction. Without
relationships the model takes them as independent. So each step between cohorts also gets an error
that no record can reduce. With markers the error is in the slope, and in proportion to the gain:
their effects drift as linkage decays, and the model reads that drift as interaction with years.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.lines import Lines
from gxeflow.trial import Array, Indices, Mask
from gxeflow.trial.connectivity import label_connected_environments
from gxeflow.trial.tables import LineTable

SLOPE, COHORT, CHECKS, GROUP = range(4)  # the kinds of regressor
# Prior SDs of the effects, in genetic SDs. The slope's is per year.
SLOPE_SD_GRID = (0.005, 0.05, 0.1, 0.2, 0.4, 0.8)
COHORT_SD_GRID = (0.1, 0.2, 0.4)
CHECKS_SD, GROUP_SD = 1.0, 0.7
# Markers capture most differences between cohorts and groups. With them, each step up a grid has
# this relative prior probability, which also multiplies `GROUP_SD`.
MARKER_PRIOR_DECAY = 0.5
# Each regressor costs a solve, so cohorts before the last few share a deviation, in bins.
SINGLE_COHORT_COUNT, COHORTS_PER_BIN = 8, 5
RELATIVE_COUNT = 5  # an undated line takes the mean regressors of this many nearest relatives


@dataclass(frozen=True, eq=False)
class Trend:
    """q regressors, scaled so that their effects are standard normal."""

    design: Array  # (n, q), centred on the lines with records
    kinds: Indices  # (q,)
    standard_deviations: Array  # (q,), by which the columns of `design` were multiplied
    is_dated: Mask  # (n,): whether the line's row of `design` is known
    loadings: Array  # (m,), the scale of the trend in each environment
    link_errors: Array  # (n, l), one per step between cohorts; with relationships, one for all

    def compute_link_errors(self, kernel: Kernel, lines: Lines, weights: Array) -> Array:
        """Return (l, t, k) independent errors of the sums under (t, m) `weights`."""
        loadings = weights[:, : len(self.loadings)] @ self.loadings
        return self._extend_rows(self.link_errors, kernel, lines).T[:, None] * loadings[:, None]

    def compute_design(self, kernel: Kernel, lines: Lines) -> Array:
        """Return the (k, q) regressors of `lines`."""
        return self._extend_rows(self.design, kernel, lines)

    def _extend_rows(self, matrix: Array, kernel: Kernel, lines: Lines) -> Array:
        """Return the rows of the (n, q) `matrix` for `lines`; an undated one's from relatives."""
        if kernel.panel.unrelated and lines.regression is not None:
            return lines.regression @ matrix  # candidates, whose only relatives are their ancestors
        design = np.zeros((len(lines), matrix.shape[1]))
        is_undated = np.ones(len(lines), dtype=bool)
        if lines.rows is not None:
            design, is_undated = matrix[lines.rows], ~self.is_dated[lines.rows]
        if is_undated.any() and not kernel.panel.unrelated:
            undated = lines if is_undated.all() else lines[np.flatnonzero(is_undated)]
            count = min(RELATIVE_COUNT, int(self.is_dated.sum()))
            similarities = kernel.rows(undated)[0][:, self.is_dated]
            # Weights fall to zero at the last relative, so that ties and rounding change nothing.
            threshold = np.partition(similarities, -count, axis=1)[:, -count, None]
            weights = np.maximum(similarities - threshold + 1e-3, 0)
            weights /= weights.sum(axis=1, keepdims=True)
            design[is_undated] = weights @ matrix[self.is_dated]
        return design

    def select_lines(self, rows: Indices) -> Trend:
        return replace(
            self,
            design=self.design[rows],
            is_dated=self.is_dated[rows],
            link_errors=self.link_errors[rows],
        )

    def select_environments(self, mask: Mask) -> Trend:
        return replace(self, loadings=self.loadings[mask])

    def select_regressors(self, mask: Mask) -> Trend | None:
        """Return the regressors in the (q,) `mask`; None if there are none."""
        selected = self.design[:, mask], self.kinds[mask], self.standard_deviations[mask]
        return (
            Trend(*selected, self.is_dated, self.loadings, self.link_errors) if mask.any() else None
        )

    def rescale_priors(self, standard_deviations: Array, link_sd: float) -> Trend:
        """Give a trend from `build_trend` the (q,) prior `standard_deviations`, and `link_sd`."""
        return replace(
            self,
            design=self.design * standard_deviations,
            standard_deviations=standard_deviations,
            link_errors=self.link_errors * link_sd,
        )


def build_trend(
    lines: LineTable, observed: Mask, loadings: Array, has_relationships: bool, sd_decline: float
) -> Trend:
    """Return the trend for (m, n) `observed` cells, with a prior SD of 1 for every effect.

    A year's gain is proportional to the genetic SD, whose logarithm falls by `sd_decline` a year.
    """
    is_tested = observed.any(axis=0)
    is_check = lines.is_check & is_tested
    in_cohort = ~np.isnan(lines.first_years) & ~is_check
    years = np.where(in_cohort, lines.first_years, np.nan)
    mean_year = years[in_cohort].mean() if in_cohort.any() else 0
    cohorts = np.unique(years[in_cohort])
    ages = (cohorts > years[:, None]).sum(axis=1)
    bins = np.minimum(ages, SINGLE_COHORT_COUNT + (ages - SINGLE_COHORT_COUNT) // COHORTS_PER_BIN)
    bins = np.where(in_cohort, np.where(ages < SINGLE_COHORT_COUNT, ages, bins), -1)
    gains = np.nan_to_num(years - mean_year)
    if sd_decline:
        gains = -np.expm1(-sd_decline * gains) / sd_decline
    columns = {
        SLOPE: gains[:, None],
        COHORT: bins[:, None] == np.unique(bins[in_cohort])[::-1],
    }
    if is_check.any():
        columns[CHECKS] = is_check[:, None]
    if (groups := label_connected_environments(observed)).any():
        columns[GROUP] = observed.T @ (groups[:, None] == np.unique(groups))
    links = columns[SLOPE] if has_relationships else years[:, None] > cohorts[:-1]
    is_dated = in_cohort | is_tested
    design, link_errors = (
        (matrix - matrix[is_tested].mean(axis=0)) * is_dated[:, None]
        for matrix in (np.hstack(list(columns.values())), links)
    )
    kinds = np.repeat(list(columns), [block.shape[1] for block in columns.values()])
    return Trend(design, kinds, np.ones(len(kinds)), is_dated, loadings, link_errors)


def estimate_prior_scales(
    trend: Trend, scores: Array, information: Array, genetic_sd: float, has_relationships: bool
) -> Array:
    """Return the (q,) prior SDs of the effects: the roots of their posterior mean variances.

    `scores`, (q,), and `information`, (q, q), are WᵀΠy and WᵀΠW for regressors of unit prior SD.
    """
    decay = MARKER_PRIOR_DECAY if has_relationships else 1
    grid = list(product(enumerate(SLOPE_SD_GRID), enumerate(COHORT_SD_GRID)))
    scales = np.array(
        [(slope, cohort, CHECKS_SD, GROUP_SD * decay) for (_, slope), (_, cohort) in grid]
    )
    scales = genetic_sd * scales[:, trend.kinds]
    precisions = scales[:, :, None] * information * scales[:, None] + np.eye(len(scores))
    scaled_scores = scales * scores
    explained = np.vecdot(
        scaled_scores, np.linalg.solve(precisions, scaled_scores[..., None])[..., 0]
    )
    log_posteriors = (explained - np.linalg.slogdet(precisions)[1]) / 2
    log_posteriors += np.log(decay) * np.array([i + j for (i, _), (j, _) in grid])
    weights = np.exp(log_posteriors - log_posteriors.max())
    return np.sqrt(weights @ scales**2 / weights.sum())
