"""Compares the environments' scales to detect different units and failed trials."""

from typing import NamedTuple

import numpy as np

from gxeflow.trial import Array, Mask
from gxeflow.trial.agreement import correlate_with_other_environments

# Ratios of mean and SD between two groups of environments that indicate different units. A trait
# far from zero, such as yield, varies less between environments than one that starts at zero, such
# as disease. The lower limits apply if the majority of environments are homogeneous.
MIN_UNIT_RATIO, MIN_UNIT_RATIO_NEAR_ZERO = 5, 25
MIN_HOMOGENEOUS_RATIO, MIN_HOMOGENEOUS_RATIO_NEAR_ZERO = 2.2, 6
MAX_CV = 0.35  # a trait with a smaller coefficient of variation is far from zero
MIN_RECORDS_FOR_SD = 8
# Ratios of a mean to the other environments' range of means: the largest that is still plausible,
# and the smallest that counts where the lines' ranking shows that a large SD is not noise.
MAX_PLAUSIBLE_MEAN_RATIO, MIN_CORROBORATED_MEAN_RATIO = 3, 1.3


class EnvironmentScales(NamedTuple):
    """Statistics of each environment's records, each (m,). `means` are absolute values."""

    counts: Array
    means: Array
    sds: Array
    mode_fractions: Array  # the fraction of records equal to the mode

    @classmethod
    def from_values(cls, environments: list[Array]) -> EnvironmentScales:
        rows = [
            (len(v), abs(v.mean()), v.std(), np.unique(v, return_counts=True)[1].max() / len(v))
            for v in environments
        ]
        return cls(*np.array(rows).T)

    @property
    def is_far_from_zero(self) -> np.ndarray:
        return self.sds < MAX_CV * self.means


def find_failed_environments(scales: EnvironmentScales) -> np.ndarray:
    """Mask the environments that are near zero or nearly constant while the majority are not."""
    is_normal = scales.is_far_from_zero & (scales.mode_fractions < 0.3)
    if is_normal.mean() < 0.5:
        return np.zeros(len(is_normal), dtype=bool)
    is_failed = ~scales.is_far_from_zero & (
        scales.means + scales.sds < np.median(scales.means[is_normal]) / 10
    )
    # Records given as deviations are near zero too, but vary as much as any.
    is_failed &= scales.sds < np.median(scales.sds[is_normal]) / 2
    return (scales.counts >= MIN_RECORDS_FOR_SD) & (is_failed | (scales.mode_fractions >= 0.9))


def find_other_units(scales: EnvironmentScales) -> tuple[np.ndarray, float]:
    """Return a mask of the environments that seem to be in other units, and their scale ratio."""
    is_far_from_zero = scales.is_far_from_zero.all()
    magnitudes = scales.means if is_far_from_zero else np.hypot(scales.means, scales.sds)
    # With mostly tied values or few records, the magnitude does not indicate the unit.
    is_usable = is_far_from_zero | (
        (scales.mode_fractions < 0.5) & (scales.counts >= MIN_RECORDS_FOR_SD)
    )
    order = np.flatnonzero(is_usable)[np.argsort(magnitudes[is_usable])]
    is_rescaled = np.zeros(len(magnitudes), dtype=bool)
    if len(order) < 2:
        return is_rescaled, 1
    gaps = magnitudes[order[1:]] / magnitudes[order[:-1]]
    small, large = np.split(order, [gaps.argmax() + 1])
    minority, majority = sorted(
        [large, small], key=lambda group: (len(group), scales.counts[group].sum())
    )
    ratio = float(np.median(magnitudes[minority]) / np.median(magnitudes[majority]))
    sd_ratio = np.median(scales.sds[minority]) / np.median(scales.sds[majority])
    # A change of unit scales both the SD and the mean. A shift, as to deviations, is harmless.
    has_few_records = scales.counts[minority].max() < MIN_RECORDS_FOR_SD
    is_proportional = np.log(max(sd_ratio, 1e-300)) / np.log(ratio) > 0.6 if ratio != 1 else False
    is_noise = (
        not is_far_from_zero
        and np.median(scales.is_far_from_zero[majority])
        and not scales.is_far_from_zero[minority].any()
    )
    is_homogeneous = (
        len(majority) >= 3
        and magnitudes[majority].max() / magnitudes[majority].min() < gaps.max() ** 0.4
    )
    limit: float = (
        MIN_UNIT_RATIO
        if is_far_from_zero or np.median(scales.is_far_from_zero[minority])
        else MIN_UNIT_RATIO_NEAR_ZERO
    )
    if is_homogeneous and (ratio > 1 or not is_far_from_zero):
        limit = min(
            limit, MIN_HOMOGENEOUS_RATIO if is_far_from_zero else MIN_HOMOGENEOUS_RATIO_NEAR_ZERO
        )
    is_rescaled[minority] = (
        gaps.max() >= limit
        and (is_proportional or (has_few_records and gaps.max() > MIN_UNIT_RATIO))
        and not is_noise
    )
    # The ratio is best estimated from whichever varies less between the other environments.
    if (
        is_rescaled.any()
        and not has_few_records
        and is_far_from_zero
        and np.log(scales.sds[majority]).std() < np.log(magnitudes[majority]).std()
    ):
        ratio = float(sd_ratio)
    return is_rescaled, ratio


def find_other_units_by_sd(scales: EnvironmentScales, line_means: Array) -> tuple[Mask, float]:
    """As `find_other_units`, for a trait with a stable SD but very different means.

    `line_means` is (m, n). An SD far from all others indicates a unit, and not noise, if the mean
    is displaced in the same direction, and dividing by the SDs' ratio makes it plausible again.
    """
    is_rescaled = np.zeros(len(scales.counts), dtype=bool)
    usable = np.flatnonzero((scales.mode_fractions < 0.5) & (scales.counts >= MIN_RECORDS_FOR_SD))
    if len(usable) < 3:
        return is_rescaled, 1
    order = usable[np.argsort(scales.sds[usable])]
    gaps = scales.sds[order[1:]] / scales.sds[order[:-1]]
    minority, majority = sorted(np.split(order, [gaps.argmax() + 1]), key=len)
    sds, means = scales.sds[majority], scales.means[majority]
    is_stable = (
        sds.max() / sds.min() < gaps.max() ** 0.4
        and scales.is_far_from_zero[majority].mean() >= 0.5
    )
    if not is_stable or gaps.max() < (
        MIN_UNIT_RATIO if len(majority) > 2 else MIN_UNIT_RATIO_NEAR_ZERO
    ):
        return is_rescaled, 1
    ratio = float(np.median(scales.sds[minority]) / np.median(sds))
    correlations, standard_errors = correlate_with_other_environments(line_means)
    is_corroborated = correlations > np.maximum(
        3 * standard_errors, np.median(correlations[majority]) / 2
    )
    limits = np.where(is_corroborated, MIN_CORROBORATED_MEAN_RATIO, MAX_PLAUSIBLE_MEAN_RATIO)
    all_means = scales.means
    is_displaced = (
        all_means > limits * means.max() if ratio > 1 else all_means < means.min() / limits
    )
    tolerance = max(MAX_PLAUSIBLE_MEAN_RATIO, gaps.max() ** 0.6)
    converted = all_means / ratio
    is_plausible = (converted > means.min() / tolerance) & (converted < means.max() * tolerance)
    # A failed trial is small in both mean and SD too, but does not rank the lines as others do.
    is_rescaled[minority] = (is_displaced & is_plausible & (is_corroborated | (ratio > 1)))[
        minority
    ]
    return is_rescaled, ratio


def find_two_magnitudes(values: Array) -> tuple[float, float] | None:
    """Return the two medians if one environment's `values` form two tight, distant clusters."""
    ordered = np.sort(values[values > 0])
    min_group_size = max(5, len(values) // 20)
    if len(ordered) < max(2 * min_group_size, 0.9 * len(values)):
        return None
    gaps = (
        ordered[min_group_size : len(ordered) - min_group_size + 1]
        / ordered[min_group_size - 1 : -min_group_size]
    )
    groups = np.split(ordered, [min_group_size + gaps.argmax()])
    (small_low, small_median, small_high), (large_low, large_median, large_high) = (
        np.quantile(p, [0.16, 0.5, 0.84]) for p in groups
    )
    cvs = (small_high - small_low) / small_median / 2, (large_high - large_low) / large_median / 2
    has_similar_cvs = 0 < max(cvs) < min(MAX_CV, 2.5 * min(cvs))
    return (
        (small_median, large_median)
        if gaps.max() > 2.5 and large_median > MIN_UNIT_RATIO * small_median and has_similar_cvs
        else None
    )
