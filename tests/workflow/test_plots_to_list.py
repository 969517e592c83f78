"""From a file of plots to the list and the report, with markers and without."""

import json

import numpy as np
import pandas as pd
import pytest

import gxeflow
from fields import simulate_fields
from gxeflow.storage.result_tables import read_table
from helpers import run_snakemake, write_files


@pytest.mark.studies
def test_plots_give_pythons_tables_and_list(tmp_path):
    field = simulate_fields("augmented", 0, lines=60, environments=2)
    files = write_files(tmp_path, phenotypes=field.plots, markers=field.markers)
    datasets = {"genotyped": files, "bare": {"phenotypes": files["phenotypes"]}}
    config = {"datasets": datasets, "models": ["gblup"], "schemes": {"cv2": {"folds": 3}}}
    assert "Adjusted the plots of 2 environments" in run_snakemake(tmp_path, config)
    results = tmp_path / "results"
    for name, keys in datasets.items():
        trial = gxeflow.load(name=name, **keys)
        for file, table in ("plots", trial.plots), ("environments", trial.quality):
            written = read_table(results / f"{file}.csv").query("dataset == @name")
            written = written.drop(columns=["weight"] * (file == "environments"))
            pd.testing.assert_frame_equal(written.reset_index(drop=True), table, check_dtype=False)
        expected = gxeflow.fit(trial, model="ak", structure="auto").rank()
        written = read_table(results / name / "yield/ranking.csv")
        columns = ["line", "genomic", "sd"]
        pd.testing.assert_frame_equal(written[columns], expected[columns], check_dtype=False)
        assert (results / "figures" / name / "yield/field_maps.png").exists()
    page = (results / "report.html").read_text()
    assert "the plots of bare were adjusted" in page
    assert "For bare there were no markers" in page
    # Without years, the list's accuracy is from random folds of its own model.
    paths = results.glob("fits/genotyped/yield/list-new/*/the-list.json")
    jobs = [json.loads(path.read_text()) for path in paths]
    assert {
        (job["settings"]["settings"]["kernel"], *job["settings"]["structures"]) for job in jobs
    } == {("ak", "auto")}
    fits = [fit for job in jobs for fit in job["fits"]]
    tables = [pd.DataFrame(fit["predictions"]).groupby("environment") for fit in fits]
    accuracy = np.mean([t.apply(lambda e: e["observed"].corr(e["predicted"])) for t in tables])
    assert f"{accuracy:.2f} for lines without records and" in page
    # For retested lines, it is that model's row of the comparison, on the study's own folds.
    assert not list(results.glob("fits/*/*/list-tested"))
    summary = read_table(results / "summary.csv").query("model == 'the-list'")
    for row in summary.query("environment == '(all)'").itertuples():
        metadata = json.loads((results / row.dataset / "yield/ranking.json").read_text())
        assert metadata["accuracy"]["retested"] == pytest.approx(row.pearson_retested)
    assert set(summary["dataset"]) == set(datasets)
    assert set(read_table(results / "anova.csv")["model"]) == {"gblup"}
