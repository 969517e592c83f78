"""The static types of a data set's keys, as a user writes them in a config."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

type ColumnRoles = Mapping[str, str | Sequence[str] | Mapping[str, str]]


class FileInput(TypedDict, total=False):
    """The keys that locate a table. `config/files.py` has those that only some files take."""

    file: str
    sheet: str | int
    object: str


class _SharedKeys(TypedDict, total=False):
    """The keys that have one type in a config and in an answer."""

    columns: ColumnRoles
    traits: Sequence[str]
    environments: Sequence[str]
    layout: str
    keep: Mapping[str, Sequence[str]]
    parents: str
    missing: Sequence[float | str] | Mapping[str, Sequence[float | str]]
    recode: Mapping[str, Mapping[str, float]]
    real: Sequence[float] | Mapping[str, Sequence[float]]
    units: Mapping[str, float | Mapping[str, float]]
    scales: Mapping[str, str | Mapping[str, float]]
    ignore_standard_errors: Sequence[str]
    adjust_plots: bool
    decimal: str
    encoding: str
    coding: Sequence[float]


class Answer(_SharedKeys, total=False):
    """The data set keys that a question may suggest."""

    # Keys for the entries, by index; or a list that replaces them.
    phenotypes: Mapping[int, Mapping[str, object]] | Sequence[Mapping[str, object]]
    aliases: str | Mapping[str, str]


class DatasetInput(_SharedKeys, total=False):
    """A data set's keys before validation, as far as answers and `gxeflow init` access them."""

    phenotypes: str | FileInput | Sequence[str | FileInput]
    secondary: str | FileInput | Sequence[str]
    aliases: Sequence[str | FileInput | Mapping[str, str]]
