"""`cross_validate` and the workflow are one implementation."""

import pandas as pd
import pytest

import gxeflow
from gxeflow.storage.result_tables import read_table, write_table
from helpers import make_small_tables, run_snakemake, write_files

pytestmark = pytest.mark.studies

PHENOTYPES, CALLS = make_small_tables(lines=45)
PHENOTYPES["family"] = ["A", "B", "C"] * 45
FOLDS = PHENOTYPES[::4].assign(partition="own")[["partition", "line", "environment"]]
KEYS = {
    "seed": 11,
    "models": ["deep", "bayesb", "ann"],
    "structures": ["gxe", "auto"],
    "schemes": {
        "cv2": {"folds": 2},
        "group": {"shards": 1},
        "own": {"file": "folds.csv", "shards": 1},
    },
    "settings": {
        "deep": {"model": "ak"},
        "bayesb": {"iterations": 200, "burn_in": 50},
        "ann": {"units": 8, "batch": 28, "rate": 0.005, "epochs": 5, "max_partitions": 1},
    },
}


def test_every_family_gives_the_workflows_very_numbers(tmp_path):
    files = write_files(tmp_path, phenotypes=PHENOTYPES, markers=CALLS)
    write_files(tmp_path, folds=FOLDS)
    run_snakemake(tmp_path, KEYS | {"datasets": {"north": files}, "ranking": False}, "up_to_tables")

    trial = gxeflow.load(name="north", phenotypes=PHENOTYPES, markers=CALLS)
    study = gxeflow.cross_validate(
        trial, **KEYS | {"schemes": KEYS["schemes"] | {"own": {"file": FOLDS}}}
    )
    assert set(study.accuracy["model"]) == set(KEYS["models"])
    assert "bayesb" in repr(study)
    tables = vars(study) | {"records": trial.records}
    for name in "records", "predictions", "accuracy", "summary", "comparisons":
        write_table(tmp_path / "ours.csv", tables[name])
        theirs = read_table(tmp_path / f"results/{name}.csv")
        pd.testing.assert_frame_equal(read_table(tmp_path / "ours.csv"), theirs, rtol=1e-7)
        if name != "comparisons":  # the workflow makes those from the rounded accuracies
            assert (tmp_path / "ours.csv").read_text() == (
                tmp_path / f"results/{name}.csv"
            ).read_text()
