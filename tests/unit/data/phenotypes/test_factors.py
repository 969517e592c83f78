"""Locations, years and treatments; the table of lines; and selection by their labels."""

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.cli.check import check_config
from gxeflow.data.phenotypes.years import parse_file_years, parse_year_column
from gxeflow.errors import GxeflowError
from gxeflow.selection.model_file import read_model
from gxeflow.storage.trial_file import pack_trial, unpack_trial
from questions import get_question, list_answers

LINES = [f"L{i}" for i in range(1, 21)]


def make_records(**columns):
    """A row for each of `LINES` in each row of `columns`."""
    rng, environments = np.random.default_rng(0), pd.DataFrame(columns)
    table = environments.merge(pd.DataFrame({"line": LINES}), how="cross")
    genetic_values = np.tile(rng.normal(size=len(LINES)), len(environments))
    return table.assign(
        **{"yield": (10 + genetic_values + rng.normal(0, 0.5, len(table))).round(2)}
    )


def list_factors(trial):
    return [
        " ".join(filter(None, row))
        for row in zip(*trial.environment_table.factors.values(), strict=True)
    ]


def list_codes(trial):
    return [finding.code for finding in trial.findings]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("Arlington19 Hancock19 Hancock20", "Arlington 2019,Hancock 2019,Hancock 2020"),
        ("Hancock19 Hancock20", "Hancock 2019,Hancock 2020"),
        ("IA_2012 IA_2013 NE_2012", "IA 2012,IA 2013,NE 2012"),
        ("A2020 B2021", "A 2020,B 2021"),
        ("A19 A20 B19 B20", "A 2019,A 2020,B 2019,B 2020"),
        ("YT_Neo_22 YT_Urb_22 YT_Urb_23", "Neo 2022,Urb 2022,Urb 2023"),
        ("2019_Ames 2020-AMES 2021_Ames", "Ames 2019,Ames 2020,Ames 2021"),
        ("Obregon_2019-20 Obregon_2020/2021", "Obregon 2020,Obregon 2021"),
        ("Obregon18-19 Obregon19-20", "Obregon 2019,Obregon 2020"),
        ("Ames00 Ames99 Boone00", "Ames 2000,Ames 1999,Boone 2000"),
        ("2019 2020", "2019,2020"),
    ],
)
@pytest.mark.parametrize("is_wide", [False, True])
def test_names_give_locations_and_years(names, expected, is_wide):
    table = make_records(env=names.split())
    table = table.pivot(index="line", columns="env", values="yield") if is_wide else table
    trial = gxeflow.load(phenotypes=table)
    assert trial.environments == tuple(names.split())
    assert list_factors(trial) == expected.split(",")
    assert "factors_read" in list_codes(trial)


@pytest.mark.parametrize(
    "names",
    [
        [f"E{i}" for i in range(1, 13)],
        ["Env10", "Env11", "Env12"],
        ["Env19", "Env20", "Env21"],
        ["Site 11", "Site 12", "Site 13", "Site 14"],
        ["Parcela11", "Parcela12", "Parcela13"],
        ["N120", "N60", "N20"],
        ["Ames_N20", "Boone_N20", "Ames_N21"],
        ["Bed5IR", "Bed2IR", "Flat5IR"],
        ["1", "2", "4", "5"],
        ["19", "20", "21"],
        ["Ames01", "Ames02", "Boone01", "Boone02"],
        ["Ames11", "Ames12", "Boone21", "Boone22"],
        ["Ames16", "Boone17", "Clay18"],
        ["Heat20", "Heat25", "Heat30"],
        ["2019-11-15", "2020-01-10"],
        ["1998", "2001", "3005"],
    ],
    ids="-".join,
)
def test_counters_and_doses_are_no_years(names):
    table = gxeflow.load(phenotypes=make_records(env=names)).environment_table
    assert np.isnan(table.years).all()
    assert not any(table.locations)


def test_years_in_columns_and_in_file_names():
    for labels, expected in [
        (["1", "2"], [1, 2]),
        (["99", "00"], [1999, 2000]),
        (["19/20"], [2020]),
    ]:
        assert [dated.year for dated in parse_year_column(labels)] == expected
    names = ["yield_2024", "2023-24", "export 2024.07.19", "2020-2024", "2022-24", "EYT_4"]
    assert parse_file_years(names) == [2024, 2024, None, None, None, None]
    assert parse_file_years(["yield_23", "yield_24"]) == [2023, 2024]


@pytest.mark.parametrize(
    ("headings", "columns"),
    [
        (["location", "year", "treatment"], {}),
        (["Ort", "Jahr", "Behandlung"], {}),
        (["locationName", "studyYear", "management"], {}),
        (["a", "b", "c"], {"location": "a", "year": "b", "treatment": "c"}),
        (["site", "Yr", "c"], {"treatment": "c"}),
        (["site", "Yr", "c"], {"environment": ["site", "Yr", "c"]}),
    ],
)
def test_factor_columns_define_the_environments(headings, columns):
    cells = pd.MultiIndex.from_product([["Ames", "Boone"], [2019, 2020], ["high", "low"]])
    table = make_records(**cells.to_frame(name=headings).to_dict("list"))
    for ordered in table, table[table.columns[::-1]]:
        trial = gxeflow.load(phenotypes=ordered, columns=columns)
        assert (
            list(trial.environments) == list_factors(trial) == [f"{a} {b} {c}" for a, b, c in cells]
        )
        assert not trial.notes
    assert trial.quality[["location", "year", "treatment"]].iloc[-1].tolist() == [
        "Boone",
        2020,
        "low",
    ]


def test_constant_columns_give_factors_and_attributes(tmp_path):
    make_records(
        studyName=["S1", "S2", "S3"],
        locationDbId=[7, 8, 9],
        locationName=["St. Jacob", "St Jacob", "St. Jacob"],
        plantingDate=["2021-10-01", "2022-10-02", "2023-10-03"],
        studyYear=[2022, 2023, 2024],
        soil=["clay", "sand", "clay"],
    ).to_csv(tmp_path / "plots.csv", index=False)
    trial = gxeflow.load(phenotypes=tmp_path / "plots.csv")
    assert list_factors(trial) == ["St. Jacob 2022", "St. Jacob 2023", "St. Jacob 2024"]
    assert trial.environment_table.match_rows("Soil", ["clay"]).tolist() == [True, False, True]
    config = tmp_path / "study.yaml"
    config.write_text(
        f"output: {tmp_path}/out\ndatasets: {{a: {{phenotypes: {tmp_path}/plots.csv}}}}"
    )
    printed = [" ".join(line.split()) for line in check_config(config)]
    assert "S2 St. Jacob 2023 -" in printed
    assert any("year from the column 'studyYear'" in line for line in printed)


def test_a_lines_year_of_release_is_no_factor():
    table = make_records(env=["North", "South"]).assign(year=[*range(1990, 2010)] * 2)
    trial = gxeflow.load(phenotypes=table)
    assert (trial.environments, trial.environment_table.year_count) == (("North", "South"), 0)


def test_a_configured_year_must_be_a_constant_year():
    table = make_records(env=["A", "A"], when=["early", "late"])
    with pytest.raises(GxeflowError, match="a year is like 2024"):
        gxeflow.load(phenotypes=table, columns={"year": "when"})
    with pytest.raises(GxeflowError, match="varies within an environment"):
        gxeflow.load(phenotypes=table, columns={"year": "when", "environment": "env"})


def test_maturity_groups_share_an_environment():
    table = make_records(location=["A", "A", "B", "B"], year=[2019, 2020] * 2)
    is_late = table["line"].isin(LINES[10:])
    table = table.assign(trial=np.where(is_late, "UT3", "UT2"), se=0.5)
    table["yield"] += 4 * is_late
    trial = gxeflow.load(phenotypes=table)
    assert trial.environments == ("A 2019", "A 2020", "B 2019", "B 2020")
    assert "entry_sets_pooled" in list_codes(trial)


@pytest.fixture(scope="module")
def programme():
    """L1 to L10 are tested in 2025, and L6 to L20 in 2026. L20 has only a height."""
    table = make_records(Ort=["A", "A"], Jahr=[2025, 2026])
    numbers = table["line"].str[1:].astype(int)
    table = table.assign(
        height=80 + np.random.default_rng(1).normal(size=len(table)),
        stage=np.where(numbers % 2, "PYT", "AYT"),
        entryType=np.where(numbers == 6, "check", "test"),
    )[np.where(table["Jahr"] == 2025, numbers <= 10, numbers > 5)]
    table.loc[table["line"] == "L20", "yield"] = np.nan
    info = pd.DataFrame(
        {
            "Nr": [3, 2, 1],
            "name": ["L1", "l-02", "New"],
            "class": ["soft", "hard", "red"],
            "check": ["yes", "", "yes"],
        }
    )
    return gxeflow.load(phenotypes=table, line_info=info, aliases="auto")


@pytest.mark.parametrize("is_saved", [False, True])
def test_lines_match_by_records_and_attributes(programme, tmp_path, is_saved):
    trial = programme
    if is_saved:
        gxeflow.fit(trial, "yield").save(tmp_path / "model.npz")
        trial = read_model(tmp_path / "model.npz").genotypes

    def list_lines(column, *values):
        return np.array(trial.lines)[trial.match_lines(column, values)].tolist()

    assert (
        list_lines("year", 2026)
        == list_lines("Jahr", "2026")
        == list_lines("year", 2026.0)
        == LINES[5:]
    )
    assert list_lines("environment", trial.environments[0]) == LINES[:10]
    assert list_lines("stage", "AYT") == LINES[1::2]
    assert list_lines("class", "hard", "red") == ["L2"]
    with pytest.raises(GxeflowError, match="Choose from 'hard', 'red', 'soft'"):
        list_lines("class", "durum")
    with pytest.raises(GxeflowError, match="Did you mean 'stage'"):
        list_lines("stag", "AYT")
    with pytest.raises(GxeflowError, match="no column 'stage'"):
        trial.environment_table.match_rows("stage", ["AYT"])
    lines = trial.line_table
    assert np.flatnonzero(lines.is_check).tolist() == [0, 5]
    assert lines.first_years.tolist() == [2025] * 10 + [2026] * 10
    assert lines.last_years.tolist() == [2025] * 5 + [2026] * 15
    assert list(lines.attributes) == ["Nr", "class", "check"]
    assert (lines.other_lines.names[0], lines.other_lines.attributes["class"][0]) == ("New", "red")


def test_an_older_file_has_no_tables(programme):
    arrays, metadata = pack_trial(programme)
    del metadata["record_labels"]
    trial = unpack_trial({k: v for k, v in arrays.items() if k.startswith("trait")}, metadata)
    assert trial.environment_table is trial.line_table is None
    with pytest.raises(GxeflowError, match="older gxeflow"):
        trial.match_lines("year", [2026])


def test_line_info_must_match_the_lines():
    table = make_records(env=["A", "B"])
    info = pd.DataFrame({"line": ["L1", "l_2", "L1"], "class": ["soft", "hard", "red"]})
    assert list_answers(get_question(phenotypes=table, line_info=info[:2]))[0] == {
        "aliases": "auto"
    }
    with pytest.raises(GxeflowError, match="'L1' has rows 1 and 3, which differ in 'class'"):
        gxeflow.load(phenotypes=table, line_info=info, aliases="auto")
    with pytest.raises(GxeflowError, match="no column has names"):
        gxeflow.load(phenotypes=table, line_info=info[["class"]])


def test_groups_without_common_lines_are_named():
    table = make_records(env=["A", "B", "C"])
    assert not gxeflow.load(phenotypes=table).notes
    table.loc[table["env"] == "C", "line"] += "new"
    (note,) = gxeflow.load(phenotypes=table).notes
    assert "2 groups that share no line: 'A', 'B' (20 lines); 'C' (20 lines)" in note


@pytest.mark.parametrize(
    ("headings", "environments"),
    [
        (["Rep1", "Rep2"], ["trial"]),
        (["R1", "R2", "R3"], ["trial"]),
        (["Block I", "Block II"], ["trial"]),
        (["yield_rep1", "yield_rep2"], ["trial"]),
        (["Ames_R1", "Ames_R2", "Boone_R1", "Boone_R2"], ["Ames", "Boone"]),
    ],
)
def test_replicate_columns_are_plots(headings, environments):
    table = make_records(env=headings).pivot(index="line", columns="env", values="yield")
    trial = gxeflow.load(phenotypes=table.assign(Mean=table.mean(axis=1)), adjust_plots=False)
    assert (list(trial.environments), list(trial.traits)) == (environments, ["yield"])
    trait = trial.traits["yield"]
    assert (trait.plots == len(headings) / len(environments)).all()
    np.testing.assert_allclose(trait.means.mean(axis=0), table.mean(axis=1)[LINES])


def test_replicate_columns_beside_environments_equal_the_long_table():
    table = make_records(site=["A", "A", "B", "B"], rep=[1, 2, 1, 2])
    wide = table.pivot(index=["line", "site"], columns="rep", values="yield").add_prefix("Rep")
    long_trial, wide_trial = (gxeflow.load(phenotypes=t) for t in (table, wide.reset_index()))
    pd.testing.assert_frame_equal(wide_trial.records, long_trial.records, rtol=1e-4)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"site": ["Hancock19", "Hancock20"]}, ["Hancock 2019", "Hancock 2020"]),
        ({"site": ["Ames", "AMES"], "year": [2020, 2021]}, ["Ames 2021", "Ames 2020"]),
        ({"trial": [2001, 2002, 2003]}, ["", "", ""]),
        ({"studyDbId": [1998, 1999]}, ["", ""]),
    ],
)
def test_labels_that_resemble_other_factors(columns, expected):
    assert list_factors(gxeflow.load(phenotypes=make_records(**columns))) == expected


@pytest.mark.parametrize("heading", ["env", "Ort"])
def test_years_that_share_no_line_are_not_merged_unasked(heading):
    table = make_records(**{heading: ["A", "A", "B", "B"], "Jahr": [2020, 2021] * 2})
    table.loc[table["Jahr"] == 2021, "line"] += "new"
    answer = list_answers(get_question(phenotypes=table))[0]
    assert list_factors(gxeflow.load(phenotypes=table, **answer)) == [
        "A 2020",
        "A 2021",
        "B 2020",
        "B 2021",
    ]


def test_a_treatment_of_half_the_plots_is_not_the_environments():
    table = make_records(env=["A", "A"], treatment=["", "1"])
    assert list_factors(gxeflow.load(phenotypes=table, columns={"environment": "env"})) == [""]


def test_one_name_without_a_year_is_reported():
    (note,) = gxeflow.load(phenotypes=make_records(env=["A2020", "A2021", "Greenhouse"])).notes
    assert "no year for 1 environment, unlike the others: Greenhouse." in note


def test_a_wide_table_may_have_a_column_of_years():
    table = make_records(site=["A", "A", "B", "B"], year=[2020, 2021] * 2)
    wide = table.pivot(index=["line", "year"], columns="site", values="yield").reset_index()
    keys = {"layout": "wide", "columns": {"year": "year"}, "environments": ["A 2020", "B 2021"]}
    assert list_factors(gxeflow.load(phenotypes=wide, **keys)) == ["A 2020", "B 2021"]


def test_a_constant_year_column_is_reported_as_used():
    table = pd.DataFrame({"line": [*"ABCDEF"] * 2, "location": ["Ames"] * 6 + ["Boone"] * 6})
    table = table.assign(Year=2024, notes="x", height=np.random.default_rng(0).normal(90, 5, 12))
    trial = gxeflow.load(phenotypes=table, traits=["height"])
    (finding,) = (finding for finding in trial.findings if finding.code == "file_read")
    assert finding.values["description"].endswith("year: 'Year'; not used: 'notes'")
