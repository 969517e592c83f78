"""Cross-validation without refitting: each record, or line, predicted from all of the others.

At given A and B, the errors of held-out records L are Π_LL⁻¹·α_L. They are optimistic, since A and
B were estimated with L. To first order, the optimism of their squares is twice the variance that
the errors of A and B add to the predictions (Stone 1977).
"""

from typing import NamedTuple

import numpy as np

from gxeflow.models.mixed.solution import Solution
from gxeflow.trial import Array, Indices, Mask, Records

MAX_SCORED_RECORDS = 4000
# The optimism is estimated on one in this many records, or lines, which are held out together.
SAMPLING_INTERVAL = 6


class HoldoutMasks(NamedTuple):
    """Which columns of a multi-trait model are scored, held out, and held out together."""

    scored: Mask  # (m,)
    held_out: Mask  # (m,)
    grouped: Mask  # (m, m)


def select_scored_lines(records: Records, duplicate_groups: Indices | None, seed: int) -> Indices:
    """Return shuffled line indices that cover about `MAX_SCORED_RECORDS` records at most.

    Lines with a near-duplicate in `duplicate_groups` are excluded, unless that is nearly all.
    """
    counts = records.observed.sum(axis=0)
    rows = np.flatnonzero(counts)
    if duplicate_groups is not None:
        is_unique = np.bincount(duplicate_groups[rows])[duplicate_groups[rows]] == 1
        rows = rows[is_unique] if is_unique.mean() > 0.1 else rows
    rows = np.random.default_rng(seed).permutation(rows)
    return rows[: 1 + np.searchsorted(np.cumsum(counts[rows]), MAX_SCORED_RECORDS)]


def _mask_scored_cells(records: Records, rows: Indices) -> Mask:
    """Return a (k, m) mask without any environment's only record, which determines its mean."""
    return (records.observed[:, rows] & (records.observed.sum(axis=1) > 1)[:, None]).T


def compute_holdout_errors(
    solution: Solution,
    rows: Indices,
    by_line: bool,
    covariance_errors: Array,
    holdout_masks: HoldoutMasks | None = None,
) -> tuple[Array, float]:
    """Return the holdout errors of the records of `rows`, and their sum of squares' optimism.

    Errors are in units of their environment's SD. `by_line` holds out whole lines instead of single
    cells. `covariance_errors` are (q, 2, m, m) independent errors in A and B.
    """
    solver, records = solution.solver, solution.solver.records
    cell_mask, identity = _mask_scored_cells(records, rows), np.eye(len(records.values))
    all_columns = np.ones(len(identity), dtype=bool)
    scored, held_out, grouped = holdout_masks or HoldoutMasks(
        all_columns, all_columns, by_line | (identity > 0)
    )
    cell_mask &= held_out
    blocks, weights = solution.compute_line_blocks(rows)
    blocks *= cell_mask[:, :, None] * cell_mask[:, None] * grouped
    # The ridge is for a record that alone determines a named marker's effect.
    ridge = 1e-5 / np.diag(solution.genetic + solution.residual)
    covariances = np.linalg.inv(blocks + identity * np.where(cell_mask, ridge, 1)[:, None])
    errors = np.matvec(covariances, weights[:, rows].T * cell_mask)

    order = (
        np.arange(len(rows))[:, None]
        if by_line
        else np.cumsum(cell_mask).reshape(cell_mask.shape) - 1
    )
    held_out = cell_mask & (order % SAMPLING_INTERVAL == 0)
    # Replacing held-out records by their predictions gives the α of a fit without them.
    change = np.zeros((1, *weights.shape))
    change[0][:, rows] = (errors * held_out).T
    holdout_solved = solver.transform_to_basis(
        weights[None]
    ) - solution.apply_approximate_projection(solver.transform_to_basis(change))
    scales = (np.sqrt(records.weights) / records.compute_standard_deviations()[:, None])[
        :, rows
    ].T * scored
    sampled_lines, variance = held_out.any(axis=1), 0.0
    for _, perturbations in solution.iter_projected_perturbations(
        covariance_errors, holdout_solved[0]
    ):
        shifts = covariances[sampled_lines] @ (
            solver.transform_from_basis(perturbations)[..., rows[sampled_lines]].T
            * cell_mask[sampled_lines, :, None]
        )
        variance += float(((shifts * (scales * held_out)[sampled_lines, :, None]) ** 2).sum())
    is_scored = cell_mask & scored
    optimism = 2 * variance * is_scored.sum() / max((held_out & scored).sum(), 1)
    return (errors * scales)[is_scored], optimism
