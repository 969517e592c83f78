"""A kernel's principal components by Nyström's method, so that K ≈ FFᵀ."""

from typing import cast

import numpy as np
from scipy.linalg import eigh
from scipy.linalg.blas import dtrsm, strsm

from gxeflow.kernels.kernel import Kernel, cache_per_kernel
from gxeflow.kernels.lines import Lines
from gxeflow.models.mixed.solvers.base import factorise_cholesky
from gxeflow.trial import Array, Indices

# Exceeds the rounding error of single precision, in which a large trial's kernel is computed.
JITTER = 1e-4


class NystromFeatures:
    """`values` is F, (n, r), from r landmark lines; `sizes` its descending squared column norms."""

    def __init__(self, kernel: Kernel, landmark_count: int) -> None:
        self.kernel = kernel
        self.landmarks, self.factor, self.rotation, self.sizes, self.values = (
            _compute_nystrom_features(kernel, landmark_count)
        )

    def transform_lines(self, lines: Lines) -> tuple[Array, Array]:
        """Return the (k, r) rows of F for `lines`, and their diagonal entries of K."""
        if lines.dosages is None:
            return self.values.T.take(
                cast(Indices, lines.rows), axis=1
            ).T, self.kernel.compute_diagonal(lines)
        cross_kernel, diagonal = self.kernel.rows(lines)
        root = dtrsm(1, self.factor, cross_kernel[:, self.landmarks].T, lower=True)
        return root.T @ self.rotation, diagonal


@cache_per_kernel
def _compute_nystrom_features(
    kernel: Kernel, landmark_count: int
) -> tuple[Indices, Array, Array, Array, Array]:
    """Return the landmarks, their kernel's Cholesky factor, the rotation, `sizes` and F."""
    landmarks = np.sort(np.random.default_rng(0).permutation(len(kernel.matrix))[:landmark_count])
    columns = kernel.matrix[landmarks]
    factor, _ = factorise_cholesky(columns.take(landmarks, axis=1) + JITTER * np.eye(len(columns)))
    root = strsm(1, factor, columns.T, side=1, lower=True, trans_a=True)
    sizes, rotation = eigh(root.T @ root, driver="evd", check_finite=False)
    rotation = np.asfortranarray(rotation[:, ::-1])
    return (
        landmarks,
        factor,
        rotation,
        np.maximum(sizes[::-1], 0, dtype=float),
        (rotation.T @ root.T).T,
    )
