"""A trait's plots by cell, and the training records that a model gets from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gxeflow.trial.arrays import Array, Indices, Mask
from gxeflow.trial.loadings import Loadings, estimate_loadings
from gxeflow.trial.scales import Scale

# An environment's own plot variance outweighs the pooled one from this many degrees of freedom.
POOLED_DEGREES_OF_FREEDOM = 10
MIN_REPEAT_COUNT = 30


@dataclass(frozen=True, eq=False)
class Records:
    """A model's training records, as (m, n) arrays."""

    values: Array  # NaN where unobserved or held out
    noise: Array  # known error variance of a record; zero without replicates

    @cached_property
    def observed(self) -> Mask:
        return ~np.isnan(self.values)

    @cached_property
    def weights(self) -> Array:
        """Approximate relative precisions: mean 1 in each environment, and 0 where unobserved."""
        if not self.noise.any():
            return self.observed.astype(float)
        is_empty = ~self.observed.any(axis=1, keepdims=True)
        noise = np.where(self.observed | is_empty, self.noise, np.nan)
        median_noise = np.nanmedian(noise, axis=1, keepdims=True)
        # Part of the error does not shrink with replication. The median noise approximates it.
        floor = np.where(median_noise > 0, median_noise, np.nanmedian(noise[noise > 0]))
        weights = 1 / (floor + noise)
        return np.nan_to_num(weights / np.nanmean(weights, axis=1, keepdims=True)) * self.observed

    @cached_property
    def modal_noise(self) -> Array:
        """(m,) commonest `noise` among each environment's records; 0 if it has none."""
        modes = np.zeros(len(self.values))
        for index in np.flatnonzero((self.noise * self.observed).any(axis=1)):
            levels, counts = np.unique(self.noise[index, self.observed[index]], return_counts=True)
            modes[index] = levels[counts.argmax()]
        return modes

    @cached_property
    def noise_offsets(self) -> Array:
        """`noise` less `modal_noise`; zero where unobserved, or where they differ by rounding."""
        offsets = self.noise - self.modal_noise[:, None]
        return offsets * (self.observed & (np.abs(offsets) > 1e-11 * self.noise))

    def select_lines(self, rows: Indices) -> Records:
        return Records(self.values.take(rows, axis=1), self.noise.take(rows, axis=1))

    def standardise_values(self) -> tuple[Records, Array, float]:
        """Return the records centred by environment and divided by the pooled SD.

        Also return the (m,) means and that within-environment SD. Both are weighted, so a record
        with a very large standard error has no influence.
        """
        weights = self.weights
        means = np.nanmean(weights * self.values, axis=1)
        centred = self.values - means[:, None]
        degrees_of_freedom = self.observed.sum(axis=1) - 1
        scale = float(
            np.sqrt(
                self._compute_variances(centred) @ degrees_of_freedom / degrees_of_freedom.sum()
            )
        )
        return Records(centred / scale, self.noise / scale**2), means, scale

    def compute_standard_deviations(self) -> Array:
        """Return the (m,) SDs of standardised records, shrunk towards their median."""
        counts = self.observed.sum(axis=1) - 1
        variances = self._compute_variances(self.values)
        counts = counts * (variances > 1e-14)
        log_variances = np.log(np.maximum(variances, 1e-14))
        prior_sum = 2 * np.median(log_variances[counts > 0])
        return np.exp((counts * log_variances + prior_sum) / (counts + 2) / 2)

    @cached_property
    def loadings(self) -> Loadings:
        """How strongly each environment separates the lines. The records must be standardised."""
        return estimate_loadings(self.values, self.weights, self.compute_standard_deviations())

    def _compute_variances(self, centred: Array) -> Array:
        """Return the (m,) variances, less a noisy environment's excess known noise."""
        counts = np.maximum(self.observed.sum(axis=1) - 1, 1)
        variances = np.nansum(self.weights * centred**2, axis=1) / counts
        if not self.noise.any():
            return variances
        median_variance, median_noise = (
            np.quantile(v, 0.5, method="lower")
            for v in (variances, self.compute_mean_noise_by_environment())
        )
        excess = self.compute_mean_noise_by_environment() - median_noise
        # The remainder of a large variance is mostly sampling error, so subtract that too.
        remainder = np.maximum(variances - excess * (1 + np.sqrt(2 / counts)), median_variance)
        return (
            np.where(excess > median_variance, np.minimum(remainder, variances), variances)
            if median_variance
            else variances
        )

    def compute_mean_noise_by_environment(self) -> Array:
        """Return each environment's weighted mean of `noise`, (m,)."""
        return (self.weights * self.noise).sum(axis=1) / np.maximum(self.observed.sum(axis=1), 1)

    def compute_mean_noise(self) -> float:
        return float((self.weights * self.noise).sum() / self.observed.sum())


@dataclass(frozen=True, eq=False)
class Trait:
    """One trait's plots, summarised per cell in (m, n) arrays."""

    means: Array  # NaN where unobserved
    plots: Array
    squares: Array  # sum of squares of the cell's plots around their mean
    variances: Array  # the cell's squared standard error, from the file or the field's model
    # Both are set for a bounded trait, and `transformed` has its plots on the transformed scale.
    scale: Scale | None = None
    transformed: Trait | None = None

    @property
    def observed(self) -> Mask:
        return self.plots > 0

    def build_records(self, held_out: Mask | None = None) -> Records:
        """Return training records that do not depend on the cells in `held_out`."""
        training_mask = self.observed if held_out is None else self.observed & ~held_out
        values = np.where(training_mask, self.means, np.nan)
        plots = np.where(training_mask, self.plots, 0)
        plot_variance = _estimate_plot_variance(
            values, plots, np.where(training_mask, self.squares, 0)
        )
        has_given_variances = self.variances.any(axis=1, keepdims=True)
        noise = np.where(
            has_given_variances, self.variances, plot_variance[:, None] / np.maximum(plots, 1)
        )
        return Records(values, noise * training_mask)


def is_error_known(plots: Array, min_repeats: int = MIN_REPEAT_COUNT) -> bool:
    """Return whether the cells' plot counts, `plots`, suffice to estimate the plot variance.

    An estimate from few replicated cells is imprecise, and an overestimate would downweight every
    record.
    """
    return bool(np.maximum(plots - 1, 0).sum() >= min(min_repeats, np.count_nonzero(plots) / 2))


def _estimate_plot_variance(values: Array, plots: Array, squares: Array) -> Array:
    """Return the (m,) variance between plots of one cell.

    Environments differ in scale, so it is pooled as a fraction of their total variance.
    """
    degrees_of_freedom = np.maximum(plots - 1, 0).sum(axis=1)
    within_squares = squares.sum(axis=1)
    if not within_squares.any() or not is_error_known(plots):
        return np.zeros(len(values))
    plot_counts = plots.sum(axis=1)
    means = np.nansum(plots * values, axis=1) / np.maximum(plot_counts, 1)
    between_squares = np.nansum(plots * (values - means[:, None]) ** 2, axis=1)
    total_variance = (within_squares + between_squares) / np.maximum(plot_counts - 1, 1)
    varies = total_variance > 0
    pooled_fraction = (within_squares[varies] / total_variance[varies]).sum() / degrees_of_freedom[
        varies
    ].sum()
    prior = POOLED_DEGREES_OF_FREEDOM
    return np.minimum(
        (within_squares + prior * pooled_fraction * total_variance) / (degrees_of_freedom + prior),
        total_variance,
    )
