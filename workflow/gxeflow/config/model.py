"""A configured model: its entry in `models.yaml`, with the user's settings."""

from dataclasses import dataclass

from gxeflow.config.model_settings import ModelSettings


@dataclass(frozen=True)
class ModelConfig:
    """The top of `models.yaml` explains the fields from `method` to `accelerated`."""

    name: str  # in the registry; a study refers to it by a label, which may differ
    settings: ModelSettings  # complete, including the entry's `fixed` ones
    structures: list[str]  # those that it can fit
    method: str
    module: str
    family: str
    inputs: list[str]
    about: str = ""
    only_structure: str | None = None
    all_records: bool = True
    accelerated: bool = False
    max_partitions: int | None = None
    threads: int = 1
    gpu: bool = False
