"""The list, candidates, and saved models."""

import gc
import weakref

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

import gxeflow
import writers
from gxeflow import GxeflowError
from gxeflow.cli import main
from gxeflow.config.ranking import ListConfig
from gxeflow.kernels import imputation
from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.models import trial_fit
from gxeflow.models.mixed import posterior as mixed_posterior
from gxeflow.models.mixed.solution import Solution
from gxeflow.selection.index import rank_by_index
from gxeflow.selection.top_probability import estimate_top_probabilities
from gxeflow.storage.files import read_arrays, write_arrays
from gxeflow.trial import marker_regression
from helpers import ROOT, load_trial_files, make_small_tables, write_files
from oracle import solve_mixed_model

FIXTURES = ROOT / "tests/fixtures"
ALL_PHENOTYPES, ALL_CALLS = make_small_tables(lines=70, markers=200)
CALLS, NEW = ALL_CALLS[:50].astype(float), ALL_CALLS[50:].astype(float)
PHENOTYPES = ALL_PHENOTYPES[ALL_PHENOTYPES.line.isin(CALLS.index[:45])]
NETWORK = {"units": 8, "dropout": 0, "rate": 0.01, "batch": 28, "epochs": 3, "inner_folds": 1}
FAMILIES = {
    "ak": {"structure": "auto"},
    "gk": {"structure": "single"},
    "gblup": {"structure": "factor"},
    "brr": {"iterations": 600},
    "bayesb": {"iterations": 600, "structure": "main"},
    "ann": NETWORK | {"structure": "single"},
    "cnn": NETWORK | {"filters": 2, "inputs": "markers"},
    "line_mean": {},
}


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    directory = tmp_path_factory.mktemp("trial")
    writers.write_vcf(directory / "calls.vcf", CALLS)
    return gxeflow.load(
        **write_files(directory, phenotypes=PHENOTYPES), markers=directory / "calls.vcf"
    )


@pytest.fixture(scope="module")
def fit(trial):
    return gxeflow.fit(trial, model="ak", structure="auto")


def rank_candidates(fit, directory, calls, name="new.csv", **settings):
    writers.FORMATS.get(name, writers.FORMATS["floats.csv"])(directory / name, calls)
    return gxeflow.predict(fit, directory / name, **settings)


def get_column_by_line(table, column="genomic"):
    return table.set_index("line")[column].sort_index()


def test_the_list_equals_the_oracle(trial):
    fit, weights = gxeflow.fit(trial), np.array([0.75, 0, 0.25])
    table = fit.rank(weights={"E1": 3, "E3": 1}, checks=["L3", "L9"])
    main, gxe, error = fit.details.filter(like="var_").iloc[0]
    kernel, genetic = Kernel(Panel.from_trial(trial), "gblup").matrix, main + gxe * np.eye(3)
    oracle_result = solve_mixed_model(
        trial.traits["yield"].means, np.zeros((3, 50)), kernel, genetic, error * np.eye(3)
    )
    errors, values = (
        np.einsum("e,eifi,f->i", weights, oracle_result.centred_errors, weights),
        weights @ oracle_result.values,
    )
    rows = table.set_index("line").loc[list(trial.lines)]
    np.testing.assert_allclose(rows["genomic"], values)
    np.testing.assert_allclose(rows["genomic_E2"], oracle_result.values[1])
    np.testing.assert_allclose(rows["sd"], np.sqrt(errors))
    np.testing.assert_allclose(
        rows["reliability"], 1 - errors / (weights @ genetic @ weights * np.diag(kernel))
    )
    np.testing.assert_allclose(rows["vs_checks"], values - values[[2, 8]].mean())
    assert list(table["rank"]) == list(range(1, 51))
    assert table["genomic"].is_monotonic_decreasing
    assert list(rows["records"]) == [3] * 45 + [0] * 5
    assert rows["status"].value_counts().to_dict() == {"tested": 43, "untested": 5, "check": 2}
    assert "additive" in table.attrs["notes"][1]


def test_a_list_solves_its_model_once_and_keeps_no_solution(monkeypatch):
    fit, references = gxeflow.fit(gxeflow.load(phenotypes=PHENOTYPES, markers=CALLS)), []

    def track_solution(*arguments):
        references.append(weakref.ref(solution := Solution(*arguments)))
        return solution

    monkeypatch.setattr(mixed_posterior, "Solution", track_solution)
    fit.rank(NEW, targets={"first": ["E1"], "second": ["E2"]})
    gc.collect()
    assert [reference() for reference in references] == [None]


def test_a_samplers_predictions_need_no_relationship_but_its_details_are_weighed():
    noise = PHENOTYPES.assign(**{"yield": np.random.default_rng(0).normal(size=len(PHENOTYPES))})
    fit = gxeflow.fit(gxeflow.load(phenotypes=noise, markers=CALLS), model="bayesa", iterations=600)
    fit.predict()
    assert "relationship" not in vars(fit._saved.panel)
    assert fit.details["chance_of_signal"][0] < 0.9
    assert fit.details["note"][0].count("noise alone") == 1


def test_lower_is_better_reverses_the_list(fit):
    high, low = fit.rank(), fit.rank(lower_is_better=True, top=5)
    assert list(low["line"]) == list(high["line"][::-1])
    assert low["chance_top"].sum() == pytest.approx(5)
    assert low["chance_top"].iloc[0] > low["chance_top"].iloc[-1]
    assert "total" in low.attrs["notes"][1]


@given(st.floats(0, 3), st.floats(0.1, 2), st.floats(0.1, 2))
def test_the_chance_between_two_lines_is_the_normal_integral(gap, first, second):
    chances = estimate_top_probabilities(np.array([gap, 0, -100]), np.array([first, second, 1]), 1)
    assert chances[0] == pytest.approx(ndtr(gap / np.hypot(first, second)), abs=0.025)
    assert chances[2] == 0


def test_relatives_that_share_their_errors_keep_their_order():
    values, sd = np.array([0.2, 0, -100]), np.ones(3)
    correlations = np.array([[1, 0.98, 0], [0.98, 1, 0], [0, 0, 1]])
    chances = estimate_top_probabilities(
        values, sd, 1, lambda rows: correlations[np.ix_(rows, rows)]
    )
    assert chances[0] == pytest.approx(ndtr(0.2 / np.sqrt(2 - 2 * 0.98)), abs=0.025)


def test_the_lists_chances_follow_the_oracles_joint_errors(trial):
    fit = gxeflow.fit(trial)
    main, gxe, error = fit.details.filter(like="var_").iloc[0]
    kernel, records = Kernel(Panel.from_trial(trial), "gblup").matrix, trial.traits["yield"].means
    oracle_result = solve_mixed_model(
        records, np.zeros((3, 50)), kernel, main + gxe * np.eye(3), error * np.eye(3)
    )
    rng, errors = np.random.default_rng(0), oracle_result.centred_errors.mean(axis=(0, 2))
    truths = rng.multivariate_normal(
        oracle_result.values.mean(axis=0), errors, 40_000, method="eigh"
    )
    expected = (truths >= np.sort(truths, axis=1)[:, -10, None]).mean(axis=0)
    chances = fit.rank().set_index("line").loc[list(trial.lines), "chance_top"]
    np.testing.assert_allclose(chances, expected, atol=0.03)


@pytest.mark.parametrize("few_markers", [6000, 0])
def test_imputed_calls_are_the_conditional_means(trial, monkeypatch, few_markers):
    monkeypatch.setattr(marker_regression, "MAX_DIRECT_SOLVE_MARKERS", few_markers)
    panel, rng = Panel.from_trial(trial), np.random.default_rng(0)
    calls = NEW.mask(rng.random(NEW.shape) < np.linspace(0.1, 0.8, 20)[:, None]).to_numpy()
    x, known = (
        panel.standardise_dosages(lines)
        for lines in (Lines(rows=np.arange(50)), Lines(dosages=calls))
    )
    r = x.T @ x / 49
    covariance = 0.7 * r + 0.3 * r**3 + 0.05 * np.eye(200) if few_markers else r + 0.3 * np.eye(200)
    filled = panel.standardise_dosages(imputation.impute_lines(panel, Lines(dosages=calls)))
    for line, is_called, actual in zip(known, ~np.isnan(calls), filled, strict=True):
        expected = (
            np.linalg.solve(covariance[is_called][:, is_called], line[is_called])
            @ covariance[is_called]
        )
        np.testing.assert_allclose(actual, expected, atol=0.01)


def test_a_baseline_is_not_called_additive(trial):
    assert "additive" not in " ".join(gxeflow.fit(trial, model="line_mean").rank().attrs["notes"])


def test_an_index_weighs_traits_in_units_of_their_sds(fit):
    first = fit.rank(checks=["L2"])
    second = first.assign(genomic=first["genomic"] * 100, sd=first["sd"] * 100)
    identity_correlations = dict.fromkeys("ab", lambda names: np.eye(len(names)))
    settings = ListConfig(
        top=3,
        checks=["L2"],
        lower_is_better=["b"],
        weights={},
        index={"a": 3, "b": 1},
        targets={},
        limits={},
    )
    index = rank_by_index(
        {"a": first, "b": second[::-1]}, {"a": 2, "b": 200}, settings, identity_correlations
    ).table
    np.testing.assert_allclose(
        index["genomic"], first["genomic"] - first["genomic"][first["records"] > 0].mean()
    )
    np.testing.assert_allclose(index["sd"], first["sd"] * np.sqrt(10) / 2)
    np.testing.assert_allclose(index["reliability"], first["reliability"])


@pytest.mark.parametrize("name", writers.FORMATS)
def test_candidates_in_any_format_and_order_get_the_same_values(fit, tmp_path, name):
    expected = get_column_by_line(rank_candidates(fit, tmp_path, NEW))
    shuffled = NEW.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=0)
    np.testing.assert_allclose(
        get_column_by_line(rank_candidates(fit, tmp_path, shuffled.assign(extra=1.0), name)),
        expected,
    )


@pytest.mark.parametrize("alleles", ["G\tA", "C\tT"], ids=["swapped", "and on the other strand"])
def test_swapped_alleles_are_recoded(fit, tmp_path, alleles):
    expected, path = (
        get_column_by_line(rank_candidates(fit, tmp_path, NEW)),
        tmp_path / "swapped.vcf",
    )
    writers.write_vcf(path, 2 - NEW)
    path.write_text(path.read_text().replace("\tA\tG\t", f"\t{alleles}\t"))
    table = gxeflow.predict(fit, path)
    np.testing.assert_allclose(get_column_by_line(table), expected)
    assert "200 count the other allele" in table.attrs["notes"][-1]


def test_a_reversed_or_differently_coded_table_is_not_misread(tmp_path):
    rng = np.random.default_rng(0)
    inbred = pd.DataFrame(
        2.0 * (rng.random(ALL_CALLS.shape) < 0.25), ALL_CALLS.index, ALL_CALLS.columns
    )
    fit = gxeflow.fit(load_trial_files(tmp_path, PHENOTYPES, inbred[:50]))
    expected = get_column_by_line(rank_candidates(fit, tmp_path, inbred[50:]))
    np.testing.assert_allclose(
        get_column_by_line(rank_candidates(fit, tmp_path, inbred[50:] - 1)), expected
    )
    with pytest.raises(GxeflowError, match="seems to count the other allele"):
        rank_candidates(fit, tmp_path, 2 - inbred[50:])


def test_one_candidate_alone_or_among_a_thousand(fit, tmp_path, monkeypatch):
    monkeypatch.setattr(trial_fit, "BATCH_LINES", 300)
    many_candidates = NEW.sample(1000, replace=True, random_state=0).set_axis(
        pd.Index([f"N{i}" for i in range(1000)], name="line")
    )
    among = rank_candidates(fit, tmp_path, many_candidates).set_index("line").loc["N999"]
    # As a caller writes one sample: no ALT where it has only the reference allele.
    writers.write_vcf(path := tmp_path / "one.vcf", many_candidates[-1:])
    path.write_text(path.read_text().replace("\tG\t.\t.\t.\tGT\t0/0", "\t.\t.\t.\t.\tGT\t0/0"))
    for alone in gxeflow.predict(fit, path), rank_candidates(fit, tmp_path, many_candidates[-1:]):
        for column in "genomic", "sd", "reliability", "call_rate":
            assert alone.loc[0, column] == pytest.approx(among[column], rel=1e-9)


def test_overlap_is_reported_and_refused_when_low(fit, tmp_path):
    half = rank_candidates(fit, tmp_path, NEW.iloc[:, :100])
    assert "has 100 of the model's 200 markers (50%)" in half.attrs["notes"][-1]
    assert (half["call_rate"] == 0.5).all()
    with pytest.raises(GxeflowError, match=r"has 30 of the model's 200 markers \(15%\)"):
        rank_candidates(fit, tmp_path, NEW.iloc[:, :30])
    sparse = NEW.copy()
    sparse.iloc[0, 20:] = np.nan
    table = rank_candidates(fit, tmp_path, sparse)
    assert len(table) == 19
    assert "'L51' have calls at under 20%" in table.attrs["notes"][-1]


@pytest.mark.parametrize("model", ["gblup", "gk", "ak", "brr"])
def test_missing_calls_lower_reliability_by_what_cannot_be_imputed(tmp_path, model):
    trial = gxeflow.load(simulate={"lines": 120, "markers": 600, "missing_calls": 0, "families": 4})
    calls = pd.DataFrame(
        trial.markers.dosages, pd.Index(trial.lines, name="line"), trial.markers.names
    )
    untested = pd.MultiIndex.from_product(
        [trial.lines[::4], trial.environments], names=["line", "environment"]
    )
    fit = gxeflow.fit(trial, model=model, holdout=untested.to_frame())
    uniform_draws = np.random.default_rng(0).random(calls[::4].shape)
    tables = [
        rank_candidates(fit, tmp_path, calls[::4].mask(uniform_draws < fraction))
        for fraction in (0, 0.1, 0.4, 0.7)
    ]
    full, sparse = get_column_by_line(tables[0]), get_column_by_line(tables[-1])
    reliability_loss = 1 - tables[-1]["reliability"].mean() / tables[0]["reliability"].mean()
    assert 0 < reliability_loss == pytest.approx((full - sparse).var() / full.var(), abs=0.08)
    assert sparse.std() > 0.85 * full.std()
    assert tables[-1]["sd"].mean() > tables[0]["sd"].mean()
    assert tables[0]["far_from_training"].mean() < 0.15
    unrelated_lines = calls[:5].apply(
        np.random.default_rng(0).permutation, axis=1, result_type="broadcast"
    )
    assert rank_candidates(fit, tmp_path, unrelated_lines.rename(lambda name: f"X{name}"))[
        "far_from_training"
    ].all()


def test_a_candidate_that_is_also_in_the_trial(fit, tmp_path):
    files = write_files(tmp_path, same=ALL_CALLS[40:], other=NEW.rename({"L51": "L1"}))
    table = fit.rank(files["same"], checks="L60")
    assert sorted(table["line"]) == sorted(ALL_CALLS.index)
    assert get_column_by_line(table, "vs_L60")["L60"] == 0
    with pytest.raises(GxeflowError, match="'L1' are also in the trial, with other calls"):
        fit.rank(files["other"])
    with pytest.raises(GxeflowError, match=r"unknown line 'l7'.*Did you mean 'L7'"):
        fit.rank(checks="l7")


@pytest.mark.parametrize("model", FAMILIES)
def test_a_reloaded_model_predicts_exactly_as_the_live_one(trial, tmp_path, model):
    live, new = (
        gxeflow.fit(trial, model=model, **FAMILIES[model]),
        write_files(tmp_path, new=NEW)["new"],
    )
    live.save(tmp_path / "model.npz", checks="L1", top=3)
    loaded = gxeflow.load_model(tmp_path / "model.npz")
    for markers in None, new:
        pd.testing.assert_frame_equal(
            loaded.predict(markers), live.predict(markers), check_exact=True
        )
    table = gxeflow.predict(tmp_path / "model.npz", new)
    pd.testing.assert_frame_equal(
        table, gxeflow.predict(live, new, checks="L1", top=3), check_exact=True
    )
    np.testing.assert_allclose(
        get_column_by_line(table), live.predict(new).groupby("line")["genomic"].mean()
    )
    uncertain = table[["sd", "reliability", "chance_top"]]
    assert (uncertain.isna() if model in ("ann", "cnn", "line_mean") else uncertain.notna()).all(
        axis=None
    )


def test_the_sampled_and_the_exact_model_agree_on_reliability(trial):
    exact, sampled = (gxeflow.fit(trial, model=model).rank() for model in ("gblup", "brr"))
    np.testing.assert_allclose(
        get_column_by_line(sampled, "sd"), get_column_by_line(exact, "sd"), rtol=0.25
    )
    assert (
        get_column_by_line(sampled, "reliability").corr(get_column_by_line(exact, "reliability"))
        > 0.9
    )


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("format*.npz")), ids=lambda path: path.stem)
def test_released_model_files_still_open(path):
    expected = pd.read_csv(path.with_suffix(".csv"))
    table = gxeflow.predict(path, FIXTURES / "candidates.csv")[expected.columns]
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, rtol=1e-4)


def test_damaged_and_newer_model_files_are_refused(fit, tmp_path):
    fit.save(path := tmp_path / "model.npz")
    content, (arrays, metadata) = path.read_bytes(), read_arrays(path)
    arrays, expected = {name: arrays[name] for name in metadata["arrays"]}, fit.rank()
    for damaged in b"", b"line,M1\n", content[: len(content) // 2]:
        path.write_bytes(damaged)
        with pytest.raises(GxeflowError, match="is damaged, or is not a gxeflow model"):
            gxeflow.load_model(path)
    for offset in np.random.default_rng(0).integers(len(content), size=100):
        path.write_bytes(content[:offset] + bytes([content[offset] ^ 255]) + content[offset + 1 :])
        try:
            loaded = gxeflow.load_model(path)
        except GxeflowError:
            continue
        pd.testing.assert_frame_equal(loaded.rank(), expected)  # the byte does not affect the model
    write_arrays(path, arrays, metadata | {"format": 4})
    with pytest.raises(GxeflowError, match=r"has format 4.*Upgrade"):
        gxeflow.load_model(path)


def test_the_command_writes_csv_and_a_workbook_of_text(fit, tmp_path, capsys):
    fit.save(model := tmp_path / "model.npz")
    new = write_files(tmp_path, new=NEW.rename({"L51": "=1+1", "L52": "007"}))["new"]
    for name in "list.csv", "list.xlsx":
        assert (
            main(["predict", str(model), new, "--output", str(tmp_path / name), "--top", "2"]) == 0
        )
    assert "200 of the model's 200 markers" in capsys.readouterr().out
    assert "\n'=1+1," in (tmp_path / "list.csv").read_text()
    header, *rows = openpyxl.load_workbook(tmp_path / "list.xlsx")["ranking"]
    assert {(row[0].value, row[0].data_type) for row in rows} >= {("=1+1", "s"), ("007", "s")}
    table = pd.read_csv(tmp_path / "list.csv")
    assert [cell.value for cell in header] == list(table)
    np.testing.assert_allclose([row[2].value for row in rows], table["genomic"], rtol=1e-5)
    assert main(["predict", str(model), new, "--output", new]) == 1
    assert "would overwrite the input" in capsys.readouterr().err
