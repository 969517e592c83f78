"""Fits from phenotypes without markers."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
from helpers import make_small_tables


def simulate_balanced_trial(lines=200, environments=4):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(lines, 1)) + 1.3 * rng.normal(size=(lines, environments))
    names = pd.Index([f"L{i}" for i in range(lines)], name="line")
    return pd.DataFrame(10 + values, names).add_prefix("E")


@pytest.mark.parametrize("model", ["gblup", "ak"])
def test_a_balanced_trial_gets_the_closed_form_blup(model):
    table = simulate_balanced_trial()
    deviations = table - table.mean()
    means = deviations.mean(axis=1)
    error = (deviations.sub(means, axis=0) ** 2).sum(axis=None) / (199 * 3)
    heritability = 1 - error / 4 / means.var()
    ranking = gxeflow.fit(gxeflow.load(phenotypes=table), model=model).rank().set_index("line")
    expected = table.mean(axis=None) + heritability * means
    np.testing.assert_allclose(ranking["genomic"], expected[ranking.index], atol=0.02)
    np.testing.assert_allclose(ranking["reliability"], heritability, atol=0.01)
    np.testing.assert_allclose(ranking["sd"], np.sqrt(heritability * error / 4), rtol=0.02)
    assert "no markers" in " ".join(ranking.attrs["notes"])


def test_a_saved_model_gives_the_same_list(tmp_path):
    fit = gxeflow.fit(
        gxeflow.load(phenotypes=simulate_balanced_trial(60)), model="ak", structure="auto"
    )
    fit.save(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(gxeflow.load_model(tmp_path / "model.npz").rank(), fit.rank())


def test_one_record_per_line_gives_low_reliability():
    table = gxeflow.fit(
        gxeflow.load(phenotypes=simulate_balanced_trial(80, 1)), structure="auto"
    ).rank()
    assert table["reliability"].max() < 0.3
    assert "half of the variance is assumed" in " ".join(table.attrs["notes"])


def test_replicates_that_disagree_leave_the_lines_uncertain():
    deviations = np.random.default_rng(0).normal(size=60)
    plots = pd.DataFrame(
        {"line": [*range(60)] * 2, "yield": 9 + np.append(deviations, -0.9 * deviations)}
    )
    assert gxeflow.fit(gxeflow.load(phenotypes=plots), structure="auto").rank()["sd"].min() > 0.2


def test_fillers_are_not_ranked():
    trial = gxeflow.load(
        phenotypes=simulate_balanced_trial(30).rename({"L0": "FILLER", "L1": "Border 2"})
    )
    assert len(trial.lines) == 28
    assert "a filler" in trial.notes[0]


def test_operations_that_need_markers_raise_an_error():
    phenotypes, markers = make_small_tables()
    trial = gxeflow.load(phenotypes=phenotypes)
    for model in "bayesb", "mlp":
        with pytest.raises(gxeflow.GxeflowError, match="needs markers"):
            gxeflow.fit(trial, model=model)
    with pytest.raises(gxeflow.GxeflowError, match="markers"):
        gxeflow.fit(trial).rank(candidates=markers)
    assert set(gxeflow.cross_validate(trial).summary["model"]) == {"gblup", "line_mean"}


def test_two_spellings_of_a_line_raise_a_question():
    phenotypes = make_small_tables()[0]
    clean = gxeflow.load(phenotypes=phenotypes)
    phenotypes.loc[0, "line"] = "l-1"
    with pytest.raises(gxeflow.GxeflowError, match="'l-1' and 'L1' differ only in spelling"):
        gxeflow.load(phenotypes=phenotypes)
    assert gxeflow.load(phenotypes=phenotypes, aliases="auto").records.equals(clean.records)
