"""Adapts the mixed model's restricted likelihood to the optimiser in `gxeflow.reml`."""

from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dtrtri

from gxeflow.models.mixed.directions import RankTwoDirections
from gxeflow.models.mixed.parameterisation import Structure
from gxeflow.models.mixed.solution import Solution
from gxeflow.models.mixed.solvers.base import Solver, factorise_cholesky
from gxeflow.progress import report_progress
from gxeflow.reml.newton import Optimum, maximise_log_likelihood
from gxeflow.trial import Array

# Damps the steps of poorly identified loadings, in which A is not linear.
LOADING_DAMPING = 5
# From here on the information is most of a step's cost, so a refit starts with the previous one.
MIN_PARAMETERS_FOR_REUSE = 400
# Relative to the diagonal. It covers the rounding of an information matrix in single precision.
INFORMATION_RIDGE = 1e-5


def fit_covariances(
    solver: Solver,
    structure: Structure,
    start: Array | Optimum,
    tolerance: float,
    threshold: float = -np.inf,
) -> tuple[Optimum, Solution]:
    """Estimate the structure's parameters by REML, to within `tolerance` in log-likelihood.

    Also returns the last solution evaluated, which is one short Newton step from the optimum.
    `start` may be the structure's optimum in a similar model. The fit stops early once it is clear
    that the log-likelihood cannot reach `threshold`.
    """
    information = None
    if isinstance(start, Optimum):
        if len(start.parameters) >= MIN_PARAMETERS_FOR_REUSE:
            information = start.information
        start = start.parameters
    last_solution: list[Solution] = []

    def evaluate_point(parameters: Array, approximate: bool) -> _LikelihoodPoint:
        point = _LikelihoodPoint(solver, structure, parameters, approximate)
        last_solution[:] = [point.solution]
        return point

    return maximise_log_likelihood(
        evaluate_point, structure, start, tolerance, solver.probe_count, information, threshold
    ), last_solution[0]


def compute_covariance_errors(
    structure: Structure, optimum: Optimum, max_count: int | None = None
) -> Array:
    """Return (q, 2, m, m) independent errors in A and B, each of one standard error.

    Their outer products sum to the estimates' covariance. `max_count` limits q.
    """
    errors = compute_parameter_errors(structure, optimum)
    errors = condense_errors(errors, max_count or len(errors))
    return structure.compute_jacobian(optimum.parameters).combine(errors)


def compute_parameter_errors(structure: Structure, optimum: Optimum) -> Array:
    """Return (q, q) independent errors in the q parameters, one per row."""
    # A weak prior bounds each error by the magnitudes of the estimate and the starting value.
    prior_scales = np.sqrt(10 * (optimum.parameters**2 + structure.start**2))
    precision = optimum.information * np.outer(prior_scales, prior_scales)
    precision[np.diag_indices_from(precision)] += 1 + INFORMATION_RIDGE * np.diag(precision)
    return np.asarray(dtrtri(factorise_cholesky(precision)[0], lower=True)[0] * prior_scales)


def condense_errors(errors: Array, max_count: int) -> Array:
    """Reduce `errors` to `max_count` random combinations with the same expected covariance."""
    if len(errors) <= max_count:
        return errors
    signs = np.random.default_rng(0).choice([-1, 1], (max_count, len(errors)))
    return np.tensordot(signs / np.sqrt(max_count), errors, 1)


class _LikelihoodPoint:
    """The likelihood, and its penalised derivatives, at some parameters."""

    def __init__(
        self, solver: Solver, structure: Structure, parameters: Array, approximate: bool
    ) -> None:
        self.structure, self.parameters, self.approximate = structure, parameters, approximate
        self.unfloored_covariances = structure.compute_unfloored_covariances(parameters)
        self.directions = structure.compute_jacobian(parameters)
        self.solution = Solution(solver, *structure.compute_covariances(parameters))
        self.penalty_gradient, self.penalty_curvature = structure.compute_penalty_derivatives(
            parameters
        )
        self.log_likelihood = self.solution.log_likelihood
        report_progress(
            f"REML with {len(parameters)} parameters: log-likelihood {self.log_likelihood:.1f}"
        )

    @cached_property
    def matrix_gradients(self) -> Array:
        """(2, m, m) derivatives with respect to the entries of A and of B."""
        gradients = np.array(self.solution.compute_gradient(self.approximate))
        shrinkage = self.structure.shrinkage
        return (
            gradients + list(map(shrinkage.compute_gradient, self.unfloored_covariances))
            if shrinkage
            else gradients
        )

    @property
    def gradient(self) -> Array:
        return self.directions.contract(self.matrix_gradients) + self.penalty_gradient

    @property
    def information(self) -> Array:
        information = self.solution.compute_information(self.directions) + self.penalty_curvature
        if shrinkage := self.structure.shrinkage:
            assert isinstance(self.directions, RankTwoDirections)
            covariances = np.array(self.unfloored_covariances)
            information += shrinkage.compute_curvature(covariances, self.directions)
        if factor_count := self.structure.get_loadings(self.parameters).shape[1]:
            # A is quadratic in the loadings. Without this term a weak factor's steps overshoot.
            eigenvalues, eigenvectors = np.linalg.eigh(self.matrix_gradients[0])
            loading_curvature = np.kron(
                (eigenvectors * np.maximum(-2 * eigenvalues, 0)) @ eigenvectors.T,
                np.eye(factor_count),
            )
            loading_curvature += np.diag(
                np.repeat(LOADING_DAMPING / np.diag(sum(self.unfloored_covariances)), factor_count)
            )
            information[-len(loading_curvature) :, -len(loading_curvature) :] += loading_curvature
        return information
