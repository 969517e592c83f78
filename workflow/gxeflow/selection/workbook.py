"""Writes lists and crosses as CSV files or Excel workbooks."""

import io
import logging
import re
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from gxeflow.findings import Finding, make_finding
from gxeflow.findings.rendering import render_list_notes
from gxeflow.storage.atomic import write_atomically
from gxeflow.storage.result_tables import write_table

SIGNIFICANT_DIGITS = 6
WARNING_COLOUR = "#D55E00"
MAX_SHEET_ROWS = 1_048_575  # the limit of the file format, less the row of headings
MAX_CROSS_ROWS = 5000  # the chosen crosses come first, so they are never truncated

type Sheets = Sequence[tuple[str, pd.DataFrame]]


def write_ranking(path: Path, table: pd.DataFrame) -> None:
    """Write a list or crosses as the Python API returns them, by the suffix of `path`."""
    if path.suffix.lower() != ".xlsx":
        return write_table(path, table)
    sheets = [("crosses" if "usefulness" in table else "ranking", table)]
    for note in render_list_notes(describe_truncation(sheets)):
        logging.getLogger("gxeflow").warning(note)
    write_workbook(path, sheets, [Finding(**fields) for fields in table.attrs["findings"]])


def describe_truncation(sheets: Sheets) -> list[Finding]:
    """A finding for each table that has more rows than its sheet will."""
    return [
        make_finding(
            "crosses_sheet_truncated" if "usefulness" in table else "sheet_truncated",
            sheet=name,
            written_count=_get_row_limit(table),
            row_count=len(table),
        )
        for name, table in sheets
        if len(table) > _get_row_limit(table)
    ]


def _get_row_limit(table: pd.DataFrame) -> int:
    return MAX_CROSS_ROWS if "usefulness" in table else MAX_SHEET_ROWS


def write_workbook(path: Path, sheets: Sheets, findings: Sequence[Finding]) -> None:
    """The second sheet has the `findings`, and names any sheet that was truncated."""
    findings = [*findings, *describe_truncation(sheets)]
    notes = render_list_notes(f for f in findings if f.severity != "warning")
    warnings = render_list_notes(f for f in findings if f.severity == "warning")
    with _create_workbook(path) as workbook:
        bold, wrapped = (
            workbook.add_format({"bold": True}),
            workbook.add_format({"text_wrap": True, "valign": "top"}),
        )
        for index, (name, table) in enumerate(sheets):
            _write_sheet(
                workbook.add_worksheet(_make_sheet_name(name, workbook)),
                table.head(_get_row_limit(table)),
                bold,
            )
            if not index:
                notes_sheet = workbook.add_worksheet("about")
        notes_sheet.set_column(0, 0, 110)
        rows = [(note, wrapped) for note in notes]
        if warnings:
            notes_sheet.set_tab_color(WARNING_COLOUR)
            rows.append(
                (
                    "Notes on the data",
                    workbook.add_format({"bold": True, "font_color": WARNING_COLOUR}),
                )
            )
        for row, (text, cell_format) in enumerate([*rows, *((note, wrapped) for note in warnings)]):
            notes_sheet.write_string(row, 0, text.replace("`", ""), cell_format)


@contextmanager
def _create_workbook(path: Path) -> Iterator[Any]:
    """The archive is built in memory, because xlsxwriter cannot clean up after a failed write."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    content = io.BytesIO()
    with write_atomically(path) as temporary_path:
        workbook = Workbook(content, {"constant_memory": True})
        yield workbook
        try:
            workbook.close()
        except FileCreateError as error:
            traceback.clear_frames(error.args[0].__traceback__)  # closes its open archive
            raise error.args[0] from None
        temporary_path.write_bytes(content.getbuffer())


def _make_sheet_name(name: str, workbook: Any) -> str:
    """A variant of `name` that Excel allows and that `workbook` does not have yet."""
    used_names = {"about", "history", *(sheet.name.lower() for sheet in workbook.worksheets())}
    name = re.sub(r"[][:*?/\\']", "_", name)[:27]
    return next(
        option
        for option in (name, *(f"{name} {i + 2}" for i in range(len(used_names))))
        if option.lower() not in used_names
    )


def _write_sheet(sheet: Any, table: pd.DataFrame, heading_format: Any) -> None:
    """Write `table` with typed cells, so that no string is interpreted as a formula."""
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(table), table.shape[1] - 1)
    writers, columns = [], []
    for index, (name, values) in enumerate(table.items()):
        cell_type = (
            "boolean"
            if values.dtype.kind == "b"
            else "number"
            if values.dtype.kind in "iuf"
            else "string"
        )
        width = values.astype(str).str.len().max() if cell_type == "string" and len(values) else 8
        sheet.set_column(index, index, min(max(width, len(name)) + 4, 40))
        sheet.write_string(0, index, name, heading_format)
        writers.append(getattr(sheet, f"write_{cell_type}"))
        cells = values.astype(object).where(values.notna(), None).tolist()
        columns.append(
            [v and float(f"{v:.{SIGNIFICANT_DIGITS}g}") for v in cells]
            if values.dtype.kind == "f"
            else cells
        )
    for row, cells in enumerate(zip(*columns, strict=True), start=1):
        for index, (write, value) in enumerate(zip(writers, cells, strict=True)):
            if value is not None:
                write(row, index, value)
