"""Every model, structure, reader and stage, through Python, the command line and the workflow.

SIZES in the environment narrows the run, as in SIZES="small papers".
"""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from bench_kernels import draw_cv2_masks, list_cells, predict_holdout
from measure import (
    BENCHMARK_DIRECTORY,
    format_duration,
    measure_fit_job,
    measure_process,
    measure_seconds,
    measure_workflow,
)

import gxeflow
from gxeflow.config.registry import get_registered_models
from gxeflow.config.resolve import resolve_dataset
from gxeflow.data.sources.simulate import simulate

sys.path.append(str(BENCHMARK_DIRECTORY.parent))
import writers

SIZES = {
    "small": {"lines": 60, "environments": 4, "markers": 200},
    "papers": {"lines": 600, "environments": 4, "markers": 1300},
    "tenfold": {"lines": 3000, "environments": 8, "markers": 2600},
}
# Fixed amounts of work, so that sizes compare. The other suites time the default searches.
SAMPLER = {"iterations": 600, "burn_in": 200}
NETWORK = {
    "layers": 1,
    "units": 30,
    "dropout": 0,
    "rate": 0.001,
    "batch": 56,
    "epochs": 2,
    "inner_folds": 1,
}
SETTINGS = {name: {} for name in ("gblup", "gk", "ak")}
SETTINGS |= dict.fromkeys(("brr", "bayesa", "bayesb"), SAMPLER)
SETTINGS |= {"mlp": NETWORK | {"layers": 2}, "ann": NETWORK, "cnn": NETWORK | {"filters": 4}}
READERS = {
    "CSV": "whole.tsv",
    "VCF": "calls.vcf.gz",
    "PLINK": "calls.bed",
    "HapMap": "calls.hmp.txt",
    "DArT": "two_rows.csv",
    "RDS": "calls.rds",
    "workbook": "calls.xlsx",
}
COMMAND = [sys.executable, "-m", "gxeflow"]


def write_trial(directory, design):
    design = resolve_dataset({"simulate": design}).simulate
    simulation = simulate(design, seed=1)
    simulation.write(directory)
    names = pd.Index([f"E{e + 1}" for e in range(design.environments)], name="environment")
    pd.DataFrame(np.random.default_rng(0).normal(size=(len(names), 3)), names, list("abc")).to_csv(
        directory / "covariates.csv"
    )
    files = {
        name: str(directory / f"{name}.csv") for name in ("phenotypes", "markers", "covariates")
    }
    return files, simulation.markers.set_index("marker").iloc[:, 2:].T.rename_axis("line").astype(
        float
    )


def measure_readers(directory, files, calls):
    for label, name in READERS.items():
        if label == "workbook" and calls.size > 10**6:
            continue  # unrealistically large for a workbook
        writers.FORMATS[name](directory / name, calls)
        dataset = files | {"markers": str(directory / name)}
        config = {"output": f"read{label}", "datasets": {"trial": dataset}}
        python_seconds = measure_seconds(lambda dataset=dataset: gxeflow.load(**dataset), 1)
        workflow_seconds = measure_workflow(config, directory, "up_to_qc")[0]
        yield (
            f"{label} and QC",
            python_seconds,
            measure_process([*COMMAND, "check", "config.json"], cwd=directory)[0],
            workflow_seconds,
        )


def measure_fits(directory, files):
    trial = gxeflow.load(**files)
    table = list_cells(trial, draw_cv2_masks(trial)[0])
    config = {"datasets": {"trial": files}, "models": list(SETTINGS), "settings": SETTINGS}
    yield (
        "kernels, shared by all fits",
        None,
        None,
        measure_workflow(config, directory, "up_to_kernels", "results/work/accepted")[0],
    )
    for model, settings in SETTINGS.items():
        workflow_seconds = measure_workflow(
            config, directory, f"results/fits/trial/yield/cv2/1/{model}.json"
        )[0]
        job_seconds = measure_fit_job(
            directory, "trial", model, model if model in ("gk", "ak") else "gblup"
        )[0]
        for structure in get_registered_models()[model]["structures"]:
            if structure == "seasons":
                continue  # needs years; the suite `features` times it
            keys = settings | {"model": model, "structure": structure}
            python_seconds = measure_seconds(
                lambda keys=keys: predict_holdout(trial, table, **keys), 1
            )
            yield (
                f"`{model}` `{structure}`",
                python_seconds,
                *((job_seconds, workflow_seconds) if structure == "gxe" else (None, None)),
            )


def measure_ranking(directory, files):
    trial = gxeflow.load(**files)
    config = {"datasets": {"trial": files}, "models": ["gblup"], "schemes": {"cv2": {"folds": 2}}}
    python_seconds = measure_seconds(
        lambda: gxeflow.fit(replace(trial), model="ak", structure="auto").rank(), 1
    )
    yield (
        "the list, with its fit",
        python_seconds,
        None,
        measure_workflow(config, directory, "lists")[0],
    )
    model = directory / "results/trial/yield/model.npz"
    python_seconds = measure_seconds(lambda: gxeflow.predict(model, files["markers"]), 1)
    command = measure_process(
        [*COMMAND, "predict", model, files["markers"], "-o", "list.csv"], cwd=directory
    )
    yield "a list from the saved model", python_seconds, command[0], None


def format_interface_times(times):
    """Format `times` as Python / command line / workflow."""
    return " / ".join(format_duration(time) if time else "–" for time in times)


def generate_rows():
    for size in os.environ.get("SIZES", " ".join(SIZES)).split():
        with tempfile.TemporaryDirectory() as name:
            directory = Path(name)
            files, calls = write_trial(directory, SIZES[size])
            for part in (
                measure_readers(directory, files, calls),
                measure_fits(directory, files),
                measure_ranking(directory, files),
            ):
                for task, *times in part:
                    yield f"{size}: {task}", format_interface_times(times)
