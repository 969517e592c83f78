"""Finds formulas saved without their results, as scripts write them into .xlsx files.

calamine returns such a cell as empty or zero, so only the sheet's XML identifies it.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

# Regular expressions, since an XML parser takes several times as long as calamine on markers.
FORMULA_TAG = re.compile(rb"f(?<=[<:]f)[\s/>]")
FORMULA_CELL = re.compile(
    rb"<(?:\w+:)?c(?P<attributes>\s[^<>]*)?>\s*"
    rb"<(?:\w+:)?f\b[^<>]*(?:/>|>[^<]*</[^<>]*>)\s*"
    rb"(?:<(?:\w+:)?(?:v|is)\b[^<>]*>(?P<result>[^<]*))?"
)
ATTRIBUTE = re.compile(rb"""(\w+)\s*=\s*["']([^"']*)""")


def find_uncalculated_cells(path: Path, sheet: str) -> list[str]:
    """Return addresses such as C3. Only the .xlsx format is checked, with any suffix."""
    if not is_zipfile(path):
        return []
    with ZipFile(path) as archive:
        if "xl/workbook.bin" in archive.namelist():
            return []
        workbook, sheet_member = _locate_sheet(archive, sheet)
        results = list(_iterate_formula_results(archive.read(sheet_member)))
    # XlsxWriter and writexl store 0 for every formula, and ask for a calculation on opening.
    recalculates_on_load = any(
        entry.get("fullCalcOnLoad") in ("1", "true") for entry in workbook.iterfind("{*}calcPr")
    )
    are_placeholders = recalculates_on_load and all(result == b"0" for _, result in results)
    return [address for address, result in results if are_placeholders or result is None]


def _iterate_formula_results(sheet_xml: bytes) -> Iterator[tuple[str, bytes | None]]:
    """Yield each formula's address and its stored result, or None if it has none."""
    for tag in FORMULA_TAG.finditer(sheet_xml):
        # A formula is the first element in its cell.
        start = sheet_xml.rfind(b"<", 0, sheet_xml.rfind(b"<", 0, tag.start()))
        if cell := FORMULA_CELL.match(sheet_xml, start):
            attributes = dict(ATTRIBUTE.findall(cell["attributes"] or b""))
            result = cell["result"] and cell["result"].strip()
            # Empty text is a result, as of =IF(A1 > 0, A1, "").
            if not result and attributes.get(b"t") not in (b"str", b"inlineStr"):
                result = None
            yield attributes.get(b"r", b"?").decode(), result


def _locate_sheet(archive: ZipFile, sheet: str) -> tuple[ElementTree.Element, str]:
    """Return the workbook's XML and the name of the archive member that contains `sheet`."""
    members = {name.replace("\\", "/").lower(): name for name in archive.namelist()}

    def parse_member(name: Path) -> ElementTree.Element:
        return ElementTree.fromstring(archive.read(members[_normalise_member_name(name)]))

    workbook_path = next(
        Path(link.attrib["Target"])
        for link in parse_member(Path("_rels/.rels"))
        if link.attrib["Type"].endswith("/officeDocument")
    )
    workbook = parse_member(workbook_path)
    entry = next(entry for entry in workbook.iterfind(".//{*}sheet") if entry.get("name") == sheet)
    identifier = next(value for key, value in entry.items() if key.endswith("}id"))
    links = parse_member(workbook_path.parent / "_rels" / f"{workbook_path.name}.rels")
    target = next(link.attrib["Target"] for link in links if link.get("Id") == identifier)
    return workbook, members[_normalise_member_name(workbook_path.parent / target)]


def _normalise_member_name(name: Path) -> str:
    return name.as_posix().lstrip("/").lower()
