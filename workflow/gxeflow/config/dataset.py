"""The keys of a data set. A field added here is validated and reaches `data/` by itself."""

import dataclasses
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

from gxeflow.config.files import (
    FRAME_CLAUSE,
    CandidateFileEntry,
    Coding,
    FileEntry,
    InMemoryTable,
    LineFileEntry,
    MarkerFileEntry,
)
from gxeflow.config.pedigree import PedigreeSource
from gxeflow.config.rules import (
    Flag,
    Name,
    Names,
    NamesOrEmpty,
    Number,
    Proportion,
    Rule,
    Section,
    Text,
    select_list_or_mapping,
)

DEFAULT_TRAIT = "yield"
TABLE_SUFFIX = re.compile(r"\.(csv|tsv|txt|gz|xls[xmb]?|ods|rds|rda|rdata)$", re.IGNORECASE)


@dataclass(frozen=True)
class QcConfig(Section):
    DESCRIPTION = "a mapping of thresholds"

    min_maf: Annotated[float, Rule(ge=0, le=0.5)] = 0.05
    max_marker_missing: Proportion = 0.6
    min_line_call_rate: Proportion = 0.2
    min_line_calls: Annotated[int, Rule(ge=0)] = 0
    keep_outliers: Flag = False


@dataclass(frozen=True)
class SimulationConfig(Section):
    DESCRIPTION = "a mapping such as {lines: 300}"

    lines: Annotated[int, Rule(ge=20, le=50_000)] = 300
    markers: Annotated[int, Rule(ge=50, le=1_000_000)] = 1500
    environments: Annotated[int, Rule(ge=1, le=1000)] = 4
    years: Annotated[int, Rule(ge=1, le=50)] = 1
    families: Annotated[int, Rule(ge=1, le=1000)] = 12
    qtl: Annotated[int, Rule(ge=2, le=10_000)] = 100
    heritability: Annotated[float, Rule(gt=0, le=1)] = 0.6
    epistasis: Proportion = 0.3
    correlation: Proportion = 0.6
    missing_calls: Annotated[float, Rule(ge=0, le=0.5)] = 0.03
    trend: Annotated[float, Rule(ge=0, le=100)] | None = None
    missing_cells: Annotated[float, Rule(ge=0, le=0.99)] = 0.1


@dataclass(frozen=True)
class DataverseConfig(Section):
    DESCRIPTION = "a handle, or a mapping of handle and server"
    SHORTHAND_KEY = "handle"

    handle: Annotated[str, Rule("a name that starts with hdl: or doi:", pattern="^(hdl|doi):")]
    server: Annotated[str, Rule("an address that starts with https://", pattern="^https?://")] = (
        "https://data.cimmyt.org"
    )


LineColumns = Annotated[
    Name | Names, Rule("a column, or a list of columns that name a line together")
]
ParentColumns = Annotated[
    list[Name], Rule("two columns, such as [female, male]", min_length=2, max_length=2, unique=True)
]
ErrorColumns = Annotated[dict[str, Text], Rule("traits, each with its column")]


@dataclass(frozen=True)
class ColumnsConfig(Section):
    """The headings of the phenotypes' columns, by role. An empty role is inferred."""

    DESCRIPTION = "a mapping such as {line: GID, environment: Trial}"

    line: LineColumns | None = None
    environment: Names = dataclasses.field(default_factory=list)
    location: Name | None = None
    year: Name | None = None
    treatment: Name | None = None
    trait: Name | None = None
    value: Name | None = None
    field: Names = dataclasses.field(default_factory=list)
    replicate: Name | None = None
    block: Name | None = None
    row: Name | None = None
    column: Name | None = None
    parents: ParentColumns = dataclasses.field(default_factory=list)
    ignore: Names = dataclasses.field(default_factory=list)
    se: ErrorColumns = dataclasses.field(default_factory=dict)


RowFilters = Annotated[
    dict[str, Annotated[list[Text], Rule("a list of different names", min_length=1, unique=True)]],
    Rule("columns, each with its values, such as {year: [2024, 2025]}"),
]


@dataclass(frozen=True)
class SecondaryFileEntry(LineFileEntry):
    """A file of secondary traits. Its `columns` and `keep` take precedence over the data set's."""

    environment: Name | None = None
    columns: ColumnsConfig = field(default_factory=ColumnsConfig)
    keep: RowFilters = field(default_factory=dict)


Layout = Annotated[Literal["long", "wide"], Rule()]
DecimalMark = Annotated[Literal[".", ","], Rule()]


@dataclass(frozen=True)
class PhenotypeFileEntry(FileEntry):
    """A file of phenotypes, or a pattern of such files. Its keys extend the data set's."""

    # The factors that all its records share.
    location: Name | None = None
    year: Name | None = None
    treatment: Name | None = None
    columns: ColumnsConfig = field(default_factory=ColumnsConfig)
    keep: RowFilters = field(default_factory=dict)
    exclude: RowFilters = field(default_factory=dict)
    layout: Layout | None = None
    decimal: DecimalMark | None = None


PhenotypeFiles = Annotated[
    tuple[PhenotypeFileEntry, ...], Rule("a path, a pattern, or a list of those", min_length=1)
]


def _select_secondary_type(value: Any) -> int:
    is_path = isinstance(value, str) and (Path(value).is_file() or TABLE_SUFFIX.search(value))
    return 0 if is_path or isinstance(value, dict | InMemoryTable) else 1


def _select_alias_type(value: Any) -> int:
    if isinstance(value, str):
        return 0 if value == "auto" else 1
    is_file = isinstance(value, InMemoryTable) or (isinstance(value, dict) and "file" in value)
    return 1 if is_file else 2


MarkerFiles = Annotated[
    tuple[MarkerFileEntry, ...], Rule("a file, a pattern, or a list of files", min_length=1)
]
LineInfoFiles = Annotated[tuple[FileEntry, ...], Rule("a file, or a list of files" + FRAME_CLAUSE)]
Parents = Annotated[
    FileEntry | Literal["from_names"],
    Rule(
        "a table of each hybrid and its two parents, or from_names" + FRAME_CLAUSE,
        select=lambda value: int(isinstance(value, str) and value == "from_names"),
    ),
]
Secondary = Annotated[
    SecondaryFileEntry | NamesOrEmpty,
    Rule(
        "a list of columns, such as [height, 'band_*'], or a file" + FRAME_CLAUSE,
        select=_select_secondary_type,
    ),
]
AliasPairs = Annotated[
    dict[str, Name], Rule("a mapping such as {L-001: L001}, a table, auto, or a list of those")
]
AliasSources = Annotated[
    tuple[
        Annotated[Literal["auto"] | FileEntry | AliasPairs, Rule(select=_select_alias_type)], ...
    ],
    Rule(),
]
MissingCodes = Annotated[
    list[Annotated[Number | Text, Rule("a number or a word")]], Rule("a list such as [0, 99]")
]
RecodedTexts = Annotated[
    dict[str, Annotated[dict[str, Number], Rule("texts, each with its number, such as {TR: 0.5}")]],
    Rule("traits, each with the numbers of its texts, such as {rust: {TR: 0.5}}"),
]
RealValues = Annotated[list[Number], Rule("a list such as [0]")]
BY_TRAIT = Rule(select=select_list_or_mapping)
UnitFactor = Annotated[float, Rule(ge=1e-12, le=1e12)]
UnitFactors = Annotated[
    dict[str, UnitFactor], Rule(coerce=lambda value: False if value is None else value)
]
Units = Annotated[
    dict[str, Annotated[UnitFactor | UnitFactors, Rule("a factor above zero")]],
    Rule("environments, each with a factor, such as {Toluca: 0.001}"),
]


class ScoreRange(TypedDict):
    """The lowest and the highest possible score."""

    min: Number
    max: Number


ScaleSetting = Annotated[
    Annotated[Literal["auto", "linear", "percent", "binary", "count"], Rule()]
    | Annotated[ScoreRange, Rule("a mapping such as {min: 1, max: 9}")],
    Rule(
        "auto, linear, percent, binary, count, or a mapping such as {min: 1, max: 9}",
        select=lambda value: int(isinstance(value, dict)),
    ),
]
Scales = Annotated[
    dict[str, ScaleSetting], Rule("traits, each with its scale, such as {rust: percent}")
]


@dataclass(frozen=True)
class DatasetConfig(Section):
    """A data set's files, and how to read and clean them. An empty list is an omitted key."""

    DESCRIPTION = "a mapping such as {phenotypes: yield.csv, markers: calls.csv}"

    source: Name | None = None
    dataverse: DataverseConfig | None = None
    simulate: SimulationConfig | None = None
    phenotypes: PhenotypeFiles = ()  # empty only until a simulation is written
    markers: MarkerFiles = ()
    parents: Parents | None = None
    diallel: Flag = False
    kinship: LineFileEntry | None = None
    map: FileEntry | None = None
    pedigree: PedigreeSource | None = None
    covariates: FileEntry | None = None
    candidates: CandidateFileEntry | None = None
    line_info: LineInfoFiles = ()
    secondary: Secondary | None = None  # a file, or columns of the phenotypes
    traits: Names = field(default_factory=list)
    environments: Names = field(default_factory=list)
    fixed_markers: Names = field(default_factory=list)
    columns: ColumnsConfig = field(default_factory=ColumnsConfig)
    keep: RowFilters = field(default_factory=dict)
    exclude: RowFilters = field(default_factory=dict)
    aliases: AliasSources = ()
    missing: Annotated[MissingCodes | dict[str, MissingCodes], BY_TRAIT] | None = None
    recode: RecodedTexts = field(default_factory=dict)
    real: Annotated[RealValues | dict[str, RealValues], BY_TRAIT] | None = None
    units: Units = field(default_factory=dict)  # by environment, or by trait and environment
    scales: Scales = field(default_factory=dict)
    ignore_standard_errors: Names = field(default_factory=list)
    adjust_plots: Annotated[Literal["auto", True, False], Rule("auto, or false")] = "auto"
    layout: Layout | None = None
    decimal: DecimalMark | None = None
    encoding: Name | None = None
    coding: Coding | None = None
    qc: QcConfig = field(default_factory=QcConfig)

    @property
    def has_genotypes(self) -> bool:
        """Whether anything relates the lines, if only a pedigree or the hybrids' parents."""
        sources = self.markers, self.kinship, self.simulate, self.pedigree
        return any(sources) or self.has_parents

    @property
    def has_only_pedigree(self) -> bool:
        return bool(self.pedigree) and not (self.markers or self.kinship or self.simulate)

    @property
    def has_parents(self) -> bool:
        roles = [self.columns, *(entry.columns for entry in self.phenotypes)]
        return bool(self.parents) or any(columns.parents for columns in roles)

    def list_phenotype_paths(self) -> list[str]:
        return [path for entry in self.phenotypes for path in entry.list_paths()]

    def list_files(self) -> Iterator[tuple[str, FileEntry]]:
        """Yield the key and the entry of each file."""
        for key in (f.name for f in fields(self)):
            value = getattr(self, key)
            items = value if isinstance(value, tuple) else [value]
            yield from ((key, item) for item in items if isinstance(item, FileEntry))

    def list_trial_files(self) -> list[FileEntry]:
        """The files that the `Trial` is built from: all but `candidates`."""
        return [entry for key, entry in self.list_files() if key != "candidates"]

    def replace_files(self, update: Callable[[str, FileEntry], FileEntry]) -> DatasetConfig:
        """Return a copy in which each file's entry is `update(key, entry)`."""

        def update_value(key: str, value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(update_value(key, item) for item in value)
            return update(key, value) if isinstance(value, FileEntry) else value

        keys = dict(self.list_files())
        return replace(self, **{key: update_value(key, getattr(self, key)) for key in keys})
