"""Hybrids and a crossing plan through the workflow."""

import pandas as pd
import pytest

import gxeflow
from breeding import simulate_hybrid_trial, simulate_line_trial
from gxeflow.storage.result_tables import read_table
from helpers import run_snakemake, write_files

pytestmark = pytest.mark.studies


def test_the_tables_are_pythons_and_reach_the_workbook_and_the_report(tmp_path):
    datasets = {}
    for name, keys in (
        ("hybrids", simulate_hybrid_trial(0, (14, 10), 90, 240)[0]),
        ("lines", simulate_line_trial(0, 60)[2]),
    ):
        (tmp_path / name).mkdir()
        frames = {key: value for key, value in keys.items() if isinstance(value, pd.DataFrame)}
        datasets[name] = keys | write_files(tmp_path / name, **frames)
    schemes = {"parents": {"repeats": 2, "shards": 1, "datasets": ["hybrids"]}}
    config = {
        "datasets": datasets,
        "models": ["gblup"],
        "schemes": schemes | {"cv1": {"folds": 3}, "cv2": {"folds": 3}},
    }
    config |= {
        "ranking": {"model": "gblup", "structure": "gxe"},
        "crosses": {"parents": 12, "count": 4},
    }
    run_snakemake(tmp_path, config)
    results, fits = (
        tmp_path / "results",
        {n: gxeflow.fit(gxeflow.load(**k)) for n, k in datasets.items()},
    )
    for name, file, expected in (
        ("hybrids", "ranking", fits["hybrids"].rank()),
        ("hybrids", "combining_ability", fits["hybrids"].combining_ability()),
        ("lines", "crosses", fits["lines"].crosses(12, count=4)),
    ):
        written = read_table(results / name / f"yield/{file}.csv")
        sheet = pd.read_excel(
            results / name / "yield/ranking.xlsx", file.replace("_", " "), engine="openpyxl"
        )
        sheet = sheet.astype({c: object for c in sheet if c == "untested_parents"})
        for table in written, sheet.fillna({"untested_parents": ""}):  # blank cells
            pd.testing.assert_frame_equal(table, expected, check_dtype=False, rtol=1e-4, atol=1e-6)
    plans = read_table(results / "lines/yield/crossing_plans.csv")
    assert plans["usefulness"].is_monotonic_increasing
    assert plans["chosen"].sum() == 1
    page = (results / "report.html").read_text()
    for text in (
        "Crosses to make",
        "gain against diversity",
        "no parent tested",
        "combining ability",
    ):
        assert text in page

    del config["crosses"]
    assert "Outdated results were moved" in run_snakemake(tmp_path, config, "lists")
    assert list(results.glob("outdated/*/lines/yield/crosses.csv"))
    assert not (results / "lines/yield/crosses.csv").exists()
