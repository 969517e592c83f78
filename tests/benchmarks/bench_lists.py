"""`gxeflow predict` on ever more candidates, with wheat599's default model."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from bench_kernels import DATASET
from measure import format_duration, measure_process

import gxeflow


def write_crosses(path, markers, count):
    """Lines that take each marker from one of two of the trial's lines."""
    rng = np.random.default_rng(0)
    first, second = markers.calls[rng.integers(len(markers.calls), size=(2, count))] // 2
    calls = np.where(rng.random(first.shape) < 0.5, first, second)
    names = pd.Index([f"C{i}" for i in range(count)], name="line")
    pd.DataFrame(calls, names, markers.names).to_csv(path)


def generate_rows():
    trial = gxeflow.load(**DATASET)
    with tempfile.TemporaryDirectory() as directory:
        gxeflow.fit(trial, model="ak", structure="auto").save(Path(directory, "model.npz"))
        for count in 12_500, 25_000, 50_000:
            write_crosses(Path(directory, "new.csv"), trial.markers, count)
            command = [sys.executable, "-m", "gxeflow", "predict", "model.npz", "new.csv"]
            wall_seconds, _, peak_mb = measure_process(
                [*command, "--output", "list.csv"], cwd=directory
            )
            yield (
                f"`gxeflow predict`, {count:,} candidates",
                f"{format_duration(wall_seconds)}, {peak_mb:,.0f} MB",
            )
