"""A line with no information on a limited trait is flagged in every output of a study."""

import html
import json

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.config.json_codec import decode_value
from gxeflow.pipeline.job_types.lists import SelectionSettings
from gxeflow.pipeline.steps import selection
from gxeflow.selection import workbook
from helpers import make_small_tables, run_snakemake, write_files

pytestmark = pytest.mark.studies


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    phenotypes = make_small_tables(lines=40)[0]
    phenotypes["height"] = np.random.default_rng(0).normal(90 + 4 * phenotypes["yield"], 1)
    best_line = phenotypes.groupby("line")["yield"].mean().idxmax()
    phenotypes.loc[phenotypes["line"] == best_line, "height"] = np.nan
    dataset = write_files(directory, phenotypes=phenotypes) | {"traits": ["yield", "height"]}
    limits = {"height": {"max": round(float(phenotypes["height"].mean()) + 2)}}
    config = {
        "datasets": {"a": dataset},
        "models": ["gblup"],
        "schemes": {"cv2": {"folds": 2}},
        "ranking": {"index": {"yield": 3, "height": 1}, "limits": limits},
    }
    output = run_snakemake(directory, config)
    return directory / "results", best_line, output


def test_the_line_is_flagged_in_every_output(study):
    results, line, output = study
    tables = [gxeflow.load_model(results / "a/selection.npz").rank()]
    tables.append(gxeflow.load_model(results / "a/yield/model.npz").rank())
    for name in "selection", "ranking", "yield/ranking", "height/ranking":
        tables.append(pd.read_csv(results / f"a/{name}.csv"))
        sheets = pd.read_excel(results / f"a/{name}.xlsx", sheet_name=None, engine="openpyxl")
        assert "height could not be checked" in sheets.pop("about").to_csv()
        tables += sheets.values()
        findings = json.loads((results / f"a/{name}.json").read_text())["findings"]
        assert [f["trait"] for f in findings if f["code"] == "limit_unchecked"] == ["height"]
    for table in tables:
        assert table["line"][table["unchecked_height"]].tolist() == [line]
    page = html.unescape((results / "report.html").read_text())
    assert f"Of the best, {line!r} could not be checked against the limit on height" in page
    assert ">unchecked height</th>" in page
    assert f"height could not be checked for 1 line ({line!r})" in output


def test_the_selection_reports_a_truncated_sheet(study, monkeypatch):
    directory = study[0] / "a"
    monkeypatch.chdir(study[0].parent)
    monkeypatch.setattr(workbook, "MAX_SHEET_ROWS", 30)
    settings = json.loads((directory / "selection.json").read_text())["settings"]
    selection.run(decode_value(SelectionSettings, settings), directory / "short.csv")
    assert len(pd.read_csv(directory / "short.csv")) == 40
    sheets = pd.read_excel(directory / "short.xlsx", sheet_name=None, engine="openpyxl")
    assert len(sheets["selection"]) == len(sheets["yield"]) == 30
    assert sheets["about"].to_csv().count("only the first 30 of 40 rows") == 3
    warnings = json.loads((directory / "short.json").read_text())["data_notes"]
    assert "only the first 30 of 40 rows" in warnings[-1]
