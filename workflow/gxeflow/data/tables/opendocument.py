"""Reads what calamine omits from an .ods sheet: merged ranges, and formulas without results."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

from xlsxwriter.utility import xl_rowcol_to_cell

type CellRange = tuple[tuple[int, int], tuple[int, int]]  # first and last (row, column), from 0

CONTENT = "content.xml"
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


def is_opendocument(path: Path) -> bool:
    if not is_zipfile(path):
        return False
    with ZipFile(path) as archive:
        return CONTENT in archive.namelist()


def scan_sheet(path: Path, sheet: str) -> tuple[list[CellRange], list[str]]:
    """Return the ranges merged across rows, and the addresses of uncalculated formulas."""
    merged_ranges, uncalculated = [], []
    for row, column, cell in _iterate_cells(path, sheet):
        if (row_span := int(cell.get(f"{TABLE}number-rows-spanned", 1))) > 1:
            merged_ranges.append(((row, column), (row + row_span - 1, column)))
        # A result of empty text has no type, but has a paragraph.
        if cell.get(f"{TABLE}formula") and not cell.get(VALUE_TYPE) and not len(cell):
            uncalculated.append(xl_rowcol_to_cell(row, column))
    return merged_ranges, uncalculated


def _iterate_cells(path: Path, sheet: str) -> Iterator[tuple[int, int, ElementTree.Element]]:
    with ZipFile(path) as archive, archive.open(CONTENT) as content:
        row, is_selected = 0, False
        for event, element in ElementTree.iterparse(content, ("start", "end")):
            if (event, element.tag) == ("start", f"{TABLE}table"):
                row, is_selected = 0, element.get(f"{TABLE}name") == sheet
            elif (event, element.tag) == ("end", f"{TABLE}table-row"):
                column = 0
                for cell in element if is_selected else ():
                    yield row, column, cell
                    column += int(cell.get(f"{TABLE}number-columns-repeated", 1))
                row += int(element.get(f"{TABLE}number-rows-repeated", 1))
                element.clear()
