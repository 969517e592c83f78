import json
import os
import subprocess
import sys

import numba
import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import signal, stats

import gxeflow
from gxeflow import GxeflowError, progress
from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.panel import Panel
from gxeflow.models.bayes import elementary, sweep, variates
from gxeflow.models.bayes.convergence import compute_rhat_and_ess
from gxeflow.models.bayes.tiles import allocate_aligned_zeros
from helpers import load_trial_files, make_small_tables
from oracle import solve_mixed_model

PHENOTYPES, CALLS = make_small_tables(lines=80, markers=120)
SAMPLERS = ["brr", "bayesa", "bayesb"]


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    return load_trial_files(tmp_path_factory.mktemp("trial"), PHENOTYPES, CALLS)


def test_elementary_functions_have_float32_precision():
    def apply_compiled(function, x):
        return numba.njit(lambda x: [function(value) for value in x])(x.astype(np.float32))

    x = np.geomspace(1e-30, 1e30, 2001).astype(np.float32)
    np.testing.assert_allclose(
        apply_compiled(elementary.approximate_log, x), np.log(x.astype(float)), 3e-7, 2e-7
    )
    x = np.linspace(-80, 10, 2001).astype(np.float32)
    np.testing.assert_allclose(
        apply_compiled(elementary.approximate_exp, x), np.exp(x.astype(float)), rtol=1e-5
    )
    x = np.linspace(-np.pi, np.pi, 2001)
    np.testing.assert_allclose(
        apply_compiled(elementary.approximate_sin_cos, x), np.c_[np.sin(x), np.cos(x)], atol=1e-6
    )


def test_variates_have_their_distributions():
    rng = np.random.default_rng(0)
    normals = variates.draw_normals(rng, 200_001)
    assert stats.kstest(normals, "norm").pvalue > 0.01
    assert abs(np.corrcoef(normals[:100_000] ** 2, normals[100_001:] ** 2)[0, 1]) < 0.01
    for degrees_of_freedom in 2, 5, 6, 21:
        assert (
            stats.kstest(
                variates.draw_chi_squares(rng, 100_000, degrees_of_freedom),
                "chi2",
                (degrees_of_freedom,),
            ).pvalue
            > 0.01
        )


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("column_count", [1, 2, 4, 9])
def test_the_blocked_sweep_equals_one_effect_at_a_time_on_the_full_design(column_count, packed):
    rng = np.random.default_rng(column_count)
    n, p, error_variance = 21, 24, 0.7
    x, counts = rng.normal(size=(n, p)), rng.integers(0, 3, (column_count, n))
    design = sweep.prepare_design(
        [x[:, :16], x[:, 16:]], sweep.MAX_UNPACKED_VALUES if packed else p, counts
    )
    row_count = len(design.squares)
    workspace = np.array(
        [rng.uniform(0.001, 0.004, (row_count, p)), *rng.normal(0, 0.1, (3, row_count, p))],
        np.float32,
    )
    initial_effects = rng.normal(0, 0.1, (row_count, p))
    errors = rng.normal(size=(column_count, n))

    effects, residual = (
        initial_effects.astype(np.float32),
        allocate_aligned_zeros(design.counts.shape),
    )
    residual[:, :n] = counts * errors
    sweep.sweep_effects(*design, np.float32(error_variance), workspace, effects, residual)

    full_designs = [
        np.tile(x, (column_count, 1)),
        *np.hsplit(np.kron(np.eye(column_count), x), column_count),
    ]
    expected, errors = initial_effects.copy(), errors.ravel()
    for j in range(p):
        for t in range(row_count):
            errors += full_designs[t][:, j] * expected[t, j]
            evidence = full_designs[t][:, j] @ (counts.ravel() * errors)
            included = evidence**2 * workspace[0, t, j] / error_variance + workspace[2, t, j] > 0
            expected[t, j] = included * (evidence * workspace[0, t, j] + workspace[1, t, j])
            errors -= full_designs[t][:, j] * expected[t, j]
    assert 0 < np.count_nonzero(expected) < expected.size
    np.testing.assert_allclose(effects, expected, atol=2e-5 if packed else 2e-6)
    np.testing.assert_allclose(residual[:, :n].ravel(), counts.ravel() * errors, atol=1e-3)


def test_diagnostics_equal_arviz():
    noise = np.random.default_rng(0).normal(size=(3, 2000))
    traces = np.stack([signal.lfilter([1], [1, -rho], noise) for rho in (0, 0.5, 0.95)], axis=2)
    traces[0, :, 1] += 0.5
    rhat, ess = compute_rhat_and_ess(traces)
    for q in range(3):
        assert rhat[q] == pytest.approx(array_stats.rhat(traces[..., q], method="split"), rel=1e-6)
        assert ess[q] == pytest.approx(array_stats.ess(traces[..., q], method="mean"), rel=0.02)


@pytest.mark.parametrize("structure", ["single", "main", "gxe"])
@pytest.mark.parametrize(("kernel", "settings"), [("gblup", {}), ("ak", {"layers": 1})])
def test_brr_agrees_with_the_exact_solver(structure, kernel, settings):
    trial = gxeflow.load(simulate={"lines": 250, "markers": 300, "environments": 2})
    test_cells = pd.DataFrame(
        {"line": trial.lines[::5] * 2, "environment": ["E1"] * 50 + ["E2"] * 50}
    )
    fit_options = {"structure": structure, "holdout": test_cells, **settings}
    exact = gxeflow.fit(trial, model=kernel, **fit_options).predict(cells=test_cells)
    fit = gxeflow.fit(trial, model="brr", kernel=kernel, **fit_options)
    sampled = fit.predict(cells=test_cells)[:50]
    assert exact["predicted"][:50].corr(sampled["predicted"]) > 0.99

    # SDs depend on the variances, which the priors shift, so the oracle uses the sampler's.
    m, row = 1 if structure == "single" else 2, fit.details.loc[0]
    values = trial.traits["yield"].means[:m].copy()
    values[:, ::5] = np.nan
    matrix = Kernel(Panel.from_trial(trial), kernel, settings.get("layers", 0)).matrix
    genetic = row.var_main + row.get("var_gxe", 0) * np.eye(m)
    errors = solve_mixed_model(
        values, np.zeros_like(values), matrix, genetic, row.var_error * np.eye(m)
    ).errors
    assert sampled["sd"].mean() == pytest.approx(np.sqrt(errors[0, ::5]).mean(), rel=0.03)


@pytest.mark.parametrize("model", SAMPLERS)
def test_chains_run_until_converged_and_are_reproducible_by_seed(trial, model):
    first, repeated, other = (gxeflow.fit(trial, model=model, seed=seed) for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(first.predict(), repeated.predict(), check_exact=True)
    assert not first.predict().equals(other.predict())
    row = first.details.loc[0]
    assert (row.converged, row.chains, row.note) == (True, 2, "")
    assert row.heritability == pytest.approx(
        gxeflow.fit(trial).details.loc[0, "heritability"], abs=0.1
    )
    assert row.rhat < 1.05 < 200 <= row.ess


def test_a_chain_stopped_by_max_iterations_is_flagged(trial):
    row = gxeflow.fit(trial, model="bayesb", max_iterations=60, burn_in=10).details.loc[0]
    assert (row.converged, row.iterations, row.note) == (False, 60, "did not converge")
    with pytest.raises(GxeflowError, match="too few draws"):
        gxeflow.fit(trial, model="bayesb", iterations=500)


def test_a_kinship_root_replaces_markers_as_the_design(tmp_path, trial):
    x = (CALLS - CALLS.mean()) / CALLS.std()
    fit = gxeflow.fit(load_trial_files(tmp_path, PHENOTYPES, kinship=x @ x.T), model="bayesa")
    assert "kinship's root" in fit.details.loc[0, "note"]
    assert fit.predict()["genomic"].corr(gxeflow.fit(trial).predict()["genomic"]) > 0.99


@pytest.mark.parametrize("model", SAMPLERS)
def test_marker_effects_add_up_to_the_predictions(trial, model):
    fit = gxeflow.fit(trial, model=model, holdout=PHENOTYPES[::80], diagnostics=True)
    effects = fit.diagnostics["marker_effects"].pivot(
        index="marker", columns="environment", values="effect"
    )
    values = CALLS[effects.index] @ (effects[""] + effects["E2"])
    genomic = fit.predict().query("environment == 'E2'").set_index("line")["genomic"]
    np.testing.assert_allclose(values - values.mean(), genomic - genomic.mean(), atol=1e-6)


def test_progress_is_printed_in_log_mode(monkeypatch, capsys, trial):
    clock = iter(range(10**6))
    monkeypatch.setattr(progress, "to_log", True)
    monkeypatch.setattr(progress, "monotonic", lambda: next(clock))
    gxeflow.fit(trial, model="brr", iterations=600)
    assert "chain 1: sweep 40 of 600" in capsys.readouterr().out


@pytest.mark.slow
def test_concurrent_jobs_start_on_a_cold_cache(get_replicates, tmp_path):
    code = (
        "import gxeflow; trial = gxeflow.load(simulate={'lines': 30, 'markers': 50});"
        "print(gxeflow.fit(trial, model='bayesb').predict()['predicted'].tolist())"
    )
    options = {"env": os.environ | {"XDG_CACHE_HOME": str(tmp_path)}, "stdout": subprocess.PIPE}
    job_count = get_replicates(8).count
    jobs = [subprocess.Popen([sys.executable, "-c", code], **options) for _ in range(job_count)]
    predictions = [json.loads(job.communicate()[0]) for job in jobs]
    predictions.append(json.loads(subprocess.run([sys.executable, "-c", code], **options).stdout))
    assert all(values == predictions[0] for values in predictions)
    assert list(tmp_path.rglob("*.nbc"))
