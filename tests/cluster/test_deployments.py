"""The demo from an installed package, under conda, and through a real one-node Slurm."""

import getpass
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from helpers import ROOT

GXEFLOW = [sys.executable, "-m", "gxeflow"]


def run_command(*command, **options):
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    assert done.returncode == 0, done.stdout[-5000:]
    return done.stdout


@pytest.mark.install
def test_installed_from_a_wheel_then_from_git(tmp_path):
    """Installs what is committed."""
    run_command(sys.executable, "-m", "venv", tmp_path / "an env")
    pip, gxeflow = (tmp_path / "an env/bin" / name for name in ("pip", "gxeflow"))
    run_command("git", "clone", ROOT, tmp_path / "clone")
    run_command(pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, tmp_path / "clone")
    run_command(pip, "install", *tmp_path.glob("*.whl"))
    directory = tmp_path / "my trials"
    run_command(gxeflow, "init", directory)
    assert f"The report is {directory}/results/report.html" in run_command(
        gxeflow, "run", cwd=directory
    )

    run_command(pip, "uninstall", "--yes", "gxeflow")
    run_command(pip, "install", f"git+{(tmp_path / 'clone').as_uri()}")
    assert "Nothing to be done" in run_command(gxeflow, "run", cwd=directory)
    run_command(gxeflow, "init", cwd=directory)
    assert "The report is" in run_command(
        gxeflow, "run", "--config", "output=again", "models=[ak]", cwd=directory
    )


@pytest.mark.conda
def test_the_demo_under_conda(tmp_path):
    assert shutil.which("conda"), "this test needs conda on PATH"
    assert "Activating conda environment" in run_command(
        *GXEFLOW, "run", "-p", "--sdm", "conda", cwd=tmp_path
    )
    assert (tmp_path / "results/report.html").exists()


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def slurm(tmp_path_factory):
    """The variables for talking to a Slurm whose keys, state and ports are this test's own."""
    assert shutil.which("slurmctld"), "this test needs slurmctld, slurmd, slurm-client and munge"
    directory = tmp_path_factory.mktemp("slurm")
    (directory / "key").write_bytes(os.urandom(128))
    (directory / "key").chmod(0o600)
    settings = f"""
        ClusterName=test
        SlurmctldHost=localhost(127.0.0.1)
        SlurmctldPort={find_free_port()}
        SlurmdPort={find_free_port()}
        CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
        SlurmUser={getpass.getuser()}
        AuthInfo=socket={directory}/socket
        StateSaveLocation={directory}/state
        SlurmdSpoolDir={directory}/spool
        SlurmctldPidFile={directory}/slurmctld.pid
        SlurmdPidFile={directory}/slurmd.pid
        ProctrackType=proctrack/linuxproc
        TaskPlugin=task/none
        MpiDefault=none
        SelectType=select/cons_tres
        SelectTypeParameters=CR_CPU_Memory
        SchedulerParameters=batch_sched_delay=0
        SlurmdParameters=config_overrides
        NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
        PartitionName=test Nodes=localhost Default=YES State=UP
    """
    (directory / "slurm.conf").write_text(re.sub(r"\n +", "\n", settings))
    # The job-step plugin drops SLURM_CONF, so this puts it back.
    (directory / "srun").write_text(
        f'#!/bin/sh\nSLURM_CONF={directory}/slurm.conf exec {shutil.which("srun")} "$@"\n'
    )
    (directory / "srun").chmod(0o755)
    variables = os.environ | {
        "SLURM_CONF": f"{directory}/slurm.conf",
        "PATH": f"{directory}:{os.environ['PATH']}",
    }
    files = [
        f"--{name}={directory}/{name.split('-')[0]}"
        for name in ("socket", "key-file", "pid-file", "seed-file")
    ]
    with ExitStack() as stack:
        log = stack.enter_context((directory / "daemons.log").open("w"))
        for command in (
            ["munged", "-F", "--force", *files],
            ["slurmctld", "-D", "-c"],
            ["slurmd", "-D", "-N", "localhost"],
        ):
            daemon = stack.enter_context(
                subprocess.Popen(command, env=variables, stdout=log, stderr=log)
            )
            stack.callback(daemon.terminate)
            time.sleep(1)
        yield variables


@pytest.mark.slurm
def test_the_demo_through_slurm_survives_a_cancelled_job(slurm, tmp_path):
    local, cluster = tmp_path / "local", tmp_path / "cluster"
    for directory in local, cluster:
        run_command(*GXEFLOW, "init", directory)
    options = "-p --slurm-status-command squeue --slurm-init-seconds-before-status-checks 1"
    options += (
        " --seconds-between-status-checks 1 --slurm-no-account --profile config/profiles/slurm"
    )
    log = tmp_path / "run.log"
    with (
        log.open("w") as file,
        subprocess.Popen(
            [*GXEFLOW, "run", *options.split()], cwd=cluster, env=slurm, stdout=file, stderr=file
        ) as run,
    ):
        while not (match := re.search(r"SLURM jobid (\d+) \(log: \S*rule_fit", log.read_text())):
            assert run.poll() is None, log.read_text()
            time.sleep(0.2)
        run_command("scancel", match[1], env=slurm)
    printed = log.read_text()
    assert run.returncode == 0, printed
    assert "CANCELLED" in printed
    assert "Trying to restart job" in printed
    assert "rule_quick_fit" not in printed

    run_command(*GXEFLOW, "run", "up_to_tables", cwd=local)
    for name in "predictions.csv", "anova.csv":
        assert (
            Path(cluster, "results", name).read_bytes() == Path(local, "results", name).read_bytes()
        )
