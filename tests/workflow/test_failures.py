"""Every failure ends with its cause on the terminal."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from helpers import make_small_tables, run_gxeflow, start_gxeflow, wait_until, write_files

CONFIG = {
    "datasets": {"a": {"phenotypes": "phenotypes.csv", "markers": "markers.csv"}},
    "ranking": {"model": "gblup", "structure": "gxe"},
}
SLURM_OPTIONS = (
    *("--executor", "slurm", "--jobs", "2", "--slurm-no-account"),
    *("--slurm-status-command", "sacct", "--slurm-init-seconds-before-status-checks", "1"),
    *("--seconds-between-status-checks", "1"),
)


@pytest.fixture
def study(tmp_path):
    phenotypes, calls = make_small_tables(lines=24, markers=30)
    write_files(tmp_path, phenotypes=phenotypes, markers=calls)
    return tmp_path


def install_mock_slurm(directory, **scripts):
    """Return an environment in which Slurm's commands are these shell scripts."""
    defaults = dict.fromkeys(
        ("sacct", "sacctmgr", "sinfo", "scancel", "scontrol", "squeue", "sshare"), ""
    )
    (directory / "bin").mkdir()
    for name, script in (defaults | scripts).items():
        (directory / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (directory / "bin" / name).chmod(0o755)
    return os.environ | {"PATH": f"{directory / 'bin'}{os.pathsep}{os.environ['PATH']}"}


def find_running_step(process):
    """The job's Python process."""
    for child in psutil.Process(process.pid).children(recursive=True):
        try:
            if child.cmdline()[1:4] == ["-m", "gxeflow", "step"]:
                return child
        except psutil.Error:
            continue
    return None


def test_a_refused_submission(study):
    environment = install_mock_slurm(
        study, sbatch="echo 'sbatch: error: Invalid account' >&2; exit 1"
    )
    output = run_gxeflow(study, CONFIG, "lists", *SLURM_OPTIONS, env=environment, succeeds=False)
    assert "A job of qc failed. SLURM sbatch failed." in output
    assert "Invalid account" in output
    assert "logs/qc" not in output


@pytest.mark.studies
@pytest.mark.parametrize(("state", "key"), [("TIMEOUT", "runtime"), ("OUT_OF_MEMORY", "mem_mb")])
def test_a_job_that_slurm_ends(study, state, key):
    environment = install_mock_slurm(study, sbatch="echo 7", sacct=f"echo '7|{state}'")
    output = run_gxeflow(study, CONFIG, "lists", *SLURM_OPTIONS, env=environment, succeeds=False)
    assert f"SLURM status is: '{state}'" in output
    assert f"--set-resources qc:{key}=N" in output


def test_a_killed_job(study):
    with start_gxeflow(study, CONFIG, "lists") as process:
        wait_until(lambda: find_running_step(process), process).kill()
        output = process.communicate()[0]
    assert "A job of qc failed. It was killed by SIGKILL." in output
    assert "memory runs out" in output
    assert "Traceback" not in output


def test_ctrl_c(study):
    # A shell's background job ignores SIGINT, and its children inherit that.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with start_gxeflow(study, CONFIG, "lists") as process:
        signal.signal(signal.SIGINT, previous_handler)
        wait_until((study / "results/logs/qc/a.log").exists, process)
        os.killpg(process.pid, signal.SIGINT)
        output = process.communicate()[0]
    assert process.returncode
    assert "Interrupted" in output
    assert "Traceback" not in output


def test_a_workbook_that_cannot_be_written_leaves_the_old_one(tmp_path):
    (tmp_path / "list.xlsx").write_text("old")
    code = (
        "import resource, pathlib, pandas, gxeflow.selection.workbook as w\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))\n"
        "try: w.write_workbook(pathlib.Path('list.xlsx'), [('a', pandas.DataFrame([[1]], "
        "columns=['x']))], [])\n"
        "except Exception as error: print(type(error).__name__, error)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.startswith("GxeflowError cannot write list.xlsx: File too large")
    assert not done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.studies
@pytest.mark.parametrize("kilobytes", [16, 120, 200])
def test_a_full_disk(study, kilobytes):
    """The output directory is a small file system, which fills at different stages."""
    (study / "results").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={kilobytes}k", "tmpfs", study / "results"]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user cannot mount a tmpfs")
    try:
        output = run_gxeflow(study, CONFIG, "lists", succeeds=False)
        assert "No space left on device" in output
        assert "Traceback" not in output
        subprocess.run(["mount", "-o", "remount,size=10m", study / "results"], check=True)
        assert "The workbook is" in run_gxeflow(study, CONFIG, "lists")
        assert not list(study.rglob("*.edited-*"))
    finally:
        subprocess.run(["umount", study / "results"], check=True)
