"""Limits under high pressure in Python and the commands, and how bounded lists are shown."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.cli import main
from gxeflow.config.resolve import resolve_config
from gxeflow.report.methods import write_methods
from gxeflow.report.ranking_figures import _compute_margins
from liabilities import simulate_disease

DATA = simulate_disease("percent", 0, 80, 4)
RECORDS = DATA.records.assign(**{"yield": np.random.default_rng(0).normal(6, 1, 320).round(2)})
LIMITS = {"disease": {"max": 45, "pressure": "high"}}


@pytest.fixture(scope="module")
def trial():
    return gxeflow.load(phenotypes=RECORDS, markers=DATA.markers, traits=["yield", "disease"])


@pytest.fixture(scope="module")
def model_path(trial, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "selection.npz"
    gxeflow.fit(trial, trait="yield", model="gblup", structure="auto").save(path, limits=LIMITS)
    return path


@pytest.fixture(scope="module")
def diseases(trial):
    return (
        gxeflow.fit(trial, trait="disease", model="gblup", structure="auto")
        .rank()
        .set_index("line")
    )


def test_predict_applies_a_saved_limit_to_the_value_under_pressure(model_path, diseases, tmp_path):
    DATA.markers.to_csv(markers := tmp_path / "markers.csv")
    assert main(["predict", str(model_path), str(markers), "-o", str(tmp_path / "list.csv")]) == 0
    culled = pd.read_csv(tmp_path / "list.csv").dropna(subset="culled")
    assert set(culled["line"]) == set(diseases.query("high_pressure > 45").index)
    assert set(culled["culled"]) == {"disease over 45 under high pressure"}
    assert len(culled) > (diseases["genomic"] > 45).sum()


@pytest.mark.parametrize(
    ("options", "column", "limit"),
    [
        ([], "high_pressure", 45),
        (["--max", "disease=35", "--high-pressure", "disease"], "high_pressure", 35),
        (["--max", "disease=40"], "high_pressure", 40),
    ],
)
def test_crosses_use_parents_within_the_limit(
    model_path, diseases, tmp_path, options, column, limit
):
    output = tmp_path / "crosses.csv"
    assert main(["crosses", str(model_path), "-o", str(output), "--parents", "80", *options]) == 0
    parents = set(pd.read_csv(output)[["parent1", "parent2"]].stack())
    assert parents == set(diseases.index[diseases[column] <= limit])


def test_high_pressure_needs_a_limit(model_path, tmp_path, capsys):
    output = str(tmp_path / "crosses.csv")
    assert main(["crosses", str(model_path), "-o", output, "--high-pressure", "disease"]) == 1
    assert "--max disease=20" in capsys.readouterr().err


def test_error_bars_are_the_intervals_and_stay_within_bounds(diseases):
    below, above = _compute_margins(diseases, (0, 100))
    np.testing.assert_allclose(below + above, diseases["upper"] - diseases["lower"])
    linear_fit = pd.DataFrame({"genomic": [1.0, 50], "sd": [2, np.nan]})
    np.testing.assert_allclose(_compute_margins(linear_fit, (0, 100)), [[1, 0], [3.92, 0]])


def test_the_methods_name_each_transformation():
    config = resolve_config({"datasets": {"a": {"simulate": {}}}})
    scales = {"a": {"yield": "linear", "rust": "percent", "aphids": "count"}}
    text = write_methods(config, (), {"a": ""}, {}, scales)
    assert (
        "rust (percent) after an angular transformation and aphids (count) after a square" in text
    )
    assert "(single, main and gxe) fit a trait's records as given" in text


def test_init_and_check_show_each_scale(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    RECORDS.to_csv("records.csv", index=False)
    assert main(["init", "records.csv", "-o", "study.yaml"]) == 0
    assert "`scales: {yield: linear, disease: percent}`" in capsys.readouterr().out
    assert main(["check", "study.yaml"]) == 0
    printed = capsys.readouterr().out
    assert "scale: linear (inferred)" in printed
    assert "scale: percent (inferred)" in printed
