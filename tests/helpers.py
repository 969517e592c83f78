"""Small trials, and ways to run them, shared by the tests."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import gxeflow
from gxeflow.findings.rendering import render_qc_row
from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.panel import Panel
from gxeflow.trial import Trait

ROOT = Path(__file__).resolve().parents[1]


NO_TABLES = {"environment_table": None, "line_table": None}  # for a trial with new environments


def make_small_tables(lines=40, markers=60, environments=3, seed=0):
    """Long phenotypes and lines × markers calls (0/1/2) with a heritable trait."""
    rng = np.random.default_rng(seed)
    names = [f"L{i + 1}" for i in range(lines)]
    calls = rng.binomial(2, rng.uniform(0.2, 0.8, markers), (lines, markers))
    effects = rng.normal(size=markers) + 0.7 * rng.normal(size=(environments, markers))
    genetic = effects @ (calls - calls.mean(axis=0)).T / np.sqrt(markers)
    values = 5 + np.arange(environments)[:, None] + genetic + 0.5 * rng.normal(size=genetic.shape)
    phenotypes = pd.DataFrame(
        {
            "line": names * environments,
            "environment": np.repeat([f"E{e + 1}" for e in range(environments)], lines),
            "yield": values.ravel().round(2),
        }
    )
    columns = [f"M{i + 1}" for i in range(markers)]
    return phenotypes, pd.DataFrame(calls, pd.Index(names, name="line"), columns)


def draw_trial(genotypes, genetic, residual, kernel, rng, missing=0.15, untested=0.2):
    """A trial drawn from the mixed model itself, and its (m, n) genetic values."""
    values, vectors = Kernel(Panel.from_trial(genotypes), *kernel).eigen
    normals = rng.normal(size=(2, len(genetic), len(values)))
    truth = np.linalg.cholesky(genetic) @ normals[0] @ (vectors * np.sqrt(values)).T
    records = 5 + truth + np.linalg.cholesky(residual) @ normals[1]
    seen = (rng.random(truth.shape) >= missing) & (rng.random(len(values)) >= untested)
    trait = Trait(np.where(seen, records, np.nan), 1.0 * seen, 0 * truth, 0 * truth)
    names = tuple(f"E{e + 1}" for e in range(len(genetic)))
    return replace(genotypes, environments=names, traits={"yield": trait}, **NO_TABLES), truth


def to_cell_matrix(table, column="genomic"):
    """(m, n) values from a table of all cells, as `Fit.predict` gives it."""
    return table[column].to_numpy().reshape(table["environment"].nunique(), -1)


def write_files(directory, **tables):
    """Save data frames, text or bytes as NAME.csv; returns the data set's keys."""
    keys = {}
    for name, table in tables.items():
        path = Path(directory, f"{name}.csv")
        if isinstance(table, pd.DataFrame):
            table = table.to_csv(index=table.index.name is not None)
        path.write_bytes(table.encode() if isinstance(table, str) else table)
        keys[name] = str(path)
    return keys


def load_trial_files(directory, phenotypes, markers=None, kinship=None, **keys):
    genotypes = {"markers": markers} if kinship is None else {"kinship": kinship}
    return gxeflow.load(**write_files(directory, phenotypes=phenotypes, **genotypes), **keys)


def assert_same_trial(one, other):
    assert (one.lines, one.environments) == (other.lines, other.environments)
    assert list(one.traits) == list(other.traits)
    for name, trait in one.traits.items():
        np.testing.assert_array_equal(trait.means, other.traits[name].means)
    np.testing.assert_array_equal(one.markers.names, other.markers.names)
    np.testing.assert_array_equal(one.markers.dosages, other.markers.dosages)


def run_snakemake(directory, config, *arguments, cores=2, ok=True, root=ROOT):
    """Run the workflow in `directory`; returns what it printed."""
    Path(directory, "study.json").write_text(json.dumps(config))
    command = [sys.executable, "-m", "snakemake", "-s", root / "Snakefile", "--cores", str(cores)]
    done = subprocess.run(
        [*command, *arguments, "--configfile", "study.json"],
        cwd=directory,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert (done.returncode == 0) == ok, done.stdout
    return done.stdout


def count_planned_jobs(printed):
    """The jobs in Snakemake's output, with each fit of a batch counted as one."""
    batches = re.findall(r"rule quick_fits_\d+:.*?output: ([^\n]*)", printed, re.DOTALL)
    total = int(re.search(r"^total +(\d+)", printed, re.MULTILINE)[1])
    return total + sum(outputs.count(", ") for outputs in batches)


def start_gxeflow(directory, config, *arguments, name="study.json", **options):
    """Start `gxeflow run` in a process group of its own."""
    Path(directory, name).write_text(json.dumps(config))
    return subprocess.Popen(
        [sys.executable, "-m", "gxeflow", "run", *arguments, "--configfile", name],
        cwd=directory,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        **options,
    )


def run_gxeflow(directory, config, *arguments, succeeds=True, **options):
    """Return what `gxeflow run` printed."""
    with start_gxeflow(directory, config, *arguments, **options) as process:
        try:
            output = process.communicate(timeout=300)[0]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert (process.returncode == 0) == succeeds, output
    return output


def wait_until(condition, process):
    """Return the first true value of `condition`, which must come while `process` runs."""
    while not (value := condition()):
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.005)
    return value


def read_directory_state(directory):
    """By relative path: each file's content and mtime, and None for a directory."""
    return {
        path.relative_to(directory): (path.read_bytes(), path.stat().st_mtime_ns)
        if path.is_file()
        else None
        for path in directory.rglob("*")
    }


def list_qc_rows(findings):
    return list(map(render_qc_row, findings))
