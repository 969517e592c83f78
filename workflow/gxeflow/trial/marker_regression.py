"""Predicts a line's missing calls by ridge regression on its called markers.

With Σ the covariance of the standardised markers and S the line's called markers, the predicted
values are x_S (Σ_SS + λI)⁻¹ Σ_S·. Mean imputation would shrink predictions towards the average.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve, inv

from gxeflow.trial.arrays import Indices, Mask

MAX_TRAINING_LINES = 2000
# Up to this many markers, Σ blends the training lines' marker correlations with their cubes, which
# preserves tight linkage and damps sampling noise. Above it, Σ is the plain correlation matrix and
# is never formed.
MAX_DIRECT_SOLVE_MARKERS = 6000
CUBIC_WEIGHT = 0.3
DIRECT_RIDGE_PENALTY, CG_RIDGE_PENALTY = 0.05, 0.3
CG_TOLERANCE, MAX_CG_ITERATIONS = 1e-3, 100

Array = NDArray[Any]  # float32, which halves time and memory


def sample_training_rows(line_count: int) -> Indices:
    return np.sort(np.random.default_rng(0).permutation(line_count)[:MAX_TRAINING_LINES])


class MarkerRegression:
    """`design` is the training lines' (n, p) X, scaled so that XᵀX is a correlation matrix."""

    def __init__(self, design: Array) -> None:
        self.design = design

    def predict(self, x: Array, called: Mask) -> Array:
        """Predict (k, p) standardised calls from `x`, which is 0 where `called` is False."""
        if called.shape[1] <= MAX_DIRECT_SOLVE_MARKERS:
            return self._predict_by_linkage(x, called)
        return self._predict_by_relatives(x, called)

    @cached_property
    def _covariance(self) -> Array:
        return _compute_regularised_covariance(self.design)

    @cached_property
    def _precision(self) -> Array:
        return inv(self._covariance, assume_a="pos", check_finite=False)

    def _predict_by_linkage(self, x: Array, called: Mask) -> Array:
        """Solve one system per missingness pattern.

        It is in the covariance of the called markers, or in the precision of fewer missing ones.
        """
        covariance = self._covariance
        _, first_rows, pattern_indices = np.unique(np.packbits(called, axis=1), True, True, axis=0)
        weights, filled = np.zeros_like(x), np.zeros_like(x)
        for pattern_index, is_called in enumerate(called[first_rows]):
            line_mask, missing_markers, called_markers = (
                pattern_indices == pattern_index,
                np.flatnonzero(~is_called),
                np.flatnonzero(is_called),
            )
            if len(called_markers) <= len(missing_markers):
                solution = cho_solve(
                    cho_factor(covariance[called_markers][:, called_markers]),
                    x[line_mask][:, called_markers].T,
                )
                weights[np.ix_(line_mask, called_markers)] = solution.T
            else:
                precision_rows = self._precision[missing_markers]
                solution = cho_solve(
                    cho_factor(precision_rows[:, missing_markers]), precision_rows @ x[line_mask].T
                )
                filled[np.ix_(line_mask, missing_markers)] = -solution.T
        return filled + weights @ covariance if weights.any() else filled

    def _predict_by_relatives(self, x: Array, called: Mask) -> Array:
        """Predict (k, p) standardised calls as linear combinations of the training lines.

        The weights are found by preconditioned conjugate gradients.
        """
        full_design, marker_mask = self.design, called.any(axis=0)
        design, called = full_design[:, marker_mask], called[:, marker_mask]
        preconditioner = cho_factor(
            design @ design.T * float(called.mean())
            + CG_RIDGE_PENALTY * np.eye(len(design), dtype=np.float32)
        )
        residual = x[:, marker_mask] @ design.T
        direction = cho_solve(preconditioner, residual.T).T
        weights, squared_norm = np.zeros_like(residual), _compute_row_dots(residual, direction)
        threshold = CG_TOLERANCE**2 * squared_norm + 1e-12
        for _ in range(MAX_CG_ITERATIONS):  # one iteration if all lines have one pattern
            product = (direction @ design * called) @ design.T + CG_RIDGE_PENALTY * direction
            step_size = (
                (squared_norm > threshold) * squared_norm / _compute_row_dots(direction, product)
            )
            weights += step_size * direction
            residual -= step_size * product
            preconditioned = cho_solve(preconditioner, residual.T).T
            squared_norm, previous_norm = _compute_row_dots(residual, preconditioned), squared_norm
            if (squared_norm <= threshold).all():
                break
            direction = preconditioned + squared_norm / previous_norm * direction
        return weights @ full_design


def _compute_regularised_covariance(x: Array) -> Array:
    """Return Σ + λI, (p, p), where Σ blends the correlations XᵀX with their cubes."""
    correlations = x.T @ x
    correlations *= 1 - CUBIC_WEIGHT + CUBIC_WEIGHT * correlations**2
    correlations[np.diag_indices_from(correlations)] += DIRECT_RIDGE_PENALTY
    return correlations


def _compute_row_dots(first: Array, second: Array) -> Array:
    """Return the (k, 1) dot products of matching rows, floored at 1e-30 for safe division."""
    return np.maximum(np.einsum("ij,ij->i", first, second), 1e-30)[:, None]
