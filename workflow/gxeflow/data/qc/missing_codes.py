"""Detects numeric missing-value codes: frequent values that are far from all others."""

import re

import numpy as np

from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.names import get_trait_setting, make_natural_sort_key
from gxeflow.data.phenotypes.plots import Plots
from gxeflow.data.tables.numbers import compute_resolution
from gxeflow.findings import Finding, make_finding
from gxeflow.trial import Array, Indices

MIN_CODE_COUNT = 3  # rarer values are left to the outlier test
MIN_REFERENCE_COUNT = 8  # with fewer other records in an environment, pool the environments
# A value is not isolated if more than this fraction of the other records are near it.
MAX_NEIGHBOUR_FRACTION = 0.03
# The minimum frequency of a code that does not match `CONVENTIONAL_CODE`.
MIN_CODE_FRACTION = 0.02
CONVENTIONAL_CODE = re.compile(r"0|-\d+|[89.]+")


def flag_empty_environments(plots: Plots, trait: str, dataset: DatasetConfig) -> list[Finding]:
    """Flag each environment without a record of `trait`, if `missing` may have emptied it."""
    if not (codes := get_trait_setting(dataset.missing, trait)):
        return []
    recorded = plots.environments.select_rows(~np.isnan(plots.values[trait])).names
    nonblank = plots.environments
    if trait in plots.blanks:
        nonblank = nonblank.select_rows(~plots.blanks[trait][plots.rows])
    return [
        make_finding("environment_is_empty", trait, name=name, missing=codes)
        for name in sorted(set(nonblank.names) - set(recorded), key=make_natural_sort_key)
    ]


def find_missing_codes(values: Array, lines: Indices, groups: list[Indices]) -> dict[float, int]:
    """Map each suspected code to its count. `groups` has each environment's recorded plots."""
    code_counts: dict[float, int] = {}
    groups = [rows for rows in groups if np.ptp(values[rows])]  # constant ones are dropped later
    # Iterate, because one code can mask another by inflating the SD.
    while groups and (new_codes := _find_isolated_values(values, lines, groups)):
        code_counts |= new_codes
        groups = [
            remaining for r in groups if len(remaining := r[~np.isin(values[r], list(new_codes))])
        ]
    return code_counts


def _find_isolated_values(values: Array, lines: Indices, groups: list[Indices]) -> dict[float, int]:
    all_rows = np.concatenate(groups)
    extreme_values = []
    for rows in groups:
        distinct = np.unique(group_values := values[rows])
        extreme_values.append(
            group_values[(group_values <= distinct[:3][-1]) | (group_values >= distinct[-3:][0])]
        )
    code_counts, pooled, min_group_size = {}, values[all_rows], min(map(len, groups))
    for value, count in zip(
        *np.unique(np.concatenate(extreme_values), return_counts=True), strict=True
    ):
        if count < MIN_CODE_COUNT or 2 * count < (total_count := np.count_nonzero(pooled == value)):
            continue
        is_conventional = CONVENTIONAL_CODE.fullmatch(f"{value:g}")
        if not is_conventional and total_count < MIN_CODE_FRACTION * min_group_size:
            continue
        is_isolated_overall, isolated_count, record_count = _is_isolated(value, pooled), 0, 0
        if not is_isolated_overall and value > np.median(pooled):
            continue  # a long upper tail is sparse per environment, but not when pooled
        for group_values in (values[rows] for rows in groups):
            if group_count := int(np.count_nonzero(group_values == value)):
                record_count += len(group_values)
                is_small_group = len(group_values) - group_count < MIN_REFERENCE_COUNT
                isolated_count += group_count * (
                    is_isolated_overall if is_small_group else _is_isolated(value, group_values)
                )
        if isolated_count < max(MIN_CODE_COUNT, total_count / 2):
            continue
        is_frequent = total_count >= max(2 * MIN_CODE_COUNT, MIN_CODE_FRACTION * record_count)
        if is_conventional or (
            is_frequent and not _is_repeatable_within_lines(pooled == value, lines[all_rows])
        ):
            code_counts[float(value)] = int(total_count)
    return code_counts


def _is_isolated(value: float, records: Array) -> bool:
    others = records[records != value]
    if value == 0 and len(np.unique(others[others < 0])) == 1:
        others = others[others > 0]  # a single negative value is another code
    if len(np.unique(others)) < 2:
        return False
    low, median, high = np.quantile(others, [0.16, 0.5, 0.84])
    # On a discrete scale, the next two steps are neighbours regardless of the SD.
    radius = max(
        0.75 * (high - low) / 2, 0.3 * abs(value - median), 2.5 * compute_resolution(others)
    )
    neighbour_count = np.count_nonzero(np.abs(others - value) <= radius)
    is_in_tail = min((others < value).mean(), (others > value).mean()) < 0.3
    return bool(
        is_in_tail
        and neighbour_count
        <= min(MAX_NEIGHBOUR_FRACTION * len(others), (records == value).sum() / 3)
    )


def _is_repeatable_within_lines(has_value: np.ndarray, lines: Indices) -> bool:
    """Whether `has_value` tends to recur in a line's other plots, as with a major gene."""
    plot_counts, value_counts = np.bincount(lines), np.bincount(lines, has_value)
    pair_count, base_rate = value_counts @ (plot_counts - 1), has_value.mean()
    return bool(pair_count and value_counts @ (value_counts - 1) / pair_count > (1 + base_rate) / 2)
