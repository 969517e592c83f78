"""The settings of the jobs that depend on the whole config."""

from dataclasses import dataclass

from gxeflow.config.job import JobSettings
from gxeflow.config.study import StudyConfig


@dataclass(frozen=True)
class StudySettings(JobSettings):
    """For `metrics` and `report`."""

    config: StudyConfig
