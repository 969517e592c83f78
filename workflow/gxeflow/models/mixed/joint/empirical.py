"""Moves a separable fit halfway towards the empirical correlations between columns.

This captures correlations between one trait in one environment and another trait elsewhere, which a
separable structure cannot. A and B get the same transformation, which preserves the partition into
genetic and error variance.
"""

import numpy as np

from gxeflow.trial import Array

EMPIRICAL_WEIGHT = 0.5
# A pair of columns with this many common lines gets half of `EMPIRICAL_WEIGHT`.
PRIOR_SAMPLE_SIZE = 20
MIN_EIGENVALUE, DRAW_COUNT = 0.02, 10


def adjust_to_empirical_correlations(covariances: Array, values: Array) -> Array:
    """Adjust (2, M, M) `covariances`, A and B, to (M, n) `values` with NaN for missing cells."""
    total = covariances.sum(axis=0)
    scales = np.sqrt(np.outer(*[np.diag(total)] * 2))
    fitted, (empirical, counts) = total / scales, _compute_pairwise_correlations(values)
    weights = EMPIRICAL_WEIGHT * counts / (counts + PRIOR_SAMPLE_SIZE)
    target = fitted + weights * (empirical - fitted)
    floor = min(MIN_EIGENVALUE, np.linalg.eigvalsh(fitted)[0])
    target_root = _compute_matrix_power(target, 0.5, floor)
    transform = target_root @ _compute_matrix_power(fitted, -0.5, floor)
    return transform @ (covariances / scales) @ transform.T * scales


def draw_sampling_errors(covariances: Array, values: Array) -> Array:
    """Return (q, 2, M, M) random errors that approximate the adjustment's sampling variance."""
    observed = ~np.isnan(values)
    line_counts = np.maximum(observed.sum(axis=1), PRIOR_SAMPLE_SIZE)
    root = _compute_matrix_power(covariances.sum(axis=0), 0.5, 1e-12)
    normals = np.random.default_rng(0).normal(size=(DRAW_COUNT, *root.shape))
    symmetric = (normals + normals.mT) / np.sqrt(
        2 * DRAW_COUNT * np.sqrt(np.outer(line_counts, line_counts))
    )
    changes = EMPIRICAL_WEIGHT / 2 * (root @ symmetric @ np.linalg.inv(root))[:, None] @ covariances
    return changes + changes.mT


def _compute_pairwise_correlations(values: Array) -> tuple[Array, Array]:
    """Return the pairwise-complete correlations between rows, and each pair's line count."""
    observed = 1.0 * ~np.isnan(values)
    filled = np.nan_to_num(values)
    centred = observed * (
        filled - (filled.sum(axis=1) / np.maximum(observed.sum(axis=1), 1))[:, None]
    )
    squares = centred**2 @ observed.T
    has_variance = squares * squares.T > 1e-12
    correlations = centred @ centred.T / np.sqrt(np.where(has_variance, squares * squares.T, 1))
    return correlations, has_variance * (observed @ observed.T)


def _compute_matrix_power(matrix: Array, power: float, floor: float) -> Array:
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    return (eigenvectors * np.maximum(eigenvalues, floor) ** power) @ eigenvectors.T
