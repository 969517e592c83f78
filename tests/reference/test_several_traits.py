"""Secondary traits against simulated truth, and on real trials."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.trial.secondary import Secondary
from replicates import ACCURACY_GAIN_SD, COVERAGE_SD, RELIABILITY_BIAS_SD
from several_traits import simulate_two_traits

CASES = {"correlated": (0.7, 0.3), "unrelated": (0, 0), "shared errors": (0, 0.7)}


def evaluate_joint_fits(case, environments, seeds, use_oracle=True, real_markers=False):
    """Return the gains in accuracy and the calibration, for tested and for untested lines."""
    rows = []
    for seed in seeds:
        simulation = simulate_two_traits(
            seed, *CASES[case], environments, real_markers=real_markers
        )
        truth, lines = simulation.genetic[0].mean(axis=0), list(simulation.trial.lines)
        joint, single_trait = (
            gxeflow.fit(simulation.trial, model="ak", structure="auto", secondary=use_secondary)
            .rank()
            .set_index("line")
            .loc[lines]
            for use_secondary in (True, False)
        )
        oracle_values = (
            simulation.predict_with_true_covariances().mean(axis=0)
            if use_oracle
            else joint["genomic"]
        )
        errors = joint["genomic"] - truth
        covered = (errors - errors.mean()).abs() < 1.96 * joint["sd"]
        for untested in True, False:
            in_group = simulation.untested == untested
            predictions = [joint["genomic"], single_trait["genomic"], oracle_values]
            joint_accuracy, single_accuracy, oracle_accuracy = np.corrcoef(
                np.array([truth, *predictions])[:, in_group]
            )[0, 1:]
            joint_bias = joint["reliability"][in_group].mean() - joint_accuracy**2
            single_bias = single_trait["reliability"][in_group].mean() - single_accuracy**2
            rows.append(
                (
                    untested,
                    joint_accuracy - single_accuracy,
                    oracle_accuracy - single_accuracy,
                    covered[in_group].mean(),
                    joint_bias,
                    single_bias,
                )
            )
    columns = [
        "untested",
        "gain",
        "oracle_gain",
        "coverage",
        "reliability_bias",
        "single_trait_bias",
    ]
    table = pd.DataFrame(rows, columns=columns).groupby("untested").mean()
    print(case, environments, table.round(3), sep="\n")
    return table


def test_a_correlated_trait_raises_accuracy_for_lines_without_yields():
    table = evaluate_joint_fits("correlated", 3, range(1000, 1008), use_oracle=False)
    assert table.loc[True, "gain"] > 0.05
    assert table["coverage"].between(0.9, 0.99).all()


@pytest.mark.slow
@pytest.mark.parametrize("environments", [1, 3, 9])
@pytest.mark.parametrize("case", CASES)
def test_against_the_truth(real_data, get_replicates, case, environments):
    replicates = get_replicates(40)
    use_oracle = case == "correlated" and environments < 9  # it is too slow for more
    table = evaluate_joint_fits(
        case, environments, replicates.list_seeds(1000), use_oracle, real_markers=True
    )
    margin = replicates.compute_margin(COVERAGE_SD)
    assert table["coverage"].between(0.92 - margin, 0.98 + margin).all()
    margin = replicates.compute_margin(RELIABILITY_BIAS_SD)
    assert (table["reliability_bias"] < 0.05 + margin).all()
    assert (table["reliability_bias"] > table["single_trait_bias"] - 0.1 - margin).all()
    margin = replicates.compute_margin(ACCURACY_GAIN_SD)
    assert (table["gain"] > (table["oracle_gain"] - 0.03 if use_oracle else -0.01) - margin).all()
    assert case != "correlated" or table.loc[True, "gain"] > 0.1 - margin


def measure_validation_accuracy(correlations, environments, seeds, real_markers=False):
    """Return the genomic values' accuracy: as reported, uncorrected, and from the true values."""
    keys, rows = {"models": ["ak"], "structures": ["auto"], "schemes": {"cv1": {"folds": 3}}}, []
    for seed in seeds:
        simulation = simulate_two_traits(
            seed, *correlations, environments, untested=1, real_markers=real_markers
        )
        study = gxeflow.cross_validate(simulation.trial, **keys)
        truth = pd.DataFrame(
            simulation.genetic[0].T, simulation.trial.lines, simulation.trial.environments
        )
        table = study.predictions.join(truth.stack().rename("truth"), ["line", "environment"])
        for (_, group), reported in zip(
            table.groupby(["partition", "environment"]),
            study.accuracy["pearson"],
            strict=True,
        ):
            (genomic, uncorrected, true), (_, observed, _), _ = np.cov(
                group[["genomic", "observed", "truth"]].T
            )
            rows.append((reported, *np.array([uncorrected, true]) / np.sqrt(genomic * observed)))
    print(correlations, environments, np.mean(rows, axis=0).round(3))
    return np.mean(rows, axis=0)


def test_shared_plot_errors_do_not_inflate_the_reported_accuracy():
    reported, uncorrected, true = measure_validation_accuracy((0.7, 0.7), 3, range(1000, 1003))
    assert uncorrected > true + 0.08
    assert abs(reported - true) < 0.04


@pytest.mark.slow
@pytest.mark.parametrize("environments", [1, 3])
@pytest.mark.parametrize("correlations", [(0.7, 0.6), (0.7, 0), (0.7, -0.6), (0, 0.95)], ids=str)
def test_the_reported_accuracy_is_that_of_the_true_values(
    real_data, get_replicates, correlations, environments
):
    replicates = get_replicates(40)
    reported, _, true = measure_validation_accuracy(
        correlations, environments, replicates.list_seeds(1000), real_markers=True
    )
    assert abs(reported - true) < 0.04 + replicates.compute_margin(ACCURACY_GAIN_SD)


@pytest.mark.slow
def test_line_means_that_share_only_plot_errors_do_not_reduce_accuracy(real_data, get_replicates):
    replicates, results = get_replicates(25), []
    for seed in replicates.list_seeds(1000):
        simulation = simulate_two_traits(seed, 0, 0.7, real_markers=True)
        means = Secondary(
            np.array(["height"]),
            np.array([""]),
            simulation.trial.secondary.values.mean(axis=0)[None],
        )
        trial = replace(simulation.trial, secondary=means)
        truth = pd.Series(simulation.genetic[0].mean(axis=0), simulation.trial.lines)
        joint, single_trait = (
            gxeflow.fit(trial, model="ak", structure="auto", secondary=use_secondary)
            .rank()
            .set_index("line")
            for use_secondary in (True, False)
        )
        errors = (joint["genomic"] - truth)[joint.index]
        results.append(
            (
                joint["genomic"].corr(truth) - single_trait["genomic"].corr(truth),
                ((errors - errors.mean()).abs() < 1.96 * joint["sd"]).mean(),
            )
        )
    gain, coverage = np.mean(results, axis=0)
    print(f"gain {gain:.3f}, coverage {coverage:.3f}")
    assert gain > -0.01 - replicates.compute_margin(ACCURACY_GAIN_SD)
    assert coverage > 0.92 - replicates.compute_margin(COVERAGE_SD)


@pytest.mark.slow
@pytest.mark.parametrize("lower_is_better", [[], ["height"]], ids=["sum", "difference"])
def test_a_joint_index_is_calibrated(real_data, get_replicates, lower_is_better):
    replicates, covered = get_replicates(25), []
    for seed in replicates.list_seeds(1000):
        simulation = simulate_two_traits(seed, 0.7, 0.5, real_markers=True)
        trait = simulation.trial.traits["yield"]
        height = replace(
            trait, means=np.where(trait.observed, simulation.trial.secondary.values, np.nan)
        )
        trial = replace(simulation.trial, traits={"yield": trait, "height": height}, secondary=None)
        fits = [gxeflow.fit(trial, name, "ak", "auto", joint=True) for name in trial.traits]
        table = gxeflow.rank_index(
            fits, index={"yield": 1, "height": 1}, lower_is_better=lower_is_better
        )
        table = table.set_index("line").loc[list(trial.lines)]
        weights = np.array([1, -1 if lower_is_better else 1]) / [fit._saved.spread for fit in fits]
        errors = table["genomic"] - weights @ simulation.genetic.mean(axis=1)
        covered.append(((errors - errors.mean()).abs() < 1.96 * table["sd"]).mean())
    print(lower_is_better, f"{np.mean(covered):.3f}")
    margin = replicates.compute_margin(COVERAGE_SD)
    assert 0.92 - margin < np.mean(covered) < 0.98 + margin


def test_wavebands_predict_the_yield_of_wheat(real_data):
    bands = {"file": "wheatHTP.RData", "object": "X_E1", "follow_phenotypes": True}
    trial = gxeflow.load(source="wheat_htp", environments=["E1"], secondary=bands)
    keys = {"models": ["ak"], "structures": ["auto"], "schemes": {"cv1": {"folds": 5}}}
    accuracy = gxeflow.cross_validate(trial, **keys).accuracy.mean(numeric_only=True)
    assert accuracy["pearson_records"] - accuracy["pearson_alone"] > 0.25
    assert accuracy["pearson_alone"] < accuracy["pearson"] < accuracy["pearson_records"]
