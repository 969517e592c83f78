"""Formats data frames as the text of the page's tables."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gxeflow.report.lists import choose_decimal_count

# In characters. A table wider than an A4 page is split into several.
PAGE_WIDTH, MAX_COLUMN_WIDTH = 105, 22
PROSE_HEADINGS = ("note", "reason", "meaning", "flags")


@dataclass(frozen=True)
class TablePart:
    """Some columns of a table, as text."""

    headings: list[str]
    is_numeric: list[bool]  # per column
    is_prose: list[bool]  # per column: whether it holds gxeflow's sentences
    rows: list[tuple[str, ...]]
    is_flagged: list[bool]  # per row


def drop_empty_columns(table: pd.DataFrame) -> pd.DataFrame:
    return table.loc[:, (table.notna() & (table != "")).any()]


def split_table(table: pd.DataFrame, key_count: int) -> Iterator[TablePart]:
    """Yield parts of `table` that fit `PAGE_WIDTH`. Each repeats the first `key_count` columns."""
    if table.empty:
        return
    columns = [table.iloc[:, i] for i in range(table.shape[1])]
    texts = list(map(_format_column, columns))
    headings = [str(name).replace("_", " ") for name in table]
    widths = [
        2 + min(max(map(len, [*cells, *heading.split()])), MAX_COLUMN_WIDTH)
        for cells, heading in zip(texts, headings, strict=True)
    ]
    available_width = PAGE_WIDTH - sum(widths[:key_count])
    parts = [list(range(min(key_count, len(columns))))]
    for column in range(key_count, len(columns)):
        if sum(widths[i] for i in parts[-1][key_count:]) + widths[column] > available_width:
            parts.append(list(range(key_count)))
        parts[-1].append(column)
    is_flagged = table["flags"] != "" if "flags" in table else np.zeros(len(table), bool)
    for indices in parts:
        yield TablePart(
            headings=[headings[i] for i in indices],
            is_numeric=[columns[i].dtype.kind in "fiu" for i in indices],
            is_prose=[headings[i] in PROSE_HEADINGS for i in indices],
            rows=list(zip(*(texts[i] for i in indices), strict=True)),
            is_flagged=list(is_flagged),
        )


def _format_column(values: pd.Series) -> list[str]:
    if values.dtype.kind != "f" or values.isna().all():
        return ["" if pd.isna(value) else str(value) for value in values.tolist()]
    is_accuracy = values.name in ("accuracy", "SE", "AUC") or str(values.name).endswith("lines")
    decimal_count = 3 if is_accuracy and (values % 1).any() else choose_decimal_count(values)
    decimal_count = 2 if values.name == "trend_share" else decimal_count
    format_spec = "z.2g" if values.name == "p" else f"z,.{decimal_count}f"
    return ["" if np.isnan(value) else format(value, format_spec) for value in values.tolist()]
