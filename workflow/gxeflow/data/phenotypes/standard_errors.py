"""Finds and checks the columns that hold records' standard errors."""

import re

import numpy as np

from gxeflow.config.dataset import DatasetConfig
from gxeflow.data.tables.columns import Columns
from gxeflow.data.tables.text import Table, normalise_heading
from gxeflow.errors import GxeflowError
from gxeflow.trial import Array

HEADINGS = ("se", "stderr", "std_error", "standard_error")
HEADING_PATTERN = "|".join(heading.replace("_", "[^a-z]?") for heading in HEADINGS)


def is_error_heading(name: str) -> bool:
    return bool(
        re.search(
            rf"^({HEADING_PATTERN})([^a-z0-9]|$)|[^a-z0-9]({HEADING_PATTERN})\W?$", name.casefold()
        )
    )


def find_error_column(
    table: Table, name: str, dataset: DatasetConfig, is_only_trait: bool = False
) -> int | None:
    """Find the standard errors of column `name`: NAME_se, se_NAME or, if `is_only_trait`, se."""
    configured = dataset.columns.se
    if name in configured:
        return table.column(configured[name], "Correct `columns` in the config.")
    headings = {
        normalise_heading(form)
        for se in HEADINGS
        for form in (name + se, se + name, se * is_only_trait)
    }
    ignored = table.find(dataset.columns.ignore)
    matches = (
        i
        for i, cell in enumerate(table.header)
        if is_error_heading(cell) and normalise_heading(cell) in headings and i not in ignored
    )
    return next(matches, None)


def read_standard_errors(columns: Columns, column: int, values: Array) -> Array:
    """Read the standard errors in `column`. Each recorded entry of `values` must have one."""
    errors = columns.parse_numbers([column])[0]
    for row in np.flatnonzero(~np.isnan(values) & ~(errors >= 0)):
        raise GxeflowError(
            f"{columns.format_location(row, column)}: the row needs a standard error of zero "
            "or more. Fill it in, or delete the column to weigh all rows equally."
        )
    return errors
