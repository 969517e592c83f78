"""Screens for markers that may carry a large locus, before computing exact information."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from gxeflow.kernels import equations
from gxeflow.kernels.linkage import (
    DUPLICATE_MARKER_R2,
    get_sample_rows,
    normalise_sample,
    standardise_sample,
)
from gxeflow.kernels.panel import Panel, cache_per_panel
from gxeflow.models.mixed.loci.single_effects import Prior, SingleEffectModel
from gxeflow.trial import Array, Indices
from gxeflow.trial.calls import iterate_marker_blocks

MIN_COMPARED_MARKERS = 400
# The squared correlation above which two markers are part of one peak.
LINKAGE_R2, MAX_MARKERS_PER_PEAK = 0.4, 8


def compute_marker_scores(panel: Panel, weights: Array) -> Array:
    """Return (p, q) products of the standardised markers with (q, n) line `weights`."""
    moments = panel.moments.astype(np.float32)
    columns = panel.transfer_weights(weights).T.astype(np.float32)
    blocks = (
        equations.standardise_calls(panel.calls[:, block], moments[:, block]).T @ columns
        for block in iterate_marker_blocks(panel.calls)
    )
    return np.vstack([*blocks], dtype=float)


@cache_per_panel
def _compute_relative_information(panel: Panel) -> Array:
    """Return (p,) xᵀ(G + λI)⁻¹x over its mean: low for markers confounded with families."""
    rows = get_sample_rows(panel)
    ridge = len(rows) / len(panel.calls) * np.eye(len(rows))
    factor = cholesky(panel.relationship[np.ix_(rows, rows)] + ridge).astype(np.float32)
    whitened = (
        solve_triangular(factor, standardise_sample(panel, block), trans="T", check_finite=False)
        for block in iterate_marker_blocks(panel.calls)
    )
    information = np.concatenate(
        [np.einsum("ij,ij->j", block, block) for block in whitened], dtype=float
    )
    return np.maximum(information / information.mean(), 0.02)


def estimate_log_bayes_factors(
    panel: Panel, scores: Array, mean_information: Array, prior: Prior
) -> Array:
    """Return (p,) log Bayes factors, taking each marker's information as a multiple of the mean."""
    effect_model = SingleEffectModel(mean_information[None], prior)
    rotated_scores = (
        scores / np.sqrt(_compute_relative_information(panel))[:, None]
    ) @ effect_model.axes[0]
    log_factors = (
        effect_model.log_normalisers[0][:, None]
        + rotated_scores**2 @ effect_model.variances[0].mT / 2
    )
    return log_factors.max(axis=(0, 2))


def select_markers(
    panel: Panel, log_factors: Array, retained: Indices, count: int
) -> tuple[Indices, Array]:
    """Select up to `count` markers in addition to `retained`, from distinct peaks.

    Also returns the number of duplicates that each represents, weighted by relative Bayes factor.
    """
    shortlist_size = max(MIN_COMPARED_MARKERS, len(log_factors) // 50)
    shortlist = np.argsort(-log_factors, kind="stable")[:shortlist_size]
    shortlist = np.concatenate([retained, shortlist[~np.isin(shortlist, retained)]])
    genotypes = normalise_sample(panel, shortlist)
    is_available, linked_counts = np.ones(len(shortlist), bool), np.zeros(len(shortlist))
    chosen: list[int] = []
    multiplicities = []
    while len(chosen) < len(retained) + count and is_available.any():
        index = len(chosen) if len(chosen) < len(retained) else int(is_available.argmax())
        squared_correlations = (genotypes[:, index] @ genotypes) ** 2
        is_duplicate = is_available & (squared_correlations > DUPLICATE_MARKER_R2)
        is_duplicate[index] = True
        linked_counts += squared_correlations > LINKAGE_R2
        is_available &= ~is_duplicate & (linked_counts < MAX_MARKERS_PER_PEAK)
        chosen.append(shortlist[index])
        log_ratios = log_factors[shortlist[is_duplicate]] - log_factors[shortlist[index]]
        multiplicities.append(np.exp(np.minimum(log_ratios, 0)).sum())
    new_markers = np.array(chosen[len(retained) :], dtype=np.intp)
    return new_markers, np.array(multiplicities[len(retained) :])
