"""Each line's probability that its true value is among the highest."""

from collections.abc import Callable

import numpy as np

from gxeflow.trial import Array, Indices

DRAW_COUNT, BATCH_SIZE = 4000, 50
# Lines further below the selection threshold get probability 0 without simulation.
MAX_SD_BELOW_THRESHOLD = 4.5
# Only the likeliest lines get correlated errors; correlation barely affects the others.
MAX_JOINT_LINES = 400


def estimate_top_probabilities(
    values: Array, sd: Array, top: int, correlate: Callable[[Indices], Array] | None = None
) -> Array:
    """The (k,) probabilities of being in the `top` lines, by simulating normal errors.

    `values` and `sd` are (k,); any NaN makes the whole result NaN. `correlate` returns the error
    correlations of the given rows; without it, errors are independent.
    """
    if np.isnan(values + sd).any():
        return np.full(len(values), np.nan)
    if top >= len(values):
        return np.ones(len(values))
    rng = np.random.default_rng(0)
    true_values = values + sd * rng.standard_normal((BATCH_SIZE, len(values)))
    thresholds = np.partition(true_values, -top, axis=1)[:, -top]
    # Correlated errors can lower the threshold, at most to that of the predicted values.
    min_threshold = min(thresholds.min(), np.partition(values, -top)[-top])
    simulated_rows = np.flatnonzero(values + MAX_SD_BELOW_THRESHOLD * sd >= min_threshold)
    z_scores = (thresholds.mean() - values[simulated_rows]) / np.maximum(sd[simulated_rows], 1e-100)
    joint_rows = np.sort(np.argsort(z_scores, kind="stable")[:MAX_JOINT_LINES])
    root = (
        _compute_matrix_root(correlate(simulated_rows[joint_rows]))
        if correlate
        else np.eye(len(joint_rows))
    )
    top_counts = np.zeros(len(values))
    for _ in range(DRAW_COUNT // BATCH_SIZE):
        errors = rng.standard_normal((BATCH_SIZE, len(simulated_rows)))
        errors[:, joint_rows] = errors[:, joint_rows] @ root
        true_values = values[simulated_rows] + sd[simulated_rows] * errors
        threshold = np.partition(true_values, -top, axis=1)[:, -top, None]
        is_above, is_tied = true_values > threshold, true_values == threshold
        tie_shares = (top - is_above.sum(axis=1, keepdims=True)) / is_tied.sum(
            axis=1, keepdims=True
        )
        top_counts[simulated_rows] += (is_above + is_tied * tie_shares).sum(axis=0)
    return top_counts / DRAW_COUNT


def _compute_matrix_root(correlations: Array) -> Array:
    """The symmetric square root, with unit columns. It is unique, so draws are reproducible."""
    eigenvalues, eigenvectors = np.linalg.eigh(correlations)
    root = (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))) @ eigenvectors.T
    return root / np.linalg.norm(root, axis=0)
