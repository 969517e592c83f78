"""One small study with awkward names, through Snakemake from files to report."""

import hashlib
import json

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.storage.result_tables import read_table
from helpers import make_small_tables, run_snakemake, write_files

TRAIT = "Grain {yield} (t/ha) $(touch x)"
NAMES = {"L1": "=1+1", "L2": "007", "L3": "NA", "E1": "<b>$x_$", "E2": "-5 °C"}
PHENOTYPES, CALLS = make_small_tables()
PHENOTYPES, CALLS = PHENOTYPES.replace(NAMES).rename(columns={"yield": TRAIT}), CALLS.rename(NAMES)
FOLDS = PHENOTYPES.iloc[::3, :2].assign(partition=["a", "b"] * 20)
CONFIG = {
    "output": "my results",
    "datasets": {
        "my trial": {"phenotypes": "phenotypes.csv", "markers": "markers.csv", "traits": [TRAIT]}
    },
    "models": ["gblup", "ak"],
    "structures": ["single", "main", "gxe"],
    "schemes": {
        "cv1": {"repeats": 2},
        "cv2": {"folds": 2},
        "mine": {"file": "folds.csv", "shards": 1},
    },
}


def run_study(directory, phenotypes=PHENOTYPES, calls=CALLS, folds=FOLDS, *arguments, **options):
    write_files(directory, phenotypes=phenotypes, markers=calls, folds=folds)
    return run_snakemake(directory, CONFIG, *arguments, **options)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    assert f"The report is {directory}/my results/report.html" in run_study(directory)
    return directory / "my results"


def test_tables_have_the_promised_columns(study):
    fit = "dataset,trait,scheme,partition,model,structure"
    headers = {
        "predictions": f"{fit},line,environment,observed,predicted,genomic",
        "accuracy": f"{fit},environment,n,pearson,msep",
        "anova": "trait,model,source,ss,df,ms,f,p",
        "fits": fit,
    }
    for name, header in headers.items():
        assert (study / f"{name}.csv").read_text().startswith(header)
    assert read_table(study / "anova.csv")["p"].notna().sum() >= 6


def test_the_workflow_predicts_as_the_python_interface(study):
    files = {name: study.parent / f"{name}.csv" for name in ("phenotypes", "markers")}
    trial, test = gxeflow.load(**files), FOLDS[FOLDS.partition == "b"]
    table = read_table(study / "predictions.csv").query("partition == 'b' and model == 'ak'")
    for structure, rows in table.groupby("structure"):
        expected = gxeflow.fit(trial, model="ak", structure=structure, holdout=test).predict()
        both = rows.merge(expected, on=["line", "environment"]).merge(PHENOTYPES)
        assert len(both) == len(test)
        np.testing.assert_allclose(
            both[["predicted_x", "sd_x"]], both[["predicted_y", "sd_y"]], 1e-6
        )
        np.testing.assert_array_equal(both["observed"], both[TRAIT])


def test_fits_hold_out_the_cells_that_are_listed(study):
    predicted = read_table(study / "predictions.csv").query("model == 'ak' and structure == 'gxe'")
    for path in study.glob("partitions/*/*/*.csv"):
        listed = read_table(path)
        cells = predicted[predicted["scheme"] == path.stem][listed.columns]
        assert sorted(cells.to_numpy().tolist()) == sorted(listed.to_numpy().tolist())


def test_names_stay_text(study):
    assert ",'=1+1," in (study / "predictions.csv").read_text()
    assert {"=1+1", "007", "NA"} <= set(read_table(study / "predictions.csv")["line"])
    page = (study / "report.html").read_text()
    assert "&lt;b&gt;$x_$" in page
    assert "<b>" not in page
    assert not (study.parent / "x").exists()


def test_the_report_is_self_contained(study):
    page = (study / "report.html").read_text()
    pictures = list(study.glob("figures/*/*/*.png"))
    assert page.count('src="data:image/png') == page.count("src=") == len(pictures) >= 5
    assert all(path.with_suffix(".pdf").exists() for path in pictures)


def test_provenance(study):
    record = json.loads((study / "provenance" / "metrics.json").read_text())
    assert record["settings"]["config"]["seed"] == 2027
    assert record["versions"]["numpy"] == np.__version__
    for name in "phenotypes.csv", "markers.csv", "folds.csv":
        assert (
            record["inputs"][name] == hashlib.sha256((study.parent / name).read_bytes()).hexdigest()
        )


def test_a_second_run_does_nothing(study):
    assert "Nothing to be done" in run_snakemake(study.parent, CONFIG)


def test_shuffled_files_and_one_core_give_the_same_bytes(study, tmp_path):
    shuffled = (table.sample(frac=1, random_state=0) for table in (PHENOTYPES, CALLS, FOLDS))
    run_study(tmp_path, *shuffled, "my results/anova.csv", cores=1)
    for name in "predictions.csv", "summary.csv", "anova.csv":
        assert (tmp_path / "my results" / name).read_bytes() == (study / name).read_bytes()


def test_test_values_change_no_prediction(study, tmp_path):
    changed = PHENOTYPES.copy()
    # Mirrored within their environments: wilder values would be set aside as errors.
    rows, means = (
        FOLDS.index[FOLDS.partition == "a"],
        changed.groupby("environment")[TRAIT].transform("mean"),
    )
    changed.loc[rows, TRAIT] = (2 * means - changed[TRAIT])[rows]
    (job,) = study.glob("fits/*/*/mine/1/ak.json")
    run_study(tmp_path, changed, CALLS, FOLDS, job.relative_to(study.parent))
    before, after = (
        pd.DataFrame(fit["predictions"] for fit in json.loads(path.read_text())["fits"])
        for path in (job, tmp_path / job.relative_to(study.parent))
    )
    assert (before["predicted"] == after["predicted"]).tolist() == [True] * 3 + [False] * 3
