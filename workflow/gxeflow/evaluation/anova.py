"""Zhao and Sheng's two-way ANOVA (doi:10.1007/s11032-025-01598-6, Table 1)."""

import numpy as np
import pandas as pd

from gxeflow.evaluation.metrics import OVERALL

COLUMNS = ["trait", "model", "source", "ss", "df", "ms", "f", "p", "note"]
SOURCE_NAMES = {"C(unit)": "environment", "scheme:structure": "interaction", "Residual": "error"}


def compute_two_way_anova(summary: pd.DataFrame, blocked: bool = False) -> pd.DataFrame:
    """Test scheme × structure on each environment's mean accuracy, per trait and model.

    An environment gives a value to every cell of that table; `blocked` adds it as a factor.
    """
    rows = []
    by_environment = summary[summary["environment"] != OVERALL]
    for (trait, model), group in by_environment.groupby(["trait", "model"], sort=False):
        values = _select_balanced_rows(group)
        missing_factors = [
            f"two {name}s" for name in ("scheme", "structure", "unit") if values[name].nunique() < 2
        ]
        if missing_factors:
            requirement = " and ".join(missing_factors).replace("unit", "environment")
            result: list[dict[str, str | float]] = [
                {"note": f"skipped: it needs at least {requirement}"}
            ]
        else:
            result = _fit_anova(values, blocked)
        rows += [{"trait": trait, "model": model, "note": ""} | row for row in result]
    return pd.DataFrame(rows, columns=COLUMNS)


def _select_balanced_rows(group: pd.DataFrame) -> pd.DataFrame:
    """Keep the environments with a value for every scheme and structure, numbered as `unit`."""
    if {"main", "gxe"} <= set(group["structure"]):
        group = group[group["structure"].isin(["main", "gxe"])]
    group = group.dropna(subset="pearson_mean")
    coverage = group.groupby("scheme")["dataset"].transform("nunique")
    group = group[coverage == coverage.max()]
    group = group.assign(unit=group.groupby(["dataset", "environment"]).ngroup())
    cell_count = group["scheme"].nunique() * group["structure"].nunique()
    return group[group.groupby("unit")["unit"].transform("size") == cell_count]


def _fit_anova(values: pd.DataFrame, blocked: bool) -> list[dict[str, str | float]]:
    from statsmodels.formula.api import ols
    from statsmodels.stats.anova import anova_lm

    with np.errstate(divide="ignore", invalid="ignore"):
        table = anova_lm(
            ols(f"pearson_mean ~ {'C(unit) + ' * blocked}scheme * structure", values).fit()
        )
    table.columns = ["df", "ss", "ms", "f", "p"]
    return table.rename(index=SOURCE_NAMES).reset_index(names="source").to_dict("records")
