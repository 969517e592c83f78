"""gxeflow against R's results, which `peers.R` computed from the trial in this directory."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gxeflow
from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.models.mixed.solution import Solution
from gxeflow.models.mixed.solvers.grid import GridSolver
from model_states import predict_with_errors

REFERENCE_DIRECTORY = Path(__file__).parent
EXPECTED = pd.read_csv(REFERENCE_DIRECTORY / "r_predictions.csv")


@pytest.fixture(scope="module")
def trial():
    files = {name: REFERENCE_DIRECTORY / f"{name}.csv" for name in ("phenotypes", "markers")}
    return gxeflow.load(**files, qc={"min_maf": 0})


def test_single_gblup_equals_rrblup(trial):
    merged = gxeflow.fit(trial, structure="single").predict().merge(EXPECTED)
    assert len(merged) == len(EXPECTED)
    np.testing.assert_allclose(merged["predicted"], merged["rrblup"], rtol=0, atol=1e-4)


def test_gxe_gblup_equals_bglrs_rkhs_at_its_variances(trial):
    """On so few lines BGLR's priors pull its variances away from REML's, so they are given."""
    main, gxe, error = pd.read_csv(REFERENCE_DIRECTORY / "r_rkhs_variances.csv").iloc[0]
    kernel = Kernel(Panel.from_trial(trial), "gblup")
    genetic = (main + gxe * np.eye(3)) * np.diag(kernel.panel.relationship).mean()
    solution = Solution(
        GridSolver(trial.traits["yield"].build_records(), kernel), genetic, error * np.eye(3)
    )
    values, variances = predict_with_errors(
        solution, Lines(rows=np.arange(150)), np.eye(3), np.ones((3, 150), bool), means=True
    )
    np.testing.assert_allclose(values.ravel(), EXPECTED["rkhs"], atol=0.02)
    # BGLR's SDs also carry its uncertainty about the variances, so they agree on average only.
    assert np.sqrt(variances).mean() == pytest.approx(EXPECTED["rkhs_sd"].mean(), rel=0.02)


FEW_QTL = pd.read_csv(REFERENCE_DIRECTORY / "few_qtl.csv")
EFFECTS = pd.read_csv(REFERENCE_DIRECTORY / "r_effects.csv", keep_default_na=False)


@pytest.fixture(scope="module")
def sparse_trial():
    files = {
        "phenotypes": REFERENCE_DIRECTORY / "few_qtl.csv",
        "markers": REFERENCE_DIRECTORY / "markers.csv",
    }
    return gxeflow.load(**files, traits=["yield"], qc={"min_maf": 0})


def compute_error_ratio(table, column, model):
    """Return the RMS distance from BGLR's means, divided by that between two BGLR chains."""
    merged = table.merge(EFFECTS)
    assert len(merged) == len(EFFECTS)
    distance = np.linalg.norm(merged[column] - merged[f"{model}_{column}"])
    return distance / (np.sqrt(2) * np.linalg.norm(merged[f"{model}_{column}_error"]))


@pytest.mark.parametrize("model", ["brr", "bayesa", "bayesb"])
def test_marker_effects_equal_bglrs_within_monte_carlo_error(sparse_trial, model):
    fit = gxeflow.fit(sparse_trial, model=model, iterations=60_000, burn_in=5000, diagnostics=True)
    table = fit.diagnostics["marker_effects"]
    assert compute_error_ratio(table, "effect", model) < 1
    if model == "bayesb":
        assert compute_error_ratio(table, "inclusion", model) < 1
    if model != "brr":
        assert compute_error_ratio(table, "effect", "brr") > 5


def test_bayesb_beats_brr_on_a_few_large_effects(sparse_trial):
    errors = {}
    for model in "brr", "bayesb":
        merged = gxeflow.fit(sparse_trial, model=model).predict().merge(FEW_QTL)
        errors[model] = np.mean((merged["genomic"] - merged["truth"]) ** 2)
    assert errors["bayesb"] < 0.8 * errors["brr"]
