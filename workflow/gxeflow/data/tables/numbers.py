"""Parses numbers with any decimal mark, digit grouping and missing-value code."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

# A formula's error where a number belongs means that the value could not be computed.
CELL_ERRORS = ("#n/a", "#value!", "#div/0!", "#num!", "#null!")
MISSING = frozenset(
    ["", "na", "n/a", "nan", "null", "none", "<na>", ".", "-", "–", "—", *CELL_ERRORS]
)
MISSING_CODES = (-999, -9999)
MAX_MAGNITUDE = 1e60  # exceeds any real record, and its fourth power does not overflow

TO_ASCII = str.maketrans("−０１２３４５６７８９．－", "-0123456789.-")
DIGIT_SEPARATOR = re.compile(r"(?<=\d)[ \u00a0\u202f'’](?=\d{3}(\D|$))")
PLAIN_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
GROUPED_NUMBER = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{other}\d{{3}})+(\{mark}\d*)?")
    for mark, other in (".,", ",.")
}


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in MISSING


def parse_number(cell: str, decimal: str = ".") -> float | None:
    """Return the value of `cell`, NaN if it is missing, or None if it is not a number."""
    if is_missing(cell):
        return math.nan
    text = DIGIT_SEPARATOR.sub("", cell.strip().translate(TO_ASCII))
    grouping_mark = "," if decimal == "." else "."
    if grouping_mark in text:
        if not GROUPED_NUMBER[decimal].fullmatch(text):
            return None
        text = text.replace(grouping_mark, "")
    text = text.replace(",", ".")
    if not PLAIN_NUMBER.fullmatch(text) or abs(value := float(text)) > MAX_MAGNITUDE:
        return None
    return math.nan if value in MISSING_CODES else value


def parse_plain_numbers(cells: Sequence[str]) -> NDArray[np.float64] | None:
    """Vectorised `parse_number`. Return None unless all `cells` are plain, with a decimal point."""
    text = "\n".join(cells := ["nan" if cell in ("", "NA") else cell for cell in cells])
    # A point before three digits may separate thousands, unless some number shows that it does not.
    is_unambiguous = "." not in text or re.search(r"\.(?!\d{3}(\n|$))", text)
    if not is_unambiguous or re.search(r"[^-+0-9.eE\n]", text.replace("nan", "")):
        return None
    try:
        values = np.array(cells, dtype=float)
    except ValueError:
        return None
    values[np.isin(values, MISSING_CODES)] = np.nan
    return None if (np.abs(values) > MAX_MAGNITUDE).any() else values


def compute_resolution(values: NDArray[np.float64]) -> float:
    """Return the median step between distinct `values`: 1 for scores, small for measurements."""
    steps = np.sort(np.diff(np.unique(values[~np.isnan(values)])))
    return float(steps[(len(steps) - 1) // 2]) if len(steps) else math.inf


def is_numeric_cell(cell: str) -> bool:
    return not is_missing(cell) and any(parse_number(cell, mark) is not None for mark in ".,")


def infer_decimal_mark(cells: Iterable[str], delimiter: str) -> str | None:
    """Return the decimal mark that parses more `cells`, or None if ambiguous, as for 1,234."""
    parsed_pairs = [(parse_number(cell, "."), parse_number(cell, ",")) for cell in set(cells)]
    point_count = sum(comma is None for point, comma in parsed_pairs if point is not None)
    comma_count = sum(point is None for point, comma in parsed_pairs if comma is not None)
    if point_count != comma_count or point_count:
        return "." if point_count >= comma_count else ","
    differing = [
        (p, c) for p, c in parsed_pairs if p is not None and c is not None and abs(p - c) > 0
    ]
    # Without a delimiter the cells come from a workbook or from R, which store numbers as such.
    if not differing or (not delimiter and abs(differing[0][0]) < abs(differing[0][1])):
        return "."
    # Every mark has three digits after it, so it may as well separate thousands.
    observed_mark = "." if abs(differing[0][0]) < abs(differing[0][1]) else ","
    default_mark = "," if delimiter == ";" else "."
    has_large_integers = any(p == c and p is not None and abs(p) >= 100 for p, c in parsed_pairs)
    return observed_mark if observed_mark == default_mark and not has_large_integers else None
