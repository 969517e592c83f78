"""A run never destroys or misplaces a user's file."""

import json
import os
import random
import shutil
import signal
import time
from contextlib import suppress

import openpyxl
import pytest

from gxeflow.cli import main
from gxeflow.pipeline.job_graph import JobGraph
from gxeflow.pipeline.startup import make_plan
from helpers import (
    make_small_tables,
    read_directory_state,
    run_gxeflow,
    start_gxeflow,
    wait_until,
    write_files,
)

PHENOTYPES, CALLS = make_small_tables(lines=24, markers=30)
CONFIG = {
    "datasets": {"ob": {"phenotypes": "phenotypes.csv", "markers": "markers.csv"}},
    "models": ["gblup"],
    "structures": ["gxe"],
    "schemes": {"cv1": {"repeats": 3}, "cv2": {"folds": 3}},
    "ranking": {"model": "gblup", "structure": "gxe"},
}
OTHER_CONFIG = CONFIG | {"ranking": CONFIG["ranking"] | {"checks": ["L1"]}}
NEIGHBOURS = ("figures/ob/field_photo.jpg", "genotypes/ob/raw.vcf", "diagnostics/mine.csv")


def write_user_file(path, content=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content or f"the user's {path.name}")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    directory = tmp_path_factory.mktemp("finished")
    write_files(directory, phenotypes=PHENOTYPES, markers=CALLS)
    for name in NEIGHBOURS:
        write_user_file(directory / "results" / name)
    run_gxeflow(directory, CONFIG)
    return directory


@pytest.fixture
def study(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "study")


def test_files_beside_results_stay(finished):
    for path in (finished / "results" / name for name in NEIGHBOURS):
        assert path.read_text() == f"the user's {path.name}"


def test_the_manifest_lists_only_paths_of_the_table(finished, monkeypatch):
    monkeypatch.chdir(finished)
    graph = JobGraph(make_plan(CONFIG, []))
    expected = {path for job in graph.jobs for path in graph.list_writable_paths(job)}
    assert "figures/ob/yield/best_lines.png" in graph.plan.manifest.snapshot
    assert graph.plan.manifest.snapshot.keys() <= expected


def test_foreign_files_at_result_paths_stop_a_run_and_are_named(tmp_path, monkeypatch, capsys):
    write_files(tmp_path, phenotypes=PHENOTYPES, markers=CALLS)
    names = "notes.csv", "plots.csv", "genotypes/ob/markers.csv", "logs"
    for name in names:
        write_user_file(tmp_path / "season" / name)
    before = read_directory_state(tmp_path / "season")
    output = run_gxeflow(tmp_path, CONFIG | {"output": "season"}, succeeds=False)
    monkeypatch.chdir(tmp_path)
    assert main(["check", "study.json"]) == 1
    for message in output, capsys.readouterr().err:
        assert all(f"  season/{name}\n" in message for name in names)
        assert "Traceback" not in message
    assert read_directory_state(tmp_path / "season") == before


def test_an_edited_workbook_and_a_backup_survive_a_change(study):
    path = study / "results/ob/selection.xlsx"
    workbook = openpyxl.load_workbook(path)
    workbook.active["Z2"] = "advance"
    workbook.save(path)
    content = path.read_bytes()
    backup = shutil.copytree(study / "results/ob", study / "results/ob_final_2026")
    backup_before = read_directory_state(backup)
    assert "Nothing to be done" in run_gxeflow(study, CONFIG)
    assert path.read_bytes() == content

    output = run_gxeflow(study, OTHER_CONFIG, "lists")
    (kept_path,) = path.parent.glob(f"selection.edited-{time.strftime('%Y')}-*.xlsx")
    assert kept_path.read_bytes() == content
    assert f"ob/selection.xlsx was edited, so that version is kept as {kept_path}" in output
    assert "vs_L1" in [cell.value for cell in openpyxl.load_workbook(path).active[1]]
    assert read_directory_state(backup) == backup_before


def test_an_edited_table_is_made_again_before_another_job_reads_it(finished, study):
    path = study / "results/ob/yield/ranking.csv"
    path.write_text("line;decision\nL1;keep\n")
    run_gxeflow(study, CONFIG, "lists")
    assert path.read_bytes() == (finished / "results/ob/yield/ranking.csv").read_bytes()
    assert next(path.parent.glob("ranking.edited-*.csv")).read_text() == "line;decision\nL1;keep\n"
    assert not (study / "results/outdated").exists()


def test_a_dry_run_and_check_change_nothing(study, monkeypatch):
    before = read_directory_state(study / "results")
    assert "rule rank:" in run_gxeflow(study, OTHER_CONFIG, "--dry-run")
    monkeypatch.chdir(study)
    assert main(["check", "study.json"]) == 0
    assert read_directory_state(study / "results") == before


def test_other_runs_and_a_save_during_a_run_do_no_harm(study):
    changed = CONFIG | {"seed": 1}
    workbook_path = study / "results/ob/selection.xlsx"
    with start_gxeflow(study, changed, "lists") as process:
        wait_until(lambda: not workbook_path.exists(), process)
        os.killpg(process.pid, signal.SIGSTOP)
        try:
            workbook_path.write_text("saved from a spreadsheet that was still open")
            before = read_directory_state(study / "results")
            run_gxeflow(study, OTHER_CONFIG, "--dry-run", name="other.json")
            refusal = run_gxeflow(study, OTHER_CONFIG, name="other.json", succeeds=False)
            assert read_directory_state(study / "results") == before
        finally:
            os.killpg(process.pid, signal.SIGCONT)
        output = process.communicate()[0]
    assert "another run is writing to results" in refusal
    assert process.returncode == 0
    assert f"The workbook is {workbook_path}" in output
    assert next(workbook_path.parent.glob("*.edited-*")).read_text().startswith("saved from")
    assert not list(study.glob("results/outdated/*/ob"))


def test_the_demo_refuses_another_studys_directory(study):
    before = read_directory_state(study / "results")
    output = run_gxeflow(study, {"seed": 2027}, succeeds=False)
    assert "this is the demo, but results holds another study, of ob" in output
    assert read_directory_state(study / "results") == before


@pytest.mark.studies
def test_foreign_bytes_survive_random_runs_and_kills(study):
    """With real processes; `test_run.py` tries many more sequences without them."""
    rng, root, tokens = random.Random(1), study / "results", []
    for step in range(6):
        paths = sorted(
            path
            for path in root.rglob("*")
            if path.is_file() and not {"outdated", ".gxeflow"} & set(path.parts)
            if not path.name.startswith(".")
        )
        for path in rng.sample(paths, 8):
            tokens.append(f"<token {len(tokens)}>".encode())
            target = rng.choice([path, path.with_name(f"mine{len(tokens)}{path.suffix}")])
            with target.open("ab") as file:
                file.write(tokens[-1])
        config = rng.choice([CONFIG, OTHER_CONFIG, CONFIG | {"seed": step}])
        arguments = rng.choice([[], ["lists"], ["--dry-run"], ["up_to_qc"]])
        with start_gxeflow(study, config, *arguments) as process:
            if rng.random() < 0.6:
                time.sleep(rng.uniform(1, 6))
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            output = process.communicate()[0]
        assert process.returncode in (0, -signal.SIGKILL), output
    run_gxeflow(study, CONFIG)
    outside = (path for path in root.rglob("*") if path.is_file() and "outdated" not in path.parts)
    content = b"".join(path.read_bytes() for path in outside)
    assert [token for token in tokens if token not in content] == []
    assert json.loads((root / "ob/selection.json").read_text())["notes"]
