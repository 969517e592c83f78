"""The settings of the jobs that read a data set's files."""

from dataclasses import dataclass

from gxeflow.config.dataset import DatasetConfig, SimulationConfig
from gxeflow.config.files import FileEntry
from gxeflow.config.fit_settings import PartitionSettings
from gxeflow.config.job import JobSettings


@dataclass(frozen=True)
class SimulateSettings(JobSettings):
    seed: int
    design: SimulationConfig


@dataclass(frozen=True)
class QcSettings(JobSettings):
    dataset: DatasetConfig  # with its files' paths on disk
    file_digests: list[str]
    conflicts_path: str | None = None  # relative to the output directory


@dataclass(frozen=True)
class CandidatesSettings(JobSettings):
    candidates: FileEntry
    file_digests: list[str]


@dataclass(frozen=True)
class PartitionsJobSettings(JobSettings):
    partitions: PartitionSettings
    qc: QcSettings | None = None  # for a scheme that reads labels from the phenotypes
