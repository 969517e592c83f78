"""The report's tables, in the layouts of the papers."""

from collections import Counter
from typing import Any

import pandas as pd

from gxeflow.config.bundle import BUNDLE_DIRECTORY
from gxeflow.config.names import LIST_MODEL
from gxeflow.evaluation.metrics import OVERALL
from gxeflow.findings.templates import TEMPLATES
from gxeflow.report.results import Results

METRIC_HEADINGS = {
    "pearson_mean": "accuracy",
    "pearson_se": "SE",
    "auc_mean": "AUC",
    "pearson_new": "new lines",
    "pearson_retested": "retested lines",
    "pearson_two_parents": "both parents tested",
    "pearson_one_parent": "one parent tested",
    "pearson_no_parent": "no parent tested",
    "pearson_alone": "of the trait alone",
    "gain_of_other_traits": "gain from other traits",
    "pearson_records": "with shared plot error",
    "spearman_mean": "Spearman",
    "msep_mean": "MSEP",
    "slope_mean": "slope",
    "top10_overlap_mean": "top 10% found",
    "top20_overlap_mean": "top 20% found",
    "top10_gain_mean": "gain of top 10%",
    "top20_gain_mean": "gain of top 20%",
}
NEW_AND_RETESTED_COLUMNS = ["pearson_new", "pearson_retested"]


def tabulate_metrics(results: Results, list_label: str | None = None) -> dict[str, pd.DataFrame]:
    """Return, by scheme, the metrics of every model and structure, most accurate first.

    `list_label` is the label of the list's model, whose row is marked.
    """
    columns = ["model", "structure", "partitions", *METRIC_HEADINGS]
    overall = results.overall.reindex(columns=["scheme", *columns])
    if list_label != LIST_MODEL:
        is_list = (overall["model"] == list_label) & (
            overall["structure"] == results.list_structure
        )
        overall.loc[is_list, "model"] = f"{list_label} (the list's)"
    overall["gain_of_other_traits"] = overall["pearson_mean"] - overall["pearson_alone"]
    return {
        name: rows[columns]
        .drop(columns=[] if _has_new_and_retested(rows) else NEW_AND_RETESTED_COLUMNS)
        .dropna(axis=1, how="all")
        .rename(columns=METRIC_HEADINGS)
        for name, rows in overall.groupby("scheme")
    }


def _has_new_and_retested(rows: pd.DataFrame) -> bool:
    return bool(rows[NEW_AND_RETESTED_COLUMNS].notna().any().all())


def tabulate_causes(
    findings: list[dict[str, Any]], plot_counts: list[dict[str, Any]], traits: list[str]
) -> pd.DataFrame:
    """Tabulate each cause's items and its lost plots by trait, then the plots used and read.

    `findings` and `plot_counts` are a data set's entries in provenance/checked.json.
    """
    item_counts: Counter[tuple[str, str, str]] = Counter()
    for finding in findings:
        # The kind "plots" totals the plots of lines, which have rows of their own.
        if finding["kind"] not in ("file", "plots"):
            item_counts[finding["kind"], finding["action"], finding["cause"]] += finding["count"]
    lost_counts, used_counts = {trait: Counter[tuple[str, str, str]]() for trait in traits}, {}
    for row in (row for row in plot_counts if row["trait"] in traits):
        if row["code"] == "plots_used":
            used_counts[row["trait"]] = row["plots"]
        else:
            template = TEMPLATES[row["code"]]
            lost_counts[row["trait"]][template.kind, template.action, row["cause"]] += row["plots"]
    rows: list[list[Any]] = [
        [*cause, item_counts.get(cause), *(lost_counts[trait][cause] for trait in traits)]
        for cause in sorted(set(item_counts).union(*lost_counts.values()))
    ]
    totals = {
        "lost in all": [lost_counts[trait].total() for trait in traits],
        "used": [used_counts[trait] for trait in traits],
        "read": [lost_counts[trait].total() + used_counts[trait] for trait in traits],
    }
    rows += [["all plots", name, "", None, *counts] for name, counts in totals.items()]
    columns = ["kind", "action", "reason", "items", *(f"plots of {trait}" for trait in traits)]
    # Floats are formatted with thousands separators, and NaN as an empty cell.
    return pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(columns[3:], float))


def tabulate_accuracy(results: Results) -> pd.DataFrame:
    """Tabulate accuracy as in Zhao and Sheng: mean (SE), per environment and overall."""
    return _pivot_by_model(results.study_summary, "scheme", "pearson_mean", "pearson_se", 3)


def tabulate_msep(results: Results) -> pd.DataFrame:
    """Tabulate MSEP as in Crossa et al.: mean (SD), with the median number of layers."""
    summary, fits = results.study_summary, results.read_table("fits")
    if "layers" in fits:
        keys = ["scheme", "model", "structure", "environment"]
        layers = fits.groupby(keys)["layers"].median().dropna().to_dict()
        # A fit of all environments has the environment "".
        median_layers = [
            layers.get((*key[:3], ""), layers.get(key))
            for key in zip(*map(summary.get, keys), strict=True)
        ]
        summary = summary.assign(layers=pd.Series(median_layers, summary.index, float))
    return _pivot_by_model(summary, "scheme", "msep_mean", "msep_sd", 4)


def read_published_tables(paper: str | None) -> dict[str, pd.DataFrame]:
    """Return the tables of `paper`, keyed by the name of the corresponding result."""
    paths = (BUNDLE_DIRECTORY / "resources" / "published").glob(f"{paper}_*.csv")
    tables = {path.stem.partition("_")[2]: pd.read_csv(path) for path in paths}
    if "msep" in tables:
        tables["msep"] = _pivot_by_model(tables["msep"], "year", "msep_mean", "msep_sd", 4)
    return tables


def _pivot_by_model(
    table: pd.DataFrame, group_column: str, mean_column: str, error_column: str, decimal_count: int
) -> pd.DataFrame:
    """Pivot `table` to a column per model, with cells of the form "mean (error)" as text."""

    def format_number(value: float) -> str:
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.{decimal_count}f}"

    def format_cell(row: pd.Series) -> str:
        text = format_number(row[mean_column]) + (
            "" if pd.isna(row[error_column]) else f" ({format_number(row[error_column])})"
        )
        return text if pd.isna(row.get("layers")) else f"{text}, l\xa0=\xa0{row['layers']:.0f}"

    table = table.dropna(subset=mean_column)
    if table.empty:
        return pd.DataFrame()
    keys = [group_column, "structure", "environment"]
    order = {name: i for i, name in enumerate([*table["environment"].unique(), OVERALL])}
    wide = table.set_index([*keys, "model"]).apply(format_cell, axis=1).unstack("model")
    wide = wide.sort_index(
        key=lambda level: level.map(order) if level.name == "environment" else level
    )
    return wide.reset_index()
