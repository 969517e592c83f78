"""A whole config: its top-level keys as the user gives them, and the resolved result."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from gxeflow.config.dataset import DatasetConfig, QcConfig
from gxeflow.config.model import ModelConfig
from gxeflow.config.names import LIST_MODEL
from gxeflow.config.ranking import RankingConfig
from gxeflow.config.rules import Flag, Names, RawKeys, Rule, Section
from gxeflow.config.scheme import SchemeConfig


def _expand_scheme_names(value: Any) -> Any:
    """A name or a list of different names stands for those schemes with their defaults."""
    names = [value] if isinstance(value, str) else value
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        return value
    return {name: {} for name in names} if len(set(names)) == len(names) else value


Seed = Annotated[int, Rule("a whole number, 0 or more", ge=0)]
QcOverrides = Annotated[RawKeys, Rule(QcConfig.DESCRIPTION)]
RankingOverrides = Annotated[Flag | RawKeys, Rule("a mapping of keys, or false")]
CrossesOverrides = Annotated[Flag | RawKeys, Rule("a mapping such as {count: 20}, true or false")]
SchemeKeysByName = Annotated[
    dict[str, Any],
    Rule(
        "names, each with its settings, such as {cv2: {folds: 5}}",
        coerce=_expand_scheme_names,
        min_length=1,
    ),
]


@dataclass(frozen=True, kw_only=True)
class ComparisonKeys(Section):
    """The keys of the model comparison, which `gxeflow.cross_validate` takes too."""

    seed: Seed = 2027
    models: Names | None = None  # the default depends on whether there are genotypes
    structures: Names = field(default_factory=lambda: ["gxe"])
    schemes: SchemeKeysByName = field(default_factory=lambda: {"cv2": {}})
    settings: Annotated[dict[str, RawKeys], Rule("models, each with its settings")] = field(
        default_factory=dict
    )


@dataclass(frozen=True, kw_only=True)
class StudyKeys(ComparisonKeys):
    """A config's top-level keys. `qc`, `ranking` and `crosses` are each data set's defaults."""

    datasets: Annotated[
        dict[str, Annotated[RawKeys, Rule(DatasetConfig.DESCRIPTION)]],
        Rule("names, each with a data set's keys", min_length=1),
    ]
    output: Annotated[str, Rule("a directory's path, without braces", pattern="^[^{}]+$")] = (
        "results"
    )
    local_fits: Flag = True
    figures: Annotated[Literal["main", "all"], Rule()] | None = None  # all, if there is a `paper`
    paper: Annotated[Literal["crossa2019", "zhao2025"], Rule()] | None = None
    qc: QcOverrides = field(default_factory=dict)
    ranking: RankingOverrides = True
    crosses: CrossesOverrides = False


@dataclass(frozen=True)
class DatasetKeys(DatasetConfig):
    """An entry of `datasets`: a data set, and its own `ranking` and `crosses`."""

    ranking: RankingOverrides | None = None
    crosses: CrossesOverrides | None = None


@dataclass(frozen=True)
class ComparisonConfig:
    """The resolved model comparison."""

    seed: int
    models: dict[str, ModelConfig]  # by label
    structures: list[str]
    schemes: dict[str, SchemeConfig]  # by name

    def list_structures(self, model: ModelConfig) -> list[str]:
        """The structures that `model` is fitted under."""
        if model.only_structure:
            return [model.only_structure]
        return sorted(set(self.structures) & set(model.structures))


@dataclass(frozen=True)
class StudyConfig(ComparisonConfig):
    """The resolved config, with all defaults."""

    output: str
    datasets: dict[str, DatasetConfig]
    rankings: dict[str, RankingConfig]  # by data set, unless its ranking is disabled
    leading_traits: dict[str, str]  # by data set: the trait that orders its selection
    local_fits: bool
    figures: str
    paper: str | None = None

    def get_list_label(self, dataset: str) -> str | None:
        """The label of the list's model in the comparison; None if `dataset` has no ranking.

        It is that of a model which the study fits with the same settings and structure, or else
        `LIST_MODEL`.
        """
        if not (ranking := self.rankings.get(dataset)):
            return None
        matching_labels = (
            label
            for label, model in sorted(self.models.items())
            if (model.name, model.settings) == (ranking.model.name, ranking.model.settings)
            and ranking.structure in self.list_structures(model)
        )
        return next(matching_labels, LIST_MODEL)

    def find_validation_scheme(self, dataset: str, kind: str) -> str | None:
        """The name of the study's scheme of this `kind` whose fits validate `dataset`'s list."""
        return min(
            (
                name
                for name, scheme in self.schemes.items()
                if scheme.kind == kind and dataset in scheme.datasets and not scheme.hide_secondary
            ),
            default=None,
        )
