"""Secondary traits against BGLR's Multitrait and MegaLMM, and a joint fit of 200 columns."""

import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd
from bench_accuracy import compute_accuracy
from bench_kernels import list_cells, predict_holdout
from bench_loci import DEFAULT, TRAITS
from measure import (
    BENCHMARK_DIRECTORY,
    format_comparison,
    format_duration,
    has_r_package,
    measure_process,
    run_r,
)

import gxeflow
from gxeflow.config.scheme import SchemeConfig
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.partitions.random import draw_partitions
from gxeflow.trial import Trait

BANDS = {"file": "wheatHTP.RData", "object": "X_E1", "follow_phenotypes": True}
PEERS = {"MegaLMM": "megalmm", "BGLR": "many_traits"}
PEER_FOLD_COUNT = 2


def load_trials():
    yield "wheat_htp", gxeflow.load(source="wheat_htp", environments=["E1"], secondary=BANDS)
    yield "barley", gxeflow.load(source="barley", secondary=TRAITS["barley"][:-1])


def draw_folds(trial):
    design = SchemeConfig("cv1", folds=5, repeats=1)
    return list(draw_partitions(trial.traits["yield"].observed, design, seed=11).values())


def measure_gain(name, trial):
    keys = {"models": ["ak"], "structures": ["auto"], "schemes": {"cv1": {"folds": 5}}}
    accuracy = gxeflow.cross_validate(trial, **keys).accuracy.mean(numeric_only=True)
    figures = f"{accuracy['pearson']:.3f}; with shared plot error {accuracy['pearson_records']:.3f}"
    return f"{name}, accuracy", figures, "the trait alone", f"{accuracy['pearson_alone']:.3f}"


def compare_with_peers(name, trial):
    """The peers' accuracy is the better of their predicted records' and their genetic values'."""
    means, tests = trial.traits["yield"].means, draw_folds(trial)[:PEER_FOLD_COUNT]
    start_time = time.perf_counter()
    gxeflow_scores = [
        compute_accuracy(means, t, predict_holdout(replace(trial), list_cells(trial, t), **DEFAULT))
        for t in tests
    ]
    gxeflow_seconds = (time.perf_counter() - start_time) / len(tests)
    x = Panel.from_trial(trial).standardise_dosages(Lines(rows=np.arange(len(trial.lines))))
    for peer, task in (pair for pair in PEERS.items() if has_r_package(pair[0])):
        scores, times = [], []
        for test in tests:
            y = np.vstack([np.where(test, np.nan, means), trial.secondary.values])
            y = (y - np.nanmean(y, axis=1, keepdims=True)) / np.nanstd(y, axis=1, keepdims=True)
            peer_result = run_r(task, x=x, y=y.T)
            grids = (
                peer_result[k].reshape(y.shape)[: len(means)] for k in ("predicted", "genetic")
            )
            scores.append([compute_accuracy(means, test, grid[test]) for grid in grids])
            times.append(peer_result["seconds"][0])
        best = np.mean(scores, axis=0).max()
        yield (
            f"{name}, accuracy on {len(tests)} folds",
            f"{np.mean(gxeflow_scores):.3f}",
            peer,
            f"{best:.3f}",
        )
        yield format_comparison(
            f"{name}, a fit with predictions", gxeflow_seconds, peer, np.mean(times)
        )


def fit_large_trial(lines=2000, environments=20, traits=10):
    """Runs in a separate process. Half of each trait's cells are observed."""
    rng = np.random.default_rng(0)
    trial = gxeflow.load(
        simulate={"lines": lines, "environments": environments, "missing_calls": 0}
    )
    x = Panel.from_trial(trial).standardise_dosages(Lines(rows=np.arange(lines)))[:, ::5]
    mixing = np.linalg.cholesky(0.5 + 0.5 * np.eye(traits))
    effects = rng.normal(size=(traits, 1, x.shape[1]))
    effects = effects + 0.8 * rng.normal(size=(traits, environments, x.shape[1]))
    truth = np.tensordot(mixing, effects @ x.T, 1) / np.sqrt(x.shape[1] * 1.64)
    records = truth + 1.5 * np.tensordot(mixing, rng.normal(size=truth.shape), 1)
    observed = rng.random(truth.shape) < 0.5
    simulated_traits = {
        f"t{t}": Trait(np.where(observed[t], records[t], np.nan), 1.0 * observed[t], *0 * truth[:2])
        for t in range(traits)
    }
    start_time = time.perf_counter()
    fit = gxeflow.fit(replace(trial, traits=simulated_traits), "t0", joint=True, **DEFAULT)
    fitted, table = time.perf_counter(), fit.rank().set_index("line")
    accuracy = table["genomic"].corr(pd.Series(truth[0].mean(axis=0), trial.lines))
    print(
        f"fit {fitted - start_time:.1f} s, list {time.perf_counter() - fitted:.1f} s,",
        f"{accuracy:.3f}",
    )


def generate_rows():
    for name, trial in load_trials():
        yield measure_gain(name, trial)
        yield from compare_with_peers(name, trial)
    yield measure_gain("soy_plots", gxeflow.load(source="soy_plots", secondary=["AvgCC", "RateCC"]))
    wall_seconds, _, peak_mb = measure_process(
        [sys.executable, BENCHMARK_DIRECTORY / "bench_traits.py"]
    )
    yield (
        "2,000 × 20 × 10 traits, to the list",
        f"{format_duration(wall_seconds)}, {peak_mb:,.0f} MB",
    )


if __name__ == "__main__":
    fit_large_trial()
