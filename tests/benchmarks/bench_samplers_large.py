"""The Gibbs samplers at Zhao and Sheng's size, 1,500 sweeps, against BGLR. It needs 10 GB."""

import tempfile
from dataclasses import replace

import numpy as np
from bench_kernels import draw_cv2_masks
from bench_samplers import BGLR_NAMES, compare_with_bglr
from measure import format_comparison, measure_fit_job, measure_workflow

import gxeflow

# More markers than needed, since some come out constant.
DATASET = {
    "simulate": {"lines": 693, "markers": 17_700, "families": 200, "missing_cells": 0},
    "qc": {"min_maf": 0},
}


def generate_rows():
    trial = gxeflow.load(**DATASET)
    trial = replace(trial, markers=trial.markers.select_calls(np.arange(693), np.arange(15_744)))
    for model in BGLR_NAMES:
        gxeflow_seconds, peer = compare_with_bglr(trial, draw_cv2_masks(trial)[0], model, repeats=3)
        yield format_comparison(f"`{model}` `gxe`", gxeflow_seconds, "BGLR", peer["seconds"][0])
        with tempfile.TemporaryDirectory() as directory:
            config = {
                "datasets": {"d": DATASET},
                "models": [model],
                "settings": {model: {"iterations": 1500}},
            }
            measure_workflow(config, directory, f"results/fits/d/yield/cv2/1/{model}.json")
            peak_mb = measure_fit_job(directory, "d", model)[2]
        yield (
            f"`{model}` `gxe`, peak memory of a job",
            f"{peak_mb:.0f} MB",
            "BGLR",
            f"{peer['peak']:,.0f} MB",
        )
