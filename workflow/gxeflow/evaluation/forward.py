"""Forward accuracy: how well a model predicted each of the last years from those before."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product

import numpy as np

from gxeflow.config.fit_settings import FitSettings
from gxeflow.config.limits import MAX_TEST_YEAR_COUNT
from gxeflow.evaluation.cross_validation import fit_partitions
from gxeflow.evaluation.fit_record import FitRecord
from gxeflow.evaluation.tables import compute_mean_accuracy
from gxeflow.kernels.panel import Panel
from gxeflow.partitions.forward import list_record_years, make_forward_partition
from gxeflow.trial import Trial

MIN_TEST_LINE_COUNT = 10  # of one kind in a year; a correlation over fewer is mostly noise


def measure_forward_accuracy(
    trial: Trial, panel: Panel, settings: FitSettings, weights: Mapping[str, float]
) -> dict[str, dict[str, float]]:
    """For "new" and "retested" lines, the mean correlation within environments by test year.

    A year with too few lines of a kind is omitted. Without relationships, so is the kind "new".
    `weights` are the list's, by environment; each applies to its site in every year. A binary
    trait also has its AUC, under "new_auc" and "retested_auc".
    """
    table, observed = trial.environment_table, trial.traits[settings.trait].observed
    assert table is not None
    partitions = {
        str(year): make_forward_partition(observed, table.years, year)
        for year in list_record_years(trial, settings.trait)[1:][-MAX_TEST_YEAR_COUNT:]
    }
    environment_weights = np.array([weights.get(name, 0) for name in trial.environments])
    site_weights = {
        name: float(environment_weights[table.sites == site].sum())
        for name, site in zip(trial.environments, table.sites, strict=True)
        if weights
    }
    settings = replace(settings, design=replace(settings.design, hide_secondary=True))
    kinds = ["retested"] if panel.unrelated else ["new", "retested"]
    accuracies: dict[str, dict[str, float]] = {kind: {} for kind in kinds}
    for fit in fit_partitions(trial, panel, partitions, settings):
        for kind, (metric, suffix) in product(kinds, {"pearson": "", "auc": "_auc"}.items()):
            if _count_test_lines(fit, kind == "new") < MIN_TEST_LINE_COUNT:
                continue
            value = compute_mean_accuracy([fit], kind == "new", site_weights, metric=metric)
            if not np.isnan(value):
                accuracies.setdefault(kind + suffix, {})[fit["names"]["partition"]] = value
    return accuracies


def _count_test_lines(fit: FitRecord, is_new: bool) -> int:
    predictions = fit["predictions"]
    return len(np.unique(np.asarray(predictions["line"])[np.asarray(predictions["new"]) == is_new]))
