"""Finds the design columns: each plot's field, replicate, block, row and column."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.json_codec import list_explicit_fields
from gxeflow.data.tables import headings
from gxeflow.data.tables.columns import Columns, Labels
from gxeflow.data.tables.structure import extract_years, is_subdivision
from gxeflow.data.tables.text import Table
from gxeflow.errors import GxeflowError

ROLES = ("field", "replicate", "block", "row", "column")
MIN_SINGLE_TRIAL_FRACTION = 0.8  # of lines that occur in only one trial
DesignColumns = dict[str, list[int]]  # column indices by role; only `field` may have several


def get_configured_design(table: Table, dataset: DatasetConfig) -> DesignColumns:
    configured, design = dict(list_explicit_fields(dataset.columns)), {}
    for role in (role for role in ROLES if role in configured):
        names = configured[role] if role == "field" else [configured[role]]
        design[role] = [table.column(name, f"Correct `columns: {{{role}: }}`.") for name in names]
    used_columns = [column for columns in design.values() for column in columns]
    for column in (column for column in used_columns if used_columns.count(column) > 1):
        raise GxeflowError(f"`columns` gives {table.header[column]!r} two roles. Keep one.")
    return design


def find_design_by_headings(
    table: Table, dataset: DatasetConfig, assigned: set[int]
) -> DesignColumns:
    """Return the configured design columns, plus those outside `assigned` with a design heading.

    Fields are added by `select_usable_design`.
    """
    design = get_configured_design(table, dataset)
    if dataset.adjust_plots is False:
        return design
    assigned = assigned.union(*design.values())

    def find_unassigned(names: Sequence[str]) -> list[int]:
        return [i for name in names for i in table.find([name]) if i not in assigned]

    blocks = find_unassigned(headings.SUB_BLOCK) + find_unassigned(headings.BLOCK)
    matches = {"replicate": find_unassigned(headings.REPLICATE) + blocks[1:], "block": blocks}
    rows, columns = (
        design.get(role) or find_unassigned(names)
        for role, names in (("row", headings.ROW), ("column", headings.COLUMN))
    )
    range_columns = find_unassigned(headings.RANGE)
    if not (rows or columns or range_columns) and dataset.traits:  # otherwise x and y may be traits
        rows, columns = find_unassigned(["y"]), find_unassigned(["x"])
    rows = rows or range_columns[:1]
    columns = columns or [i for i in range_columns if i not in rows]
    # Without a column, `row` may be a row counter or the row type of barley.
    if rows and columns:
        matches |= {"row": rows, "column": columns}
    return {role: indices[:1] for role, indices in matches.items() if indices} | design


def select_usable_design(
    columns: Columns,
    design: DesignColumns,
    dataset: DatasetConfig,
    unused: Sequence[int],
    plots: tuple[Labels, Labels, Any],
    is_wide: bool,
) -> DesignColumns:
    """Return the roles of `design` that the plots support, plus any field columns.

    `plots` has each recorded plot's line, environment and table row. The result is empty if the
    records are adjusted means.
    """
    if dataset.adjust_plots is False:
        return {}
    (lines, environments, rows), configured = plots, dataset.columns
    cells = environments.codes * len(lines.names) + lines.codes
    is_replicated = len(np.unique(cells)) < len(cells)

    def get_labels(indices: list[int]) -> Labels:
        return columns.join_labels(indices).select_rows(rows)

    # With one record per line the values are means: `rep` is a plot count, and `block` a set.
    has_coordinates = "row" in design and not is_wide
    usable = {
        role: indices
        for role, indices in design.items()
        if getattr(configured, role) or is_replicated or (has_coordinates and role != "replicate")
    }
    if not any(is_subdivision(get_labels(indices), environments) for indices in usable.values()):
        return {}
    fields = [
        i
        for i in columns.table.find(headings.FIELD)
        if i in unused and is_subdivision(get_labels([i]), environments)
        if not is_subdivision(extract_years(get_labels([i])), environments)
    ]
    usable = ({"field": fields} if fields else {}) | usable
    return {role: usable[role] for role in ROLES if role in usable}


def are_fields(columns: Columns, line: int, environment: list[int], design: DesignColumns) -> bool:
    """Whether the `environment` columns identify trials that share few lines, such as checks."""
    if not design or environment[:1] != columns.table.find(headings.FIELD)[:1] or not environment:
        return False
    trials, lines = columns.join_labels(environment), columns.get_labels(line)
    if len(set(extract_years(trials).names)) > 1 or len(trials.names) < 2:
        return False
    pairs = np.unique(lines.codes * len(trials.names) + trials.codes)
    trial_counts = np.bincount(pairs // len(trials.names))
    return bool(
        len(pairs) < len(columns) and (trial_counts == 1).mean() > MIN_SINGLE_TRIAL_FRACTION
    )


def fill_labels_down(labels: Labels, environments: Labels) -> Labels:
    """Forward-fill labels given only on each group's first row, as exported merged cells are."""
    cells = labels.by_row
    for rows in environments.groups(np.ones(len(cells), dtype=bool)):
        is_filled = cells[rows] != ""
        group_labels = cells[rows][is_filled]
        if (
            is_filled[0]
            and is_filled.mean() <= 0.5
            and (group_labels[1:] != group_labels[:-1]).all()
        ):
            cells[rows] = group_labels[np.cumsum(is_filled) - 1]
    return Labels.from_cells(cells)
