"""Predictions of a Bayesian regression, and their errors, from its stored draws."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.lines import Lines
from gxeflow.kernels.panel import Panel
from gxeflow.models.bayes.state import BayesianState, KernelRoot
from gxeflow.models.posterior import Appraisal, EnvironmentCovariance, Posterior, Prediction
from gxeflow.trial import Array, Mask
from gxeflow.trial.calls import iterate_marker_blocks


class BayesianPosterior(Posterior):
    """`Posterior` documents the methods."""

    def __init__(self, state: BayesianState, panel: Panel) -> None:
        self.state, self.panel, self.means = state, panel, state.means
        self.environment_covariance = EnvironmentCovariance(state.covariance)

    def predict_values(self, lines: Lines, prediction_mask: Mask) -> Prediction:
        """Return (m, k) posterior means and SDs for all cells, regardless of `prediction_mask`."""
        genomic, genetic_draws, unspanned, _ = self._evaluate_lines(lines)
        variances = (self.state.mean_draws[..., None] + genetic_draws).var(axis=0, ddof=1)
        unspanned_variances = np.outer(np.diag(self.state.covariance), unspanned)
        return Prediction(genomic, genomic, np.sqrt(variances + unspanned_variances))

    def appraise_target(self, lines: Lines, weights: Array) -> Appraisal:
        genomic, genetic_draws, unspanned, diagonal = self._evaluate_lines(lines)
        target_variance = weights @ self.state.covariance @ weights
        errors = (
            _compute_target_draws(genetic_draws, genomic, weights).var(axis=0, ddof=1)
            + target_variance * unspanned
        )
        return Appraisal(
            genomic, errors, target_variance * diagonal, target_variance * diagonal - errors
        )

    def compute_error_covariance(self, parts: list[Lines], weights: Array) -> Array:
        target_draws, unspanned_variances = [], []
        for lines in parts:
            genomic, genetic_draws, unspanned, _ = self._evaluate_lines(lines)
            target_draws.append(_compute_target_draws(genetic_draws, genomic, weights))
            unspanned_variances.append(weights @ self.state.covariance @ weights * unspanned)
        return np.atleast_2d(np.cov(np.hstack(target_draws).T)) + np.diag(
            np.concatenate(unspanned_variances)
        )

    def _evaluate_lines(self, lines: Lines) -> tuple[Array, Array, Array, Array]:
        """Return genomic values, genetic draws, unspanned variances and prior variances of `lines`.

        The shapes are (m, k), (d, columns, k), (k,) and (k,). Unspanned variance is the part that
        the regressors cannot represent, so it stays at its prior. Both variances are relative to an
        average line's.
        """
        state = self.state
        effects, draws = state.effects, state.draws
        row_count, start = len(effects), 0
        posterior_means = np.zeros((row_count, len(lines)))
        genetic_draws = np.zeros((len(draws), row_count, len(lines)), np.float32)
        unspanned, squared_norms = np.zeros((2, len(lines)))
        for block, block_unspanned in iter_design_blocks(state.kernel_root, self.panel, lines):
            unspanned += block_unspanned
            squared_norms += np.einsum("ij,ij->i", block, block)
            span = slice(start, start := start + block.shape[1])
            posterior_means += effects[:, span] @ block.T
            flat_draws = draws.reshape(len(draws) * row_count, -1)[:, span]
            genetic_draws += (flat_draws @ block.T.astype(np.float32)).reshape(genetic_draws.shape)
        if lines.variance_deficit is not None and state.kernel_root is None:
            unspanned += lines.variance_deficit
        genomic = state.means[:, None] + _add_main_effects(posterior_means)
        return (
            genomic,
            _add_main_effects(genetic_draws),
            unspanned,
            unspanned + squared_norms / (1 if state.kernel_root else start),
        )


def iter_design_blocks(
    kernel_root: KernelRoot | None, panel: Panel, lines: Lines
) -> Iterator[tuple[Array, Array | float]]:
    """Yield the regressors of `lines` in (k, ·) blocks, each with its unspanned variance."""
    if kernel_root:
        kernel = Kernel(panel, kernel_root.kernel_name, kernel_root.kernel_parameter)
        yield kernel.compute_root_rows(lines, kernel_root.mapping)
    else:
        for block in iterate_marker_blocks(panel.calls):
            yield panel.standardise_dosages(lines, block), 0


def _compute_target_draws(genetic_draws: Array, genomic: Array, weights: Array) -> Array:
    """Return (d, k) draws of the target: `genetic_draws` summed with environment `weights`."""
    return (
        np.broadcast_to(genetic_draws, (len(genetic_draws), *genomic.shape)).swapaxes(1, 2)
        @ weights
    )


def _add_main_effects(row_values: Any) -> Any:
    """Return genetic values per column from the (..., t, k) values per row of effects."""
    return (
        row_values if row_values.shape[-2] == 1 else row_values[..., :1, :] + row_values[..., 1:, :]
    )
