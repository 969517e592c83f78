"""Draws the environments and lines on which a joint fit's covariances are estimated.

The parameters are covariances between traits, whose number does not grow with the trial. So a large
trial is subsampled for estimation, and only its predictions use all records.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gxeflow.config.limits import (
    JOINT_SAMPLE_COLUMNS,
    MAX_JOINT_SAMPLE_RECORDS,
    MAX_SHARED_KERNEL_LINES,
    MIN_JOINT_SAMPLE_RECORDS,
)
from gxeflow.models.mixed.estimation import Estimation
from gxeflow.models.mixed.joint.columns import JointColumns
from gxeflow.models.mixed.solution import Solution
from gxeflow.models.mixed.solvers.base import Solver
from gxeflow.models.mixed.solvers.dispatch import choose_solver_for_refits, create_solver
from gxeflow.trial import Array, Indices, Mask, Records

MIN_LINE_COUNT = 400
MIN_RECORDS_PER_COLUMN = 30
MIN_ENVIRONMENTS_PER_TRAIT = 6  # with fewer, main effects and interactions are poorly separated


class Sample(NamedTuple):
    solver: Solver  # of the sampled records, less the loci's values
    columns: Indices  # into the M columns, in ascending order
    rows: Indices  # into the panel's lines

    def select_columns(self, matrices: Array) -> Array:
        """Return the sampled rows and columns of (..., M, M) `matrices`."""
        return matrices[..., self.columns[:, None], self.columns]

    def solve_model(self, covariances: Array) -> Solution:
        """Return the sample's solution at (2, M, M) `covariances`, A and B."""
        return Solution(self.solver, *self.select_columns(covariances))


def draw_sample(columns: JointColumns, estimation: Estimation, seed: int) -> Sample:
    """Return all of a small trial's records, or a random part of a large one's."""
    records, kernel, trend = columns.records, estimation.kernel, estimation.trend
    loci = estimation.loci and estimation.loci.pad_columns(len(records.values))
    indices = _sample_columns(columns, seed)
    primary_indices = indices[indices < columns.environment_count]
    rows = _sample_lines(records.observed[indices], len(primary_indices), seed)
    has_all_lines = len(rows) == records.values.shape[1]
    if loci and not (has_all_lines and len(indices) == len(records.values)):
        records = replace(records, values=records.values - loci.compute_panel_values(kernel.panel))
        loci = None
    records = Records(records.values[indices], records.noise[indices]).select_lines(rows)
    trend = trend and replace(trend, loadings=trend.loadings[primary_indices])
    if not has_all_lines:
        kernel = replace(kernel, panel=kernel.panel.get_subset(rows))
        trend = trend and trend.select_lines(rows)
    solver_name = choose_solver_for_refits(records, kernel, charge_decomposition=not has_all_lines)
    solver = create_solver(records, kernel, solver_name, "estimation")
    return Sample(solver.condition_on_loci(loci).add_trend(trend), indices, rows)


def _sample_columns(columns: JointColumns, seed: int) -> Indices:
    """Return the columns of whole environments, among which every trait is represented."""
    environments, traits = columns.environment_indices, columns.traits
    record_counts = columns.records.observed.sum(axis=1)
    required_counts = np.minimum(np.bincount(traits), MIN_ENVIRONMENTS_PER_TRAIT)
    # Environments with more traits come first, since only they show the traits' shared errors.
    order = np.random.default_rng(seed).permutation(np.unique(environments))
    order = order[np.argsort(-np.bincount(environments)[order], kind="stable")]
    is_selected = np.zeros(len(traits), bool)
    for environment in order:
        is_lacking = np.bincount(traits, is_selected) < required_counts
        if is_lacking[traits[environments == environment]].any():
            is_selected |= environments == environment
    for environment in order:
        if (
            is_selected.sum() < JOINT_SAMPLE_COLUMNS
            or record_counts[is_selected].sum() < MIN_JOINT_SAMPLE_RECORDS
        ):
            is_selected |= environments == environment
    return np.flatnonzero(is_selected)


def _sample_lines(observed: Mask, primary_count: int, seed: int) -> Indices:
    """Return line indices. The first `primary_count` rows of `observed` are the primary trait's."""
    rows = np.flatnonzero(observed.any(axis=0))
    sample_size = int(
        np.clip(
            MAX_JOINT_SAMPLE_RECORDS * len(rows) / observed.sum(),
            MIN_LINE_COUNT,
            MAX_SHARED_KERNEL_LINES,
        )
    )
    if observed.shape[1] <= 1.25 * sample_size or len(rows) <= sample_size:
        return np.arange(observed.shape[1])
    # Lines that have the trait come first, and each column keeps some records.
    rows = np.random.default_rng(seed).permutation(rows)
    rows = rows[np.argsort(~observed[:primary_count, rows].any(axis=0), kind="stable")]
    is_required = observed[:, rows] & (observed[:, rows].cumsum(axis=1) <= MIN_RECORDS_PER_COLUMN)
    return np.union1d(rows[:sample_size], rows[is_required.any(axis=0)])
