"""Detects environments with excess variance that is not genetic."""

import numpy as np

from gxeflow.trial import Array
from gxeflow.trial.agreement import correlate_with_other_environments

MAX_VARIANCE_RATIO = 2.5  # of observed to expected variance
MIN_RECORD_COUNT = 8
# The prior on the scatter of log variances around their trend with the log mean.
PRIOR_SCATTER, PRIOR_DEGREES_OF_FREEDOM = 0.3, 2
MIN_REFERENCE_CORRELATION = 0.4  # between a normal environment and the others


def compute_expected_variances(values: Array) -> tuple[Array, Array]:
    """Return the (m,) observed and expected variances of (m, n) `values`, without markers.

    The two are equal except in an environment with excess noise.
    """
    counts = (~np.isnan(values)).sum(axis=1)
    usable = np.flatnonzero(counts >= MIN_RECORD_COUNT)
    variances = np.zeros(len(values))
    variances[usable] = np.nanvar(values[usable], axis=1, ddof=1)
    usable = usable[variances[usable] > 0]
    if len(usable) < 2:
        return variances, variances
    usable_variances, means = variances[usable], np.nanmean(values[usable], axis=1)
    is_low_variance = (
        usable_variances <= np.sort(usable_variances)[(len(usable_variances) - 1) // 2]
    )
    expected = np.full(
        len(usable_variances),
        usable_variances[
            np.abs(np.log(usable_variances / usable_variances[is_low_variance].max()))
            < np.log(MAX_VARIANCE_RATIO)
        ].mean(),
    )
    if (means > 0).all() and (np.nanmin(values[usable], axis=1)[is_low_variance] >= 0).all():
        # Variance grows with the mean: quadratically for a trait such as disease, which starts at
        # 0.
        power = (
            2
            if np.median(usable_variances[is_low_variance] / means[is_low_variance] ** 2) > 0.1
            else 1
        )
        expected *= np.maximum(means / np.median(means[is_low_variance]), 1) ** power
        # Cap an extreme environment's expectation by the trend among the others.
        bounds = _predict_upper_variances(usable_variances, means)
        expected = np.where(
            usable_variances > MAX_VARIANCE_RATIO**2 * bounds,
            np.minimum(expected, bounds),
            expected,
        )
    is_noisy = (
        usable_variances > MAX_VARIANCE_RATIO * np.exp(np.sqrt(2 / counts[usable])) * expected
    )
    if not is_noisy.any():
        return variances, variances
    # Excess variance that correlates with the other environments is genetic.
    correlations, standard_errors = correlate_with_other_environments(values[usable])
    reference_correlation = max(np.median(correlations[is_low_variance]), MIN_REFERENCE_CORRELATION)
    level_variances = expected
    expected = np.maximum(
        expected,
        usable_variances
        * (np.maximum(correlations - 2.5 * standard_errors, 0) / reference_correlation) ** 2,
    )
    # Noise would dilute the correlation. One nearer to the undiluted value rules it out.
    midpoints = reference_correlation * (1 + np.sqrt(level_variances / usable_variances)) / 2
    is_noisy &= correlations < np.maximum(midpoints, 3 * standard_errors)
    result = variances.copy()
    result[usable] = np.where(
        is_noisy & (expected < usable_variances / 2), expected, usable_variances
    )
    return variances, result


def _predict_upper_variances(variances: Array, means: Array) -> Array:
    """Each variance as predicted from the others' log-log regression on their means, plus one SE.

    It is at least their median, and infinite for an environment with fewer than two others.
    """
    bounds = np.full(len(variances), np.inf)
    for index in (
        np.flatnonzero(variances > MAX_VARIANCE_RATIO**2 * variances.min())
        if len(means) > 2
        else ()
    ):
        x, y = (np.log(np.delete(values, index)) for values in (means, variances))
        offset, x = np.log(means[index]) - x.mean(), x - x.mean()
        if not (squares := x @ x):
            continue
        slope = x @ y / squares
        residuals = y - y.mean() - slope * x
        scatter = (residuals @ residuals + PRIOR_DEGREES_OF_FREEDOM * PRIOR_SCATTER**2) / (
            len(x) - 2 + PRIOR_DEGREES_OF_FREEDOM
        )
        error = np.sqrt(scatter * (1 + 1 / len(x) + offset**2 / squares))
        bounds[index] = np.exp(np.clip(y.mean() + slope * offset + error, np.median(y), 700))
    return bounds
