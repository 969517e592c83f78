"""Marker positions and their units, from a file's position columns."""

import re
from collections.abc import Sequence
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from gxeflow.data.tables.numbers import is_missing, parse_number
from gxeflow.trial import Array

GROUPED_DIGITS = re.compile(r"\d{1,3}([.,])\d{3}\1\d{3}")
GENETIC_UNITS = ("cM", "M")
UNIT_PATTERNS = {
    "cM": r"cm|centi?morgans?",
    "M": r"morgans?",
    "Mb": r"mbp?|megabases?",
    "kb": r"kbp?|kilobases?",
    "bp": r"bp|pb|basepairs?",
}
POSITION_WORD = r"(?:pos(?:ition|icion)?|gen(?:etic)?|phys(?:ical)?|map|dist(?:ance)?|location|in)"
MORGAN_SUFFIX = re.compile(rf"(?i:{POSITION_WORD})[ _.(\[]+M[.)\]]?$")
NUMBER_WITH_UNIT = re.compile(r"(.*\d) ?(cM|[Mk]bp?|bp)", re.IGNORECASE)
# Bounds on the largest value in PLINK's genetic column, which may be in morgans or centimorgans.
MAX_MORGANS, MAX_CENTIMORGANS = 10, 2000


class MapPositions(NamedTuple):
    """The fields of `Markers` with the same names."""

    positions: Array
    genetic_positions: Array | None = None
    map_unit: str = ""


def read_positions(cells: Sequence[str]) -> list[float | None]:
    """Parse `cells`. A comma is a decimal mark, unless there are numbers such as 1,234,567."""
    if all(map(str.isdecimal, cells)):  # the usual case, many times faster
        return list(map(float, cells))
    if not any(cells):
        return [None] * len(cells)
    if grouped := next(filter(None, map(GROUPED_DIGITS.match, cells)), None):
        cells = [cell.replace(grouped[1], "") for cell in cells]
    return [parse_number(cell if "." in cell else cell.replace(",", ".")) for cell in cells]


def parse_unit(heading: str) -> str:
    """Return the unit in a heading such as `Position (Mb)` or `posCM`, or "" unless it has one."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"\bc\W+m\b", "cm", heading.casefold()))
    units = [
        unit
        for unit, pattern in UNIT_PATTERNS.items()
        if any(re.fullmatch(rf"{POSITION_WORD}*({pattern}){POSITION_WORD}*", w) for w in words)
    ]
    if not units and MORGAN_SUFFIX.search(heading):
        return "M"
    return units[0] if len(units) == 1 else ""


def split_cell_unit(cells: list[str]) -> tuple[list[str], str]:
    """If every filled cell is like `7.5 Mb`, with one unit, return the numbers and that unit."""
    if not NUMBER_WITH_UNIT.fullmatch(next(filterfalse(is_missing, cells), "")):
        return cells, ""
    matches = {cell: NUMBER_WITH_UNIT.fullmatch(cell) for cell in filterfalse(is_missing, cells)}
    units = {parse_unit(match[2]) if match else "" for match in matches.values()}
    if len(units) > 1:
        return cells, ""
    return [match[1] if (match := matches.get(cell)) else "" for cell in cells], units.pop()


def is_position_heading(heading: str) -> bool:
    """Whether `heading` has only a unit and words for a position, unlike the line `CM-105`."""
    units = "|".join(UNIT_PATTERNS.values())
    text = re.sub(r"[\W_]", "", heading.casefold())
    return bool(re.fullmatch(rf"{POSITION_WORD}*({units}){POSITION_WORD}*", text))


def combine_positions(columns: dict[str, Sequence[str]]) -> MapPositions:
    """Combine position `columns`, keyed by unit ("" if unstated). At least one is required."""
    values = {unit: np.array(read_positions(cells), float) for unit, cells in columns.items()}
    # A column of zeros or blanks is a placeholder.
    values = {unit: column for unit, column in values.items() if (column > 0).any()} or values
    genetic, physical = (
        next((unit for unit in units if unit in values), None)
        for units in (GENETIC_UNITS, ("bp", "kb", "Mb", ""))
    )
    if genetic and physical is not None:
        # A genetic map of a minority of the markers is less use than a complete physical one.
        if 2 * (values[genetic] > 0).sum() >= (values[physical] > 0).sum():
            return MapPositions(values[physical], values[genetic], genetic)
        genetic = None
    unit = genetic or physical or ""
    return MapPositions(values[unit], map_unit=unit)


def read_plink_positions(genetic: Sequence[str], physical: Sequence[str]) -> MapPositions:
    """Combine the two position columns of a .bim, .map or .traw file."""
    maximum = np.fmax.reduce(np.array(read_positions(genetic), float), initial=0)
    if not 0 < maximum <= MAX_CENTIMORGANS:
        return combine_positions({"": physical})
    return combine_positions({"cM" if maximum > MAX_MORGANS else "M": genetic, "": physical})
