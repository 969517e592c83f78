"""Paired comparisons of models over partitions."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from gxeflow.evaluation.metrics import FIT_COLUMNS, compute_standard_error
from gxeflow.trial import Array

STUDY_COLUMNS = ["dataset", "trait", "scheme"]
PAIR_COLUMNS = ["model", "structure", "other_model", "other_structure"]
COLUMNS = [
    *STUDY_COLUMNS,
    "metric",
    *PAIR_COLUMNS,
    "partitions",
    "difference",
    "low",
    "high",
    "p",
    "p_holm",
]


def compute_corrected_t_test(
    differences: Array, test_to_train: float
) -> tuple[float, float, float, float]:
    """Return the mean difference, its 95% limits and its p-value, by Nadeau and Bengio's t test.

    Training sets overlap, so partitions are not independent: the variance of the mean has a term in
    `test_to_train`, the ratio of test to training records, that more partitions do not shrink.
    """
    partition_count, mean = len(differences), float(differences.mean())
    if partition_count < 2:
        return mean, np.nan, np.nan, np.nan
    standard_error = float(
        compute_standard_error(differences.std(ddof=1), partition_count, test_to_train)
    )
    p = (
        2 * stdtr(partition_count - 1, -abs(mean) / standard_error)
        if standard_error
        else float(mean == 0)
    )
    margin = stdtrit(partition_count - 1, 0.975) * standard_error
    return mean, mean - margin, mean + margin, float(p)


def adjust_holm(p_values: Array) -> Array:
    """Apply Holm's correction to `p_values`. NaN stays NaN and does not count as a test."""
    from statsmodels.stats.multitest import multipletests  # lazy: report jobs do not need it

    adjusted, is_present = np.full(len(p_values), np.nan), ~np.isnan(p_values)
    if is_present.any():
        adjusted[is_present] = multipletests(p_values[is_present], method="holm")[1]
    return adjusted


def widen_intervals(table: pd.DataFrame, test_counts: pd.Series) -> pd.DataFrame:
    """Widen the intervals in `table`, from `compare_models`, by Bonferroni for `test_counts`."""
    degrees_of_freedom = table["partitions"].to_numpy(float) - 1
    factor = stdtrit(
        degrees_of_freedom, 1 - 0.025 / np.maximum(test_counts.to_numpy(float), 1)
    ) / stdtrit(degrees_of_freedom, 0.975)
    margin = (table["high"] - table["difference"]) * factor
    return table.assign(low=table["difference"] - margin, high=table["difference"] + margin)


def compare_models(accuracy: pd.DataFrame, records: pd.DataFrame) -> pd.DataFrame:
    """Compare each pair of (model, structure) on the partitions and environments they share."""
    record_counts, tables = records.groupby(["dataset", "trait"]).size(), []
    for study, group in accuracy.groupby(STUDY_COLUMNS, sort=False):
        test_count = group.groupby(FIT_COLUMNS)["n"].sum().mean()
        test_to_train = test_count / max(record_counts[study[:2]] - test_count, 1)
        for metric in "pearson", "msep":
            wide = group.pivot(
                index=["partition", "environment"], columns=["model", "structure"], values=metric
            )
            partitions, rows = pd.factorize(wide.index.get_level_values(0))[0], []
            for first, second in combinations(sorted(wide), 2):
                differences = (wide[first] - wide[second]).to_numpy()
                is_present = ~np.isnan(differences)
                if is_present.any():
                    counts = np.bincount(partitions[is_present])
                    means = (
                        np.bincount(partitions[is_present], differences[is_present])[counts > 0]
                        / counts[counts > 0]
                    )
                    rows.append(
                        [
                            *study,
                            metric,
                            *first,
                            *second,
                            len(means),
                            *compute_corrected_t_test(means, test_to_train),
                        ]
                    )
            table = pd.DataFrame(rows, columns=COLUMNS[:-1])
            tables.append(table.assign(p_holm=adjust_holm(table["p"].to_numpy(float))))
    return pd.concat(tables) if tables else pd.DataFrame(columns=COLUMNS)
