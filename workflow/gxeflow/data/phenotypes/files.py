"""Opens the files and sheets of `phenotypes`, each with the keys that apply to it."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from gxeflow.config.dataset import ColumnsConfig, DatasetConfig, PhenotypeFileEntry
from gxeflow.config.files import FileEntry
from gxeflow.config.json_codec import list_explicit_fields
from gxeflow.data.phenotypes.column_evidence import REMEDY
from gxeflow.data.phenotypes.parentage import add_hybrid_names
from gxeflow.data.phenotypes.reading import join_line_columns
from gxeflow.data.phenotypes.replicate_columns import melt_replicate_columns
from gxeflow.data.phenotypes.row_filters import FilterInput, filter_rows
from gxeflow.data.phenotypes.years import parse_file_years, parse_year_column
from gxeflow.data.phenotypes.yes_no import recode_yes_no
from gxeflow.data.tables.columns import Columns
from gxeflow.data.tables.text import Table, normalise_heading
from gxeflow.data.tables.workbooks import SUFFIXES, expand_sheet_names
from gxeflow.errors import GxeflowError
from gxeflow.findings.questions import scope_answers

type TableReader = Callable[[FileEntry, str | None], Columns]  # of an entry and its decimal mark


@dataclass(frozen=True)
class PhenotypeFile:
    """One file or sheet."""

    index: int  # of its entry in `phenotypes`
    entry: PhenotypeFileEntry
    columns: Columns
    dataset: DatasetConfig  # with the entry's keys
    label: str  # its name, without a suffix
    year: int | None  # from the entry, or else from its name

    @property
    def source(self) -> str:
        return self.columns.table.source

    @property
    def constants(self) -> dict[str, str]:
        """The factors that all its rows share, unless its columns say otherwise."""
        factors = {
            "location": self.entry.location,
            "year": self.year,
            "treatment": self.entry.treatment,
        }
        return {factor: str(value) for factor, value in factors.items() if value is not None}


def open_phenotype_files(dataset: DatasetConfig, read_table: TableReader) -> list[PhenotypeFile]:
    """Return the files that have rows after `keep` and `exclude`."""
    entries = [
        (index, replace(entry, sheet=sheet))
        for index, entry in enumerate(dataset.phenotypes)
        for sheet in _list_sheets(entry)
    ]
    tables = [_read_table(entry, dataset, read_table, len(entries) > 1) for _, entry in entries]
    years = _find_years([entry for _, entry in entries])
    roles = _select_roles(dataset.columns, [columns.table for columns in tables])
    files = []
    for (index, entry), columns, year, file_roles in zip(
        entries, tables, years, roles, strict=True
    ):
        keys = replace(
            dataset,
            columns=replace(file_roles, **dict(list_explicit_fields(entry.columns))),
            layout=entry.layout or dataset.layout,
        )
        file = PhenotypeFile(index, entry, columns, keys, _get_label(entry, entries), year)
        columns = filter_rows([FilterInput(columns, file.constants)], entry.keep, entry.exclude)[0]
        files.append(replace(file, columns=columns))
    inputs = [FilterInput(file.columns, file.constants) for file in files]
    filtered = filter_rows(inputs, dataset.keep, dataset.exclude)
    return [
        _prepare_columns(replace(file, columns=columns))
        for file, columns in zip(files, filtered, strict=True)
        if len(columns) or not len(file.columns)
    ]


@contextmanager
def scope_file_answers(file: PhenotypeFile, files: Sequence[PhenotypeFile]) -> Iterator[None]:
    """Put the answers on `file` in its entry, unless they suit all `files`."""
    header_sets = {frozenset(map(normalise_heading, f.columns.table.header)) for f in files}
    is_shared = len(header_sets) == 1 and file.entry.columns == ColumnsConfig()
    keys = ["decimal", *(() if is_shared else ("columns", "layout", "keep"))]
    has_other_entries = len(file.dataset.phenotypes) > 1
    with scope_answers("phenotypes", keys if has_other_entries else (), file.index):
        yield


def _list_sheets(entry: PhenotypeFileEntry) -> Sequence[str | list[str] | None]:
    if entry.sheet and isinstance(entry.file, str) and Path(entry.file).suffix.lower() in SUFFIXES:
        patterns = [entry.sheet] if isinstance(entry.sheet, str) else entry.sheet
        return expand_sheet_names(Path(entry.file), patterns)
    return [entry.sheet]


def _read_table(
    entry: PhenotypeFileEntry, dataset: DatasetConfig, read_table: TableReader, has_others: bool
) -> Columns:
    columns = read_table(entry, entry.decimal or dataset.decimal)
    if not (has_others and (entry.sheet or not isinstance(entry.file, str))):
        return columns
    index = [other.file for other in dataset.phenotypes].index(entry.file)
    part = f"sheet {entry.sheet!r}" if entry.sheet else f"item {index + 1}"
    return replace(columns, table=replace(columns.table, source=f"{entry.file}, {part}"))


def _get_label(entry: PhenotypeFileEntry, entries: list[tuple[int, PhenotypeFileEntry]]) -> str:
    """Join those of the directory's, file's and sheet's names that tell `entries` apart."""
    parts, *others = map(list_name_parts, [entry, *(other for _, other in entries)])
    varying = [part for k, part in enumerate(parts) if any(part != other[k] for other in others)]
    return " ".join(filter(None, varying))


def list_name_parts(entry: PhenotypeFileEntry) -> tuple[str, str, str]:
    """Return the names of the directory, of the file without its suffix, and of the sheet."""
    if not isinstance(entry.file, str):
        return "", "", ""
    path = Path(entry.file)
    return path.parent.name, re.sub(r"\.\w+(\.gz)?$", "", path.name), str(entry.sheet or "")


def _find_years(entries: list[PhenotypeFileEntry]) -> list[int | None]:
    """Return each entry's `year`, or else that in the name of its sheet, file or directory.

    A single file's name is no evidence, unless a pattern matched it: it may cite a paper.
    """
    directories, stems, sheets = zip(*map(list_name_parts, entries), strict=True)
    has_series = len(entries) > 1 or entries[0].is_match
    names = [sheets, *[stems] * has_series, *[directories] * (len(set(directories)) > 1)]
    years = [
        next(filter(None, candidates), None)
        for candidates in zip(*map(parse_file_years, names), strict=True)
    ]
    dated = {k: entry.year for k, entry in enumerate(entries) if entry.year}
    for (k, label), parsed in zip(dated.items(), parse_year_column([*dated.values()]), strict=True):
        if not parsed:
            raise GxeflowError(
                f"the `year` of {entries[k].file} is {label!r}, but a year is like 2024 or 2023-24."
            )
        years[k] = parsed.year
    return years


def _select_roles(configured: ColumnsConfig, tables: list[Table]) -> list[ColumnsConfig]:
    """Give each of several `tables` the roles whose headings it has. Each must fit some table."""
    if len(tables) == 1:
        return [configured]
    roles: list[dict[str, object]] = [{} for _ in tables]
    for role, value in list_explicit_fields(configured):
        names = [value] if isinstance(value, str) else [*value.values()] if role == "se" else value
        for name in (name for name in names if not any(table.find([name]) for table in tables)):
            tables[0].column(name, REMEDY)
        for table, table_roles in zip(tables, roles, strict=True):
            present = [name for name in names if table.find([name])]
            if role == "se":
                table_roles[role] = {
                    trait: name for trait, name in value.items() if name in present
                }
            elif role == "ignore":
                table_roles[role] = present
            elif present == names:
                table_roles[role] = value
    return [ColumnsConfig(**table_roles) for table_roles in roles]  # type: ignore[arg-type]


def _prepare_columns(file: PhenotypeFile) -> PhenotypeFile:
    columns = add_hybrid_names(join_line_columns(file.columns, file.dataset), file.dataset)
    columns, dataset = melt_replicate_columns(*recode_yes_no(columns, file.dataset))
    return replace(file, columns=columns, dataset=dataset)
