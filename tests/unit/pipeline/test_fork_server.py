"""Jobs that go through the fork server behave as processes of their own."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from gxeflow.pipeline.fork_client import SOCKET_VARIABLE
from gxeflow.pipeline.fork_server import run_fork_server
from helpers import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the server runs on Linux only")


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("GXEFLOW_PYTHONPATH", str(ROOT / "workflow"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with run_fork_server():
        directory = Path(os.environ[SOCKET_VARIABLE]).parent
        assert directory.stat().st_mode & 0o777 == 0o700
        children = psutil.Process().children()
        (process,) = (child for child in children if "serve-forks" in child.cmdline())
        yield process
    assert not process.is_running()
    assert not directory.exists()


def start_job(directory, log="job.log", **variables):
    """Start a job that fails for lack of memory, once it can write its `log`."""
    (directory / "settings.json").write_text(json.dumps({"name": "é"}))
    arguments = "step", "absent", "settings.json", "output=a", "--needs-mb", str(10**12)
    return subprocess.Popen(
        [sys.executable, "-m", "gxeflow", *arguments, "--log", log],
        cwd=directory,
        env=os.environ | variables,
        stderr=subprocess.PIPE,
        text=True,
    )


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return value


@pytest.fixture
def blocked_job(server, tmp_path):
    """A client and its fork, which waits for a reader of its log."""
    os.mkfifo(tmp_path / "pipe")
    with start_job(tmp_path, "pipe") as client:
        yield client, wait_until(server.children)[0]
        client.kill()


def test_a_fork_has_the_clients_directory_environment_and_streams(blocked_job, tmp_path):
    results = []
    for threads in "1", "2":  # a job with more threads runs in its own interpreter
        (directory := tmp_path / threads).mkdir()
        job = start_job(directory, OMP_NUM_THREADS=threads, GXEFLOW_OUTPUT_DIRECTORY=".")
        results.append((job.communicate()[1], job.returncode, (directory / "job.log").read_text()))
        assert list(directory.glob(".gxeflow/journals/*"))
    assert results[0] == results[1]
    assert "the step absent failed" in results[0][0]
    assert results[0][1] == 1


def test_a_killed_fork_kills_its_client(blocked_job):
    client, fork = blocked_job
    fork.kill()
    assert client.wait(30) == -signal.SIGKILL


def test_a_killed_client_kills_only_its_fork(blocked_job, server, tmp_path):
    client, fork = blocked_job
    client.kill()
    wait_until(lambda: not fork.is_running())
    assert "the step absent failed" in start_job(tmp_path).communicate()[1]


def test_a_job_fails_with_a_message_if_the_server_is_dead(server, tmp_path):
    server.kill()
    job = start_job(tmp_path)
    assert "the process that starts jobs has ended" in job.communicate()[1]
    assert job.returncode == 1
