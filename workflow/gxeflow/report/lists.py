"""Formats a data set's rankings for the page: headings, decimals and the shortlist."""

import numpy as np
import pandas as pd

from gxeflow.report.results import select_shortlist

HEADINGS = {
    "genomic": "value",
    "chance_top": "chance of top",
    "far_from_training": "far",
    "relationship_source": "related by",
    "vs_checks": "vs checks",
    "sd_season": "sd season",
}
PREFIX_HEADINGS = {"genomic_": "", "vs_": "vs ", "target_": "", "rank_": "rank, ", "sd_": "sd, "}
PREFIX_HEADINGS |= {"unchecked_": "unchecked ", "location_": "at "}
MAX_VISIBLE_LOCATIONS = 6  # more are shown only on request, as environments are


def format_heading(column: str, value_name: str) -> str:
    """Return the heading of `column`. `value_name` is the trait or index that is ranked by."""
    if column == "genomic":
        return value_name
    for prefix, replacement in PREFIX_HEADINGS.items() if column not in HEADINGS else ():
        if column.startswith(prefix):
            return replacement + column.removeprefix(prefix)
    return HEADINGS.get(column, column.replace("_", " "))


def _format_for_display(table: pd.DataFrame) -> pd.DataFrame:
    """Format booleans as text, and drop `call_rate` and uninformative columns."""
    boolean_texts = {
        name: table[name].map({True: "yes", False: ""}) for name in table.select_dtypes(bool)
    }
    table = table.assign(**boolean_texts).drop(columns="call_rate", errors="ignore")
    if "relationship_source" in table and table["relationship_source"].nunique() == 1:
        table = table.drop(columns="relationship_source")
    return table.loc[:, (table.notna() & (table != "")).any()]


def list_hidden_locations(table: pd.DataFrame) -> list[str]:
    columns = table.filter(regex="^location_").columns.tolist()
    return columns if len(columns) > MAX_VISIBLE_LOCATIONS else []


def format_shortlist(table: pd.DataFrame, value_name: str) -> pd.DataFrame:
    """Return the best lines, the best without records, and the checks, with display headings."""
    table = _format_for_display(select_shortlist(table))
    table = table.drop(
        columns=[*table.filter(regex="^sd_(?!season$)"), *list_hidden_locations(table)]
    )
    return table.set_axis([format_heading(column, value_name) for column in table], axis=1)


def choose_decimal_count(values: pd.Series) -> int:
    """Return the number of decimal places that distinguishes `values`."""
    values = values.dropna()
    if (values % 1 == 0).all():
        return 0
    if values.between(0, 1).all() and values.max() > 0.1:
        return 2
    largest = values.abs().max()
    needs_extra_digit = values.std() < largest / 30 or values.abs().min() < largest / 10
    count = 2 + (needs_extra_digit and largest > 10) - np.floor(np.log10(largest))
    # Without a decimal, values near 100 would tie, or seem equal to a limit that they exceed.
    return int(np.clip(count, largest < 1000, 9))
