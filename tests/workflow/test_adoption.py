"""Output directories of released versions, which have no manifest, run on."""

import json
import os
import shutil
import subprocess
import sys
import tarfile

import openpyxl
import pytest

import gxeflow
from helpers import ROOT, read_directory_state, run_gxeflow

COMMITS = {"0.2.0": "5b27a08", "0.4.0": "0181f39"}


def extract_study(version, directory):
    with tarfile.open(ROOT / f"tests/fixtures/study_{version}.tar.xz") as archive:
        archive.extractall(directory)
    return json.loads((directory / "study.json").read_text())


@pytest.mark.parametrize("version", COMMITS)
def test_a_released_study_runs_on_and_keeps_edits_and_backups(version, tmp_path):
    config, results = extract_study(version, tmp_path), tmp_path / "results"
    workbook_path = results / "a/yield/ranking.xlsx"
    stat, workbook = workbook_path.stat(), openpyxl.load_workbook(workbook_path)
    workbook.active["Z2"] = "advance"
    workbook.properties.created = workbook.properties.created.replace(year=2020)
    workbook.save(workbook_path)
    os.utime(workbook_path, ns=(stat.st_atime_ns, stat.st_mtime_ns))  # as after a plain `cp -r`
    content = workbook_path.read_bytes()
    backup = shutil.copytree(results / "a", results / "a_final")
    backup_before = read_directory_state(backup)

    config["datasets"]["a"]["traits"] = ["yield"]
    del config["ranking"]["index"]
    run_gxeflow(tmp_path, config, "lists")
    assert [path.read_bytes() for path in results.rglob("*.edited-*")] == [content]
    assert read_directory_state(backup) == backup_before
    assert not (results / "a/height").exists()
    (archive,) = results.glob("outdated/*")
    assert len(gxeflow.load_model(archive / "a/height/model.npz").rank()) == 24
    assert (archive / "summary.csv").exists()


def test_a_file_that_the_old_release_did_not_write_is_not_adopted(tmp_path):
    config = extract_study("0.2.0", tmp_path)
    for name in "notes.csv", "a/yield/loci.csv":
        (tmp_path / "results" / name).write_text("the user's")
        shutil.copystat(tmp_path / "results/a/yield/ranking.json", tmp_path / "results" / name)
    output = run_gxeflow(tmp_path, config, "--dry-run", succeeds=False)
    assert "write:\n  results/a/yield/loci.csv\n  results/notes.csv\nMove" in output


@pytest.mark.studies
@pytest.mark.parametrize("version", COMMITS)
def test_a_whole_released_study_runs_on(version, tmp_path):
    """The release's own code adds the figures, the report and `.snakemake/`."""
    config, source = extract_study(version, tmp_path), tmp_path / "source"
    command = ["git", "-C", ROOT, "archive", "--output", tmp_path / "source.tar", COMMITS[version]]
    if subprocess.run(command).returncode:
        pytest.skip("this checkout lacks the release's commit")
    shutil.unpack_archive(tmp_path / "source.tar", source)
    subprocess.run(
        [
            sys.executable,
            "-m",
            "snakemake",
            "-s",
            source / "Snakefile",
            "-c2",
            "--configfile=study.json",
        ],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(source / "workflow")},
        capture_output=True,
        check=True,
    )
    assert "The report is" in run_gxeflow(tmp_path, config)
    assert not list(tmp_path.rglob("*.edited-*"))
    assert "Nothing to be done" in run_gxeflow(tmp_path, config)
