"""Lists of a programme of several years, through Python and saved models."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gxeflow
from breeding import simulate_hybrid_trial
from gxeflow.api.trials import get_panel
from gxeflow.cli.commands import main
from gxeflow.config.ranking import ListConfig
from gxeflow.report.gain_figure import plot_cohorts
from gxeflow.report.lists import choose_decimal_count
from gxeflow.selection.gain import GeneticGain
from gxeflow.selection.ranking import rank_lines
from gxeflow.selection.target_weights import compute_target_weights, tabulate_target_weights
from programmes import simulate_programme

RECORDS, MARKERS, TRUTH = simulate_programme(0, 3, 24, 2, retested_fraction=0.25)[:3]
RECORDS["height"] = np.random.default_rng(0).normal(150 - RECORDS["yield"], 1)
MARKERS = MARKERS.iloc[:, ::6].rename_axis("line")
CANDIDATES = MARKERS[9:12].rename(index=lambda name: f"New{name}")
CANDIDATES.iloc[:, 1::2] = MARKERS[30:33].iloc[:, 1::2].to_numpy()
LINE_INFO = pd.DataFrame({"line": TRUTH.index, "code": [f"{i:03}" for i in range(len(TRUTH))]})
LINE_INFO["stage"] = np.where(np.arange(len(TRUTH)) % 2, "early", "late")
ENTRIES = {"year": [2017]}
LAST_LINES = set(RECORDS.query("year == 2017")["line"])
RETIRED_LINE = min(set(TRUTH.index) - LAST_LINES)
GBLUP = {"model": "gblup", "structure": "seasons"}


@pytest.fixture(scope="module")
def trial():
    return gxeflow.load(phenotypes=RECORDS, markers=MARKERS, line_info=LINE_INFO)


@pytest.fixture(scope="module")
def fit(trial):
    return gxeflow.fit(trial, "yield", **GBLUP)


@pytest.fixture(scope="module")
def ranking(fit):
    return fit.rank().set_index("line")


def list_codes(table):
    return [finding["code"] for finding in table.attrs["findings"]]


def test_entries_select_rows_and_change_no_value(fit, ranking):
    table = fit.rank(CANDIDATES, entries=ENTRIES, checks=[RETIRED_LINE]).set_index("line")
    assert set(table.index) == {*LAST_LINES, *CANDIDATES.index, RETIRED_LINE}
    assert table["rank"].tolist() == list(range(1, len(table) + 1))
    assert table["chance_top"].sum() == pytest.approx(10, abs=0.1)
    columns, lines = ["genomic", "sd", "sd_season"], sorted(LAST_LINES)
    np.testing.assert_allclose(table.loc[lines, columns], ranking.loc[lines, columns])
    expected = table["genomic"] - ranking.loc[RETIRED_LINE, "genomic"]
    np.testing.assert_allclose(table[f"vs_{RETIRED_LINE}"], expected, atol=1e-9)
    assert table.loc[CANDIDATES.index, "last_year"].isna().all()


def test_entries_match_every_column(fit):
    table = fit.rank(entries=ENTRIES | {"stage": ["late"]})
    assert set(table["line"]) == LAST_LINES & set(LINE_INFO.query("stage == 'late'")["line"])


def test_top_lines_that_left_the_trials_are_named(fit):
    findings = {f["code"]: f["values"] for f in fit.rank(top=60).attrs["findings"]}
    assert set(findings["top_lines_retired"]["lines"]) == set(fit.rank()["line"][:60]) - LAST_LINES
    assert "top_lines_retired" not in list_codes(fit.rank(top=60, entries=ENTRIES))


def test_years_and_locations_are_columns(ranking):
    years = RECORDS.groupby("line")["year"].agg(["min", "max"]).loc[ranking.index]
    assert ranking[["first_year", "last_year"]].to_numpy().tolist() == years.to_numpy().tolist()
    np.testing.assert_allclose(ranking.filter(regex="^location_").mean(axis=1), ranking["genomic"])
    assert (ranking["sd_season"] > ranking["sd"]).all()


def test_a_target_by_factor_is_that_locations_value(fit):
    table = fit.rank(targets={"a": {"location": ["SiteA"]}})
    np.testing.assert_allclose(table["target_a"], table["location_SiteA"])
    table = fit.rank(targets={"a": {"year": [2016]}}, horizon="observed")
    np.testing.assert_allclose(table["target_a"], table.filter(regex="2016").mean(axis=1))


def test_the_observed_horizon_is_the_mean_of_the_environments(fit):
    table = fit.rank(horizon="observed")
    np.testing.assert_allclose(table.filter(regex="^genomic_").mean(axis=1), table["genomic"])
    assert "sd_season" not in table


@pytest.mark.parametrize("horizon", ["auto", "observed"])
def test_environment_weights_are_the_lists(trial, fit, horizon):
    table = tabulate_target_weights(trial, get_panel(trial), {}, horizon == "auto")
    expected = compute_target_weights(fit._saved.select_horizon(horizon), {})
    np.testing.assert_allclose(table.query("trait == 'yield'")["weight"], expected)


@pytest.mark.parametrize(
    ("horizon", "accuracy_by_year", "expected"),
    [
        ("auto", None, []),
        ("auto", {"new": {"2017": 0.5}}, ["forward_accuracy"]),
        ("observed", None, ["list_accuracy"]),
        ("observed", {"new": {"2017": 0.5}}, []),
    ],
)
def test_an_accuracy_is_quoted_only_for_its_horizon(fit, horizon, accuracy_by_year, expected):
    model = replace(fit._saved, accuracy={"new": 0.5}, accuracy_by_year=accuracy_by_year)
    findings = rank_lines(model, ListConfig(horizon=horizon)).findings
    assert [f.code for f in findings if f.code.endswith("_accuracy")] == expected


def test_a_saved_model_keeps_its_keys_and_the_commands_replace_them(fit, tmp_path):
    model, output = str(tmp_path / "model.npz"), str(tmp_path / "output.csv")
    fit.save(model, entries=ENTRIES, horizon="observed")
    expected = fit.rank(entries=ENTRIES, horizon="observed")
    pd.testing.assert_frame_equal(gxeflow.load_model(model).rank(), expected)
    CANDIDATES.to_csv(calls := str(tmp_path / "calls.csv"))
    assert main(["predict", model, calls, "-o", output, "--horizon", "next_season"]) == 0
    expected = fit.rank(CANDIDATES).query("status == 'candidate'")
    np.testing.assert_allclose(pd.read_csv(output)["sd_season"], expected["sd_season"])
    assert main(["crosses", model, "-o", output, "--parents", "4", "--entries", "year=2015"]) == 0
    parents = set(pd.read_csv(output)[["parent1", "parent2"]].stack())
    assert parents == set(fit.rank(entries={"year": [2015]}, horizon="observed")["line"][:4])


def test_a_named_parent_need_not_be_an_entry(fit, ranking):
    parents = [RETIRED_LINE, *sorted(LAST_LINES)[-2:]]
    table = fit.crosses(parents, entries=ENTRIES, limits={"yield": {"min": 0}}, count=5)
    expected = sum(table[column].map(ranking["genomic"]) for column in ("parent1", "parent2")) / 2
    np.testing.assert_allclose(table["mean"], expected, atol=1e-4)
    assert "only 3 of the 5 crosses requested" in " ".join(table.attrs["notes"])


def test_limits_that_cull_every_entry_are_refused(fit, ranking):
    best_value = ranking["genomic"][sorted(set(RECORDS.query("year == 2015")["line"]))].max()
    assert best_value + 1e-6 < ranking["genomic"].max()
    with pytest.raises(gxeflow.GxeflowError, match="cull every line"):
        fit.rank(entries={"year": [2015]}, limits={"yield": {"min": best_value + 1e-6}})


def test_an_index_of_entries_with_its_workbook_and_page(trial, tmp_path):
    keys = {"index": {"yield": 2, "height": 1}, "lower_is_better": ["height"], "entries": ENTRIES}
    result = gxeflow.select_lines(trial, ranking=GBLUP | keys, crosses={"parents": 4})
    table = result.selection.set_index("line")
    assert set(table.index) == LAST_LINES
    assert table["genomic"].mean() == pytest.approx(0, abs=1e-9)
    expected = sum(result.crosses[c].map(table["genomic"]) for c in ("parent1", "parent2")) / 2
    np.testing.assert_allclose(result.crosses["mean"], expected, atol=1e-4)
    result.write_workbook(tmp_path / "selection.xlsx")
    sheets = pd.read_excel(tmp_path / "selection.xlsx", None, dtype=object, engine="openpyxl")
    codes = LINE_INFO.set_index("line")["code"]
    assert sheets["selection"]["code"].tolist() == codes[table.index].tolist()
    slopes = sheets["genetic gain"].groupby("trait")["per_year"].first()
    assert slopes["height"] < 0 < slopes["yield"]
    result.write_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.count('<img alt="Genetic gain"') == 2
    assert "Values are for a coming season at" in page.partition("<h3")[0]
    assert "only 6 of the 20 crosses requested" in page.partition("<h3")[0]


def test_gain_is_the_regression_of_the_cohorts_means_without_checks(fit):
    gain = fit.estimate_gain(checks=["Check0", "Check1", "Check2"])
    assert gain["line_count"].tolist() == [24, 24, 24]
    assert gain.attrs["per_year"] == pytest.approx(np.polyfit(gain["cohort"], gain["mean"], 1)[0])
    lines = TRUTH.query("not is_check")
    true_slope = np.polyfit(lines["first_year"], lines["value"], 1)[0]
    assert gain.attrs["per_year"] == pytest.approx(true_slope, abs=3 * gain.attrs["se"])


@pytest.mark.parametrize(
    ("standard_error", "lower_is_better", "expected"),
    [(0.1, True, "a gain"), (0.1, False, "a clear decrease"), (1, True, "no change")],
)
def test_the_figure_judges_the_slope_by_the_direction(standard_error, lower_is_better, expected):
    cohorts = pd.DataFrame({"cohort": [1, 2], "line_count": 9, "mean": [5, 4], "sd": 0.1})
    figure = plot_cohorts(GeneticGain(cohorts, -1, standard_error), lower_is_better, "height")
    assert figure.get_label().endswith(f"{expected}.")


def test_values_near_a_hundred_keep_a_decimal():
    assert choose_decimal_count(pd.Series([88.2, 100.4, 112.9])) == 1


def test_joint_traits_and_loci_with_seasons_survive_saving(tmp_path):
    effect = 3 * RECORDS["line"].map(MARKERS.iloc[:, 7])
    records = RECORDS.assign(**{"yield": RECORDS["yield"] + effect})
    trial = gxeflow.load(phenotypes=records, markers=MARKERS)
    fit = gxeflow.fit(trial, "yield", "gblup", "auto", joint=True)
    table = fit.rank()
    assert fit.loci["marker"].iloc[0] == MARKERS.columns[7]
    assert (table["sd_season"] > table["sd"]).all()
    assert table["genomic"].corr(table["line"].map(TRUTH["value"] + 3 * MARKERS.iloc[:, 7])) > 0.9
    fit.save(tmp_path / "model.npz")
    pd.testing.assert_frame_equal(gxeflow.load_model(tmp_path / "model.npz").rank(), table)


def test_entries_of_hybrids_leave_the_combining_abilities_unchanged():
    keys = simulate_hybrid_trial(0, (6, 5), 24, loci=120)[0]
    records = keys.pop("phenotypes")
    records = pd.concat([records[:18].assign(year=2020), records[8:].assign(year=2021)])
    records["yield"] += np.random.default_rng(0).normal(0, 0.5, len(records))
    fit = gxeflow.fit(gxeflow.load(phenotypes=records.reset_index(drop=True), **keys), **GBLUP)
    table = fit.rank(entries={"year": [2021]})
    expected = records.query("year == 2021")[["female", "male"]].to_numpy().tolist()
    assert sorted(table[["parent1", "parent2"]].to_numpy().tolist()) == sorted(expected)
    assert table["sd_season"].notna().all()
    pd.testing.assert_frame_equal(
        fit.combining_ability(entries={"year": [2021]}), fit.combining_ability()
    )


def test_marked_checks_stay_among_entries_and_out_of_their_mean():
    line_info = LINE_INFO.assign(type=np.where(TRUTH["is_check"], "check", "entry"))
    trial = gxeflow.load(phenotypes=RECORDS, markers=MARKERS, line_info=line_info)
    fit = gxeflow.fit(trial, "yield", **GBLUP)
    table = fit.rank(entries={"stage": ["late"]}, index={"yield": 1}).set_index("line")
    is_check = TRUTH["is_check"][table.index]
    assert is_check.sum() == 3
    assert table["genomic"][~is_check].mean() == pytest.approx(0, abs=1e-9)


def test_lines_that_pass_a_limit_by_prediction_alone_are_counted():
    records = RECORDS.assign(height=RECORDS["height"].where(RECORDS["year"] < 2017))
    trial = gxeflow.load(phenotypes=records, markers=MARKERS)
    result = gxeflow.select_lines(trial, ranking=GBLUP | {"limits": {"height": {"max": 200}}})
    (finding,) = (f for f in result.findings if f.code == "limit_judged_by_prediction")
    assert finding.values["line_count"] + result.selection["unchecked_height"].sum() == 24


def test_a_held_out_year_takes_its_ungenotyped_lines_with_it():
    values = []
    for factor in 1, -1:
        is_changed = (RECORDS["year"] == 2017) & ~RECORDS["line"].isin(MARKERS.index[::2])
        means = RECORDS.groupby(["year", "location"])["yield"].transform("mean")
        changed_yields = means + factor * (RECORDS["yield"] - means)
        records = RECORDS.assign(**{"yield": RECORDS["yield"].mask(is_changed, changed_yields)})
        trial = gxeflow.load(phenotypes=records.drop(columns="height"), markers=MARKERS[::2])
        holdout = trial.records.query("environment.str.contains('2017')")[["line", "environment"]]
        ranking = gxeflow.fit(trial, holdout=holdout, **GBLUP).rank()
        values.append(ranking.set_index("line")["genomic"].sort_index())
    np.testing.assert_allclose(*values, rtol=0, atol=1e-10)


def test_a_line_marked_as_a_check_has_that_status_and_no_column_of_differences():
    line_info = LINE_INFO.assign(check=np.where(TRUTH["is_check"], "yes", "no"))
    trial = gxeflow.load(phenotypes=RECORDS, markers=MARKERS, line_info=line_info)
    table = gxeflow.fit(trial, "yield").rank()
    assert set(table.query("status == 'check'")["line"]) == set(TRUTH.query("is_check").index)
    assert table.filter(regex="^vs_").empty


def test_instability_does_not_follow_the_gain_between_years():
    records = RECORDS.drop(columns="height")
    first_years = records["line"].map(TRUTH["first_year"].where(~TRUTH["is_check"], 2015))
    records["yield"] += 2 * (first_years - 2015)
    ranking = gxeflow.fit(gxeflow.load(phenotypes=records), **GBLUP).rank()
    values = ranking.filter(regex="^genomic_")
    expected = (values - values.mean()).std(axis=1, ddof=0)
    np.testing.assert_allclose(ranking["instability"], expected, atol=0.02)


def test_only_the_leading_list_warns_of_retired_lines(trial):
    result = gxeflow.select_lines(trial, ranking=GBLUP | {"top": 60})
    assert [finding.code for finding in result.findings].count("top_lines_retired") == 1
