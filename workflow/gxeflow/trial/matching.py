"""Matches a config's column and values to labels, ignoring case and the spelling of numbers."""

import re
from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from gxeflow.config.names import make_natural_sort_key
from gxeflow.errors import GxeflowError, suggest_choice
from gxeflow.trial.arrays import Mask


def find_heading(column: str, headings: Collection[str]) -> str | None:
    """Return `column`, or else the first of `headings` that differs only in case or punctuation."""

    def normalise_heading(heading: str) -> str:
        return "".join(filter(str.isalnum, heading.casefold()))

    similar = (h for h in headings if normalise_heading(h) == normalise_heading(column))
    return column if column in headings else next(similar, None)


def match_labels(labels: NDArray[np.str_], values: Iterable[object]) -> Mask:
    """Return a mask of the `labels` that are among `values`."""
    keys = set(map(_normalise_value, values))
    return np.array([_normalise_value(label) in keys for label in labels.tolist()], dtype=bool)


def require_labels(column: str, labels: Iterable[str], values: Iterable[object]) -> None:
    """Raise `GxeflowError` unless each of `values` is among the `labels` of `column`."""
    choices = sorted(set(map(str, labels)) - {""}, key=make_natural_sort_key)
    if not choices:
        raise GxeflowError(f"no {column!r} is known. Name its column under `columns`.")
    keys = set(map(_normalise_value, choices))
    for value in (value for value in values if _normalise_value(value) not in keys):
        raise GxeflowError(
            f"{column!r} has no value {str(value)!r}. {suggest_choice(str(value), choices)}"
        )


def make_column_error(column: str, headings: Iterable[str]) -> GxeflowError:
    suggestion = suggest_choice(column, list(dict.fromkeys(headings)))
    return GxeflowError(f"there is no column {column!r} to select by. {suggestion}")


def _normalise_value(value: object) -> str:
    return re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(str(value).split())).casefold()
