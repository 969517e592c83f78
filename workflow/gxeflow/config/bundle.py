"""Paths and readers of the data files that are distributed with the package."""

from functools import cache
from pathlib import Path
from typing import Any, NotRequired, TypedDict

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
# A wheel has the repository's top-level directories under `bundle/`.
BUNDLE_DIRECTORY = (
    PACKAGE_DIRECTORY / "bundle"
    if (PACKAGE_DIRECTORY / "bundle").is_dir()
    else PACKAGE_DIRECTORY.parents[1]
)


class PublicDataset(TypedDict):
    """An entry of `resources/datasets.yaml`. Its further keys are those of a data set."""

    title: str
    credit: str
    licence: str
    address: str
    file_addresses: NotRequired[dict[str, str]]  # by name, for files outside `address`
    part_of: NotRequired[str]  # the entry whose directory under GXEFLOW_DATA holds the files
    records: int
    calls: int
    files: dict[str, str]  # SHA-256 by name


@cache
def read_yaml(path: Path) -> Any:
    """Parse a bundled YAML file. The result is cached, so callers must not mutate it."""
    import yaml  # fit jobs import this module but read no YAML

    return yaml.load(path.read_text(encoding="utf-8"), yaml.CSafeLoader)


def get_public_datasets() -> dict[str, PublicDataset]:
    """Return the entries of `resources/datasets.yaml`, by source name."""
    return read_yaml(BUNDLE_DIRECTORY / "resources" / "datasets.yaml")
