"""Genetic gain: each cohort's mean value, and the slope of those means over years."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np
import pandas as pd

from gxeflow.findings import Finding, make_finding
from gxeflow.selection.list_target import build_list_target
from gxeflow.selection.saved_model import SavedModel
from gxeflow.storage.result_tables import read_table
from gxeflow.trial.connectivity import label_connected_environments

COLUMNS = ["cohort", "line_count", "mean", "sd"]


class GeneticGain(NamedTuple):
    cohorts: pd.DataFrame  # `genetic_gain.csv`
    per_year: float  # the regression of the lines' values on their year of first test
    standard_error: float


def estimate_gain(
    model: SavedModel, user_weights: dict[str, float], checks: Collection[str]
) -> tuple[GeneticGain | None, list[Finding]]:
    """Estimate the gain at the target's sites, from the lines with records other than `checks`.

    There is none unless `model` separates years from locations, and has two cohorts or more.
    """
    model, lines = model.select_horizon("auto"), model.genotypes.line_table
    if (posterior := model.fitted.get_season_posterior()) is None or lines is None:
        return None, []
    is_check = lines.is_check | np.isin(model.genotypes.lines, list(checks))
    years = np.where(model.observed.any(axis=0) & ~is_check, lines.first_years, np.nan)
    years = years[model.panel.core]
    if len(cohorts := np.unique(years[~np.isnan(years)])) < 2:
        return None, []
    if not _has_linked_years(model):
        return None, [make_finding("gain_not_measurable", model.trait)]
    is_member = years == cohorts[:, None]
    line_counts = is_member.sum(axis=1)
    target = build_list_target(model, user_weights)
    means, covariance = posterior.estimate_contrasts(
        is_member / line_counts[:, None],
        model.fitted.transfer_weights(target.weights * model.fitted.get_slopes()),
    )
    means = target.add_offset(model.fitted.restore_target(means, target.weights))
    deviations = cohorts - np.average(cohorts, weights=line_counts)
    slope_weights = line_counts * deviations / (line_counts @ deviations**2)
    # Each SD is of the difference from the mean of all cohorts, since the level is not genetic.
    centring = np.eye(len(cohorts)) - line_counts / line_counts.sum()
    variances = np.maximum(np.vecdot(centring @ covariance, centring), 0)
    columns = cohorts.astype(int), line_counts, means, np.sqrt(variances)
    gain = GeneticGain(
        pd.DataFrame(dict(zip(COLUMNS, columns, strict=True))),
        float(slope_weights @ means),
        float(np.sqrt(max(slope_weights @ covariance @ slope_weights, 0))),
    )
    finding = make_finding(
        "genetic_gain",
        model.trait,
        per_year=gain.per_year,
        standard_error=gain.standard_error,
        first_cohort=int(cohorts[0]),
        last_cohort=int(cohorts[-1]),
    )
    return gain, [finding]


class GainSlope(TypedDict):
    """The entry `genetic_gain` of a list's JSON."""

    per_year: float
    se: float


def read_gain(list_path: Path, slope: GainSlope | None) -> GeneticGain | None:
    """The gain that was written beside the list at `list_path`, whose JSON has `slope`."""
    if not slope:
        return None
    cohorts = read_table(list_path.with_name("genetic_gain.csv"))
    return GeneticGain(cohorts, slope["per_year"], slope["se"])


def _has_linked_years(model: SavedModel) -> bool:
    """Whether any line links the records of two years."""
    assert model.genotypes.environment_table is not None
    groups = label_connected_environments(model.observed)
    table = model.genotypes.environment_table
    return any(table.select_rows(groups == group).year_count > 1 for group in np.unique(groups))
