"""Conjugate gradients for the REML projection Π, on several vectors at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gxeflow.models.mixed.solvers.cells import Array

MAX_CG_ITERATIONS = 500


class CgResult(NamedTuple):
    solved: Array  # (N, q): Π times the vectors
    # (iterations, q), NaN once a column has converged. Norms are the preconditioned residuals'.
    step_lengths: Array
    squared_norms: Array
    preconditioned: Array  # (N, q): the preconditioner M's projection times the vectors

    def estimate_log_form(self, column: int) -> float:
        """Return the quadratic form of log(M⁻¹V) in one whitened vector, by Lanczos quadrature."""
        steps = self.step_lengths[~np.isnan(self.step_lengths[:, column]), column]
        norms = self.squared_norms[: len(steps), column]
        subdiagonal = np.sqrt(norms[1:] / (norms[:-1] * steps[:-1]))
        vectors, singular_values, _ = np.linalg.svd(np.diag(steps**-0.5) + np.diag(subdiagonal, -1))
        return float(norms[0] * vectors[0] ** 2 @ np.log(singular_values**2))


def solve_by_cg(
    multiply: Callable[[Array], Array],
    project: Callable[[Array], tuple[Array, Array]],
    vectors: Array,
    tolerances: Array | float,
) -> CgResult:
    """Solve for (N, q) `vectors`, each until its relative residual norm is below its tolerance.

    `multiply` applies V. `project` returns its argument times the preconditioner, and its argument
    less the fitted environment means. The preconditioner is itself a REML projection, so every
    search direction is orthogonal to the means. Left in the residuals, they would amplify rounding.
    """
    column_count = vectors.shape[1]
    direction, residuals = project(vectors)
    norms = _compute_column_dots(residuals, direction)
    step_lengths, squared_norms = np.full((2, MAX_CG_ITERATIONS, column_count), np.nan)
    result = CgResult(np.zeros(vectors.shape), step_lengths, squared_norms, direction)
    active, thresholds = np.arange(column_count), tolerances**2 * norms + 1e-12
    solved = np.zeros(vectors.shape)
    for iteration in range(MAX_CG_ITERATIONS):
        product = multiply(direction)
        steps = norms / _compute_column_dots(direction, product)
        step_lengths[iteration, active], squared_norms[iteration, active] = (
            steps,
            norms,
        )
        solved += steps * direction
        preconditioned, residuals = project(residuals - steps * product)
        norms, previous_norms = _compute_column_dots(residuals, preconditioned), norms
        direction = preconditioned + norms / previous_norms * direction
        if (is_converged := norms <= thresholds[active]).any() or not column_count:
            # Step lengths vary little, so take one more step without another product with V.
            last_steps = step_lengths[: iteration + 1, active].min(axis=0)
            result.solved[:, active[is_converged]] = (solved + last_steps * direction)[
                :, is_converged
            ]
            if is_converged.all():
                return result
            active, norms, solved, residuals, direction = (
                array.compress(~is_converged, axis=-1)
                for array in (active, norms, solved, residuals, direction)
            )
    raise np.linalg.LinAlgError("conjugate gradients did not converge")


def _compute_column_dots(first: Array, second: Array) -> Array:
    """Return each column's dot product, floored so that converged columns avoid 0 / 0."""
    return np.maximum(np.einsum("iq,iq->q", first, second), 1e-100)
