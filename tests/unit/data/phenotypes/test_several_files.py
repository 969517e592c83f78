"""Phenotypes in several files or sheets equal the same records in one table."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import gxeflow
from gxeflow.cli.init import write_config
from gxeflow.config.resolve import resolve_dataset
from gxeflow.errors import GxeflowError
from questions import get_question, list_answers, load_with_answers


def make_plots():
    rng = np.random.default_rng(0)
    levels = [[2023, 2024], ["Ames", "Boone"], [1, 2], [f"L{i}" for i in range(1, 16)]]
    table = pd.MultiIndex.from_product(levels).to_frame(False, ["year", "location", "rep", "line"])
    values = 10 + np.tile(rng.normal(size=15), 8) + rng.normal(0, 0.5, len(table))
    return table.assign(**{"yield": values.round(2)})


PLOTS = make_plots()
FIRST, SECOND = (table.drop(columns="year") for _, table in PLOTS.groupby("year"))


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_tables(**tables):
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    return [f"{name}.csv" for name in tables]


def assert_has_records(trial, table=PLOTS, **keys):
    expected = gxeflow.load(phenotypes=table, **keys)
    pd.testing.assert_frame_equal(trial.records, expected.records, rtol=1e-5)
    np.testing.assert_equal(trial.environment_table.factors, expected.environment_table.factors)


def test_a_pattern_finds_a_file_per_year_and_each_new_file():
    write_tables(yield_2023=FIRST)
    keys = {"phenotypes": "yield_*.csv"}
    assert gxeflow.load(**keys).environment_table.years.tolist() == [2023, 2023]
    dataset = resolve_dataset(keys)
    write_tables(yield_2024=SECOND)
    assert resolve_dataset(keys) != dataset  # the settings of the job `qc`
    trial = gxeflow.load(**keys)
    assert_has_records(trial)
    assert trial.notes == gxeflow.load(phenotypes=PLOTS).notes
    with pytest.raises(GxeflowError, match="there is no file"):
        gxeflow.load(phenotypes="plots_*.csv")


def test_each_file_has_its_own_headings_and_decimal_mark():
    write_tables(old=FIRST)
    german = SECOND.set_axis(["Ort", "Wdh", "Sorte", "YIELD"], axis=1).assign(Jahr=2024)
    german.replace({"L2": "l-02"}).to_csv("new.csv", sep=";", decimal=",", index=False)
    keys = {"phenotypes": [{"file": "old.csv", "year": 2023}, "new.csv"], "traits": ["yield"]}
    assert [q.code for q in get_question(**keys).questions] == ["names_differ_in_spelling"]
    assert_has_records(gxeflow.load(**keys, aliases={"l-02": "L2"}))


def test_wide_and_long_files_combine():
    first = FIRST[FIRST["rep"] == 1].pivot(index="line", columns="location", values="yield")
    paths = write_tables(a_2023=first.reset_index(), b_2024=SECOND)
    assert_has_records(gxeflow.load(phenotypes=paths), PLOTS.query("year == 2024 or rep == 1"))


@pytest.mark.parametrize("columns", [[], ["year"], ["year", "location"]])
def test_a_file_per_location_and_year(columns):
    groups = PLOTS.groupby(["location", "year"])
    write_tables(**{f"{a}_{b}": t[[*columns, "rep", "line", "yield"]] for (a, b), t in groups})
    assert_has_records(gxeflow.load(phenotypes="*.csv"))


@pytest.mark.parametrize("sheet", [["2023", "2024"], "20*", None])
def test_a_sheet_per_year(sheet):
    with pd.ExcelWriter("book.xlsx") as writer:
        for name, table in {"2023": FIRST, "2024": SECOND, "Notes": FIRST[:2]}.items():
            table.to_excel(writer, sheet_name=name, index=False)
    entry = {"file": "book.xlsx", "sheet": sheet} if sheet else "book.xlsx"
    assert_has_records(load_with_answers(phenotypes=entry))


def test_environments_without_years_are_not_merged_unasked():
    paths = write_tables(a=FIRST, b=SECOND)
    apart, together = list_answers(get_question(phenotypes=paths))[-2:]
    assert gxeflow.load(**apart).environments == ("Ames 1", "Ames 2", "Boone 1", "Boone 2")
    trial = gxeflow.load(**together)
    assert trial.environments == ("Ames", "Boone")
    assert "Merged 2 environments" in str(trial.notes)
    assert set(trial.fields["field"]) == {"a", "b"}


def test_the_years_in_a_file_outrank_the_date_of_its_export():
    named = FIRST.assign(location=FIRST["location"] + "_2023").rename(columns={"location": "env"})
    paths = write_tables(export_2025=named, export_2026=SECOND.assign(year=2024))
    table = gxeflow.load(phenotypes=paths).environment_table
    assert dict(zip(table.names, table.years, strict=True)) == {
        "Ames_2023": 2023,
        "Boone_2023": 2023,
        "Ames 2024": 2024,
        "Boone 2024": 2024,
    }
    with pytest.raises(GxeflowError, match="has `year: 2022`, but the column 'year' has 2024"):
        gxeflow.load(phenotypes={"file": paths[1], "year": 2022})


@pytest.mark.parametrize("traits", [{}, {"traits": ["yield"]}])
@pytest.mark.parametrize("heading", ["Ertrag", "yld"])
def test_another_name_of_a_trait_is_asked_about(heading, traits):
    paths = write_tables(a_2023=FIRST, a_2024=SECOND.rename(columns={"yield": heading}))
    answer = list_answers(get_question(phenotypes=paths, **traits))[0]
    trial = gxeflow.load(phenotypes=paths, **traits, **answer)
    np.testing.assert_allclose(
        trial.records["observed"], gxeflow.load(phenotypes=PLOTS).records["observed"], 1e-5
    )


def test_a_file_may_lack_a_trait():
    heights = SECOND.assign(height=np.random.default_rng(1).normal(80, 3, len(SECOND)))
    paths = write_tables(a_2023=FIRST, a_2024=heights)
    trial = gxeflow.load(phenotypes=paths, traits=["height", "yield"])
    assert trial.traits["height"].observed.any(axis=1).tolist() == [False, True, False, True]
    assert "Found no height in 1 table: a_2023.csv." in trial.notes
    assert (
        len(gxeflow.load(phenotypes=paths, traits=["yield"], secondary=["height"]).secondary.traits)
        == 2
    )
    with pytest.raises(GxeflowError, match="no file of `phenotypes` has the trait 'oil'"):
        gxeflow.load(phenotypes=paths, traits=["yield", "oil"])


def test_an_answer_on_one_file_goes_into_its_entry():
    shifted = SECOND.assign(**{"yield": SECOND["yield"] + 5 * SECOND["rep"]})
    shifted["water"] = shifted.pop("rep").map({1: "dry", 2: "wet"})
    keys = {"phenotypes": write_tables(a_2023=FIRST, a_2024=shifted)}
    answer = list_answers(get_question(**keys))[0]
    assert answer["phenotypes"][1] == {
        "file": "a_2024.csv",
        "columns": {"environment": ["location", "water"]},
    }
    assert load_with_answers(**answer).environments[:3] == (
        "Ames 2023 other",
        "Ames 2024 dry",
        "Ames 2024 wet",
    )


@pytest.mark.parametrize(
    "tables",
    [
        {"a_2023": FIRST, "a_2024": FIRST},
        {"all": PLOTS, "a_2024": SECOND},
        {"all": PLOTS, "part_2024": SECOND[:12]},
    ],
)
def test_records_given_twice_are_refused(tables):
    with pytest.raises(GxeflowError, match="given twice"):
        gxeflow.load(phenotypes=write_tables(**tables))


def test_keep_and_exclude_apply_to_every_file():
    paths = write_tables(a_2023=FIRST, a_2024=SECOND)
    trial = gxeflow.load(phenotypes=paths, exclude={"line": ["L1", "L2"]})
    assert_has_records(trial, PLOTS[~PLOTS["line"].isin(["L1", "L2"])])
    for keys in {"exclude": {"year": [2023]}}, {"keep": {"year": [2024]}}:
        assert_has_records(gxeflow.load(phenotypes=paths, **keys), PLOTS.query("year == 2024"))
    with pytest.raises(GxeflowError, match=r"`exclude` asks for 'Boon'.*Did you mean 'Boone'"):
        gxeflow.load(phenotypes=paths, exclude={"location": ["Boon"]})
    with pytest.raises(GxeflowError, match="no row is left"):
        gxeflow.load(phenotypes=paths, exclude={"year": [2023, 2024]})


def test_init_lists_the_files_of_phenotypes_and_finds_line_info(tmp_path):
    info = pd.DataFrame({"line": FIRST["line"].unique(), "class": ["soft", "hard", "red"] * 5})
    paths = write_tables(a_2024=SECOND, a_2023=FIRST, lines=info)
    list(write_config(list(map(Path, paths)), tmp_path / "config.yaml"))
    (keys,) = yaml.safe_load((tmp_path / "config.yaml").read_text())["datasets"].values()
    assert (keys["phenotypes"], keys["line_info"]) == (["a_2023.csv", "a_2024.csv"], "lines.csv")
    assert_has_records(gxeflow.load(**keys))
