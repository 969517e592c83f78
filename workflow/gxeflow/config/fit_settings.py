"""The settings that determine a scheme's partitions, and a model's fits to them."""

from dataclasses import dataclass, field

from gxeflow.config.job import JobSettings
from gxeflow.config.model_settings import ModelSettings
from gxeflow.config.names import derive_seed
from gxeflow.config.scheme import SchemeConfig


@dataclass(frozen=True, kw_only=True)
class PartitionSettings(JobSettings):
    """Determines the partitions of a data set's trait under one scheme."""

    dataset: str
    trait: str
    scheme: str  # its name
    seed: int  # the study's
    design: SchemeConfig
    file_digests: list[str] = field(default_factory=list)  # of the files that the scheme reads

    @property
    def scheme_seed(self) -> int:
        return derive_seed(self.seed, self.dataset, self.trait, self.scheme)


@dataclass(frozen=True, kw_only=True)
class FitSettings(PartitionSettings):
    """One model's fits to the partition or shard `part`, which is numbered from 1."""

    model: str  # its label
    module: str
    inputs: list[str]
    settings: ModelSettings
    structures: list[str]
    part: int = 1
    max_partitions: int | None = None  # only for a scheme with `shards`
    # A list's random folds are skipped if its trait has several years, and so forward accuracy.
    is_for_one_season: bool = False
