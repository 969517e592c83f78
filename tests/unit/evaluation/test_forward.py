"""Forward accuracy: each year from those before."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.api.trials import get_panel
from gxeflow.config.fit_settings import FitSettings
from gxeflow.config.resolve import resolve_model
from gxeflow.config.scheme import SchemeConfig
from gxeflow.evaluation import forward
from gxeflow.evaluation.forward import measure_forward_accuracy
from gxeflow.findings import make_finding
from gxeflow.findings.rendering import render_list_notes
from programmes import simulate_programme

PROGRAMME = simulate_programme(0, 3, 24, 2, retested_fraction=0.35)
MARKERS = PROGRAMME.markers.iloc[:, ::6]


def measure_accuracy(trial, weights=None, **settings):
    model = resolve_model("gblup", settings, "")
    fit_settings = FitSettings(
        **{"dataset": trial.name, "trait": "yield", "scheme": "forward", "seed": 2027},
        design=SchemeConfig("forward"),
        model="gblup",
        module=model.module,
        inputs=model.inputs,
        settings=model.settings,
        structures=["seasons"],
    )
    return measure_forward_accuracy(trial, get_panel(trial), fit_settings, weights or {})


def test_accuracy_is_the_forward_schemes_mean_correlation_within_environments():
    trial = gxeflow.load(phenotypes=PROGRAMME.records, markers=MARKERS)
    study = gxeflow.cross_validate(trial, models="gblup", structures="seasons", schemes="forward")
    table = study.predictions
    is_new = table["line"].map(PROGRAMME.truth["first_year"]) == table["partition"].astype(int)
    keys = [is_new.map({True: "new", False: "retested"}), "partition", "environment"]
    correlations = table.groupby(keys).apply(lambda e: e["observed"].corr(e["predicted"]))
    expected = correlations.groupby(level=[0, 1]).mean()
    actual = pd.DataFrame(measure_accuracy(trial)).unstack()
    assert actual.to_dict() == pytest.approx(expected.to_dict(), abs=1e-6)
    # A weight on one year's trial stands for its site in every year.
    weighted = measure_accuracy(trial, {trial.environments[0]: 1})
    assert weighted["new"]["2017"] == pytest.approx(correlations["new", "2017"].iloc[0], abs=1e-6)


def test_no_trait_of_the_test_year_or_later_reaches_a_fit():
    records, rng = PROGRAMME.records, np.random.default_rng(0)
    records = records.assign(height=rng.normal(records["yield"], 0.3))
    # In the last year only the height was recorded.
    records["yield"] = records["yield"].where(records["year"] < 2017)
    trial = gxeflow.load(phenotypes=records, markers=MARKERS)
    height, is_late = trial.traits["height"], trial.environment_table.years[:, None] > 2015
    means = np.where(is_late, rng.normal(height.means, 5), height.means)
    changed = replace(trial, traits={**trial.traits, "height": replace(height, means=means)})
    expected = measure_accuracy(trial, joint=True)
    assert list(expected["new"]) == ["2016"]
    assert measure_accuracy(changed, joint=True) == expected


def test_only_the_last_years_are_tested_and_new_lines_need_relationships(monkeypatch):
    monkeypatch.setattr(forward, "MAX_TEST_YEAR_COUNT", 1)
    accuracy = measure_accuracy(gxeflow.load(phenotypes=PROGRAMME.records))
    assert {kind: list(years) for kind, years in accuracy.items()} == {"retested": ["2017"]}


def test_too_few_lines_give_no_figure():
    records = simulate_programme(0, 2, 24, 2, retested_fraction=0.15).records
    assert measure_accuracy(gxeflow.load(phenotypes=records)) == {"retested": {}}


@pytest.mark.parametrize(
    ("accuracy_by_year", "expected"),
    [
        ({"retested": {}}, "gave no accuracy, since too few lines"),
        (
            {"new": {"2016": 0.1, "2017": 0.4}, "retested": {}},
            "0.25 for new lines (0.10 to 0.40 over 2 years). There were too few retested lines",
        ),
        ({"new": {"2016": 0.1}, "retested": {"2017": 0.5}}, "retested lines (in 2017 alone)."),
    ],
)
def test_the_note_has_the_range_or_the_reason_for_no_figure(accuracy_by_year, expected):
    finding = make_finding("forward_accuracy", "yield", accuracy_by_year=accuracy_by_year)
    assert expected in render_list_notes([finding])[0]
