"""Combining abilities and crosses against simulated truth."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
from breeding import simulate_hybrid_trial, simulate_line_trial
from gxeflow.selection.crosses.plan import Planner
from replicates import COVERAGE_SD

TRIALS = [4, pytest.param(40, marks=pytest.mark.slow)]
SD_RATIO_SD, PLAN_GAIN_SD = 0.1, 0.2  # between trials


@pytest.mark.parametrize("trials", TRIALS)
@pytest.mark.parametrize("sizes", [(30, 20), (60, 30), (25,)], ids=["exact", "testers", "diallel"])
def test_gcas_intervals_are_calibrated(get_replicates, sizes, trials):
    replicates, covered = get_replicates(trials), []
    for seed in replicates.list_seeds(1000):
        keys, truth = simulate_hybrid_trial(seed, sizes, 150)
        table = gxeflow.fit(gxeflow.load(**keys), model="ak", structure="auto").combining_ability()
        design = np.array([[parent in pair for parent in table["parent"]] for pair in truth.index])
        true_gca = np.linalg.lstsq(1.0 * design, truth - truth.mean())[0]
        errors = table["gca"] - true_gca
        covered.append(
            (
                (errors - errors.groupby(table["pool"]).transform("mean")).abs()
                < 1.96 * table["sd"]
            ).mean()
        )
    print(sizes, f"{np.mean(covered):.3f}")
    tolerance = (0.03 if trials > 4 else 0.05) + replicates.compute_margin(COVERAGE_SD)
    assert np.mean(covered) == pytest.approx(0.95, abs=tolerance)


def simulate_progeny_values(population, effects, crosses, count, rng):
    rows = crosses[["parent1", "parent2"]].map(lambda name: int(name[1:])).to_numpy()
    return np.array([population.progeny(a, b, "dh", count, rng) @ effects for a, b in rows])


@pytest.mark.parametrize("trials", TRIALS)
def test_sd_is_the_true_sd_and_the_plan_beats_crossing_the_top_lines(get_replicates, trials):
    replicates, statistics = get_replicates(trials), []
    for seed in replicates.list_seeds(1000):
        (population, effects, keys), rng = simulate_line_trial(seed), np.random.default_rng(seed)
        fit = gxeflow.fit(gxeflow.load(**keys), model="ak", structure="auto")
        table = fit.crosses(40, count=10, max_uses=4)
        sampled_crosses = table.sample(30, random_state=0)
        true_sd = (
            simulate_progeny_values(population, effects, sampled_crosses, 300, rng)
            .std(axis=1)
            .mean()
        )
        # The top lines, crossed at random; and the best means that the plan's limits allow.
        best = fit.rank()["line"][:8]
        top = table[table[["parent1", "parent2"]].isin(list(best)).all(axis=1)].sample(
            10, random_state=0
        )
        limit = top["kinship"].mean()
        plan = fit.crosses(40, count=10, max_uses=4, max_kinship=limit).query("chosen")
        pairs = pd.factorize(table[["parent1", "parent2"]].to_numpy().ravel())[0].reshape(-1, 2)
        by_means = table.iloc[
            Planner(pairs, table["mean"].to_numpy(), table["kinship"].to_numpy(), 10, 4)
            .maximise_merit(limit)
            .rows
        ]
        top_means = [
            np.sort(simulate_progeny_values(population, effects, crosses, 300, rng), axis=None)[
                -300:
            ].mean()
            for crosses in (plan, top, by_means)
        ]
        statistics.append(
            (
                sampled_crosses["sd"].mean() / true_sd,
                sampled_crosses["sd_predicted"].mean() / true_sd,
                top_means[0] - top_means[1],
                top_means[0] - top_means[2],
            )
        )
    ratio, predicted_ratio, gain_over_top, gain_over_means = np.mean(statistics, axis=0)
    print(f"sd {ratio:.3f}, sd_predicted {predicted_ratio:.3f}")
    print(f"gains {gain_over_top:.3f}, {gain_over_means:.3f}")
    assert ratio == pytest.approx(1, abs=0.15 + replicates.compute_margin(SD_RATIO_SD))
    assert predicted_ratio < 0.9 * ratio
    assert gain_over_top > -replicates.compute_margin(PLAN_GAIN_SD)
