"""Regresses k lines on g reference lines by their pedigree, with the founders' means unknown."""

from typing import NamedTuple

import numpy as np

from gxeflow.trial.arrays import Array

# Added to the pedigree's diagonal, as a fraction of its mean, since its blocks can be singular.
PEDIGREE_NUGGET = 0.01


class Kriging(NamedTuple):
    """Conditional variances are in units of `reference_variance`."""

    weights: Array  # (k, g)
    cross: Array  # (k, g), the relationships with the reference lines
    design: Array  # (k, d), of the unknown means
    multipliers: Array  # (k, d), Lagrange's, for weights that reproduce `design`
    nugget: float
    reference_variance: float

    def compute_covariance(self, relationships: Array) -> Array:
        """Return the (k, k) conditional covariance, from the k lines' prior `relationships`."""
        covariance = relationships - self.weights @ self.cross.T + self.multipliers @ self.design.T
        covariance[np.diag_indices_from(covariance)] += self.nugget
        return (covariance + covariance.T) / (2 * self.reference_variance)

    def compute_variances(self, diagonal: Array) -> Array:
        """Return the diagonal of `compute_covariance`, from the (k,) prior `diagonal`."""
        variances = diagonal - np.vecdot(self.weights, self.cross) + self.nugget
        return (variances + np.vecdot(self.multipliers, self.design)) / self.reference_variance


def compute_kriging(reference: Array, cross: Array, design: Array | None = None) -> Kriging:
    """`reference` is the (g, g) pedigree relationship, and `cross` is (k, g).

    `design`, (k + g, d), has the k lines first. By default all lines have one mean.
    """
    from scipy.linalg import cho_factor, cho_solve  # slow to import, and few data sets need it

    design = np.ones((sum(cross.shape), 1)) if design is None else design
    design, reference_design = np.split(design, [len(cross)])
    nugget = PEDIGREE_NUGGET * float(np.diag(reference).mean())
    reference = reference + nugget * np.eye(len(reference))
    reference_variance = compute_mean_variance(reference)
    factor = cho_factor(reference, overwrite_a=True, check_finite=False)
    weights = cho_solve(factor, cross.T, check_finite=False).T
    mean_weights = cho_solve(factor, reference_design, check_finite=False).T
    multipliers = np.linalg.solve(
        mean_weights @ reference_design, (design - weights @ reference_design).T
    ).T
    weights += multipliers @ mean_weights
    return Kriging(weights, cross, design, multipliers, nugget, reference_variance)


def compute_mean_variance(relationship: Array) -> float:
    """Return the lines' expected variance around their mean."""
    return float(np.diag(relationship).mean(dtype=float) - relationship.mean(dtype=float))
