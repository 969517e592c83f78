"""Cleaning steps for single records: missing codes and gross errors."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from gxeflow.config.names import OTHER_TRAITS, get_trait_setting
from gxeflow.data.qc.missing_codes import find_missing_codes
from gxeflow.data.qc.outliers import OutlierMasks, classify_outliers
from gxeflow.data.qc.trait_records import TraitRecords
from gxeflow.data.qc.units import (
    EnvironmentScales,
)
from gxeflow.findings.questions import Answer
from gxeflow.trial import Array, Mask

MAX_RARE_CODE_FRACTION = 0.001  # up to this, a suspected code is removed without asking
MAX_OUTLIER_SD = 12  # no spatial trend explains a larger deviation
MAX_MODE_FRACTION = 0.2  # with more ties, such as zeros, no trend is fitted to find outliers
IN_SCALE_CODES = (88, 99, 888, 999, 9999)
Trend = Callable[[str, Array], Array]  # maps a trait's name and values to its spatial trend


def ask_about_missing_codes(trait: TraitRecords) -> None:
    values = trait.raw_values
    codes = find_missing_codes(values, trait.plots.lines.codes, trait.groups)
    codes = {code: count for code, count in codes.items() if code not in trait.real}
    # A disease's records may be few and far apart anywhere on its scale.
    if codes and (scale := trait.find_scale(codes)):
        codes = {
            code: count
            for code, count in codes.items()
            if not scale.minimum <= code <= scale.maximum or code in IN_SCALE_CODES
        }
    if get_trait_setting(trait.dataset.missing, trait.name) == []:
        trait.real += codes
    elif sum(codes.values()) <= MAX_RARE_CODE_FRACTION * np.count_nonzero(~np.isnan(values)):
        trait.rare_codes = list(codes)
    else:
        others = values[~np.isin(values, list(codes))]
        low, high = np.nanquantile(others, [0.01, 0.99], method="nearest").tolist()
        counts = " and ".join(f"{count:,} are {code:g}" for code, count in codes.items())
        ask_if_missing(
            trait, "suspected_missing_codes", list(codes), counts=counts, low=low, high=high
        )


def _classify_with_trend(trait: TraitRecords, fit_trend: Trend | None) -> OutlierMasks:
    values, groups = trait.values, trait.groups
    outliers = classify_outliers(values, trait.plots.lines.codes, groups, trait.errors)
    if fit_trend is None or trait.errors is not None or not groups:
        return outliers
    if (
        np.median(EnvironmentScales.from_values([values[rows] for rows in groups]).mode_fractions)
        > MAX_MODE_FRACTION
    ):
        return outliers
    # Exclude extreme errors from the trend. Moderate outliers may be due to the trend itself.
    is_suspect, trend_values = outliers.is_gross_error | outliers.is_rescaled, values.copy()
    for rows in (rows for rows in groups if is_suspect[rows].any() and not is_suspect[rows].all()):
        max_deviation = MAX_OUTLIER_SD * values[rows][~is_suspect[rows]].std()
        trend_values[
            rows[is_suspect[rows] & (np.abs(values - outliers.medians)[rows] > max_deviation)]
        ] = np.nan
    trend_values[np.isin(trait.raw_values, trait.rare_codes)] = np.nan
    trend = fit_trend(trait.name, trend_values)
    # The largest errors bias their neighbours' trend, so refit the trend without them.
    outliers = classify_outliers(values, trait.plots.lines.codes, groups, None, trend)
    deviations = np.where(
        outliers.is_gross_error & ~np.isnan(trend_values), np.abs(values - outliers.medians), 0
    )
    is_large_error = np.zeros(len(values), dtype=bool)
    for rows in groups:
        is_large_error[rows] = deviations[rows] > deviations[rows].max() / 2
    trend = np.where(
        is_large_error,
        trend,
        fit_trend(trait.name, np.where(is_large_error, np.nan, trend_values)),
    )
    return classify_outliers(values, trait.plots.lines.codes, groups, None, trend)


def remove_gross_errors(trait: TraitRecords, trend: Trend | None) -> None:
    outliers = _classify_with_trend(trait, trend)
    is_unconfirmed, keep_outliers = ~trait.is_real, trait.dataset.qc.keep_outliers
    if len(
        rescaled_plots := np.flatnonzero(
            outliers.is_rescaled & is_unconfirmed & (not keep_outliers)
        )
    ):
        lines, first = trait.plots.lines.by_row[rescaled_plots].tolist(), rescaled_plots[0]
        ask_if_missing(
            trait,
            "line_in_other_units",
            np.unique(trait.raw_values[rescaled_plots]).tolist(),
            line=lines[0],
            lines=list(dict.fromkeys(lines)),
            environment=trait.get_environment_name(first),
            value=float(trait.values[first]),
            median=float(outliers.medians[first]),
        )
    set_aside_errors(trait, outliers.is_gross_error, outliers.is_extreme, outliers.medians)


def set_aside_errors(trait: TraitRecords, is_error: Mask, is_extreme: Mask, medians: Array) -> None:
    """Remove errors and rare codes, and flag extreme records. All arrays are by plot."""
    is_unconfirmed, scale = ~trait.is_real, trait.scale
    is_suspect = is_error | np.isin(trait.raw_values, trait.rare_codes)
    is_gross_error = is_suspect & is_unconfirmed & (not trait.dataset.qc.keep_outliers)
    for plot in np.flatnonzero((is_suspect | is_extreme) & is_unconfirmed):
        code, details = "gross_error" if is_gross_error[plot] else "outlying_record", {}
        if (
            is_gross_error[plot]
            and scale
            and not scale.minimum <= trait.values[plot] <= scale.maximum
        ):
            code, details = "record_outside_scale", {"scale": scale.label}
        trait.add_finding(
            code,
            line=trait.plots.lines.names[trait.plots.lines.codes[plot]],
            environment=trait.get_environment_name(plot),
            trait_name=trait.name,
            value=trait.values[plot],
            median=medians[plot],
            **details,
        )
    trait.values[is_gross_error] = np.nan


def ask_if_missing(
    trait: TraitRecords,
    code: str,
    numbers: list[float],
    alternative: Answer | None = None,
    **values: Any,
) -> None:
    """Ask whether the raw `numbers` are missing, and continue as if they are.

    The second answer is `alternative`, or by default that they are real.
    """
    missing = _make_list_answer(trait, "missing", [*trait.missing, *numbers])
    if code == "suspected_missing_codes" and not trait.missing:
        real = _make_list_answer(trait, "missing", [])
    else:
        real = _make_list_answer(trait, "real", [*trait.real, *numbers])
    trait.add_question(code, [missing, alternative or real], **values)
    trait.missing += numbers
    trait.values[np.isin(trait.raw_values, numbers)] = np.nan


def _make_list_answer(trait: TraitRecords, key: str, items: list[Any]) -> Answer:
    """Set `missing` or `real` for this trait, and preserve the other traits' lists."""
    setting = getattr(trait.dataset, key)
    items = [int(i) if isinstance(i, float) and i.is_integer() else i for i in items]
    if not (trait.has_other_traits or isinstance(setting, dict)):
        return cast(Answer, {key: items})
    shared = {OTHER_TRAITS: list(setting)} if isinstance(setting, list) else {}
    return cast(Answer, {key: shared | {trait.name: items}})
