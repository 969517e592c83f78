"""Reads the parents of a crossing plan from tables, such as the report's `decisions.csv`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gxeflow.config.files import FileEntry
from gxeflow.config.ranking import CrossesConfig
from gxeflow.data.tables import headings
from gxeflow.data.tables.columns import Columns
from gxeflow.data.tables.opening import open_table
from gxeflow.data.tables.text import NAME_LIST_HEADINGS, normalise_heading
from gxeflow.errors import GxeflowError, format_examples, suggest_choice

PARENT_HEADING = "parent"
FALSE_WORDS = ("", "no", "n", "false", "0", "na")


def read_parent_files(settings: CrossesConfig, lines: Sequence[str]) -> CrossesConfig:
    """Return `settings` with each file replaced by its parents' names, which must be in `lines`."""
    names_by_key: dict[str, Any] = {
        key: _match_lines(_read_parent_names(entry, key), lines, f"'crosses.{key}': {entry.file}")
        for key, entry in settings.parent_files.items()
    }
    return replace(settings, **names_by_key)


def _read_parent_names(entry: FileEntry, key: str) -> list[str]:
    """Return the lines whose `parent` is yes, or all lines if there is no such column."""
    columns = Columns.from_table(table := open_table(entry))
    line_column = table.find_first_column(
        (*headings.LINE, *NAME_LIST_HEADINGS), f"'crosses.{key}' needs a column of lines."
    )
    names = columns.get_labels(line_column).by_row.tolist()
    if table.find([PARENT_HEADING]):
        marks = columns.get_labels(table.column(PARENT_HEADING, "")).by_row
        words = [normalise_heading(mark) for mark in marks]
        for row_number, mark, word in zip(columns.row_numbers, marks, words, strict=True):
            if word not in (*headings.TRUE_WORDS, *FALSE_WORDS):
                raise GxeflowError(
                    f"{table.source}, row {row_number}: `parent` is {mark!r}, but it must be yes, "
                    "no or empty."
                )
        names = [name for name, word in zip(names, words, strict=True) if word not in FALSE_WORDS]
    if not any(names):
        raise GxeflowError(
            f"'crosses.{key}': {table.source} marks no line as a parent. Tick `parent` in the "
            "report and save the decisions again, or write yes in that column."
        )
    return list(filter(None, names))


def _match_lines(names: list[str], lines: Sequence[str], source: str) -> list[str]:
    """Return the distinct `names`, with any leading zeros that a spreadsheet removed."""
    lines_by_number: dict[str, set[str]] = {}
    for line in filter(str.isdecimal, lines):
        lines_by_number.setdefault(str(int(line)), set()).add(line)
    line_by_name = {n: min(matches) for n, matches in lines_by_number.items() if len(matches) == 1}
    line_by_name |= {line: line for line in lines}
    if unknown_names := [name for name in dict.fromkeys(names) if name not in line_by_name]:
        raise GxeflowError(
            f"{source} has the unknown line{'s' * (len(unknown_names) > 1)} "
            f"{format_examples(unknown_names)}. {suggest_choice(unknown_names[0], lines)}"
        )
    return list(dict.fromkeys(line_by_name[name] for name in names))
