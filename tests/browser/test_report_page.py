"""The report in headless Chromium: `make test-browser`."""

import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from browser_pages import ROW_SELECTOR, download_file, open_page, read_column, read_saved_rows
from helpers import make_small_tables, run_snakemake, write_files

pytestmark = pytest.mark.browser
NAMES = {
    "L1": "<img src=x onerror=alert(1)>",
    "L2": "</script><b>bold</b>",
    "L3": "=1+1",
    "L4": "小麦四号",
    "L5": "Пшеница-5",
    "L6": "KAUZ//ALTAR84/AOS/3/MILAN/KAUZ/4/HUITES/7/CAL/NH//H567.71/3/SERI",
}
QUICK_CONFIG = {"models": ["gblup"], "structures": ["gxe"], "schemes": {"cv2": {"folds": 2}}}


def make_default_config(directory):
    return {}


def make_edge_case_config(directory):
    """Untested lines, candidates, checks, an index, limits, unusual names and dropped records."""
    table, calls = make_small_tables(lines=90, markers=120)
    table = table[table["line"].isin(calls.index[:60])].copy()
    table["yield"] += 3 * table["line"].isin(NAMES)
    table["plant.height"] = np.random.default_rng(0).normal(90 + 3 * table["yield"], 2).round()
    table.loc[20, "yield"] = 500
    table.loc[21, "line"] = "no markers"
    table = table.replace(NAMES | {"E1": "北京 <i>2026</i>", "E2": "Ciudad Obregón, drought, 2026"})
    calls = calls.rename(NAMES)
    files = write_files(directory, phenotypes=table, markers=calls[:75], candidates=calls[75:])
    ranking = {
        "checks": ["L7", "L8"],
        "index": {"yield": 3, "plant.height": 1},
        "lower_is_better": ["plant.height"],
        "limits": {"plant.height": {"min": 106}},
        "targets": {"<u>south</u>": ["E3"]},
    }
    (directory / "pedigree.csv").write_text("line,female,male\nno markers,L7,L8\n")
    dataset = files | {"traits": ["yield", "plant.height"], "pedigree": "pedigree.csv"}
    return QUICK_CONFIG | {
        "datasets": {"untidy": dataset},
        "ranking": ranking,
        "crosses": {"count": 3},
    }


def make_many_environments_config(directory):
    table, calls = make_small_tables(lines=60, environments=100)
    files = write_files(directory, phenotypes=table.sample(frac=0.3, random_state=0), markers=calls)
    return QUICK_CONFIG | {"datasets": {"network": files | {"traits": ["yield"]}}}


def make_many_lines_config(directory):
    table, calls = make_small_tables(lines=50_000)
    table = table[table["line"].isin(calls.index[:200])]
    rng = np.random.default_rng(0)
    table = table.assign(**{name: rng.normal(table["yield"]) for name in ("height", "oil")})
    files = write_files(directory, phenotypes=table, markers=calls[:200], candidates=calls[200:])
    dataset = files | {"traits": ["yield", "height", "oil"]}
    return QUICK_CONFIG | {"datasets": {"nursery": dataset}}


@pytest.fixture(
    scope="module",
    params=[
        make_default_config,
        make_edge_case_config,
        make_many_environments_config,
        make_many_lines_config,
    ],
)
def results(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp(request.param.__name__)
    run_snakemake(directory, request.param(directory))
    return directory / "results"


@pytest.fixture
def selection(results):
    table = pd.read_csv(next(results.glob("*/selection.csv")))
    return table.assign(line=table["line"].str.removeprefix("'"))


@pytest.fixture
def page(browser, results, tmp_path):
    """The page alone, as if it had been mailed."""
    with open_page(browser, (results / "report.html").copy_into(tmp_path)) as page:
        yield page


def test_the_best_lines_are_named_first_and_every_line_can_be_found(page, selection):
    best = selection.query("status != 'check'")["line"][:5]
    expect(page.locator(".answer").first).to_contain_text(", ".join(best))
    assert page.locator(".answer").first.bounding_box()["y"] < 300
    assert read_column(page, "line") == selection["line"][:15].tolist()
    page.get_by_label("Find a line").fill(last := selection["line"].iloc[-1])
    expect(page.locator(".dt-info")).to_contain_text("filtered")
    assert last in read_column(page, "line")


def test_headings_sort_and_filters_narrow(page, selection):
    page.locator(".table-container th", has_text="reliability").click()
    expect(page.locator(".finder th[aria-sort=descending]")).to_have_text("reliability")
    expected = selection["reliability"].nlargest(15)
    np.testing.assert_allclose(
        np.array(read_column(page, "reliability"), float), expected, atol=0.006
    )
    min_reliability = round(selection["reliability"].median(), 2)
    page.locator("[name=reliability]").fill(str(min_reliability))
    count = (selection["reliability"].round(4) >= min_reliability - 0.005001).sum()
    expect(page.locator(".dt-info")).to_contain_text(f"of {count:,} lines")


def test_an_environment_orders_the_lines_by_their_values_there(page, results):
    if page.locator("[name=list]").is_visible():
        page.locator("[name=list]").select_option(label="yield")
    table = pd.read_csv(next(results.glob("*/yield/ranking.csv")))
    environment = table.columns[-1].removeprefix("genomic_")
    page.locator("[name=environment]").select_option(label=environment)
    displayed = np.array(read_column(page, environment), float)
    np.testing.assert_allclose(displayed, table.iloc[:, -1].nlargest(15), atol=0.051)


def test_the_page_exports_every_line_as_csv(page, selection):
    saved = read_saved_rows(page)
    assert saved["line"].tolist() == selection["line"].tolist()
    np.testing.assert_allclose(saved["genomic"], selection["genomic"], atol=1e-6)
    np.testing.assert_array_equal(saved["rank"], selection["rank"])


def test_every_file_is_saved_whole_or_located(page, results):
    assert page.locator("a[href]:not([href^='#'])").count() == 0
    for link in page.locator("a[href]").all():
        assert page.locator(link.get_attribute("href")).count() == 1
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    buttons = {b.get_attribute("data-file"): b for b in page.locator("button[data-file]").all()}
    for path, button in buttons.items():
        assert download_file(page, button).read_bytes() == (results / path).read_bytes()
    located_paths = page.locator(".elsewhere code").all_text_contents()
    assert all((results / path).is_file() for path in located_paths)
    expected_paths = [*results.glob("*/selection.xlsx"), *results.glob("figures/*/*/*.pdf")]
    expected_paths += [results / "qc.csv", *results.glob("*/yield/ranking.csv")]
    offered_paths = {results / path for path in (*buttons, *located_paths)}
    assert all(path in offered_paths for path in expected_paths if path.stat().st_size > 100)
    assert bool(located_paths) == (results / "nursery").exists()
    picture = download_file(page, page.locator("button.picture").first).read_bytes()
    assert picture in [path.read_bytes() for path in results.glob("figures/*/*/*.png")]


def test_a_table_split_for_print_is_saved_as_one(page, results):
    group = page.locator("#trials ~ [data-key-count]").first
    saved = pd.read_csv(download_file(page, group.locator("button.save")))
    expected = pd.read_csv(results / "environments.csv").query("trait == 'yield'")
    assert saved.columns.is_unique
    assert dict(saved[["environment", "lines"]].to_numpy()) == dict(
        expected[["environment", "lines"]].to_numpy()
    )


def test_names_are_escaped_and_figures_numbered(page):
    assert page.locator("b, u, i, img:not(figure img)").count() == 0
    assert "`" not in page.evaluate(
        "[...document.querySelectorAll('p, li, td')].map(e => e.textContent).join()"
    )
    numbers = re.findall(
        r"Figure (\d+)\.", " ".join(page.locator("figcaption").all_text_contents())
    )
    assert numbers == [str(n + 1) for n in range(page.locator("figure").count())]


def test_a_card_has_any_parents_and_the_lines_records(page, results):
    has_pedigree = (results / "untidy").exists()
    records = pd.read_csv(results / "records.csv").query("trait == 'yield'")
    line = records["line"].iloc[-1]
    for name in [line, "no markers"] if has_pedigree else [line]:
        page.get_by_label("Find a line").fill(name)
        page.locator(".table-container button.line").click()
    assert ("L7 × L8" in page.locator(".summary").text_content()) == has_pedigree
    saved = pd.read_csv(download_file(page, page.locator("[name=records]")), index_col=0)
    expected = records[records["line"] == line].set_index("environment")["observed"]
    assert saved[f"{line}: record"].dropna().to_dict() == pytest.approx(
        expected.to_dict(), abs=0.06
    )


def test_the_comparison_has_the_lists_model_and_repeats_the_headlines_accuracy(page, results):
    summary = pd.read_csv(results / "summary.csv")
    (label,) = set(summary.query("structure == 'auto' and model in ('ak', 'the-list')")["model"])
    comparison = page.locator("#methods ~ .answer").first.text_content()
    assert f"list's model ({label}, auto)" in comparison
    headline = page.locator(".answer").first.text_content()
    accuracy = re.search(r"correlated with records by (-?\d\.\d\d)", headline)[1]
    assert accuracy in comparison


def test_details_count_every_plot(page, results):
    group = page.locator("#details ~ [data-key-count]").first
    counts = pd.read_csv(download_file(page, group.locator("button.save")))
    totals = counts.query("kind == 'all plots'").set_index("action")["plots of yield"]
    assert (
        totals["used"]
        == pd.read_csv(results / "records.csv").query("trait == 'yield'")["plots"].sum()
        + (results / "untidy").exists()
    )  # its one plot of an ungenotyped line
    lost_count = counts.query("kind != 'all plots'")["plots of yield"].sum()
    assert lost_count == totals["lost in all"] == totals["read"] - totals["used"]
    assert (lost_count > 0) == (results / "untidy").exists()


def test_the_page_can_be_mailed(results):
    assert (results / "report.html").stat().st_size < 15e6


def test_a_wide_screen_shows_every_column(page):
    page.set_viewport_size({"width": 1920, "height": 1080})
    edges = page.eval_on_selector_all(
        ".table-container th",
        "all => all.map(e => e.getBoundingClientRect()).flatMap(r => [r.left, r.right])",
    )
    assert 0 <= min(edges) < max(edges) <= 1920


def test_a_phone_shows_whole_figures_and_the_best_lines(page, selection):
    page.set_viewport_size({"width": 390, "height": 700})
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    for image in page.locator("figure img").all():
        assert image.bounding_box()["x"] + image.bounding_box()["width"] <= 390
    image.click()
    assert image.bounding_box()["width"] > 800
    for row, line in zip(page.locator(ROW_SELECTOR).all()[:5], selection["line"], strict=False):
        name, rank, _, value, *_ = row.locator("td").all()
        assert name.text_content() == line
        assert rank.text_content()
        assert value.bounding_box()["x"] + value.bounding_box()["width"] <= 390
    page.evaluate(
        "document.querySelectorAll('.scroll, .dt-layout-cell').forEach(e => e.scrollLeft = 999)"
    )
    left_edges = page.eval_on_selector_all(
        "tbody tr > :first-child", "cells => cells.map(c => c.getBoundingClientRect().left)"
    )
    assert min(left_edges) >= 0


def test_a4_loses_no_column(page, results, selection):
    page.pdf(path=results / "report.pdf", prefer_css_page_size=True)
    text = subprocess.check_output(["pdftotext", results / "report.pdf", "-"], text=True)
    assert all(heading in text for heading in ["reliability", "MSEP", "Provenance"])
    assert selection["line"][14] in text
    page.emulate_media(media="print")
    page.set_viewport_size({"width": (width := round((210 - 2 * 14) / 25.4 * 96)), "height": 1000})
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    right_edges = page.eval_on_selector_all(
        "table, img", "all => all.map(e => e.getBoundingClientRect().right)"
    )
    assert max(right_edges) <= width + 1
