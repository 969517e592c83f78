"""A selection's sentences and tables for zero, one, all and equal values."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.config.ranking import ListConfig
from gxeflow.findings import make_finding
from gxeflow.findings.number_format import format_number
from gxeflow.findings.rendering import render_list_notes
from gxeflow.pipeline.summary import format_line_rows
from gxeflow.report.cross_figures import plot_crossing_plan, plot_index_plan
from gxeflow.report.decision import summarise_decision
from gxeflow.report.ranking_figures import plot_best_lines, plot_index_lines
from gxeflow.report.results import Results
from gxeflow.storage.result_tables import write_table
from programmes import simulate_programme

PROGRAMME = simulate_programme(2, 1, 40, 3)
UNTESTED_CHECK, UNTESTED_PARENT = PROGRAMME.markers.index[-2:]
PARENTS = [UNTESTED_PARENT, "L0011", "L0012"]
RANKING = {
    "model": "gblup",
    "index": {"yield": 1, "height": 0.1},
    "lower_is_better": ["height"],
    "checks": [UNTESTED_CHECK],
}


@pytest.fixture(scope="module")
def result():
    records = PROGRAMME.records.query("line not in [@UNTESTED_CHECK, @UNTESTED_PARENT]")
    noise = np.random.default_rng(0).normal(size=(2, len(records))) * records["yield"].std() / 3
    records = records.assign(height=records["yield"] + noise[0], oil=records["yield"] + noise[1])
    trial = gxeflow.load(phenotypes=records, markers=PROGRAMME.markers)
    return gxeflow.select_lines(trial, ranking=RANKING, crosses={"parents": PARENTS})


def render_note(code, **values):
    return render_list_notes([make_finding(code, **values)])[0]


def summarise_table(culled, top_count=10):
    """Summarise a check outside the limits, followed by a line for each item of `culled`."""
    table = pd.DataFrame({"culled": ["height", *culled], "records": 1, "reliability": 0.69})
    table["line"], table["genomic"] = "L" + table.index.astype(str), 10.0 - table.index
    table["status"], table["chance_top"] = np.where(table.index, "tested", "check"), 0.5
    table["rank"] = (table.index + 1).where((table["culled"] == "") | (table.index == 0))
    return " ".join(map(" ".join, summarise_decision(table, "yield", top_count, [], None)))


def test_response_covers_every_trait_and_marks_the_unfavourable(result):
    response = result.response.set_index("trait")["response"]
    oil = result.rankings["oil"].set_index("line")
    expected = oil["genomic"][result.selection["line"][:10]].mean()
    assert response["oil"] == pytest.approx(expected - oil.query("records > 0")["genomic"].mean())
    assert response["height"] > 0
    (note,) = (note for note in result.notes if "expected to differ" in note)
    assert note.count("(unfavourable)") == note.count("in height (unfavourable)") == 1


def test_crosses_have_each_traits_mean_and_name_untested_parents(result):
    parents = result.crosses[["parent1", "parent2"]]
    for trait, ranking in result.rankings.items():
        expected = parents.map(ranking.set_index("line")["genomic"].get).mean(axis=1)
        tolerance = 0.02 * ranking["genomic"].std()
        np.testing.assert_allclose(result.crosses[f"mean_{trait}"], expected, atol=tolerance)
    expected_names = np.where(parents.eq(UNTESTED_PARENT).any(axis=1), UNTESTED_PARENT, "")
    assert result.crosses["untested_parents"].tolist() == expected_names.tolist()


def test_check_without_records_is_a_warning(result):
    findings = [f for f in result.findings if f.code == "checks_have_no_records"]
    assert {(f.severity, f.trait, *f.values["names"]) for f in findings} == {
        ("warning", trait, UNTESTED_CHECK) for trait in result.rankings
    }


def test_figures_follow_the_index_and_each_traits_direction(result, tmp_path):
    write_table(tmp_path / "d/ranking.csv", result.leading_list.table)
    write_table(tmp_path / "d/crosses.csv", result.crosses)
    write_table(tmp_path / "d/crossing_plans.csv", pd.DataFrame(result.cross_list.frontier))
    settings = ListConfig(index=RANKING["index"], lower_is_better=["height"])
    results = {
        t: Results(tmp_path, "d", t, False, "auto", settings, t == "yield") for t in result.rankings
    }
    for trait, ending in (
        ("yield", "higher is better →"),
        ("height", "lower is better"),
        ("oil", "oil"),
    ):
        write_table(tmp_path / f"d/{trait}/ranking.csv", result.rankings[trait])
        assert plot_best_lines(results[trait]).axes[0].get_xlabel().endswith(ending)
    assert plot_index_lines(results["yield"]).get_label().startswith(result.selection["line"][0])
    assert "the index" in plot_index_plan(results["yield"]).axes[0].get_ylabel()
    assert plot_index_lines(results["oil"]) is plot_crossing_plan(results["yield"]) is None


@pytest.mark.parametrize(
    ("culled_count", "expected"),
    [
        (0, "No line is culled by the limits (a at most 1)."),
        (1, "1 of 9 lines is culled by the limits (a at most 1). It comes last, without a rank."),
        (9, "Every line is culled by the limits (a at most 1)."),
    ],
)
def test_culling_note_agrees_with_its_count(culled_count, expected):
    values = {"culled_count": culled_count, "line_count": 9, "limits": {"a": {"max": 1}}}
    assert render_note("lines_culled", **values) == expected


def test_equal_accuracies_are_not_a_range():
    note = render_note("forward_accuracy", accuracy_by_year={"new": {"1": 0.691, "2": 0.692}})
    assert "0.69 for new lines (in each of 2 years)" in note


def test_headline_counts_only_lines_within_the_limits():
    text = summarise_table(["", "", "height", "height"])
    assert "The best 2 are expected to differ by +0 from" in text
    assert "in the units of yield" in text
    assert "truly" not in text
    assert "least reliable" not in text
    assert "The best line for yield is L1. The best line is" in summarise_table(["", "height"])
    assert "being truly the best is 50%" in summarise_table(["", ""], top_count=1)
    assert summarise_table(["height"]).startswith("No line is within the limits.")


def test_numbers_have_no_exponent():
    values = 7093.2, 1.234e-5, 9.999, 0
    assert list(map(format_number, values)) == ["7,093", "0.0000123", "10.0", "0"]
    row = {"rank": "1", "line": "A", "genomic": "7093.2", "sd": "112.4", "reliability": "0.5"}
    assert list(format_line_rows([row], [])) == ["   1  A  7,093 ± 112  reliability 0.50"]


def test_workbook_notes_have_no_backticks(result, tmp_path):
    assert any("`" in note for note in result.notes)
    result.write_workbook(tmp_path / "a.xlsx")
    assert (
        not pd.read_excel(tmp_path / "a.xlsx", "about", header=None, engine="openpyxl")[0]
        .str.contains("`")
        .any()
    )
