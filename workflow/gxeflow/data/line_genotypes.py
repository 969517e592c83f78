"""What the readers of lines and of hybrids share: their result, calls and the limit on lines."""

from typing import NamedTuple

from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.files import FileEntry
from gxeflow.data.file_cache import FileCache
from gxeflow.data.genotypes.markers import Calls, apply_map
from gxeflow.data.tables.opening import open_table
from gxeflow.errors import GxeflowError
from gxeflow.findings import Finding
from gxeflow.trial import Array, Markers
from gxeflow.trial.hybrids import Parents

MAX_LINE_COUNT = 50_000


class LineGenotypes(NamedTuple):
    lines: list[str]
    genotyped: list[str]
    markers: Markers | None
    kinship: Array | None
    findings: list[Finding]
    parents: Parents | None = None


def read_dataset_calls(
    dataset: DatasetConfig,
    entry: FileEntry,
    expected_lines: list[str],
    cache: FileCache,
) -> Calls:
    return apply_dataset_map(dataset, cache.read_markers(entry, expected_lines, dataset.coding))


def apply_dataset_map(dataset: DatasetConfig, calls: Calls) -> Calls:
    if dataset.map:
        calls = apply_map(calls, open_table(dataset.map))
    check_line_count(calls.lines, calls.source)
    return calls


def check_line_count(lines: list[str], source: str) -> None:
    if len(lines) > MAX_LINE_COUNT:
        raise GxeflowError(
            f"{source} has {len(lines):,} lines, and the limit is {MAX_LINE_COUNT:,}. Move those "
            "without records to a file of `candidates`, which may have any number."
        )
