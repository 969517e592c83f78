"""Timing, formatting of result rows, and calls to peer programs."""

import json
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent
ROOT = BENCHMARK_DIRECTORY.parents[1]
PEERS = ROOT / ".peers"
RSCRIPT = os.environ.get("RSCRIPT", PEERS / "r" / "bin" / "Rscript")


def describe_machine():
    info = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = match[1] if match else platform.processor()
    return f"{processor}, Python {platform.python_version()}, numpy {np.__version__}"


def measure_seconds(function, repeats=5):
    """Return the median wall time of `repeats` calls of `function`."""
    times = []
    for _ in range(repeats):
        start_time = time.perf_counter()
        function()
        times.append(time.perf_counter() - start_time)
    return statistics.median(times)


def measure_best_times(measure_times, round_count):
    """Return each program's minimum time over the rounds, since a shared machine's speed drifts."""
    return np.min([measure_times() for _ in range(round_count)], axis=0)


def measure_process(command, **options):
    """Wall seconds, CPU seconds (children's too) and peak MB of a command that must succeed.

    A small launcher does the measuring, because a child's peak starts from its parent's size.
    """
    launcher = (
        "import resource, subprocess, sys, time; started = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr);"
        "use = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(time.perf_counter() - started, use.ru_utime + use.ru_stime, use.ru_maxrss / 1024)"
    )
    completed = subprocess.run(
        [sys.executable, "-c", launcher, *map(str, command)],
        capture_output=True,
        text=True,
        **options,
    )
    assert completed.returncode == 0, completed.stderr[-3000:]
    return tuple(map(float, completed.stdout.split()))


def add_timeout(timeout, *command):
    """Wrap `command` to stop after `timeout` seconds, unless that is 0, without failing."""
    return ["sh", "-c", f'timeout {timeout} "$@" || [ $? = 124 ]', "-", *command]


def measure_workflow(config, directory, *arguments, cores=1):
    """Run a study with Snakemake in `directory`, and return the result of `measure_process`."""
    Path(directory, "config.json").write_text(json.dumps(config))
    command = [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile", "--cores", cores]
    return measure_process([*command, *arguments, "--configfile", "config.json"], cwd=directory)


def measure_fit_job(directory, dataset, model, kernel="gblup"):
    """Rerun and measure only the workflow's job for the first partition of CV2."""
    log = Path(directory, f"results/logs/fit/{dataset}/yield/cv2/1/{model}.log").read_text()
    paths = {
        "trial": f"trials/{dataset}",
        "relationship": f"relationships/{dataset}",
        "kernels": f"kernels/{dataset}/{kernel}",
    }
    Path(directory, "settings.json").write_text(log.splitlines()[0].removeprefix("fit "))
    command = [sys.executable, "-m", "gxeflow", "step", "fit", "settings.json", "output=fit.json"]
    return measure_process(
        command + [f"{k}=results/work/{path}.npz" for k, path in paths.items()], cwd=directory
    )


def has_r_package(package):
    """Whether R can load `package`. Peers that the Makefile does not install are optional."""
    return (
        subprocess.run([RSCRIPT, "-e", f"library({package})"], capture_output=True).returncode == 0
    )


def run_r(task, *arguments, timeout=0, **matrices):
    """Run a task of peers.R on named matrices, and return the vectors that it reports.

    After `timeout` seconds it is stopped, and reports nothing.
    """
    with tempfile.TemporaryDirectory() as directory:
        for name, matrix in matrices.items():
            np.concatenate([matrix.shape, matrix.T.ravel()]).tofile(Path(directory, f"{name}.in"))
        *_, peak_mb = measure_process(
            add_timeout(timeout, RSCRIPT, BENCHMARK_DIRECTORY / "peers.R", task, *arguments),
            cwd=directory,
        )
        results = {path.stem: np.fromfile(path) for path in Path(directory).glob("*.out")}
    return results | {"peak": peak_mb}


def format_duration(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:,.1f} s"


def format_comparison(task, gxeflow_seconds, peer, peer_seconds):
    return (
        task,
        format_duration(gxeflow_seconds),
        peer,
        format_duration(peer_seconds),
        f"{peer_seconds / gxeflow_seconds:,.1f}",
    )
