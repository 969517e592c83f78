"""A configured cross-validation scheme."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # fit jobs import this module, but need no file entry
    from gxeflow.config.files import InMemoryTable


@dataclass(frozen=True)
class SchemeConfig:
    """`schemes.yaml` declares which of these keys each `kind` has, and their defaults."""

    kind: str
    datasets: list[str] = field(default_factory=list)
    hide_secondary: bool = False
    folds: int | None = None
    repeats: int = 1
    fraction: float = 0
    shards: int | None = None  # jobs per model, if the data determine the number of partitions
    column: str | None = None
    file: str | InMemoryTable | None = None
    encoding: str | None = None
    test_record_quota: int | None = None  # later partitions are skipped after this many tests
    options: dict[str, float | str] = field(default_factory=dict)  # keys without a field above
