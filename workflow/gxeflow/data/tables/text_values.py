"""Tells missing values from text that is spelt the same, such as `NA` for North America."""

import re
from collections.abc import Collection, Iterable

from gxeflow.data.tables.numbers import CELL_ERRORS, is_missing, is_numeric_cell

SIGNS = ("+", "-")  # the calls of a gene's presence
NONE_WORD = "none"  # a level of many traits, such as awns
ABBREVIATION = re.compile(r"[A-Z]{2}")
ESCAPED_NA = re.compile(r"'+NA")  # as scripts/marks.js writes the text NA


def is_number_column(names: Collection[str]) -> bool:
    """Whether a column's distinct `names` are numbers, apart from missing values."""
    filled_names = [name for name in names if not is_missing(name)]
    return bool(filled_names) and all(map(is_numeric_cell, filled_names))


def list_missing_codes(names: Iterable[str]) -> set[str]:
    return {name for name in names if name and is_missing(name)}


def find_missing_texts(
    names: Collection[str], table_codes: Collection[str], is_free_text: bool
) -> set[str]:
    """Return those of a text column's distinct `names` that mean no value.

    `table_codes` are the missing codes in the table's columns that cannot hold text. A writer
    spells every missing value alike, so any other code is text in a column that has empty cells.
    """
    codes = list_missing_codes(names).difference(SIGNS)
    if "" in names:
        likely_codes = set()
    elif is_free_text:
        likely_codes = codes & {"NA"} if len(names) == 1 else set()  # R's empty column
    else:
        likely_codes = {code for code in codes if code.casefold() != NONE_WORD}
        if (others := set(names) - codes) and all(map(ABBREVIATION.fullmatch, others)):
            likely_codes.discard("NA")
    return likely_codes | {c for c in codes if c in table_codes or c.casefold() in CELL_ERRORS}


def unescape_missing_code(name: str) -> str:
    return name[1:] if ESCAPED_NA.fullmatch(name) else name
