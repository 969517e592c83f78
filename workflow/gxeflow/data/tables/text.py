"""Reads a delimited text file into a header and rows, detecting its encoding and delimiter."""

import csv
import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, islice
from pathlib import Path
from statistics import median_low

from bs4.dammit import UnicodeDammit

from gxeflow.config.names import unescape_formula
from gxeflow.data.tables.headings import LINE, MARKER, strip_accents
from gxeflow.data.tables.numbers import is_numeric_cell
from gxeflow.errors import GxeflowError, suggest_choice

Row = tuple[int, list[str]]  # its number in the file, and its cells

# In order of priority: commas also occur as decimal marks, and spaces in names.
DELIMITERS = ("\t", ";", ",", "|", " ")
DELIMITER_NAMES = dict(zip(DELIMITERS, ("tab", "semicolon", "comma", "bar", "space"), strict=True))
NAME_LIST_HEADINGS = ("name", "names", "lines", "candidate", "candidates")
SAMPLE_ROW_COUNT = 24
CHUNK_CELL_COUNT = 500_000


@dataclass(frozen=True)
class Table:
    source: str  # the file, for messages
    header: list[str]
    # Single-use chunks of the body: the raw lines, if available, and the parsed rows.
    chunks: Iterable[tuple[list[str], Iterable[Row]]]
    delimiter: str = ""
    form: str = ""  # for the report of how the file was read
    preamble: Sequence[list[str]] = ()  # rows above the header

    @property
    def rows(self) -> Iterator[Row]:
        """The body's rows, none of which is longer than the header."""
        return chain.from_iterable(rows for _, rows in self.chunks)

    def iterate_complete_rows(self, rows: Iterable[Row] | None = None) -> Iterator[Row]:
        """Yield `rows` (by default all), raising on any that is shorter than the header."""
        for row_number, cells in self.rows if rows is None else rows:
            if len(cells) < len(self.header):
                raise GxeflowError(
                    f"{self.source}, row {row_number}: it has {len(cells):,} cells, but the header "
                    f"has {len(self.header):,}. Is the file truncated? Write NA for a missing "
                    "value."
                )
            yield row_number, cells

    def find_first_column(self, names: Sequence[str], remedy: str) -> int:
        """Return the index of the column with the first of `names` that occurs."""
        return self.column(next((name for name in names if self.find([name])), names[0]), remedy)

    def find(self, names: Iterable[str]) -> list[int]:
        """Return the indices of the columns with one of `names`, ignoring case and punctuation."""
        return sorted(
            {i for name in names for i in self._indices_by_name.get(normalise_heading(name), ())}
        )

    @cached_property
    def _indices_by_name(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, name in enumerate(self.header):
            indices.setdefault(normalise_heading(name), []).append(index)
        return indices

    def column(self, name: str, remedy: str) -> int:
        """Return the index of the only column `name`, or raise an error that ends with `remedy`."""
        indices = [i for i, cell in enumerate(self.header) if cell == name] or self.find([name])
        if len(indices) > 1:
            raise GxeflowError(
                f"{self.source}: several columns are called {name!r}. Keep one, or give each a "
                "unique name."
            )
        if not indices:
            suggestion = suggest_choice(name, filter(None, self.header))
            if re.search("[À-ÿ]{4}", "".join(self.header)):
                suggestion += " If these look garbled, set `encoding`, such as cp1251 or gbk."
            raise GxeflowError(f"{self.source}: there is no column {name!r}. {suggestion} {remedy}")
        return indices[0]

    def format_location(self, row: int, column: int) -> str:
        return f"{self.source}, row {row}, column {self.header[column] or column + 1!r}"


@lru_cache(maxsize=4096)
def normalise_heading(name: str) -> str:
    """Return `name` in lower case, without accents, spaces or punctuation."""
    return "".join(filter(str.isalnum, strip_accents(name).casefold()))


def clean_name(cell: str) -> str:
    """Return `cell` unquoted, with whitespace collapsed and in Unicode NFC form."""
    return unescape_formula(unicodedata.normalize("NFC", " ".join(cell.split())))


def read_text_table(path: Path, encoding: str | None = None) -> Table:
    lines = _iterate_text_lines(path, encoding)
    sample_lines: list[str] = []
    for _ in range(SAMPLE_ROW_COUNT):
        for line in lines:
            sample_lines.append(line)
            if line.strip("".join(DELIMITERS) + "\r\n") and not line.startswith("##"):
                break
    try:
        delimiter = _find_delimiter(sample_lines)
    except csv.Error as error:
        raise GxeflowError(f"{path}: this is not a table ({error}). Save it as CSV.") from None
    return build_table(
        str(path), _parse_rows(chain(sample_lines, lines), delimiter, str(path)), delimiter, lines
    )


def build_table(
    source: str, rows: Iterable[Row], delimiter: str = "", lines: Iterator[str] | None = None
) -> Table:
    """Build a `Table`, skipping titles above the header, empty rows and repeated headers.

    `lines` is the text from which `rows` is being parsed, if there is any.
    """
    rows = iter(rows)
    filled_rows = (
        row for row in rows if any(map(str.strip, row[1])) and not row[1][0].startswith("##")
    )
    sample = list(islice(filled_rows, SAMPLE_ROW_COUNT))
    header_index = _find_header([cells for _, cells in sample])
    if header_index is None:
        raise GxeflowError(
            f"{source}: found no table. It needs a header and a row below it, with at least two "
            "columns, separated by commas, semicolons or tabs. A single column of names needs the "
            "heading `line`."
        )
    raw_header, sample_rows = sample[header_index][1], sample[header_index + 1 :]
    header = [clean_name(cell) for cell in raw_header]
    has_longer_rows = all(len(c) == len(header) + 1 for _, c in sample_rows) and any(
        c[-1] for _, c in sample_rows
    )
    # Unquoted decimal commas make each row longer too, and leave the lines in the first column.
    has_decimal_commas = (
        delimiter == ","
        and normalise_heading(header[0]) in map(normalise_heading, LINE)
        and not sample_rows[0][1][0].isdigit()
    )
    if has_longer_rows and not has_decimal_commas:
        header.insert(0, "")  # R's write.table gives the row names no heading
    header = header[: _get_row_width(header)]

    def validate_rows(rows: Iterable[Row]) -> Iterator[Row]:
        for row_number, cells in rows:
            if _get_row_width(cells) > len(header):
                raise GxeflowError(
                    f"{source}, row {row_number}: it has {_get_row_width(cells)} cells, but the "
                    f"header has {len(header)}. Name every column, and quote cells that contain "
                    "the separator, such as numbers with a decimal comma."
                )
            if cells != raw_header and _get_row_width(cells):
                yield row_number, cells[: len(header)]

    def iterate_chunks() -> Iterator[tuple[list[str], Iterable[Row]]]:
        yield [], validate_rows(sample_rows if lines else chain(sample_rows, rows))
        row_number = sample[-1][0]
        while lines and (chunk := list(islice(lines, 1 + CHUNK_CELL_COUNT // len(header)))):
            while sum(line.count('"') for line in chunk) % 2 and (
                continuation := list(islice(lines, len(chunk)))
            ):
                chunk += continuation  # a quoted cell goes on in the next line
            yield chunk, validate_rows(_parse_rows(chunk, delimiter, source, row_number))
            row_number += len(chunk)

    description = f"{DELIMITER_NAMES[delimiter]}-separated table" if delimiter else ""
    return Table(
        source,
        header,
        iterate_chunks(),
        delimiter,
        description,
        [cells for _, cells in sample[:header_index]],
    )


def _iterate_text_lines(path: Path, encoding: str | None) -> Iterator[str]:
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise GxeflowError(f"{path}: cannot decompress it ({error}). Is it complete?") from None
    if encoding is None:
        encoding = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).original_encoding
    try:
        lines = io.TextIOWrapper(io.BytesIO(data), encoding, newline="")
        for line in lines:
            if "\0" in line:
                raise UnicodeError
            yield line.removeprefix("\ufeff")
    except UnicodeError, LookupError:
        raise GxeflowError(
            f"{path}: this is not text in the encoding {encoding!r}. Save it as CSV in UTF-8, "
            "or name its encoding with the key `encoding`."
        ) from None


def _make_csv_reader(
    lines: Iterable[str], delimiter: str, strict: bool = False
) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = (line.strip() for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _find_delimiter(lines: Sequence[str]) -> str:
    """Return the delimiter of highest priority that splits the majority of `lines`."""
    lines = [line[:20_000] for line in lines if line.strip() and not line.startswith("##")]
    if not re.search(r"[\t;|]", "".join(lines)) and _is_name_list([*_make_csv_reader(lines, ",")]):
        return ","  # spaces are then part of the names
    widths = {
        delimiter: [len(cells) for cells in _make_csv_reader(lines, delimiter)]
        for delimiter in DELIMITERS
    }
    selected = next((m for m, w in widths.items() if 2 * sum(n > 1 for n in w) > len(w)), ",")
    first_split_index = next((i for i, width in enumerate(widths[selected]) if width > 1), 0)
    # Prefer a delimiter that splits the previous line too, and all lines to equal widths.
    for delimiter in DELIMITERS[:-1] if first_split_index else ():
        if len(
            distinct_widths := set(widths[delimiter][first_split_index - 1 :])
        ) == 1 and distinct_widths != {1}:
            return delimiter
    return selected


def _parse_rows(
    lines: Iterable[str], delimiter: str, source: str, row_number: int = 0
) -> Iterator[Row]:
    """Yield numbered rows. `row_number` is the number of rows that precede `lines`."""
    try:
        for cells in _make_csv_reader(lines, delimiter, strict=True):
            row_number += 1
            yield row_number, cells
    except csv.Error as error:
        raise GxeflowError(
            f"{source}, row {row_number + 1}: {error}. Look there for an unpaired quotation mark."
        ) from None


def _get_row_width(cells: Sequence[str]) -> int:
    """Return the number of `cells`, excluding trailing empty ones."""
    return next((i + 1 for i in reversed(range(len(cells))) if cells[i].strip()), 0)


def _is_header_below(rows: Sequence[list[str]]) -> bool:
    """Whether the first of the text `rows` is a header: a known heading, or text above numbers."""
    known_headings = set(map(normalise_heading, (*LINE, *MARKER)))
    if known_headings.intersection(map(normalise_heading, rows[0])):
        return True
    has_numbers = [any(map(is_numeric_cell, cells)) for cells in rows[1:]]
    return 2 * sum(has_numbers) > len(has_numbers)


def _is_name_list(rows: Sequence[list[str]]) -> bool:
    """Whether `rows` are a single column under a heading of lines."""
    line_headings = map(normalise_heading, (*LINE, *NAME_LIST_HEADINGS))
    return {*map(_get_row_width, rows)} == {1} and normalise_heading(rows[0][0]) in line_headings


def _find_header(rows: Sequence[list[str]]) -> int | None:
    """Return the index of the first row as wide as the data. Titles and notes are narrower."""
    if len(rows) < 2:
        return None
    if _is_name_list(rows):
        return 0
    width = median_low(_get_row_width(cells) for cells in rows[len(rows) // 2 :])
    for index, cells in enumerate(rows[:-1]):
        filled_count = sum(bool(cell.strip()) for cell in cells)
        # DArT describes samples in rows of `*`, and TASSEL its columns in a row of types.
        is_metadata = cells[0].strip() == "*" or (
            index and rows[index - 1][0].lower() == "<phenotype>"
        )
        if filled_count < 2 or filled_count < width - 1 or is_metadata:
            continue
        # A row that is one cell short is the header only if no other header follows it.
        next_row = rows[index + 1]
        is_data = any(map(is_numeric_cell, next_row))
        if filled_count >= width:
            return index
        if not cells[0].strip() and (is_data or not _is_header_below(rows[index + 1 :])):
            return index
        if is_data and len(cells) == len(next_row) - 1:
            return index
    return None
