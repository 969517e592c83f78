"""Builds the result tables from the fits that `fit_partitions` yields."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gxeflow.config.names import ALL_RECORDS, make_natural_sort_key
from gxeflow.config.registry import format_supporting_models
from gxeflow.evaluation.fit_record import FitRecord
from gxeflow.evaluation.metrics import FIT_COLUMNS, compute_accuracy_table, summarise_accuracy

if TYPE_CHECKING:  # the job `validate` needs neither
    from gxeflow.config.study import ComparisonConfig
    from gxeflow.models.interface import DiagnosticTable

PREDICTION_COLUMNS = ["line", "environment", "observed", "predicted", "genomic", "sd", "new"]
OPTIONAL_COLUMNS = ["alone", "shared_error", "tested_parents", "is_binary"]
MIN_REPORTED_TEST_LINES = 5  # test lines in an environment and partition, on average


def build_study_tables(
    fits: list[FitRecord],
    record_counts: Mapping[tuple[str, str], int],
    lower_is_better: Collection[tuple[str, str]],
) -> dict[str, pd.DataFrame]:
    """Return predictions, accuracy, summary and fits. `record_counts` is by (data set, trait)."""
    fits = _sort_fits(fits)
    predictions = _collect_predictions(fits)
    details = pd.DataFrame([fit["names"] | row for fit in fits for row in fit["details"]])
    detail_columns = [
        name for name in details if name not in (*FIT_COLUMNS, "environment", "seconds", "note")
    ]
    by_environment = compute_accuracy_table(predictions, lower_is_better)
    return {
        "predictions": predictions.drop(columns=["new", "is_binary"], errors="ignore"),
        "accuracy": by_environment,
        "summary": summarise_accuracy(by_environment, record_counts),
        "fits": details.reindex(
            columns=[*FIT_COLUMNS, "environment", *detail_columns, "seconds", "note"]
        ),
    }


def build_diagnostic_tables(fits: list[FitRecord]) -> dict[str, pd.DataFrame]:
    pieces: dict[str, list[DiagnosticTable]] = {}
    for fit in _sort_fits(fits):
        for name, table_pieces in fit.get("tables", {}).items():
            pieces.setdefault(name, []).extend(fit["names"] | piece for piece in table_pieces)
    return {name: _stack_columns(table_pieces) for name, table_pieces in pieces.items()}


def list_unsupported_fits(
    traits: Iterable[tuple[str, str]], config: ComparisonConfig
) -> Iterator[FitRecord]:
    """Yield a skipped fit for each data set, trait and structure that a model does not support."""
    for dataset, trait in traits:
        for label, model in config.models.items():
            unsupported = set(config.structures) - set(model.structures)
            for structure in () if model.only_structure else unsupported:
                names = dataset, trait, ALL_RECORDS, "", label, structure
                note = f"skipped: this structure is for {format_supporting_models(structure)}"
                yield {
                    "names": dict(zip(FIT_COLUMNS, names, strict=True)),
                    "details": [{"note": note}],
                }


def compute_mean_accuracy(
    fits: list[FitRecord],
    for_new_lines: bool,
    weights: Mapping[str, float],
    without_auxiliary_traits: bool = False,
    metric: str = "pearson",
) -> float:
    """Return the mean accuracy for new or retested lines; NaN if too few were tested.

    Environments are weighted by `weights`, or equally if it is empty. `metric` is `pearson`, or
    `auc`, which is NaN unless the trait is binary.
    """
    kind = "new" if for_new_lines else "retested"
    table = _collect_predictions(fits)
    if metric == "auc" and "is_binary" not in table:
        return np.nan
    if "alone" in table and without_auxiliary_traits:
        table["predicted"] = table.pop("alone").fillna(table["predicted"])
        table = table.drop(columns="shared_error")
    elif without_auxiliary_traits:
        return np.nan
    table = compute_accuracy_table(table).dropna(subset=f"{metric}_{kind}")
    table = table.assign(weight=table["environment"].map(weights) if weights else 1).query(
        "weight > 0"
    )
    if table.empty or table[f"n_{kind}"].mean() < MIN_REPORTED_TEST_LINES:
        return np.nan
    parts = table.groupby("partition")
    return float(
        np.mean([np.average(part[f"{metric}_{kind}"], weights=part["weight"]) for _, part in parts])
    )


def _sort_fits(fits: list[FitRecord]) -> list[FitRecord]:
    return sorted(
        fits, key=lambda fit: [make_natural_sort_key(fit["names"][name]) for name in FIT_COLUMNS]
    )


def _collect_predictions(fits: list[FitRecord]) -> pd.DataFrame:
    pieces = [fit["names"] | fit["predictions"] for fit in fits if "predictions" in fit]
    table = _stack_columns(pieces)
    return table.reindex(
        columns=[*FIT_COLUMNS, *PREDICTION_COLUMNS, *table.columns.intersection(OPTIONAL_COLUMNS)]
    )


def _stack_columns(pieces: list[DiagnosticTable]) -> pd.DataFrame:
    """Concatenate `pieces`, whose values are lists, arrays, or scalars to broadcast."""
    columns: dict[str, list[Any]] = {
        name: [] for piece in pieces for name in (*FIT_COLUMNS, *piece)
    }
    for piece in pieces:
        lists = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in piece.items()}
        length = max(len(value) for value in lists.values() if isinstance(value, list))
        for name, column in columns.items():
            value = lists.get(name)
            column += value if isinstance(value, list) else [value] * length
    return pd.DataFrame(columns)
