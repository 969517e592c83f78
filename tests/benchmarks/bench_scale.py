"""Programme scale: soynam with a fifth of its cells held out, and a sparse simulated programme.

Each part runs in a separate process, so that its peak memory is known.
"""

import json
import pickle
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import to_bed
from bench_accuracy import compute_accuracy
from bench_kernels import list_cells, standardise_markers
from measure import format_duration, has_r_package, measure_process, measure_workflow, run_r

import gxeflow
from gxeflow.kernels.panel import Panel
from gxeflow.models.mixed.solvers import dispatch as routing
from gxeflow.trial import Trait

SPARSE = {
    "lines": 10_000,
    "environments": 100,
    "markers": 2000,
    "families": 200,
    "missing_cells": 0.97,
}


def draw_test_mask(trial, seed):
    (trait,) = trial.traits.values()
    observed = trait.observed
    return observed & (np.random.default_rng(seed).random(observed.shape) < 0.2)


def time_fit(trial, seed, with_list=False, **settings):
    """With `with_list`, the second time is that of the list, and not of the held-out cells."""
    test, (trait,) = draw_test_mask(trial, seed), trial.traits.values()
    fit_model = gxeflow.fit  # imports the models, as the peer's package is loaded untimed
    table, start_time = list_cells(trial, test), time.perf_counter()
    fit = fit_model(trial, holdout=table, **settings)
    fitted = time.perf_counter()
    result = fit.rank() if with_list else fit.predict(cells=table)
    times = fitted - start_time, time.perf_counter() - fitted
    predicted = (fit.predict(cells=table) if with_list else result)["predicted"]
    return *times, compute_accuracy(trait.means, test, predicted)


def measure_in_subprocess(trial, seed=0, **settings):
    """Seconds to fit from markers, seconds to predict with SDs, accuracy, and peak MB."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "task").write_bytes(pickle.dumps((trial, seed, settings)))
        peak_mb = measure_process([sys.executable, __file__], cwd=directory)[2]
        return *json.loads(Path(directory, "result").read_text()), peak_mb


def format_measurement(fit_seconds, predict_seconds, score, peak_mb):
    times = f"{format_duration(fit_seconds)} + {format_duration(predict_seconds)}"
    return f"{times}, {peak_mb:,.0f} MB, accuracy {score:.4f}"


def compare_solvers(trial):
    """Compare the direct and iterative solvers, on few enough lines for the direct one."""
    rows = np.arange(1000)
    part = replace(
        trial,
        lines=tuple(np.array(trial.lines)[rows].tolist()),
        traits={
            "yield": Trait(
                *(array[:, rows] for array in list(vars(trial.traits["yield"]).values())[:4])
            )
        },
        markers=None,
        line_table=None,
        all_lines=None,
        kinship=Panel.from_trial(trial).relationship[np.ix_(rows, rows)],
    )
    table = list_cells(part, draw_test_mask(part, 0))
    tables = []
    original_limit = routing.MAX_DIRECT_OPERATIONS
    for routing.MAX_DIRECT_OPERATIONS in np.inf, 0:
        tables.append(gxeflow.fit(part, holdout=table).predict(cells=table))
    routing.MAX_DIRECT_OPERATIONS = original_limit
    direct, iterative = (
        t["predicted"] - t.groupby("environment")["predicted"].transform("mean") for t in tables
    )
    ratios = tables[1]["sd"] / tables[0]["sd"]
    return direct.corr(iterative), *ratios.quantile([0.01, 0.5, 0.99])


def compare_with_mrr(name):
    """The default from markers to its finished list, beside bWGR's fit if that is installed."""
    trial = gxeflow.load(source="soynam", traits=[name])
    records, test = trial.traits[name].means, draw_test_mask(trial, 0)
    results = measure_in_subprocess(trial, with_list=True, model="ak", structure="auto")
    row = f"soynam {name}, the default's fit + list", format_measurement(*results)
    if not has_r_package("bWGR"):
        return row
    peer = run_r("mrr", x=standardise_markers(trial), y=np.where(test, np.nan, records).T)
    accuracy = compute_accuracy(records, test, peer["predicted"].reshape(records.shape)[test])
    seconds = peer["seconds"][0]
    figure = f"{format_duration(seconds)}, accuracy {accuracy:.3f}"
    return *row, "bWGR `mrr`", figure, f"{seconds / sum(results[:2]):.1f}"


def measure_scaling():
    """Measure sparse environments, and one small trial at ten times each of its dimensions."""
    for count in 50, 150, 1000:
        sparse_design = {
            "lines": 100,
            "environments": count,
            "markers": 1000,
            "missing_cells": 0.97,
        }
        trial = gxeflow.load(simulate=sparse_design)
        default, gxe_result = (
            measure_in_subprocess(trial, model="ak", structure=name) for name in ("auto", "gxe")
        )
        task = f"100 lines in {count:,} environments, 3% of cells, `ak` `auto`"
        figure = f"{format_duration(default[0])}, {default[3]:,.0f} MB"
        yield (
            task,
            figure,
            "our `gxe`",
            format_duration(gxe_result[0]),
            f"{gxe_result[0] / default[0]:.2f}",
        )
    small = {"lines": 500, "environments": 5, "markers": 2000}
    for name in None, *small:
        design = small | ({name: 10 * small[name]} if name else {})
        result = measure_in_subprocess(gxeflow.load(simulate=design), model="ak", structure="auto")
        yield (
            " × ".join(f"{size:,}" for size in design.values()) + ", `ak` `auto`",
            format_measurement(*result),
        )


def measure_many_untested():
    """The whole workflow, where nine lines in ten have calls and no records."""
    rng, (lines, markers) = np.random.default_rng(0), (30_000, 5000)
    founders = 2 * (rng.random((60, markers)) < rng.uniform(0.1, 0.9, markers)).astype(np.int8)
    crosses, calls = rng.integers(60, size=(300, 2)), np.empty((lines, markers), np.int8)
    for line in range(lines):
        from_first = (np.cumsum(rng.random(markers) < 0.005) + rng.integers(2)) % 2
        calls[line] = np.where(from_first, *founders[crosses[line % 300]])
    names, genetic = [f"L{i}" for i in range(lines)], calls[:, ::25] @ rng.normal(size=200)
    plots = [
        (names[i], f"E{e}", genetic[i] / genetic.std() + 1.3 * rng.normal())
        for i in rng.choice(lines, 3000, replace=False)
        for e in range(4)
    ]
    with tempfile.TemporaryDirectory() as directory:
        to_bed(Path(directory, "calls.bed"), calls, properties={"iid": names})
        table = pd.DataFrame(plots, columns=["line", "environment", "yield"])
        table.to_csv(Path(directory, "yield.csv"), index=False)
        files = {"phenotypes": "yield.csv", "markers": "calls.bed"}
        wall_seconds, _, peak_mb = measure_workflow(
            {"datasets": {"many": files}}, directory, "lists"
        )
    return f"{format_duration(wall_seconds)}, {peak_mb:,.0f} MB"


def generate_rows():
    trial = gxeflow.load(source="soynam")
    yield from map(compare_with_mrr, ("yield", "protein", "oil"))
    for model in "gblup", "ak":
        yield (
            f"soynam, `{model}` `gxe`",
            format_measurement(*measure_in_subprocess(trial, model=model)),
        )
    yield from measure_scaling()
    yield "30,000 × 4 × 5,000, 3,000 with records, files to list", measure_many_untested()
    correlation, low, median, high = compare_solvers(trial)
    agreement = f"r = {correlation:.5f}; SDs × {median:.3f} ({low:.3f} to {high:.3f})"
    yield "1,000 soynam lines, iterative against direct", agreement
    sparse = gxeflow.load(simulate=SPARSE)
    for model, structure in ("gblup", "gxe"), ("ak", "gxe"), ("ak", "auto"):
        result = measure_in_subprocess(sparse, model=model, structure=structure)
        yield f"10,000 × 100, 3% of cells, `{model}` `{structure}`", format_measurement(*result)


if __name__ == "__main__":
    trial, seed, settings = pickle.loads(Path("task").read_bytes())
    Path("result").write_text(json.dumps(time_fit(trial, seed, **settings)))
