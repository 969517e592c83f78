"""Builds the `LineTable`: each line's years, its check status, and the labels of its records."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from gxeflow.data.tables import headings
from gxeflow.data.tables.columns import Columns, Labels
from gxeflow.data.tables.numbers import is_missing
from gxeflow.data.tables.structure import FRACTION
from gxeflow.data.tables.text import normalise_heading
from gxeflow.trial import Indices, Mask
from gxeflow.trial.tables import EnvironmentTable, LineTable, RecordLabels

if TYPE_CHECKING:
    from gxeflow.data.phenotypes.plots import Plots

MAX_LEVEL_COUNT = 500


def list_label_columns(columns: Columns, candidates: Collection[int]) -> list[int]:
    """List the `candidates` that may hold labels, as opposed to measurements."""
    header = columns.table.header
    return [
        i
        for i in sorted(candidates)
        if header[i] and not headings.is_variable(header[i])
        if not (
            columns.is_numeric_column(i) and len({*filter(FRACTION.search, columns.sample(i))}) > 20
        )
    ]


def read_record_labels(columns: Columns, candidates: Collection[int]) -> dict[str, Labels]:
    """Return, by heading, each row's labels in the `candidates` that have few levels."""
    return {
        columns.table.header[i]: columns.join_labels([i])
        for i in candidates
        if len(columns.get_labels(i).names) <= MAX_LEVEL_COUNT
    }


def find_check_rows(columns: Columns) -> Mask:
    """Return the rows that a column of entry types, or a flag column, marks as a check's."""
    is_check = np.zeros(len(columns), dtype=bool)
    flag_columns = columns.table.find(headings.CHECK_FLAG)
    for column in (*flag_columns, *columns.table.find(headings.ENTRY_TYPE)):
        labels = columns.join_labels([column])
        is_check |= labels.is_in(
            name
            for name in labels.names
            if (
                headings.has_word(name, headings.CHECK_WORDS)
                and not headings.has_word(name, ("no", "non", "not"))
            )
            or (column in flag_columns and normalise_heading(name) in headings.TRUE_WORDS)
        )
    return is_check


def build_line_table(
    plots: Plots, lines: Sequence[str], environments: EnvironmentTable
) -> LineTable:
    """Tabulate `plots`, which have only `lines`, over all traits."""
    plots = plots.select_rows(plots.recorded)
    line_indices = _get_indices(plots.lines, lines)
    observed = np.zeros((len(environments.names), len(lines)), dtype=bool)
    observed[_get_indices(plots.environments, environments.names.tolist()), line_indices] = True
    record_labels = {}
    for heading, row_labels in plots.record_labels.items():
        if heading not in environments.attributes:
            labels = row_labels.select_rows(plots.rows)
            mask = np.zeros((len(labels.names), len(lines)), dtype=bool)
            mask[labels.codes, line_indices] = True
            order = [k for k in np.argsort(labels.names) if not is_missing(labels.names[k])]
            if order:
                record_labels[heading] = RecordLabels(np.array(labels.names)[order], mask[order])
    is_check = np.zeros(len(lines), dtype=bool)
    if plots.is_check is not None:
        is_check[line_indices[plots.is_check[plots.rows]]] = True
    table = LineTable.from_records(observed, environments.years)
    return replace(table, is_check=is_check, record_labels=record_labels)


def _get_indices(labels: Labels, names: Sequence[str]) -> Indices:
    index_by_name = {name: index for index, name in enumerate(names)}
    return np.array([index_by_name[name] for name in labels.names], dtype=np.intp)[labels.codes]
