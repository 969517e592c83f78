"""The default ranking's calibration against true values, for traits from simulated loci."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gxeflow
from replicates import ACCURACY_GAIN_SD, COVERAGE_SD, RELIABILITY_BIAS_SD
from truth import Design, simulate_trial, split_off_candidates

DESIGNS = {
    "one environment": Design(environments=1),
    "5 loci": Design(loci=5),
    "200 loci": Design(loci=200),
    "60 markers": Design(markers=60, environments=6, heritability=0.6),
    "an unseen environment": Design(),
    "unequal environments": Design(has_unequal_environments=True, environments=5),
    "100 lines": Design(lines=100, untested=60),
    "partial panels": Design(),
}
TOP = 20
# Standard deviations between trials.
TOP_FRACTION_SD, NOISE_FLAG_SD, NOISE_RELIABILITY_SD = 0.15, 0.15, 0.08


def rank_simulated_trial(name, seed, directory, real_markers=False):
    """Return the ranking, with each line's true target value and phenotypic mean."""
    rng = np.random.default_rng([seed, len(name)])
    trial, genetic = simulate_trial(replace(DESIGNS[name], real_markers=real_markers), rng)
    truth = pd.DataFrame(genetic, trial.environments, trial.lines)
    records = pd.DataFrame(trial.traits["yield"].means, trial.environments, trial.lines)
    keys, holdout = {"top": TOP}, None
    if name == "an unseen environment":
        holdout = pd.DataFrame({"line": trial.lines, "environment": "E1"})
        truth, records, keys["weights"] = truth[:1], records[1:], {"E1": 1}
    if name == "partial panels":
        trial, calls = split_off_candidates(trial)
        keys["candidates"] = directory / "candidates.csv"
        calls.sample(frac=0.25, axis=1, random_state=seed).to_csv(keys["candidates"])
    table = gxeflow.fit(trial, model="ak", structure="auto", holdout=holdout).rank(**keys)
    table = table.set_index("line").assign(
        truth=truth.mean(), phenotypic_mean=(records.T - records.T.mean()).T.mean()
    )
    errors = table["genomic"] - table["truth"]
    return table.assign(
        covered=(errors - errors[list(trial.lines)].mean()).abs() < 1.96 * table["sd"],
        among_best=table["truth"].rank(ascending=False, method="first") <= TOP,
        tested=table["records"] > 0,
        seed=seed,
    )


def measure_calibration(rankings):
    def summarise_trial(part):
        accuracy = part["genomic"].corr(part["truth"])
        return pd.Series(
            {
                "coverage": part["covered"].mean(),
                "reliability": part["reliability"].mean(),
                "squared_accuracy": accuracy**2,
                "gain": accuracy - part["phenotypic_mean"].corr(part["truth"])
                if part.name[0]
                else 0,
            }
        )

    trials = rankings.groupby(["tested", "seed"]).apply(summarise_trial).groupby("tested")
    return trials.mean().assign(min_coverage=trials["coverage"].min())


def tabulate_top_probabilities(rankings):
    """Return the predicted and observed fractions of lines in the top, by `chance_top` band."""
    bands = pd.cut(rankings["chance_top"], [-1, 0.02, 0.1, 0.3, 0.6, 1])
    return rankings.groupby(bands, observed=True)[["chance_top", "among_best"]].mean()


@pytest.mark.slow
@pytest.mark.parametrize("name", DESIGNS)
def test_the_default_list_is_calibrated(real_data, get_replicates, tmp_path, name):
    # High probabilities are rare in an unseen environment, so it needs more trials.
    band_replicates = get_replicates(250 if name == "an unseen environment" else 50)
    replicates = get_replicates(50)
    rankings = pd.concat(
        rank_simulated_trial(name, seed, tmp_path, real_markers=True)
        for seed in band_replicates.list_seeds(1000)
    )
    table = measure_calibration(rankings[rankings["seed"].isin(replicates.list_seeds(1000))])
    bands = tabulate_top_probabilities(rankings)
    print(name, table.round(3), bands.round(3), sep="\n")
    margin = replicates.compute_margin(COVERAGE_SD)
    assert table["coverage"].between(0.92 - margin, 0.98 + margin).all()
    margin = replicates.compute_margin(RELIABILITY_BIAS_SD)
    assert ((table["reliability"] - table["squared_accuracy"]).abs() < 0.08 + margin).all()
    assert (table["min_coverage"] >= 0.65).all()
    assert (table["gain"] > -0.01 - replicates.compute_margin(ACCURACY_GAIN_SD)).all()
    margin = band_replicates.compute_margin(TOP_FRACTION_SD)
    assert ((bands["chance_top"] - bands["among_best"]).abs() < 0.08 + margin).all()


def test_a_few_trials_of_each_design_are_calibrated_together(tmp_path):
    rankings = [
        rank_simulated_trial(name, seed, tmp_path) for seed, name in enumerate(2 * list(DESIGNS))
    ]
    table = measure_calibration(pd.concat(rankings))
    assert table["coverage"].between(0.92, 0.98).all()
    assert ((table["reliability"] - table["squared_accuracy"]).abs() < 0.08).all()
    assert table.loc[True, "gain"] > 0


def assert_noise_is_flagged(environments, replicates, real_markers=False):
    rankings = []
    for seed in replicates.list_seeds(1000):
        design = Design(environments=environments, heritability=0, real_markers=real_markers)
        trial, _ = simulate_trial(design, np.random.default_rng([seed, environments]))
        rankings.append(gxeflow.fit(trial, model="ak", structure="auto").rank())
    flagged_fraction = np.mean(
        ["may be noise alone" in " ".join(table.attrs["notes"]) for table in rankings]
    )
    reliability = np.mean([table["reliability"][table["records"] > 0].mean() for table in rankings])
    print(
        f"{environments} environments: {flagged_fraction:.0%} noted, reliability {reliability:.3f}"
    )
    assert flagged_fraction > 0.8 - replicates.compute_margin(NOISE_FLAG_SD)
    assert reliability < 0.1 + replicates.compute_margin(NOISE_RELIABILITY_SD)


@pytest.mark.parametrize("environments", [1, 4])
def test_noise_gets_a_note_and_no_reliability(get_replicates, environments):
    assert_noise_is_flagged(environments, get_replicates(6))


@pytest.mark.slow
@pytest.mark.parametrize("environments", [1, 4])
def test_noise_on_real_markers_gets_a_note_and_no_reliability(
    real_data, get_replicates, environments
):
    assert_noise_is_flagged(environments, get_replicates(50), real_markers=True)
