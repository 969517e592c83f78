"""Static types of the API's `ranking`, `crosses` and `settings` keys. `config/` validates them."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Literal, TypedDict

from gxeflow.config.model_settings import ModelSettings
from gxeflow.config.ranking import Bounds, CovariateRange

type Names = str | Sequence[str]
type Parents = int | Sequence[str] | PathLike[str]  # a `str` is a path
type Target = Sequence[str] | Mapping[str, float] | Mapping[str, Names] | CovariateRange


class ModelInput(ModelSettings, total=False):
    """One entry of `settings`, with the keys that every model has."""

    model: str
    max_partitions: int
    threads: int
    gpu: bool


class MeritInput(TypedDict, total=False):
    """The keys of a list that determine which lines are eligible, and their values."""

    weights: Mapping[str, float]
    lower_is_better: bool | Names
    index: Mapping[str, float]
    limits: Mapping[str, Bounds]
    horizon: Literal["auto", "next_season", "observed"]
    entries: Mapping[str, str | int | Sequence[str | int]]


class ListInput(MeritInput, total=False):
    """The fields of `ListConfig`."""

    top: int
    checks: Names
    targets: Mapping[str, Target]


class RankingInput(ListInput, total=False):
    """The fields of `RankingKeys`."""

    model: str
    structure: str
    loci: Literal["auto", 0] | bool
    trait: str
    joint: bool
    secondary: bool


class PlanInput(TypedDict, total=False):
    """The fields of `CrossesConfig`, except `parents`."""

    females: Parents
    males: Parents
    progeny: Literal["dh", "inbred", "f2"]
    selected: float
    count: int
    max_uses: int | None
    max_kinship: float | None
    map_unit: Literal["auto", "cM", "M", "Mb", "bp"]
    cm_per_mb: float | None


class CrossesInput(PlanInput, total=False):
    """The fields of `CrossesConfig`."""

    parents: Parents


class CrossesKeywords(PlanInput, MeritInput, total=False):
    """The keyword arguments of `crosses`."""
