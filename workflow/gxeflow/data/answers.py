"""Converts between a `DatasetConfig` and the keys with which a user answers questions."""

from dataclasses import is_dataclass, replace
from typing import Any

from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.files import FileEntry, InMemoryTable
from gxeflow.config.json_codec import list_explicit_fields
from gxeflow.findings.keys import Answer, DatasetInput
from gxeflow.findings.rendering import merge_keys


def get_user_keys(dataset: DatasetConfig) -> DatasetInput:
    """Return the data set's keys for display, as a config would spell them."""
    keys = _spell_value(dataset)
    if isinstance(entry := dataset.secondary, FileEntry) and isinstance(entry.file, InMemoryTable):
        keys["secondary"]["file"] = "DATA_FRAME"
    phenotypes = keys.get("phenotypes", [])
    for item in phenotypes if isinstance(phenotypes, list) else [phenotypes]:
        item["file"] = "DATA_FRAME" if isinstance(item["file"], InMemoryTable) else item["file"]
    keys["aliases"] = ["auto"] * ("auto" in dataset.aliases)
    for item in dataset.aliases:
        if isinstance(item, dict):
            keys["aliases"].append(item)
        elif isinstance(item, FileEntry) and isinstance(item.file, str):
            keys["aliases"].append(_spell_value(item) if item.sheet or item.object else item.file)
    return keys


def apply_answer(dataset: DatasetConfig, answer: Answer) -> DatasetConfig:
    """Return `dataset` as if `answer` were pasted into its config."""
    from gxeflow.config.parsing import parse_value  # a job without questions needs no pydantic

    keys = merge_keys(_spell_value(dataset), answer)
    parsed = parse_value(DatasetConfig, {key: keys.get(key) for key in answer}, "")
    parsed = parsed.replace_files(lambda key, entry: replace(entry, encoding=dataset.encoding))
    return replace(dataset, **{key: getattr(parsed, key) for key in answer})


def _spell_value(value: Any) -> Any:
    """Return a config's `value` as dicts and lists, without defaults. One file needs no list."""
    if is_dataclass(value):
        return {key: _spell_value(item) for key, item in list_explicit_fields(value)}
    if isinstance(value, tuple):
        return _spell_value(value[0]) if len(value) == 1 else list(map(_spell_value, value))
    return value
