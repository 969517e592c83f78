"""Hybrids whose parents have a kinship, a pedigree or nothing in place of markers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar

import gxeflow
from breeding import simulate_hybrid_trial
from gxeflow.config.ranking import ListConfig
from gxeflow.data.parent_regression import regress_on_pedigree
from gxeflow.selection.ranking import rank_lines
from oracle import solve_mixed_model

KEYS, TRUTH = simulate_hybrid_trial(0, (12, 9), 70, loci=240)
TABLE, CALLS = KEYS["phenotypes"], KEYS["markers"]
UNMARKED_KEYS = {key: KEYS[key] for key in ("phenotypes", "columns")}
NAMED = TABLE.assign(hybrid=TABLE["female"] + " x " + TABLE["male"])[["hybrid", "yield"]]
# The incidence of parents in all crosses, (108, 21).
INCIDENCE = pd.get_dummies(TRUTH.index.to_frame(), "", "", dtype=float)[CALLS.index]
FAMILIES = (CALLS.index.str[0] + "_" + (np.arange(21) % 3).astype(str)).to_numpy()
PEDIGREE = pd.DataFrame({"line": CALLS.index, "mother": FAMILIES + "a", "father": FAMILIES + "b"})
# Inbred full sibs have a relationship of 1, and a diagonal of 2.
RELATIONSHIPS = np.equal.outer(FAMILIES, FAMILIES) + np.eye(21)


def rank_crosses(keys, **settings):
    table = gxeflow.fit(gxeflow.load(**keys), **settings).rank()
    return table.set_index(["parent1", "parent2"]).loc[TRUTH.index]


def simulate_full_sibs():
    """Return calls that agree with `PEDIGREE`, from two rows of `CALLS` for each family."""
    founders = CALLS.groupby(FAMILIES)
    is_maternal = np.random.default_rng(0).random(CALLS.shape) < 0.5
    return founders.transform("first").where(is_maternal, founders.transform("last"))


def solve_dense_model(kernel):
    """Return the REML BLUPs of all crosses, whose covariance is proportional to `kernel`."""
    values = TABLE.set_index(["female", "male"])["yield"].reindex(TRUTH.index).to_numpy()[None]
    kernel = np.asarray(kernel) / np.diag(kernel).mean()

    def solve(log_ratio, scale):
        variances = scale * np.exp([[log_ratio]]), np.array([[scale]])
        return solve_mixed_model(values, np.zeros(values.shape), kernel, *variances)

    def compute_deviance(log_ratio):
        # The log-likelihood is c − (d log s + q / s) / 2 in the scale s.
        degrees = len(TABLE) - 1
        difference = solve(log_ratio, 2.0).log_likelihood - solve(log_ratio, 1.0).log_likelihood
        return -solve(log_ratio, (4 * difference + 2 * degrees * np.log(2)) / degrees)[0]

    optimum = minimize_scalar(compute_deviance, bounds=(-4, 4), options={"xatol": 1e-3})
    return solve(optimum.x, 1.0).values[0]


def test_hybrids_without_markers_equal_a_dense_model_of_gca_and_sca():
    shared_counts = (INCIDENCE @ INCIDENCE.T).to_numpy()
    additive = rank_crosses(UNMARKED_KEYS, model="gblup")
    np.testing.assert_allclose(additive["genomic"], solve_dense_model(shared_counts), atol=5e-3)
    # Most pairs share no parent, so the kernel is 1, r or r² for 2, 1 or 0 shared parents.
    r = np.exp(-1 / 2)
    kernel = (r - r**2) * shared_counts + (1 - r) ** 2 * np.eye(len(TRUTH))
    actual = rank_crosses(UNMARKED_KEYS, model="gk", bandwidth=1)
    np.testing.assert_allclose(actual["genomic"], solve_dense_model(kernel), atol=5e-3)
    assert actual["status"].value_counts().to_dict() == {"tested": 70, "untested": 38}
    assert set(actual["relationship_source"]) == {"pedigree"}


def test_a_pedigree_of_parents_equals_a_dense_model():
    keys = UNMARKED_KEYS | {"pedigree": PEDIGREE}
    actual = rank_crosses(keys, model="gblup")
    expected = solve_dense_model(INCIDENCE.to_numpy() @ RELATIONSHIPS @ INCIDENCE.T.to_numpy())
    np.testing.assert_allclose(actual["genomic"], expected, atol=5e-3)


@pytest.mark.parametrize("genotypes", ["markers", "marker_files", "kinship"])
def test_markers_and_a_pedigree_of_parents_equal_a_dense_single_step(genotypes, tmp_path):
    is_known = ~CALLS.index.isin(["D0", "D3", "D4", "F1", "F2"])
    calls, pools = simulate_full_sibs()[is_known], CALLS.index.str[0].to_numpy()
    # Condition a Gaussian in which each pool's mean has a diffuse prior.
    pedigree = RELATIONSHIPS + 0.02 * np.eye(21)
    prior = pedigree + 1e7 * np.equal.outer(pools, pools)
    regression = prior[:, is_known] @ np.linalg.inv(prior[np.ix_(is_known, is_known)])
    residuals = np.eye(21) - regression @ np.eye(21)[is_known]
    conditional = residuals @ pedigree @ residuals.T
    keys = UNMARKED_KEYS | {"pedigree": PEDIGREE}
    if genotypes == "kinship":
        keys["kinship"] = calls.T.cov()
        kinship = keys["kinship"].to_numpy()
    else:
        files = [calls.filter(like=pool, axis=0) for pool in "DF"]
        keys["markers"] = calls if genotypes == "markers" else files
        calls = calls[gxeflow.load(**keys).markers.names]
        expected_calls = pd.DataFrame(regression @ calls.to_numpy(), CALLS.index)
        hybrids = sum(expected_calls.loc[TABLE[side]].to_numpy() for side in ("female", "male")) / 2
        x = (calls.to_numpy() - hybrids.mean(axis=0)) / hybrids.std(axis=0)
        kinship = x @ x.T
    is_same_pool = np.equal.outer(pools[is_known], pools[is_known])
    centring = np.eye(16) - is_same_pool / is_same_pool.sum(axis=0)
    scale = np.trace(centring @ kinship) / np.trace(centring @ pedigree[np.ix_(is_known, is_known)])
    single_step = regression @ kinship @ regression.T + scale * conditional
    expected = solve_dense_model(INCIDENCE.to_numpy() @ single_step @ INCIDENCE.T.to_numpy())

    trial = gxeflow.load(**keys)
    assert "through the pedigree (a parent without genotypes): D0; D3" in " ".join(trial.notes)
    gxeflow.fit(trial, model="gblup").save(tmp_path / "model.npz")
    actual = gxeflow.load_model(tmp_path / "model.npz").rank().set_index(["parent1", "parent2"])
    np.testing.assert_allclose(actual.loc[TRUTH.index, "genomic"], expected, atol=5e-3)


@pytest.mark.parametrize("pool_count", [1, 2])
def test_the_regression_is_the_limit_of_wide_priors_on_the_pools_means(pool_count):
    pools = np.arange(21) % pool_count
    actual = regress_on_pedigree(RELATIONSHIPS, pools, 5)
    pedigree = RELATIONSHIPS + 0.01 * np.diag(RELATIONSHIPS)[5:].mean() * np.eye(21)
    prior = pedigree + 1e6 * (pools[:, None] == pools)
    weights = np.linalg.solve(prior[5:, 5:], prior[5:, :5]).T
    np.testing.assert_allclose(actual.weights, weights, atol=1e-6)
    design = np.eye(pool_count)[pools[5:]]
    centring = np.eye(16) - design @ np.linalg.pinv(design)
    variance = np.trace(centring @ pedigree[5:, 5:]) / (16 - pool_count)
    expected = (prior[:5, :5] - weights @ prior[5:, :5]) / variance
    np.testing.assert_allclose(actual.covariance, expected, atol=1e-5)


def test_a_hybrid_of_two_ungenotyped_relatives_is_listed_in_their_pools():
    pair = {"female": ["NewF"], "male": ["NewD"], "yield": 10}
    sibs = PEDIGREE.set_index("line").loc[["D0", "F0"]].set_axis(["NewD", "NewF"])
    trial = gxeflow.load(
        phenotypes=pd.concat([TABLE, pd.DataFrame(pair)]),
        columns=KEYS["columns"],
        markers=[CALLS.filter(like=pool, axis=0) for pool in "DF"],
        pedigree=pd.concat([PEDIGREE, sibs.reset_index(names="line")]),
    )
    pools = dict(zip(trial.parents.names, trial.parents.pools, strict=True))
    assert len(trial.lines) == len(TABLE) + 1
    assert pools["NewD"] == pools["D0"] != pools["F0"] == pools["NewF"]


@pytest.mark.parametrize("ungenotyped", [[], ["F0"]])
def test_the_quoted_accuracy_says_which_hybrids_it_covers(ungenotyped):
    fit = gxeflow.fit(gxeflow.load(**KEYS | {"markers": CALLS.drop(ungenotyped)}))
    result = rank_lines(replace(fit._saved, accuracy={"new": 0.5}), ListConfig())
    (note,) = [note for note in result.build_metadata()["notes"] if "0.50" in note]
    assert ("two genotyped parents only" in note) == bool(ungenotyped)


def test_a_kinship_of_parents_gives_the_list_of_their_markers():
    keys = KEYS | {"phenotypes": TABLE[TABLE["male"] != "F0"]}  # F0 must find its pool
    markers = gxeflow.load(**keys).markers
    x = CALLS[markers.names] / markers.dosages.std(axis=0)
    x -= x.mean()
    expected = rank_crosses(keys, model="ak", layers=2)
    del keys["markers"]
    actual = rank_crosses(keys | {"kinship": x @ x.T / 240}, model="ak", layers=2)
    columns = ["genomic", "sca", "reliability"]
    pd.testing.assert_frame_equal(actual[columns], expected[columns], atol=1e-3)


def test_a_parent_that_the_kinship_lacks_is_listed():
    kinship = CALLS.drop("D3").T.cov()
    trial = gxeflow.load(**UNMARKED_KEYS, kinship=kinship)
    assert "without genotypes): D3." in " ".join(trial.notes)
    assert len(gxeflow.fit(trial).rank()) == len(TRUTH)


def test_ungenotyped_testers_equal_a_dense_model_and_take_new_parents(tmp_path):
    females = CALLS.filter(like="D", axis=0)
    keys = KEYS | {"markers": females}
    trial = gxeflow.load(**keys)
    assert "near-duplicate" not in " ".join(trial.notes)
    assert set(trial.markers.names) <= set(CALLS.columns)
    x = females[trial.markers.names]
    x = ((x - x.mean()) / x.loc[TABLE["female"]].std()).to_numpy()
    kinship = np.eye(21) * (x**2).sum() / 11
    kinship[:12, :12] = x @ x.T
    expected = solve_dense_model(INCIDENCE.to_numpy() @ kinship @ INCIDENCE.T.to_numpy())
    np.testing.assert_allclose(rank_crosses(keys, model="gblup")["genomic"], expected, atol=5e-3)

    fit = gxeflow.fit(trial, model="ak", layers=2)
    fit.save(tmp_path / "model.npz")
    new_crosses = gxeflow.predict(tmp_path / "model.npz", females[:1].rename({"D0": "New"}))
    expected = fit.rank().query("parent1 == 'D0'").set_index("parent2")["genomic"]
    actual = new_crosses.set_index("parent2")["genomic"]
    pd.testing.assert_series_equal(actual, expected, check_like=True, atol=1e-4)


def test_models_are_compared_on_the_hybrids_of_genotyped_parents():
    keys = KEYS | {"markers": CALLS.drop("F0")}
    trial = gxeflow.load(**keys)
    assert len(gxeflow.fit(trial).rank()) == len(TRUTH)
    reduced = gxeflow.load(**keys | {"phenotypes": TABLE[TABLE["male"] != "F0"]})
    changed = TABLE.assign(**{"yield": TABLE["yield"] + (TABLE["male"] == "F0")})
    schemes = {"cv1": {"folds": 2}}
    actual, expected, shifted = (
        gxeflow.cross_validate(t, models=["gblup"], schemes=schemes).predictions
        for t in (trial, reduced, gxeflow.load(**keys | {"phenotypes": changed}))
    )
    columns = ["partition", "line", "environment"]
    pd.testing.assert_frame_equal(actual[columns], expected[columns])
    pd.testing.assert_frame_equal(actual, shifted)


def test_names_and_a_table_give_the_parents_and_a_saved_model_keeps_them(tmp_path):
    fit = gxeflow.fit(gxeflow.load(**UNMARKED_KEYS), model="ak", layers=2)
    fit.save(tmp_path / "model.npz")
    expected = fit.rank()
    pd.testing.assert_frame_equal(gxeflow.load_model(tmp_path / "model.npz").rank(), expected)
    for parents in "from_names", TABLE[["female", "male"]].assign(hybrid=NAMED["hybrid"]):
        keys = {"phenotypes": NAMED, "parents": parents}
        actual = gxeflow.fit(gxeflow.load(**keys), model="ak", layers=2).rank()
        pd.testing.assert_frame_equal(actual, expected)


def test_checks_with_placeholders_for_parents_stay_apart_and_make_no_crosses():
    checks = pd.DataFrame({"hybrid": ["C1", "C2"], "female": "unknown", "male": "?", "yield": 10})
    table = pd.concat([TABLE.assign(hybrid=NAMED["hybrid"]), checks])
    trial = gxeflow.load(**UNMARKED_KEYS | {"phenotypes": table})
    assert len(trial.parents.list_crosses()) == len(TRUTH)
    assert "no parents given): C1; C2" in " ".join(trial.notes)


def test_gca_without_markers_beats_plain_means_and_its_intervals_cover_the_truth():
    accuracies, gca_scores, cross_scores = [], [], []
    for seed in range(8):
        keys, truth = simulate_hybrid_trial(seed, (30, 20), 150, loci=120)
        table = keys["phenotypes"]
        trial = gxeflow.load(phenotypes=table, columns=keys["columns"])
        fit = gxeflow.fit(trial, model="ak", structure="auto")
        crosses, parents = fit.rank().set_index(["parent1", "parent2"]), fit.combining_ability()
        truth = truth.loc[crosses.index]
        cross_scores += list((crosses["genomic"] - 10 - truth.to_numpy()) / crosses["sd"])
        for level, (pool, rows) in enumerate(parents.set_index("parent").groupby("pool")):
            true_gca = truth.groupby(level=level).mean() - truth.mean()
            means = table.groupby(pool)["yield"].mean()
            accuracies.append([rows["gca"].corr(true_gca), means.corr(true_gca)])
            gca_scores += list((rows["gca"] - true_gca) / rows["sd"])
    model_accuracy, plain_accuracy = np.mean(accuracies, axis=0)
    assert model_accuracy > plain_accuracy + 0.02
    assert 0.91 < np.mean(np.abs(gca_scores) < 1.96) < 0.98
    assert 0.91 < np.mean(np.abs(cross_scores) < 1.96) < 0.99
