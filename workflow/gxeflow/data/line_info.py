"""Reads `line_info`, tables with a row per line, into the `LineTable`."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gxeflow.data.phenotypes.line_labels import find_check_rows
from gxeflow.data.spellings import (
    Aliases,
    ask_about_spellings,
    find_spelling_variants,
    normalise_name,
    rename_lines,
)
from gxeflow.data.tables import headings
from gxeflow.data.tables.columns import Columns, Labels
from gxeflow.data.tables.text_values import (
    find_missing_texts,
    is_number_column,
    list_missing_codes,
    unescape_missing_code,
)
from gxeflow.errors import GxeflowError, format_examples
from gxeflow.findings import Finding, make_finding
from gxeflow.trial.tables import LineInfo, LineTable

DECISION_HEADINGS = ["line", "decision", "parent", "comment"]  # of the report's decisions.csv


def add_line_info(
    line_table: LineTable,
    columns: Columns,
    lines: Sequence[str],
    known_lines: Collection[str],
    aliases: Aliases,
) -> tuple[LineTable, list[Finding]]:
    """Add the attributes of `lines`. `known_lines` include those that the trial does not rank.

    A value that is not blank replaces one that `line_table` has under the same heading.
    """
    table = columns.table
    line_column = 0  # a meeting may have marked only lines that are not in the trial
    if not _is_decisions_table(columns):
        line_column = _find_line_column(columns, lines, aliases)
    names = rename_lines(columns.get_labels(line_column), known_lines, aliases)[0]
    unmatched = set(names.names).difference(known_lines, aliases.names.values(), [""])
    if variants := find_spelling_variants(unmatched, set(lines) - set(names.names)):
        raise ask_about_spellings(variants, "lines", f"{table.source} and the trial")
    # The last row is for the lines that have none.
    attributes = {
        heading: np.array([*labels.by_row, ""], dtype=str)
        for heading, labels in _read_attributes(columns, line_column).items()
    }
    row_by_name: dict[str, int] = {}
    for row, name in ((row, name) for row, name in enumerate(names.by_row) if name):
        first_row = row_by_name.setdefault(name, row)
        for heading in (h for h, labels in attributes.items() if labels[first_row] != labels[row]):
            raise GxeflowError(
                f"{table.source}: the line {name!r} has rows {columns.row_numbers[first_row]} and "
                f"{columns.row_numbers[row]}, which differ in {heading!r}. Keep one."
            )
    is_check = np.append(find_check_rows(columns), False)
    rows = [row_by_name.pop(line, -1) for line in lines]
    other_rows = list(row_by_name.values())
    trial_lines = _merge_line_info(
        LineInfo(np.array(lines, dtype=str), line_table.is_check, line_table.attributes),
        LineInfo(
            np.array(lines, dtype=str), is_check[rows], {h: a[rows] for h, a in attributes.items()}
        ),
    )
    other_lines = _merge_line_info(
        line_table.other_lines or LineInfo(np.array([], dtype=str), np.array([], dtype=bool)),
        LineInfo(
            np.array(list(row_by_name), dtype=str),
            is_check[other_rows],
            {heading: labels[other_rows] for heading, labels in attributes.items()},
        ),
    )
    description = (
        f"{table.form}; line: {table.header[line_column]!r}; attributes: "
        f"{format_examples(attributes)}; {len(lines) - rows.count(-1):,} of {len(lines):,} lines "
        "have a row"
    )
    return replace(
        line_table,
        is_check=trial_lines.is_check,
        attributes=trial_lines.attributes,
        other_lines=other_lines,
    ), [make_finding("file_read", name=table.source, description=description)]


def _merge_line_info(earlier: LineInfo, later: LineInfo) -> LineInfo:
    """Join the lines and headings of both. Values of `later` take precedence unless blank."""
    names = pd.Index(pd.unique(np.concatenate([earlier.names, later.names]).astype(object)))
    is_check = np.zeros(len(names), dtype=bool)
    attributes = {
        h: np.full(len(names), "", object) for h in (*earlier.attributes, *later.attributes)
    }
    for info in earlier, later:
        rows = names.get_indexer(pd.Index(info.names, dtype=object))
        is_check[rows] |= info.is_check
        for heading, labels in info.attributes.items():
            attributes[heading][rows[labels != ""]] = labels[labels != ""]
    return LineInfo(
        names.to_numpy(dtype=str), is_check, {h: a.astype(str) for h, a in attributes.items()}
    )


def _read_attributes(columns: Columns, line_column: int) -> dict[str, Labels]:
    """Return each other column's labels by heading, with "" for a missing value."""
    table = columns.table
    labels_by_heading = {
        heading: columns.join_labels([table.column(heading, "")])
        for i, heading in enumerate(table.header)
        if heading and i != line_column
    }
    *choice_headings, comment_heading = (
        DECISION_HEADINGS[1:] if _is_decisions_table(columns) else [""]
    )
    non_text_codes = {
        heading: list_missing_codes(labels.names)
        for heading, labels in labels_by_heading.items()
        if heading in choice_headings
        or (heading != comment_heading and is_number_column(labels.names))
    }
    table_codes, attributes = set().union(*non_text_codes.values()), {}
    for heading, labels in labels_by_heading.items():
        missing_names = find_missing_texts(labels.names, table_codes, heading == comment_heading)
        missing_names |= non_text_codes.get(heading, set())
        attributes[heading] = labels.rename_levels(
            ["" if n in missing_names else unescape_missing_code(n) for n in labels.names]
        )
    return attributes


def _is_decisions_table(columns: Columns) -> bool:
    return columns.table.header[: len(DECISION_HEADINGS)] == DECISION_HEADINGS


def _find_line_column(columns: Columns, lines: Sequence[str], aliases: Aliases) -> int:
    """Return the column with the most names of `lines`. A line's heading counts double."""
    table, keys = columns.table, set(map(normalise_name, lines))
    scores = [
        len(keys & {normalise_name(aliases.names.get(n, n)) for n in columns.get_labels(i).names})
        * (1 + (i in table.find(headings.UNAMBIGUOUS_LINE)))
        / (1 + headings.has_word(heading, headings.FAMILY_WORDS))
        for i, heading in enumerate(table.header)
    ]
    if not max(scores):
        raise GxeflowError(
            f"{table.source}: no column has names of the trial's lines, such as "
            f"{format_examples(lines)}. Spell them the same, or pair the spellings under `aliases`."
        )
    return scores.index(max(scores))
