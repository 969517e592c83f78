"""Resolves a data set's keys, and checks those that depend on each other."""

from dataclasses import fields, replace
from pathlib import Path

from gxeflow.config.bundle import get_public_datasets
from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.files import FileEntry, InMemoryTable
from gxeflow.config.parsing import join_key_path, list_config_keys, parse_value
from gxeflow.config.resolve.files import expand_file_patterns, require_file_set
from gxeflow.config.rules import RawKeys
from gxeflow.config.study import DatasetKeys
from gxeflow.errors import GxeflowError, require_choice

# With `dataverse`, these always name its files. Any other key may name a local file.
MAIN_FILE_KEYS = ("phenotypes", "markers", "kinship", "map")
MIN_COHORT_SIZE = 10  # of a simulation
DATA_KEY_COMBINATIONS = (
    ["source"],
    ["simulate"],
    ["phenotypes"],
    ["phenotypes", "markers"],
    ["phenotypes", "markers", "map"],
    ["phenotypes", "kinship"],
)


def resolve_dataset(keys: object, key_path: str = "") -> DatasetConfig:
    """Resolve one data set's `keys`. Its `ranking` and `crosses` are left to the caller."""
    raw_keys = parse_value(RawKeys, keys, key_path)
    parsed = parse_value(DatasetKeys, raw_keys, key_path)
    _check_data_keys(parsed, key_path)
    if parsed.source:
        sources = get_public_datasets()
        require_choice(parsed.source, sources, "source", join_key_path(key_path, "source"))
        config_keys = list_config_keys(DatasetConfig)
        defaults = {key: v for key, v in sources[parsed.source].items() if key in config_keys}
        parsed = parse_value(DatasetKeys, defaults | raw_keys, key_path)
    dataset = DatasetConfig(**{f.name: getattr(parsed, f.name) for f in fields(DatasetConfig)})
    if not dataset.source and not dataset.dataverse:
        phenotypes = expand_file_patterns(dataset.phenotypes)
        markers = expand_file_patterns(dataset.markers)
        dataset = replace(dataset, phenotypes=phenotypes, markers=markers)
    for entry in (e for k, e in enumerate(dataset.phenotypes) if e in dataset.phenotypes[:k]):
        raise GxeflowError(
            f"{join_key_path(key_path, 'phenotypes')!r} lists {entry.file} twice. Remove one."
        )
    _check_parents(dataset, key_path)
    _check_simulation(dataset, key_path)
    _check_marker_dependent_keys(dataset, key_path)
    if sum(isinstance(item, FileEntry) for item in dataset.aliases) > 1:
        raise GxeflowError(
            f"{join_key_path(key_path, 'aliases')!r} names two files. Join them into one."
        )

    def resolve_entry(key: str, entry: FileEntry) -> FileEntry:
        entry = replace(entry, encoding=dataset.encoding, is_remote=_is_remote(dataset, key, entry))
        return entry if entry.is_remote else require_file_set(entry, join_key_path(key_path, key))

    return dataset.replace_files(resolve_entry)


def _format_subject(key_path: str) -> str:
    return repr(key_path) if key_path else "the data set"


def _check_data_keys(dataset: DatasetConfig, key_path: str) -> None:
    data_keys = [key for key in ("source", "simulate", *MAIN_FILE_KEYS) if getattr(dataset, key)]
    if data_keys not in DATA_KEY_COMBINATIONS:
        raise GxeflowError(
            f"{_format_subject(key_path)} has {' and '.join(data_keys) or 'no data'}. "
            "Give `phenotypes`, with `markers`, a `kinship` or neither; or `source`; or `simulate`."
        )
    if dataset.dataverse and not dataset.phenotypes:
        raise GxeflowError(
            f"{join_key_path(key_path, 'dataverse')!r} needs `phenotypes` to name one of its files."
        )


def _check_simulation(dataset: DatasetConfig, key_path: str) -> None:
    if (design := dataset.simulate) and design.lines < MIN_COHORT_SIZE * design.years:
        raise GxeflowError(
            f"{join_key_path(key_path, 'simulate')!r} has {design.lines} `lines` for "
            f"{design.years} `years`, but needs at least {MIN_COHORT_SIZE} a year. Raise `lines`."
        )


def _check_parents(dataset: DatasetConfig, key_path: str) -> None:
    subject = _format_subject(key_path)
    if len(dataset.markers) > 2 and dataset.has_parents:
        raise GxeflowError(
            f"{subject} has `parents` and {len(dataset.markers)} files of `markers`. Give one "
            "file, or one for each of two pools."
        )
    for key in (key for key in ("candidates", "fixed_markers") if getattr(dataset, key)):
        if dataset.has_parents and not dataset.markers:
            raise GxeflowError(f"{join_key_path(key_path, key)!r} needs `markers`.")
    if dataset.parents and dataset.columns.parents:
        raise GxeflowError(f"{subject} has `parents` both as a key and under `columns`. Keep one.")


def _check_marker_dependent_keys(dataset: DatasetConfig, key_path: str) -> None:
    for key in (k for k in ("candidates", "fixed_markers") if getattr(dataset, k)):
        if key == "candidates" and (dataset.pedigree or not dataset.kinship):  # a table of parents
            continue
        if dataset.kinship:
            raise GxeflowError(
                f"{join_key_path(key_path, key)!r} needs `markers`, not a kinship. "
                "Lines in a kinship are ranked whether or not they have phenotypes."
            )
        if not dataset.has_genotypes or dataset.has_only_pedigree:
            raise GxeflowError(f"{join_key_path(key_path, key)!r} needs `markers`.")


def _is_remote(dataset: DatasetConfig, key: str, entry: FileEntry) -> bool:
    if isinstance(entry.file, InMemoryTable) or key == "candidates":
        return False
    if dataset.source:
        return entry.file in get_public_datasets()[dataset.source]["files"]
    return bool(dataset.dataverse) and (key in MAIN_FILE_KEYS or not Path(entry.file).is_file())
