"""A penalty that regularises a covariance with many parameters, and keeps it positive definite.

One term shrinks towards a target: the nearest matrix with equal standardised variances and equal
correlations, weighted as `prior_sample_size` lines. The other is a weak Wishart prior, which moves
poorly determined variances away from zero, towards their posterior mean.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from gxeflow.models.mixed.directions import RankTwoDirections
from gxeflow.trial import Array

MIN_CURVATURE = 0.15  # per eigenvector, as a fraction of `prior_sample_size`; 0.5 at the target


@dataclass(frozen=True)
class Shrinkage:
    standard_deviations: Array  # (m,), which standardise the environments
    prior_sample_size: float  # the target's weight, in lines
    wishart_weight: float = 2

    def compute_penalty(self, covariance: Array) -> float:
        """Return the log prior: at most zero, and −∞ unless `covariance` is positive definite."""
        eigenvalues = np.linalg.eigvalsh(
            covariance / np.outer(self.standard_deviations, self.standard_deviations)
        )
        if eigenvalues[0] < 1e-9:
            return -np.inf
        target = self._fit_target(np.linalg.inv(covariance))
        # tr(target·covariance⁻¹) is m, so their divergence has only the determinants.
        target_divergence = np.linalg.slogdet(covariance)[1] - np.linalg.slogdet(target)[1]
        eigenvalues = eigenvalues / len(eigenvalues)
        wishart_divergence = (eigenvalues - np.log(eigenvalues) - 1).sum()
        return (
            -(self.prior_sample_size * target_divergence + self.wishart_weight * wishart_divergence)
            / 2
        )

    def compute_gradient(self, covariance: Array) -> Array:
        """Return the penalty's (m, m) derivative with respect to `covariance`."""
        precision = np.linalg.inv(covariance)
        gradient = self.prior_sample_size * (
            precision @ self._fit_target(precision) @ precision - precision
        )
        gradient += self.wishart_weight * (
            precision - np.diag(self.standard_deviations**-2 / len(precision))
        )
        return gradient / 2

    def compute_curvature(self, covariances: Array, directions: RankTwoDirections) -> Array:
        """Return minus the (q, q) Hessian, made positive, of (c, m, m) `covariances`' penalties."""
        precisions, target_basis = np.linalg.inv(covariances), self._build_target_basis()
        weighted, correction = np.empty_like(precisions), np.zeros((len(directions),) * 2)
        for index, precision in enumerate(precisions):
            # In this basis, the Hessian's weight of entry (a, b) is that of a plus that of b.
            ratios, basis = eigh(
                self._fit_target(precision), covariances[index], check_finite=False
            )
            weights = self.prior_sample_size * np.maximum(ratios - 0.5, MIN_CURVATURE)
            weighted[index] = basis * weights @ basis.T
            # The target is re-estimated with the matrix, so changes in its span are unpenalised.
            images = np.zeros((len(target_basis), *precisions.shape))
            images[:, index] = weighted[index] @ target_basis @ precision
            cross_terms = directions.contract(images)
            gram = np.tensordot(images[:, index], target_basis, ((1, 2), (1, 2)))
            correction += cross_terms.T @ np.linalg.solve(gram, cross_terms)
        weighted += self.wishart_weight / 2 * precisions
        return directions.compute_trace_products(weighted, precisions) - correction

    def _build_target_basis(self) -> Array:
        """(2, m, m): the mean over environments, and the contrasts between them."""
        mean = np.outer(self.standard_deviations, self.standard_deviations) / len(
            self.standard_deviations
        )
        return np.array([mean, np.diag(self.standard_deviations**2) - mean])

    def _fit_target(self, precision: Array) -> Array:
        """Return the matrix in the target's span that is nearest to the inverse of `precision`."""
        target_basis = self._build_target_basis()
        ranks = np.einsum("kii,i->k", target_basis, self.standard_deviations**-2)
        return np.tensordot(ranks / (target_basis * precision).sum(axis=(1, 2)), target_basis, 1)


class DiagonalShrinkage(Shrinkage):
    """Shrinks a covariance between traits towards a diagonal target."""

    def _build_target_basis(self) -> Array:
        return (
            np.diag(self.standard_deviations)[:, :, None]
            * np.diag(self.standard_deviations)[:, None, :]
        )
