"""Factorises a symmetric matrix whose leading block is positive definite, and the rest negative."""

import numpy as np
from scipy.linalg.blas import dtrsm, get_blas_funcs

from gxeflow.models.mixed.solvers.base import factorise_cholesky, invert_from_cholesky
from gxeflow.trial import Array


class SignedCholesky:
    """M = L S Lᵀ, where S is diagonal with `positive_count` ones and then minus ones.

    Reads only the upper triangle of the C-ordered `matrix`, and may overwrite it.
    """

    def __init__(self, matrix: Array, positive_count: int) -> None:
        size, self.positive_count = len(matrix), positive_count
        self.signs = np.where(np.arange(size) < positive_count, 1, -1).astype(np.float32)
        if positive_count == size:
            self.factor, self.log_determinant = factorise_cholesky(matrix)
            return
        positive, negative = slice(positive_count), slice(positive_count, None)
        self.factor = np.zeros(matrix.shape, order="F")
        leading, leading_log_det = factorise_cholesky(matrix[positive, positive].copy())
        cross = dtrsm(1, leading, matrix[positive, negative], lower=True).T
        trailing, trailing_log_det = factorise_cholesky(
            cross @ cross.T - matrix[negative, negative]
        )
        self.factor[positive, positive], self.factor[negative, positive] = leading, cross
        self.factor[negative, negative] = trailing
        self.log_determinant = leading_log_det + trailing_log_det  # of |det M|

    def whiten_columns(self, columns: Array) -> Array:
        """Return L⁻¹ times `columns`, in their precision. They may be overwritten."""
        solve = get_blas_funcs("trsm", [columns])
        factor = self.factor.astype(columns.dtype, copy=False)
        return np.asarray(solve(1, factor, columns, lower=True, overwrite_b=True))

    def solve_columns(self, columns: Array) -> Array:
        """Return M⁻¹ times `columns`, which may be overwritten."""
        whitened = self.whiten_columns(columns)
        whitened[self.positive_count :] *= -1
        return np.asarray(
            dtrsm(1, self.factor, whitened, lower=True, trans_a=True, overwrite_b=True)
        )

    def compute_inverse(self, single_precision: bool) -> Array:
        """Return the upper triangle of M⁻¹."""
        inverse, size = invert_from_cholesky(self.factor, single_precision), len(self.factor)
        if self.positive_count < size:
            columns = np.eye(size, size - self.positive_count, -self.positive_count)
            columns = dtrsm(1, self.factor, columns, lower=True, trans_a=True).astype(inverse.dtype)
            inverse -= 2 * np.triu(columns @ columns.T)
        return inverse
