"""Adds docs/architecture.md's model and structure to a copy of the code, as that page says."""

import re
import shutil

import pytest

from gxeflow.storage.result_tables import read_table
from helpers import ROOT, make_small_tables, run_snakemake, write_files

ADDITION = re.compile(r"^# (?:in|at the end of) (\S+)\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.studies
def test_a_new_model_and_structure_reach_the_report(tmp_path):
    copy = tmp_path / "code"
    for name in "workflow", "resources", "envs", "profiles":
        shutil.copytree(ROOT / name, copy / name, copy_function=shutil.copyfile)
    shutil.copyfile(ROOT / "Snakefile", copy / "Snakefile")
    additions = ADDITION.findall((ROOT / "docs/architecture.md").read_text())
    assert len(additions) == 4
    for name, text in additions:
        with (copy / "workflow/gxeflow" / name).open("a") as source:
            source.write(f"\n{text}")

    phenotypes, calls = make_small_tables()
    config = {
        "datasets": {"a": write_files(tmp_path, phenotypes=phenotypes, markers=calls)},
        "models": ["gblup", "kin_mean"],
        "structures": ["gxe", "apart"],
        "schemes": {"cv1": {"repeats": 2}},
        "ranking": {"model": "kin_mean", "structure": "gxe"},
        "settings": {"kin_mean": {"max_partitions": 2}},
    }
    run_snakemake(tmp_path, config, root=copy)
    results = tmp_path / "results"
    accuracy = (
        read_table(results / "accuracy.csv").groupby(["model", "structure"])["pearson"].mean()
    )
    assert list(accuracy.index) == [("gblup", "apart"), ("gblup", "gxe"), ("kin_mean", "gxe")]
    assert (accuracy > 0.1).all()
    page = (results / "report.html").read_text()
    assert "with no genetic effect in common" in page
    assert "the records of relatives, averaged" in page
    assert read_table(results / "a/yield/ranking.csv")["genomic"].nunique() == 40
