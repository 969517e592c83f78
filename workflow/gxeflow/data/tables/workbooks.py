"""Reads one sheet of an Excel or OpenDocument workbook as a table."""

import datetime
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, cast

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from gxeflow.data.tables.formulas import find_uncalculated_cells
from gxeflow.data.tables.opendocument import CellRange, is_opendocument, scan_sheet
from gxeflow.data.tables.structure import YEAR
from gxeflow.data.tables.text import Table, build_table
from gxeflow.errors import GxeflowError, format_examples, suggest_choice
from gxeflow.findings.questions import Answer, ask

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
MAX_USUAL_WIDTH = 50  # a sheet with more columns probably holds genotypes


def read_sheet(path: Path, name: str | None, key: str | None = None) -> Table:
    """Read the sheet `name`, which may be None if only one visible sheet is non-empty.

    `key` is the data set key that names `path`.
    """
    try:
        is_ods = is_opendocument(path)
        # Given a file object, calamine detects the format from the content, not the suffix.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheet = _select_sheet(workbook, path, name, key, load_merged_cells=not is_ods)
        if is_ods:
            merged_ranges, uncalculated_cells = scan_sheet(path, sheet.name)
        else:
            merged_ranges, uncalculated_cells = (
                sheet.merged_cell_ranges,
                find_uncalculated_cells(path, sheet.name),
            )
        if uncalculated_cells:
            raise GxeflowError(
                f"{path}, sheet {sheet.name!r}: the formulas in "
                f"{format_examples(uncalculated_cells)} were saved without their results. Open "
                "the workbook in Excel, let it calculate, and save it."
            )
        rows = _read_rows(sheet, merged_ranges)
    except GxeflowError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # a panic in calamine's Rust code is no Exception
        raise GxeflowError(
            f"{path}: cannot read this workbook ({error}). "
            "Save it as .xlsx without a password, or as CSV."
        ) from None
    numbered_rows = enumerate(rows, start=(sheet.start or (0, 0))[0] + 1)
    return replace(build_table(str(path), numbered_rows), form=f"sheet {sheet.name!r}")


def expand_sheet_names(path: Path, patterns: list[str]) -> list[str]:
    """Replace each pattern by the visible sheets that match it. `read_sheet` refuses the rest."""
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheets = {
                s.name: s.visible == SheetVisibleEnum.Visible for s in workbook.sheets_metadata
            }
    except CalamineError:
        return patterns
    names: list[str] = []
    for pattern in patterns:
        matches = [n for n, is_visible in sheets.items() if is_visible and fnmatchcase(n, pattern)]
        names += matches if matches and pattern not in sheets else [pattern]
    return list(dict.fromkeys(names))


def format_cell(value: Any) -> str:
    """Format a cell's `value` as text. An integral float has no decimal point."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else str(value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, CellError):
        return value.value
    return "" if value is None else str(value)


class _TextCache(dict[Any, str]):
    """Caches formatted values: a marker sheet has millions of cells but few distinct values."""

    def __missing__(self, value: Any) -> str:
        text = format_cell(value)
        if len(self) < 100_000:
            self[value] = text
        return text


def _select_sheet(
    workbook: CalamineWorkbook,
    path: Path,
    name: str | None,
    key: str | None,
    load_merged_cells: bool,
) -> CalamineSheet:
    if name is not None:
        if name not in workbook.sheet_names:
            raise GxeflowError(
                f"{path} has no sheet {name!r}. {suggest_choice(name, workbook.sheet_names)}"
            )
        return workbook.get_sheet_by_name(name, load_merged_cells=load_merged_cells)
    sheets = (
        workbook.get_sheet_by_name(metadata.name, load_merged_cells=load_merged_cells)
        for metadata in workbook.sheets_metadata
        if metadata.visible == SheetVisibleEnum.Visible and metadata.typ == SheetTypeEnum.WorkSheet
    )
    filled_sheets = [sheet for sheet in sheets if _is_filled(sheet)]
    if len(filled_sheets) > 1 and key:
        expects_wide = key in ("markers", "kinship")
        filled_sheets.sort(
            key=lambda sheet: (
                (sheet.width > MAX_USUAL_WIDTH) != expects_wide,
                -sheet.height * sheet.width,
            )
        )
        choices: list[str | list[str]] = [sheet.name for sheet in filled_sheets]
        dated_names = sorted(sheet.name for sheet in filled_sheets if YEAR.search(sheet.name))
        if key == "phenotypes" and len(dated_names) > 1:
            choices.insert(0, dated_names)
        raise ask(
            "sheet_is_ambiguous",
            [cast(Answer, {key: {"file": str(path), "sheet": choice}}) for choice in choices],
            source=str(path),
            sheets=format_examples((sheet.name for sheet in filled_sheets), 15),
        )
    if len(filled_sheets) > 1:
        raise GxeflowError(
            f"{path} has the sheets "
            f"{format_examples((sheet.name for sheet in filled_sheets), 15)}. Name one: "
            f"{{file: {path}, sheet: NAME}}."
        )
    if not filled_sheets:
        raise GxeflowError(
            f"{path}: found no table, as its visible sheets are empty. If the table is on a "
            f"hidden sheet, name it: {{file: {path}, sheet: NAME}}."
        )
    return filled_sheets[0]


def _is_filled(sheet: CalamineSheet) -> bool:
    rows = sheet.iter_rows(preserve_errors=True) if sheet.start else ()
    return any(value != "" for row in rows for value in row)


def _read_rows(sheet: CalamineSheet, merged_ranges: Iterable[CellRange]) -> list[list[str]]:
    """Return the cells as text, starting at the first used row and column."""
    values, text_cache = sheet.to_python(preserve_errors=True), _TextCache()
    _fill_merged_cells(values, sheet, merged_ranges)
    rows = []
    while values:
        row = values.pop()
        # As a dict key, True equals 1.
        is_cacheable = set(map(type, row)) <= {str, float, int}
        rows.append(list(map(text_cache.__getitem__ if is_cacheable else format_cell, row)))
    return rows[::-1]


def _fill_merged_cells(
    values: list[list[Any]], sheet: CalamineSheet, merged_ranges: Iterable[CellRange]
) -> None:
    """Copy a label that is merged across rows, such as an environment, to each row, in place.

    A column with fractions holds measurements, which must not be duplicated. Cells merged across
    columns are titles and group headings, and stay in their first column.
    """
    top, left = sheet.start or (0, 0)
    is_measurement: dict[int, bool] = {}
    for (first_row, column), (last_row, _) in merged_ranges:
        first_row, last_row, column = first_row - top, last_row - top, column - left
        if not (0 <= first_row < min(last_row, len(values)) and 0 <= column < len(values[0])):
            continue
        label = values[first_row][column]
        if isinstance(label, float):
            if column not in is_measurement:
                numbers = (row[column] for row in values if isinstance(row[column], float))
                is_measurement[column] = not all(number.is_integer() for number in numbers)
            if is_measurement[column]:
                continue
        for row in values[first_row + 1 : last_row + 1]:
            if row[column] == "" and any(value != "" for value in row):
                row[column] = label
