"""The default list for next season, against the truth of programmes with selection."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gxeflow
from programmes import simulate_programme
from replicates import ACCURACY_GAIN_SD, COVERAGE_SD

FIRST_SEED = 1000  # the model's priors were chosen on seeds below 100
GAIN_RATIO_SD = 0.3  # of estimated to true gain, between programmes of two years
SIZES = {
    2: {},
    5: {"new_count": 48, "location_count": 3},
    10: {"new_count": 48, "location_count": 3},
}


def load_programme(programme, has_markers):
    markers = {"markers": programme.markers} if has_markers else {}
    return gxeflow.load(phenotypes=programme.records, **markers)


def score_list(trial, truth):
    """Return the default list's accuracy and coverages, and its estimated and true gain."""
    ranking = gxeflow.fit(trial, model="ak", structure="auto").rank()
    gain = ranking.attrs.get("genetic_gain", {"per_year": np.nan, "se": np.nan})
    ranking, truth = ranking.set_index("line"), truth.loc[ranking["line"]]
    cohort_truth = truth[~truth["is_check"]]
    scores = {
        "accuracy": ranking["genomic"].corr(truth["value"]),
        "gain": gain["per_year"],
        "true_gain": np.polyfit(cohort_truth["first_year"], cohort_truth["value"], 1)[0],
    }
    scores["covers_gain"] = float(abs(scores["gain"] - scores["true_gain"]) < 1.96 * gain["se"])
    for column, true_column in ("sd", "value"), ("sd_season", "season_value"):
        errors = ranking["genomic"] - truth[true_column]
        scores[column] = ((errors - errors.mean()).abs() < 1.96 * ranking[column]).mean()
    return scores


def score_programmes(programme_count, year_count, has_markers, **size):
    programmes = (
        simulate_programme(FIRST_SEED + index, year_count, **SIZES[year_count] | size)
        for index in range(programme_count)
    )
    scores = pd.DataFrame(score_list(load_programme(p, has_markers), p.truth) for p in programmes)
    print(f"{year_count} years, markers {has_markers}:", scores.mean().round(3).to_dict())
    return scores.mean()


def test_without_markers_the_list_finds_the_gain_of_five_years():
    scores = score_programmes(4, 5, has_markers=False)
    assert scores["gain"] / scores["true_gain"] == pytest.approx(1, abs=0.25)
    assert scores["accuracy"] > 0.75
    assert 0.88 < scores["sd"] < 0.99


@pytest.mark.slow
@pytest.mark.parametrize("has_markers", [False, True])
@pytest.mark.parametrize("year_count", SIZES)
def test_gain_is_unbiased_and_intervals_are_calibrated(get_replicates, year_count, has_markers):
    replicates = get_replicates(50)
    scores = score_programmes(replicates.count, year_count, has_markers)
    tolerance = 0.15 + replicates.compute_margin(GAIN_RATIO_SD)
    assert scores["gain"] / scores["true_gain"] == pytest.approx(1, abs=tolerance)
    tolerance = 0.03 + replicates.compute_margin(COVERAGE_SD)
    assert scores[["sd", "sd_season"]].tolist() == pytest.approx([0.95, 0.95], abs=tolerance)


@pytest.mark.slow
def test_intervals_are_calibrated_under_intense_selection(get_replicates):
    """Ten parents from 500 lines narrow each cohort faster than the markers show."""
    replicates = get_replicates(20)
    scores = score_programmes(replicates.count, 5, True, new_count=500, location_count=6)
    tolerance = 0.15 + replicates.compute_margin(GAIN_RATIO_SD)
    assert scores["gain"] / scores["true_gain"] == pytest.approx(1, abs=tolerance)
    tolerance = 0.03 + replicates.compute_margin(COVERAGE_SD)
    assert scores[["sd", "sd_season"]].tolist() == pytest.approx([0.95, 0.95], abs=tolerance)


@pytest.mark.slow
@pytest.mark.parametrize("has_markers", [False, True])
def test_without_true_gain_the_trend_costs_little(get_replicates, has_markers):
    replicates, losses = get_replicates(50), []
    for seed in replicates.list_seeds(FIRST_SEED):
        programme = simulate_programme(seed, 5, is_selected=False, **SIZES[5])
        trial = load_programme(programme, has_markers)
        with_trend, without_trend = (
            score_list(variant, programme.truth)["accuracy"]
            for variant in (trial, replace(trial, line_table=None))
        )
        losses.append(without_trend - with_trend)
    print(f"markers {has_markers}: loss {np.mean(losses):.4f}")
    assert np.mean(losses) < 0.01 + replicates.compute_margin(ACCURACY_GAIN_SD)
