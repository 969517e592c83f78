"""The curves from a bounded trait's linear values to its expected records, by environment.

Near a bound the trait is convex in a line's value. A linear fit is the best straight line through
that curve, so it passes the bound for some lines and falls short for those at the other end. The
curve is recovered as a softplus with the same mean and the same regression on the linear values.
"""

from dataclasses import dataclass, replace

import numpy as np

from gxeflow.trial import Array
from gxeflow.trial.scales import LINEAR_SCALE, Scale

BEND_WIDTH = 0.25  # of the softplus, in SDs of the environment's transformed records
# Small deviations shift sin² about this many times as much as the same variance at the bounds.
CURVATURE_RATIO = 3
FLAT_WIDTH = 2.0**-60  # a flat curve has no bend; a power of 2 adds no rounding error
MAX_GAIN, ITERATION_COUNT = 3, 30


@dataclass(frozen=True, eq=False)
class Response:
    """The curves of m environments."""

    scale: Scale
    widths: Array  # (m,), of the bend at a bound
    offsets: Array  # (m,); with `gains`, the linear map that precedes the bend
    gains: Array  # (m,); 0 in a constant environment, whose curve is flat
    # (2, m) arguments of `Scale.restore_values`: as observed, and for next season.
    dispersions: Array
    slopes: Array  # (m,), the mean derivative among the tested lines
    # (m,) multipliers of the linear values' errors. The bend moves lines, but does not make them
    # more certain on average.
    error_scales: Array

    def apply_softplus(self, values: Array) -> Array:
        """Map (..., m, k) linear `values` to expected transformed records."""
        widths, maximum = self.widths[:, None], self.scale.transformed_maximum
        gains = self.gains[:, None]
        values = self.offsets[:, None] + np.where(gains == 0, 0, gains * values)
        if self.scale == LINEAR_SCALE:
            return values
        with np.errstate(invalid="ignore"):  # NaN in a skipped environment
            return widths * (
                np.logaddexp(0, values / widths) - np.logaddexp(0, (values - maximum) / widths)
            )

    def compute_expectations(self, values: Array, for_next_season: bool) -> Array:
        """Map (..., m, k) linear `values` to expected records."""
        if self.scale == LINEAR_SCALE:
            return self.apply_softplus(values)
        dispersions = self.dispersions[int(for_next_season), :, None]
        return self.scale.restore_values(self.apply_softplus(values), dispersions)

    def flatten_curves(self, constant_values: Array) -> Response:
        """Return a copy that expects the (m,) `constant_values` of every line, except at NaN."""
        is_flat, offsets = ~np.isnan(constant_values), constant_values
        if self.scale != LINEAR_SCALE:
            # At a bound the softplus is not yet flat, so go past it.
            offsets = self.scale.transform_values(offsets) - (offsets <= self.scale.minimum)
        return replace(
            self,
            widths=np.where(is_flat, FLAT_WIDTH, self.widths),
            offsets=np.where(is_flat, offsets, self.offsets),
            gains=self.gains * ~is_flat,
            dispersions=self.dispersions * ~is_flat,
            slopes=self.slopes * ~is_flat,
        )


def build_linear_response(environment_count: int) -> Response:
    """Return curves that change no value, for a fit to untransformed records."""
    ones = np.ones(environment_count)
    return Response(LINEAR_SCALE, ones, 0 * ones, ones, np.zeros((2, len(ones))), ones, ones)


def estimate_response(scale: Scale, values: Array, transformed: Array, records: Array) -> Response:
    """Return the curves under which each environment's mean record is as expected.

    `values` are the (2, m, n) linear values, as observed and for next season. `transformed` and
    `records` are the (m, n) training records on the two scales, with NaN where there are none.
    """
    observed = ~np.isnan(records)
    is_fitted = observed.any(axis=1) & ~np.isnan(values[0]).any(axis=1)

    def average_lines(terms: Array) -> Array:
        return np.where(observed, terms, 0).sum(axis=-1) / np.maximum(observed.sum(axis=1), 1)

    def fill_environments(parameters: Array) -> Array:
        return np.where(
            is_fitted, parameters, np.median(parameters[..., is_fitted], -1, keepdims=True)
        )

    sds = np.sqrt(average_lines((transformed - average_lines(transformed)[:, None]) ** 2))
    widths = fill_environments(BEND_WIDTH * np.maximum(sds, 1e-3 * sds.max()))
    ones, means = np.ones(len(widths)), average_lines(values[0])
    deviations = values[0] - means[:, None]
    variances = average_lines(deviations**2)
    bent_means = np.clip(means, 0.01 * widths, scale.transformed_maximum - 0.01 * widths)
    response = Response(scale, widths, 0 * ones, ones, np.zeros((2, len(ones))), ones, ones)
    centres = means
    for _ in range(ITERATION_COUNT):
        bent, gains = response.apply_softplus(values[0]), response.gains
        # The lines' mean derivative is about the regression's slope, over the gain.
        slopes = (average_lines(bent * deviations) + 1e-12) / (variances + 1e-12)
        centres = centres + (bent_means - average_lines(bent)) / np.maximum(slopes / gains, 0.3)
        gains = np.clip(gains / np.sqrt(np.maximum(slopes, 0.1)), 1, MAX_GAIN)
        offsets = centres - gains * means
        # An environment without records has the others' mean level, which is far from a bound.
        response = replace(
            response, offsets=np.where(is_fitted, offsets, 0), gains=np.where(is_fitted, gains, 1)
        )
    bent = response.apply_softplus(values)
    low, high = (scale.restore_values(bent, dispersion) for dispersion in (0, 1))
    gaps, absolute_gaps = average_lines(high - low), average_lines(np.abs(high - low)) + 1e-9
    # The mean record determines the dispersion only where the lines lie to one side of the middle.
    # Elsewhere it follows from the variance that the values leave unexplained.
    unexplained = sds**2 - average_lines((bent - average_lines(bent)[..., None]) ** 2)
    ratios = CURVATURE_RATIO * unexplained / np.maximum(average_lines(bent * (1 - bent)), 1e-9)
    ratios *= np.where(scale.kind == "count", 0, 1 - (gaps / absolute_gaps) ** 2)
    ratios += (average_lines(records) - average_lines(low)) * gaps / absolute_gaps**2
    dispersions = np.clip(ratios, 0, np.inf if scale.kind == "count" else 1)
    response = replace(response, dispersions=fill_environments(dispersions))
    shifted = values[0] + widths[:, None] * [[[1]], [[-1]]]
    curves = response.compute_expectations(shifted, False), response.apply_softplus(shifted)
    slopes, bend_slopes = (
        fill_environments(average_lines(upper - lower) / (2 * widths)) for upper, lower in curves
    )
    return replace(response, slopes=slopes, error_scales=1 / np.clip(bend_slopes, 0.4, 1))
