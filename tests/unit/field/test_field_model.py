"""One field's REML fit, against lme4's results and a dense implementation."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import gxeflow
from gxeflow.field import model, solvers
from gxeflow.field.model import Field, fit_fields
from gxeflow.field.terms import Factor, Regression, Trend


def test_a_block_design_has_lme4s_variances():
    rng, plots = np.random.default_rng(0), np.arange(120)
    lines = np.concatenate([rng.permutation(40) for _ in range(3)])
    table = pd.DataFrame({"line": lines, "replicate": plots // 40, "block": plots // 5})
    effects = sum(rng.normal(size=40)[codes] for _, codes in table.items())
    table = table.assign(value=50 + effects + rng.normal(size=120))[rng.random(120) > 0.1]
    field_row = gxeflow.load(phenotypes=table).fields.iloc[0]
    # lmer(value ~ (1 | line) + (1 | replicate) + (1 | block)), lme4 2.0.6
    assert field_row[
        ["var_line", "var_replicate", "var_block", "var_error"]
    ].tolist() == pytest.approx([0.6849738, 2.1242455, 1.0001652, 1.4723369], rel=1e-4)


def compute_dense_projection(covariance):
    inverse = np.linalg.inv(covariance)
    total = inverse.sum()
    log_det = np.log(total) - np.linalg.slogdet(inverse)[1]
    return inverse - np.outer(*[inverse.sum(axis=0)] * 2) / total, log_det


@pytest.mark.parametrize("kind", ["blocks", "trend", "large trend"])
def test_a_field_with_a_kinship_follows_the_dense_model(kind, monkeypatch):
    monkeypatch.setattr(model, "TREND_TOLERANCE", 1e-4)
    for name in ("MAX_FLOAT64_PLOTS", "BAND_ROW_COUNT") if kind == "large trend" else ():
        monkeypatch.setattr(solvers, name, 32)
    rng = np.random.default_rng(1)
    rows, columns = np.divmod(rng.permutation(170)[:150], 10)
    lines = Factor.from_labels(rng.integers(70, size=150))
    x = rng.normal(size=(70, 25))[lines.codes] / 5
    distances = np.abs(rows[:, None] - rows) + np.abs(columns[:, None] - columns)
    soil_pattern, term = np.exp(-distances / 4), Trend.from_coordinates(rows, columns, 4)
    if kind == "blocks":
        soil_pattern, term = rows[:, None] == rows, Factor.from_labels(rows)
    patterns = np.array([lines.codes[:, None] == lines.codes, x @ x.T, soil_pattern, np.eye(150)])
    values = 9 + np.linalg.cholesky(patterns.sum(axis=0)) @ rng.normal(size=150)
    (fit,) = fit_fields([Field(values, {"line": lines, "kinship": Regression(x), "soil": term})])

    def compute_deviance(log_variances):
        matrix, log_det = compute_dense_projection(np.tensordot(np.exp(log_variances), patterns, 1))
        return log_det + values @ matrix @ values

    variances = np.exp(minimize(compute_deviance, np.zeros(4)).x)
    np.testing.assert_allclose(list(fit.variances.values()), variances, rtol=0.01)
    covariance = np.tensordot(variances, patterns, 1)
    effects = variances[:, None] * (patterns @ compute_dense_projection(covariance)[0] @ values)
    np.testing.assert_allclose(list(fit.effects.values()), effects, atol=0.01)

    # A line of one plot is adjusted by the mean and the soil of a fit without it.
    singles, expected = np.flatnonzero(np.bincount(lines.codes)[lines.codes] == 1), []
    for plot in singles:
        other_plots = np.delete(np.arange(150), plot)
        weights = (
            compute_dense_projection(covariance[np.ix_(other_plots, other_plots)])[0]
            @ values[other_plots]
        )
        mean = (values[other_plots] - covariance[np.ix_(other_plots, other_plots)] @ weights).mean()
        expected.append(
            values[plot] - mean - variances[2] * patterns[2][plot, other_plots] @ weights
        )
    differences = fit.adjusted[singles] - expected
    assert np.abs(differences - differences.mean()).max() < 0.02 * np.ptp(expected)


def test_fields_fitted_together_share_their_variances():
    rng, blocks = np.random.default_rng(2), np.arange(60) // 6
    terms = {"line": Factor(np.arange(60) % 30), "block": Factor(blocks)}
    values = rng.normal(size=60) + rng.normal(size=30)[np.arange(60) % 30] + blocks / 3
    (single_fit,) = fit_fields([Field(values, terms)])
    first, second = fit_fields([Field(values, terms), Field(values + 100, terms)])
    assert first.variances == pytest.approx(single_fit.variances, rel=1e-3)
    np.testing.assert_allclose(second.adjusted, first.adjusted + 100)
