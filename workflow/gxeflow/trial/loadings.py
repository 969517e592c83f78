"""How strongly each environment separates the lines: a one-factor model, without markers.

A record is its environment's mean, plus a loading times the line's standard normal value, plus a
residual. Each environment is regressed on the lines' values as estimated from the other ones. The
correlations that this gives are shrunk towards their mean, as far as they differ by chance alone.
"""

from typing import NamedTuple

import numpy as np

from gxeflow.trial.arrays import Array

ITERATION_COUNT = 12
# Bounds on the correlation between an environment's records and the lines' values.
MIN_MEAN_CORRELATION, MAX_CORRELATION, MIN_RELATIVE_CORRELATION = 0.2, 0.97, 0.1
# Relatives share their interactions, so a correlation's sampling variance is about this many times
# that for independent lines.
DESIGN_EFFECT = 2
PRIOR_DEGREES_OF_FREEDOM = 2  # of the variance of an environment's lines


class Loadings(NamedTuple):
    """(m,) arrays. The two scales are equal if all correlations are."""

    genetic_scales: Array  # proportional to the loadings
    residual_scales: Array  # proportional to the residuals' SDs
    correlations: Array  # of the records with the lines' values
    mean_correlation: float


def estimate_loadings(values: Array, weights: Array, standard_deviations: Array) -> Loadings:
    """Fit the model to (m, n) `values` with relative precisions `weights`, which are 0 if missing.

    `standard_deviations`, (m,), are those of the records less any excess noise, and are positive.
    """
    environments, lines = np.nonzero(weights)
    environment_count = len(values)
    records, weights = values[environments, lines], weights[environments, lines]
    counts = np.bincount(environments, minlength=environment_count)

    def sum_by_environment(terms: Array) -> Array:
        return np.bincount(environments, weights * terms, environment_count)

    def centre_terms(terms: Array) -> Array:
        return terms - (sum_by_environment(terms) / np.maximum(counts, 1))[environments]

    records = deviations = centre_terms(records)
    sds, mean_correlation = standard_deviations, 0.6
    degrees_of_freedom = np.maximum(counts - 1, 1)
    excess_noise = np.maximum(sum_by_environment(records**2) / degrees_of_freedom - sds**2, 0)
    correlations = np.full(environment_count, mean_correlation)
    for _ in range(ITERATION_COUNT):
        loadings = correlations * sds
        residual_variances = sds**2 - loadings**2 + excess_noise
        gains = weights * (loadings / residual_variances)[environments]
        precisions, scores = gains * loadings[environments], gains * deviations
        # The posterior of each record's line, given its records in other environments.
        variances = 1 / (1 + np.bincount(lines, precisions)[lines] - precisions)
        means = variances * (np.bincount(lines, scores)[lines] - scores)
        predictors = centre_terms(means)
        squares = sum_by_environment(predictors**2)
        mean_variances = sum_by_environment(variances) / np.maximum(counts, 1)
        # The lines' values are rescaled to a mean variance of 1 within environments.
        line_variances = squares / degrees_of_freedom + mean_variances
        unit = np.average(line_variances, weights=degrees_of_freedom)
        slopes = sum_by_environment(predictors * records) / np.maximum(squares, 1e-12)
        shrunk, mean_correlation = _shrink_correlations(
            np.sqrt(unit) * slopes / sds,
            squares / unit * sds**2 / (residual_variances + loadings**2 * mean_variances),
        )
        # Averaging damps the oscillation between two environments that regress on each other.
        correlations = (correlations + shrunk) / 2
        deviations = records + (correlations * sds)[environments] * (means - predictors)
        # Lines that are unusually diverse, or alike, do not change an environment's scale.
        diversities = (line_variances / unit - 1) * counts / (counts + PRIOR_DEGREES_OF_FREEDOM)
        sds = standard_deviations / np.sqrt(np.maximum(1 + correlations**2 * diversities, 0.5))
    correlations = shrunk
    return Loadings(
        sds * correlations / mean_correlation,
        sds * np.sqrt((1 - correlations**2) / (1 - mean_correlation**2)),
        correlations,
        mean_correlation,
    )


def _shrink_correlations(estimates: Array, precisions: Array) -> tuple[Array, float]:
    """Return the posterior means and the mean of `estimates`, by DerSimonian and Laird's method."""
    precisions = precisions / DESIGN_EFFECT
    total = float(precisions.sum())
    if total < 1e-6:
        return np.full(len(estimates), MIN_MEAN_CORRELATION), MIN_MEAN_CORRELATION
    heterogeneity = float(precisions @ (estimates - precisions @ estimates / total) ** 2)
    excess = max(heterogeneity - int((precisions > 1e-9).sum()) + 1, 0)
    between_variance = excess / max(total - float(precisions @ precisions) / total, 1e-9)
    weights = precisions / (1 + between_variance * precisions)
    mean = float(
        np.clip(weights @ estimates / weights.sum(), MIN_MEAN_CORRELATION, MAX_CORRELATION)
    )
    shrunk = mean + between_variance * weights * (estimates - mean)
    return np.clip(shrunk, MIN_RELATIVE_CORRELATION * mean, MAX_CORRELATION), mean
