"""Applies `keep` and `exclude` to the rows of one or several tables."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gxeflow.config.dataset import RowFilters
from gxeflow.data.phenotypes.factor_columns import find_factor_columns
from gxeflow.data.tables.columns import Columns, Labels
from gxeflow.data.tables.text import clean_name, normalise_heading
from gxeflow.errors import GxeflowError, suggest_choice
from gxeflow.trial import Mask
from gxeflow.trial.tables import FACTORS


class FilterInput(NamedTuple):
    columns: Columns
    constants: dict[str, str]  # by factor, those that the table's entry or name gives


def filter_rows(
    tables: Sequence[FilterInput], keep: RowFilters, exclude: RowFilters
) -> list[Columns]:
    """Return each table's remaining rows. Each value must occur in some table."""
    masks = [np.ones(len(table.columns), dtype=bool) for table in tables]
    source = " and ".join(dict.fromkeys(table.columns.table.source for table in tables))
    for key, filters in ("keep", keep), ("exclude", exclude):
        for heading, values in filters.items():
            for mask, is_listed in zip(
                masks, _match_rows(tables, key, heading, values, source), strict=True
            ):
                mask &= is_listed if key == "keep" else ~is_listed
    if (keep or exclude) and not any(mask.any() for mask in masks):
        if not exclude:
            raise GxeflowError(f"{source}: no row meets all of `keep`. Relax it.")
        raise GxeflowError(f"{source}: no row is left by `exclude`{' and `keep`' * bool(keep)}.")
    return [table.columns.select_rows(mask) for table, mask in zip(tables, masks, strict=True)]


def _match_rows(
    tables: Sequence[FilterInput], key: str, heading: str, values: list[str], source: str
) -> list[Mask]:
    labels = [_get_labels(table, heading, values, key) for table in tables]
    lacking = [t.columns.table for t, found in zip(tables, labels, strict=True) if found is None]
    if len(lacking) == len(tables):
        lacking[0].column(heading, f"Correct `{key}`.")
    if lacking and key == "keep":
        raise GxeflowError(
            f"`keep` needs the column {heading!r}, which {lacking[0].source} lacks. Move it to the "
            "other files' entries, as in {file: PATH, keep: {COLUMN: [VALUE]}}."
        )
    names = dict.fromkeys(name for found in labels if found for name in found.names)
    for value in (value for value in values if clean_name(value) not in names):
        raise GxeflowError(
            f"{source}: `{key}` asks for {value!r} in the column {heading!r}, "
            f"but no row has it. {suggest_choice(value, filter(None, names))}"
        )
    return [
        found.is_in(map(clean_name, values)) if found else np.zeros(len(table.columns), dtype=bool)
        for table, found in zip(tables, labels, strict=True)
    ]


def _get_labels(table: FilterInput, heading: str, values: list[str], key: str) -> Labels | None:
    """Return the labels under `heading`, or those of the factor that it names; None if neither."""
    columns, factor = table.columns, normalise_heading(heading)
    if columns.table.find([heading]):
        column = columns.table.column(heading, f"Correct `{key}`.")
    else:
        indices = range(len(columns.table.header) * (factor in FACTORS))
        column = find_factor_columns(columns, indices).get(factor, -1)
    if column < 0:
        constant = table.constants.get(factor)
        return Labels(np.zeros(len(columns), np.intp), [constant]) if constant else None
    labels = columns.get_labels(column)
    return labels if set(values) & set(labels.names) else columns.join_labels([column])
