"""The iterative solver against the direct ones, with an approximation made deliberately coarse."""

import numpy as np
import pytest

import gxeflow
from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.models.mixed.directions import DenseDirections
from gxeflow.models.mixed.solution import Solution
from gxeflow.models.mixed.solvers import dispatch as routing
from gxeflow.models.mixed.solvers import iterative
from gxeflow.models.mixed.solvers.cells import RecordLayout
from gxeflow.models.mixed.solvers.dense import DenseSolver
from gxeflow.models.mixed.solvers.iterative import IterativeSolver
from gxeflow.models.mixed.solvers.kernel_product import KernelProduct
from gxeflow.trial import Records
from helpers import draw_trial
from model_states import predict_with_errors

GENETIC = 0.3 + 0.2 * np.eye(6) + 0.3 * np.outer(*[np.linspace(-1, 1, 6)] * 2)
RESIDUAL = 0.1 + np.diag(np.linspace(0.2, 0.6, 6))


@pytest.fixture(autouse=True)
def coarse_settings(monkeypatch):
    monkeypatch.setitem(
        iterative.SETTINGS, "prediction", iterative.SolverSettings(150, 300, 1e-3, 12)
    )
    for purpose in "estimation", "search":
        monkeypatch.setitem(iterative.SETTINGS, purpose, iterative.SolverSettings(70, 120, 3e-2, 2))


def make_trial(missing_fraction):
    genotypes = gxeflow.load(simulate={"lines": 300, "markers": 400, "missing_calls": 0})
    return draw_trial(
        genotypes, GENETIC, RESIDUAL, ("ak", 2), np.random.default_rng(0), missing_fraction, 0.1
    )[0]


@pytest.mark.parametrize("missing_fraction", [0.4, 0.88], ids=["half full", "sparse"])
def test_it_solves_the_same_model_with_weights_and_named_markers(missing_fraction):
    trial = make_trial(missing_fraction)
    records = trial.traits["yield"].build_records()
    records = Records(
        records.values, records.observed * np.random.default_rng(0).random((6, 300)) / 3
    )
    kernel = Kernel(Panel(trial.markers.calls, fixed_marker_indices=np.array([5])), "ak", 2)
    exact, approximate = (
        Solution(solver(records, kernel), GENETIC, RESIDUAL)
        for solver in (DenseSolver, IterativeSolver)
    )
    assert approximate.log_likelihood == pytest.approx(exact.log_likelihood, abs=3)
    directions = np.array([[GENETIC, 0 * GENETIC], [0 * GENETIC, RESIDUAL]])
    information = exact.compute_information(DenseDirections(directions))
    np.testing.assert_allclose(
        np.diag(approximate.compute_information(DenseDirections(directions))),
        np.diag(information),
        rtol=0.25,
    )
    # Eight probes leave about a third of a standard error.
    gradient_error = np.tensordot(
        directions, np.subtract(approximate.compute_gradient(), exact.compute_gradient()), 3
    )
    assert (np.abs(gradient_error) < np.sqrt(np.diag(information))).all()
    for lines in (
        Lines(rows=np.arange(300)),
        Lines(dosages=trial.markers.calls[~records.observed.any(axis=0)]),
    ):
        prediction_mask = np.ones((6, len(lines)), dtype=bool)
        (values, errors), (approximate_values, approximate_errors) = (
            predict_with_errors(s, lines, np.eye(6), prediction_mask, True)
            for s in (exact, approximate)
        )
        np.testing.assert_allclose(approximate_values, values, atol=2e-3)
        np.testing.assert_allclose(np.sqrt(approximate_errors), np.sqrt(errors), rtol=0.12)


def test_with_every_regressor_kept_the_approximation_is_exact(monkeypatch):
    monkeypatch.setitem(
        iterative.SETTINGS, "prediction", iterative.SolverSettings(300, 1800, 1e-4, 12)
    )
    trial = make_trial(0.5)
    problem = trial.traits["yield"].build_records(), Kernel(Panel.from_trial(trial), "ak", 2)
    solutions = [
        Solution(solver(*problem), GENETIC, RESIDUAL) for solver in (DenseSolver, IterativeSolver)
    ]
    arguments = Lines(rows=np.arange(300)), np.full((1, 6), 1 / 6), np.ones((1, 300), bool), False
    np.testing.assert_allclose(
        *(predict_with_errors(solution, *arguments)[1] for solution in solutions), rtol=1e-3
    )
    np.testing.assert_allclose(*(solution.log_likelihood for solution in solutions), atol=0.01)


@pytest.mark.parametrize("structure", ["main", "gxe", "factor", "auto"])
def test_whole_fits_agree_and_reload_exactly(structure, monkeypatch, tmp_path):
    trial = make_trial(0.4)
    direct = gxeflow.fit(trial, model="ak", structure=structure)
    monkeypatch.setattr(routing, "MAX_DIRECT_OPERATIONS", 0)
    fit = gxeflow.fit(trial, model="ak", structure=structure)
    assert set(fit.details["route"]) == {"iterative"}
    assert fit.details["converged"].all()
    assert fit.predict()["predicted"].corr(direct.predict()["predicted"]) > 0.995
    fit.save(tmp_path / "model.npz")
    assert gxeflow.load_model(tmp_path / "model.npz").rank().equals(fit.rank())


def test_line_effects_and_joint_errors_are_near_the_exact_ones():
    trial = make_trial(0.4)
    records, kernel = (
        trial.traits["yield"].build_records(),
        Kernel(Panel.from_trial(trial), "ak", 2),
    )
    exact, approximate = (
        Solution(solver(records, kernel), GENETIC, RESIDUAL, np.full((6, 6), 0.1))
        for solver in (DenseSolver, IterativeSolver)
    )
    lines, target = Lines(rows=np.arange(300)), np.full((1, 6), 1 / 6)
    (values, errors), (approximate_values, approximate_errors) = (
        predict_with_errors(solution, lines, target, np.ones((1, 300), bool), means=False)
        for solution in (exact, approximate)
    )
    np.testing.assert_allclose(approximate_values, values, atol=0.01)
    np.testing.assert_allclose(np.sqrt(approximate_errors), np.sqrt(errors), rtol=0.12)
    joint = [
        s.compute_error_covariance([lines[:60]], s.build_targets(target)).ravel()
        for s in (exact, approximate)
    ]
    assert np.corrcoef(*joint)[0, 1] > 0.95


@pytest.mark.parametrize("density", [0.1, 0.3, 0.9])
def test_products_by_groups_of_environments_equal_dense_ones(density):
    rng = np.random.default_rng(0)
    cohorts = np.arange(90) // 30 == np.arange(12)[:, None] % 3
    observed = (rng.random(cohorts.shape) < density) | (cohorts & (density == 0.3))
    observed &= cohorts | (density != 0.3) | (np.arange(90) % 30 == 0)
    cells, root = RecordLayout(observed), rng.normal(size=(90, 20))
    vectors, product = rng.normal(size=(observed.sum(), 3)), KernelProduct(root @ root.T, cells)
    expected = cells.scatter_to_grid(vectors) @ root @ root.T
    expected = expected[:, product.environments][..., cells.rows].T
    np.testing.assert_allclose(product.multiply(vectors), expected, atol=1e-3)
    assert len(product.groups) == {0.3: 3, 0.9: 1}.get(density, len(product.groups))
