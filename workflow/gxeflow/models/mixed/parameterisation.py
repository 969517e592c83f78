"""`Structure`: A and B as functions of variance components and loadings."""

from dataclasses import dataclass

import numpy as np

from gxeflow.models.mixed.directions import (
    GENETIC,
    DenseDirections,
    Directions,
    RankTwoDirections,
)
from gxeflow.models.mixed.shrinkage import Shrinkage
from gxeflow.trial import Array

# Relative variance added to a penalised B. It bounds the likelihood when two environments are
# identical or one is constant.
RESIDUAL_FLOOR = 1e-3


@dataclass(frozen=True)
class Structure:
    """(A, B) = Σ θⱼ patterns[j] + (ΛΛᵀ, 0).

    The parameters are the q components θ, then the (m, factors) loadings Λ, if there are any.
    """

    patterns: Directions  # `RankTwoDirections` if there are loadings or `shrinkage`
    start: Array
    lower: Array
    names: tuple[str, ...] = ()  # of the components, where they are few enough to report
    shrinkage: Shrinkage | None = None

    @property
    def is_penalised(self) -> bool:
        return self.shrinkage is not None

    def get_loadings(self, parameters: Array) -> Array:
        """Return Λ, (m, factors)."""
        return parameters[len(self.patterns) :].reshape(self.patterns.column_count, -1)

    def compute_unfloored_covariances(self, parameters: Array) -> tuple[Array, Array]:
        """Return A, and B without `RESIDUAL_FLOOR`."""
        genetic, residual = self.patterns.combine(parameters[: len(self.patterns)])
        loadings = self.get_loadings(parameters)
        return genetic + loadings @ loadings.T, residual

    def compute_covariances(self, parameters: Array) -> tuple[Array, Array]:
        """Return A and B, each (m, m)."""
        genetic, residual = self.compute_unfloored_covariances(parameters)
        floor = (
            np.diag(RESIDUAL_FLOOR * self.shrinkage.standard_deviations**2) if self.shrinkage else 0
        )
        return genetic, residual + floor

    def compute_jacobian(self, parameters: Array) -> Directions:
        """Return the derivatives of A and B with respect to each parameter."""
        loadings = self.get_loadings(parameters)
        if not loadings.size:
            return self.patterns
        assert isinstance(self.patterns, RankTwoDirections)
        environments, factors = np.indices(loadings.shape).reshape(2, -1)
        pairs = np.array([environments, len(self.patterns.vectors) + factors])
        return self.patterns.append_directions(loadings.T, GENETIC, pairs, 1)

    def match_parameters(self, genetic: Array, residual: Array) -> Array:
        """Return starting parameters that approximate `genetic` and `residual` by least squares."""
        standard_deviations = np.sqrt(np.diag(genetic + residual))
        scales = np.outer(standard_deviations, standard_deviations)
        factor_count = self.get_loadings(self.start).shape[1]
        loadings = standard_deviations[:, None] * _compute_principal_loadings(
            genetic / scales, factor_count
        )
        assert isinstance(self.patterns, DenseDirections | RankTwoDirections)
        weights = np.array([np.diag(standard_deviations**-2)] * 2)
        target = np.array([genetic - loadings @ loadings.T, residual]) / scales**2
        gram = self.patterns.compute_trace_products(weights, weights)
        # The ridge is for patterns that coincide, as all do in a single environment.
        components = np.linalg.solve(
            gram + np.diag(1e-11 * np.diag(gram) + 1e-300), self.patterns.contract(target)
        )
        parameters = np.append(components, loadings)
        parameters = np.maximum(parameters, self.lower + np.abs(self.start) / 50)
        return parameters if self.compute_penalty(parameters) > -np.inf else self.start

    def is_nearly_linear(self, step: Array) -> bool:
        standard_deviations = self.shrinkage.standard_deviations[:, None] if self.shrinkage else 1
        return bool(((self.get_loadings(step) / standard_deviations) ** 2).sum(axis=1).max() < 0.02)

    def compute_penalty(self, parameters: Array) -> float:
        return (
            sum(map(self.shrinkage.compute_penalty, self.compute_unfloored_covariances(parameters)))
            if self.shrinkage
            else 0
        )

    def compute_penalty_derivatives(self, parameters: Array) -> tuple[Array | float, Array | float]:
        """Return the gradient and curvature of any penalty other than `shrinkage`."""
        return 0, 0


def _compute_principal_loadings(covariance: Array, factor_count: int) -> Array:
    """Return (m, factor_count) principal-axis loadings, with positive specific variances."""
    variances, loadings = np.diag(covariance), np.zeros((len(covariance), factor_count))
    for _ in range(8 if factor_count else 0):
        specific_variances = np.clip(
            variances - (loadings**2).sum(axis=1), 0.15 * variances, 0.6 * variances
        )
        eigenvalues, eigenvectors = (
            p[..., -factor_count:] for p in np.linalg.eigh(covariance - np.diag(specific_variances))
        )
        loadings = eigenvectors * np.sqrt(np.maximum(eigenvalues, 0.01))
    return loadings
