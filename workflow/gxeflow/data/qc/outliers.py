"""Distinguishes gross errors from extreme but valid records.

A record is outlying if it exceeds a limit extrapolated from the trait's tail, which is much larger
for a skewed trait than for a normal one. It is a gross error if a gap also separates it from that
tail, and the line's other records do not corroborate it.
"""

from typing import NamedTuple

import numpy as np

from gxeflow.data.tables.numbers import compute_resolution
from gxeflow.trial import Array, Indices, Mask

MIN_RECORD_COUNT = 8
MIN_OUTLIER_SD = 4.5  # in robust SDs
# Multipliers of the limit: for a low record that a typo explains, and for any that none does.
TYPO_LIMIT_FACTOR, NON_TYPO_LIMIT_FACTOR = 0.85, 1.3
NEAR_ZERO_RATIO = 0.02  # of the median; a smaller record is treated as zero
# The fraction of a record's deviation that its line's other records must show to confirm it.
DEFAULT_SUPPORT, NEAR_ZERO_SUPPORT = 0.25, 0.7
MIN_OUTLIER_STEPS = 9  # of the resolution, so scores of 1 to 9 are never outlying
MIN_GAP_RATIO = 1.25  # of a record's distance to that of the next smaller one
MAX_TAIL_GROWTH, MIN_SKEWED_GROWTH = 2.3, 1.25  # 2.3 is a lognormal's, with an SD of 1
PRIOR_SAMPLE_SIZE = 6  # the weight of the pooled SD in an environment's SD, in records


class OutlierMasks(NamedTuple):
    is_gross_error: Mask
    is_extreme: Mask  # outlying, but retained
    is_rescaled: Mask  # corroborated by the line's other records, but apparently in other units
    medians: Array  # of each record's environment, with any trend


def classify_outliers(
    values: Array,
    lines: Indices,
    groups: list[Indices],
    standard_errors: Array | None,
    trend: Array | float = 0,
) -> OutlierMasks:
    """Classify each of `values` (plots,), whose line indices are `lines`.

    `groups` has each environment's recorded plots. `standard_errors` and `trend`, the spatial
    effect, have an entry per plot.
    """
    is_gross_error, is_extreme, is_rescaled = np.zeros((3, len(values)), dtype=bool)
    if sum(map(len, groups)) < MIN_RECORD_COUNT:
        return OutlierMasks(is_gross_error, is_extreme, is_rescaled, values)
    medians, sds, environments = _compute_medians_and_sds(values - trend, groups)
    medians += trend
    deviations = np.nan_to_num(values - medians)
    scores, step = deviations / sds, compute_resolution(values)
    # A sign or decimal point error is detectable only if the values are far from zero.
    is_far_from_zero, is_near_zero = medians > 3 * sds, values <= NEAR_ZERO_RATIO * medians
    typo_mask = is_near_zero.copy()
    for factor in 0.001, 0.01, 0.1, 10, 100, 1000:
        typo_mask |= np.abs(values * factor - medians) < 3 * sds
    for sign in 1, -1:
        distances = sign * scores
        limit, growth = _estimate_tail_limit(distances[distances > 0])
        is_outlying = distances > limit * np.where(
            typo_mask & is_far_from_zero & (sign < 0), TYPO_LIMIT_FACTOR, 1
        )
        is_outlying &= np.abs(deviations) > MIN_OUTLIER_STEPS * step
        if standard_errors is not None:
            is_outlying &= np.abs(deviations) > 4 * standard_errors
        # Severe disease or lodging is no error where other environments have it too.
        if growth > MIN_SKEWED_GROWTH or (
            sign > 0 and np.nanquantile(values, 0.1) == np.nanmin(values)
        ):
            detrended = sign * (values - trend)
            is_outlying &= (is_far_from_zero & typo_mask) | (
                detrended > np.nanquantile(detrended, 0.98)
            )
        is_isolated = is_outlying & (
            _mask_beyond_gap(distances, is_outlying) | (typo_mask & is_far_from_zero)
        )
        for plot in np.flatnonzero(is_isolated):
            line_plots = np.flatnonzero((lines == lines[plot]) & ~np.isnan(values))
            line_plots = line_plots[line_plots != plot]
            replicate_plots = line_plots[environments[line_plots] == environments[plot]]
            support = max(
                np.median(distances[o]) if len(o) else 0 for o in (line_plots, replicate_plots)
            )
            is_typo = typo_mask[plot] and is_far_from_zero[plot]
            # A record near zero needs more support: the line must fail in other plots too.
            fraction = (
                NEAR_ZERO_SUPPORT
                if is_near_zero[plot] and is_far_from_zero[plot]
                else DEFAULT_SUPPORT
            )
            if support >= max(1.5, fraction * distances[plot]):
                is_rescaled[plot] = is_typo and distances[plot] > 20
            elif len(line_plots) or is_typo:
                is_gross_error[plot] = is_typo or distances[plot] > NON_TYPO_LIMIT_FACTOR * limit
            else:  # no other record: several such lines may share a major gene
                similar_count = np.count_nonzero(
                    is_outlying & (np.abs(distances / distances[plot] - 1) < 0.3)
                )
                is_gross_error[plot] = distances[plot] > 2.5 * limit and similar_count < 3
        is_extreme |= is_isolated & ~is_gross_error
    return OutlierMasks(is_gross_error, is_extreme, is_rescaled, medians)


def _compute_medians_and_sds(values: Array, groups: list[Indices]) -> tuple[Array, Array, Indices]:
    """Return, per plot, its environment's median, robust SD and index."""
    medians, sds = np.full(len(values), np.nan), np.ones(len(values))
    group_indices = np.full(len(values), -1)
    overall_median = np.nanmedian(values)
    group_deviations = []
    for index, rows in enumerate(groups):
        ordered = np.sort(values[rows])
        # Of the two central records, take the one closer to the overall median.
        middle = ordered[[(len(rows) - 1) // 2, len(rows) // 2]]
        medians[rows], group_indices[rows] = middle[np.abs(middle - overall_median).argmin()], index
        deviations = np.abs(ordered - medians[rows[0]])
        # Ties, such as many zeros, are uninformative.
        group_deviations.append(np.sort(deviations[deviations > 0]))
    if not any(map(len, group_deviations)):
        return medians, sds, group_indices
    pooled_mad = np.median(np.concatenate(group_deviations))
    for rows, deviations in zip(groups, group_deviations, strict=True):
        group_mad = deviations[(len(deviations) - 1) // 2] if len(deviations) > 1 else pooled_mad
        weight = PRIOR_SAMPLE_SIZE / (PRIOR_SAMPLE_SIZE + len(deviations))
        # Inflate the SD of an environment with few records, so it is not underestimated.
        sds[rows] = (
            1.4826 * max(group_mad, group_mad ** (1 - weight) * pooled_mad**weight) * (1 + weight)
        )
    return medians, sds, group_indices


def _estimate_tail_limit(distances: Array) -> tuple[float, float]:
    """Return one tail's outlier limit in SDs, and the tail's growth factor per 0.8 SD.

    The quantiles at 0.8 and 1.6 SDs of a normal distribution are extrapolated to 4 SDs, assuming a
    lognormal one. The growth factor is shrunk to allow for sampling error.
    """
    if len(distances) < 5:
        return MIN_OUTLIER_SD, 1
    inner, outer = np.quantile(distances, [0.576, 0.89], method="lower")
    growth = float(
        np.clip((outer / inner - 1) * np.exp(-1 / np.sqrt(len(distances))), 1, MAX_TAIL_GROWTH)
    )
    return max(MIN_OUTLIER_SD, inner * (growth ** np.arange(5)).sum()), growth


def _mask_beyond_gap(distances: Array, is_outlying: Mask) -> Mask:
    """Mask the `distances` beyond the first gap over `MIN_GAP_RATIO` among the outlying records."""
    if not is_outlying.any():
        return is_outlying
    tail = np.sort(distances[is_outlying])
    previous = np.append(distances[distances < tail[0]].max(initial=0), tail[:-1])
    return distances >= tail[tail > MIN_GAP_RATIO * previous].min(initial=np.inf)
