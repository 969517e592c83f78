"""The keys of `ranking` and `crosses`."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from gxeflow.config.dataset import RowFilters
from gxeflow.config.files import FileEntry
from gxeflow.config.model import ModelConfig
from gxeflow.config.rules import (
    Flag,
    Name,
    NamesOrEmpty,
    Number,
    PositiveInteger,
    Rule,
    Section,
    Text,
    is_labelled_series,
)


class Bounds(TypedDict, total=False):
    """A trait's culling limits."""

    min: Number
    max: Number
    # `high` applies them to a bounded trait's value under the highest pressure.
    pressure: Annotated[Literal["mean", "high"], Rule()]


class CovariateRange(TypedDict):
    """The environments whose `covariate` lies between `min` and `max`."""

    covariate: Text
    min: NotRequired[Number]
    max: NotRequired[Number]


def _convert_target_series(value: Any) -> Any:
    """A Series is a target's weights if it has labelled numbers, and else its environments."""
    if not hasattr(value, "iloc") or (is_labelled_series(value) and value.dtype.kind in "iuf"):
        return value
    return value.tolist()


Weight = Annotated[float, Rule(ge=0)]
EnvironmentWeights = Annotated[
    dict[str, Weight],
    Rule("environments, each with a weight of 0 or more, such as {north: 2, south: 1}"),
]
TraitWeights = Annotated[
    dict[str, Annotated[float, Rule("0 or more; for low values, add `lower_is_better`", ge=0)]],
    Rule("traits, each with a weight of 0 or more, such as {yield: 2, height: 1}"),
]
Target = Annotated[
    Annotated[dict[str, Weight], Rule(min_length=1)]
    | Annotated[CovariateRange, Rule()]
    | Annotated[list[Name], Rule(min_length=1)]
    | Annotated[dict[str, Annotated[list[Text], Rule(min_length=1)]], Rule(min_length=1)],
    Rule(
        "a list of environments, their weights, or a mapping such as {treatment: [low]} or "
        "{covariate: rain, max: 300}",
        coerce=_convert_target_series,
    ),
]
Limits = Annotated[
    dict[str, Annotated[Bounds, Rule("a mapping of min, max or both")]],
    Rule("traits, each with its limits, such as {height: {max: 100}}"),
]
ParentNames = Annotated[
    list[Name], Rule(unique=True, coerce=lambda value: value if _is_sequence(value) else None)
]
PARENTS_RULE = Rule("a number of the list's best lines, a list of different lines, or a file")
CrossParents = Annotated[Annotated[int, Rule(ge=2)] | ParentNames | FileEntry, PARENTS_RULE]
OneSexParents = Annotated[Annotated[int, Rule(ge=1)] | ParentNames | FileEntry, PARENTS_RULE]


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list) or hasattr(value, "iloc")


@dataclass(frozen=True)
class ListConfig(Section):
    """The keys of `ranking` that apply to an already fitted model. Model files store them."""

    top: PositiveInteger = 10
    checks: NamesOrEmpty = field(default_factory=list)
    lower_is_better: NamesOrEmpty = field(default_factory=list)  # traits
    weights: EnvironmentWeights = field(default_factory=dict)  # empty for the default weights
    index: TraitWeights = field(default_factory=dict)  # empty for a single trait's list
    targets: Annotated[dict[str, Target], Rule("names, each with its environments")] = field(
        default_factory=dict
    )
    limits: Limits = field(default_factory=dict)
    # `auto` is `next_season` where the model has two or more years, and else `observed`.
    horizon: Annotated[Literal["auto", "next_season", "observed"], Rule()] = "auto"
    entries: RowFilters = field(default_factory=dict)

    def get_direction(self, trait: str) -> int:
        """Return -1 if lower is better, 1 if the index rewards higher values, and else 0."""
        return -1 if trait in self.lower_is_better else int(self.index.get(trait, 0) > 0)


@dataclass(frozen=True)
class RankingKeys(ListConfig):
    """All keys of `ranking`, as the user gives them. None leaves a setting to the model."""

    model: Name = "ak"
    structure: Name | None = None  # auto if the model has it, else gxe
    loci: Annotated[Literal["auto", 0, True, False], Rule("auto, or 0 for none")] | None = None
    trait: Name | None = None
    joint: Flag | None = None
    secondary: Flag | None = None


@dataclass(frozen=True)
class CrossesConfig(Section):
    """The keys of `crosses`."""

    parents: CrossParents = 50
    females: OneSexParents | None = None  # `parents`, if only `males` is given
    males: OneSexParents | None = None
    progeny: Annotated[Literal["dh", "inbred", "f2"], Rule(coerce=lambda v: str(v).lower())] = "dh"
    selected: Annotated[float, Rule(gt=0, lt=1)] = 0.1  # the fraction of each cross's progeny
    count: Annotated[int, Rule(ge=1, le=1000)] = 20
    max_uses: PositiveInteger | None = None
    max_kinship: Number | None = None
    map_unit: Annotated[Literal["auto", "cM", "M", "Mb", "bp"], Rule()] = "auto"
    cm_per_mb: Annotated[float, Rule(gt=0)] | None = None

    @property
    def parent_groups(self) -> list[tuple[str, int | list[str] | FileEntry]]:
        """The key and value of the one group of parents, or of the females and then the males."""
        groups = ("females", self.females), ("males", self.males)
        if all(value is None for _, value in groups):
            return [("parents", self.parents)]
        return [("parents", self.parents) if v is None else (key, v) for key, v in groups]

    @property
    def parent_files(self) -> dict[str, FileEntry]:
        """By key, the tables of parents. `read_parent_files` replaces them with their names."""
        values = {"parents": self.parents, "females": self.females, "males": self.males}
        return {key: value for key, value in values.items() if isinstance(value, FileEntry)}

    @property
    def has_only_named_parents(self) -> bool:
        return not any(isinstance(value, int) for _, value in self.parent_groups)

    def list_parent_paths(self) -> list[str]:
        return sorted({path for entry in self.parent_files.values() for path in entry.list_paths()})

    def list_named_parents(self) -> list[tuple[str, str]]:
        """Return the key and the name of each parent that is given by name."""
        return [(key, name) for key, v in self.parent_groups if isinstance(v, list) for name in v]


@dataclass(frozen=True)
class RankingConfig:
    """A data set's resolved `ranking` and `crosses`."""

    model: ModelConfig
    structure: str
    list: ListConfig
    crosses: CrossesConfig | None = None

    @property
    def allows_next_season(self) -> bool:
        """Whether the list is for next season, given a trait with records from several years."""
        return self.structure in ("auto", "seasons") and self.list.horizon != "observed"
