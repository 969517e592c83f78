"""The elementwise conditional draws of BayesA and BayesB, before and after each sweep.

Arrays are (t, p) float32, and `workspace` is described in `sweep.sweep_effects`. The (2,) arrays
`scales` and `inclusion` hold one value for the main effects and one for the interactions. BayesA is
BayesB with the inclusion probabilities fixed at 1.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gxeflow.models.bayes.compiled import jit_cached, jit_inline
from gxeflow.models.bayes.elementary import F32, approximate_exp, approximate_log
from gxeflow.models.bayes.priors import SCALE_SHAPE
from gxeflow.models.bayes.sweep import sweep_effects
from gxeflow.models.bayes.variates import Bits, Floats, bits_to_uniform
from gxeflow.trial import Array


@jit_cached
def draw_effects(
    tiles: NDArray[Any],
    units: Floats,
    grams: Floats,
    squares: Floats,
    counts: Floats,
    error_variance: float,
    scales: Array,
    inclusion: Array,
    normals: Floats,
    random_bits: Bits,
    chi_squares: Floats,
    keep: bool,
    workspace: Floats,
    effects: Floats,
    precisions: Floats,
    sums: Floats,
    residual: Floats,
    genetic: Floats,
) -> tuple[float, float, float, float]:
    """Draw all effects, then their precisions. Updates `workspace` to `genetic` in place.

    Returns the sum of the precisions and the count of included effects, for the main term and then
    for the interaction term.
    """
    has_selection, variance32 = inclusion[0] < 1, F32(error_variance)
    _set_conditionals(squares, precisions, normals, variance32, workspace)
    if has_selection:
        _set_log_odds(precisions, random_bits, inclusion, variance32, workspace)
    previous_residual = residual.copy()
    sweep_effects(tiles, units, grams, squares, counts, variance32, workspace, effects, residual)
    for c in range(len(residual)):
        for i in range(residual.shape[1]):
            genetic[c, i] += (previous_residual[c, i] - residual[c, i]) / max(counts[c, i], F32(1))
    if keep:
        _add_expectations(workspace, precisions, inclusion, variance32, sums)
    main = _draw_precisions(
        effects[:1], normals[:1], chi_squares[:1], F32(scales[0]), precisions[:1]
    )
    gxe = _draw_precisions(
        effects[1:], normals[1:], chi_squares[1:], F32(scales[1]), precisions[1:]
    )
    return main[0], main[1], gxe[0], gxe[1]


@jit_cached
def rescale_terms(
    term_values: Floats,
    counts: Floats,
    error_variance: float,
    rate: float,
    normal_draw: float,
    uniform_draw: float,
    scales: Array,
    effects: Floats,
    precisions: Floats,
    residual: Floats,
    genetic: Floats,
) -> None:
    """Multiply some terms' effects by a random c, and their variances and scales by c².

    With thousands of effects, Gibbs draws change a scale by less than one percent per sweep, so it
    mixes slowly. Along this path the posterior of c is a normal density times a power of c, which
    one Metropolis–Hastings step samples. `term_values` are the terms' genetic values, and `rate` is
    that of the scales' Gamma prior.
    """
    sum_of_squares = cross_product = F32(0)
    for c in range(len(residual)):
        row = min(c, len(term_values) - 1)
        for i in range(residual.shape[1]):
            sum_of_squares += counts[c, i] * term_values[row, i] * term_values[row, i]
            cross_product += residual[c, i] * term_values[row, i]
    precision = sum_of_squares / error_variance + 2 * rate * scales.sum()
    factor = F32(
        (sum_of_squares + cross_product) / error_variance / precision
        + normal_draw / np.sqrt(precision)
    )
    if factor <= 0 or uniform_draw >= factor ** (2 * SCALE_SHAPE * len(scales) - 1):
        return
    for term in range(len(scales)):
        scales[term] *= factor * factor
    for t in range(len(effects)):
        for j in range(effects.shape[1]):
            effects[t, j] *= factor
            precisions[t, j] *= F32(1) / (factor * factor)
    for c in range(len(residual)):
        row = min(c, len(term_values) - 1)
        for i in range(residual.shape[1]):
            change = (factor - F32(1)) * term_values[row, i]
            residual[c, i] -= counts[c, i] * change
            genetic[c, i] += change


@jit_inline
def _set_conditionals(
    squares: Floats, precisions: Floats, normals: Floats, error_variance: Any, workspace: Floats
) -> None:
    """Write each effect's shrinkage and perturbation to `workspace[0]` and `workspace[1]`."""
    for t in range(len(squares)):
        for j in range(squares.shape[1]):
            shrinkage = F32(1) / (squares[t, j] + error_variance * precisions[t, j])
            workspace[0, t, j] = shrinkage
            workspace[1, t, j] = np.sqrt(error_variance * shrinkage) * normals[t, j]


@jit_inline
def _compute_odds_factor(inclusion: Array, term: int, error_variance: Any) -> Any:
    """Return f, where f × precision × shrinkage is the squared inclusion odds at zero evidence."""
    probability = inclusion[min(term, 1)]
    return F32(error_variance * (probability / (1 - probability)) ** 2)


@jit_inline
def _set_log_odds(
    precisions: Floats, random_bits: Bits, inclusion: Array, error_variance: Any, workspace: Floats
) -> None:
    """Write twice the log inclusion odds at zero evidence, with logistic noise, to `workspace[2]`.

    The effect is integrated out of these odds.
    """
    for t in range(len(precisions)):
        factor = _compute_odds_factor(inclusion, t, error_variance)
        for j in range(precisions.shape[1]):
            uniform_draw = bits_to_uniform(random_bits[t, j])
            noise = (F32(1) - uniform_draw) / uniform_draw
            workspace[2, t, j] = approximate_log(
                factor * precisions[t, j] * workspace[0, t, j] * noise * noise
            )


@jit_inline
def _add_expectations(
    workspace: Floats, precisions: Floats, inclusion: Array, error_variance: Any, sums: Floats
) -> None:
    """Add each effect's conditional mean to `sums[0]`, and inclusion probability to `sums[1]`."""
    for t in range(len(precisions)):
        if inclusion[0] == 1:
            for j in range(precisions.shape[1]):
                sums[0, t, j] += workspace[3, t, j] * workspace[0, t, j]
            continue
        factor, slope = (
            _compute_odds_factor(inclusion, t, error_variance),
            F32(-0.5) / error_variance,
        )
        for j in range(precisions.shape[1]):
            mean = workspace[3, t, j] * workspace[0, t, j]
            odds = np.sqrt(factor * precisions[t, j] * workspace[0, t, j])
            probability = odds / (
                odds + approximate_exp(max(slope * mean * workspace[3, t, j], F32(-80)))
            )
            sums[0, t, j] += probability * mean
            sums[1, t, j] += probability


@jit_inline
def _draw_precisions(
    effects: Floats, normals: Floats, chi_squares: Floats, scale: Any, precisions: Floats
) -> tuple[float, float]:
    """Draw `precisions` in place. Return their sum and the count of nonzero `effects`."""
    total = included_count = 0.0
    for t in range(len(effects)):
        row_total = row_included = F32(0)
        for j in range(effects.shape[1]):
            # An excluded effect is still a parameter, drawn from its prior with its unused normal.
            is_included = F32(effects[t, j] != 0)
            unused_normal = (F32(1) - is_included) * normals[t, j]
            square = (
                effects[t, j] * effects[t, j] + unused_normal * unused_normal / precisions[t, j]
            )
            precisions[t, j] = precision = chi_squares[t, j] / (scale + square)
            row_total += precision
            row_included += is_included
        total, included_count = total + float(row_total), included_count + float(row_included)
    return total, included_count
