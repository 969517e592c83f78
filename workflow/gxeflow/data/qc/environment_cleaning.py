"""Cleaning steps that drop whole environments: summaries, constant ones and failed ones."""

from typing import Any

import numpy as np

from gxeflow.data.phenotypes.computed import find_derived_columns, is_counter_or_rank
from gxeflow.data.qc.trait_records import TraitRecords
from gxeflow.data.qc.units import (
    EnvironmentScales,
    find_failed_environments,
    find_other_units_by_sd,
)
from gxeflow.data.tables.headings import SUMMARY
from gxeflow.data.tables.text import normalise_heading
from gxeflow.trial import Indices

MIN_CONSTANT_LINE_COUNT = 10  # fewer lines may have the same score by chance


def drop_summary_environments(trait: TraitRecords) -> None:
    """Drop derived environments, such as the mean or rank column of a melted wide table."""
    groups = trait.groups
    if len(groups) < 2 or trait.dataset.environments:
        return
    line_means = trait.compute_line_means(groups)
    reasons = find_derived_columns(line_means, max_summary_count=2) if len(line_means) > 2 else {}
    for index, rows in enumerate(groups):
        if (
            normalise_heading(trait.get_environment_name(rows[0]))
            in map(normalise_heading, SUMMARY)
            and len(trait.get_environment_name(rows[0])) > 2
        ):
            reasons[index] = "it is named as a summary"
        elif is_counter_or_rank(line_means[index]) and len(rows) > 20:
            reasons[index] = "it counts or ranks lines"
    for index, reason in reasons.items() if len(reasons) < len(groups) else ():
        _drop_environment(trait, groups[index], "environment_is_summary", evidence=reason)


def drop_invariant_environments(trait: TraitRecords) -> None:
    """Drop the records that compare no lines; see also `Trial.get_constant_values`."""
    min_line_count = min(MIN_CONSTANT_LINE_COUNT, len(trait.plots.lines.names) / 2)
    for rows in trait.groups:
        if (line_count := len(np.unique(trait.plots.lines.codes[rows]))) == 1:
            _drop_environment(trait, rows, "environment_has_one_line")
        elif not np.ptp(trait.values[rows]):
            sets_level = trait.scale is not None and line_count >= min_line_count
            code = "environment_sets_level" if sets_level else "environment_is_constant"
            _drop_environment(trait, rows, code, value=float(trait.values[rows[0]]))


def drop_failed_environments(trait: TraitRecords) -> None:
    if not (groups := trait.groups):
        return
    scales = EnvironmentScales.from_values([trait.values[rows] for rows in groups])
    if (failed_mask := find_failed_environments(scales)).any():
        failed_mask &= ~find_other_units_by_sd(scales, trait.compute_line_means(groups))[0]
    for rows in (rows for rows, is_failed in zip(groups, failed_mask, strict=True) if is_failed):
        if trait.get_environment_name(rows[0]) not in trait.units:
            median = np.median(trait.values[rows])
            _drop_environment(trait, rows, "environment_is_dead", median=median)


def _drop_environment(trait: TraitRecords, rows: Indices, code: str, **values: Any) -> None:
    trait.add_finding(
        code, name=trait.get_environment_name(rows[0]), record_count=len(rows), **values
    )
    trait.values[rows] = np.nan
