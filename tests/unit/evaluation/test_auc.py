"""The AUC of yes or no traits, against a count of pairs of plots."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.evaluation.metrics import FIT_COLUMNS, compute_accuracy_table
from gxeflow.findings import make_finding
from gxeflow.findings.rendering import render_list_notes
from liabilities import simulate_disease


def count_concordant_pairs(cells, plot_count):
    yes_counts = (cells["observed"] * plot_count).round().astype(int)
    yes = np.repeat(cells["predicted"], yes_counts)
    no = np.repeat(cells["predicted"], plot_count - yes_counts)
    return np.mean([(a > b) + (a == b) / 2 for a, b in product(yes, no)])


@pytest.mark.parametrize("plot_count", [1, 3])
@pytest.mark.parametrize("lower_is_better", [[], [("a", "a")]])
def test_auc_equals_a_count_of_pairs(plot_count, lower_is_better):
    rng = np.random.default_rng(plot_count)
    predicted = rng.random(90).round(1)
    cells = pd.DataFrame(dict.fromkeys(FIT_COLUMNS, "a") | {"predicted": predicted}).assign(
        observed=rng.binomial(plot_count, predicted) / plot_count * (np.arange(90) < 60),
        environment=np.repeat(["E1", "E2", "healthy"], 30),
        new=np.arange(90) % 2 == 0,
        is_binary=True,
    )
    table = compute_accuracy_table(cells, lower_is_better).set_index("environment")
    for name, rows in cells[:60].groupby("environment"):
        assert table["auc"][name] == pytest.approx(count_concordant_pairs(rows, plot_count))
        expected = count_concordant_pairs(rows[rows["new"]], plot_count)
        assert table["auc_new"][name] == pytest.approx(expected)
    assert np.isnan(table["auc"]["healthy"])


@pytest.mark.parametrize("kind", ["binary", "score"])
def test_cross_validation_has_the_auc_only_for_yes_or_no(kind):
    data = simulate_disease(kind, 0, 60, 3)
    trial = gxeflow.load(phenotypes=data.records, markers=data.markers)
    study = gxeflow.cross_validate(
        trial, models=["gblup"], structures=["main"], schemes={"cv2": {"repeats": 2}}
    )
    assert "is_binary" not in study.predictions
    if kind == "score":
        assert study.accuracy.filter(like="auc").empty
        assert study.summary.filter(like="auc").empty
        return
    last = study.accuracy.iloc[-1]
    cells = study.predictions.query(
        "partition == @last.partition & environment == @last.environment"
    )
    assert last["auc"] == pytest.approx(count_concordant_pairs(cells, 1))
    overall = study.summary.set_index("environment").loc["(all)"]
    means = study.accuracy.groupby("partition")["auc"].mean()
    assert overall["auc_mean"] == pytest.approx(means.mean())
    assert overall["auc_se"] > 0


def test_accuracy_sentences_give_the_auc():
    accuracy = {"new": 0.3, "new_auc": 0.7}
    by_year = {"new": {"2023": 0.2, "2024": 0.4}, "new_auc": {"2023": 0.6, "2024": 0.7}}
    folds, forward = render_list_notes(
        [
            make_finding("list_accuracy", "rust", accuracy=accuracy, has_auxiliary_traits=False),
            make_finding("forward_accuracy", "rust", accuracy_by_year=by_year),
        ]
    )
    assert "The AUC was 0.70 for lines without records" in folds
    assert "0.30 for new lines (0.20 to 0.40 over 2 years). The AUC was 0.65 for new" in forward
