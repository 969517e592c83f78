"""Intervals and reliabilities against the truth, in trials drawn from the model being fitted."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gxeflow
from helpers import draw_trial
from replicates import COVERAGE_SD, RELIABILITY_BIAS_SD

CASES = [
    ("gblup", "gxe"),
    ("ak", "gxe"),
    ("gblup", "unstructured"),
    ("ak", "unstructured"),
    ("ak", "auto"),
]
KERNELS = {"gblup": ("gblup", 0), "ak": ("ak", 3)}


def draw_covariances(model, structure, rng):
    """Heritability is about a half. Under a free GBLUP, residuals correlate too."""
    if structure == "gxe":
        return 0.3 + 0.2 * np.eye(4), 0.5 * np.eye(4)
    roots = [rng.normal(size=(4, rank)) + 0.75 * rng.normal(size=rank) for rank in (6, 10)]
    genetic, residual = (root @ root.T / root.shape[1] / 3 for root in roots)
    return genetic, residual if model == "gblup" else np.diag(np.diag(residual))


def add_line_effects(trial, truth, rng):
    """Add line effects that all environments share and the markers do not explain."""
    line_effects = rng.uniform(0, 0.5) * rng.normal(size=truth.shape[1])
    trait = trial.traits["yield"]
    line_effects -= line_effects.mean()
    return replace(
        trial, traits={"yield": replace(trait, means=trait.means + line_effects)}
    ), truth + line_effects


def measure_calibration(cases, trial_count, lines=300):
    """By status: coverage, mean reliability, and squared accuracy within a trial."""
    panels = [
        gxeflow.load(simulate={"lines": lines, "markers": 500, "missing_calls": 0}, seed=seed)
        for seed in range(1000, 1005)
    ]
    rows = []
    for index in range(trial_count):
        (model, structure), rng = cases[index % len(cases)], np.random.default_rng(1000 + index)
        trial, truth = draw_trial(
            panels[rng.integers(5)], *draw_covariances(model, structure, rng), KERNELS[model], rng
        )
        if model == "ak" and structure != "gxe":
            trial, truth = add_line_effects(trial, truth, rng)
        table = gxeflow.fit(trial, model=model, structure=structure).rank()
        table = table.set_index("line").loc[list(trial.lines)].assign(truth=truth.mean(axis=0))
        table["covered"] = (
            table["genomic"] - table["genomic"].mean() - table["truth"]
        ).abs() < 1.96 * table["sd"]
        for status, part in table.groupby("status"):
            accuracy = part["genomic"].corr(part["truth"])
            rows.append((status, part["covered"].mean(), part["reliability"].mean(), accuracy**2))
    columns = ["status", "coverage", "reliability", "squared_accuracy"]
    return pd.DataFrame(rows, columns=columns).groupby("status").mean()


def assert_calibrated(cases, replicates):
    table = measure_calibration(cases, replicates.count)
    print(table.round(3))
    margin = replicates.compute_margin(COVERAGE_SD)
    assert table["coverage"].between(0.93 - margin, 0.97 + margin).all()
    margin = replicates.compute_margin(RELIABILITY_BIAS_SD)
    assert ((table["reliability"] - table["squared_accuracy"]).abs() < 0.05 + margin).all()


def test_pooled_over_models(get_replicates):
    assert_calibrated(CASES, get_replicates(100))


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids="-".join)
def test_each_model_separately(get_replicates, case):
    assert_calibrated([case], get_replicates(100))
