"""Correlations between the traits of a joint fit."""

import numpy as np

from gxeflow.models.mixed.estimation import Estimation
from gxeflow.models.mixed.joint.columns import JointColumns
from gxeflow.models.mixed.joint.sampling import Sample
from gxeflow.models.mixed.solution import Solution
from gxeflow.models.posterior import TraitCorrelations
from gxeflow.trial import Array


def compute_trait_correlations(
    columns: JointColumns,
    covariances: Array,
    solution: Solution,
    sample: Sample,
    estimation: Estimation,
) -> TraitCorrelations:
    """Return the (t, t) trait correlations, with the primary trait first.

    Genetic correlations are between line means over environments, and residual ones between errors
    in the same cell. `solution` is that of `sample`.
    """
    (genetic, residual), m = covariances, columns.environment_count
    membership = 1.0 * (columns.traits == np.arange(columns.traits.max() + 1)[:, None])
    if estimation.loci:
        # For auxiliary traits, the primary trait's large loci are part of the polygenic values.
        solver, panel, rows = solution.solver, estimation.kernel.panel, sample.rows
        fitted = solver.transform_from_basis(
            genetic[:, sample.columns] @ solver.multiply_by_training_kernel(solution.solved[:1])
        )[0]
        locus_values = estimation.loci.compute_panel_values(panel)[:, rows]
        cross_covariance = (
            (locus_values - locus_values.mean(axis=1, keepdims=True)) @ fitted[m:].T / len(rows)
        )
        genetic = genetic + np.block(
            [
                [estimation.loci.compute_covariance(panel), cross_covariance],
                [cross_covariance.T, 0 * genetic[m:, m:]],
            ]
        )
    same_environment = columns.environment_indices[:, None] == columns.environment_indices
    pair_counts = membership @ same_environment @ membership.T
    residual_correlations = (
        membership
        @ (_convert_to_correlations(residual) * same_environment)
        @ membership.T
        / np.where(pair_counts, pair_counts, np.nan)
    )
    genetic_correlations = _convert_to_correlations(membership @ genetic @ membership.T)
    return TraitCorrelations(genetic_correlations, residual_correlations)


def _convert_to_correlations(covariance: Array) -> Array:
    standard_deviations = np.sqrt(np.diag(covariance))
    return np.clip(covariance / np.outer(standard_deviations, standard_deviations), -1, 1)
