"""Converts a kinship in three columns (line, line, relationship) to a matrix."""

import math
from array import array
from dataclasses import replace
from functools import cache
from itertools import chain, islice

import numpy as np

from gxeflow.data.genotypes.matrices import Matrix
from gxeflow.data.tables.numbers import is_numeric_cell, parse_number
from gxeflow.data.tables.text import Table, clean_name
from gxeflow.errors import GxeflowError, format_examples
from gxeflow.trial import Array

MAX_LINE_COUNT = 50_000


def detect_pair_list(table: Table) -> tuple[Table, bool]:
    """Return `table`, unconsumed, and whether it has three columns and is not square."""
    column_count = len(table.header)
    # A first column without a heading holds R's row numbers.
    if column_count != 3 and (column_count != 4 or table.header[0]):
        return table, False
    rows = table.rows
    first_rows = list(islice(rows, column_count))
    return replace(table, chunks=[([], chain(first_rows, rows))]), len(first_rows) == column_count


def build_matrix_from_pairs(table: Table) -> Matrix:
    """Build the symmetric matrix. Each pair may be listed in either order or in both."""
    index_by_line: dict[str, int] = {}
    get_line_index = cache(
        lambda cell: index_by_line.setdefault(clean_name(cell), len(index_by_line))
    )
    first_indices, second_indices, values = array("i"), array("i"), array("d")
    # In a file without a header, the parsed header is the first pair.
    header_rows = (
        [(len(table.preamble) + 1, table.header)] if is_numeric_cell(table.header[-1]) else []
    )
    for row_number, (*_, first, second, cell) in chain(header_rows, table.iterate_complete_rows()):
        value = parse_number(cell.replace(",", "."))
        if value is None or math.isnan(value) or not first.strip() or not second.strip():
            raise GxeflowError(
                f"{table.source}, row {row_number}: {format_examples([first, second, cell])} are "
                "not two line names and a number, as a kinship in three columns needs. Complete "
                "the row. If these are parents, give their relationship matrix instead."
            )
        first_indices.append(get_line_index(first))
        second_indices.append(get_line_index(second))
        values.append(value)
    names, rows, columns = list(index_by_line), np.array(first_indices), np.array(second_indices)
    if len(missing_diagonal := np.setdiff1d(np.arange(len(names)), rows[rows == columns])):
        raise GxeflowError(
            f"{table.source}: no row relates "
            f"{format_examples(names[i] for i in missing_diagonal)} to itself. In three columns, "
            "a kinship needs each line's diagonal entry. Add the diagonal."
        )
    if len(names) > MAX_LINE_COUNT:
        raise GxeflowError(
            f"{table.source} has {len(names):,} lines; the limit is {MAX_LINE_COUNT:,}. Remove "
            "some lines."
        )
    kinship = np.full((len(names), len(names)), np.nan)
    kinship[rows, columns] = values
    if len(conflicts := np.flatnonzero(kinship[rows, columns] != np.array(values))):
        raise GxeflowError(
            f"{table.source}: the pair {names[rows[conflicts[0]]]!r} and "
            f"{names[columns[conflicts[0]]]!r} is listed twice, with different values. Keep one."
        )
    kinship = np.where(np.isnan(kinship), kinship.T, kinship)
    description = (
        f"{table.form or 'table'} of pairs{_fill_absent_pairs(kinship, names, table.source)}"
    )
    return Matrix(table.source, description, kinship, names, names, {})


def _fill_absent_pairs(kinship: Array, names: list[str], source: str) -> str:
    """Set absent pairs to 0 in place if all listed values are positive; return a description."""
    is_absent = np.isnan(kinship)
    if not is_absent.any():
        return ""
    if np.nanmin(kinship) <= 0:
        row, column = np.unravel_index(np.argmax(is_absent), is_absent.shape)
        raise GxeflowError(
            f"{source}: {is_absent.sum() // 2:,} pairs have no row, such as {names[row]!r} and "
            f"{names[column]!r}. List every pair, of the kinship itself and not of its inverse."
        )
    kinship[is_absent] = 0
    return f", with {is_absent.sum() // 2:,} absent pairs taken as unrelated"
