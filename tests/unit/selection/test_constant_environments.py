"""A bounded trait's environment in which all records are equal."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
from liabilities import simulate_disease

SIMULATION = simulate_disease("score", 0, line_count=60, environment_count=4)
VARYING_RECORDS = SIMULATION.records.query("environment != 'SiteA'")


def load_trial(value=None, **columns):
    """Load three varying environments, and SiteA with `value` in every plot unless it is None."""
    constant_records = SIMULATION.records.query("environment == 'SiteA'").assign(disease=value)
    records = VARYING_RECORDS if value is None else pd.concat([constant_records, VARYING_RECORDS])
    records = records.assign(
        **{name: records["environment"].map(labels) for name, labels in columns.items()}
    )
    return gxeflow.load(phenotypes=records, markers=SIMULATION.markers, traits=["disease"])


@pytest.mark.parametrize(
    ("structure", "value"), [("auto", 1), ("auto", 9), ("gxe", 1), ("single", 4)]
)
def test_it_has_its_value_and_its_share_of_the_target(structure, value, tmp_path):
    trial = load_trial(value)
    gxeflow.fit(trial, model="gblup", structure=structure).save(tmp_path / "model.npz")
    fit = gxeflow.load_model(tmp_path / "model.npz")
    weights = dict.fromkeys(["SiteB", "SiteC", "SiteD"], 1)
    reference_fit = gxeflow.fit(load_trial(), model="gblup", structure=structure)
    expected = reference_fit.rank(weights=weights).set_index("line")
    ranking = fit.rank(weights={"SiteA": 1, **weights}).set_index("line").loc[expected.index]
    assert ranking["genomic_SiteA"].to_numpy() == pytest.approx(value, abs=1e-12)
    assert np.allclose(ranking["genomic"], 0.75 * expected["genomic"] + 0.25 * value)
    assert np.allclose(ranking["sd"], 0.75 * expected["sd"])
    assert np.allclose(ranking["reliability"], expected["reliability"])
    assert fit.rank()["genomic"].mean() == pytest.approx(ranking["genomic"].mean(), rel=0.03)
    assert fit.rank(targets={"flat": ["SiteA"]})["sd_flat"].to_numpy() == pytest.approx(0)
    row = trial.quality.set_index("environment").loc["SiteA"]
    assert (row["mean"], row["flags"]) == (value, "constant")
    assert not any("share no line" in note for note in trial.notes)


def test_next_seasons_level_includes_a_constant_year():
    trial = load_trial(
        1,
        location={"SiteA": "Ames", "SiteB": "Boone", "SiteC": "Ames", "SiteD": "Boone"},
        year={"SiteA": 2024, "SiteB": 2024, "SiteC": 2025, "SiteD": 2025},
    )
    ranking = gxeflow.fit(trial, model="gblup", structure="auto").rank()
    means = VARYING_RECORDS.groupby("environment")["disease"].mean()
    assert ranking["location_Ames"].mean() == pytest.approx((1 + means["SiteC"]) / 2, rel=0.02)


@pytest.mark.parametrize("structure", ["auto", "gxe"])
def test_crosses_are_on_the_level_of_the_list(structure):
    def predict_crosses(trial):
        weights = dict.fromkeys(trial.environments, 1)
        ranking = {"model": "gblup", "structure": structure, "weights": weights}
        result = gxeflow.select_lines(trial, ranking=ranking, crosses={"parents": 6})
        return result.crosses.sort_values(["parent1", "parent2"])["mean"].to_numpy()

    expected = 0.75 * predict_crosses(load_trial()) + 0.25
    assert predict_crosses(load_trial(1)) == pytest.approx(expected)
