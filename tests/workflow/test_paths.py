"""Braces, which Snakemake would take for wildcards, in everything that a user names."""

import os

import pandas as pd
import pytest

from helpers import make_small_tables, run_snakemake, write_files

TRAIT = "yield {t/ha}"


@pytest.mark.studies
def test_braces_in_paths_and_names(tmp_path):
    phenotypes, calls = make_small_tables(lines=44)
    phenotypes = phenotypes[phenotypes["line"].isin(calls.index[:40])]
    folds = phenotypes[["line", "environment"]][:10].assign(partition=1)
    phenotypes.columns = ["{line}", "{0}", TRAIT]
    phenotypes["{family"] = [f"F{row % 2}" for row in range(len(phenotypes))]
    # The study's own directory has braces too, and `{dataset}` is a wildcard of these very rules.
    study = tmp_path / "{study}"
    (data := study / "{dataset} {{a}} }{").mkdir(parents=True)
    files = write_files(
        data, phenotypes=phenotypes, markers=calls[:40], candidates=calls[40:], folds=folds
    )
    schemes = {
        "{own}": {"scheme": "file", "file": files.pop("folds")},
        "group": {"column": "{family"},
    }
    keys = {"columns": {"line": "{line}", "environment": "{0}"}, "traits": [TRAIT]}
    config = {"datasets": {"{a}": files | keys}, "schemes": schemes, "models": ["gblup"]}

    def run():
        return run_snakemake(study, config, "lists", "up_to_qc", cores=1)

    def read_listed_lines():
        (path,) = study.glob("results/*/*/ranking.csv")
        return set(pd.read_csv(path)["line"])

    run()
    assert read_listed_lines() == set(calls.index)
    assert "Nothing to be done" in run()

    # Each kind of file is noticed when it changes, even if it is older than the results.
    write_files(data, candidates=calls[42:], folds=folds[:7])
    for name in "candidates", "folds":
        os.utime(data / f"{name}.csv", (0, 0))
    run()
    assert read_listed_lines() == set(calls.index) - {"L41", "L42"}
    (listing,) = study.glob("results/partitions/*/*/own*.csv")
    assert len(pd.read_csv(listing)) == 7

    phenotypes["{family"] = [f"F{row % 4}" for row in range(len(phenotypes))]
    write_files(data, phenotypes=phenotypes)
    run()
    (listing,) = study.glob("results/partitions/*/*/group.csv")
    assert pd.read_csv(listing)["partition"].nunique() == 4
