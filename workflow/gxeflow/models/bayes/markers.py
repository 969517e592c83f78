"""BayesA and BayesB: one effect per marker, each with a separate variance."""

from itertools import repeat

import numpy as np

from gxeflow.models.bayes import variates
from gxeflow.models.bayes.conditionals import draw_effects, rescale_terms
from gxeflow.models.bayes.priors import SCALE_SHAPE, Priors
from gxeflow.models.bayes.sweep import Design, compute_genetic_values
from gxeflow.models.bayes.tiles import allocate_aligned_zeros
from gxeflow.models.bayes.variates import Floats, stream_variates
from gxeflow.trial import Array

# Sweeps between joint rescalings of all terms, which are cheap, and between separate ones.
JOINT_RESCALE_INTERVAL = 2
SEPARATE_RESCALE_INTERVAL = 16


class MarkerEffects:
    """One chain's effects and their hyperparameters; see `chain.Effects`."""

    def __init__(self, design: Design, priors: Priors, rng: np.random.Generator) -> None:
        self.design, self.priors, self.rng = design, priors, rng
        shape = design.squares.shape
        self.effect_counts = [shape[1], (shape[0] - 1) * shape[1]][: shape[0]]
        design_variance = float(design.squares[0].sum(dtype=float) / design.counts.sum())
        self.scale_rate = (SCALE_SHAPE - 1) * design_variance / priors.term_scale
        # Overdispersed starting values let R-hat detect chains that have not converged.
        self.scales = priors.term_scale / design_variance * 2 ** rng.uniform(-1, 1, 2)
        self.inclusion = np.full(
            2, priors.inclusion[0] / sum(priors.inclusion) if priors.inclusion else 1.0
        )
        self.precisions = np.empty(shape, np.float32)
        self.precisions[0], self.precisions[1:] = (priors.degrees_of_freedom + 2) / self.scales
        self.effects = np.zeros(shape, np.float32)
        self.sums = np.zeros((2, *shape), np.float32)
        self.workspace = np.ones((4, *shape), np.float32)
        self.residual = allocate_aligned_zeros(design.counts.shape)
        self.genetic = np.zeros_like(self.residual)
        self.normals = stream_variates(lambda count: variates.draw_normals(rng, count), shape)
        random_bits = stream_variates(lambda count: variates.draw_bits(rng, count), shape)
        # BayesA does not use the random bits.
        self.random_bits = random_bits if priors.inclusion else repeat(next(random_bits))
        inclusion_names = ["inclusion_main", "inclusion_gxe"][: len(self.effect_counts)]
        self.hyperparameter_names = inclusion_names if priors.inclusion else []
        self.chi_squares = stream_variates(
            lambda n: variates.draw_chi_squares(rng, n, priors.degrees_of_freedom + 1), shape
        )
        self.sweep_count = 0

    def update(self, error_variance: float, keep: bool) -> None:
        priors, rng = self.priors, self.rng
        totals = draw_effects(
            *self.design,
            error_variance,
            self.scales,
            self.inclusion,
            next(self.normals),
            next(self.random_bits),
            next(self.chi_squares),
            keep,
            self.workspace,
            self.effects,
            self.precisions,
            self.sums,
            self.residual,
            self.genetic,
        )
        for term, effect_count in enumerate(self.effect_counts):
            precision_sum, included_count = totals[2 * term : 2 * term + 2]
            gamma_shape = effect_count * priors.degrees_of_freedom / 2 + SCALE_SHAPE
            self.scales[term] = rng.standard_gamma(gamma_shape) / (
                precision_sum / 2 + self.scale_rate
            )
            if priors.inclusion:
                beta_a, beta_b = priors.inclusion
                self.inclusion[term] = min(
                    rng.beta(beta_a + included_count, beta_b + effect_count - included_count),
                    1 - 1e-9,
                )
        self.sweep_count += 1
        if self.sweep_count % SEPARATE_RESCALE_INTERVAL == 0:
            # Recompute the genetic values, since rescaling would amplify their rounding errors.
            term_values = compute_genetic_values(self.design.tiles, self.design.units, self.effects)
            drift = term_values[0] + (term_values[1:] if len(term_values) > 1 else 0) - self.genetic
            self.genetic += drift
            self.residual -= self.design.counts * drift
            for term, rows in enumerate((slice(0, 1), slice(1, None))[: len(self.effect_counts)]):
                self._rescale_rows(
                    term_values[rows], rows, self.scales[term : term + 1], error_variance
                )
        elif self.sweep_count % JOINT_RESCALE_INTERVAL == 0:
            self._rescale_rows(
                self.genetic, slice(None), self.scales[: len(self.effect_counts)], error_variance
            )

    def get_hyperparameters(self) -> list[float]:
        return self.inclusion.tolist()[: len(self.hyperparameter_names)]

    def _rescale_rows(
        self, term_values: Floats, rows: slice, scales: Array, error_variance: float
    ) -> None:
        rescale_terms(
            term_values,
            self.design.counts,
            error_variance,
            self.scale_rate,
            self.rng.standard_normal(),
            self.rng.random(),
            scales,
            self.effects[rows],
            self.precisions[rows],
            self.residual,
            self.genetic,
        )
