"""The compact Jacobians against dense ones from finite differences."""

import numpy as np
import pytest

from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.panel import Panel
from gxeflow.models.interface import Task
from gxeflow.models.mixed.directions import GENETIC, RESIDUAL, DenseDirections
from gxeflow.models.mixed.joint.structures import ProductTerm, SeparableStructure
from gxeflow.models.mixed.settings import MixedModelSettings
from gxeflow.models.mixed.shrinkage import Shrinkage
from gxeflow.models.mixed.solution import Solution
from gxeflow.models.mixed.solvers.dense import DenseSolver
from gxeflow.models.mixed.solvers.grid import GridSolver
from gxeflow.models.mixed.structures import build_structure
from gxeflow.trial import Records

M, N = 6, 20
RNG = np.random.default_rng(0)
RECORDS = Records(
    np.where(RNG.random((M, N)) < 0.2, np.nan, RNG.normal(size=(M, N))),
    RNG.choice([0.1, 0.2, 0.2, 0.4], (M, N)),
)
CALLS = RNG.integers(3, size=(N, 40), dtype=np.int8)
NAMES = ["gxe", "diagonal", "factor", "unstructured", "separable"]


def make_structure(name):
    if name != "separable":
        return build_structure(name, RECORDS, Task(name, MixedModelSettings(factors=2), 0))
    traits, environments = np.array([0, 0, 0, 1, 1, 2]), np.array([0, 1, 2, 0, 2, 1])
    same_plot = 1.0 * (environments[:, None] == environments)
    parts = (GENETIC, 0.5 + same_plot), (GENETIC, same_plot), (RESIDUAL, same_plot)
    return SeparableStructure.from_terms(
        [ProductTerm(part, traits, pattern, 0.1 + np.eye(3)) for part, pattern in parts]
    )


def compute_dense_jacobian(structure):
    """Central differences are exact, since A and B are at most quadratic."""
    evaluate, start = structure.compute_unfloored_covariances, structure.start
    return np.array(
        [np.subtract(evaluate(start + h), evaluate(start - h)) / 2 for h in np.eye(len(start))]
    )


@pytest.mark.parametrize("name", NAMES)
def test_directions_equal_the_dense_jacobian(name):
    structure = make_structure(name)
    directions, dense = (
        structure.compute_jacobian(structure.start),
        compute_dense_jacobian(structure),
    )
    matrices = np.random.default_rng(1).normal(size=(3, 2, M, M))
    np.testing.assert_allclose(directions.combine(np.eye(len(dense))), dense, atol=1e-12)
    np.testing.assert_allclose(
        directions.contract(matrices), np.einsum("kcef,qcef->kq", matrices, dense), atol=1e-12
    )
    rows = np.stack([directions.select_row(e) for e in range(M)], axis=2)
    np.testing.assert_allclose(rows, dense, atol=1e-12)


@pytest.mark.parametrize("solver", [GridSolver, DenseSolver])
@pytest.mark.parametrize("name", NAMES)
def test_the_information_equals_its_definition(name, solver):
    structure = make_structure(name)
    kernel = Kernel(Panel(CALLS, fixed_marker_indices=np.array([5])), "gblup")
    genetic, residual = structure.compute_covariances(structure.start)
    observed = RECORDS.observed.ravel()

    def expand_to_records(genetic, residual):
        grid = np.kron(genetic, kernel.matrix) + np.kron(residual, np.eye(N))
        return grid[observed][:, observed]

    covariance = expand_to_records(genetic, residual) + np.diag(RECORDS.noise[RECORDS.observed])
    design = np.column_stack([np.kron(np.eye(M), np.ones((N, 1))), np.tile(CALLS[:, 5], M)])
    solved = np.linalg.solve(covariance, design := design[observed])
    projection = np.linalg.inv(covariance) - solved @ np.linalg.solve(design.T @ solved, solved.T)
    weights = projection @ RECORDS.values[RECORDS.observed]
    dense = compute_dense_jacobian(structure)
    vectors = np.array([expand_to_records(*direction) @ weights for direction in dense])
    solution = Solution(solver(RECORDS, kernel), genetic, residual)
    for directions in structure.compute_jacobian(structure.start), DenseDirections(dense):
        np.testing.assert_allclose(
            solution.compute_information(directions),
            vectors @ projection @ vectors.T / 2,
            atol=1e-8,
        )


def test_the_shrinkages_curvature_is_its_hessian_at_the_target():
    structure = make_structure("unstructured")
    shrinkage = Shrinkage(structure.shrinkage.standard_deviations, 4)
    covariances = np.array(structure.compute_unfloored_covariances(structure.start))
    dense = compute_dense_jacobian(structure)

    def compute_gradient(matrices):
        return np.tensordot(dense, list(map(shrinkage.compute_gradient, matrices)), 3)

    expected = [
        (compute_gradient(covariances - step) - compute_gradient(covariances + step)) / 2e-6
        for step in 1e-6 * dense
    ]
    actual = shrinkage.compute_curvature(covariances, structure.patterns)
    np.testing.assert_allclose(actual, expected, atol=1e-5)
