"""The settings of the jobs that depend on `ranking`."""

from dataclasses import dataclass, field

from gxeflow.config.job import JobSettings
from gxeflow.config.model import ModelConfig
from gxeflow.config.ranking import CrossesConfig, ListConfig


@dataclass(frozen=True)
class CheckedDataset:
    trial: str  # the trial file's path
    candidates: list[str]  # the candidate file's path, if there is one
    ranking: ListConfig | None = None
    crosses: CrossesConfig | None = None
    relationship: str = ""  # its file's path, if the data set is ranked
    allows_next_season: bool = False  # see `RankingConfig`
    model_module: str | None = None  # of the list's model; see `select_module_trial`


@dataclass(frozen=True)
class CheckedSettings(JobSettings):
    datasets: dict[str, CheckedDataset]


@dataclass(frozen=True)
class TrainSettings(JobSettings):
    seed: int
    trait: str
    structure: str
    model: ModelConfig
    has_candidates: bool


@dataclass(frozen=True)
class RankSettings(JobSettings):
    ranking: ListConfig
    index_traits: list[str]
    files: list[str]  # the names of the optional tables; `adoption.py` reads this key
    crosses: CrossesConfig | None = None
    parent_digests: list[str] = field(default_factory=list)  # of the files that `crosses` names
    # By trait: the path of each other model whose progeny means the crosses give.
    other_models: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class MultiTraitSettings(JobSettings):
    """For a job that reads a file of each of several traits."""

    ranking: ListConfig
    traits: dict[str, str]  # by trait: the path of its model (`cull`) or its list
    candidates: list[str]  # the candidate file's path, if there is one
    relationship: str


@dataclass(frozen=True)
class IndexSettings(MultiTraitSettings):
    files: list[str]  # as in `RankSettings`
    crosses: CrossesConfig | None = None


@dataclass(frozen=True, kw_only=True)
class SelectionSettings(IndexSettings):
    leading_trait: str


@dataclass(frozen=True)
class FiguresSettings(JobSettings):
    dataset: str
    traits: list[str]
    leading_trait: str
    is_simulated: bool
    with_all_figures: bool
    output_directory: str
    list_structure: str  # empty if ranking is disabled
    ranking: ListConfig | None = None
    crosses: CrossesConfig | None = None
