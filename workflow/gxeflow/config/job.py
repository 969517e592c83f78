"""The base of every job's settings, and the kernels' settings."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class JobSettings:
    """All that a job depends on beside its input files. It reruns just when they change."""

    code: str = ""  # a digest of the modules that it imports


@dataclass(frozen=True, kw_only=True)
class KernelSettings(JobSettings):
    kernel: str
    parameter: float | str
