"""The settings of the jobs that summarise cross-validation."""

from dataclasses import dataclass

from gxeflow.config.fit_settings import FitSettings
from gxeflow.config.job import JobSettings


@dataclass(frozen=True)
class ValidateSettings(JobSettings):
    fits: dict[str, list[str]]  # paths, by kind of scheme
    structure: str
    weights: dict[str, float]
    forward: FitSettings | None = None  # None if the list cannot be for next season


@dataclass(frozen=True)
class StatisticsSettings(JobSettings):
    models: dict[str, str]  # registered names, by label
