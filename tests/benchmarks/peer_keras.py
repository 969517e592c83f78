"""Keras's side of the benchmarks, run in its own environment: `peer_keras.py DIRECTORY`.

The directory has data.npz (x, y, and the masks train, validation and test) and tasks.json.
"""

import json
import statistics
import sys
import timeit
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)


def build_model(task, inputs):
    layers = [keras.Input((inputs,))]
    if "filters" in task:
        layers.append(keras.layers.Reshape((inputs, 1)))
        for _ in range(3):
            layers += [
                keras.layers.Conv1D(task["filters"], 3, activation="relu"),
                keras.layers.MaxPool1D(),
            ]
        layers.append(keras.layers.Flatten())
    for _ in range(task["layers"]):
        layers += [keras.layers.Dense(task["units"], "relu"), keras.layers.Dropout(task["dropout"])]
    model = keras.Sequential([*layers, keras.layers.Dense(1)])
    optimiser = {"adam": keras.optimizers.Adam, "rmsprop": keras.optimizers.RMSprop}[
        task["optimiser"]
    ]
    model.compile(optimiser(task["rate"]), "mse", steps_per_execution=32)
    return model


def measure_step_seconds(task, x, y):
    """From the epochs after the first, on batches already in memory."""
    model, steps = build_model(task, x.shape[1]), 32 if "filters" in task else 320
    rows = np.arange(steps * task["batch"]) % len(x)
    data = tf.data.Dataset.from_tensor_slices((x[rows], y[rows])).batch(task["batch"]).cache()
    epoch_end_times = []
    timer = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: epoch_end_times.append(timeit.default_timer())
    )
    model.fit(
        data, epochs=2 if "filters" in task else 4, callbacks=[timer], shuffle=False, verbose=0
    )
    return statistics.median(np.diff(epoch_end_times)) / steps


def fit_and_predict(task, x, y, train, validation, test):
    """Stop early on the validation records, then train afresh on all for that many epochs."""
    keras.utils.set_random_seed(task["seed"])
    options, inner = {"batch_size": task["batch"], "verbose": 0}, train & ~validation
    history = build_model(task, x.shape[1]).fit(
        x[inner],
        y[inner],
        validation_data=(x[validation], y[validation]),
        epochs=1000,
        callbacks=[keras.callbacks.EarlyStopping(patience=task["patience"])],
        **options,
    )
    model = build_model(task, x.shape[1])
    model.fit(x[train], y[train], epochs=int(np.argmin(history.history["val_loss"])) + 1, **options)
    return model.predict(x[test], verbose=0).ravel().tolist()


directory = Path(sys.argv[1])
data = dict(np.load(directory / "data.npz"))
run = fit_and_predict if "test" in data else measure_step_seconds
results = [run(task, **data) for task in json.loads((directory / "tasks.json").read_text())]
(directory / "results.json").write_text(json.dumps(results))
