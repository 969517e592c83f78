"""Many genotyped lines without records stay out of the kernels, and are ranked all the same."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.config import memory
from gxeflow.kernels import equations
from gxeflow.kernels.describe import describe_genotypes
from gxeflow.kernels.panel import Panel
from gxeflow.trial import Trait
from gxeflow.trial import trial as trials
from truth import list_trait_arrays


@pytest.fixture(scope="module")
def full_trial():
    trial = gxeflow.load(simulate={"lines": 240, "markers": 300, "missing_calls": 0})
    tested = np.arange(len(trial.lines)) % 3 == 1
    means, *others = list_trait_arrays(trial.traits["yield"])
    trait = Trait(np.where(tested, means, np.nan), *(values * tested for values in others))
    trial = replace(trial, traits={"yield": trait})
    assert len(trial.core) == 240
    return trial


@pytest.fixture
def core_trial(full_trial, monkeypatch):
    monkeypatch.setattr(trials, "MAX_SHARED_KERNEL_LINES", 100)
    trial = replace(full_trial)
    assert len(trial.core) <= 80
    return trial


@pytest.mark.parametrize("model", ["gblup", "ak", "bayesb"])
def test_the_list_is_that_of_the_whole_kernel(full_trial, core_trial, model, tmp_path):
    fits = [gxeflow.fit(trial, model=model) for trial in (full_trial, core_trial)]
    first, second = (
        fit.rank(checks=[full_trial.lines[0]]).set_index("line").sort_index() for fit in fits
    )
    assert list(first["status"]) == list(second["status"])
    for column, min_correlation in ("genomic", 0.999), ("sd", 0.95), ("chance_top", 0.97):
        assert first[column].corr(second[column]) > min_correlation
    assert fits[0].predict()["predicted"].corr(fits[1].predict()["predicted"]) > 0.999
    fits[1].save(tmp_path / "model.npz")
    assert gxeflow.load_model(tmp_path / "model.npz").rank().equals(fits[1].rank())


def test_cross_validation_and_candidates(full_trial, core_trial):
    studies = [
        gxeflow.cross_validate(t, models=["gblup"], structures=["gxe"])
        for t in (full_trial, core_trial)
    ]
    np.testing.assert_allclose(*(s.predictions["predicted"] for s in studies), atol=1e-3)
    names = [full_trial.lines[1], full_trial.lines[2], "new"]
    calls = dict(
        zip(full_trial.markers.names, full_trial.markers.dosages[[1, 2, 3]].T, strict=True)
    )
    candidates = pd.DataFrame({"line": names, **calls})
    table = gxeflow.fit(core_trial).rank(candidates).set_index("line")
    assert len(table) == 241
    assert table.loc["new", "genomic"] == pytest.approx(table.loc[full_trial.lines[3], "genomic"])


def test_every_line_is_placed_on_the_principal_components(core_trial):
    lines = describe_genotypes(core_trial, Panel.from_trial(core_trial))["lines"]
    x = equations.standardise_calls(
        core_trial.markers.calls, equations.compute_marker_moments(core_trial.markers.calls)
    )
    x -= x[core_trial.core].mean(axis=0)
    first = x @ np.linalg.svd(x[core_trial.core], full_matrices=False)[2][0]
    assert abs(np.corrcoef(lines["pc1"], first)[0, 1]) > 0.99999


def test_single_precision_changes_no_list(full_trial, monkeypatch):
    exact = gxeflow.fit(full_trial, model="ak", structure="auto").rank().set_index("line")
    monkeypatch.setattr(equations, "MAX_SHARED_KERNEL_LINES", 100)
    assert Panel.from_trial(full_trial).relationship.dtype == np.float32
    approximate = (
        gxeflow.fit(replace(full_trial), model="ak", structure="auto").rank().set_index("line")
    )
    for column in "genomic", "sd":
        np.testing.assert_allclose(approximate[column][exact.index], exact[column], atol=1e-3)


def test_a_trial_that_cannot_fit_in_memory_is_refused_with_the_figure(full_trial, monkeypatch):
    monkeypatch.setattr(memory, "read_memory_limit", lambda: 1e8)
    with pytest.raises(gxeflow.GxeflowError, match=r"needs about 0\.2 GB .* has 0\.1 GB"):
        gxeflow.fit(replace(full_trial))
