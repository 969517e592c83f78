"""Column-wise access to a table of phenotypes or covariates, as labels or as numbers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gxeflow.data.tables.numbers import (
    infer_decimal_mark,
    is_missing,
    parse_number,
    parse_plain_numbers,
)
from gxeflow.data.tables.text import Table, clean_name
from gxeflow.errors import GxeflowError, format_examples
from gxeflow.findings.questions import Answer, ask
from gxeflow.trial import Array, Indices, Mask

# A column of values such as "5.1 t" is numeric, so it must raise an error and not be skipped.
STARTS_AS_NUMBER = re.compile(r"\s*[-+−]?[.,]?\d[\d.,eE+-]*(\s|%|$)")
DATE = re.compile(r"\d{4}[-/]\w+[-/]\d\d?|\d\d?[-/.]\w+[-/.]\d{4}")
# Breedbase can write the time of an observation after its value.
TIMESTAMP = re.compile(r",\s*\d{4}-\d\d-\d\d[ T].*")
WHOLE_FLOAT = re.compile(r"\d+\.0")
SAMPLE_CELL_COUNT = 200


class InvalidNumberError(GxeflowError):
    """`counts` are by text that is not a number, and `numbers` are the other cells' values."""

    def __init__(
        self, first_cell: str, decimal_mark: str, counts: dict[str, int], numbers: Array
    ) -> None:
        self.first_cell, self.decimal_mark = first_cell, decimal_mark
        self.counts, self.numbers = counts, numbers
        super().__init__(
            f"{first_cell} is not a number with the decimal mark {decimal_mark!r}. Correct it, or "
            f"write NA for no value. Such cells: {sum(counts.values()):,}, with the texts "
            f"{format_examples(counts, 10)}."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return GxeflowError, self.args


class Labels(NamedTuple):
    """Each row's label, as an index into the distinct `names`."""

    codes: Indices
    names: list[str]

    @classmethod
    def from_cells(cls, cells: Sequence[str] | NDArray[Any]) -> Labels:
        codes, names = pd.factorize(np.asarray(cells, dtype=object))
        return cls(codes, names.tolist())

    @classmethod
    def create_blank(cls, row_count: int) -> Labels:
        return cls(np.zeros(row_count, dtype=np.intp), [""])

    @classmethod
    def concatenate(cls, parts: Sequence[Labels]) -> Labels:
        return cls.from_cells(np.concatenate([part.by_row for part in parts]))

    @property
    def by_row(self) -> NDArray[Any]:
        return np.array(self.names, dtype=object)[self.codes]

    def rename_levels(self, names: Sequence[str]) -> Labels:
        """Replace `self.names` by `names`, merging labels that get the same name."""
        merged = Labels.from_cells(names)
        return Labels(merged.codes[self.codes], merged.names)

    def select_rows(self, rows: Mask | Indices) -> Labels:
        codes, used_codes = pd.factorize(self.codes[rows])
        return Labels(codes, [self.names[i] for i in used_codes])

    def groups(self, row_mask: Mask) -> list[Indices]:
        """Return the row indices of each label that has rows in `row_mask`."""
        rows = np.flatnonzero(row_mask)
        rows = rows[np.argsort(self.codes[rows], kind="stable")]
        return np.split(rows, np.flatnonzero(np.diff(self.codes[rows])) + 1) if len(rows) else []

    def is_in(self, names: Any) -> Mask:
        """Return a mask of the rows whose label is in `names`."""
        name_set = set(names)
        return np.array([name in name_set for name in self.names], dtype=bool)[self.codes]


def _strip_zero_decimals(labels: Labels) -> Labels:
    """Convert 10148.0 to 10148: an integer column with a blank is often saved as floats."""
    if not all(WHOLE_FLOAT.fullmatch(name) or is_missing(name) for name in labels.names):
        return labels
    return labels.rename_levels([name.removesuffix(".0") for name in labels.names])


@dataclass(frozen=True, eq=False)
class Columns:
    table: Table  # for its header and messages; its rows are in `cells`
    cells: NDArray[Any]  # (rows, columns) text
    row_numbers: Indices
    decimal: str | None = None
    _labels: dict[int, Labels] = field(default_factory=dict, init=False)
    _samples: dict[object, list[str]] = field(default_factory=dict, init=False)

    @classmethod
    def from_table(cls, table: Table, decimal: str | None = None) -> Columns:
        row_numbers, flat_cells, column_count = [], [], len(table.header)
        for row_number, cells in table.rows:
            if len(cells) < column_count and table.delimiter == " ":
                raise GxeflowError(
                    f"{table.source}, row {row_number}: it has too few cells. "
                    "Write NA for a missing value."
                )
            row_numbers.append(row_number)
            flat_cells += (
                cells if len(cells) == column_count else cells + [""] * (column_count - len(cells))
            )
        grid = np.array(flat_cells, dtype=object).reshape(len(row_numbers), column_count)
        return cls(table, grid, np.array(row_numbers, dtype=np.intp), decimal)

    def __len__(self) -> int:
        return len(self.cells)

    def select_rows(self, rows: Mask | Indices) -> Columns:
        if rows.dtype == bool and rows.all():
            return self
        return replace(self, cells=self.cells[rows], row_numbers=self.row_numbers[rows])

    def append_column(self, heading: str, cells: Sequence[str] | NDArray[Any]) -> Columns:
        table = replace(self.table, header=[*self.table.header, heading])
        return replace(
            self, table=table, cells=np.column_stack([self.cells, np.array(cells, object)])
        )

    def format_location(self, row: int | np.intp, column: int) -> str:
        return self.table.format_location(int(self.row_numbers[row]), column)

    def get_labels(self, column: int) -> Labels:
        if column not in self._labels:
            raw_labels = Labels.from_cells(self.cells[:, column])
            self._labels[column] = raw_labels.rename_levels(list(map(clean_name, raw_labels.names)))
        return self._labels[column]

    def join_labels(self, columns: Sequence[int]) -> Labels:
        """Concatenate the labels of several `columns`, such as site and year."""
        labels = _strip_zero_decimals(self.get_labels(columns[0]))
        for column in columns[1:]:
            part = _strip_zero_decimals(self.get_labels(column))
            codes, pairs = pd.factorize(labels.codes * len(part.names) + part.codes)
            indices = zip(*np.divmod(pairs, len(part.names)), strict=True)
            names = [f"{labels.names[i]} {part.names[j]}".strip() for i, j in indices]
            labels = Labels(codes, names).rename_levels(names)
        return labels

    def sample(self, column: int, missing: Sequence[Any] = ()) -> list[str]:
        """Return evenly spaced cells of `column`, excluding blanks and the codes in `missing`."""
        if (key := (column, tuple(missing))) not in self._samples:
            self._samples[key] = self._draw_sample(column, missing)
        return self._samples[key]

    def _draw_sample(self, column: int, missing: Sequence[Any]) -> list[str]:
        cells = self.cells[:, column]
        for step in 1 + len(cells) // SAMPLE_CELL_COUNT, 1:
            raw_labels = Labels.from_cells(cells[::step])
            filled_names = [
                n for n in raw_labels.names if not is_missing(n) and n.strip() not in missing
            ]
            if filled_cells := cells[::step][raw_labels.is_in(filled_names)].tolist():
                return filled_cells[:: 1 + len(filled_cells) // SAMPLE_CELL_COUNT]
        return []

    def find_blanks(self, column: int) -> Mask:
        raw_labels = Labels.from_cells(self.cells[:, column])
        return raw_labels.is_in(filter(is_missing, raw_labels.names))

    def is_numeric_column(self, column: int, missing: Sequence[Any] = ()) -> bool:
        """Whether at least half of the sampled cells start as numbers. True for an empty column."""
        cells = [TIMESTAMP.sub("", cell) for cell in self.sample(column, missing)]
        numeric_count = sum(
            bool(STARTS_AS_NUMBER.match(c)) and not DATE.match(c.strip()) for c in cells
        )
        return 2 * numeric_count >= len(cells)

    def parse_numbers(self, columns: Sequence[int], missing: Sequence[Any] = ()) -> Array:
        """Parse (columns, rows) values with one decimal mark. `missing` lists extra codes."""
        raw_labels = Labels.from_cells(self.cells[:, columns].ravel())
        codes = {code.casefold() for code in missing if isinstance(code, str)}
        texts = raw_labels.names
        if codes:
            texts = ["" if text.strip().casefold() in codes else text for text in texts]
        values = None if self.decimal == "," else parse_plain_numbers(texts)
        if values is None:
            texts = [TIMESTAMP.sub("", text) for text in texts]
            values = self._parse_texts(texts, raw_labels.codes, columns)
        values[np.isin(values, [code for code in missing if not isinstance(code, str)])] = np.nan
        return values[raw_labels.codes].reshape(len(self), len(columns)).T

    def _parse_texts(self, texts: list[str], codes: Indices, columns: Sequence[int]) -> Array:
        def describe_first_cell(is_invalid: list[bool]) -> str:
            index = int(np.argmax(np.array(is_invalid)[codes]))
            location = self.format_location(index // len(columns), columns[index % len(columns)])
            return f"{location}: {texts[codes[index]][:60]!r}"

        mark = self.decimal or infer_decimal_mark(texts, self.table.delimiter)
        if mark is None:
            has_decimal_mark = [bool(re.search(r"\d[.,]\d", text)) for text in texts]
            answers: list[Answer] = [
                {"decimal": mark} for mark in (",." if self.table.delimiter == ";" else ".,")
            ]
            raise ask("decimal_mark_unclear", answers, cell=describe_first_cell(has_decimal_mark))
        values = [parse_number(text, mark) for text in texts]
        numbers = np.array(values, dtype=float)
        if any(is_invalid := [value is None for value in values]):
            counts = Counter(texts[code].strip() for code in codes[np.array(is_invalid)[codes]])
            distinct_numbers = np.unique(numbers[~np.isnan(numbers)])
            first_cell = describe_first_cell(is_invalid)
            raise InvalidNumberError(first_cell, mark, dict(counts.most_common()), distinct_numbers)
        return numbers
