"""The cost of the default `mlp` search, and what halving loses, on wheat599 `gxe` under CV2."""

import tempfile

import numpy as np
from bench_kernels import DATASET, draw_cv2_masks, list_cells, predict_holdout
from bench_networks import compute_yield_accuracy
from bench_steps import DEEP, build_cell_inputs, pin_to_one_core, run_keras
from measure import format_duration, measure_workflow

import gxeflow

SMALL_GRID = {"layers": [1, 2], "units": [40, 80], "dropout": [0, 0.1, 0.35], "inner_folds": 3}


def estimate_published_seconds(trial):
    """120 points × 5 folds × 1,000 epochs, from Keras's step times at the grid's corners."""
    corners = [
        DEEP | {"layers": layers, "units": units} for layers in (1, 4) for units in (80, 240, 400)
    ]
    y = trial.traits["yield"].means.ravel().astype(np.float32)
    steps = np.ceil(y.size * 0.8 * 0.8 / DEEP["batch"])
    return np.mean(run_keras(corners, x=build_cell_inputs(trial), y=y)) * steps * 1000 * 5 * 120


def generate_rows():
    pin_to_one_core()
    trial = gxeflow.load(**DATASET)
    with tempfile.TemporaryDirectory() as directory:
        config = {"datasets": {"wheat": DATASET}, "models": ["mlp"]}
        wall_seconds, _, peak_mb = measure_workflow(
            config, directory, "results/fits/wheat/yield/cv2/1/mlp.json"
        )
    published = estimate_published_seconds(trial)
    gxeflow_cell = f"{format_duration(wall_seconds)}, {peak_mb:,.0f} MB"
    keras_cell = f"{published / 3600:.0f} h, computed"
    yield (
        "`mlp`, default search of one partition",
        gxeflow_cell,
        "Keras, as published",
        keras_cell,
        f"{published / wall_seconds:.0f}",
    )

    def format_mean_accuracy(**settings):
        fits = [
            (test, predict_holdout(trial, list_cells(trial, test), model="mlp", **settings))
            for test in draw_cv2_masks(trial)
        ]
        return f"{np.mean([compute_yield_accuracy(trial, *fit) for fit in fits]):.3f}"

    exhaustive = format_mean_accuracy(**SMALL_GRID, search="exhaustive", early_stopping=True)
    yield (
        "`mlp`, accuracy of halving on 12 points",
        format_mean_accuracy(**SMALL_GRID),
        "exhaustive",
        exhaustive,
    )
