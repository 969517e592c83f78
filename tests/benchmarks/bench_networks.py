"""Accuracy of one design of each network on wheat599 `gxe` under CV2, against Keras and GBLUP."""

import bench_accuracy
import numpy as np
from bench_kernels import DATASET, draw_cv2_masks, list_cells, predict_holdout
from bench_steps import POINTS, build_cell_inputs, run_keras

import gxeflow

PARTITIONS = 5
DESIGNS = {
    "ann": (POINTS["`ann`, 90 units"], range(3)),
    "mlp": (POINTS["`mlp`, 2 × 240 units"], range(3)),
    "cnn": (POINTS["`cnn`, 32 filters"], range(1)),
}


def compute_yield_accuracy(trial, test, predicted):
    return bench_accuracy.compute_accuracy(trial.traits["yield"].means, test, predicted)


def generate_rows():
    trial = gxeflow.load(**DATASET)
    tests = draw_cv2_masks(trial)[:PARTITIONS]
    gblup = np.mean(
        [
            compute_yield_accuracy(trial, test, predict_holdout(trial, list_cells(trial, test)))
            for test in tests
        ]
    )
    for model, (point, seeds) in DESIGNS.items():
        gxeflow_scores, keras_scores = [], []
        x, patience_epochs = build_cell_inputs(trial, model == "cnn"), 10 if model == "cnn" else 6
        for number, test in enumerate(tests):
            y = np.where(test, np.nan, trial.traits["yield"].means)
            y = (y - np.nanmean(y, axis=1, keepdims=True)) / np.nanstd(y, axis=1, keepdims=True)
            validation = ~test & (np.random.default_rng(number).random(test.shape) < 0.2)
            masks = {"train": ~test.ravel(), "validation": validation.ravel(), "test": test.ravel()}
            settings = [
                point | {"seed": 10 * number + seed, "patience": patience_epochs} for seed in seeds
            ]
            for task, predicted in zip(
                settings, run_keras(settings, x=x, y=y.ravel(), **masks), strict=True
            ):
                keras_scores.append(compute_yield_accuracy(trial, test, predicted))
                predicted = predict_holdout(
                    trial, list_cells(trial, test), model=model, inner_folds=1, **task
                )
                gxeflow_scores.append(compute_yield_accuracy(trial, test, predicted))
        task = f"`{model}`, accuracy over {len(gxeflow_scores)} fits"
        yield task, f"{np.mean(gxeflow_scores):.3f}", "Keras", f"{np.mean(keras_scores):.3f}"
    yield "`gblup` on the same partitions", f"{gblup:.3f}"
