"""`unstructured` on complete simulated trials, against exact REML programs that are installed."""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
from bench_kernels import standardise_markers
from measure import (
    BENCHMARK_DIRECTORY,
    PEERS,
    add_timeout,
    format_comparison,
    format_duration,
    has_r_package,
    measure_process,
    run_r,
)
from scipy.linalg import eigh
from scipy.optimize import minimize

import gxeflow

PYREML = Path(os.environ.get("PYREML_PYTHON", PEERS / "pyreml" / "bin" / "python"))
TIMEOUT_FACTOR = 30  # times gxeflow's fit time, and at least two minutes


def run_pyreml(x, y, timeout):
    with tempfile.TemporaryDirectory() as directory:
        np.save(Path(directory, "x"), x), np.save(Path(directory, "y"), y)
        measure_process(
            add_timeout(timeout, PYREML, BENCHMARK_DIRECTORY / "peer_pyreml.py"), cwd=directory
        )
        path = Path(directory, "fit.npz")
        return dict(np.load(path)) if path.exists() else {}


def fit_reference_reml(x, y):
    """A for a complete trial, without any penalty, by a general optimiser in G's eigenbasis."""
    # For centred columns, these are orthonormal contrasts.
    contrasts = x[1:] - x[:1] / (1 + np.sqrt(len(x)))
    eigenvalues, vectors = np.linalg.eigh(contrasts @ contrasts.T * len(x) / (x**2).sum())
    y = y - y.mean(axis=0)
    rotated = vectors.T @ (y[1:] - y[:1] / (1 + np.sqrt(len(y))))
    lower = np.tril_indices(y.shape[1])

    def build_covariances(parameters):
        roots = np.zeros((2, y.shape[1], y.shape[1]))
        roots[:, *lower] = parameters.reshape(2, -1)
        return roots @ roots.mT

    def compute_deviance(parameters):
        ratios, basis = eigh(*build_covariances(parameters))
        totals = 1 + np.outer(eigenvalues, ratios)
        fit = np.log(totals).sum() + ((rotated @ basis) ** 2 / totals).sum()
        return fit / len(y) - 2 * np.linalg.slogdet(basis)[1] * len(eigenvalues) / len(y)

    start = np.linalg.cholesky(np.cov(y.T) / 2)[lower]
    return build_covariances(minimize(compute_deviance, np.tile(start, 2), tol=1e-7).x)[0]


def generate_rows():
    peers = {"pyreml": run_pyreml} if PYREML.exists() else {}
    if has_r_package("sommer"):
        peers["sommer"] = lambda x, y, timeout: run_r("sommer", timeout=timeout, x=x, y=y)
    for lines in 400, 3768:
        design = {"lines": lines, "environments": 5, "markers": 4000, "missing_cells": 0}
        trial = gxeflow.load(simulate=design)
        start_time = time.perf_counter()
        fit = gxeflow.fit(trial, structure="unstructured", diagnostics=True)
        gxeflow_seconds, task = time.perf_counter() - start_time, f"`unstructured`, {lines:,} × 5"
        genetic = fit.diagnostics["genetic_correlations"]["covariance"].to_numpy()
        timeout = round(max(TIMEOUT_FACTOR * gxeflow_seconds, 120))
        difference = np.abs(
            fit_reference_reml(standardise_markers(trial), trial.traits["yield"].means.T).ravel()
            - genetic
        )
        yield f"{task}, A against plain REML", f"within {difference.max() / genetic.max():.1%}"
        for name, peer in peers.items():
            if name == "sommer" and lines > 1000:
                continue  # it takes over 20 GB
            peer_result = peer(standardise_markers(trial), trial.traits["yield"].means.T, timeout)
            if "seconds" not in peer_result:
                yield (
                    task,
                    format_duration(gxeflow_seconds),
                    name,
                    f"unfinished after {timeout} s",
                    f"> {timeout / gxeflow_seconds:.0f}",
                )
                continue
            difference = np.abs(peer_result["genetic"].ravel() - genetic).max() / genetic.max()
            yield format_comparison(
                f"{task}; A within {difference:.1%}",
                gxeflow_seconds,
                name,
                peer_result["seconds"].item(),
            )
