"""The columns of a list that compare lines: ranks, `chance_top` and differences from checks."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from gxeflow.selection.appraisal import BIAS_COLUMN
from gxeflow.selection.pressure import PRESSURE_COLUMN
from gxeflow.selection.top_probability import estimate_top_probabilities
from gxeflow.trial import Array

LEADING_COLUMNS = ["line", "rank", "genomic", "sd", "reliability", "chance_top", "sd_season"]
LEADING_COLUMNS += ["lower", "upper", PRESSURE_COLUMN]
ROUNDING_TOLERANCE = 1e-5  # relative to the largest value


def select_eligible_lines(ranking: pd.DataFrame) -> pd.DataFrame:
    """Return the ranked rows within the limits. A check outside them is ranked for comparison."""
    return ranking[ranking["rank"].notna() & (ranking.get("culled", "") == "")]


def assign_ranks(
    table: pd.DataFrame,
    checks: pd.Series,
    top: int,
    lower_is_better: bool,
    correlate: Callable[[Sequence[str]], Array],
    limit_flags: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Add ranks, `chance_top` and the differences from the values in `checks`; sort best first.

    `correlate` returns the error correlations of named lines. Culled lines come last, without a
    rank or `chance_top`, unless they are checks.
    """
    table = table.reset_index(drop=True)
    sign, bias = -1 if lower_is_better else 1, table.get(BIAS_COLUMN, 0)
    table, merit = table.drop(columns=BIAS_COLUMN, errors="ignore"), sign * table["genomic"]
    # An index's checks are derived from rounded lists, so take a listed check's value from its row.
    listed_values = table.drop_duplicates("line").set_index("line")["genomic"].reindex(checks.index)
    tolerance = ROUNDING_TOLERANCE * merit.abs().max()
    checks = checks.mask((listed_values - checks).abs() <= tolerance, listed_values)
    differences = {f"vs_{name}": table["genomic"] - value for name, value in checks.items()}
    if len(checks) > 1:
        differences = {"vs_checks": table["genomic"] - checks.mean()} | differences
    is_ranked = np.ones(len(table), dtype=bool)
    if limit_flags is not None:
        for name, flags in limit_flags.items():
            flags = flags.reindex(table["line"], fill_value="" if name == "culled" else True)
            table.insert(table.columns.get_loc("status"), name, flags.array)
        is_ranked = ((table["culled"] == "") | table["line"].isin(checks.index)).to_numpy()
    probabilities = estimate_top_probabilities(
        (merit - sign * bias).to_numpy()[is_ranked],
        np.sqrt(np.maximum(table["sd"] ** 2 - bias**2, 0).to_numpy())[is_ranked],
        top,
        lambda rows: correlate(table["line"][is_ranked].iloc[rows].tolist()),
    )
    # Round, so that lines with identical genotypes tie.
    merit = (merit / (merit.abs().max() or 1)).round(11)
    table = table.assign(
        rank=merit.where(is_ranked).rank(method="min", ascending=False).astype("Int64"),
        chance_top=pd.Series(probabilities, table.index[is_ranked]),
        status=table["status"].mask(table["line"].isin(checks.index), "check"),
    )
    for column in table.filter(regex="^target_"):
        target_ranks = (
            table[column].where(is_ranked).round(11).rank(method="min", ascending=lower_is_better)
        )
        table.insert(
            table.columns.get_loc(column) + 1, f"rank_{column[7:]}", target_ranks.astype("Int64")
        )
    leading_columns = [column for column in LEADING_COLUMNS if column in table]
    parts = (
        table[leading_columns],
        pd.DataFrame(differences, table.index),
        table.drop(columns=leading_columns),
    )
    return pd.concat(parts, axis=1).iloc[np.lexsort([-merit, ~is_ranked])].reset_index(drop=True)
