"""Several traits in one model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gxeflow
from gxeflow.cli.check import check_config
from gxeflow.config import memory
from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.models.mixed.directions import GENETIC
from gxeflow.models.mixed.joint import sampling
from gxeflow.models.mixed.joint.structures import ProductTerm, SeparableStructure
from helpers import make_small_tables, to_cell_matrix
from model_states import get_state, remove_covariance_errors, replace_state
from oracle import solve_mixed_model


def make_tables(lines=70, seed=0):
    """Height and protein follow yield. The last fifth of the lines have no yield or protein."""
    table, calls = make_small_tables(lines=lines, markers=80, seed=seed)
    rng = np.random.default_rng(seed)
    table["height"] = (90 + 8 * table["yield"] + 4 * rng.normal(size=len(table))).round(1)
    table["protein"] = (20 - table["yield"] + 0.6 * rng.normal(size=len(table))).round(2)
    table.loc[table["line"].isin(calls.index[-lines // 5 :]), ["yield", "protein"]] = np.nan
    table.loc[rng.random(len(table)) < 0.1, "height"] = np.nan
    return table, calls


TABLE, CALLS = make_tables()


def load_trial(table=TABLE, **options):
    options = {"traits": ["yield", "protein"], "secondary": ["height"]} | options
    return gxeflow.load(phenotypes=table, markers=CALLS, **options)


def predict_yield(trial, **settings):
    return gxeflow.fit(trial, "yield", **settings).predict()[["predicted", "genomic", "sd"]]


@pytest.mark.parametrize(
    "settings", [{}, {"joint": True}, {"model": "ak", "structure": "auto", "loci": 0}]
)
def test_predictions_equal_the_dense_model(settings):
    trial = load_trial()
    fit = gxeflow.fit(trial, "yield", **settings)
    assert get_state(fit).covariances.errors is not None
    state = remove_covariance_errors(fit)
    kernel = Kernel(Panel.from_trial(trial), state.kernel.name, state.kernel.parameter).matrix
    arguments = (
        state.records.values,
        state.records.noise,
        kernel,
        state.covariances.genetic,
        state.covariances.residual,
    )
    line_effects = state.covariances.line_effects
    expected = solve_mixed_model(
        *arguments, line_effects=0 if line_effects is None else line_effects
    )
    table = fit.predict()
    assert len(state.covariances.genetic) == (9 if "joint" in settings else 6)
    means, scale, is_missing = state.means[:, None], state.scale, np.isnan(arguments[0][:3])
    np.testing.assert_allclose(
        to_cell_matrix(table), means + scale * expected.values[:3], atol=1e-8
    )
    np.testing.assert_allclose(
        to_cell_matrix(table, "sd"), scale * np.sqrt(expected.errors[:3]), atol=1e-8
    )
    records = means + scale * expected.records[:3]
    np.testing.assert_allclose(
        to_cell_matrix(table, "predicted")[is_missing], records[is_missing], atol=1e-8
    )


@pytest.mark.parametrize(
    ("solver", "tolerance"), [("dense", 1e-9), ("grid", 1e-9), ("iterative", 0.03)]
)
def test_shared_errors_are_what_a_plots_error_adds_to_its_genomic_value(solver, tolerance):
    fit = gxeflow.fit(load_trial(), "yield", "ak", "auto", loci=0)
    state, panel = replace_state(fit, solver_name=solver), fit._saved.panel
    unseen = np.isnan(state.records.values[:3])
    actual = fit._saved.fitted.compute_shared_errors(Lines(rows=np.arange(70)), unseen)
    # One more line, unrelated and without records, shows the means.
    kernel = np.pad(Kernel(panel, "ak", state.kernel.parameter).matrix, (0, 1))
    model = np.zeros((6, 71)), kernel, state.covariances.genetic, state.covariances.residual
    for e, line in np.argwhere(unseen)[::4]:
        perturbed = np.pad(0 * state.records.values, ((0, 0), (0, 1)), constant_values=np.nan)
        perturbed[3 + e, line] += (state.covariances.residual - state.covariances.line_effects)[
            3 + e, e
        ]
        change = (
            solve_mixed_model(
                perturbed, *model, line_effects=state.covariances.line_effects
            ).values[e]
            * state.scale**2
        )
        assert actual[e, line] == pytest.approx(change[line] - change[-1], tolerance)
    assert actual[unseen].max() > 0.001


def test_the_penalty_gradient_equals_finite_differences():
    start = np.eye(3) + 0.3 * np.arange(3) * np.arange(3)[:, None]
    structure = SeparableStructure.from_terms(
        [ProductTerm(GENETIC, np.arange(6) % 3, np.ones((6, 6)), start)]
    )
    steps = 1e-6 * np.eye(6)
    differences = [
        structure.compute_penalty(structure.start + h)
        - structure.compute_penalty(structure.start - h)
        for h in steps
    ]
    gradient = structure.compute_penalty_derivatives(structure.start)[0]
    np.testing.assert_allclose(gradient, np.array(differences) / 2e-6, atol=1e-6)


@settings(max_examples=4)
@given(st.floats(1e-3, 1e3), st.floats(1e-3, 1e3))
def test_a_traits_units_change_nothing(yield_scale, auxiliary_scale):
    table = TABLE.assign(
        height=auxiliary_scale * TABLE["height"], protein=auxiliary_scale * TABLE["protein"]
    )
    table["yield"] *= yield_scale
    np.testing.assert_allclose(
        predict_yield(load_trial(table), joint=True) / yield_scale,
        predict_yield(load_trial(), joint=True),
        rtol=1e-6,
    )


def test_secondary_traits_can_be_disabled():
    single_trait = gxeflow.load(phenotypes=TABLE, markers=CALLS, traits=["yield"])
    pd.testing.assert_frame_equal(
        predict_yield(load_trial(), secondary=False), predict_yield(single_trait)
    )
    assert (
        "ignores the secondary traits"
        in gxeflow.fit(load_trial(), "yield", "brr", iterations=600).details["note"][0]
    )


@pytest.mark.parametrize("hide", [False, True])
@pytest.mark.parametrize("scheme", ["cv1", "cv2"])
def test_a_test_cell_hides_every_ranked_trait_and_if_asked_the_secondary(scheme, hide):
    options = {"models": ["gblup"], "settings": {"gblup": {"joint": True, "max_partitions": 1}}}
    options["schemes"] = {scheme: {"folds": 4, "hide_secondary": hide}}
    before = gxeflow.cross_validate(load_trial(), "yield", **options).predictions
    cells = TABLE.set_index(["line", "environment"]).index.isin(
        before.set_index(["line", "environment"]).index
    )
    for traits, expect_unchanged in (["yield", "protein"], True), (["height"], hide):
        table = TABLE.copy()
        means = table.groupby("environment")[traits].transform("mean")
        table.loc[cells, traits] = (2 * means - table[traits])[cells]
        after = gxeflow.cross_validate(load_trial(table), "yield", **options).predictions
        assert (
            np.allclose(before["predicted"], after["predicted"], atol=1e-12, rtol=0)
            == expect_unchanged
        )


def test_the_gain_is_over_the_same_model_without_the_other_traits():
    options = {
        "models": ["gblup", "plain"],
        "settings": {"plain": {"model": "gblup", "secondary": False}},
    }
    study = gxeflow.cross_validate(load_trial(), "yield", schemes={"cv1": {"folds": 3}}, **options)
    summary = study.summary.query("environment == '(all)'").set_index("model")
    assert summary.loc["gblup", "pearson_alone"] == pytest.approx(
        summary.loc["plain", "pearson_mean"]
    )
    assert summary.loc["gblup", "pearson_mean"] > summary.loc["gblup", "pearson_alone"] + 0.1
    assert np.isnan(summary.loc["plain", "pearson_alone"])


def test_the_ranking_counts_the_ranked_trait_alone_and_is_saved(tmp_path):
    table = TABLE.assign(height=TABLE["height"].mask(TABLE["line"] == "L70"))
    fit = gxeflow.fit(load_trial(table), "yield", "ak", "auto")
    ranking = fit.rank().set_index("line")
    assert ranking.loc[
        ["L1", "L69", "L70"], ["status", "records", "secondary"]
    ].to_numpy().tolist() == [
        ["tested", 3, True],
        ["untested", 0, True],
        ["untested", 0, False],
    ]
    assert ranking.loc["L69", "reliability"] > ranking.loc["L70", "reliability"] + 0.1
    fit.save(tmp_path / "model.npz")
    loaded = gxeflow.load_model(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(loaded.rank(), fit.rank())
    repredicted = gxeflow.predict(loaded, CALLS[-2:]).set_index("line")
    np.testing.assert_allclose(repredicted["genomic"], ranking["genomic"][repredicted.index])
    pairs = loaded.trait_correlations.set_index(["trait", "other_trait"])
    assert pairs.loc[("yield", "height"), "genetic_correlation"] > 0.7


def test_a_secondary_file_equals_secondary_columns():
    expected, table = predict_yield(load_trial()), TABLE[["line", "environment", "height"]]
    for file in table.sample(frac=1, random_state=0), table.melt(["line", "environment"]):
        trial = load_trial(TABLE.drop(columns="height"), secondary=file)
        pd.testing.assert_frame_equal(predict_yield(trial), expected)
    pd.testing.assert_frame_equal(predict_yield(load_trial(secondary="h*")), expected)


@pytest.mark.parametrize("environment", [{}, {"environment": "E2"}])
def test_hundreds_of_wavebands_with_gaps_in_one_environment_or_none(environment):
    rng, height = np.random.default_rng(0), TABLE.groupby("line")["height"].mean()
    bands = np.outer(height, np.sin(np.arange(200) / 30)) + 3 * rng.normal(size=(70, 200))
    bands = pd.DataFrame(bands, height.index).mask(rng.random((70, 200)) < 0.05).add_prefix("nm")
    fit = gxeflow.fit(
        load_trial(secondary={"file": bands} | environment), "yield", structure="auto"
    )
    assert fit.details["columns"][0] <= 3 + 12
    untested = fit.rank().query("records == 0").set_index("line")["genomic"]
    assert untested.corr(height) > 0.8


def test_a_copy_of_a_ranked_trait_is_left_out_and_dates_stay_apart():
    table = TABLE[["line", "environment", "height"]].assign(kilos=1000 * TABLE["yield"])
    later = table.assign(height=table["height"] + 40).sample(frac=0.6, random_state=0)
    trial = load_trial(
        secondary=pd.concat([table.assign(date="2026-05-01"), later.assign(date="2026-07-01")])
    )
    assert set(trial.secondary.traits) == {"height 2026-05-01", "height 2026-07-01"}
    assert "kilos 2026-05-01 (of yield)" in " ".join(trial.notes)


def test_an_answer_about_the_secondary_file_applies_to_that_file_alone():
    table = TABLE[["line", "environment", "height"]]
    raised = table.assign(height=table["height"] + 40)
    both = pd.concat([table.assign(sensor="drone"), raised.assign(sensor="tractor")])
    answer = r"`secondary: \{file: DATA_FRAME, keep: \{sensor: \[drone\]\}\}`"
    with pytest.raises(gxeflow.GxeflowError, match=answer) as error:
        load_trial(secondary=both)
    assert "remains" not in str(error.value)
    answered = load_trial(
        secondary={
            "file": both.rename(columns={"line": "Plant"}),
            "columns": {"line": "Plant"},
            "keep": {"sensor": ["drone"]},
        }
    )
    pd.testing.assert_frame_equal(
        predict_yield(answered), predict_yield(load_trial(secondary=table))
    )


def test_estimating_on_a_subsample_changes_little(monkeypatch):
    table, calls = make_tables(200)
    trial = gxeflow.load(phenotypes=table, markers=calls, traits=["yield"], secondary="height")
    full_fit = predict_yield(trial, structure="auto")
    monkeypatch.setattr(sampling, "MAX_JOINT_SAMPLE_RECORDS", 10)
    monkeypatch.setattr(sampling, "MIN_LINE_COUNT", 100)
    assert (
        0.995
        < predict_yield(replace(trial), structure="auto")["genomic"].corr(full_fit["genomic"])
        < 1
    )


@pytest.mark.parametrize(
    ("secondary", "message"),
    [
        (["hieght"], "no trait 'hieght'.*height"),
        (["protein"], "both `traits` and `secondary`"),
        (
            TABLE[["line", "environment", "height"]].assign(line=lambda t: "Q" + t["line"]),
            "no line name matches",
        ),
        (TABLE[["line", "environment", "height"]].replace("E1", "e-1"), "pair them.*`aliases"),
        (
            TABLE[["line", "height"]].assign(environment=TABLE["environment"] + "_2026"),
            "pair them.*`aliases",
        ),
        (TABLE[["line", "environment"]].assign(height=1), "no secondary trait varies"),
    ],
)
def test_invalid_secondary_traits_raise(secondary, message):
    with pytest.raises(gxeflow.GxeflowError, match=message):
        load_trial(secondary=secondary)


def test_a_joint_index_has_a_joint_sd_and_shows_each_traits_response():
    trial, options = load_trial(secondary=[]), {"index": {"yield": 1.001, "protein": 1}, "top": 5}
    fit = gxeflow.fit(trial, "yield", joint=True)
    protein_fit = gxeflow.fit(trial, "protein", joint=True)
    pd.testing.assert_frame_equal(
        gxeflow.rank_index([fit, protein_fit], **options), fit.rank(**options)
    )
    table = gxeflow.rank_index([fit, protein_fit], **options)
    yield_ranking = fit.rank().set_index("line")
    # The traits' errors are opposed, as their values are, so they cancel in the sum.
    state = get_state(fit)
    arguments = (
        state.records.values,
        state.records.noise,
        Kernel(Panel.from_trial(trial), "gblup").matrix,
    )
    errors = solve_mixed_model(*arguments, *state.auxiliary.joint_covariances).centred_errors
    yields = np.append(np.full(3, 1.001 * state.scale / fit._saved.spread), np.zeros(3)) / 3
    proteins = (
        np.append(np.zeros(3), state.auxiliary.standard_deviations / protein_fit._saved.spread) / 3
    )
    index_variances, *trait_variances = (
        np.einsum("e,eifi,f->i", t, errors, t) for t in (yields + proteins, yields, proteins)
    )
    parts = [(f.rank().set_index("line")["sd"] / f._saved.spread) ** 2 for f in (fit, protein_fit)]
    expected = (1.001**2 * parts[0] + parts[1]) * pd.Series(
        index_variances / sum(trait_variances), trial.lines
    )
    np.testing.assert_allclose(table["sd"] ** 2, expected[table["line"]], rtol=1e-3)
    separate_ranking = gxeflow.fit(trial, "yield").rank(**options)
    assert table["sd"].mean() < 0.8 * separate_ranking["sd"].mean()
    assert table["chance_top"].sum() == pytest.approx(5)
    gain = (
        yield_ranking["genomic"][table["line"][:5]].mean()
        - yield_ranking.query("records > 0")["genomic"].mean()
    )
    assert table.attrs["response"][0]["response"] == pytest.approx(gain)


def test_estimating_on_some_environments_keeps_every_trait_and_changes_little(monkeypatch):
    calls, rng = make_small_tables(lines=50, markers=80)[1], np.random.default_rng(0)
    main_effects = rng.normal(size=50) + 0.15 * (calls.to_numpy() @ rng.normal(size=80))
    yields = main_effects + rng.normal(size=(14, 50))
    table = pd.DataFrame(
        {
            "line": np.tile(calls.index, 14),
            "environment": np.repeat([f"E{e}" for e in range(14)], 50),
            "yield": np.where(np.arange(50) < 40, yields, np.nan).ravel(),
            "height": (yields + rng.normal(size=yields.shape)).ravel(),
            "cover": np.where(np.arange(700) < 50, rng.normal(size=700), np.nan),
        }
    )
    trial = gxeflow.load(
        phenotypes=table, markers=calls, traits=["yield"], secondary=["height", "cover"]
    )
    full_fit = predict_yield(trial, structure="auto")
    monkeypatch.setattr(sampling, "JOINT_SAMPLE_COLUMNS", 1)
    monkeypatch.setattr(sampling, "MIN_JOINT_SAMPLE_RECORDS", 1)
    fit = gxeflow.fit(replace(trial), "yield", structure="auto")
    assert fit.details.loc[0, "columns"] == 29
    assert np.isfinite(fit.trait_correlations["genetic_correlation"]).all()
    assert 0.97 < fit.predict()["genomic"].corr(full_fit["genomic"]) < 1 - 1e-9


@pytest.mark.parametrize("limit", ["MAX_JOINT_TRAITS", "MAX_JOINT_COLUMNS"])
def test_a_joint_fit_past_a_limit_is_refused_before_any_fit(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(memory, limit, 1)
    message = "has 2 traits and 9 columns"
    with pytest.raises(gxeflow.GxeflowError, match=message):
        predict_yield(load_trial(), structure="auto", joint=True)
    TABLE.to_csv(tmp_path / "plots.csv", index=False)
    dataset = f"{{phenotypes: {tmp_path}/plots.csv, traits: [yield, protein], secondary: [height]}}"
    config = tmp_path / "study.yaml"
    config.write_text(
        f"output: {tmp_path}/out\ndatasets: {{a: {dataset}}}\nranking: {{joint: true}}"
    )
    with pytest.raises(gxeflow.GxeflowError, match=message):
        list(check_config(config))
