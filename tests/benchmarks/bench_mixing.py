"""Effective samples in 1,000 sweeps on wheat599, against BGLR's: means over five seeds."""

import numpy as np
from bench_kernels import (
    DATASET,
    draw_cv2_masks,
    list_cells,
    select_first_environment,
    standardise_markers,
)
from bench_samplers import BGLR_NAMES
from measure import run_r

import gxeflow
from gxeflow.models.bayes.convergence import compute_rhat_and_ess
from gxeflow.models.bayes.sampling import MONITORED_CELL_COUNT


def generate_rows():
    full_trial = gxeflow.load(**DATASET)
    for structure, trial in {
        "single": select_first_environment(full_trial),
        "gxe": full_trial,
    }.items():
        test = draw_cv2_masks(full_trial)[0][: len(trial.environments)]
        training = np.flatnonzero(~test)
        traced_cells = training[np.linspace(0, len(training) - 1, MONITORED_CELL_COUNT).astype(int)]
        y = np.where(test, np.nan, trial.traits["yield"].means).T
        for model, name in BGLR_NAMES.items():
            gxeflow_ess, bglr_ess = [], []
            for seed in range(5):
                fit = gxeflow.fit(
                    trial, model=model, holdout=list_cells(trial, test), iterations=1500, seed=seed
                )
                gxeflow_ess.append(fit.details.loc[0, ["ess_error", "ess"]].to_numpy(float))
                peer = run_r(
                    "markers",
                    name,
                    seed,
                    "w",
                    x=standardise_markers(trial),
                    y=y,
                    w=traced_cells[:, None] * 1.0,
                )
                _, ess = compute_rhat_and_ess(peer["traces"].reshape(-1, 1000).T[None])
                bglr_ess.append([ess[0], ess[1:].min()])
            quantities = ("error variance", "slowest of 40 predictions")
            for quantity, a, b in zip(
                quantities, np.mean(gxeflow_ess, 0), np.mean(bglr_ess, 0), strict=True
            ):
                yield (
                    f"`{model}` `{structure}`, {quantity}",
                    f"{a:.0f}",
                    "BGLR",
                    f"{b:.0f}",
                    f"{a / b:.1f}",
                )
