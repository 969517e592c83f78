"""Named targets, stability, culling limits and checks."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
from breeding import simulate_hybrid_trial
from gxeflow.cli import main
from gxeflow.storage.result_tables import read_table
from helpers import make_small_tables


@pytest.fixture(scope="module")
def trial():
    table, calls = make_small_tables(lines=50, environments=4)
    table["height"] = np.random.default_rng(0).normal(90 + 4 * table["yield"], 1)
    rain = pd.DataFrame({"environment": ["E1", "E2", "E3", "E4"], "rain": [200, 500, 300, 450]})
    return gxeflow.load(
        phenotypes=table, markers=calls, covariates=rain, traits=["yield", "height"]
    )


@pytest.fixture(scope="module")
def fit(trial):
    return gxeflow.fit(trial, "yield")


def test_each_target_equals_a_list_with_its_weights(fit):
    targets = {
        "north": ["E2", "E4"],
        "dry": {"covariate": "rain", "max": 300},
        "home": {"E1": 3, "E2": 1},
    }
    table = fit.rank(targets=targets).set_index("line")
    weights = {"north": {"E2": 1, "E4": 1}, "dry": {"E1": 1, "E3": 1}, "home": targets["home"]}
    for name, target_weights in weights.items():
        expected = fit.rank(weights=target_weights).set_index("line").loc[table.index]
        np.testing.assert_allclose(table[f"target_{name}"], expected["genomic"])
        assert table[f"rank_{name}"].tolist() == expected["rank"].tolist()


def test_instability_is_the_root_of_the_ecovalence_per_environment(fit):
    table = fit.rank()
    values = table.filter(regex="^genomic_").to_numpy()
    interactions = values - values.mean(axis=0) - values.mean(axis=1)[:, None] + values.mean()
    np.testing.assert_allclose(
        table["instability"], np.sqrt((interactions**2).mean(axis=1)), atol=1e-6
    )


def test_limits_cull_all_but_checks_and_keep_the_order(trial, fit):
    heights = gxeflow.fit(trial, "height").rank().set_index("line")["genomic"]
    check, limit = heights.idxmax(), heights.quantile(0.7)
    table = fit.rank(limits={"height": {"max": limit}}, checks=[check])
    ranked = table.dropna(subset="rank")
    assert ranked.set_index("line")["culled"][check].startswith("height over")
    assert set(ranked["line"]) == {check, *heights.index[heights <= limit]}
    assert ranked["rank"].tolist() == list(range(1, 37))
    assert ranked["genomic"].is_monotonic_decreasing
    assert table["rank"][36:].isna().all()
    assert table["culled"][36:].str.startswith("height over").all()


def test_an_index_responds_as_the_lines_that_are_left(trial, fit):
    limit = gxeflow.fit(trial, "height").rank()["genomic"].median()
    table = fit.rank(index={"yield": 1}, limits={"height": {"max": limit}}, top=5)
    assert (table["culled"] != "").sum() == 25
    values = table["genomic_yield"]
    assert table.attrs["response"][0]["response"] == pytest.approx(
        values[:5].mean() - values.mean()
    )
    assert sum(" culled by " in note for note in table.attrs["notes"]) == 1


def test_chances_and_targets_count_only_the_lines_that_are_left(trial, fit):
    limit = gxeflow.fit(trial, "height").rank()["genomic"].median()
    table = fit.rank(limits={"height": {"max": limit}}, targets={"north": ["E1"]}, top=5)
    ranked = table["culled"] == ""
    assert table["chance_top"][ranked].sum() == pytest.approx(5)
    assert sorted(table["rank_north"][ranked]) == list(range(1, 26))
    assert table.loc[~ranked, ["chance_top", "rank_north"]].isna().all(axis=None)


def test_crosses_keep_within_the_limits_from_python_and_saved_models(trial, fit, tmp_path):
    heights = gxeflow.fit(trial, "height")
    values = heights.rank().set_index("line")["genomic"]
    limits = {"height": {"max": round(values.median(), 3)}}
    table = fit.crosses(10, count=3, limits=limits)
    assert {*table["parent1"], *table["parent2"]} <= set(values.index[values <= values.median()])
    assert values[fit.crosses(10, count=3)["parent1"]].max() > values.median()
    models = [str(tmp_path / name) for name in ("yield.npz", "height.npz")]
    fit.save(models[0]), heights.save(models[1])
    options = ["--parents", "10", "--count", "3", "--max", f"height={limits['height']['max']}"]
    options += ["--max", "yield=1000"]
    assert main(["crosses", *models, *options, "-o", str(tmp_path / "plan.csv")]) == 0
    pd.testing.assert_frame_equal(read_table(tmp_path / "plan.csv"), table, atol=1e-4)
    named = fit.crosses([values.idxmax(), values.idxmin()], limits=limits)
    assert f"{values.idxmax()!r} lies outside the limits" in named.attrs["notes"][-1]


def test_a_target_says_what_it_leaves_out_or_lacks():
    table, calls = make_small_tables(lines=30, environments=4)
    table["height"] = table["yield"].sample(frac=1, random_state=0).to_numpy()
    table.loc[table["environment"] == "E4", "yield"] = np.nan
    rain = pd.DataFrame({"environment": ["E1", "E2", "E3", "E4"], "rain": [2, None, 3, 9]})
    fit = gxeflow.fit(gxeflow.load(phenotypes=table, markers=calls, covariates=rain), "yield")
    warnings = fit.rank(targets={"wet": {"covariate": "rain", "min": 5}}).attrs["data_notes"]
    assert "leaves out 'E2', whose rain is missing" in warnings[0]
    assert "No environment of the target wet has records of yield" in warnings[1]


@pytest.mark.parametrize("replicated", [False, True])
def test_a_sampler_values_an_ungenotyped_check_by_its_records(replicated, tmp_path):
    table, calls = make_small_tables(lines=40, environments=4)
    means = table.groupby("environment")["yield"].mean()
    check = (means[:3] + np.array([0.5, 1, 1.5])).reset_index().assign(line="Pioneer")
    check.loc[1, "line"] = "PIONEER"
    table = pd.concat([table, check])
    if replicated:
        errors = np.random.default_rng(0).normal(0, 0.3, len(table))
        table = pd.concat(
            table.assign(rep=rep, **{"yield": table["yield"] + sign * errors})
            for rep, sign in ((1, 1), (2, -1))
        )
    table["height"] = np.random.default_rng(1).normal(90, 3, len(table))
    trial = gxeflow.load(phenotypes=table, markers=calls)
    fit = gxeflow.fit(trial, "yield", "brr", "main", iterations=100, burn_in=20)
    ranking = fit.rank(checks=["Pioneer"])
    assert "ungenotyped_lines_not_ranked" in [f["code"] for f in ranking.attrs["findings"]]
    crosses = fit.crosses(4, count=1)
    assert "ungenotyped_lines_not_crossed" in [f["code"] for f in crosses.attrs["findings"]]
    assert "Pioneer" not in set(ranking["line"])
    assert ranking["vs_Pioneer"].mean() == pytest.approx(-1, abs=0.03)
    assert any("own records, in 3 of 4 environments" in note for note in ranking.attrs["notes"])
    index = fit.rank(checks=["Pioneer"], index={"yield": 1})
    np.testing.assert_allclose(
        index["vs_Pioneer"] / index["genomic"].std(),
        ranking["vs_Pioneer"] / ranking["genomic"].std(),
    )
    fit.save(tmp_path / "model.npz", checks=["Pioneer"])
    reloaded = gxeflow.predict(tmp_path / "model.npz", calls)
    np.testing.assert_allclose(reloaded["vs_Pioneer"], ranking["vs_Pioneer"], atol=1e-6)


def test_an_error_among_the_means_of_a_check_without_genotypes_is_reported():
    table, calls = make_small_tables(lines=40, environments=4)
    check = table.query("line == 'L1'").assign(line="Pioneer", **{"yield": [5.1, 620, 7.3, 8.2]})
    trial = gxeflow.load(phenotypes=pd.concat([table, check]), markers=calls)
    assert any("as errors: Pioneer in E2" in note for note in trial.notes)


def test_commercial_hybrids_with_a_placeholder_for_parents_stay_apart():
    keys = simulate_hybrid_trial(0, (10, 8), 50, 120)[0]
    checks = pd.DataFrame({"hybrid": ["P1", "DK6"], "yield": [11.0, 9.5]})
    table = keys["phenotypes"].assign(hybrid=lambda t: t["female"] + " x " + t["male"])
    table = pd.concat([table, checks.assign(female="unknown", male="unknown")])
    ranking = gxeflow.fit(gxeflow.load(**keys | {"phenotypes": table})).rank(checks=["P1", "DK6"])
    np.testing.assert_allclose(ranking["genomic"] - ranking["vs_P1"], 11)
    np.testing.assert_allclose(ranking["genomic"] - ranking["vs_DK6"], 9.5)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"targets": {"a": ["E9"]}}, "E9"),
        ({"targets": {"a": {"covariate": "rian", "max": 1}}}, "rain"),
        ({"targets": {"a": {"covariate": "rain", "max": 1}}}, "runs from 200 to 500"),
        ({"targets": {"a": {"E1": 0}}}, "above zero"),
        ({"limits": {"hieght": {"max": 1}}}, "height"),
        ({"limits": {"height": {"max": 1}}, "checks": ["L1"]}, "cull every line.*height runs from"),
        ({"limits": {"height": 100}}, "min, max or both"),
    ],
)
def test_invalid_keys_are_named(fit, keys, message):
    with pytest.raises(gxeflow.GxeflowError, match=message):
        fit.rank(**keys)
