import numpy as np
import pandas as pd
import pytest
import rdata
import yaml

import gxeflow
from gxeflow import GxeflowError
from helpers import assert_same_trial, load_trial_files, make_small_tables
from questions import get_question, list_answers
from writers import convert_for_r

PHENOTYPES, CALLS = make_small_tables(lines=12, markers=20)
LONG = PHENOTYPES.to_csv(index=False)
WIDE = PHENOTYPES.pivot(index="line", columns="environment", values="yield")

FILE_VARIANTS = {
    "wide": WIDE.to_csv(),
    "wide from R": WIDE.to_csv(sep=" ", index_label=False, quoting=2),
    "row numbers from R": PHENOTYPES.to_csv(quoting=2),
    "tabs": PHENOTYPES.to_csv(index=False, sep="\t"),
    "semicolons and decimal commas": PHENOTYPES.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": PHENOTYPES.to_csv(index=False, decimal=","),
    "BOM": LONG.encode("utf-8-sig"),
    "UTF-16": LONG.encode("utf-16"),
    "Windows-1252": ("Año 2020 – Obregón\n" + LONG).encode("cp1252"),
    "CRLF": LONG.replace("\n", "\r\n"),
    "titles": "Yield trial,,\nExported:,2020-01-01\n\n" + LONG,
    "empty rows and a footnote": LONG.replace("\n", "\n,,\n\n") + "Source: our trials\n",
    "trailing separators": LONG.replace("\n", ",,\n"),
    "spaces": LONG.replace(",", " , "),
    "headers": LONG.replace("line,environment,yield", "GID,ENV,Yield"),
    "shuffled": PHENOTYPES.sample(frac=1, random_state=0).iloc[:, ::-1].to_csv(index=False),
    "two files joined": PHENOTYPES[:9].to_csv(index=False) + PHENOTYPES[9:].to_csv(index=False),
}


@pytest.mark.parametrize("form", FILE_VARIANTS)
def test_each_file_variant_gives_the_clean_result(tmp_path, form):
    trial = load_trial_files(tmp_path, FILE_VARIANTS[form], CALLS, traits=["yield"])
    assert_same_trial(trial, load_trial_files(tmp_path, LONG, CALLS))
    np.testing.assert_array_equal(trial.traits["yield"].means, WIDE.loc[list(trial.lines)].T)


def with_first_value(text):
    header, _, rest = LONG.split("\n", 2)
    return f'{header}\nL1,E1,"{text}"\n{rest}'


@pytest.mark.parametrize("text", ["NA", "NaN", ".", "-999", "", "#N/A", "#VALUE!", "#DIV/0!"])
def test_missing_values_are_unobserved(tmp_path, text):
    observed = load_trial_files(tmp_path, with_first_value(text), CALLS).traits["yield"].observed
    assert np.flatnonzero(~observed).tolist() == [0]


@pytest.mark.parametrize("text", ["n.d.", "5,1 t", "inf", "5,1", "1e999"])
def test_text_among_numbers_is_reported_with_its_cell(tmp_path, text):
    with pytest.raises(GxeflowError, match=r"phenotypes.csv, row 2, column 'yield'"):
        load_trial_files(tmp_path, with_first_value(text), CALLS)


def test_thousands_or_decimals_are_never_guessed(tmp_path):
    kilograms = (PHENOTYPES["yield"] * 1000).round()
    grouped = PHENOTYPES.assign(**{"yield": kilograms.map("{:,.0f}".format)})
    with pytest.raises(GxeflowError, match="separate thousands"):
        load_trial_files(tmp_path, grouped, CALLS)
    means = load_trial_files(tmp_path, grouped, CALLS, decimal=".").traits["yield"].means
    np.testing.assert_array_equal(means.ravel(), kilograms)


def test_sites_and_years_are_not_mistaken_for_plots(tmp_path):
    sites = PHENOTYPES.rename(columns={"environment": "site"})
    both = pd.concat([sites.assign(year=2020), sites.assign(year=2021)])
    both["yield"] += np.random.default_rng(0).normal(size=len(both))
    for table in both, both.rename(columns={"site": "env"}):
        assert load_trial_files(tmp_path, table, CALLS).environments[:2] == ("E1 2020", "E1 2021")
    farms = load_trial_files(tmp_path, sites.rename(columns={"site": "farm"}), CALLS)
    assert_same_trial(farms, load_trial_files(tmp_path, LONG, CALLS))
    trial = load_trial_files(tmp_path, both, CALLS, columns={"environment": ["site", "year"]})
    assert trial.environments[:2] == ("E1 2020", "E1 2021")


def test_study_numbers_saved_as_floats_are_named_as_integers(tmp_path):
    table = PHENOTYPES.assign(environment=np.repeat([10148.0, 10149.0, 10150.0], 12))
    trial = load_trial_files(tmp_path, table, CALLS, keep={"environment": [10148, 10150]})
    assert trial.environments == ("10148", "10150")


def test_plots_become_one_cell_with_less_noise(tmp_path):
    first = PHENOTYPES[:12]
    repeated = first[:6].assign(**{"yield": first["yield"][:6] + 1})
    records = (
        load_trial_files(tmp_path, pd.concat([first, repeated]), CALLS)
        .traits["yield"]
        .build_records()
    )
    np.testing.assert_allclose(records.values[0, :6], PHENOTYPES["yield"][:6] + 0.5)
    np.testing.assert_allclose(records.noise[0], [0.25] * 6 + [0.5] * 6)


def test_one_repeated_row_does_not_set_every_records_noise(tmp_path):
    repeated = PHENOTYPES[:1].assign(**{"yield": PHENOTYPES["yield"][:1] + 2})
    trait = load_trial_files(tmp_path, pd.concat([PHENOTYPES, repeated]), CALLS).traits["yield"]
    assert trait.plots[0, 0] == 2
    assert not trait.build_records().noise.any()


@pytest.mark.parametrize("heading", ["yield_se", "SE", "se yield", "Yield (SE)"])
def test_standard_errors_weigh_rows_and_become_noise(tmp_path, heading):
    first, repeated = (
        PHENOTYPES.assign(**{heading: 0.3}),
        PHENOTYPES[:1].assign(**{heading: 0.4, "yield": 9}),
    )
    trial = load_trial_files(tmp_path, pd.concat([first, repeated]), CALLS)
    assert list(trial.traits) == ["yield"]
    records = trial.traits["yield"].build_records()
    assert records.values[0, 0] == pytest.approx(0.64 * PHENOTYPES["yield"][0] + 0.36 * 9)
    np.testing.assert_allclose(records.noise[0, :2], [0.24**2, 0.3**2])


def test_standard_errors_in_a_wide_table(tmp_path):
    trial = load_trial_files(tmp_path, WIDE.assign(E1_se=1, E2_se=2, E3_se=3), CALLS)
    np.testing.assert_allclose(trial.traits["yield"].build_records().noise[:, 0], [1, 4, 9])
    with pytest.raises(GxeflowError, match="row 2, column 'se': the row needs"):
        load_trial_files(tmp_path, PHENOTYPES.assign(se=np.nan), CALLS)


def test_workbooks_and_r_files(tmp_path):
    clean, markers = load_trial_files(tmp_path, LONG, CALLS), tmp_path / "markers.csv"
    workbook = tmp_path / "trial.xlsx"
    with pd.ExcelWriter(workbook, engine="openpyxl") as writer:
        PHENOTYPES.to_excel(writer, sheet_name="Plots", startrow=2, startcol=1, index=False)
        writer.sheets["Plots"]["A1"] = "Yield trial"
        CALLS.to_excel(writer, sheet_name="Calls")
    with pytest.raises(GxeflowError, match="has the sheets 'Calls', 'Plots'"):
        gxeflow.load(phenotypes=workbook, markers=markers)
    sheets = {
        "phenotypes": {"file": workbook, "sheet": "Plots"},
        "markers": {"file": workbook, "sheet": "Calls"},
    }
    assert_same_trial(gxeflow.load(**sheets), clean)
    PHENOTYPES.replace({"L1": pd.Timestamp("2020-03-12")}).to_excel(workbook, index=False)
    with pytest.raises(GxeflowError, match="turned into dates"):
        gxeflow.load(phenotypes=workbook, markers=markers)

    r_file = tmp_path / "trial.RData"
    rdata.write_rda(
        r_file, {"Pheno": convert_for_r(PHENOTYPES), "Markers": convert_for_r(CALLS.reset_index())}
    )
    assert_same_trial(gxeflow.load(phenotypes=r_file, markers=r_file), clean)


def write_workbook(path, **sheets):
    with pd.ExcelWriter(path, engine="openpyxl") as writer:
        for name, table in sheets.items():
            table.to_excel(writer, sheet_name=name, index=False)


def write_r_file(path, **objects):
    rdata.write_rda(path, {name: convert_for_r(table) for name, table in objects.items()})


@pytest.mark.parametrize(
    ("write_tables", "file_name", "selector"),
    [(write_workbook, "trial.xlsx", "sheet"), (write_r_file, "trial.RData", "object")],
)
def test_an_ambiguous_table_is_a_question_whose_answers_paste(
    tmp_path, write_tables, file_name, selector
):
    path, tables = tmp_path / file_name, {"Small": PHENOTYPES[:24], "Large": PHENOTYPES}
    write_tables(path, **tables)
    error = get_question(phenotypes=path)
    answers = error.questions[0].values["answers"]
    assert list_answers(error)[0] == answers[0]
    assert [answer["phenotypes"][selector] for answer in answers] == ["Large", "Small"]
    for answer in answers:
        expected = gxeflow.load(phenotypes=tables[answer["phenotypes"][selector]])
        pd.testing.assert_frame_equal(gxeflow.load(**answer).records, expected.records)


def test_ambiguous_sheets_of_two_files_are_asked_about_together(tmp_path):
    paths = {key: tmp_path / f"{key}.xlsx" for key in ("phenotypes", "markers")}
    for path, table in zip(paths.values(), (PHENOTYPES, CALLS.reset_index()), strict=True):
        write_workbook(path, Notes=pd.DataFrame({"note": ["none"]}), Data=table)
    error = get_question(**paths)
    assert [question.code for question in error.questions] == ["sheet_is_ambiguous"] * 2
    keys = yaml.safe_load(str(error).rpartition("these keys:\n")[2])
    assert_same_trial(gxeflow.load(**keys), load_trial_files(tmp_path, LONG, CALLS))


@pytest.mark.parametrize("step", [1, -1])
def test_no_answer_replaces_a_list_of_two_marker_files(tmp_path, step):
    path, calls = tmp_path / "pool.xlsx", CALLS.reset_index()
    write_workbook(path, Old=calls[:5], New=calls[:6])
    with pytest.raises(GxeflowError, match="sheet: NAME"):
        gxeflow.load(
            phenotypes=PHENOTYPES.assign(line=PHENOTYPES["line"] + " x L12"),
            markers=[path, CALLS[6:]][::step],
            parents="from_names",
        )


@pytest.mark.parametrize(
    ("table", "keys", "message"),
    [
        (LONG, {"traits": ["yeild"]}, "no column 'yeild'. Did you mean 'yield'"),
        (LONG, {"environments": ["E9"]}, "environment 'E9'"),
        (PHENOTYPES.assign(**{"yield": 3}), {}, "constant"),
        (LONG.replace("L2,E1", "L2,e1"), {}, "letter case"),
        (LONG.replace("L2,E1", "L2,"), {}, "row 3, column 'environment': it is empty"),
        (LONG.replace("L2,E1,", "L2,E1,1,"), {}, "row 3: it has 4 cells"),
        (LONG.replace("L2,E1,", 'L2,"E1,'), {}, "quotation mark"),
        ("", {}, "found no table"),
        (b"PK\x03\x04\x00\x00\x81\x00", {}, "not text"),
    ],
)
def test_bad_phenotypes(tmp_path, table, keys, message):
    with pytest.raises(GxeflowError, match=message):
        load_trial_files(tmp_path, table, CALLS, **keys)
