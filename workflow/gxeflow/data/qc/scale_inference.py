"""Infers from a trait's records whether it is bounded, and on which scale."""

import numpy as np

from gxeflow.config.dataset import ScaleSetting
from gxeflow.data.qc.scale_headings import PERCENT_HEADING, classify_heading, parse_heading_range
from gxeflow.trial import Array, Indices
from gxeflow.trial.scales import Scale

NAMED_SCALES = {"percent": (0, 100), "binary": (0, 1), "count": (0, np.inf)}
MIN_RECORD_COUNT = 20
MAX_STRAY_FRACTION = 0.005  # of the records, which may lie off the scale as typing errors
SCORE_MAXIMA = (5, 9, 10)
# Scores, and means of a few, are multiples of one of these steps, rounded to two decimals.
SCORE_STEPS, MIN_ON_STEP_FRACTION = (1 / 4, 1 / 3), 0.85
# A bound constrains an environment whose mean is within this many SDs of it, and a trait if such
# environments have this fraction of its records.
MAX_BOUND_DISTANCE, MIN_CONSTRAINED_FRACTION = 1.5, 0.2
MIN_RELATIVE_REACH = 0.1  # of such an environment's records, over the upper quartile of all
MIN_TIED_FRACTION = 0.01  # of the records, exactly at a bound
# A trait named as a measurement needs this fraction of zeros. A wide table's default name is yield.
MIN_MEASUREMENT_ZERO_FRACTION = 0.15
# Among records above 5, a fifth are multiples of 5 unless they were estimated by eye.
MIN_ROUNDED_FRACTION = 0.3
MIN_PERCENT_MAXIMUM = 60  # counts that reach this would seldom stop short of 100
MIN_TOP_PERCENTAGE = 85


def resolve_scale(
    setting: ScaleSetting | None, name: str, values: Array, groups: list[Indices]
) -> Scale | None:
    """Return the scale of the trait `name`, or None if it is linear.

    `setting` is its entry in `scales`. `groups` has each environment's indices into `values`.
    """
    match setting:
        case None | "auto":
            return infer_scale(name, values, groups)
        case "linear":
            return None
        case str():
            return Scale(setting, *NAMED_SCALES[setting], is_declared=True)
    return Scale("score", setting["min"], setting["max"], is_declared=True)


def infer_scale(name: str, values: Array, groups: list[Indices]) -> Scale | None:
    """Return the scale that the records show; None unless they are scores or crowd a bound."""
    if sum(map(len, groups)) < MIN_RECORD_COUNT:
        return None
    records, kind = np.sort(values[np.concatenate(groups)]), classify_heading(name)
    stray_count = max(int(MAX_STRAY_FRACTION * len(records)), 1 + (len(records) >= 100))
    if records[stray_count] < 0:
        return None
    records = records[records >= 0]
    high = records[-1 - stray_count]
    # A count has a tail beyond `high`, whereas a typing error such as 55 is far from it.
    trimmed = records[records <= max(2 * high, high + 5)]
    has_percent_unit = bool(PERCENT_HEADING.search(name))
    if np.isin(records if has_percent_unit or kind == "count" else trimmed, (0, 1)).all():
        return Scale("binary", 0, 1)
    if len(np.unique(trimmed)) < 3:  # no transformation changes two values' spacing
        return None
    if kind == "measurement" and not (
        (records == 0).mean() >= MIN_MEASUREMENT_ZERO_FRACTION
        and _is_constrained(values, groups, 0)
    ):
        return None
    if (bounds := parse_heading_range(name)) and bounds[0] <= trimmed[0] <= high <= bounds[1]:
        return Scale("score", *bounds)
    if trimmed[-1] <= 1:
        is_bounded = _is_tied(records, 0) and _is_tied(records, 1)
        is_bounded |= any(_is_constrained(values, groups, bound) for bound in (0, 1))
        return Scale("score", 0, 1) if is_bounded else None
    may_be_score = kind != "count" and not has_percent_unit
    if may_be_score and (score := _infer_score(name, trimmed, values, groups)):
        return score
    is_named_percent = kind != "count" and (has_percent_unit or kind == "disease")
    has_zeros, may_be_percent = _is_tied(records, 0), kind != "count" and high <= 100
    may_be_percent &= has_percent_unit or not _has_tail_beyond_100(records[records < 888])
    may_reach_100 = is_named_percent or _is_tied(records, 100)
    if may_be_percent and (
        (kind == "disease" and has_zeros)
        or (may_reach_100 and _is_constrained(values, groups, 100))
    ):
        return Scale("percent", 0, 100)
    if not _is_constrained(values, groups, 0):
        return None
    is_percent = is_named_percent or records[-1] == 100 or _is_percentage(trimmed, has_zeros)
    if may_be_percent and is_percent:
        return Scale("percent", 0, 100)
    return Scale("count", 0, np.inf) if has_zeros else None


def _infer_score(name: str, records: Array, values: Array, groups: list[Indices]) -> Scale | None:
    """Return the range of the sorted `records`, if they are scores or means of scores."""
    # A slip such as 11 lies beyond a gap, unlike a count's tail, and a stray 0 is rare beside 1.
    stray_count = max(int(MAX_STRAY_FRACTION * len(records)), 1)
    if (records > 9).sum() <= stray_count and not (records == 10).any():
        records = records[records <= 9]
    if (zero_count := (records < 1).sum()) <= min(stray_count, (records == 1).sum() / 20):
        records = records[zero_count:]
    if records[-1] > SCORE_MAXIMA[-1]:
        return None
    minimum = int(records[0] >= 1)
    maximum = next(maximum for maximum in SCORE_MAXIMA if maximum >= records[-1])
    is_on_step = np.any(
        [np.abs(records - step * np.round(records / step)) < 0.005 for step in SCORE_STEPS], axis=0
    )
    is_named = classify_heading(name) in ("score", "disease")
    is_score = any(
        _is_tied(records, bound) and (is_named or _is_constrained(values, groups, bound))
        for bound in (minimum, maximum)
    )
    if is_on_step.mean() >= MIN_ON_STEP_FRACTION:
        # Rounded measurements stay clear of the minimum, apart from the zeros of lost plots.
        reaches_minimum = records[0] == minimum and records[records > minimum][0] <= minimum + 1
        is_score |= is_named or reaches_minimum or set(records) == {1, 3, 5, 7, 9}
    return Scale("score", minimum, maximum) if is_score else None


def _has_tail_beyond_100(records: Array) -> bool:
    """Whether whole `records` pass 100 as counts do, and not by one slip among percentages."""
    if (records % 1).any() or _is_rounded(records):
        return False
    return bool((records > 100).sum() > ((records >= MIN_TOP_PERCENTAGE) & (records <= 100)).any())


def _is_rounded(records: Array) -> bool:
    large_records = records[records > 5]
    return bool((large_records % 5 == 0).sum() > MIN_ROUNDED_FRACTION * (len(large_records) + 20))


def _is_percentage(records: Array, has_zeros: bool) -> bool:
    """Whether sorted `records` that crowd against zero are percentages.

    The alternatives are counts, which are whole, and skewed measurements, which have no zeros.
    """
    is_rounded = _is_rounded(records)
    is_fractional = has_zeros and (records % 1).any()
    return bool(
        records[-1] <= 100 and (is_rounded or is_fractional or records[-1] >= MIN_PERCENT_MAXIMUM)
    )


def _is_tied(records: Array, bound: float) -> bool:
    return bool((records == bound).mean() >= MIN_TIED_FRACTION)


def _is_constrained(values: Array, groups: list[Indices], bound: float) -> bool:
    """Whether enough records are from environments in which they crowd against `bound`.

    Records at the bound count only with others near it, since a lost plot may be recorded as 0.
    """
    constrained_count = 0
    typical_distance = np.quantile(np.abs(values[np.concatenate(groups)] - bound), 0.75)
    for rows in groups:
        distances = np.abs(values[rows] - bound)
        if bound > 1:  # the zeros of lost plots would inflate the SD
            distances = distances[values[rows] != 0]
        others = np.sort(distances[distances > 0])
        if len(others) > 1:
            # Clip the few largest, so that one typing error cannot inflate the SD.
            distances = np.minimum(distances, others[(len(others) - 1) * 95 // 100])
            is_near = distances.mean() < MAX_BOUND_DISTANCE * distances.std()
            tied_count = len(distances) - len(others)
            # A tenth of the others are much nearer than their mean; or, as in low counts, the
            # bound is the commonest record and most others are one unit away.
            is_contiguous = others[len(others) // 10] <= 0.6 * others.mean()
            is_contiguous |= tied_count >= (others == 1).sum() > len(others) / 2 and others[0] == 1
            # A failed trial has noise just above zero, which does not run on into other trials.
            is_failed = distances.max() < MIN_RELATIVE_REACH * typical_distance
            is_failed &= tied_count < len(others) / 10
            constrained_count += len(rows) * bool(is_near and is_contiguous and not is_failed)
    return constrained_count >= MIN_CONSTRAINED_FRACTION * sum(map(len, groups))
