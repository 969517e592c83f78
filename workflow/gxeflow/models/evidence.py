"""The posterior probability that a trait has any genetic variance.

Variances estimated from pure noise are still positive, and a model that treats them as known
reports a positive reliability. Three score tests are therefore converted to Bayes factors against
pure noise: covariance between relatives across environments, covariance between relatives within
environments, and covariance between a line's own records.
"""

import math

import numpy as np
from scipy.linalg.lapack import spotrf, spotri

from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.panel import Panel, cache_per_panel
from gxeflow.trial import Array, Records

MAX_LINE_COUNT = 1500
PRIOR_SCALE = 0.3  # of the half-normal prior on the genetic fraction of the variance
CERTAINTY_THRESHOLD = 0.99  # a higher probability is rounded to 1
MIN_SIGNAL_PROBABILITY = 0.9  # a lower probability causes a warning


def compute_signal_probability(
    records: Records, panel: Panel, locus_probability: float = 0
) -> float:
    """Return the posterior probability of genetic variance, at prior odds of 1:1.

    `locus_probability`, the highest inclusion probability of a large locus, is a lower bound on the
    result if it exceeds `MIN_SIGNAL_PROBABILITY`.
    """
    # Environments with records of other traits only must not affect the result.
    has_records = records.observed.any(axis=1)
    records = Records(records.values[has_records], records.noise[has_records])
    record_counts = records.observed.sum(axis=0)
    rows = np.arange(len(record_counts))
    if len(rows) > MAX_LINE_COUNT:
        rows = np.sort(np.argsort(-record_counts, kind="stable")[:MAX_LINE_COUNT])
    observed = records.observed[:, rows] & (
        records.observed[:, rows].sum(axis=1, keepdims=True) > 2
    )
    weights = np.sqrt(records.weights[:, rows]) * observed
    values = np.nan_to_num(records.values[:, rows])
    environment_sizes = np.maximum(observed.sum(axis=1), 2)[:, None]
    weight_totals = np.maximum((weights**2).sum(axis=1, keepdims=True), 1e-300)
    values = weights * (values - (weights**2 * values).sum(axis=1, keepdims=True) / weight_totals)
    values /= np.sqrt((values**2).sum(axis=1, keepdims=True) / environment_sizes) + 1e-300
    indicators = observed.astype(np.float64)

    test_matrix, squared_matrix, kernel_product = _build_test_matrices(panel, tuple(rows.tolist()))

    def sum_over_pairs(matrix: Array, vectors: Array) -> float:
        """Sum vᵢ Mᵢⱼ vⱼ over the pairs i < j of lines, and over the rows v of `vectors`."""
        return float(np.vdot(vectors @ matrix, vectors)) / 2

    # Centring induces a small negative correlation between an environment's records.
    centring_bias = -sum_over_pairs(test_matrix, indicators / np.sqrt(environment_sizes - 1))
    line_sums, line_counts = values.sum(axis=0), indicators.sum(axis=0)
    across_evidence, within_evidence = (
        _compute_log_bayes_factor(
            sum_over_pairs(test_matrix, y) - centring_bias,
            sum_over_pairs(squared_matrix, o),
            sum_over_pairs(kernel_product, o),
        )
        for y, o in ((line_sums, line_counts), (values, indicators))
    )
    pair_count = float(line_counts @ (line_counts - 1)) / 2
    repeat_evidence = _compute_log_bayes_factor(
        float(line_sums @ line_sums - (values**2).sum()) / 2, pair_count, pair_count
    )
    # Variance between lines well above that between replicates is evidence without markers.
    plot_variance = records.compute_mean_noise() if len(values) == 1 else 0
    if plot_variance and np.nanvar(records.values) > plot_variance * math.exp(
        4 * math.sqrt(4 / observed.sum())
    ):
        return 1.0
    if plot_variance and panel.unrelated:
        information = float(observed.sum()) / 4
        across_evidence = within_evidence = _compute_log_bayes_factor(
            information * math.log(np.nanvar(records.values) / plot_variance),
            information,
            information,
        )
    log_odds = float(np.logaddexp(across_evidence + repeat_evidence, within_evidence)) - math.log(2)
    probability = 1 / (1 + math.exp(-max(log_odds, -50)))
    probability = (
        max(probability, float(locus_probability))
        if locus_probability > MIN_SIGNAL_PROBABILITY
        else probability
    )
    return 1.0 if probability > CERTAINTY_THRESHOLD else probability


@cache_per_panel
def _build_test_matrices(panel: Panel, rows: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """Return T = K(K + I)⁻¹ among the lines in `rows`, and the elementwise products T∘T and T∘K.

    T gives the most powerful test near a heritability of 0.5. Its diagonal is set to zero, since a
    squared record does not separate genetic from error variance.
    """
    kernel = Kernel(panel, "gblup").matrix
    kernel = kernel[np.ix_(rows, rows)] if len(rows) < len(kernel) else kernel
    shifted_kernel = kernel.astype(np.float32)
    shifted_kernel[np.diag_indices(len(rows))] += 1
    inverse_triangle = spotri(spotrf(shifted_kernel.T, overwrite_a=True)[0], overwrite_c=True)[0]
    np.fill_diagonal(inverse_triangle, 0)
    test_matrix = np.negative(inverse_triangle + inverse_triangle.T, dtype=float)
    return test_matrix, test_matrix**2, test_matrix * kernel


def _compute_log_bayes_factor(score: float, variance: float, slope: float) -> float:
    """Integrate over the genetic variance fraction f, for `score` ~ N(`slope` f, `variance`)."""
    if variance <= 0 or slope <= 0:
        return 0
    posterior_sd = 1 / math.sqrt(slope**2 / variance + PRIOR_SCALE**-2)
    z = min(max(score * slope / variance * posterior_sd, -20), 30)
    return math.log(posterior_sd / PRIOR_SCALE * math.erfc(-z / math.sqrt(2))) + z**2 / 2
