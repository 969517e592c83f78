"""One training step on wheat599 under `gxe`, against Keras on TensorFlow, on one core."""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
from bench_kernels import DATASET, draw_cv2_masks
from measure import (
    BENCHMARK_DIRECTORY,
    PEERS,
    format_comparison,
    measure_best_times,
    measure_process,
    measure_seconds,
)

import gxeflow
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.models.neural.batches import Examples, arrange_batches
from gxeflow.models.neural.grid import GridPoint, build_network
from gxeflow.models.neural.inputs import build_basis, compute_features, pad_features
from gxeflow.models.neural.training import Run, Trainer

COMMON = {"layers": 1, "batch": 56, "dropout": 0.05, "rate": 0.001, "optimiser": "adam"}
DEEP = COMMON | {"dropout": 0.2, "optimiser": "rmsprop"}
POINTS = {
    "`ann`, 30 units": COMMON | {"units": 30},
    "`ann`, 90 units": COMMON | {"units": 90},
    "`ann`, 90 units, batch 28": COMMON | {"units": 90, "batch": 28},
    "`mlp`, 1 × 80 units": DEEP | {"units": 80},
    "`mlp`, 2 × 240 units": DEEP | {"layers": 2, "units": 240},
    "`mlp`, 4 × 400 units": DEEP | {"layers": 4, "units": 400},
    "`cnn`, 32 filters": COMMON | {"units": 33, "filters": 32},
    "`cnn`, 64 filters": COMMON | {"units": 57, "filters": 64},
}


def pin_to_one_core():
    """TensorFlow and XLA both keep helper threads, which would otherwise use a second core."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def build_root_features(trial, convolved=False):
    panel, lines = Panel.from_trial(trial), Lines(rows=np.arange(len(trial.lines)))
    return pad_features(compute_features(build_basis("root", panel, 0), panel, lines, convolved), 8)


def build_cell_inputs(trial, convolved=False):
    """The papers' input, a row per cell: indicators, the root, and the root in its block."""
    x, m = build_root_features(trial, convolved), len(trial.environments)
    blocks = [np.repeat(np.eye(m), len(x), axis=0), np.tile(x, (m, 1)), np.kron(np.eye(m), x)]
    return np.hstack(blocks).astype(np.float32)


def run_keras(tasks, **data):
    with tempfile.TemporaryDirectory() as directory:
        np.savez(Path(directory, "data.npz"), **data)
        Path(directory, "tasks.json").write_text(json.dumps(tasks))
        measure_process(
            [PEERS / "keras/bin/python", BENCHMARK_DIRECTORY / "peer_keras.py", directory]
        )
        return json.loads(Path(directory, "results.json").read_text())


def time_gxeflow_step(trial, point):
    import jax

    train = ~draw_cv2_masks(trial)[0]
    examples = Examples(
        build_root_features(trial), *np.float32([trial.traits["yield"].means * train, train])
    )
    run = Run(point["dropout"], point["rate"], train, 0)
    grid_point = GridPoint(**{name: point[name] for name in point.keys() - {"optimiser"}})
    trainer = Trainer(
        build_network(grid_point, examples, True),
        point["optimiser"],
        point["batch"],
        examples,
        [run],
    )

    def run_epoch():
        trainer.train_epoch()
        jax.block_until_ready(trainer.state)

    run_epoch()
    return (
        measure_seconds(run_epoch, 1 if "filters" in point else 15)
        / arrange_batches(train, trainer.slots)[2]
    )


def generate_rows():
    pin_to_one_core()
    trial = gxeflow.load(**DATASET)
    y = trial.traits["yield"].means.ravel().astype(np.float32)
    x = build_cell_inputs(trial)
    for name, point in POINTS.items():
        gxeflow_seconds, keras_seconds = measure_best_times(
            lambda point=point: (time_gxeflow_step(trial, point), *run_keras([point], x=x, y=y)), 3
        )
        yield format_comparison(f"{name}, one step", gxeflow_seconds, "Keras", keras_seconds)
