"""Detects records that two phenotype files both hold."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gxeflow.data.phenotypes.plots import Plots
from gxeflow.errors import GxeflowError

MIN_MATCH_COUNT, MIN_MATCH_FRACTION = 3, 0.8
# The probability that two records of an environment are equal. Above it, as for scores, equal
# records of a line are no evidence of a copy. The second is for environments with different names.
MAX_TIE_PROBABILITY, MAX_TIE_PROBABILITY_OF_OTHERS = 0.3, 0.05
MIN_MATCH_COUNT_OF_OTHERS = 10


def require_distinct_records(parts: Sequence[Plots]) -> None:
    """Raise if the lines that two files' environments share have the same values in both."""
    for trait in dict.fromkeys(name for plots in parts for name in plots.values):
        records = pd.concat(
            pd.DataFrame(
                {
                    "file": k,
                    "environment": p.environments.by_row,
                    "line": p.lines.by_row,
                    "value": p.values[trait],
                }
            )
            for k, p in enumerate(parts)
            if trait in p.values
        ).dropna()
        records["group"] = records.groupby(["file", "environment"]).ngroup()
        groups = records.groupby("group")[["file", "environment"]].first()
        frequencies = records.groupby("group")["value"].value_counts(normalize=True)
        ties = (frequencies**2).groupby("group").sum() - 1 / records.groupby("group").size()
        records = records[records["group"].map(ties) < MAX_TIE_PROBABILITY].drop_duplicates()
        pairs = records.merge(records, on=["line", "value"])
        counts = pairs[pairs["file_x"] < pairs["file_y"]].groupby(["group_x", "group_y"]).size()
        for (first, second), count in counts[counts >= MIN_MATCH_COUNT].items():
            files, names = groups.loc[[first, second]].to_numpy().T
            if names[0] != names[1] and (
                count < MIN_MATCH_COUNT_OF_OTHERS or ties[first] > MAX_TIE_PROBABILITY_OF_OTHERS
            ):
                continue
            sizes = [
                records.loc[records["group"] == g, "line"].value_counts() for g in (first, second)
            ]
            if count >= MIN_MATCH_FRACTION * np.minimum(*sizes[0].align(sizes[1], "inner")).sum():
                raise GxeflowError(
                    f"{count:,} plots of {trait!r} are given twice: in {parts[files[0]].source} "
                    f"as {names[0]!r}, and in {parts[files[1]].source} as {names[1]!r}. Remove one "
                    "file from `phenotypes`, or add `exclude: {COLUMN: [VALUES]}` to its entry."
                )
