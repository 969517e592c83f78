"""Predicted crosses against simulated progeny, and plans against enumeration."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

import gxeflow
from breeding import simulate_line_trial
from gxeflow.cli import main
from gxeflow.kernels.lines import Lines
from gxeflow.selection.crosses import effects, plan, variances
from helpers import ROOT
from model_states import remove_covariance_errors

POPULATION, EFFECTS, KEYS = simulate_line_trial(0, 120)
PARENTS = [f"P{i}" for i in range(6)]


@pytest.fixture(scope="module")
def fit():
    return gxeflow.fit(gxeflow.load(**KEYS))


@pytest.mark.parametrize("progeny", ["dh", "inbred", "f2"])
def test_the_mean_and_sd_are_those_of_simulated_progenys_predictions(fit, progeny):
    rng = np.random.default_rng(1)
    for cross in fit.crosses(PARENTS[:3], progeny=progeny).itertuples():
        dosages = POPULATION.progeny(
            int(cross.parent1[1:]), int(cross.parent2[1:]), progeny, 4000, rng
        )
        values = fit.predict(POPULATION.calls(dosages, "N")).groupby("line")["genomic"].mean()
        assert cross.mean == pytest.approx(values.mean(), abs=0.05 * values.std())
        assert cross.sd_predicted == pytest.approx(values.std(), rel=0.03)


@pytest.mark.parametrize("settings", [{}, {"structure": "auto"}, {"fixed": ["M0", "M200"]}])
def test_effects_and_their_errors_give_the_models_values_and_errors(settings):
    with_large_locus = KEYS["phenotypes"].add(1.5 * KEYS["markers"]["M10"], axis=0)
    named = {"fixed_markers": settings["fixed"]} if "fixed" in settings else {}
    fit = gxeflow.fit(
        gxeflow.load(**KEYS | named | {"phenotypes": with_large_locus}),
        structure=settings.get("structure", "gxe"),
    )
    assert fit.loci.empty == ("structure" not in settings)
    model, all_lines = fit._saved, Lines(rows=np.arange(120))
    remove_covariance_errors(fit)
    marker_effects, x = (
        effects.compute_additive_effects(model, np.array([0.7, 0.3]), [])[0],
        model.panel.standardise_dosages(all_lines),
    )
    table = fit.rank(weights={"E0": 7, "E1": 3}).set_index("line").loc[list(fit.trial.lines)]
    np.testing.assert_allclose(
        marker_effects.mean + x @ marker_effects.effects, table["genomic"], atol=1e-8
    )
    errors = marker_effects.prior * (x**2).sum(axis=1) + (
        (x @ marker_effects.locus_errors.T) ** 2
    ).sum(axis=1)
    np.testing.assert_allclose(
        errors - ((x @ marker_effects.explained.T) ** 2).sum(axis=1), table["sd"] ** 2, rtol=1e-3
    )


def test_the_true_sd_is_the_mean_over_the_effects_posterior(fit, monkeypatch):
    monkeypatch.setattr(variances, "BLOCK_SIZE", 30)
    model, markers = fit._saved, fit.trial.markers
    marker_effects = effects.compute_additive_effects(model, np.full(2, 0.5), [])[0]
    squares = (
        np.outer(marker_effects.effects, marker_effects.effects)
        - marker_effects.explained.T @ marker_effects.explained
    )
    squares += marker_effects.prior * np.eye(len(squares))
    linked = np.exp(-np.abs(markers.positions[:, None] - markers.positions) / 50)
    linked *= markers.chromosomes[:, None] == markers.chromosomes
    x = dict(
        zip(
            fit.trial.lines,
            model.panel.standardise_dosages(Lines(rows=np.arange(120))),
            strict=True,
        )
    )
    for cross in fit.crosses(PARENTS).itertuples():
        half = (x[cross.parent1] - x[cross.parent2]) / 2
        assert cross.sd**2 == pytest.approx(half @ (linked * squares) @ half, rel=1e-4)
        assert cross.usefulness == pytest.approx(cross.mean + 1.755 * cross.sd, abs=1e-3)


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "ak", "structure": "auto"},
        {"model": "gk", "structure": "single"},
        {"model": "line_mean"},
    ],
)
def test_any_saved_model_gives_additive_crosses(tmp_path, settings):
    trial = gxeflow.load(**KEYS)
    gxeflow.fit(trial, **settings).save(tmp_path / "model.npz")
    expected = gxeflow.fit(trial, structure="auto", question="untested", seed=0).crosses(PARENTS)
    assert (
        main(
            [
                "crosses",
                str(tmp_path / "model.npz"),
                "-o",
                str(tmp_path / "c.csv"),
                "--parents",
                *PARENTS,
            ]
        )
        == 0
    )
    both = pd.read_csv(tmp_path / "c.csv").merge(expected, on=["parent1", "parent2"])
    assert len(both) == 15
    np.testing.assert_allclose(both["usefulness_x"], both["usefulness_y"], atol=0.02)


def test_a_model_of_format_1_gives_crosses():
    table = gxeflow.crosses(ROOT / "tests/fixtures/format1_ak.npz", 6, count=3)
    assert table["chosen"].sum() == 3
    assert table["mean"].is_unique


def test_base_pairs_are_converted_at_a_stated_rate(fit):
    physical = POPULATION.map.assign(position=lambda table: table["position"] * 4e6)
    table = gxeflow.fit(gxeflow.load(**KEYS | {"map": physical})).crosses(PARENTS, cm_per_mb=0.25)
    pd.testing.assert_frame_equal(table, fit.crosses(PARENTS), rtol=1e-5)
    assert "taken as bp, at 0.25 cM per Mb" in " ".join(table.attrs["notes"])


@pytest.mark.parametrize("positions", [lambda p: p / 100, lambda p: p.mask(p.index == 5, 9999)])
def test_a_map_that_is_not_in_centimorgans_is_asked_about(positions):
    trial = gxeflow.load(
        **KEYS | {"map": POPULATION.map.assign(position=positions(POPULATION.map["position"]))}
    )
    with pytest.raises(gxeflow.GxeflowError, match="no centimorgans"):
        gxeflow.fit(trial).crosses(PARENTS)


def test_what_is_not_valid_is_left_empty_and_reported(fit):
    unmapped = gxeflow.fit(gxeflow.load(**{k: v for k, v in KEYS.items() if k != "map"})).crosses(
        PARENTS, count=3
    )
    assert unmapped[["sd", "sd_predicted", "usefulness"]].isna().all(axis=None)
    assert sorted(unmapped["mean"]) == pytest.approx(sorted(fit.crosses(PARENTS)["mean"]))
    assert unmapped["chosen"].sum() == 3
    assert "Without a map" in unmapped.attrs["notes"][-1]
    f1 = POPULATION.calls(POPULATION.alleles[:1] + POPULATION.alleles[1:2], "H")
    table = fit.crosses([*PARENTS, "H0"], candidates=f1)
    assert table["sd"].isna().equals((table[["parent1", "parent2"]] == "H0").any(axis=1))
    assert "not inbred" in table.attrs["notes"][-1]
    tetraploid = gxeflow.fit(
        gxeflow.load(**KEYS | {"markers": 2 * KEYS["markers"], "coding": [0, 4]})
    )
    assert "polyploid" in tetraploid.crosses(PARENTS).attrs["notes"][-1]


def test_lower_is_better_and_an_index_set_the_plans_direction(fit):
    long = (
        KEYS["phenotypes"]
        .stack()
        .rename_axis(["line", "environment"])
        .rename("yield")
        .reset_index()
    )
    long["days"] = 100 - 3 * long["yield"]
    trial = gxeflow.load(phenotypes=long, markers=KEYS["markers"], map=KEYS["map"])
    expected, days = fit.crosses(20, count=5), gxeflow.fit(trial, "days")
    keys = {"count": 5, "lower_is_better": ["days"]}
    for table in days.crosses(20, **keys), days.crosses(20, index={"days": 1}, **keys):
        columns = ["parent1", "parent2", "chosen"]
        pd.testing.assert_frame_equal(table[columns], expected[columns])
    both = days.crosses(20, index={"days": 1, "yield": 1}, **keys)
    assert both["sd_predicted"].mean() == pytest.approx(
        2 * expected["sd_predicted"].mean() / fit._saved.spread, rel=1e-4
    )


@given(st.integers(0, 10_000), st.integers(1, 4), st.integers(1, 3), st.floats(-0.6, 0.6))
def test_the_plan_is_the_best_that_enumeration_finds(seed, count, uses, limit):
    pairs = np.transpose(np.triu_indices(6, 1))
    merit, kinship = np.random.default_rng(seed).normal(size=(2, 15))
    allowed = [
        merit[rows].sum()
        for rows in map(list, combinations(range(15), count))
        if np.bincount(pairs[rows].ravel()).max() <= uses and kinship[rows].mean() <= limit
    ]
    chosen = plan.Planner(pairs, merit, kinship, count, uses).maximise_merit(limit)
    assert (chosen is None and not allowed) or merit[chosen.rows].sum() == pytest.approx(
        max(allowed)
    )


@pytest.mark.parametrize("is_additive", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_fixing_pairs_by_reduced_cost_keeps_the_optimum(seed, is_additive):
    rng, pairs = np.random.default_rng(seed), np.transpose(np.triu_indices(20, 1))
    merit, kinship = rng.normal(size=(2, len(pairs)))
    merit = rng.normal(size=20)[pairs].mean(axis=1) if is_additive else merit
    uses = (pairs == np.arange(20)[:, None, None]).any(axis=2)
    expected = optimize.milp(
        -merit,
        constraints=[(uses, 0, 2), (np.ones(len(pairs)), 6, 6), (kinship, -np.inf, -6)],
        integrality=1,
        bounds=(0, 1),
        options={"mip_rel_gap": 0},
    )
    chosen = plan.Planner(pairs, merit, kinship, 6, 2).maximise_merit(-1)
    assert merit[chosen.rows].sum() == pytest.approx(-expected.fun)
    assert kinship[chosen.rows].mean() <= -1
    assert chosen.gap == 0


def test_a_timeout_gives_a_feasible_plan_and_bounds_its_loss(fit, monkeypatch):
    keys, solve = {"count": 10, "max_kinship": -0.15}, optimize.milp
    best = fit.crosses(30, **keys)
    assert "optimality gap of 0." in " ".join(best.attrs["notes"])

    def stop_at_any_plan(costs, **options):
        solution = solve(0 * costs, **options)
        return optimize.OptimizeResult(x=solution.x, fun=costs @ solution.x, status=1)

    monkeypatch.setattr(optimize, "milp", stop_at_any_plan)
    table = fit.crosses(30, **keys)
    gap = float(re.search(r"stopped after 20 s.*? gap of (\S+):", str(table.attrs["notes"]))[1])
    chosen = table.query("chosen")
    assert len(chosen) == 10
    assert chosen["kinship"].mean() <= -0.15
    assert 0 < best.query("chosen")["usefulness"].mean() - chosen["usefulness"].mean() <= 1.05 * gap


def test_a_timeout_without_a_plan_is_an_error(fit, monkeypatch):
    monkeypatch.setattr(plan, "TIMEOUT_SECONDS", 0)
    with pytest.raises(gxeflow.GxeflowError, match="no plan of 10 crosses was found within 0 s"):
        fit.crosses(30, count=10, max_kinship=-0.15)


def test_a_shortlist_of_pairs_gives_the_same_plan(fit, monkeypatch):
    complete_table = fit.crosses(70, count=10)
    monkeypatch.setattr(plan, "MAX_PAIRS", 100)
    shortlisted = fit.crosses(70, count=10)
    pd.testing.assert_frame_equal(shortlisted, complete_table)
    assert "of the 2,415 pairs were searched" in " ".join(shortlisted.attrs["notes"])
    assert "were searched" not in " ".join(complete_table.attrs["notes"])
    chosen = complete_table.query("chosen")
    assert chosen["kinship"].mean() <= complete_table["kinship"].mean()
    assert pd.concat([chosen["parent1"], chosen["parent2"]]).value_counts().max() <= 2


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"parents": ["P1", "Q1"]}, "unknown line 'Q1'"),
        ({"parents": ["P1"]}, "from 2 to"),
        ({"parents": PARENTS, "count": 10, "max_uses": 2}, "Raise `max_uses`"),
        ({"max_kinship": -5}, "the minimum is"),
        ({"progeny": "ril"}, "'dh', 'inbred', 'f2'"),
    ],
)
def test_invalid_keys_are_named(fit, keys, message):
    with pytest.raises(gxeflow.GxeflowError, match=message):
        fit.crosses(**keys)


def test_females_and_males_give_only_the_crosses_between_them(fit, tmp_path):
    females, males = PARENTS[:4], PARENTS[3:]
    table = fit.crosses(females=females, males=males, count=5)
    pairs = list(zip(table["parent1"], table["parent2"], strict=True))
    assert sorted(pairs) == [(f, m) for f in females for m in males if f != m]
    assert table["chosen"].sum() == 5
    usefulness = {
        frozenset([row.parent1, row.parent2]): row.usefulness
        for row in fit.crosses(PARENTS).itertuples()
    }
    np.testing.assert_allclose(table["usefulness"], [usefulness[frozenset(p)] for p in pairs])

    best_lines = fit.rank()["line"].tolist()
    fit.save(tmp_path / "model.npz")
    options = ["--females", "8", "--males", best_lines[-1], "--count", "4"]
    output = tmp_path / "plan.csv"
    assert main(["crosses", str(tmp_path / "model.npz"), "-o", str(output), *options]) == 0
    written = pd.read_csv(output, comment="#")
    assert set(written["parent1"]) == set(best_lines[:8])
    assert written.query("chosen")["parent2"].tolist() == [best_lines[-1]] * 4
    assert len(fit.crosses(5, males=2)) == 7  # without selfings and reciprocals
    with pytest.raises(gxeflow.GxeflowError, match=r"crosses\.males"):
        fit.crosses(males=["Absent"])
    with pytest.raises(gxeflow.GxeflowError, match="at least one line"):
        fit.crosses(males=[])


def test_a_check_among_the_plans_parents_is_named_unless_the_user_chose_it(fit):
    parent = fit.crosses(20, count=3)["parent1"][0]
    for parents, is_named in (20, True), ([parent, "P1", "P2"], False):
        result = gxeflow.select_lines(
            fit.trial,
            ranking={"checks": [parent], "model": "gblup", "structure": "gxe"},
            crosses={"parents": parents, "count": 3},
        )
        assert (f"The check {parent!r} is among the plan's" in " ".join(result.notes)) == is_named
