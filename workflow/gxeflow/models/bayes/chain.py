"""One Markov chain: draws the means and the error variance, and delegates the genetic effects."""

from typing import Protocol

import numpy as np

from gxeflow.models.bayes.compiled import jit_cached
from gxeflow.models.bayes.priors import Priors
from gxeflow.models.bayes.variates import Floats
from gxeflow.trial import Array, Records


class Effects(Protocol):
    """The sampler of one chain's genetic effects, with t rows of q regressors.

    A *column* is one environment under `gxe`, and all environments together otherwise.
    """

    effects: Floats  # (t, q), the current draw
    genetic: Floats  # (columns, n or more) genetic values, valid wherever there are records
    residual: Floats  # shaped like `genetic`: sums of the records' residuals, set by the chain
    hyperparameter_names: list[str]  # in the order of `get_hyperparameters`
    sums: Floats  # (2, t, q) running sums of conditional means and inclusion probabilities

    def update(self, error_variance: float, keep: bool) -> None:
        """Draw all effects and hyperparameters given `residual`; add to `sums` if `keep`."""

    def get_hyperparameters(self) -> list[float]: ...


class Chain:
    """The state of one Gibbs chain. `error` is the current error variance."""

    def __init__(
        self, records: Records, effects: Effects, priors: Priors, rng: np.random.Generator
    ):
        self.effects, self.priors, self.rng = effects, priors, rng
        self.environments, lines = np.nonzero(records.observed)
        column_count, width = effects.genetic.shape
        # Each record's index in the flattened `genetic` and `residual` arrays.
        self.flat_indices = (
            np.minimum(self.environments, column_count - 1) * width + lines
        ).astype(np.uintp)
        self.values = records.values[records.observed]
        self.noise = records.noise[records.observed]
        # A record with known noise variance measures a latent cell value, which is drawn too.
        self.cells = self.values.copy()
        self.latent_count = len(self.values) if self.noise.any() else 0
        self.environment_offsets = np.cumsum([0, *records.observed.sum(axis=1)]).astype(np.uintp)
        self.means = np.zeros(len(records.values))
        self.error = priors.error_scale / (priors.degrees_of_freedom + 2)

    def run_sweep(self, keep: bool) -> None:
        """Run one Gibbs sweep. If `keep`, it contributes to the posterior means."""
        self.error = _draw_error_and_means(
            self.flat_indices,
            self.environment_offsets,
            self.values,
            self.noise,
            self.effects.genetic,
            self.priors.error_scale,
            self.rng.chisquare(len(self.values) - len(self.means) + self.priors.degrees_of_freedom),
            self.rng.standard_normal(len(self.means) + self.latent_count),
            self.means,
            self.cells,
            self.effects.residual,
        )
        self.effects.update(self.error, keep)


@jit_cached
def _draw_error_and_means(
    flat_indices: np.ndarray,
    offsets: np.ndarray,
    values: Array,
    noise: Array,
    genetic: Floats,
    error_scale: float,
    chi_square: float,
    normals: Array,
    means: Array,
    cells: Array,
    residual: Floats,
) -> float:
    """Draw the error variance with the means integrated out, then `means`, then noisy `cells`.

    Environment e has the records from `offsets[e]` up to `offsets[e + 1]`. Updates `means` and
    `cells` in place, writes the residual sums per column and line to `residual`, and returns the
    error variance.
    """
    flat_genetic, flat_residual = genetic.reshape(-1), residual.reshape(-1)
    sum_of_squares = error_scale
    for e in range(len(means)):
        total = 0.0
        for k in range(offsets[e], offsets[e + 1]):
            deviation = cells[k] - flat_genetic[flat_indices[k]]
            total += deviation
            sum_of_squares += deviation * deviation
        means[e] = total / (offsets[e + 1] - offsets[e])
        sum_of_squares -= total * means[e]
    error_variance = sum_of_squares / chi_square
    flat_residual[:] = 0
    for e in range(len(means)):
        means[e] = mean = (
            means[e] + np.sqrt(error_variance / (offsets[e + 1] - offsets[e])) * normals[e]
        )
        for k in range(offsets[e], offsets[e + 1]):
            fitted = mean + flat_genetic[flat_indices[k]]
            if noise[k] > 0:
                reliability = error_variance / (error_variance + noise[k])
                perturbation = np.sqrt(reliability * noise[k]) * normals[len(means) + np.intp(k)]
                cells[k] = fitted + reliability * (values[k] - fitted) + perturbation
            flat_residual[flat_indices[k]] += cells[k] - fitted
    return error_variance
