import doctest

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow import GxeflowError, api
from gxeflow.config.resolve import resolve_dataset
from gxeflow.data.sources.simulate import simulate
from helpers import load_trial_files, make_small_tables, write_files

PHENOTYPES, CALLS = make_small_tables()
TEST = PHENOTYPES.sample(frac=0.25, random_state=0)
MODELS = {"gblup": {}, "gk": {}, "ak": {}}
MODELS |= {name: {"iterations": 100, "burn_in": 50} for name in ("brr", "bayesa", "bayesb")}
SMALL = {"units": 8, "dropout": 0.1, "batch": 56, "epochs": 4, "inner_folds": 1}
MODELS |= {"mlp": SMALL | {"layers": 2}, "ann": SMALL, "cnn": SMALL | {"filters": 4}}
every_model = pytest.mark.parametrize("model", MODELS)
every_structure = pytest.mark.parametrize("structure", ["single", "main", "gxe"])


def predict(directory, phenotypes, calls=CALLS, model="gblup", structure="gxe", **options):
    trial = load_trial_files(directory, phenotypes, calls)
    return gxeflow.fit(trial, "yield", model, structure, **MODELS[model], **options).predict()


def rescale_yield(table, factor=1, shift=0):
    return table.assign(**{"yield": table["yield"] * factor + shift})


@every_model
@every_structure
@pytest.mark.parametrize("replicated", [False, True])
def test_test_values_change_no_prediction(tmp_path, model, structure, replicated):
    plots = [rescale_yield(PHENOTYPES[::2], 1.05)] if replicated else []
    plots = pd.concat([PHENOTYPES, *plots])
    changed = rescale_yield(plots, np.where(plots.index.isin(TEST.index), -30, 1))
    one, other = (
        predict(tmp_path, p, CALLS, model, structure, holdout=TEST) for p in (plots, changed)
    )
    pd.testing.assert_frame_equal(one, other, check_exact=True)


@every_model
def test_the_order_of_rows_and_columns_changes_nothing(tmp_path, model):
    calls = CALLS.sample(frac=1, random_state=1).sample(frac=1, axis=1, random_state=2)
    shuffled = predict(tmp_path, PHENOTYPES.sample(frac=1, random_state=3), calls, model)
    pd.testing.assert_frame_equal(
        shuffled, predict(tmp_path, PHENOTYPES, CALLS, model), check_exact=True
    )


@every_model
def test_units_change_nothing(tmp_path, model):
    tonnes = predict(tmp_path, PHENOTYPES, CALLS, model, holdout=TEST)
    kilos = predict(tmp_path, rescale_yield(PHENOTYPES, 1000, 1000), CALLS, model, holdout=TEST)
    np.testing.assert_allclose(kilos["predicted"] / 1000 - 1, tonnes["predicted"], rtol=1e-5)
    np.testing.assert_allclose(kilos["sd"] / 1000, tonnes["sd"], rtol=1e-4)


@every_model
@every_structure
def test_a_new_line_is_predicted_like_its_duplicate_in_the_trial(tmp_path, model, structure):
    trial = load_trial_files(tmp_path, PHENOTYPES[PHENOTYPES.line != "L5"], CALLS)
    fit = gxeflow.fit(trial, model=model, structure=structure, **MODELS[model])
    duplicate = CALLS.loc[["L5"]].rename({"L5": "new"}).iloc[:, ::-1]
    new = fit.predict(markers=write_files(tmp_path, new=duplicate)["new"])
    known = fit.predict().query("line == 'L5'")
    assert list(new["line"]) == ["new"] * 3
    np.testing.assert_allclose(new[["genomic", "sd"]], known[["genomic", "sd"]], rtol=1e-5)


def test_predictions_track_simulated_truth_and_their_sds_cover_it():
    design = resolve_dataset({"simulate": {"epistasis": 0}}).simulate
    truth = simulate(design, seed=5).truth
    fit = gxeflow.fit(gxeflow.load(simulate=design, seed=5))
    both = fit.predict().merge(truth)
    assert min(part.genomic.corr(part.genetic) for _, part in both.groupby("environment")) > 0.8
    assert 0.88 < ((both.genomic - both.genetic).abs() < 1.96 * both.sd).mean() < 0.99
    assert fit.details.loc[0, "heritability"] == pytest.approx(design.heritability, abs=0.12)


def test_simulated_markers_are_linked_and_families_related():
    trial = gxeflow.load(simulate={"missing_calls": 0, "families": 10})
    r2 = np.corrcoef(trial.markers.dosages.T) ** 2
    assert np.diag(r2, 1).mean() > 3 * np.diag(r2, 400).mean()
    g = np.corrcoef(trial.markers.dosages - trial.markers.dosages.mean(axis=0))
    assert g[:30, :30].mean() > 0.2 > g[:30, 30:].mean()


def test_a_thin_environment_is_skipped_alone_and_fitted_jointly(tmp_path):
    trial = load_trial_files(tmp_path, PHENOTYPES[:83], CALLS)
    single = gxeflow.fit(trial, structure="single")
    assert single.details.loc[2, "note"] == "skipped: only 3 training records"
    assert set(single.predict().dropna()["environment"]) == {"E1", "E2"}
    assert gxeflow.fit(trial).predict().notna().all(axis=None)


@every_model
def test_an_environment_without_training_records_is_the_others_average(tmp_path, model):
    trial = load_trial_files(tmp_path, PHENOTYPES, CALLS)
    fit = gxeflow.fit(trial, model=model, holdout=PHENOTYPES[80:], **MODELS[model])
    assert "no training records in 'E3'" in fit.details.loc[0, "note"]
    values = fit.predict().pivot(index="line", columns="environment", values="genomic")
    np.testing.assert_allclose(values["E3"], (values["E1"] + values["E2"]) / 2)
    alone = gxeflow.fit(
        trial, model=model, structure="single", holdout=PHENOTYPES[80:], **MODELS[model]
    )
    assert alone.details.loc[2, "note"].startswith("skipped: no training records")


@every_model
@pytest.mark.parametrize(
    "table",
    [
        PHENOTYPES[:40],
        PHENOTYPES.iloc[np.r_[0:13, 53:66, 106:120]],
        pd.concat([PHENOTYPES[:40], PHENOTYPES[:40].assign(environment="E2")]),
    ],
    ids=["one environment", "no line shared", "identical environments"],
)
def test_awkward_designs_fit(tmp_path, model, table):
    result = predict(tmp_path, table, CALLS, model)
    assert np.isfinite(result["predicted"]).all()
    assert (np.isfinite(result["sd"]) == (model not in ("mlp", "ann", "cnn"))).all()


@every_model
def test_a_huge_standard_error_acts_like_a_missing_record(tmp_path, model):
    precise = PHENOTYPES.assign(yield_se=0.2)
    outlying = precise.copy()
    outlying.loc[TEST.index, ["yield", "yield_se"]] = 500, 1e6
    # Samplers and networks are stochastic, so the tolerance is the difference between two seeds.
    without, other_seed = (
        predict(tmp_path, precise, CALLS, model, holdout=TEST, seed=s) for s in (1, 2)
    )
    weighted = predict(tmp_path, outlying, CALLS, model, seed=1)
    distance, seed_distance = (
        (p["predicted"] - without["predicted"]).std() for p in (weighted, other_seed)
    )
    assert distance < 1e-4 + 2 * seed_distance
    assert weighted["predicted"].mean() == pytest.approx(without["predicted"].mean(), abs=0.1)


def test_baselines(tmp_path):
    wide = PHENOTYPES.drop(TEST.index).pivot(index="line", columns="environment", values="yield")
    trial = load_trial_files(tmp_path, PHENOTYPES, CALLS)
    flat, by_line = (
        gxeflow.fit(trial, model=name, holdout=TEST).predict(cells=TEST)
        for name in ("environment_mean", "line_mean")
    )
    np.testing.assert_allclose(flat["predicted"], wide.mean()[flat["environment"]])
    elsewhere = (wide - wide.mean()).mean(axis=1).reindex(by_line["line"]).fillna(0)
    np.testing.assert_allclose(by_line["predicted"] - flat["predicted"], elsewhere, atol=1e-12)


def test_pure_noise_is_flagged(tmp_path):
    noise = PHENOTYPES.assign(**{"yield": np.random.default_rng(3).normal(size=120).round(2)})
    details = gxeflow.fit(load_trial_files(tmp_path, noise, CALLS)).details.loc[0]
    assert "at zero" in details["note"]
    assert details["heritability"] < 0.2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trait": "yeild"}, "Did you mean 'yield'"),
        ({"model": "ak", "layer": 2}, "Did you mean 'layers'"),
        ({"structure": "gx"}, "Did you mean 'gxe'"),
        ({"holdout": TEST.assign(line="L99")}, "has no line 'L99'"),
        ({"holdout": PHENOTYPES}, "only 0 training records"),
    ],
)
def test_bad_arguments(tmp_path, options, message):
    with pytest.raises(GxeflowError, match=message):
        gxeflow.fit(load_trial_files(tmp_path, PHENOTYPES, CALLS), **options)


def test_the_docstrings_example():
    assert doctest.testmod(api) == (0, 3)
