"""Each of a breeder's tasks with its defaults, through Python, the command line and the workflow.

Python and the workflow go from the files to the lists; the workflow also measures their accuracy.
The command starts from the saved selection, or else checks the files. LINE_COUNTS and TASKS in
the environment narrow the run, as in LINE_COUNTS=300 TASKS="hybrids|pedigree".
"""

import os
import re
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from bench_interfaces import COMMAND, SIZES, format_interface_times
from measure import BENCHMARK_DIRECTORY, measure_process, measure_seconds, measure_workflow

import gxeflow
from gxeflow.config.resolve import resolve_dataset
from gxeflow.data.sources.simulate import simulate

sys.path.append(str(BENCHMARK_DIRECTORY.parent))
from breeding import simulate_hybrid_trial
from liabilities import simulate_disease
from programmes import simulate_programme

ENVIRONMENT_COUNT, MARKER_COUNT, YEAR_COUNT = 8, 2600, 5
TARGETS_AND_LIMITS = {
    "targets": {"a": ["E1", "E2"], "b": ["E3"]},
    "limits": {"height": {"max": 91}},
}
MODEL_PATH = "results/trial/selection.npz"


def list_tasks(directory, line_count):
    """Write the files, and yield each task's name, data set, other config keys and command."""

    def write_csv(name, table):
        table.to_csv(directory / f"{name}.csv", index=not isinstance(table.index, pd.RangeIndex))
        return str(directory / f"{name}.csv")

    def write_simulation(name, **keys):
        design = {"lines": line_count, "environments": ENVIRONMENT_COUNT, "markers": MARKER_COUNT}
        (directory / name).mkdir()
        simulate(resolve_dataset({"simulate": design | keys}).simulate, 1).write(directory / name)
        return {key: str(directory / name / f"{key}.csv") for key in ("phenotypes", "markers")}

    def build_predict_command(path):
        return ["predict", MODEL_PATH, path, "-o", "out.csv"]

    means, check = write_simulation("means"), ["check", "config.json"]
    table, rng = pd.read_csv(means["phenotypes"]), np.random.default_rng(0)
    deviations = table["yield"] - table.groupby("environment")["yield"].transform("mean")
    table["height"] = rng.normal(90 + 4 * deviations, 4)
    table["protein"] = rng.normal(12 - deviations, 1)
    means |= {"phenotypes": write_csv("traits", table), "traits": ["yield"]}
    predict = build_predict_command(means["markers"])
    yield "a list with large loci", means, {}, predict
    yield "plots to a list", write_simulation("plots", trend=0.6), {}, check
    yield "two secondary traits", means | {"secondary": ["height", "protein"]}, {}, predict
    joint = {"ranking": {"index": {"yield": 2, "protein": 1}, "joint": True}}
    yield "a joint index of two traits", means | {"traits": ["yield", "protein"]}, joint, predict
    yield "a crossing plan", means, {"crosses": True}, ["crosses", MODEL_PATH, "-o", "out.csv"]
    limits = {"ranking": TARGETS_AND_LIMITS}
    yield "two targets and a limit", means | {"traits": ["yield", "height"]}, limits, predict

    calls = pd.read_csv(means["markers"], index_col=0)
    panels = [write_csv("dense", calls.iloc[::2]), write_csv("sparse", calls.iloc[1::2, ::4])]
    yield "two marker panels", means | {"markers": panels}, {}, predict

    disease = simulate_disease("percent", 0, line_count, ENVIRONMENT_COUNT)
    files = {"phenotypes": write_csv("disease", disease.records), "traits": ["disease"]}
    files["markers"] = write_csv("disease_markers", disease.markers)
    yield "a percentage", files, {}, build_predict_command(files["markers"])

    programme = simulate_programme(0, YEAR_COUNT, line_count // YEAR_COUNT, ENVIRONMENT_COUNT)
    years = programme.records.groupby("year")
    files = {
        "phenotypes": [write_csv(year, rows.reset_index(drop=True)) for year, rows in years],
        "markers": write_csv("programme_markers", programme.markers),
    }
    yield "five years' files", files, {}, build_predict_command(files["markers"])
    files = files | {
        "markers": write_csv("some_markers", programme.markers.iloc[::2]),
        "pedigree": write_csv("pedigree", programme.pedigree),
    }
    yield "five years, half by pedigree", files, {}, check

    side = round(np.sqrt(line_count))
    keys = simulate_hybrid_trial(0, (4 * side, side), line_count, MARKER_COUNT // 25 * 30)[0]
    files = {"phenotypes": write_csv("hybrids", keys["phenotypes"]), "columns": keys["columns"]}
    yield "hybrids without markers", files, {}, check
    parents = write_csv("new_parents", keys["markers"].iloc[:5].rename("new{}".format))
    files = files | {"markers": write_csv("parents", keys["markers"])}
    yield "hybrids and GCA", files, {}, build_predict_command(parents)


def select_from_files(dataset, config):
    return gxeflow.select_lines(gxeflow.load(**dataset), **config)


def generate_rows():
    select_from_files({"simulate": SIZES["small"]}, {"crosses": True})  # warms up the imports
    for line_count in map(int, os.environ.get("LINE_COUNTS", "300 3000").split()):
        with tempfile.TemporaryDirectory() as name:
            for task, dataset, config, command in list_tasks(Path(name), line_count):
                if not re.search(os.environ.get("TASKS", ""), task):
                    continue
                python_seconds = measure_seconds(partial(select_from_files, dataset, config), 1)
                with tempfile.TemporaryDirectory() as study:
                    study_config = config | {"datasets": {"trial": dataset}}
                    workflow_seconds = measure_workflow(study_config, study, "lists")[0]
                    command_seconds = measure_process([*COMMAND, *command], cwd=study)[0]
                times = python_seconds, command_seconds, workflow_seconds
                yield f"{line_count:,} lines: {task}", format_interface_times(times)
