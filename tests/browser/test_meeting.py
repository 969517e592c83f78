"""A selection meeting at the page: weights, limits, marks, cards and filters."""

import html
import subprocess

import numpy as np
import pandas as pd
import pytest
import yaml
from playwright.sync_api import expect

import gxeflow
from browser_pages import ROW_SELECTOR, download_file, open_page, read_column, read_saved_rows
from programmes import simulate_programme

pytestmark = pytest.mark.browser
NAMES = {"L0100": "<img src=x onerror=alert(1)>", "L0101": "=1+1", "L0102": 'a "b", 007'}
COMMENT = '=HYPERLINK("x"), <b>bold</b>'
TRAITS = ["yield", "height", "rust"]
RANKING = {
    "index": {"yield": 2, "height": 1},
    "lower_is_better": ["height"],
    "limits": {"height": {"max": 96}},
    "checks": ["Check0", "Check1"],
    "targets": {"north": {"location": ["SiteA"]}},
}


@pytest.fixture(scope="module")
def keys():
    """Three years of three traits, with a pedigree and 15 untested lines."""
    programme, rng = simulate_programme(2, 3, 40, 3), np.random.default_rng(0)
    records, markers = programme.records, programme.markers
    for trait in "height", "rust":
        values = markers @ rng.normal(size=markers.shape[1])
        records[trait] = rng.normal(
            records["line"].map((values - values.mean()) / values.std()), 0.6
        )
    records["height"] = (90 + 5 * records["height"]).round()
    records["rust"] = (100 / (1 + np.exp(2 - 1.5 * records["rust"]))).round()
    return {
        "phenotypes": records[~records["line"].isin(markers.index[-15:])].replace(NAMES),
        "markers": markers.rename(NAMES),
        "pedigree": programme.pedigree.replace(NAMES),
        "traits": TRAITS,
        "scales": {"rust": "percent"},
    }


@pytest.fixture(scope="module")
def result(keys):
    return gxeflow.select_lines(gxeflow.load(**keys), ranking=RANKING)


@pytest.fixture(scope="module")
def page_path(result, tmp_path_factory):
    result.write_report(path := tmp_path_factory.mktemp("meeting") / "page.html")
    return path


@pytest.fixture
def page(browser, page_path):
    with open_page(browser, page_path) as page:
        yield page


def set_inputs(page, values):
    for label, value in values.items():
        control = page.get_by_label(label, exact=True)
        control.set_checked(value) if isinstance(value, bool) else control.fill(str(value))


def find_line(page, line):
    page.get_by_label("Find a line").fill(line)
    return page.locator(ROW_SELECTOR)


@pytest.mark.parametrize(
    "values",
    [
        {},
        {"weight: height": 4.5, "weight: rust": 1, "lower is better: rust": True},
        {"maximum: height": "", "minimum: yield": 51, "maximum: rust": 30},
        {"maximum: rust": 25, "under high pressure: rust": True, "lower is better: height": False},
        {"weight: yield": 0},
    ],
    ids=["unchanged", "weights", "limits", "pressure", "one trait"],
)
def test_the_list_equals_that_of_the_config_shown(page, result, values, tmp_path):
    set_inputs(page, values)
    config = yaml.safe_load(page.locator(".config").text_content())["ranking"]
    changed = gxeflow.select_lines(result.trial, ranking=RANKING | config)
    saved, expected = read_saved_rows(page), changed.selection
    assert saved["line"].tolist() == expected["line"].tolist()
    assert (saved["line"].tolist() == result.selection["line"].tolist()) == (not values)
    for column in "status", "culled":
        assert saved[column].tolist() == expected[column].tolist()
    for column in expected.filter(regex="^(rank|vs_|genomic|target_|location_|unchecked_|records)"):
        np.testing.assert_allclose(*(t[column].astype(float) for t in (saved, expected)), atol=1e-3)
    for column in "sd", "reliability", "sd_season":
        np.testing.assert_allclose(saved[column], expected[column], atol=2e-3)
    assert ("chance_top" in saved) == (not values or "weight: yield" in values)
    assert read_column(page, "line") == expected["line"][:15].tolist()
    changed.write_report(path := tmp_path / "changed.html")
    assert page.locator(".list-definition").text_content() in html.unescape(path.read_text())


def test_responses_follow_the_weights_and_an_unfavourable_one_is_marked(page, result):
    rows = page.locator(".criteria tbody tr")
    for trait, response in result.response[["trait", "response"]].to_numpy():
        text = rows.nth(["yield", "height", "rust"].index(trait)).locator("td").last.text_content()
        assert float(text) == pytest.approx(response, abs=0.06)
    expect(page.locator(".unfavourable")).to_have_count(0)
    set_inputs(page, {"weight: yield": 0, "weight: height": 0.01, "weight: rust": 9})
    set_inputs(page, {"lower is better: height": False, "maximum: height": 85})
    expect(rows.nth(1).locator(".unfavourable")).to_contain_text("unfavourable: -")


def test_impossible_criteria_are_named_and_can_be_undone(page, result):
    for values, message in [
        ({"minimum: height": 99}, "minimum of height is above"),
        ({"minimum: height": "", "maximum: height": 1}, "cull every line"),
        ({"weight: yield": -1}, "weight of yield is negative"),
        ({"weight: yield": 0, "weight: height": 0}, "at least one trait"),
    ]:
        set_inputs(page, values)
        expect(page.locator(".change")).to_contain_text(message)
    page.locator("[name=reset]").click()
    expect(page.locator(".change")).to_be_hidden()
    assert read_column(page, "line") == result.selection["line"][:15].tolist()


def test_marks_survive_a_reload_and_feed_the_next_study(browser, page, keys, tmp_path):
    for line, decision in zip(NAMES.values(), ["keep", "keep", "drop"], strict=True):
        row = find_line(page, line)
        row.locator("select").select_option(decision)
        row.get_by_role("checkbox").check()
        row.get_by_role("textbox").fill(COMMENT)
    page.reload()
    expect(page.locator(".mark-counts")).to_have_text("Marked: 2 kept, 1 dropped, 3 to cross.")
    page.locator("[name=marked]").select_option("keep")
    assert sorted(read_column(page, "line")) == sorted([*NAMES.values()][:2])
    expect(page.locator(ROW_SELECTOR).first.get_by_role("textbox")).to_have_value(COMMENT)
    assert page.locator("b, img:not(figure img)").count() == 0
    path = download_file(page, page.locator("[name=decisions]")).copy(tmp_path / "decisions.csv")
    assert not pd.read_csv(path).stack().str.startswith("=").any()

    trial = gxeflow.load(**keys | {"traits": ["yield"], "scales": {}}, line_info=path)
    result = gxeflow.select_lines(trial, crosses={"parents": str(path), "count": 3})
    marks = result.selection.set_index("line").loc[[*NAMES.values()]]
    assert marks["decision"].tolist() == ["keep", "keep", "drop"]
    assert set(marks["comment"]) == {COMMENT}
    assert set(result.crosses[["parent1", "parent2"]].stack()) == set(NAMES.values())
    result.write_report(tmp_path / "next.html")
    with open_page(browser, tmp_path / "next.html") as next_page:
        expect(next_page.locator(".mark-counts")).to_contain_text("2 kept, 1 dropped, 3 to cross")


def test_a_comment_of_na_survives_the_next_study(page, keys, tmp_path):
    find_line(page, "L0090").get_by_role("textbox").fill("NA")
    path = download_file(page, page.locator("[name=decisions]")).copy(tmp_path / "decisions.csv")
    trial = gxeflow.load(phenotypes=keys["phenotypes"], traits=["yield"], line_info=path)
    assert trial.line_table.attributes["comment"][trial.lines.index("L0090")] == "NA"


def test_an_edited_file_overrides_older_marks_and_keeps_unlisted_lines(page, keys, tmp_path):
    row = find_line(page, "L0090")
    row.locator("select").select_option("keep")
    row.get_by_role("checkbox").check()
    find_line(page, "L0091").locator("select").select_option("keep")
    rows = [["L0090", "drop", "", "failed quality"], ["L0005", "keep", "yes", ""]]
    marks = pd.DataFrame(rows, columns=["line", "decision", "parent", "comment"])
    trial = gxeflow.load(**keys | {"traits": ["yield"], "scales": {}}, line_info=marks)
    result = gxeflow.select_lines(trial, ranking={"entries": {"year": [2017]}})
    assert "L0005" not in set(result.selection["line"])
    result.write_report(tmp_path / "next.html")
    page.goto((tmp_path / "next.html").as_uri())
    saved = pd.read_csv(
        download_file(page, page.locator("[name=decisions]")), keep_default_na=False
    )
    assert sorted(saved.to_numpy().tolist()) == sorted([*rows, ["L0091", "keep", "", ""]])


def test_weights_survive_a_reload(page):
    set_inputs(page, {"weight: rust": 5})
    lines = read_column(page, "line")
    page.reload()
    expect(page.get_by_label("weight: rust")).to_have_value("5")
    assert read_column(page, "line") == lines


def test_cards_show_records_beside_estimates_and_the_checks(page, keys, result):
    lines = ["L0045", NAMES["L0100"]]
    for line in lines:
        find_line(page, line).locator("button.line").click()
    summary, records = (
        pd.read_csv(download_file(page, page.locator(f"[name={name}]")), index_col=0)
        for name in ("summary", "records")
    )
    assert summary.columns.tolist() == lines
    observed = keys["phenotypes"].assign(name=lambda t: t["location"] + " " + t["year"].astype(str))
    observed = observed.pivot(index="name", columns="line", values="yield").loc[records.index]
    ranking, parents = (
        result.rankings["yield"].set_index("line"),
        keys["pedigree"].set_index("line"),
    )
    for line in lines:
        assert summary.at["parents", line] == " × ".join(parents.loc[line])
        years = keys["phenotypes"].query("line == @line")["year"].unique()
        assert summary.at["seasons", line] == ", ".join(map(str, years))
        gap = float(summary.at["yield: gap to the checks", line].removeprefix("'"))
        assert gap == pytest.approx(ranking.at[line, "vs_checks"], abs=0.006)
        np.testing.assert_allclose(records[f"{line}: record"], observed[line], atol=0.006)
        estimates = ranking.loc[line, "genomic_" + records.index].astype(float)
        np.testing.assert_allclose(records[f"{line}: estimate"], estimates, atol=0.006)
    check_means = observed[RANKING["checks"]].mean(axis=1)
    np.testing.assert_allclose(records["checks' mean record"], check_means, atol=0.006)
    expect(page.locator(".cards .legendtext")).to_have_text(
        [*lines[:1], "<img src=x on…=alert(1)>", "checks"]
    )
    page.set_viewport_size({"width": 390, "height": 700})
    page.wait_for_function("document.documentElement.scrollWidth <= 390")


def test_a_point_in_the_plot_opens_its_card(page, result):
    page.locator(".trade-off summary").click()
    point = page.locator(".trade-off .scatterlayer .trace").nth(2).locator(".point").first
    point.scroll_into_view_if_needed()
    point.click(force=True)
    expect(page.locator(".cards button.line")).to_have_text(result.selection["line"][0])


def test_a_filter_holds_in_another_list_and_in_print(page, result, tmp_path):
    table = result.rankings["rust"]
    untested = table.query("status == 'untested'")["line"].tolist()
    page.locator("[name=status]").select_option("untested")
    page.locator("[name=list]").select_option("rust")
    assert read_column(page, "line") == untested
    expect(page.locator(f"{ROW_SELECTOR}.untested")).to_have_count(len(untested))
    page.pdf(path=tmp_path / "page.pdf", prefer_css_page_size=True)
    text = subprocess.check_output(["pdftotext", "-layout", tmp_path / "page.pdf", "-"], text=True)
    text = text.partition("Lines to keep")[2].partition("What the columns mean")[0]
    assert "List: rust. Status: untested" in text
    assert [line for line in table["line"] if line in text] == untested


def test_the_methods_and_the_config_can_be_copied(page):
    set_inputs(page, {"weight: rust": 0.5})
    page.get_by_text("Copy the methods").click()
    text = page.evaluate("navigator.clipboard.readText()")
    assert "height (weight 1, lower being better), rust (weight 0.5)" in text
    assert "height over 96. The checks were: Check0, Check1." in text
    page.get_by_text("The config that gives this list").click()
    page.locator(".criteria button.copy").click()
    config = yaml.safe_load(page.evaluate("navigator.clipboard.readText()"))
    assert config["ranking"]["index"] == {"yield": 2, "height": 1, "rust": 0.5}
