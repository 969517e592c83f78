"""Detects a wide table's derived columns, such as row numbers, ranks and means."""

import warnings
from itertools import product

import numpy as np
import pandas as pd

from gxeflow.trial import Array
from gxeflow.trial.agreement import correlate_rows

MIN_ROW_COUNT, SAMPLED_ROW_COUNT = 10, 150
MIN_DISTINCT_COUNT = 5
# Summary columns at each end of the columns that they summarise.
MAX_SUMMARY_COUNT = 8
# A summary's residual variance, relative to that from its best single predictor. For another
# environment this ratio is at least 0.5, whatever its heritability.
MAX_RESIDUAL_RATIO = 0.1


def is_counter_or_rank(values: Array) -> bool:
    """Whether `values` are a running number or ranks."""
    values = values[~np.isnan(values)]
    count, distinct_count = len(values), len(np.unique(values))
    if count < MIN_DISTINCT_COUNT or (2 * values % 1).any():
        return False
    span, steps = np.ptp(values) + 1, np.diff(values)
    if distinct_count == count and not (values % 1).any():
        # Measurements with this range would have ties: count²/(2·span) are expected.
        is_monotonic = (steps > 0).all() or (steps < 0).all()
        if count**2 > 20 * span or (is_monotonic and span <= 3 * count) or len(set(steps)) == 1:
            return True
    ranks = (pd.Series(values).rank(method=method) for method in ("min", "average", "max", "dense"))
    return distinct_count >= max(count / 3, 12) and any((values == rank).all() for rank in ranks)


def find_derived_columns(
    values: Array, max_summary_count: int = MAX_SUMMARY_COUNT
) -> dict[int, str]:
    """Map the index of each derived column of `values` (columns, rows) to its derivation.

    Up to `max_summary_count` summary columns are searched for at each end.
    """
    most_complete_rows = np.argsort(np.isnan(values).sum(axis=0), kind="stable")[
        : 4 * SAMPLED_ROW_COUNT
    ]
    values = _drop_outlying_rows(
        values[:, np.sort(most_complete_rows)[:: 1 + len(most_complete_rows) // SAMPLED_ROW_COUNT]]
    )
    column_count = len(values)
    reasons: dict[int, str] = {}
    if values.shape[1] < MIN_ROW_COUNT or column_count < 2:
        return {}
    is_varying = _count_distinct(values) >= MIN_DISTINCT_COUNT
    r_squared, shared_counts = correlate_rows(values, values)
    r_squared = np.where(shared_counts >= MIN_ROW_COUNT, r_squared**2, 0)
    # Test means first: given two environments and their sum, each environment is also the range of
    # the other two columns.
    for summarise, (start, stop) in product(
        (_compute_means, _compute_dispersion_statistics, _compute_relative_means),
        _list_column_ranges(column_count, max_summary_count),
    ):
        candidates = [
            i for i in np.flatnonzero(is_varying) if not start <= i < stop and i not in reasons
        ]
        if not candidates or any(start <= i < stop for i in reasons):
            continue
        with warnings.catch_warnings(action="ignore"):  # NumPy warns about all-NaN rows
            summaries = summarise(values[start:stop])
        summary_correlations, row_counts = correlate_rows(
            values[candidates], np.array(list(summaries.values()))
        )
        residual_fractions = np.where(
            row_counts >= MIN_ROW_COUNT, 1 - np.maximum(summary_correlations, 0) ** 2, 1
        )
        for i, fractions in zip(candidates, residual_fractions, strict=True):
            if fractions.min() + 1e-9 < MAX_RESIDUAL_RATIO * (1 - r_squared[i, start:stop].max()):
                reasons[int(i)] = f"it follows the others' {list(summaries)[fractions.argmin()]}"
    remaining = [int(i) for i in np.flatnonzero(is_varying) if i not in reasons]
    return reasons | {
        remaining[k]: "it follows exactly from those before it"
        for k in _find_collinear_columns(values[remaining], r_squared[np.ix_(remaining, remaining)])
    }


def _drop_outlying_rows(values: Array) -> Array:
    """Drop outlying and duplicate rows, which would inflate the correlations between columns."""
    table = pd.DataFrame(values.T).drop_duplicates()
    low, high = table.quantile([0.15, 0.85]).to_numpy()
    margin = np.where(high > low, 2 * (high - low), np.inf)
    return table[~((table < low - margin) | (table > high + margin)).any(axis=1)].to_numpy().T


def _count_distinct(values: Array) -> Array:
    return np.array([len(np.unique(column[~np.isnan(column)])) for column in values])


def _list_column_ranges(column_count: int, max_summary_count: int) -> list[tuple[int, int]]:
    """List (start, stop) ranges, shortest first, so a summary is found before a range covers it."""
    offsets = range(min(column_count, max_summary_count + 1))
    ranges = {(before, column_count - after) for before in offsets for after in offsets}
    if column_count > 3 * max_summary_count:  # for speed, assume that all summaries are at one end
        ranges = {(start, stop) for start, stop in ranges if start == 0 or stop == column_count}
    return sorted((r for r in ranges if r[1] - r[0] > 1), key=lambda r: (r[1] - r[0], r[0]))


def _compute_means(values: Array) -> dict[str, Array]:
    mean = np.nanmean(values, axis=0)
    rank = np.where(np.isnan(mean), np.nan, mean.argsort().argsort())
    return {"mean": mean, "sum": np.nansum(values, axis=0), "order": rank, "ranking": -rank}


def _compute_relative_means(values: Array) -> dict[str, Array]:
    deviations = values - np.nanmean(values, axis=1, keepdims=True)
    scores = deviations / np.nanstd(values, axis=1, keepdims=True)
    return {
        "mean deviation": np.nanmean(deviations, axis=0),
        "mean standard score": np.nanmean(scores, axis=0),
    }


def _compute_dispersion_statistics(values: Array) -> dict[str, Array]:
    count, sd = (~np.isnan(values)).sum(axis=0), np.nanstd(values, axis=0, ddof=1)
    indices = np.array([0 * count, (count - 1) // 2, count // 2, count - 1])
    minimum, lower_median, upper_median, maximum = np.take_along_axis(
        np.sort(values, axis=0), indices, axis=0
    )
    return {
        "median": (lower_median + upper_median) / 2,
        "lowest": minimum,
        "highest": maximum,
        "range": maximum - minimum,
        "count": 1.0 * count,
        "standard deviation": sd,
        "variance": sd**2,
        "coefficient of variation": sd / np.nanmean(values, axis=0),
    }


def _find_collinear_columns(values: Array, r_squared: Array) -> set[int]:
    """Find the columns that are linear functions of one or more earlier columns.

    `values` is (columns, rows), and `r_squared` (columns, columns) has the squared correlations.
    """
    is_continuous = _count_distinct(values) >= 2 * MIN_DISTINCT_COUNT
    collinear = set(
        np.flatnonzero((np.tril(r_squared, -1) > 0.9999).any(axis=1) & is_continuous).tolist()
    )
    complete = values[:, ~np.isnan(values).any(axis=0)]
    if len(values) > 2 and complete.shape[1] >= 2 * len(values) + MIN_ROW_COUNT:
        centred = complete - complete.mean(axis=1, keepdims=True)
        joint_residuals = np.diag(np.linalg.qr(centred.T, mode="r")) ** 2
        pairwise_residuals = (1 - np.tril(r_squared, -1).max(axis=1)) * (centred**2).sum(axis=1)
        collinear |= set(
            np.flatnonzero((joint_residuals < 0.01 * pairwise_residuals) & is_continuous).tolist()
        )
    return collinear
