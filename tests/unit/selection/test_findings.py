"""The findings of lists: their codes, their wording in an index, and their storage."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

import gxeflow
from gxeflow.cli import main
from gxeflow.selection import workbook
from gxeflow.storage.files import read_arrays, write_arrays
from helpers import make_small_tables, write_files

PHENOTYPES, CALLS = make_small_tables(lines=40)
PHENOTYPES["height"] = np.random.default_rng(0).normal(90 + 4 * PHENOTYPES["yield"], 1)
UNMEASURED_LINES = ["L3", "L7"]
PHENOTYPES.loc[PHENOTYPES["line"].isin(UNMEASURED_LINES), "height"] = np.nan
LIMITS = {"height": {"max": round(PHENOTYPES["height"].mean() + 1, 1)}}


def get_findings(table, code):
    return [finding for finding in table.attrs["findings"] if finding["code"] == code]


def list_flagged_lines(table):
    return sorted(table["line"][table["unchecked_height"]])


@pytest.fixture(scope="module")
def fit():
    return gxeflow.fit(gxeflow.load(phenotypes=PHENOTYPES, markers=CALLS), "yield")


def test_every_note_has_a_finding_that_is_plain_json(fit):
    keys = {"index": {"yield": 2, "height": 1}, "limits": LIMITS}
    for table in fit.rank(targets={"north": ["E1"]}, **keys), fit.crosses(6, count=2, **keys):
        assert len(table.attrs["findings"]) == len(table.attrs["notes"])
        assert json.loads(json.dumps(table.attrs)) == table.attrs
    (finding,) = get_findings(table := fit.rank(limits=LIMITS), "lines_culled")
    assert finding["values"]["culled_count"] == table["rank"].isna().sum() > 0


def test_an_index_assigns_a_note_to_its_trait_even_if_the_name_is_in_the_sentence():
    phenotypes = PHENOTYPES.rename(columns={"height": "additive"})
    trial = gxeflow.load(phenotypes=phenotypes, markers=CALLS)
    fits = [gxeflow.fit(trial, "additive", "gblup"), gxeflow.fit(trial, "yield", "gk")]
    notes = gxeflow.rank_index(fits, index={"additive": 1, "yield": 1}).attrs["notes"]
    assert sum(note.startswith("For additive: Values are additive") for note in notes) == 1
    assert sum(note.startswith("For yield: Values are total") for note in notes) == 1
    assert sum(note.startswith("chance_top is") for note in notes) == 1


def test_data_notes_survive_saving_as_findings_and_as_sentences(tmp_path):
    phenotypes = PHENOTYPES.copy()
    phenotypes.loc[4, "yield"] = 453
    trial = gxeflow.load(phenotypes=phenotypes, markers=CALLS)
    gxeflow.fit(trial, "yield").save(path := tmp_path / "model.npz")
    table = gxeflow.load_model(path).rank()
    assert table.attrs["data_notes"] == trial.notes
    assert get_findings(table, "data_summary")[0]["values"]["codes"] == ["gross_error"]

    arrays, metadata = read_arrays(path)
    del metadata["data_findings"]
    metadata |= {"format": 2, "notes": ["A sentence with {braces}."]}
    write_arrays(tmp_path / "old.npz", {n: arrays[n] for n in metadata["arrays"]}, metadata)
    old_table = gxeflow.load_model(tmp_path / "old.npz").rank()
    assert old_table.attrs["data_notes"] == metadata["notes"] == old_table.attrs["notes"][-1:]


@pytest.mark.parametrize("index", [{}, {"yield": 1}, {"yield": 2, "height": 1}])
@pytest.mark.parametrize("source", ["no_markers", "kinship", "baseline"])
def test_a_line_without_information_on_a_limited_trait_is_flagged(source, index):
    # Families of four, except that the unmeasured lines have no relatives.
    families = np.where(CALLS.index.isin(UNMEASURED_LINES), -1 - np.arange(40), np.arange(40) // 4)
    kinship = (np.equal.outer(families, families) + np.eye(40)) / 2
    keys = {
        "no_markers": {},
        "kinship": {"kinship": pd.DataFrame(kinship, CALLS.index, CALLS.index)},
        "baseline": {"markers": CALLS},
    }
    trial = gxeflow.load(phenotypes=PHENOTYPES, **keys[source])
    fit = gxeflow.fit(trial, "yield", "line_mean" if source == "baseline" else "gblup")
    table = fit.rank(limits=LIMITS, index=index)
    assert list_flagged_lines(table) == UNMEASURED_LINES
    assert table.set_index("line")["rank"][UNMEASURED_LINES].notna().all()
    assert len(get_findings(table, "limit_unchecked")) == 1
    assert "height could not be checked for 2 lines ('L3', 'L7')" in table.attrs["data_notes"][0]


def test_a_line_that_markers_predict_is_not_flagged(fit):
    table = fit.rank(limits=LIMITS)
    assert list_flagged_lines(table) == []
    assert not table.attrs["data_notes"]


def test_a_truncated_sheet_is_reported_and_the_csv_is_complete(fit, tmp_path, monkeypatch, caplog):
    fit.save(model_path := tmp_path / "model.npz")
    arguments = ["predict", str(model_path), write_files(tmp_path, markers=CALLS)["markers"], "-o"]
    for row_limit in 40, 39:
        monkeypatch.setattr(workbook, "MAX_SHEET_ROWS", row_limit)
        assert main([*arguments, str(tmp_path / "list.xlsx")]) == 0
        sheets = openpyxl.load_workbook(tmp_path / "list.xlsx")
        assert sheets["ranking"].max_row == row_limit + 1
        for text in caplog.text, " ".join(row[0].value for row in sheets["about"]):
            assert (f"only the first {row_limit} of 40 rows" in text) == (row_limit < 40)
    assert main([*arguments, str(tmp_path / "list.csv")]) == 0
    assert len(pd.read_csv(tmp_path / "list.csv")) == 40


def test_a_truncated_sheet_of_crosses_is_reported(fit, tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_CROSS_ROWS", 10)
    workbook.write_ranking(tmp_path / "crosses.xlsx", fit.crosses(6, count=2))
    sheets = openpyxl.load_workbook(tmp_path / "crosses.xlsx")
    assert sheets["crosses"].max_row == 11
    assert any("first 10 of 15 crosses" in row[0].value for row in sheets["about"])
