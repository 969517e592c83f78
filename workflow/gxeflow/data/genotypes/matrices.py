"""Converts a table or an R object to a numeric matrix with its names and side columns."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gxeflow.config.files import InMemoryTable
from gxeflow.data.genotypes.letters import Genotype, GenotypeIndex, detect_letter_calls
from gxeflow.data.genotypes.positions import is_position_heading
from gxeflow.data.tables.frames import (
    FRAME_DESCRIPTION,
    convert_frame_to_table,
    flatten_frame,
    has_name_column,
)
from gxeflow.data.tables.headings import (
    ALLELES,
    CHROMOSOME,
    DESIGN,
    LINE,
    MARKER,
    PEDIGREE,
    POSITION,
)
from gxeflow.data.tables.numbers import parse_number
from gxeflow.data.tables.text import Row, Table, clean_name, normalise_heading
from gxeflow.data.tables.workbooks import format_cell
from gxeflow.errors import GxeflowError
from gxeflow.trial.calls import NO_CALL, CodedCalls, encode_calls, stack_calls

MISSING_CALLS = ("./.", ".|.", "N", "NN", "--", "?")
SIDE_HEADINGS = (*LINE, *MARKER, *CHROMOSOME, *POSITION, *ALLELES, *PEDIGREE, *DESIGN)
# Normalised headings of allele columns, which could be mistaken for a line's letter calls.
ALLELE_HEADING = re.compile(
    r"(ref(erence)?|alt(ernat(iv)?e)?|major|minor|snp|fam|hex|vic)alleles?|allele[12abxy]?"
    r"|reference|major|minor|variant|polymorphism"
)

# The side columns' cells and the numeric values of consecutive rows.
ParsedChunk = tuple[list[list[str]], CodedCalls]


@dataclass(frozen=True)
class Matrix:
    source: str
    description: str  # of the file's format, for the report
    values: CodedCalls
    rows: list[str] | None  # the row names, or None if the file has none
    columns: list[str] | None  # the column names, likewise
    side_columns: dict[str, list[str]]  # columns without genotypes, by normalised heading
    row_heading: str = ""  # the heading of the column of row names
    genotypes: list[Genotype] | None = None  # in a table of letter calls, what `values` index


class _NumberCache(dict[str, float]):
    """Caches parsed cells: a marker file has millions of cells but few distinct strings."""

    def __missing__(self, cell: str) -> float:
        # Dosages and kinships never reach a thousand, so a comma is a decimal mark.
        value = np.nan if cell.strip() in MISSING_CALLS else parse_number(cell.replace(",", "."))
        if value is None:
            raise KeyError(cell)
        if len(self) < 100_000:
            self[cell] = value
        return value


def build_matrix_from_table(
    table: Table, has_row_names: bool = True, allow_letters: bool = False
) -> Matrix:
    """Parse `table` as numbers or, with `allow_letters`, as letter calls."""
    has_letters = False
    if allow_letters:
        table, has_letters = detect_letter_calls(table, set(_find_side_columns(table, True)))
    header, side_indices = table.header, _find_side_columns(table, has_letters)
    index_by_heading = {normalise_heading(header[i]): i for i in reversed(side_indices)}
    name_index = next(
        (
            index_by_heading[name]
            for name in map(normalise_heading, (*LINE, *MARKER))
            if name in index_by_heading
        ),
        0,
    )
    # A first column without a heading holds row names, or R's row numbers.
    text_indices = sorted(
        {*index_by_heading.values(), *[name_index] * has_row_names, *[0] * (not header[0])}
    )
    value_indices = sorted(set(range(len(header))) - set(text_indices))
    chunks, parser = [], GenotypeIndex() if has_letters else _NumberCache()
    for lines, rows in table.chunks if value_indices else ():
        chunk = None if has_letters else _parse_plain_lines(lines, table, text_indices)
        chunk = chunk or _parse_cells(rows, table, text_indices, value_indices, parser)
        chunks += [chunk] if chunk else []
    if not chunks:
        raise GxeflowError(f"{table.source}: it holds no numbers. Check that it is the right file.")
    text_rows = [cells for side_rows, _ in chunks for cells in side_rows]
    cells_by_index = {
        i: [clean_name(cells[k]) for cells in text_rows] for k, i in enumerate(text_indices)
    }
    row_names = cells_by_index.pop(name_index) if has_row_names else None
    if row_names is not None and "" in row_names:
        raise GxeflowError(
            f"{table.source}: row {row_names.index('') + 1} below the header has no name. "
            "Fill it in, or delete the row."
        )
    values = stack_calls([values for _, values in chunks])
    side_columns = {
        normalise_heading(header[i]): cells for i, cells in cells_by_index.items() if header[i]
    }
    return Matrix(
        table.source,
        table.form,
        values,
        row_names,
        [header[i] for i in value_indices],
        side_columns,
        header[name_index],
        list(parser.genotypes) if isinstance(parser, GenotypeIndex) else None,
    )


def _find_side_columns(table: Table, has_letters: bool) -> list[int]:
    """Return the indices of the columns whose headings show that they hold no genotypes."""
    indices, headings = table.find(SIDE_HEADINGS), list(enumerate(table.header))
    if table.find(CHROMOSOME):
        indices += [i for i, heading in headings if is_position_heading(heading)]
    if has_letters:
        indices += [
            i for i, heading in headings if ALLELE_HEADING.fullmatch(normalise_heading(heading))
        ]
    return indices


def _parse_plain_lines(
    lines: list[str], table: Table, side_indices: list[int]
) -> ParsedChunk | None:
    """Parse `lines` with numpy, several times faster. Return None if they are irregular."""
    delimiter, side_count = table.delimiter, len(side_indices)
    if not lines or side_indices != list(range(side_count)):
        return None
    parts = [line.rstrip("\r\n").split(delimiter, side_count) for line in lines]
    side_rows = [
        [cell.removeprefix('"').removesuffix('"') for cell in cells[:-1]] for cells in parts
    ]
    if any(len(cells) < side_count or '"' in "".join(cells) for cells in side_rows) or not all(
        p[-1].strip(delimiter + " ") for p in parts
    ):
        return None
    for dtype, missing_text in (np.int8, str(NO_CALL)), (np.float64, "nan"):
        value_texts = (
            cells[-1] if delimiter == " " else _fill_empty_cells(cells[-1], delimiter)
            for cells in parts
        )
        with suppress(ValueError):
            text = (value_text.replace("NA", missing_text) for value_text in value_texts)
            values = np.loadtxt(text, dtype, comments=None, delimiter=delimiter, ndmin=2)
            if values.shape == (len(lines), len(table.header) - side_count):
                return side_rows, encode_calls(values)
    return None


def _fill_empty_cells(text: str, delimiter: str) -> str:
    """Return `text` with NA in every empty cell."""
    text = f"{delimiter}{text}{delimiter}"
    while 2 * delimiter in text:
        text = text.replace(2 * delimiter, f"{delimiter}NA{delimiter}")
    return text[1:-1]


def _parse_cells(
    rows: Iterable[Row],
    table: Table,
    side_indices: list[int],
    value_indices: list[int],
    parser: dict[str, float],
) -> ParsedChunk | None:
    side_rows, values = [], []
    for row_number, cells in table.iterate_complete_rows(rows):
        side_rows.append([cells.pop(i) for i in reversed(side_indices)][::-1])
        try:
            values.append(np.fromiter(map(parser.__getitem__, cells), float, len(cells)))
        except KeyError as error:
            cell = error.args[0]
            expected = "a number"
            if isinstance(parser, GenotypeIndex):
                expected = "a diploid letter call, such as A:G, AG, R or H, as the other cells are"
            raise GxeflowError(
                f"{table.format_location(row_number, value_indices[cells.index(cell)])}: "
                f"{cell[:40]!r} is not {expected}. Write NA for a missing value, and delete "
                "columns that hold no genotypes."
            ) from None
    return (side_rows, encode_calls(np.array(values))) if values else None


def build_matrix_from_frame(
    frame: pd.DataFrame, source: str, has_row_names: bool = True, allow_letters: bool = False
) -> Matrix:
    row_names, column_names = (
        None if pd.api.types.is_integer_dtype(axis) else [clean_name(str(name)) for name in axis]
        for axis in frame.axes
    )
    side_headings = set(map(normalise_heading, SIDE_HEADINGS)).intersection(
        map(normalise_heading, column_names or ())
    )
    if side_headings or not all(map(pd.api.types.is_numeric_dtype, set(frame.dtypes))):
        return build_matrix_from_table(
            convert_frame_to_table(frame, source), has_row_names, allow_letters
        )
    values = encode_calls(frame.to_numpy(dtype=float, na_value=np.nan, copy=True))
    return Matrix(
        source, "R matrix", values, row_names if has_row_names else None, column_names, {}
    )


def convert_numeric_frame(in_memory: InMemoryTable, has_row_names: bool) -> Matrix | None:
    """Convert a frame of one name column and numeric columns directly; else return None."""
    frame = flatten_frame(in_memory)
    first_column, headings = (
        frame.iloc[:, 0],
        {normalise_heading(name) for name in frame.columns[1:]},
    )
    # Three columns may list pairs of a kinship.
    if (
        not has_row_names
        or frame.shape[1] <= 4
        or headings & {"", *map(normalise_heading, SIDE_HEADINGS)}
    ):
        return None
    if not has_name_column(frame) and not first_column.is_unique:
        raise GxeflowError(
            f"{in_memory} has no names for its rows. Put them in a first column; or, if its index "
            "holds them, name that: `.rename_axis('line')`."
        )
    if (
        first_column.isna().any()
        or any(dtype.kind not in "iuf" for dtype in set(frame.dtypes.iloc[1:]))
        or not has_name_column(frame.iloc[:, :1])
    ):
        return None
    numbers = frame.iloc[:, 1:].set_axis([format_cell(name) for name in first_column.tolist()])
    return replace(build_matrix_from_frame(numbers, str(in_memory)), description=FRAME_DESCRIPTION)
