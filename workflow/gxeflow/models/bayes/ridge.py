"""Bayesian ridge regression on a kernel's square root, at a cost that does not grow with p.

The root's columns are orthogonal, so on a complete environment × line grid the effects are
conditionally independent. Missing cells are filled by data augmentation.
"""

from functools import reduce

import numpy as np

from gxeflow.models.bayes import variates
from gxeflow.models.bayes.priors import Priors
from gxeflow.models.bayes.variates import Floats, stream_variates
from gxeflow.trial import Mask

# BLAS is several times faster on a product that is small enough to need no copy of the matrix.
MAX_BLOCK_PRODUCT_SIZE = 500_000
MIN_BLOCK_ROWS = 32


class RidgeEffects:
    """One chain's effects and their variances; see `chain.Effects`. `root` is (n, r)."""

    def __init__(
        self,
        root: Floats,
        observed: Mask,
        has_interaction: bool,
        priors: Priors,
        rng: np.random.Generator,
    ) -> None:
        self.root, self.priors, self.rng = root, priors, rng
        self.eigenvalues = np.einsum("ij,ij->j", root, root)
        m, rank = len(observed), root.shape[1]
        # Records per column and line, once the grid is complete.
        self.records_per_cell = 1 if has_interaction else m
        missing = ~observed if has_interaction else (~observed).sum(axis=0, keepdims=True)
        self.missing_sd = np.sqrt(missing, dtype=np.float32)
        self.effects = np.zeros((1 + m * has_interaction, rank), np.float32)
        self.sums = np.zeros((2, *self.effects.shape), np.float32)
        self.genetic, self.residual = np.zeros((2, *missing.shape), np.float32)
        block_height = MAX_BLOCK_PRODUCT_SIZE // (len(missing) * max(rank, 1))
        block_height = block_height if block_height >= MIN_BLOCK_ROWS else len(root)
        self.blocks = [
            slice(start, start + block_height) for start in range(0, len(root), block_height)
        ]
        self.hyperparameter_names = ["var_main", "var_gxe"][: 1 + has_interaction]
        # Overdispersed starting values let R-hat detect chains that have not converged.
        prior_mode = priors.term_scale / (priors.degrees_of_freedom + 2)
        self.variances = (prior_mode * 2 ** rng.uniform(-1, 1, 1 + has_interaction)).tolist()
        self.normals = stream_variates(
            lambda count: variates.draw_normals(rng, count), self.effects.shape
        )
        self.augmentation_normals = stream_variates(
            lambda count: variates.draw_normals(rng, count), missing.shape
        )

    def update(self, error_variance: float, keep: bool) -> None:
        noise = error_variance**0.5 * self.missing_sd * next(self.augmentation_normals)
        augmented = self.residual + noise
        augmented += self.records_per_cell * self.genetic
        evidence = reduce(np.add, (augmented[:, rows] @ self.root[rows] for rows in self.blocks))
        normals, effects = next(self.normals), self.effects
        conditional_means = np.empty_like(effects)
        has_interaction = len(effects) > 1
        # The main effect is drawn with the interactions integrated out.
        marginal_variance = error_variance + (
            self.variances[1] * self.eigenvalues if has_interaction else 0
        )
        records_per_line = len(evidence) * self.records_per_cell
        posterior_variance = 1 / (
            records_per_line * self.eigenvalues / marginal_variance + 1 / self.variances[0]
        )
        conditional_means[0] = posterior_variance * evidence.sum(axis=0) / marginal_variance
        effects[0] = conditional_means[0] + np.sqrt(posterior_variance) * normals[0]
        combined = effects
        if has_interaction:
            shrinkage = self.variances[1] / marginal_variance
            conditional_means[1:] = shrinkage * (evidence - self.eigenvalues * conditional_means[0])
            effects[1:] = shrinkage * (evidence - self.eigenvalues * effects[0])
            effects[1:] += np.sqrt(error_variance * shrinkage) * normals[1:]
            combined = effects[0] + effects[1:]
        for rows in self.blocks:
            self.genetic[:, rows] = combined @ self.root[rows].T
        if keep:
            self.sums[0] += conditional_means
        for term, term_effects in enumerate((effects[:1], effects[1:])[: len(self.variances)]):
            sum_of_squares = float(np.vdot(term_effects, term_effects)) + self.priors.term_scale
            self.variances[term] = sum_of_squares / self.rng.chisquare(
                term_effects.size + self.priors.degrees_of_freedom
            )

    def get_hyperparameters(self) -> list[float]:
        return self.variances
