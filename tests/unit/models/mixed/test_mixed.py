from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

import gxeflow
from gxeflow.kernels.equations import PARAMETER_GRIDS
from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.models.interface import Task
from gxeflow.models.mixed import kernel_selection as choice
from gxeflow.models.mixed import model
from gxeflow.models.mixed.peak_search import find_peak
from gxeflow.models.mixed.settings import MixedModelSettings
from gxeflow.models.mixed.solution import Solution
from gxeflow.models.mixed.solvers.dense import DenseSolver
from gxeflow.models.mixed.solvers.dispatch import choose_solver, create_solver
from gxeflow.models.mixed.solvers.grid import GridSolver
from gxeflow.models.runner import fit_trial
from gxeflow.trial import Records
from model_states import predict_with_errors
from oracle import solve_mixed_model
from truth import Design, simulate_trial

SOLVERS = {
    "grid": GridSolver,
    "narrow": lambda r, k: GridSolver(r, k, np.flatnonzero(r.observed.any(axis=0))),
    "dense": DenseSolver,
}


def make_problem(seed, m=3, n=25, markers=40, missing=0.25, kernel=("gblup", 0)):
    rng = np.random.default_rng(seed)
    calls = rng.integers(0, 3, (n, markers)).astype(float)
    calls[0], calls[1], calls[3] = 0, 2, calls[2]  # every marker varies, and two lines are clones
    kernel = Kernel(Panel(calls), *kernel)
    a, b = rng.normal(size=(2, m, m))
    genetic, residual = a @ a.T / m, b @ b.T / m + 0.2 * np.eye(m)
    cov = np.kron(genetic, kernel.matrix) + np.kron(residual, np.eye(n))
    values = (np.linalg.cholesky(cov) @ rng.normal(size=m * n)).reshape(m, n)
    values += rng.normal(size=(m, 1))
    values[:, 4:][rng.random((m, n - 4)) < missing] = np.nan
    if missing:
        values[:, -2:] = np.nan
    return Records(values, np.zeros((m, n))), kernel, genetic, residual


def assert_equals_oracle(make_solver, records, kernel, genetic, residual):
    (m, n), fixed = records.values.shape, kernel.panel.fixed
    expected = solve_mixed_model(
        records.values, records.noise, kernel.matrix, genetic, residual, fixed
    )
    solution = Solution(make_solver(records, kernel), genetic, residual)
    all_cells, target = np.ones((m, n), dtype=bool), np.arange(1, m + 1)
    assert solution.log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-8)
    for lines in Lines(dosages=kernel.panel.calls.copy()), Lines(rows=np.arange(n)):
        values, variances = predict_with_errors(solution, lines, np.eye(m), all_cells, means=True)
        np.testing.assert_allclose(values, expected.values, rtol=0, atol=1e-8)
        np.testing.assert_allclose(np.sqrt(variances), np.sqrt(expected.errors), rtol=0, atol=1e-8)
        centred = predict_with_errors(solution, lines, target[None], all_cells[:1], means=False)[1][
            0
        ]
        oracle = np.einsum("e,eifi,f->i", target, expected.centred_errors, target)
        np.testing.assert_allclose(centred, oracle, rtol=0, atol=1e-8)
    predicted = values + solution.predict_residuals(lines, all_cells)
    missing = ~records.observed
    np.testing.assert_allclose(predicted[missing], expected.records[missing], rtol=0, atol=1e-8)


@pytest.mark.parametrize("solver", SOLVERS)
@given(
    seed=st.integers(0, 10**6),
    m=st.integers(1, 4),
    markers=st.sampled_from([5, 40]),  # five markers make a kernel of rank five
    missing=st.sampled_from([0, 0.2, 0.7]),
    kernel=st.sampled_from([("gblup", 0), ("gk", 1), ("ak", 3)]),
)
def test_solvers_equal_the_dense_oracle(solver, seed, m, markers, missing, kernel):
    assert_equals_oracle(SOLVERS[solver], *make_problem(seed, m, 25, markers, missing, kernel))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("genetic", [np.ones((3, 3)), np.zeros((3, 3))])
def test_a_singular_genetic_covariance(solver, genetic):
    records, kernel, *_ = make_problem(1, markers=5)
    assert_equals_oracle(SOLVERS[solver], records, kernel, genetic, np.eye(3))


@pytest.mark.parametrize("solver", SOLVERS)
def test_line_effects_and_joint_errors_equal_the_oracle(solver):
    records, kernel, genetic, residual = make_problem(3, kernel=("ak", 2))
    kernel = Kernel(
        Panel(kernel.panel.calls, fixed_marker_indices=np.array([3])),
        "ak",
        mixture=((0, 0.3), (4, 0.7)),
    )
    line_effect_covariance = residual / 2 - 0.05 * np.eye(3)
    target = np.array([1, 2, 0.5])
    all_cells = np.ones((3, 25), bool)
    expected = solve_mixed_model(
        records.values,
        records.noise,
        kernel.matrix,
        genetic,
        residual,
        kernel.panel.fixed,
        line_effect_covariance,
    )
    solution = Solution(SOLVERS[solver](records, kernel), genetic, residual, line_effect_covariance)
    values, errors = predict_with_errors(
        solution, Lines(rows=np.arange(25)), np.eye(3), all_cells, means=True
    )
    np.testing.assert_allclose([values, errors], [expected.values, expected.errors], atol=1e-8)
    # The last two lines have no records, so they can stand for new ones.
    parts = [Lines(rows=np.arange(23)), Lines(dosages=kernel.panel.calls[23:].copy())]
    joint = np.einsum("e,eifj,f->ij", target, expected.centred_errors, target)
    np.testing.assert_allclose(
        solution.compute_error_covariance(parts, solution.build_targets(target[None])),
        joint,
        atol=1e-8,
    )


def test_one_environment_never_reports_zero_uncertainty():
    """At the likelihood's peak, a deep kernel may take all of the error."""
    for seed in range(8):
        trial, _ = simulate_trial(
            Design(80, 0, environments=1, markers=200), np.random.default_rng(seed)
        )
        for structure in "auto", "single":
            ranking = gxeflow.fit(trial, model="ak", structure=structure, layers=30).rank()
            assert ranking["reliability"].mean() < 0.85
            assert ranking["sd"].min() > 0.2


def test_untested_depends_on_the_requested_cells(monkeypatch):
    trial, _ = simulate_trial(Design(40, 0, markers=100), np.random.default_rng(0))
    untested_flags, held_out, requested = [], *np.zeros((2, 4, 40), dtype=bool)
    held_out[0], held_out[:, :5], requested[0, :5] = True, True, True  # as cv00 has them
    fit = model.fit

    def record_flag(records, panel, task):
        untested_flags.append(task.untested)
        return fit(records, panel, task)

    monkeypatch.setattr(model, "MODEL", replace(model.MODEL, fit=record_flag))
    task = Task("gxe", {"kernel": "gblup"}, 0)
    for cells in requested, None:
        fit_trial(model.__name__, trial, "yield", held_out, Panel.from_trial(trial), task, cells)
    assert untested_flags == [True, False]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("levels", [[1], [1, 1, 1, 2], [1, 1, 1, 0.25], [1, 1, 1, 0.5, 2, 0.01]])
def test_known_noise(solver, levels):
    records, kernel, *covariances = make_problem(2)
    noise = np.random.default_rng(0).choice(levels, records.values.shape) * [[0.1], [0.9], [0]]
    records = Records(records.values, records.observed * noise)
    assert_equals_oracle(SOLVERS[solver], records, kernel, *covariances)
    actual, expected = (
        Solution(SOLVERS[name](records, kernel), *covariances) for name in (solver, "dense")
    )
    np.testing.assert_allclose(actual.compute_gradient(), expected.compute_gradient(), atol=1e-8)
    rows = np.flatnonzero(records.observed.all(axis=0))
    blocks = (solution.projection.compute_line_blocks(rows) for solution in (actual, expected))
    np.testing.assert_allclose(*blocks, atol=1e-8)


@pytest.mark.parametrize("solver", SOLVERS)
def test_named_markers_are_fixed_effects(solver):
    records, kernel, *remaining = make_problem(7, kernel=("ak", 2))
    named = Kernel(Panel(kernel.panel.calls, fixed_marker_indices=np.array([3, 8])), "ak", 2)
    assert_equals_oracle(SOLVERS[solver], records, named, *remaining)


def test_a_predicted_residual_excludes_the_cells_record():
    """Its residual is regressed on the line's residuals elsewhere."""
    records, kernel, genetic, residual = make_problem(8, missing=0)
    solution, lines = (
        Solution(GridSolver(records, kernel), genetic, residual),
        Lines(rows=np.arange(25)),
    )
    residuals = (
        records.values - predict_with_errors(solution, lines, np.eye(3), records.observed, True)[0]
    )
    expected = residual[0, 1:] @ np.linalg.solve(residual[1:, 1:], residuals[1:])
    np.testing.assert_allclose(
        solution.predict_residuals(lines, records.observed)[0], expected, atol=1e-9
    )


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("named", [[], [3, 8]])
def test_gradient_equals_finite_differences(solver, named):
    records, kernel, genetic, residual = make_problem(3)
    kernel = Kernel(Panel(kernel.panel.calls, fixed_marker_indices=np.array(named, int)), "gblup")
    gradients = Solution(SOLVERS[solver](records, kernel), genetic, residual).compute_gradient()
    approximate = Solution(SOLVERS[solver](records, kernel), genetic, residual).compute_gradient(
        approximate=True
    )
    np.testing.assert_allclose(approximate, gradients, atol=1e-4)
    directions = np.random.default_rng(0).normal(size=(2, 3, 3))
    da, db = 1e-6 * (directions + directions.swapaxes(1, 2))
    up, down = (
        solve_mixed_model(
            records.values,
            records.noise,
            kernel.matrix,
            genetic + s * da,
            residual + s * db,
            kernel.panel.fixed,
        )
        for s in (1, -1)
    )
    derivative = (gradients[0] * da + gradients[1] * db).sum()
    assert derivative == pytest.approx((up[0] - down[0]) / 2, rel=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_fit_reaches_the_oracles_maximum_on_or_off_the_boundary(seed):
    records, kernel, *_ = make_problem(seed)
    details = model.fit(records, kernel.panel, Task("gxe", MixedModelSettings(), 0)).details

    def compute_loss(v):
        genetic, residual = v[0] + v[1] * np.eye(3), v[2] * np.eye(3)
        return -solve_mixed_model(records.values, records.noise, kernel.matrix, genetic, residual)[
            0
        ]

    best = minimize(compute_loss, [0.5] * 3, bounds=[(0, None), (0, None), (1e-5, None)], tol=1e-12)
    actual = [details[name] for name in ("var_main", "var_gxe", "var_error")]
    assert details["converged"]
    assert details["log_likelihood"] == pytest.approx(-best.fun, abs=1e-5)
    np.testing.assert_allclose(actual, best.x, atol=2e-3)
    assert details["heritability"] == pytest.approx(sum(actual[:2]) / sum(actual))


@given(st.integers(1, 40).flatmap(lambda n: st.tuples(st.just(n), *[st.integers(0, n - 1)] * 2)))
def test_the_search_finds_any_peak_in_few_steps(case):
    size, peak, start = case
    requested = []
    assert find_peak(lambda i: requested.append(i) or -abs(i - peak), size, start) == peak
    assert len(requested) == len(set(requested)) <= 14


@pytest.mark.parametrize(("name", "setting"), [("ak", "layers"), ("gk", "bandwidth")])
def test_the_choice_is_the_best_of_the_whole_grid(name, setting):
    records, kernel, *_ = make_problem(4, n=80, kernel=("ak", 5))

    def fit_with_setting(value):
        return model.fit(
            records,
            kernel.panel,
            Task("gxe", MixedModelSettings(kernel=name, **{setting: value}), 0),
        )

    best = max(
        PARAMETER_GRIDS[name], key=lambda value: fit_with_setting(value).details["log_likelihood"]
    )
    assert fit_with_setting("auto").details[setting] == best


def test_a_large_trial_decomposes_only_the_chosen_kernel(monkeypatch):
    monkeypatch.setattr(choice, "MAX_SHARED_KERNEL_LINES", 40)
    records, kernel, *_ = make_problem(5, n=80)
    panel = Panel(kernel.panel.calls)
    fitted = model.fit(records, panel, Task("gxe", MixedModelSettings(kernel="ak"), 0))
    built = {key.parameter for key in panel.kernels if key.name == "ak"}
    assert built == {fitted.details["layers"]}


def test_solvers_follow_the_cost():
    for missing, name in (0.1, "grid"), (0.9, "dense"):
        records, kernel, *_ = make_problem(6, m=6, n=100, missing=missing)
        assert create_solver(records, kernel).name == name
    values = np.where(np.random.default_rng(0).random((40, 3000)) < 0.5, 1.0, np.nan)
    assert choose_solver(Records(values, np.zeros_like(values)), kernel) == "iterative"
