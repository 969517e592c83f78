"""Phenotypic correlations between environments."""

import numpy as np

from gxeflow.trial import Array


def correlate_rows(first: Array, second: Array) -> tuple[Array, Array]:
    """Correlate each row of (a, n) `first` with each of (b, n) `second`, on complete pairs.

    Return the (a, b) correlations and pair counts. The correlation with a constant row is 0.
    """
    (x, has_x), (y, has_y) = _compute_z_scores(first), _compute_z_scores(second)
    shared_counts = has_x @ has_y.T
    count = np.maximum(shared_counts, 1)
    sum_x, sum_y = x @ has_y.T, has_x @ y.T
    squares = (x**2 @ has_y.T - sum_x**2 / count) * (has_x @ (y**2).T - sum_y**2 / count)
    products = x @ y.T - sum_x * sum_y / count
    return np.clip(
        products / np.sqrt(np.where(squares > 1e-9, squares, np.inf)), -1, 1
    ), shared_counts


def correlate_with_other_environments(values: Array) -> tuple[Array, Array]:
    """Correlate each row of (m, n) `values` with the lines' mean z-scores in the other rows.

    Return the (m,) correlations and their standard errors.
    """
    scores, is_observed = _compute_z_scores(values)
    other_counts = is_observed.sum(axis=0) - is_observed
    other_means = (scores.sum(axis=0) - scores) / np.where(other_counts > 0, other_counts, np.nan)
    results = [
        correlate_rows(row[None], other_row[None])
        for row, other_row in zip(values, other_means, strict=True)
    ]
    coefficients, shared_counts = np.array(results).reshape(-1, 2).T
    return coefficients, 1 / np.sqrt(np.maximum(shared_counts - 1, 1))


def _compute_z_scores(values: Array) -> tuple[Array, Array]:
    """Return row-wise z-scores, with 0 for missing values, and a 0/1 indicator of the observed."""
    is_observed = np.isfinite(values)
    count = np.maximum(is_observed.sum(axis=1, keepdims=True), 1)
    filled = np.where(is_observed, values, 0)
    means = filled.sum(axis=1, keepdims=True) / count
    centred = is_observed * (filled - means)
    standard_deviations = np.sqrt((centred**2).sum(axis=1, keepdims=True) / count)
    return centred / np.where(
        standard_deviations > 1e-12 * np.abs(means), standard_deviations, np.inf
    ), 1.0 * is_observed
