"""Large loci: the posterior against dense references, and their use in fits and rankings."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

import gxeflow
import oracle
from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.models.mixed.loci.effects import Loci
from gxeflow.models.mixed.loci.single_effects import Prior, fit_single_effects
from gxeflow.models.mixed.solution import Solution
from gxeflow.models.mixed.solvers import dispatch as routing
from gxeflow.trial import Trait
from helpers import draw_trial, make_small_tables, to_cell_matrix
from model_states import predict_with_errors

GENETIC, RESIDUAL = 0.1 + 0.1 * np.eye(3), 0.4 * np.eye(3)
DEFAULT = {"model": "ak", "structure": "auto"}
LOCUS, EFFECTS = 70, np.array([0.9, 0.5, -0.3])  # per copy


@pytest.fixture(scope="module")
def locus_trial():
    """A trial with one large locus, and its genetic values."""
    genotypes = gxeflow.load(simulate={"lines": 200, "markers": 300, "missing_calls": 0})
    trial, truth = draw_trial(genotypes, GENETIC, RESIDUAL, ("gblup",), np.random.default_rng(0))
    added = np.outer(EFFECTS, trial.markers.dosages[:, LOCUS])
    trait = trial.traits["yield"]
    return replace(
        trial, traits={"yield": replace(trait, means=trait.means + added)}
    ), truth + added


def tabulate_calls(trial):
    return pd.DataFrame(
        trial.markers.dosages, pd.Index(trial.lines, name="line"), trial.markers.names
    )


def test_one_effect_has_the_exact_posterior():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(30, 4, 2)), rng.normal(size=30)
    y += x[:, 1] @ [0.5, -0.4]
    prior = Prior(
        np.linalg.cholesky([[[1, 0.9], [0.9, 1]], np.eye(2)]),
        np.array([0.1, 0.5]),
        np.full((2, 2), 0.25),
    )
    posterior = fit_single_effects(
        np.tensordot(y, x, 1),
        np.tensordot(x, x, (0, 0)),
        np.full(4, 0.1),
        prior,
        (3, 2),
        np.zeros((1, 4, 2)),
    )
    odds, means = np.zeros(4), np.zeros((4, 2))
    for j, k, v in np.ndindex(4, 2, 2):
        covariance = prior.variances[v] * prior.pattern_roots[k] @ prior.pattern_roots[k].T
        total = x[:, j] @ covariance @ x[:, j].T + np.eye(30)
        weight = multivariate_normal(cov=total).pdf(y) / multivariate_normal(cov=np.eye(30)).pdf(y)
        weight *= 0.25 * 0.1 * 3 / 2
        odds[j] += weight
        means[j] += weight * covariance @ x[:, j].T @ np.linalg.solve(total, y)
    np.testing.assert_allclose(posterior.inclusion_probabilities[0], odds / (1 + odds.sum()))
    np.testing.assert_allclose(posterior.means[0], means / (1 + odds.sum()))


@pytest.mark.parametrize("solver", ["dense", "grid", "narrow"])
def test_uncertain_effects_enter_values_errors_and_likelihood_as_in_a_dense_model(
    locus_trial, solver
):
    trial, rng = locus_trial[0], np.random.default_rng(1)
    panel, all_lines = (
        Panel(trial.markers.calls, fixed_marker_indices=np.array([9])),
        Lines(rows=np.arange(200)),
    )
    records, kernel = trial.traits["yield"].build_records(), Kernel(panel, "gblup")
    effects, errors = rng.normal(size=(1, 2, 3)), rng.normal(size=(2, 2, 3)) / 5
    loci = Loci(np.array([5, LOCUS]), effects, errors, np.ones(2), np.ones((1, 2)), effects)
    solution = Solution(
        routing.create_solver(records, kernel, solver).condition_on_loci(loci), GENETIC, RESIDUAL
    )
    values, variances = predict_with_errors(
        solution, all_lines, np.eye(3), np.ones((3, 200), bool), means=True
    )

    def solve_dense_model(change):
        offset = (effects[0] + change).T @ panel.standardise_dosages(all_lines, loci.markers).T
        result = oracle.solve_mixed_model(
            records.values - offset, records.noise, kernel.matrix, GENETIC, RESIDUAL, panel.fixed
        )
        return result._replace(values=result.values + offset)

    centre = solve_dense_model(0)
    points = [solve_dense_model(sign * np.sqrt(2) * e) for e in errors for sign in (-1, 1)]
    np.testing.assert_allclose(values, centre.values, atol=1e-8)
    expected = centre.errors + np.var([point.values for point in points], axis=0)
    np.testing.assert_allclose(variances, expected, atol=1e-8)
    assert solution.log_likelihood == pytest.approx(np.mean([p.log_likelihood for p in points]))


@pytest.mark.parametrize("iterative", [False, True])
@pytest.mark.parametrize("structure", ["single", "main", "gxe", "unstructured", "factor", "auto"])
def test_the_locus_is_found_under_every_structure_and_solver(
    locus_trial, structure, iterative, monkeypatch
):
    trial, truth = locus_trial
    if iterative:
        monkeypatch.setattr(routing, "MAX_DIRECT_OPERATIONS", 0)
    fits = [gxeflow.fit(trial, structure=structure, loci=loci) for loci in ("auto", 0)]
    top_locus = fits[0].loci.iloc[0]
    assert trial.markers.names[LOCUS] in [top_locus["marker"], *top_locus["other_markers"].split()]
    assert top_locus["probability"] > 0.9
    assert fits[1].loci.empty
    with_loci, without = (
        np.var(to_cell_matrix(fit.predict()) - truth, axis=1).mean() for fit in fits
    )
    assert with_loci < without


def test_effects_are_per_copy_in_the_traits_units_and_differ_by_environment(locus_trial):
    trial = locus_trial[0]
    top_locus = gxeflow.fit(trial, **DEFAULT).loci.iloc[0]
    np.testing.assert_allclose(top_locus.filter(like="effect_").astype(float), EFFECTS, atol=0.2)
    trait = trial.traits["yield"]
    scaled = replace(trial, traits={"yield": replace(trait, means=7 + 1000 * trait.means)})
    assert gxeflow.fit(scaled, **DEFAULT).loci["effect"][0] == pytest.approx(
        1000 * top_locus["effect"]
    )


def test_a_locus_among_few_markers_is_not_absorbed_by_the_kernel():
    detected_markers = []
    for seed in range(6):
        phenotypes, calls = make_small_tables(lines=90, markers=30, seed=seed)
        rng, locus = np.random.default_rng(seed), np.tile(calls["M4"], 3)
        small = np.tile(calls.iloc[:, 10:] @ rng.normal(size=20), 3)
        phenotypes["yield"] = 5 + 0.9 * locus + 0.1 * small + rng.normal(size=270)
        loci = gxeflow.fit(gxeflow.load(phenotypes=phenotypes, markers=calls), **DEFAULT).loci
        detected_markers.append(list(loci.query("probability > 0.9")["marker"]))
    assert detected_markers.count(["M4"]) >= 5


def test_only_auto_searches_for_loci_by_default(locus_trial):
    assert "loci" not in gxeflow.fit(locus_trial[0], model="ak", structure="gxe").details
    assert gxeflow.fit(locus_trial[0], **DEFAULT).details.loc[0, "loci"] > 0.9


def test_copies_of_a_marker_are_one_locus(locus_trial):
    trial = locus_trial[0]
    copied = trial.markers.select_calls(np.arange(200), np.arange(len(trial.markers.names)))
    calls = copied.calls.copy(order="F")
    calls[:, LOCUS + 1], calls[:, LOCUS + 2] = calls[:, LOCUS], 2 - calls[:, LOCUS]
    loci = gxeflow.fit(replace(trial, markers=replace(copied, calls=calls)), **DEFAULT).loci
    (locus,) = loci.query("probability > 0.5").itertuples()
    assert set(copied.names[LOCUS : LOCUS + 3]) <= {locus.marker, *locus.other_markers.split()}


def test_no_held_out_value_reaches_the_loci(locus_trial):
    trial = locus_trial[0]
    trait, held_out = trial.traits["yield"], np.arange(200) % 4 == 0
    other = Trait(
        np.where(held_out, -5 * trait.means, trait.means), *list(vars(trait).values())[1:]
    )
    holdout = trial.records[trial.records["line"].isin(np.array(trial.lines)[held_out])]
    first, second = (
        gxeflow.fit(t, holdout=holdout[["line", "environment"]], **DEFAULT).loci
        for t in (trial, replace(trial, traits={"yield": other}))
    )
    pd.testing.assert_frame_equal(first, second)


def test_a_saved_model_keeps_its_loci_for_candidates_even_without_their_marker(
    locus_trial, tmp_path
):
    trial, truth = locus_trial
    fit = gxeflow.fit(trial, **DEFAULT)
    fit.save(tmp_path / "model.npz")
    saved = gxeflow.load_model(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(saved.loci, fit.loci)
    is_untested = ~trial.traits["yield"].observed.any(axis=0)
    calls = tabulate_calls(trial)[is_untested].rename(index="new {}".format)
    full_prediction, partial_prediction = (
        gxeflow.predict(saved, table).set_index("line").loc[calls.index]
        for table in (calls, calls.iloc[:, 1::2])
    )
    ranking = fit.rank().set_index("line").loc[np.array(trial.lines)[is_untested]]
    np.testing.assert_allclose(
        full_prediction[["genomic", "sd"]], ranking[["genomic", "sd"]], atol=1e-8
    )
    without = gxeflow.predict(gxeflow.fit(trial, **DEFAULT, loci=0), calls.iloc[:, 1::2])
    true = pd.Series(truth.mean(axis=0)[is_untested], calls.index)
    assert (
        partial_prediction["genomic"].corr(true)
        > without.set_index("line")["genomic"].corr(true) - 0.02
    )
    assert (partial_prediction["sd"] > full_prediction["sd"]).mean() > 0.9
    assert np.std((partial_prediction["genomic"] - 5 - true) / partial_prediction["sd"]) < 1.3

    calls.iloc[0, LOCUS] = np.nan
    assert (
        gxeflow.predict(saved, calls).set_index("line")["sd"][calls.index[0]]
        > 1.1 * full_prediction["sd"].iloc[0]
    )


def test_a_failed_assay_at_the_locus_is_filled_from_linked_markers_and_named():
    genotypes = gxeflow.load(simulate={"lines": 250, "markers": 1500, "missing_calls": 0})
    trial, truth = draw_trial(genotypes, GENETIC, RESIDUAL, ("gblup",), np.random.default_rng(0))
    added, trait = 1.5 * trial.markers.dosages[:, LOCUS], trial.traits["yield"]
    trial = replace(trial, traits={"yield": replace(trait, means=trait.means + added)})
    is_untested = ~trait.observed.any(axis=0)
    true = pd.Series(
        (truth.mean(axis=0) + added)[is_untested], [f"new {i}" for i in range(is_untested.sum())]
    )
    fits = [gxeflow.fit(trial, **DEFAULT, loci=choice) for choice in (True, False)]
    calls = (
        tabulate_calls(trial)[is_untested]
        .set_axis(true.index)
        .drop(columns=fits[0].loci["marker"][0])
    )
    tables = [gxeflow.predict(fit, calls) for fit in fits]
    with_loci, without = (table.set_index("line")["genomic"].corr(true) for table in tables)
    assert with_loci > without
    assert "Most candidates have no call at" in " ".join(tables[0].attrs["notes"])


def test_with_a_kinship_the_ranking_notes_that_it_has_no_loci(locus_trial):
    trial = replace(
        locus_trial[0], markers=None, kinship=Panel.from_trial(locus_trial[0]).relationship
    )
    fit = gxeflow.fit(trial, **DEFAULT)
    assert fit.loci.empty
    assert "A kinship cannot show large loci" in " ".join(fit.rank().attrs["notes"])
