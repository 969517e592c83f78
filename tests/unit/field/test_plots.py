"""Loading and adjusting plot-level phenotypes in common field designs."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gxeflow
from fields import simulate_fields, simulate_soil
from gxeflow.field import layout
from helpers import make_small_tables


@pytest.fixture(scope="module")
def field():
    return simulate_fields("row-column", 0, lines=60, environments=2)


def load_means(plots, **keys):
    return gxeflow.load(phenotypes=plots, **keys).traits["yield"].means


def compute_error_sd(means, truth):
    return (pd.Series(np.nanmean(means, axis=0)) - truth).std()


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.sample(frac=1, random_state=0),
        lambda t: t.rename(columns={"row": "Range", "col": "Pass", "rep": "REP"}),
        lambda t: t.rename(columns={"row": "rowNumber", "col": "colNumber", "rep": "replicate"}),
        lambda t: t.assign(row="R" + t["row"].astype(str), col=t["col"].map(lambda c: chr(64 + c))),
        lambda t: t.assign(row=100 + 1.5 * t["row"], col=10 * t["col"]),
        lambda t: t.assign(rep=t["rep"].map({1: "I", 2: "II"}), block=""),
        lambda t: t.assign(rep=t["rep"].mask(t.duplicated(["environment", "rep"]))),
        lambda t: t.melt(t.columns.drop("yield"), var_name="trait"),
    ],
)
def test_layout_notation_does_not_change_the_means(field, change):
    np.testing.assert_allclose(load_means(change(field.plots)), load_means(field.plots), atol=1e-8)


def test_columns_may_be_named(field):
    plots = field.plots.rename(columns={"row": "Y pos", "col": "X pos", "rep": "Vuelta"})
    named = {"row": "Y pos", "column": "X pos", "replicate": "Vuelta"}
    np.testing.assert_allclose(load_means(plots, columns=named), load_means(field.plots))
    with pytest.raises(gxeflow.GxeflowError, match="two roles"):
        load_means(plots, columns={"row": "Y pos", "column": "Y pos"})


@given(st.floats(1e-3, 1e4))
def test_means_scale_with_the_units(field, factor):
    scaled = field.plots.assign(**{"yield": factor * field.plots["yield"]})
    np.testing.assert_allclose(load_means(scaled) / factor, load_means(field.plots), atol=1e-6)


def test_adjustment_is_reported_and_can_be_disabled(field):
    assert "Adjusted the plots of 2 environments" in gxeflow.load(phenotypes=field.plots).notes[-1]
    plain = gxeflow.load(phenotypes=field.plots, adjust_plots=False)
    assert plain.plots.empty
    expected = field.plots.pivot_table("yield", "environment", "line")[list(plain.lines)]
    np.testing.assert_allclose(plain.traits["yield"].means, expected)


@pytest.mark.parametrize("extra", [{"rep": [2, 3, 4]}, {"row": [2, 6]}, {"block": [1, 1, 2, 2]}])
def test_adjusted_means_are_not_adjusted_again(extra):
    table = make_small_tables()[0]
    design_columns = {name: np.resize(values, len(table)) for name, values in extra.items()}
    np.testing.assert_array_equal(load_means(table.assign(**design_columns)), load_means(table))


def test_records_with_standard_errors_are_not_adjusted(field):
    table = field.plots.dropna().drop_duplicates(["line", "environment"]).assign(se=0.4)
    assert gxeflow.load(phenotypes=table).plots.empty


def test_complete_blocks_keep_their_means_and_exclude_block_effects_from_the_error():
    plots = simulate_fields("complete", 0, lines=60, environments=1, missing_fraction=0).plots
    plots["yield"] += 3 * plots["rep"]
    trial, table = gxeflow.load(phenotypes=plots), plots.pivot_table("yield", "line", "rep")
    trait = trial.traits["yield"]
    np.testing.assert_allclose(trait.means[0], table.mean(axis=1)[list(trial.lines)])
    np.testing.assert_allclose(
        trait.build_records().noise, (table[1] - table[2]).var() / 4, rtol=1e-3
    )


def test_rows_may_start_again_in_each_replicate(field):
    plots = field.plots.assign(row=(field.plots["row"] - 1) % 3 + 1)
    trial = gxeflow.load(phenotypes=plots)
    assert len(trial.notes) == 1
    assert not trial.plots.duplicated(["environment", "x", "y"]).any()
    assert trial.fields["var_trend"].notna().all()


@pytest.mark.parametrize(
    ("fraction", "consequence"), [(0.05, "they have no trend"), (0.9, "no trend was")]
)
@pytest.mark.parametrize("bad_coordinate", [1, np.nan])
def test_a_broken_layout_does_not_affect_other_environments(
    field, fraction, consequence, bad_coordinate
):
    plots = field.plots.astype({"row": float, "col": float})
    broken = plots.query("environment == 'E1'").sample(frac=fraction, random_state=0).index
    plots.loc[broken, ["row", "col"]] = bad_coordinate
    trial = gxeflow.load(phenotypes=plots)
    assert any(f"plots, so {consequence}" in note and "E1 (" in note for note in trial.notes)
    assert ["broken layout" in flags for flags in trial.quality["flags"]] == [True, False]
    assert trial.quality["var_replicate"].notna().all()
    np.testing.assert_allclose(trial.traits["yield"].means[1], load_means(field.plots)[1])


def test_samples_of_one_plot_are_one_plot(field):
    twice = pd.concat(
        field.plots.assign(**{"yield": field.plots["yield"] + d}) for d in (-0.1, 0.1)
    )
    one, two = (gxeflow.load(phenotypes=plots).traits["yield"] for plots in (field.plots, twice))
    np.testing.assert_allclose(two.means, one.means)
    np.testing.assert_allclose(two.variances, one.variances)


def load_two_fields(checks, genetic_gap, soil_gap):
    """The second field's entries are higher by `genetic_gap`, and its soil by `soil_gap`."""
    rng, tables = np.random.default_rng(0), []
    for index in 0, 1:
        names = [f"F{index}-{i}" for i in range(80)] + ["Check A", "Check B"] * checks
        values = np.append(rng.normal(size=80) + index * genetic_gap, [2, 1] * checks)
        yields = 20 + values + index * soil_gap + 0.7 * rng.normal(size=len(names))
        table = pd.DataFrame({"line": names, "field": f"F{index}", "yield": yields})
        rows, columns = np.divmod(rng.permutation(len(names)), 10)
        tables.append(table.assign(row=rows, col=columns))
    trial = gxeflow.load(phenotypes=pd.concat(tables))
    entries = trial.plots[~trial.plots["line"].str.startswith("Check")]
    return entries.groupby("field")["adjusted"].mean().diff().iloc[1], trial.notes


@pytest.mark.parametrize(("genetic_gap", "soil_gap"), [(0, 4), (2, 0), (2, -3)])
def test_checks_separate_genetic_from_soil_differences(genetic_gap, soil_gap):
    assert load_two_fields(10, genetic_gap, soil_gap)[0] == pytest.approx(genetic_gap, abs=0.5)


def test_fields_without_a_common_line_are_levelled_with_a_note():
    gap, notes = load_two_fields(0, 0, 4)
    assert abs(gap) < 0.1
    assert any("share no line" in note for note in notes)


def test_trials_that_share_only_checks_are_fields():
    plots = simulate_fields("several trials", 0, environments=1).plots.drop(columns="environment")
    np.testing.assert_array_equal(load_means(plots), load_means(plots, columns={"field": "trial"}))
    assert len(load_means(plots, columns={"environment": "trial"})) == 5


def test_duplicated_rows_do_not_reduce_the_variances():
    plots = simulate_fields("alpha", 0, lines=60, environments=1).plots
    once, twice = (gxeflow.load(phenotypes=pd.concat([plots] * times)) for times in (1, 2))
    np.testing.assert_allclose(*(trial.traits["yield"].variances for trial in (once, twice)))
    assert any("repeat a plot" in note for note in twice.notes)


@pytest.mark.parametrize(("sites", "named"), [(3, False), (1, True), (1, False)])
def test_families_sown_together_keep_their_differences_or_get_a_note(sites, named):
    rng, order = np.random.default_rng(0), np.arange(120)
    truth = 1.5 * rng.normal(size=6)[order // 20] + 0.6 * rng.normal(size=120)
    plots = pd.DataFrame({"line": order, "row": order // 10, "col": order % 10})
    plots = plots.assign(family=order // 20) if named else plots
    noise = 0.7 * rng.normal(size=(sites, 120))
    plots = [plots.assign(env=f"E{e}", **{"yield": 20 + truth + noise[e]}) for e in range(sites)]
    table = gxeflow.fit(gxeflow.load(phenotypes=pd.concat(plots)), structure="auto").rank()
    has_warning = "order of their names" in " ".join(table.attrs["notes"])
    assert has_warning == (sites == 1 and not named)
    raw = np.corrcoef(truth, truth + noise.mean(axis=0))[0, 1]
    assert (
        has_warning
        or np.corrcoef(table["genomic"], truth[table["line"].astype(int)])[0, 1] > raw - 0.03
    )


def test_outliers_are_detected_after_removing_the_trend():
    rng = np.random.default_rng(0)
    rows, columns = np.divmod(np.arange(300), 15)
    yields = 60 + 2 * rows + rng.normal(size=300)
    yields[280] -= 25  # within the field's range, but an outlier at this position
    yields[20] *= 10
    plots = pd.DataFrame({"line": rng.permutation(300) % 150, "row": rows, "col": columns})
    table = gxeflow.load(phenotypes=plots.assign(**{"yield": yields})).plots
    excluded = table[table["status"] == "set aside"]
    assert sorted(excluded["observed"]) == pytest.approx(sorted(yields[[20, 280]]))
    assert excluded[["x", "y"]].notna().all(axis=None)
    assert table["adjusted"].std() < 1.3


def test_a_field_in_parts_is_adjusted_nearly_as_well(monkeypatch):
    rng = np.random.default_rng(0)
    rows, columns = np.divmod(np.arange(600), 20)
    truth, lines = rng.normal(size=400), rng.permutation(600) % 400
    yields = 20 + truth[lines] + 2 * simulate_soil(rows, columns, rng) + 0.5 * rng.normal(size=600)
    plots = pd.DataFrame({"line": lines, "row": rows, "col": columns, "yield": yields})
    unsplit_error = compute_error_sd(load_means(plots), truth)
    monkeypatch.setattr(layout, "MAX_PART_PLOTS", 200)
    assert unsplit_error != compute_error_sd(load_means(plots), truth) < 1.2 * unsplit_error
    assert unsplit_error < 0.4 * compute_error_sd(load_means(plots, adjust_plots=False), truth)


def test_a_noisy_trial_is_flagged_and_downweighted():
    plots = simulate_fields("alpha", 1, lines=80, environments=4).plots
    is_noisy = plots["environment"] == "E2"
    plots.loc[is_noisy, "yield"] = np.random.default_rng(0).normal(8, 2.2, is_noisy.sum())
    trial = gxeflow.load(phenotypes=plots)
    flags = trial.quality.set_index("environment")["flags"]
    assert "low heritability" in flags["E2"]
    assert "high CV" in flags["E2"]
    noise = trial.traits["yield"].build_records().compute_mean_noise_by_environment()
    assert noise[1] > 3 * np.delete(noise, 1).max()


def test_only_the_fit_on_all_records_uses_the_kinship(field):
    shuffled = field.markers.set_axis(np.roll(field.markers.index, 1)).rename_axis("line")
    one, other = (
        gxeflow.load(phenotypes=field.plots, markers=calls) for calls in (field.markers, shuffled)
    )
    empty_holdout = np.zeros_like(one.traits["yield"].observed)
    one_cell_holdout = empty_holdout.copy()
    one_cell_holdout[0, 0] = True
    np.testing.assert_array_equal(
        *(t.select_training_records("yield", one_cell_holdout).values for t in (one, other))
    )
    assert not np.allclose(
        *(t.select_training_records("yield", empty_holdout).values for t in (one, other))
    )
    cells = one.plots.groupby(["environment", "line"])["adjusted"].mean()
    records = one.records.set_index(["environment", "line"])["observed"]
    np.testing.assert_allclose(records, cells[records.index])


def test_ungenotyped_checks_contribute_to_the_adjustment():
    trial = simulate_fields("augmented", 0, lines=80, environments=2)
    checks = trial.plots["line"].value_counts().index[:4]
    with_markers = gxeflow.load(phenotypes=trial.plots, markers=trial.markers.drop(checks))
    without_markers = gxeflow.load(phenotypes=trial.plots)
    np.testing.assert_allclose(with_markers.plots["adjusted"], without_markers.plots["adjusted"])
    assert not set(checks) & set(with_markers.lines)


def test_the_cv_of_complete_blocks_is_that_of_the_analysis_of_variance():
    rng = np.random.default_rng(0)
    values = 50 + rng.normal(0, 3, (40, 1)) + rng.normal(0, 5, 3) + rng.normal(0, 2, (40, 3))
    plots = pd.DataFrame(values).rename_axis(index="line", columns="rep").stack().rename("yield")
    residuals = values - values.mean(axis=0) - values.mean(axis=1, keepdims=True) + values.mean()
    expected = 100 * np.sqrt((residuals**2).sum() / (39 * 2)) / values.mean()
    assert gxeflow.load(phenotypes=plots.reset_index()).fields["cv"].item() == pytest.approx(
        expected, rel=1e-4
    )


def test_the_cv_of_a_patchy_field_is_that_of_its_adjusted_plots():
    rng, (rows, columns) = np.random.default_rng(0), np.divmod(np.arange(300), 15)
    distances = np.abs(rows[:, None] - rows) + np.abs(columns[:, None] - columns)
    lines, line_values = rng.permutation(300) % 150, rng.normal(0, 3, 150)
    patches = 3 * np.linalg.cholesky(np.exp(-distances / 1.5)) @ rng.normal(size=300)
    plots = pd.DataFrame({"line": lines, "row": rows, "col": columns})
    trial = gxeflow.load(phenotypes=plots.assign(**{"yield": 100 + line_values[lines] + patches}))
    errors = trial.plots["adjusted"] - line_values[trial.plots["line"].astype(int)]
    assert trial.fields["cv"].item() == pytest.approx(errors.std(), rel=0.2)
    assert trial.fields["var_error"].item() ** 0.5 < 0.7 * errors.std()


def test_fillers_and_trials_without_values_are_left_out_as_such(field):
    filler = field.plots[:1].assign(line="FILL", row=99)
    unharvested = field.plots[:20].assign(environment="E9", **{"yield": np.nan})
    plots = pd.concat([field.plots, filler, unharvested])
    trial = gxeflow.load(phenotypes=plots, markers=field.markers)
    line_counts = field.plots.dropna(subset="yield").groupby("environment")["line"].nunique()
    assert trial.quality["lines"].tolist() == line_counts.tolist()
    notes = " ".join(trial.notes)
    assert "(a filler): FILL" in notes
    assert "(no record of the traits): E9" in notes
