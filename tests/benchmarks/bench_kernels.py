"""Kernel fits on wheat599 under CV2, against BGLR's RKHS and rrBLUP."""

from dataclasses import replace

import numpy as np
import pandas as pd
from measure import format_comparison, format_duration, measure_seconds, run_r

import gxeflow
from gxeflow.config.scheme import SchemeConfig
from gxeflow.kernels.equations import compute_marker_moments, standardise_calls
from gxeflow.partitions.random import draw_partitions
from gxeflow.trial import Trait

DATASET = {"source": "wheat599", "qc": {"min_maf": 0}}


def draw_cv2_masks(trial, repeats=1):
    design = SchemeConfig("cv2", folds=5, repeats=repeats)
    return list(draw_partitions(trial.traits["yield"].observed, design, seed=1).values())


def list_cells(trial, test):
    environments, lines = np.nonzero(test)
    return pd.DataFrame(
        {
            "line": np.array(trial.lines)[lines],
            "environment": np.array(trial.environments)[environments],
        }
    )


def standardise_markers(trial):
    return standardise_calls(trial.markers.calls, compute_marker_moments(trial.markers.calls))


def select_first_environment(trial):
    trait = Trait(*(array[:1] for array in list(vars(trial.traits["yield"]).values())[:4]))
    return replace(
        trial,
        environments=trial.environments[:1],
        traits={"yield": trait},
        environment_table=None,
        all_lines=None,
    )


def predict_holdout(trial, table, **settings):
    return gxeflow.fit(trial, holdout=table, **settings).predict(cells=table)["predicted"]


def generate_rows():
    trial = gxeflow.load(**DATASET)
    x, y, tests = standardise_markers(trial), trial.traits["yield"].means, draw_cv2_masks(trial, 10)

    # `replace` makes a copy of the trial with empty caches.
    table = list_cells(trial, tests[0])
    peer = run_r("rkhs", x=x, y=np.where(tests[0], np.nan, y).T)
    correlation = np.corrcoef(predict_holdout(trial, table), peer["predicted"][tests[0].ravel()])[
        0, 1
    ]
    assert correlation > 0.99, correlation
    cold = measure_seconds(lambda: predict_holdout(replace(trial), table), 15)
    yield format_comparison(
        "`gblup` `gxe`, one fit from markers", cold, "BGLR RKHS", peer["seconds"][0]
    )
    warm = measure_seconds(lambda: predict_holdout(trial, table), 15)
    yield format_comparison(
        "`gblup` `gxe`, each further partition", warm, "BGLR RKHS", peer["seconds"][0]
    )

    peer = run_r("multitrait", x=x, y=np.where(tests[0], np.nan, y).T)
    predictions = gxeflow.fit(trial, structure="unstructured", holdout=table).predict(cells=table)
    correlation = np.corrcoef(predictions["genomic"], peer["predicted"][tests[0].ravel()])[0, 1]
    assert correlation > 0.99, correlation
    for task, prepare in ("one fit from markers", replace), ("each further partition", lambda t: t):
        time = measure_seconds(
            lambda f=prepare: predict_holdout(f(trial), table, structure="unstructured"), 15
        )
        yield format_comparison(
            f"`gblup` `unstructured`, {task}", time, "BGLR Multitrait", peer["seconds"][0]
        )

    single = select_first_environment(trial)
    tables = [list_cells(single, test[:1]) for test in tests]

    def fit_all_partitions():
        fresh_trial = replace(single)
        return [predict_holdout(fresh_trial, table, structure="single") for table in tables]

    peer = run_r("rrblup", x=x, y=np.where([test[0] for test in tests], np.nan, y[0]).T)
    rrblup_predictions = peer["predicted"].reshape(len(tests), -1)[
        np.array([test[0] for test in tests])
    ]
    assert np.abs(np.concatenate(fit_all_partitions()) - rrblup_predictions).max() < 1e-4
    yield format_comparison(
        "`gblup` `single`, 50 fits from markers",
        measure_seconds(fit_all_partitions),
        "rrBLUP",
        peer["seconds"][0],
    )

    for model, structure in ("gk", "gxe"), ("ak", "gxe"), ("ak", "auto"):
        settings = {"model": model, "structure": structure}
        predict_holdout(trial, table, **settings)
        time = measure_seconds(lambda settings=settings: predict_holdout(trial, table, **settings))
        yield (
            f"`{model}` `{structure}` with its search, each further partition",
            format_duration(time),
        )
