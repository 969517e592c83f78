"""Locations and treatments are matched across years, however the files spell or store them."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.data.phenotypes.factor_levels import are_names_near
from gxeflow.findings import make_finding
from gxeflow.findings.rendering import render_finding
from questions import get_question, list_answers, load_with_answers


def make_plots():
    rng, lines = np.random.default_rng(0), [f"L{i}" for i in range(1, 16)]
    levels = [[2023, 2024], ["Ames", "St. Anna"], ["high", "low"], lines]
    headings = ["year", "location", "treatment", "line"]
    table = pd.MultiIndex.from_product(levels).to_frame(False, headings)
    values = 10 + np.tile(rng.normal(size=15), 8) + rng.normal(0, 0.5, len(table))
    return table.assign(**{"yield": (values + 2 * (table["treatment"] == "high")).round(2)})


PLOTS = make_plots()
FIRST, SECOND = (table.drop(columns="year") for _, table in PLOTS.groupby("year"))
SHEETS = {"file": "trial_2024.xlsx", "sheet": "*"}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FIRST.to_csv("trial_2023.csv", index=False)


def write_sheets(table, column):
    with pd.ExcelWriter(SHEETS["file"]) as writer:
        for name, part in table.groupby(column):
            part.drop(columns=column).to_excel(writer, sheet_name=name, index=False)


def assert_matches_plots(trial, plots=PLOTS):
    table = trial.environment_table
    factors = zip(table.years.astype(int), table.locations, table.treatments, strict=True)
    means = dict(zip(factors, trial.traits["yield"].means.mean(axis=1), strict=True))
    expected = plots.groupby(["year", "location", "treatment"])["yield"].mean().to_dict()
    assert means == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("heading", ["treatment", "Nitrogen", "N-Stufe", "Variante"])
@pytest.mark.parametrize("has_locations", [False, True])
def test_a_sheet_per_location_keeps_its_treatments(heading, has_locations):
    write_sheets(SECOND.rename(columns={"treatment": heading}), "location")
    located = [SHEETS | {"sheet": name, "location": name} for name in ("Ames", "St. Anna")]
    trial = gxeflow.load(phenotypes=["trial_2023.csv", *(located if has_locations else [SHEETS])])
    assert_matches_plots(trial)
    assert not trial.notes


def test_a_column_with_another_files_levels_is_the_treatment():
    SECOND.rename(columns={"treatment": "Variante"}).to_csv("trial_2024.csv", index=False)
    assert_matches_plots(gxeflow.load(phenotypes="trial_*.csv"))


@pytest.mark.parametrize(
    ("column", "heading"), [("location", "Variante"), ("treatment", "treatment")]
)
def test_sheets_with_equal_environments_are_not_merged_unasked(column, heading):
    write_sheets(SECOND.rename(columns={"treatment": heading}), column)
    error = get_question(phenotypes=SHEETS)
    assert [question.code for question in error.questions] == ["files_share_environments"]
    separate, *_, merged = list_answers(error)
    assert_matches_plots(gxeflow.load(**separate), PLOTS.query("year == 2024"))
    assert "Merged 2 environments" in str(gxeflow.load(phenotypes=SHEETS, **merged).notes)


def test_sheets_with_other_lines_at_named_locations_are_fields():
    write_sheets(SECOND.assign(stage=np.where(SECOND["line"] < "L3", "PYT", "AYT")), "stage")
    assert_matches_plots(gxeflow.load(phenotypes=SHEETS), PLOTS.query("year == 2024"))


def test_a_file_without_the_treatment_is_asked_about():
    SECOND.query("treatment == 'low'").drop(columns="treatment").to_csv(
        "trial_2024.csv", index=False
    )
    other, _, low = list_answers(get_question(phenotypes="trial_*.csv"))[-3:]
    assert_matches_plots(gxeflow.load(**low), PLOTS.query("year == 2023 or treatment == 'low'"))
    assert set(gxeflow.load(**other).environment_table.treatments) == {"high", "low", "other"}


def test_a_year_of_blank_treatments_is_asked_about():
    table = PLOTS.query("year == 2023 or treatment == 'low'").copy()
    table.loc[table["year"] == 2024, "treatment"] = ""
    keys = {"phenotypes": table, "columns": {"environment": ["location", "year", "treatment"]}}
    assert [q.code for q in get_question(**keys).questions] == ["factor_is_blank_in_some_years"]
    assert len(load_with_answers(**keys).environments) == 6


@pytest.mark.parametrize("names", [{"low": "low N", "high": "High-N"}, {"St. Anna": "Sankt Anna"}])
@pytest.mark.parametrize("has_files", [False, True])
def test_near_names_in_different_years_are_asked_about(names, has_files):
    SECOND.replace(names).to_csv("trial_2024.csv", index=False)
    table = pd.concat([FIRST.assign(year=2023), SECOND.replace(names).assign(year=2024)])
    phenotypes = "trial_*.csv" if has_files else table.reset_index(drop=True)
    same, different = list_answers(get_question(phenotypes=phenotypes))
    assert_matches_plots(gxeflow.load(phenotypes=phenotypes, **same))
    assert len(set(gxeflow.load(phenotypes=phenotypes, **different).environment_table.sites)) > 4


def test_an_alias_applies_to_a_location_within_a_name():
    table = PLOTS.query("treatment == 'low'")[["line", "yield"]].assign(
        env=np.repeat(["Boone_2023", "Urbana_2023", "Boone_2024", "Urbanna_2024"], 15)
    )
    trial = load_with_answers(phenotypes=table)
    assert trial.environment_table.locations.tolist() == ["Boone", "Boone", "Urbana", "Urbana"]


def test_a_sites_usual_rate_and_a_measured_content_are_no_treatments():
    table = PLOTS.query("treatment == 'low'").drop(columns="treatment")
    table["N rate"] = np.repeat([120, 140, 150, 160], 15)
    table["Nitrogen"] = np.random.default_rng(0).normal(2, 0.15, len(table)).round(1)
    for phenotypes in table, table.drop(columns="N rate"):
        trial = gxeflow.load(phenotypes=phenotypes, traits=["yield"])
        assert set(trial.environment_table.sites) == {"Ames", "St. Anna"}


def test_near_names_in_one_year_are_different():
    trial = gxeflow.load(phenotypes=PLOTS.replace({"Ames": "Anna"}))
    assert set(trial.environment_table.locations) == {"Anna", "St. Anna"}


def test_an_alias_of_a_numbered_location_renames_no_treatment():
    table = PLOTS.replace({"Ames": "1", "St. Anna": "2", "high": "1", "low": "2"})
    trial = gxeflow.load(phenotypes=table, aliases={"1": "North", "2": "South"})
    assert set(trial.environment_table.sites) == {"North_1", "North_2", "South_1", "South_2"}


@pytest.mark.parametrize(
    ("name", "other", "expected"),
    [
        ("Northfeld", "Northfield", True),
        ("Salzhof", "Bad Salzhof", True),
        ("Mt Vernon", "Mount Vernon", True),
        ("irr", "irrigated", True),
        ("N120", "120 kg N", True),
        ("Northfield", "Southfield", False),
        ("Site A", "Site B", False),
        ("N12", "N120", False),
        ("+N", "-N", False),
        ("irrigated", "non-irrigated", False),
        ("treated", "untreated", False),
    ],
)
def test_near_names(name, other, expected):
    assert are_names_near(name, other) == are_names_near(other, name) == expected


@pytest.mark.parametrize(("lost", "expected"), [(12, "under 1%"), (600, "25%"), (2399, "over 99%")])
def test_a_percentage_is_not_rounded_to_none_or_all(lost, expected):
    values = {"lost": lost, "total": 2400, "share": lost / 2400}
    finding = make_finding("records_without_genotypes", "yield", **values)
    assert f"({expected})" in render_finding(finding)
