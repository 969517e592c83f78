"""The analysis of plots against SpATS, and at the largest sizes."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import (
    ROOT,
    format_comparison,
    format_duration,
    has_r_package,
    measure_process,
    measure_seconds,
    run_r,
)

import gxeflow

sys.path.append(str(ROOT / "tests"))
from fields import assign_coordinates, simulate_soil


def simulate_field(plot_count, rng):
    """A fifth of the plots repeat a line. The column `truth` is the line's value."""
    lines = rng.permutation(np.arange(plot_count) % (plot_count * 4 // 5))
    table = assign_coordinates(pd.DataFrame({"line": lines}), int(np.sqrt(plot_count * 0.75)))
    truth = rng.normal(size=plot_count)[lines]
    trend = simulate_soil(table.pop("north"), table.pop("east"), rng)
    return table.assign(truth=truth, **{"yield": 20 + truth + trend + rng.normal(size=plot_count)})


def compare_with_spats(plot_count):
    table = simulate_field(plot_count, np.random.default_rng(plot_count))

    def load_trial():
        return gxeflow.load(phenotypes=table, traits=["yield"], columns={"line": "line"})

    def format_accuracy(lines, adjusted):
        means = pd.Series(np.asarray(adjusted)).groupby(np.asarray(lines, int)).mean()
        return f"{means.corr(table.groupby('line')['truth'].mean()):.3f}"

    adjusted_plots, task = load_trial().plots, f"a field of {plot_count:,} plots"
    if not has_r_package("SpATS"):
        yield task, format_duration(measure_seconds(load_trial))
        return
    peer = run_r(
        "spats", x=table[["line", "row", "col"]].to_numpy(float), y=table[["yield"]].to_numpy()
    )
    yield format_comparison(
        f"{task}, read, cleaned and adjusted",
        measure_seconds(load_trial),
        "SpATS",
        peer["seconds"][0],
    )
    accuracies = (
        format_accuracy(adjusted_plots["line"], adjusted_plots["adjusted"]),
        format_accuracy(table["line"], peer["adjusted"]),
    )
    yield f"{task}, accuracy of the adjusted means", accuracies[0], "SpATS", accuracies[1]


def measure_large_trial(field_count, plot_count, environment_count):
    rng = np.random.default_rng(0)
    table = pd.concat(
        simulate_field(plot_count, rng).assign(field=f, environment=f"E{f % environment_count}")
        for f in range(field_count)
    )
    table["line"] += table["field"] // environment_count % 50 * plot_count * (table["line"] > 5)
    with tempfile.TemporaryDirectory() as directory:
        table.drop(columns="truth").to_csv(path := Path(directory, "plots.csv"), index=False)
        script = "import gxeflow, sys; gxeflow.load(phenotypes=sys.argv[1])"
        wall_seconds, _, peak_mb = measure_process([sys.executable, "-c", script, path])
    task = f"{field_count} × {plot_count:,} plots in {environment_count} environments"
    return task, f"{format_duration(wall_seconds)}, {peak_mb:,.0f} MB"


def generate_rows():
    for plot_count in 300, 1600:
        yield from compare_with_spats(plot_count)
    for size in (1, 10_000, 1), (200, 500, 200), (200, 500, 1):
        yield measure_large_trial(*size)
