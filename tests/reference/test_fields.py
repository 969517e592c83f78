"""Adjusted plots against simulated true values, and by the correlations between real sites."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
from fields import DESIGNS, simulate_fields
from replicates import ACCURACY_GAIN_SD, COVERAGE_SD, RELIABILITY_BIAS_SD


def evaluate_ranking(trial, truth):
    """Return the ranking's accuracy, coverage and mean reliability."""
    table = gxeflow.fit(trial, model="ak", structure="auto").rank().set_index("line")
    truth = truth[table.index]
    errors = table["genomic"] - truth
    covered = ((errors - errors.mean()).abs() < 1.96 * table["sd"]).mean()
    return table["genomic"].corr(truth), covered, table["reliability"].mean()


def measure_adjustment_gain(designs, replicates, trend_sd, with_markers, real_markers=False):
    """Assert calibration, and return the mean gain in accuracy from adjusting the plots."""
    rows, seeds = [], replicates.list_seeds(1000)
    for design, seed in ((design, seed) for design in designs for seed in seeds):
        field = simulate_fields(
            design,
            seed,
            trend_sd,
            environments=1 + 2 * (seed % 2),
            missing_fraction=0.05,
            real_markers=real_markers,
        )
        keys, truth = {"markers": field.markers} if with_markers else {}, field.genetic.mean(axis=1)
        accuracy, covered, reliability = evaluate_ranking(
            gxeflow.load(phenotypes=field.plots, **keys), truth
        )
        raw = evaluate_ranking(
            gxeflow.load(phenotypes=field.plots_without_design, layout="long", **keys), truth
        )[0]
        rows.append((accuracy - raw, covered, reliability - accuracy**2))
    means = pd.DataFrame(rows, columns=["gain", "coverage", "reliability_bias"]).mean()
    print(*designs, trend_sd, with_markers, means.round(4).to_dict())
    margin = replicates.compute_margin(COVERAGE_SD)
    assert 0.92 - margin < means["coverage"] < 0.98 + margin
    assert abs(means["reliability_bias"]) < 0.08 + replicates.compute_margin(RELIABILITY_BIAS_SD)
    return means["gain"]


@pytest.mark.parametrize("with_markers", [True, False])
def test_the_list_gains_and_stays_calibrated(get_replicates, with_markers):
    assert measure_adjustment_gain(DESIGNS, get_replicates(3), 0.7, with_markers) > 0.02


@pytest.mark.slow
@pytest.mark.parametrize("with_markers", [True, False])
@pytest.mark.parametrize("design", DESIGNS)
def test_each_design(real_data, get_replicates, design, with_markers):
    replicates = get_replicates(30)
    for trend_sd, min_gain in (0.7, 0), (0, -0.005):
        gain = measure_adjustment_gain(
            [design], replicates, trend_sd, with_markers, real_markers=True
        )
        assert gain > min_gain - replicates.compute_margin(ACCURACY_GAIN_SD)


@pytest.mark.slow
@pytest.mark.parametrize("design", DESIGNS[:-1])
def test_cross_validation_does_not_overestimate_accuracy(real_data, get_replicates, design):
    """The independent plots have the same lines in new fields, adjusted in the same way."""
    replicates, biases = get_replicates(30), []
    for seed in replicates.list_seeds(1000):
        field, next_season = (
            simulate_fields(design, seed, season=season, real_markers=True) for season in (0, 1)
        )
        trial = gxeflow.load(phenotypes=field.plots, markers=field.markers)
        independent = gxeflow.load(phenotypes=next_season.plots).records.rename(
            columns={"observed": "independent"}
        )
        table = gxeflow.cross_validate(trial, models=["gblup"]).predictions
        table = table.merge(independent, on=["line", "environment"]).groupby(
            ["partition", "environment"]
        )
        correlations = (
            table[["predicted", "observed", "independent"]].corr()["predicted"].unstack().mean()
        )
        biases.append(correlations["observed"] - correlations["independent"])
    print(design, f"{np.mean(biases):.4f}")
    assert np.mean(biases) < 0.02 + replicates.compute_margin(ACCURACY_GAIN_SD)


def correlate_environments(plots, column):
    centred = plots[column] - plots.groupby(["environment", "field"])[column].transform("mean")
    return plots.assign(value=centred).pivot_table("value", "line", "environment").corr().to_numpy()


def test_the_augmented_wheat_trials_sites_agree_better(real_data):
    plots, pairs = gxeflow.load(source="wheat_plots").plots, np.triu_indices(8, 1)
    assert correlate_environments(plots, "observed")[pairs].mean() == pytest.approx(
        0.378, abs=0.001
    )
    assert correlate_environments(plots, "adjusted")[pairs].mean() > 0.40


@pytest.mark.slow
def test_the_soybean_years_agree_best_with_the_kinship(real_data):
    trial = gxeflow.load(source="soy_plots")
    plots = trial.plots[trial.plots["line"].isin(trial.lines)]
    assert correlate_environments(plots, "adjusted")[0, 1] > 0.305
    assert correlate_environments(plots, "adjusted_with_kinship")[0, 1] > 0.335
