"""A data frame gives what its file gives."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
import writers
from helpers import assert_same_trial, load_trial_files, make_small_tables, write_files

PHENOTYPES, CALLS = make_small_tables()
WIDE = PHENOTYPES.pivot(index="line", columns="environment", values="yield")
INCOMPLETE_CALLS = CALLS.mask(np.random.default_rng(0).random(CALLS.shape) < 0.05)


@pytest.mark.parametrize(
    "phenotypes",
    [
        PHENOTYPES,
        PHENOTYPES.sample(frac=1, random_state=0),
        PHENOTYPES.astype({"line": "category", "yield": "Float64"}),
        PHENOTYPES.set_index(["line", "environment"]),
        PHENOTYPES.set_index("line", drop=False),
        WIDE,
        WIDE.rename_axis(index=None),
        WIDE.reset_index(),
    ],
)
def test_phenotypes(tmp_path, phenotypes):
    before = phenotypes.copy()
    assert_same_trial(
        gxeflow.load(phenotypes=phenotypes, markers=CALLS),
        load_trial_files(tmp_path, PHENOTYPES, CALLS),
    )
    pd.testing.assert_frame_equal(phenotypes, before)


@pytest.mark.parametrize(
    "markers",
    [
        INCOMPLETE_CALLS,
        INCOMPLETE_CALLS - 1,
        INCOMPLETE_CALLS.T,
        INCOMPLETE_CALLS.reset_index(),
        INCOMPLETE_CALLS.reset_index(names="Unnamed: 0"),
        INCOMPLETE_CALLS.astype("Int8"),
        INCOMPLETE_CALLS.astype(object).fillna("NA"),
    ],
)
def test_markers(tmp_path, markers):
    assert_same_trial(
        gxeflow.load(phenotypes=PHENOTYPES, markers=markers),
        load_trial_files(tmp_path, PHENOTYPES, INCOMPLETE_CALLS),
    )


@pytest.mark.parametrize(
    "shape", [lambda t: t, lambda t: t.reset_index(), lambda t: t.rename_axis(index=None)]
)
def test_lines_named_by_numbers(tmp_path, shape):
    numbers = {name: 100 + i for i, name in enumerate(CALLS.index)}
    phenotypes, calls = (
        PHENOTYPES.assign(line=PHENOTYPES["line"].map(numbers)),
        CALLS.rename(numbers),
    )
    assert_same_trial(
        gxeflow.load(phenotypes=phenotypes, markers=shape(calls)),
        load_trial_files(tmp_path, phenotypes, calls),
    )


def test_a_hapmap_table(tmp_path):
    writers.write_hapmap(path := tmp_path / "calls.hmp.txt", CALLS)
    trials = [gxeflow.load(phenotypes=PHENOTYPES, markers=m) for m in (path, pd.read_table(path))]
    assert_same_trial(*trials)


def test_every_other_table(tmp_path):
    kinship = (CALLS - 1) @ (CALLS - 1).T / 60
    tables = {
        "phenotypes": PHENOTYPES.replace({"line": {"L1": "first"}}),
        "kinship": kinship,
        "pedigree": kinship.stack().rename_axis(["one", "other"]).reset_index(name="value"),
        "covariates": pd.DataFrame({"environment": ["E1", "E2", "E3"], "rain": [310, 420.5, 280]}),
        "aliases": pd.DataFrame({"other": ["first"], "name": ["L1"]}),
    }
    holdout = PHENOTYPES[::7]
    from_frames, from_files = (
        gxeflow.fit(gxeflow.load(**keys), structure="covariates", holdout=cells).rank()
        for keys, cells in [
            (tables, holdout),
            (write_files(tmp_path, **tables), write_files(tmp_path, cells=holdout)["cells"]),
        ]
    )
    pd.testing.assert_frame_equal(from_frames, from_files)


def test_candidates_and_their_checks_in_a_saved_model(tmp_path):
    trial = gxeflow.load(
        phenotypes=PHENOTYPES[PHENOTYPES["line"].isin(CALLS.index[:30])], markers=CALLS[:30]
    )
    fit, path = gxeflow.fit(trial), tmp_path / "model.npz"
    with pytest.raises(gxeflow.GxeflowError, match=r"'L31'.*`candidates`"):
        fit.save(path, checks=["L31"])
    ranking = fit.rank(CALLS[30:], checks=["L31"])
    pd.testing.assert_frame_equal(
        ranking, fit.rank(write_files(tmp_path, new=CALLS[30:])["new"], checks=["L31"])
    )
    for other, keys in (fit, {}), (gxeflow.fit(trial), {"candidates": CALLS[30:32]}):
        other.save(path, checks=["L31"], **keys)
        later = gxeflow.predict(path, CALLS[35:]).set_index("line")["vs_L31"]
        np.testing.assert_allclose(later, ranking.set_index("line")["vs_L31"][later.index])


def test_single_precision_is_read_as_it_is_printed(tmp_path):
    table = PHENOTYPES.assign(**{"yield": PHENOTYPES["yield"].mask(PHENOTYPES.index < 3, 7.7)})
    trial = gxeflow.load(
        phenotypes=table.astype({"yield": "float32"}), markers=CALLS, missing=[7.7]
    )
    assert_same_trial(trial, load_trial_files(tmp_path, table, CALLS, missing=[7.7]))


def test_row_numbers_are_not_taken_for_lines():
    with pytest.raises(gxeflow.GxeflowError, match="rename_axis"):
        gxeflow.load(phenotypes=PHENOTYPES, markers=CALLS.reset_index(drop=True)[3:])


def test_groups_are_those_that_were_loaded(tmp_path):
    table = PHENOTYPES.assign(family=list("AABB") * 30)
    trial = load_trial_files(tmp_path, table, CALLS)
    folds = table[:9].assign(partition="one")
    study = gxeflow.cross_validate(trial, models="gblup", schemes={"group": {}, "mine": folds})
    assert set(study.accuracy["partition"]) == {"A", "B", "one"}
    write_files(tmp_path, phenotypes=table.assign(family=list("ABCD") * 30))
    with pytest.raises(gxeflow.GxeflowError, match="Load it again"):
        gxeflow.cross_validate(trial, models="gblup", schemes="group")


def test_arrays_are_accepted_as_lists_and_directories_rejected_as_files(tmp_path):
    fit = gxeflow.fit(gxeflow.load(phenotypes=PHENOTYPES, markers=CALLS))
    assert "vs_L2" in fit.rank(checks=PHENOTYPES["line"].unique()[:2])
    (tmp_path / "file").touch()
    for path in tmp_path, tmp_path / "file" / "model.npz":
        with pytest.raises(gxeflow.GxeflowError):
            fit.save(path)
