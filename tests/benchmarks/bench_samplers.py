"""The Gibbs samplers on wheat599 under CV2, 1,500 sweeps, against BGLR and JanusX."""

import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from bench_kernels import (
    DATASET,
    draw_cv2_masks,
    list_cells,
    predict_holdout,
    select_first_environment,
    standardise_markers,
)
from measure import (
    PEERS,
    format_comparison,
    format_duration,
    measure_best_times,
    measure_process,
    measure_seconds,
    run_r,
)

import gxeflow

BGLR_NAMES = {"bayesa": "BayesA", "bayesb": "BayesB", "brr": "BRR"}
JANUSX = """
import statistics, sys, timeit, numpy as np, janusx.pyBLUP.bayes as bayes
data = dict(np.load(sys.argv[1]))
fit = lambda: getattr(bayes, sys.argv[2])(data["y"], data["x"], n_iter=1500, burnin=500, seed=1)
print(statistics.median(timeit.repeat(fit, number=1, repeat=9)))
"""


def compare_with_bglr(trial, test, model, repeats):
    """Return gxeflow's seconds and BGLR's results, after asserting that their predictions agree."""
    table, y = list_cells(trial, test), trial.traits["yield"].means
    predict_holdout(trial, table, model=model, iterations=20, burn_in=0)  # compiles
    predicted = []

    def fit_and_predict():
        predicted[:] = predict_holdout(replace(trial), table, model=model, iterations=1500)

    gxeflow_seconds = measure_seconds(fit_and_predict, repeats)
    means = y.mean(axis=1, keepdims=True)
    training = np.where(test, np.nan, y - means)
    peer = run_r("markers", BGLR_NAMES[model], x=standardise_markers(trial), y=training.T)
    deviations = predicted - np.broadcast_to(means, y.shape)[test]
    assert np.corrcoef(deviations, peer["predicted"][test.ravel()])[0, 1] > 0.97
    return gxeflow_seconds, peer


def time_janusx(trial, test, model):
    with tempfile.TemporaryDirectory() as directory:
        x, y = standardise_markers(trial)[~test[0]], trial.traits["yield"].means[~test]
        np.savez(Path(directory, "data.npz"), x=np.ascontiguousarray(x.T), y=y)
        command = [
            PEERS / "janusx/bin/python",
            "-c",
            JANUSX,
            f"{directory}/data.npz",
            BGLR_NAMES[model],
        ]
        return float(subprocess.check_output(command))


def measure_compilation():
    code = (
        "import gxeflow; trial = gxeflow.load(simulate={'lines': 30, 'markers': 50});"
        "gxeflow.fit(trial, model='bayesb', iterations=20, burn_in=0)"
    )
    with tempfile.TemporaryDirectory() as directory:
        environment = os.environ | {"XDG_CACHE_HOME": directory}
        cold, warm = (
            measure_process([sys.executable, "-c", code], env=environment)[0] for _ in range(2)
        )
    return cold - warm


def generate_rows():
    trial = gxeflow.load(**DATASET)
    test, single = draw_cv2_masks(trial)[0], select_first_environment(trial)
    for model in ("bayesa", "bayesb"):

        def measure_times(model=model):
            gxeflow_seconds, peer = compare_with_bglr(single, test[:1], model, repeats=9)
            return gxeflow_seconds, peer["seconds"][0], time_janusx(single, test[:1], model)

        gxeflow_seconds, *peers = measure_best_times(measure_times, 5)
        for name, peer_seconds in zip(("BGLR", "JanusX"), peers, strict=True):
            yield format_comparison(f"`{model}` `single`", gxeflow_seconds, name, peer_seconds)
    for model in BGLR_NAMES:
        gxeflow_seconds, peer = compare_with_bglr(trial, test, model, repeats=5)
        yield format_comparison(f"`{model}` `gxe`", gxeflow_seconds, "BGLR", peer["seconds"][0])
    yield "compilation, once per machine", format_duration(measure_compilation())
