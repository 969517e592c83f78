"""Accuracy within environments, and its mean, SD and SE over partitions."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from gxeflow.evaluation.auc import compute_auc
from gxeflow.evaluation.fresh_plots import remove_shared_errors

FIT_COLUMNS = ["dataset", "trait", "scheme", "partition", "model", "structure"]
TOP_PERCENTAGES = (10, 20)
METRICS = ["pearson", "msep", "spearman", "slope"]
METRICS += [
    f"top{percentage}_{name}" for name in ("overlap", "gain") for percentage in TOP_PERCENTAGES
]
HYBRID_CLASSES = ("no_parent", "one_parent", "two_parents")  # by how many have tested hybrids
OPTIONAL_METRICS = [f"pearson_{kind}" for kind in ("genomic", "alone", "records", *HYBRID_CLASSES)]
OPTIONAL_METRICS += ["auc_new", "auc_retested"]
# In summaries: the mean over environments.
OVERALL = "(all)"
ROUNDING_TOLERANCE = 1e-11  # values within this relative range are constant
MIN_CORRELATION_RECORDS = 3


def compute_accuracy_table(
    predictions: pd.DataFrame, lower_is_better: Collection[tuple[str, str]] = ()
) -> pd.DataFrame:
    """Return the metrics per fit and environment; pooled, they would reflect environment means.

    The column `new` marks lines without training records. `lower_is_better` has the (data set,
    trait) pairs whose best lines are the lowest.

    An auxiliary trait measured on a test plot also predicts that plot's error, which would inflate
    the metrics, so `remove_shared_errors` subtracts that part. Such fits also get the correlations
    `pearson_genomic` (of the genomic values), `pearson_alone` (of the single-trait fit) and
    `pearson_records` (without the subtraction). Rows with `is_binary` also get the AUC.
    """
    is_lower_better = pd.MultiIndex.from_frame(predictions[["dataset", "trait"]]).isin(
        list(lower_is_better)
    )
    signs = np.where(is_lower_better, -1, 1)
    value_columns = predictions.columns.intersection(["observed", "predicted", "genomic", "alone"])
    uncorrected = predictions.assign(
        **{name: signs * predictions[name].astype(float) for name in value_columns}
    )
    corrected = (
        remove_shared_errors(uncorrected, FIT_COLUMNS)
        if "shared_error" in uncorrected
        else uncorrected
    )
    table, keys = _compute_metrics(corrected), [*FIT_COLUMNS, "environment"]
    is_new = predictions["new"].to_numpy(dtype=bool)
    subsets = {"new": is_new, "retested": ~is_new}
    if "tested_parents" in predictions:
        subsets |= {
            k: (predictions["tested_parents"] == i).to_numpy() for i, k in enumerate(HYBRID_CLASSES)
        }
    for kind, rows in subsets.items():
        part = _compute_metrics(corrected[rows])[[*keys, "n", "pearson"]]
        table = table.merge(part, "left", keys, suffixes=("", f"_{kind}"))
        table[f"n_{kind}"] = table[f"n_{kind}"].fillna(0).astype(int)
    if "alone" in predictions:
        has_auxiliary_traits = predictions["alone"].notna().to_numpy()
        for name, variant in {
            "genomic": corrected.assign(predicted=uncorrected["genomic"]),
            "alone": uncorrected.assign(predicted=uncorrected["alone"]),
            "records": uncorrected,
        }.items():
            table = table.merge(
                _compute_metrics(variant[has_auxiliary_traits])[[*keys, "pearson"]],
                "left",
                keys,
                suffixes=("", f"_{name}"),
            )
    if "is_binary" in predictions:
        table = _add_auc_columns(table, predictions)
    return table


def _add_auc_columns(table: pd.DataFrame, records: pd.DataFrame) -> pd.DataFrame:
    """Under auxiliary traits, use the genomic values: `predicted` includes the plot's error."""
    records = records[records["is_binary"].notna()].astype({"observed": float, "predicted": float})
    if "shared_error" in records:
        is_single_trait = records["shared_error"].isna()
        records["predicted"] = records["predicted"].where(is_single_trait, records["genomic"])
    keys, is_new = [*FIT_COLUMNS, "environment"], records["new"].astype(bool)
    subsets = {"auc": records, "auc_new": records[is_new], "auc_retested": records[~is_new]}
    for name, rows in subsets.items():
        table = table.join(compute_auc(rows, keys).rename(name), keys)
    return table


def _compute_metrics(predictions: pd.DataFrame) -> pd.DataFrame:
    groups = predictions.groupby([*FIT_COLUMNS, "environment"], sort=False)
    table, group = groups.size().rename("n").reset_index(), groups.ngroup().to_numpy(dtype=int)
    n = table["n"].to_numpy()
    values = predictions[["observed", "predicted"]].astype(float)
    by_group = values.groupby(group)
    # (2, groups): whether the observed values vary, and whether the predicted ones do.
    highest, lowest = by_group.max(), by_group.min()
    tolerance = ROUNDING_TOLERANCE * np.maximum(highest.abs(), lowest.abs()).max(axis=1)
    varies = (highest - lowest).gt(tolerance, axis=0).to_numpy(dtype=bool).T
    # Rounding errors must not break ties either.
    values["predicted"] = values["predicted"].where(
        varies[1, group], lowest["predicted"].to_numpy()[group]
    )
    by_group = values.groupby(group)
    is_measurable = (n >= MIN_CORRELATION_RECORDS) & varies[0]

    def sum_by_group(terms: Any) -> np.ndarray:
        return np.bincount(group, terms)

    def compute_correlation(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        # Constant predictions score 0. As NaN they would drop out and bias the mean upwards.
        return sum_by_group(x * y) / np.where(
            varies.all(axis=0), np.sqrt(sum_by_group(x * x) * sum_by_group(y * y)), np.inf
        )

    observed, predicted = (values - by_group.transform("mean")).to_numpy().T
    # Each value's minimum and maximum descending rank among its ties.
    min_ranks, max_ranks = (
        by_group.rank(method, ascending=False).to_numpy().T for method in ("min", "max")
    )
    metrics = {
        "pearson": compute_correlation(observed, predicted),
        "spearman": compute_correlation(*((min_ranks + max_ranks - n[group] - 1) / 2)),
        "slope": sum_by_group(observed * predicted)
        / np.where(varies[1], sum_by_group(predicted**2), np.nan),
    }
    for percentage in TOP_PERCENTAGES:
        selected_count = np.ceil(n * percentage / 100)
        # Ties at the cutoff get their probability of selection under random tie-breaking.
        top_weights, selection_weights = np.clip(
            (selected_count[group] - min_ranks + 1) / (max_ranks - min_ranks + 1), 0, 1
        )
        metrics[f"top{percentage}_overlap"] = (
            sum_by_group(top_weights * selection_weights) / selected_count
        )
        metrics[f"top{percentage}_gain"] = (
            sum_by_group(observed * selection_weights) / selected_count
        ) * varies[1]
    table = table.assign(
        **{name: np.where(is_measurable, value, np.nan) for name, value in metrics.items()}
    )
    table["msep"] = sum_by_group((values["observed"] - values["predicted"]) ** 2) / n
    return table[[*FIT_COLUMNS, "environment", "n", *METRICS]]


def summarise_accuracy(
    table: pd.DataFrame, record_counts: Mapping[tuple[str, str], int]
) -> pd.DataFrame:
    """Return mean, SD and SE over partitions, per environment and for their mean.

    Training sets overlap, so the SE is corrected; see `compute_standard_error`. `record_counts` is
    keyed by (data set, trait).
    """
    count_columns = ["n", "n_new", "n_retested"]
    subset_columns = ["pearson_new", "pearson_retested"]
    optional_columns = [name for name in OPTIONAL_METRICS if name in table]
    metrics = METRICS + ["auc"] * ("auc" in table)
    fits = table.groupby(FIT_COLUMNS, sort=False)
    overall = (
        fits[[*metrics, *subset_columns, *optional_columns]]
        .mean()
        .join(fits[count_columns].sum())
        .reset_index()
    )
    combined = pd.concat([table, overall.assign(environment=OVERALL)], ignore_index=True)
    test_counts = np.concatenate([fits["n"].transform("sum"), overall["n"]])
    total_counts = np.array(
        [record_counts[pair] for pair in zip(combined["dataset"], combined["trait"], strict=True)]
    )
    combined["ratio"] = test_counts / np.maximum(total_counts - test_counts, 1)
    keys = [key for key in FIT_COLUMNS if key != "partition"]
    groups = combined.groupby([*keys, "environment"], sort=False)
    summary = groups.size().rename("partitions").to_frame()
    for metric in metrics:
        values = groups[metric]
        summary[f"{metric}_mean"], summary[f"{metric}_sd"] = values.mean(), values.std()
        summary[f"{metric}_se"] = compute_standard_error(
            values.std(), values.count(), groups["ratio"].mean()
        )
    for name in "n_new", "pearson_new", "n_retested", "pearson_retested", *optional_columns:
        summary[name] = groups[name].mean()
    summary = summary.reset_index()
    return summary.iloc[summary.groupby(keys, sort=False).ngroup().argsort(kind="stable")]


def compute_standard_error(sd: Any, partition_count: Any, test_to_train: Any) -> Any:
    """Return the SE of a mean over overlapping partitions, by Nadeau and Bengio's correction."""
    return sd * np.sqrt(1 / np.maximum(partition_count, 1) + test_to_train)
