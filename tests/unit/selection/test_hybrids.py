"""Trials of hybrids, whose markers are their parents'."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
import writers
from breeding import simulate_hybrid_trial
from gxeflow.selection import hybrids

KEYS, TRUTH = simulate_hybrid_trial(0, (12, 9), 70, loci=240)
TABLE, CALLS = KEYS["phenotypes"], KEYS["markers"]
NAMED = TABLE.assign(hybrid=TABLE["female"] + " x " + TABLE["male"])


def rank_hybrids(keys=KEYS, **changes):
    return gxeflow.fit(gxeflow.load(**keys | changes), model="ak", layers=2).rank()


@pytest.mark.parametrize("model", ["gblup", "gk", "ak", "bayesb", "ann"])
def test_every_cross_is_ranked_as_its_own_calls_would_be(model):
    settings = {
        "bayesb": {"iterations": 600},
        "ann": {"units": 8, "batch": 28, "rate": 0.005, "epochs": 3},
    }
    trial = gxeflow.load(**KEYS)
    fit = gxeflow.fit(trial, model=model, **settings.get(model, {}))
    table = fit.rank().set_index("line")
    assert sorted(zip(table["parent1"], table["parent2"], strict=True)) == sorted(TRUTH.index)
    assert table["status"].value_counts().to_dict() == {"tested": 70, "untested": 38}
    assert len(fit.predict()) == 108
    means = (CALLS.loc[table["parent1"]].to_numpy() + CALLS.loc[table["parent2"]].to_numpy()) / 2
    calls = pd.DataFrame(means, table.index, CALLS.columns)[trial.markers.names]
    plain = gxeflow.load(
        phenotypes=NAMED[["hybrid", "yield"]],
        markers=calls.loc[list(trial.lines)],
        qc={"min_maf": 0},
        coding=[0, 2],
    )
    expected = (
        gxeflow.fit(plain, model=model, **settings.get(model, {}))
        .rank(candidates=calls)
        .set_index("line")
    )
    columns = ["genomic", "sd", "reliability"]
    pd.testing.assert_frame_equal(table[columns], expected.loc[table.index, columns], atol=1e-5)


def test_each_way_of_naming_parents_gives_the_same_list(tmp_path):
    expected, minimal_keys = (
        rank_hybrids(),
        {"phenotypes": NAMED[["hybrid", "yield"]], "markers": CALLS},
    )
    swapped = TABLE.copy()
    swapped.loc[::3, ["female", "male"]] = swapped.loc[::3, ["male", "female"]].to_numpy()
    dents, flints = CALLS.filter(like="D", axis=0), CALLS.filter(like="F", axis=0)
    writers.write_vcf(tmp_path / "flint.vcf", flints)
    for table in (
        rank_hybrids(minimal_keys, parents="from_names"),
        rank_hybrids(minimal_keys, parents=NAMED[["female", "hybrid", "male"]]),
        rank_hybrids(phenotypes=NAMED),
        rank_hybrids(
            phenotypes=TABLE.rename(columns={"female": "line", "male": "tester"}),
            columns={"parents": ["line", "tester"]},
        ),
        rank_hybrids(markers=[dents, flints.iloc[:, ::-1]]),
        rank_hybrids(markers=[tmp_path / "flint.vcf", dents.T]),
    ):
        pd.testing.assert_frame_equal(
            table.drop(columns="chance_top"), expected.drop(columns="chance_top")
        )
    np.testing.assert_allclose(rank_hybrids(phenotypes=swapped)["genomic"], expected["genomic"])


def test_what_is_no_hybrid_of_genotyped_parents_is_dropped_and_named():
    invalid_rows = pd.DataFrame(
        {
            "hybrid": ["H1", "Pioneer", "D1"],
            "female": ["D99", None, "D1"],
            "male": ["F99", None, "D1"],
            "yield": 10,
        }
    )
    trial = gxeflow.load(**KEYS | {"phenotypes": pd.concat([NAMED, invalid_rows])})
    assert len(trial.lines) == 70
    for text in (
        "(neither parent is genotyped): H1 (D99 and F99)",
        "no parents given): Pioneer",
        "no hybrid): D1",
    ):
        assert text in " ".join(trial.notes)


@pytest.mark.parametrize(
    ("table", "key"),
    [
        (TABLE, r"parents: \[female, male\]"),
        (NAMED, r"parents: \[female, male\]"),
        (TABLE.rename(columns={"female": "line", "male": "tester"}), r"parents: \[line, tester\]"),
        (NAMED[["hybrid", "yield"]], "parents: from_names"),
        (NAMED[["hybrid", "yield"]].replace(" x ", "/", regex=True), "parents: from_names"),
    ],
)
def test_hybrids_that_are_not_declared_get_the_key(table, key):
    with pytest.raises(gxeflow.GxeflowError, match=f"like hybrids.*{key}"):
        gxeflow.load(phenotypes=table, markers=CALLS)


def test_an_untested_parent_joins_its_pool_now_or_from_a_saved_model(tmp_path):
    table = TABLE[TABLE["male"] != "F0"]
    expected = rank_hybrids(phenotypes=table, qc={"min_maf": 0}).query("parent2 == 'F0'")
    assert sorted(expected["parent1"]) == sorted(TRUTH.index.unique("female"))
    trial = gxeflow.load(
        **KEYS | {"phenotypes": table, "markers": CALLS.drop("F0"), "qc": {"min_maf": 0}}
    )
    gxeflow.fit(trial, model="ak", layers=2).save(tmp_path / "model.npz")
    later = gxeflow.predict(tmp_path / "model.npz", CALLS.loc[["F0"]])
    assert later["line"].tolist() == expected["line"].tolist()
    np.testing.assert_allclose(later[["genomic", "sca"]], expected[["genomic", "sca"]], atol=1e-6)


def test_testers_in_both_directions_get_their_own_pools():
    crosses = [(f"D{i}", f"F{j}") for i in range(2, 12) for j in (0, 1)]
    crosses += [(f"F{i}", f"D{j}") for i in range(2, 9) for j in (0, 1)]
    table = pd.DataFrame(crosses, columns=["female", "male"]).assign(
        **{"yield": TABLE["yield"][:34]}
    )
    fixed = CALLS.copy()
    fixed.iloc[:, ::3] = 2 * CALLS.index.str.startswith("D")[:, None]
    actual = rank_hybrids(phenotypes=table, markers=fixed)
    assert sorted(zip(actual["parent1"], actual["parent2"], strict=True)) == sorted(TRUTH.index)
    assert len(rank_hybrids(diallel=True)) == 21 * 20 / 2


def test_spellings_and_merged_cells_make_no_further_hybrids():
    twice = pd.concat([TABLE, TABLE.assign(female=TABLE["female"].str.lower())])
    assert (
        rank_hybrids(phenotypes=twice, aliases="auto")["line"].tolist()
        == rank_hybrids()["line"].tolist()
    )
    merged = TABLE.sort_values("female")
    merged = merged.assign(female=merged["female"].mask(merged["female"].duplicated()))
    pd.testing.assert_frame_equal(rank_hybrids(phenotypes=merged), rank_hybrids())


def test_a_parents_missing_call_leaves_its_partners():
    incomplete_calls = CALLS.mask(np.random.default_rng(0).random(CALLS.shape) < 0.1)
    one, other = (
        table.set_index("line")["genomic"]
        for table in (rank_hybrids(markers=incomplete_calls), rank_hybrids())
    )
    assert one.corr(other) > 0.98


@pytest.mark.parametrize("sizes", [(30, 20), (36,)], ids=["pools", "diallel"])
def test_gca_and_sca_add_up_and_testers_give_the_exact_errors(sizes, monkeypatch):
    keys, truth = simulate_hybrid_trial(1, sizes)
    fit = gxeflow.fit(gxeflow.load(**keys), model="ak", structure="auto")
    table, parents = fit.rank(), fit.combining_ability().set_index("parent")
    assert len(table) == len(truth)
    assert parents["hybrids"].sum() == 400
    design = (table[["parent1", "parent2"]].to_numpy()[:, :, None] == parents.index.to_numpy()).any(
        axis=1
    )
    fitted = design @ np.linalg.lstsq(1.0 * design, table["genomic"])[0]
    np.testing.assert_allclose(table["sca"], table["genomic"] - fitted, atol=1e-9)
    np.testing.assert_allclose(design @ parents["gca"], fitted - fitted.mean(), atol=1e-9)
    monkeypatch.setattr(hybrids, "MAX_EXACT_CROSSES", 0)
    ratios = fit.combining_ability().set_index("parent")["sd"] / parents["sd"]
    assert ratios.mean() == pytest.approx(1, abs=0.07)
    assert ratios.between(0.75, 1.25).all()


def test_a_diallel_has_heterozygosity_as_a_regressor():
    trial = gxeflow.load(**simulate_hybrid_trial(1, (36,), 300)[0])
    (effect,) = gxeflow.fit(trial, diagnostics=True).diagnostics["fixed_effects"].itertuples()
    assert effect.marker == "heterozygosity"
    assert effect.effect > 3 * effect.se


def test_holding_out_parents_gives_three_kinds_of_hybrid():
    trial = gxeflow.load(**simulate_hybrid_trial(2, (40, 30), 500)[0])
    study = gxeflow.cross_validate(trial, models=["gblup"], schemes={"parents": {"repeats": 4}})
    for _, tested in study.predictions.groupby("partition"):
        trained = {p for line in set(trial.lines) - set(tested["line"]) for p in line.split(" x ")}
        counts = [len(trained.intersection(line.split(" x "))) for line in tested["line"]]
        assert counts == tested["tested_parents"].tolist()
        assert set(counts) == {0, 1, 2}
    summary = study.summary.iloc[-1]
    assert 0 < summary["pearson_no_parent"] < summary["pearson_two_parents"]


@pytest.mark.parametrize("tested_count", [12, 20])
def test_candidates_without_a_new_parent_give_the_known_parents_crosses(tested_count):
    keys = simulate_hybrid_trial(0, (5, 4), tested_count, loci=120)[0]
    fit, known_calls = gxeflow.fit(gxeflow.load(**keys)), keys["markers"][:2]
    complete_list = fit.rank()
    pd.testing.assert_frame_equal(fit.rank(known_calls), complete_list)
    pd.testing.assert_frame_equal(fit.combining_ability(known_calls), fit.combining_ability())
    expected = complete_list[complete_list["parent1"].isin(known_calls.index)]
    actual = gxeflow.predict(fit, known_calls)
    assert actual["line"].tolist() == expected["line"].tolist() != []
    np.testing.assert_allclose(actual["genomic"], expected["genomic"])
    assert set(fit.predict(known_calls)["line"]) == set(expected.query("records == 0")["line"])
