"""The free structures, `auto`, covariates, the pedigree and named markers, against known truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

import gxeflow
from gxeflow import GxeflowError, progress
from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.panel import Panel
from gxeflow.models.interface import Task
from gxeflow.models.mixed.blend import build_candidate_structures, compute_stacking_weights
from gxeflow.models.mixed.likelihood import fit_covariances
from gxeflow.models.mixed.settings import MixedModelSettings
from gxeflow.models.mixed.shrinkage import Shrinkage
from gxeflow.models.mixed.solvers.dispatch import create_solver
from gxeflow.models.mixed.structures import build_structure
from gxeflow.trial import Records
from helpers import (
    draw_trial,
    list_qc_rows,
    load_trial_files,
    make_small_tables,
    to_cell_matrix,
    write_files,
)
from oracle import solve_mixed_model

PENALISED_STRUCTURES = ["unstructured", "factor", "auto"]
PHENOTYPES, CALLS = make_small_tables()
OPPOSED_COVARIANCE = np.array([[1, -0.6, -0.5], [-0.6, 1, 0.8], [-0.5, 0.8, 1]])


@pytest.fixture(scope="module")
def genotypes():
    return gxeflow.load(
        simulate={"lines": 300, "markers": 300, "families": 100, "missing_calls": 0}
    )


@given(st.integers(0, 10**6), st.integers(2, 6))
def test_the_shrinkages_gradient_equals_finite_differences(seed, m):
    rng = np.random.default_rng(seed)
    root, step = rng.normal(size=(m, m + 3)), rng.normal(size=(m, m))
    covariance, step = root @ root.T / m, 1e-7 * (step + step.T)
    shrinkage = Shrinkage(rng.uniform(0.5, 2, m), 4)
    change = shrinkage.compute_penalty(covariance + step) - shrinkage.compute_penalty(
        covariance - step
    )
    assert (shrinkage.compute_gradient(covariance) * step).sum() == pytest.approx(
        change / 2, rel=1e-4
    )


@pytest.mark.parametrize("name", ["unstructured", "factor", "diagonal"])
def test_fits_reach_the_oracles_maximum(tmp_path, name):
    trial = load_trial_files(tmp_path, PHENOTYPES.sample(frac=0.85, random_state=0), CALLS)
    records = trial.traits["yield"].build_records().standardise_values()[0]
    kernel = Kernel(Panel.from_trial(trial), "gblup")
    structure = build_structure(name, records, Task(name, MixedModelSettings(factors=1), 0))

    def compute_loss(parameters):
        if (penalty := structure.compute_penalty(parameters)) == -np.inf:
            return 1e4
        model = (
            records.values,
            records.noise,
            kernel.matrix,
            *structure.compute_covariances(parameters),
        )
        return -solve_mixed_model(*model).log_likelihood - penalty

    actual = fit_covariances(create_solver(records, kernel), structure, structure.start, 1e-7)[0]
    reference = minimize(
        compute_loss, structure.start, method="SLSQP", bounds=[(b, None) for b in structure.lower]
    )
    assert actual.converged
    assert compute_loss(actual.parameters) == pytest.approx(reference.fun, abs=1e-3)


@pytest.mark.parametrize("structure", PENALISED_STRUCTURES)
def test_environments_that_disagree_are_recovered(genotypes, structure):
    residual = 0.15 + 0.15 * np.eye(3)
    trial, truth = draw_trial(
        genotypes, OPPOSED_COVARIANCE, residual, ("gblup", 0), np.random.default_rng(1), untested=0
    )
    penalised, baseline = (gxeflow.fit(trial, structure=name) for name in (structure, "gxe"))
    np.testing.assert_allclose(
        penalised.genetic_correlations["correlation"], OPPOSED_COVARIANCE.ravel(), atol=0.2
    )
    errors = [np.var(to_cell_matrix(fit.predict()) - truth) for fit in (penalised, baseline)]
    assert errors[0] < 0.85 * errors[1]
    assert (penalised.predict().eval("predicted != genomic")).any()


@pytest.mark.parametrize("structure", PENALISED_STRUCTURES)
@pytest.mark.parametrize(
    "case", ["noise", "duplicate", "sparse", "disconnected", "constant", "units"]
)
def test_hard_trials_give_a_finite_converged_fit(tmp_path, structure, case):
    table, rng = PHENOTYPES.copy(), np.random.default_rng(0)
    if case == "noise":
        table["yield"] = rng.normal(size=len(table))
    elif case == "duplicate":
        table.loc[40:79, "yield"] = table["yield"][:40].to_numpy()
    elif case == "sparse":
        table["environment"] = rng.choice([f"E{e}" for e in range(25)], len(table))
        table = table.drop_duplicates(["line", "environment"])
        table.loc[0, "environment"] = "alone"
    elif case == "disconnected":
        table = table[table.index % 40 % 3 == table.index // 40]
    elif case == "constant":
        table.loc[:39, "yield"] = 3.0
    else:
        table.loc[:39, "yield"] *= 1000
    trial = load_trial_files(tmp_path, table, CALLS, units={"E1": 1})
    fit = gxeflow.fit(trial, model="ak", structure=structure)
    assert fit.details.loc[0, "converged"]
    assert np.isfinite(fit.predict()[["predicted", "genomic", "sd"]]).all(axis=None)
    assert fit.rank()["reliability"].between(0, 1).all()


@pytest.mark.parametrize("structure", PENALISED_STRUCTURES)
def test_units_and_test_values_change_nothing(tmp_path, structure):
    test, changed = PHENOTYPES[::5], PHENOTYPES.assign(**{"yield": PHENOTYPES["yield"] * 1000 + 7})
    changed.loc[test.index, "yield"] *= -3
    first, second = (
        gxeflow.fit(
            load_trial_files(tmp_path, table, CALLS), model="ak", structure=structure, holdout=test
        ).predict()
        for table in (PHENOTYPES, changed)
    )
    np.testing.assert_allclose(first["predicted"] * 1000 + 7, second["predicted"], rtol=1e-6)


def test_auto_matches_the_simple_structure_where_that_is_true(genotypes):
    trial, _ = draw_trial(
        genotypes, 0.5 + 0.3 * np.eye(4), np.eye(4), ("gblup", 0), np.random.default_rng(2)
    )
    auto, baseline = (gxeflow.fit(trial, structure=name) for name in ("auto", "gxe"))
    assert auto.details.filter(like="weight_").sum(axis=None) == pytest.approx(1)
    assert auto.predict()["genomic"].corr(baseline.predict()["genomic"]) > 0.99


def test_stacking_finds_the_best_mixture():
    errors = np.random.default_rng(0).normal(size=(3, 20_000)) * np.array([[1], [2], [50]])
    np.testing.assert_allclose(
        compute_stacking_weights(errors, np.full(3, 0.5), np.zeros(3)), [0.8, 0.2, 0], atol=0.02
    )


def test_too_many_environments_for_unstructured_are_refused_but_auto_fits(genotypes):
    trial, _ = draw_trial(
        genotypes, 0.5 + np.eye(31) / 2, np.eye(31), ("gblup", 0), np.random.default_rng(3), 0.85
    )
    with pytest.raises(GxeflowError, match="at most 30 environments"):
        gxeflow.fit(trial, structure="unstructured")
    assert "weight_factor" in gxeflow.fit(trial, structure="auto").details


def test_more_environments_than_lines_give_calibrated_errors_and_no_false_loci():
    rng, count = np.random.default_rng(5), 160
    loadings = 0.3 * rng.normal(size=(count, 2))
    genetic = 0.3 + loadings @ loadings.T + 0.15 * np.eye(count)
    lines = gxeflow.load(simulate={"lines": 30, "markers": 200})
    trial, truth = draw_trial(lines, genetic, 0.6 * np.eye(count), ("ak", 2), rng, 0, 0)
    fit = gxeflow.fit(trial, model="ak", structure="auto")
    predictions = fit.predict()
    z_scores = (to_cell_matrix(predictions) - 5 - truth) / to_cell_matrix(predictions, "sd")
    assert 0.9 < (np.abs(z_scores) < 1.96).mean() < 0.99
    assert fit.details.loc[0, "loci"] < 2


def test_covariates_predict_an_unseen_environment_as_the_oracle_does(genotypes):
    rng = np.random.default_rng(4)
    weather = rng.normal(size=(6, 2))
    similarity = weather @ weather.T / 2
    small = gxeflow.load(simulate={"lines": 80, "markers": 200})
    trial, truth = draw_trial(
        small, 0.2 + similarity + 0.05 * np.eye(6), np.eye(6) / 3, ("gblup", 0), rng
    )
    trial = replace(trial, similarity=similarity)
    unseen = pd.DataFrame({"line": small.lines, "environment": "E6"})
    fit = gxeflow.fit(trial, structure="covariates", holdout=unseen)
    main, covariate_variance, gxe_variance, error = fit.details.filter(like="var_").iloc[0]
    values = trial.traits["yield"].means.copy()
    values[5] = [0] + [np.nan] * 79  # one record only fixes its mean
    kernel = Kernel(Panel.from_trial(trial), "gblup").matrix
    genetic = main + covariate_variance * similarity + gxe_variance * np.eye(6)
    expected = solve_mixed_model(
        values, np.zeros((6, 80)), kernel, genetic, error * np.eye(6)
    ).values[5]
    actual, baseline = (
        to_cell_matrix(f.predict())[5] for f in (fit, gxeflow.fit(trial, holdout=unseen))
    )
    np.testing.assert_allclose(actual - actual.mean(), expected - expected.mean(), atol=1e-7)
    assert np.var(actual - truth[5]) < np.var(baseline - truth[5])


def test_covariates_are_read_by_name_and_standardised(tmp_path):
    weather = "Env;site;rain;heat;flat\nE3;a;300;1,5;1\nE9;a;0;0;1\nE1;b;100;NA;1\nE2;c;200;2,5;1\n"
    trial = load_trial_files(
        tmp_path, PHENOTYPES, CALLS, **write_files(tmp_path, covariates=weather)
    )
    scaled = np.sqrt(1.5) * np.array([[-1, 0, 1], [0, 1, -1]])
    np.testing.assert_allclose(trial.similarity, scaled.T @ scaled / 2, atol=1e-12)
    for text, message in (
        (weather.replace("E2", "e-2"), "'e-2' and 'E2' differ only in spelling"),
        (weather.replace("E", "F"), "rows for 0 of the environments"),
        (weather.replace("E9", "E1"), "several rows"),
        (weather.replace("200", "2 mm"), "row 5, column 'rain'"),
    ):
        with pytest.raises(GxeflowError, match=message):
            load_trial_files(tmp_path, PHENOTYPES, CALLS, **write_files(tmp_path, covariates=text))
    with pytest.raises(GxeflowError, match="no `covariates`"):
        gxeflow.fit(load_trial_files(tmp_path, PHENOTYPES, CALLS), structure="covariates")


@pytest.mark.parametrize(("family_sd", "weight_range"), [(0, (0, 0.1)), (2, (0.5, 1))])
def test_the_likelihood_weighs_the_pedigree(tmp_path, family_sd, weight_range):
    phenotypes, calls = make_small_tables(lines=120)
    families = np.arange(120) // 6
    phenotypes["yield"] += np.tile(
        family_sd * np.random.default_rng(0).normal(size=20)[families], 3
    )
    matrix = pd.DataFrame(
        0.9 * (families[:, None] == families) + 0.1 * np.eye(120), calls.index, calls.index
    )
    pedigree = write_files(tmp_path, pedigree=matrix.iloc[:0:-1, :0:-1])
    phenotypes = phenotypes[phenotypes.line != "L120"]
    trial = load_trial_files(tmp_path, phenotypes, calls.drop("L120"), **pedigree)
    assert ("line", "L1", "flagged", "not in the pedigree") in list_qc_rows(trial.findings)
    fit = gxeflow.fit(trial)
    assert weight_range[0] <= fit.details.loc[0, "pedigree_weight"] <= weight_range[1]
    # A candidate that the pedigree knows gets the value that it would get inside the trial.
    inside = gxeflow.fit(load_trial_files(tmp_path, phenotypes, calls, **pedigree))
    outside = fit.predict(markers=write_files(tmp_path, new=calls[-2:])["new"])
    np.testing.assert_allclose(to_cell_matrix(outside)[:, 0], to_cell_matrix(fit.predict())[:, -1])
    np.testing.assert_allclose(
        to_cell_matrix(outside)[:, 1], to_cell_matrix(inside.predict())[:, -1], atol=0.05
    )


def test_a_named_marker_survives_the_frequency_filter_and_is_not_shrunk(tmp_path):
    phenotypes, calls = make_small_tables(lines=100)
    calls["Rht"] = calls["copy"] = 2 * (np.arange(100) < 3)
    phenotypes["yield"] += np.tile(calls["Rht"], 3) * 4
    assert "Rht" not in load_trial_files(tmp_path, phenotypes, calls).markers.names
    fit = gxeflow.fit(
        load_trial_files(tmp_path, phenotypes, calls, fixed_markers="Rht"), diagnostics=True
    )
    effect = fit.diagnostics["fixed_effects"].iloc[0]
    assert effect["marker"] == "Rht"
    assert abs(effect["effect"] - 4) < 2 * effect["se"] < 0.8
    assert set(fit.rank()["line"][:3]) == {"L1", "L2", "L3"}
    once, twice = (
        gxeflow.fit(
            load_trial_files(tmp_path, phenotypes, calls, fixed_markers=names, qc={"min_maf": 0})
        )
        for names in (["Rht"], ["Rht", "copy"])
    )
    np.testing.assert_allclose(twice.predict()["genomic"], once.predict()["genomic"])
    with pytest.raises(GxeflowError, match="Did you mean 'Rht'"):
        load_trial_files(tmp_path, phenotypes, calls, fixed_markers="Rht1")


@pytest.mark.parametrize(
    ("environments", "lines", "expected"),
    [
        (4, 5, ["unstructured", "factor", "gxe", "diagonal"]),
        (150, 3, ["gxe"]),
        (12, 900, ["factor", "unstructured"]),
        (20, 20, ["two_factors", "gxe", "diagonal"]),
        (20, 30, ["factor", "two_factors", "gxe", "diagonal"]),
        (60, 30, ["factor", "two_factors", "gxe"]),
        (100, 30, ["factor", "gxe"]),
        (200, 30, ["two_factors", "gxe"]),
        (20, 90, ["factor", "two_factors", "unstructured", "gxe", "diagonal"]),
    ],
)
def test_auto_fits_no_more_parameters_than_the_records_support(environments, lines, expected):
    values = np.random.default_rng(0).normal(size=(environments, lines))
    task = Task("auto", MixedModelSettings(factors="auto"), 0)
    assert list(build_candidate_structures(Records(values, 0 * values), task)) == expected


def test_a_long_fit_reports_to_its_log(monkeypatch, capsys):
    clock = iter(range(10**6))
    monkeypatch.setattr(progress, "to_log", True)
    monkeypatch.setattr(progress, "monotonic", lambda: next(clock))
    gxeflow.fit(gxeflow.load(simulate={"lines": 30, "markers": 50}), structure="unstructured")
    assert "REML with 20 parameters: log-likelihood" in capsys.readouterr().out
