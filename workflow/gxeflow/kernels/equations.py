"""The kernels of Crossa et al. 2019 (doi:10.3389/fgene.2019.01168), all functions of G = XXᵀ/p.

X holds the standardised calls of p markers. Each kernel takes `cross`, the (k, n) entries of G
between any k lines and the trial's n, and the diagonals of G for both sets, `diagonal` (k,) and
`trial_diagonal` (n,). One formula therefore serves both the trial's lines and new ones.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import get_blas_funcs

from gxeflow.config.limits import MAX_SHARED_KERNEL_LINES
from gxeflow.trial import Array, Indices
from gxeflow.trial.calls import CodedCalls, compute_call_sums, is_missing, iterate_marker_blocks

# Candidate values of each kernel's parameter, selected by likelihood.
PARAMETER_GRIDS: dict[str, tuple[float, ...]] = {
    "gblup": (0,),
    "gk": (0.05, 0.1, 0.15, 0.25, 0.35, 0.5, 0.7, 1, 1.4, 2, 2.8, 4, 5.6, 8),
    "ak": tuple(range(1, 31)),
}
# Of the variance of imputation errors, the fraction that relatives share.
SHARED_ERROR_FRACTION = 0.5
HERITABILITIES = np.linspace(0, 0.99, 100)


def compute_marker_moments(calls: CodedCalls) -> Array:
    """Return (2, p): each marker's mean, and its standard deviation after mean imputation."""
    called_counts, dosage_sums, square_sums, _ = compute_call_sums(calls)
    means = dosage_sums / called_counts
    return np.array([means, np.sqrt((square_sums - dosage_sums * means) / (len(calls) - 1))])


def standardise_calls(calls: CodedCalls, moments: NDArray[Any]) -> Array:
    """Centre and scale (k, p) `calls` by the (2, p) `moments`. Missing calls become 0."""
    standardised = calls - moments[0]
    standardised *= 1 / moments[1]
    np.copyto(standardised, 0, where=is_missing(calls))
    return standardised


def _choose_dtype(trial_calls: CodedCalls) -> type:
    """Return float32 above MAX_SHARED_KERNEL_LINES lines, to halve time and memory."""
    return np.float32 if len(trial_calls) > MAX_SHARED_KERNEL_LINES else float


def compute_relationship(calls: CodedCalls, moments: Array) -> Array:
    """Return G, (n, n), from the trial's (n, p) `calls` and their (2, p) `moments`."""
    dtype = _choose_dtype(calls)
    upper: Array = np.zeros((len(calls),) * 2, dtype, order="F")
    syrk = get_blas_funcs("syrk", [upper])
    for block in iterate_marker_blocks(calls):
        x = standardise_calls(calls[:, block], moments[:, block].astype(dtype))
        syrk(1 / calls.shape[1], x, beta=1, c=upper, overwrite_c=True)
    return mirror_lower_triangle(upper.T)


def mirror_lower_triangle(matrix: Array) -> Array:
    """Overwrite the upper triangle of `matrix` with the transpose of the lower, and return it."""
    for rows in (slice(start, start + 256) for start in range(0, len(matrix), 256)):
        matrix[: rows.start, rows] = matrix[rows, : rows.start].T
        matrix[rows, rows] = np.tril(matrix[rows, rows]) + np.tril(matrix[rows, rows], -1).T
    return matrix


def select_submatrix(matrix: Array, rows: Indices) -> Array:
    """Return `matrix[np.ix_(rows, rows)]`, several times faster."""
    submatrix: Array = np.empty((len(rows),) * 2, matrix.dtype)
    for start in range(0, len(rows), 32):
        submatrix[start : start + 32] = matrix[rows[start : start + 32]].take(rows, axis=1)
    return submatrix


def compute_new_relationship(
    calls: CodedCalls, trial_calls: CodedCalls, moments: Array
) -> tuple[Array, Array]:
    """Return G between the k lines of `calls` and the trial's, (k, n), and their (k,) diagonal."""
    moments = moments.astype(_choose_dtype(trial_calls))
    cross, diagonal = np.zeros((len(calls), len(trial_calls)), moments.dtype), np.zeros(len(calls))
    for block in iterate_marker_blocks(trial_calls):
        x_new, x_trial = (
            standardise_calls(c[:, block], moments[:, block]) for c in (calls, trial_calls)
        )
        cross += x_new @ x_trial.T
        diagonal += np.einsum("ij,ij->i", x_new, x_new)
    return np.divide(cross, calls.shape[1], dtype=float), diagonal / calls.shape[1]


def attenuate_relationships(cross: Array, scales: Array, trial_scales: Array) -> None:
    """Correct in place the (k, n) G between distinct lines, by `Markers.imputation_scales`.

    A line's true calls are a multiple of its imputed calls, plus an error. Part of that error is
    correlated between lines as their imputed calls are.
    """
    for row, line_scales in zip(cross, scales * [1, SHARED_ERROR_FRACTION], strict=True):
        row *= trial_scales @ line_scales


def attenuate_submatrix(matrix: Array, scales: Array) -> None:
    """Apply `attenuate_relationships` to G among k lines, whose diagonal gets the whole error."""
    diagonal = matrix.diagonal() * np.vecdot(scales, scales)
    attenuate_relationships(matrix, scales, scales)
    np.fill_diagonal(matrix, diagonal)


def compute_heritability_deviances(kernel: Array, traits: Array) -> Array:
    """Return −2 × the restricted log-likelihood at each value of `HERITABILITIES`.

    `kernel` is (n, n). The columns of the (n, t) `traits` share one heritability.
    """
    kernel = kernel - kernel.mean(axis=0) - kernel.mean(axis=1, keepdims=True) + kernel.mean()
    eigenvalues, eigenvectors = np.linalg.eigh(kernel)
    eigenvalues = np.maximum(eigenvalues, 0) / max(eigenvalues.mean(), 1e-12)
    square_sums = ((eigenvectors.T @ (traits - traits.mean(axis=0))) ** 2).sum(axis=1)
    variances = HERITABILITIES[:, None] * (eigenvalues - 1) + 1
    # The intercept's eigenvector has eigenvalue 0; remove its term from the log determinant.
    deviances = np.log(variances).sum(axis=1) - np.log(1 - HERITABILITIES)
    deviances += (len(traits) - 1) * np.log((square_sums / variances).sum(axis=1) + 1e-300)
    return traits.shape[1] * deviances


def compute_squared_distances(cross: Array, diagonal: Array, trial_diagonal: Array) -> Array:
    """Return the (k, n) squared Euclidean distances d² that the entries of G imply."""
    return np.maximum(diagonal[:, None] + trial_diagonal - 2 * cross, 0)


def compute_median_distance(trial_relationship: Array) -> float:
    """Return q, the median squared distance between distinct lines, from the (n, n) G."""
    diagonal = np.diag(trial_relationship)
    distances = np.concatenate(
        [
            compute_squared_distances(row[None, :i], diagonal[[i]], diagonal[:i])[0]
            for i, row in enumerate(trial_relationship)
        ]
    )
    median = float(np.median(distances, overwrite_input=True))
    # If most pairs are clones the median is zero, so fall back to the mean.
    return median if median > 1e-9 * distances.mean() else float(distances.mean())


def compute_gaussian_kernel(
    cross: Array, diagonal: Array, trial_diagonal: Array, bandwidth: float, q: float
) -> Array:
    """Return the (k, n) Gaussian kernel exp(−bandwidth·d²/q); q is the median of d²."""
    return np.exp(compute_squared_distances(cross, diagonal, trial_diagonal) * (-bandwidth / q))


def compute_arc_cosine_kernel(
    cross: Array, diagonal: Array, trial_diagonal: Array, layers: int
) -> Array:
    """Return the (k, n) arc-cosine kernel: Eq. 3, then Eq. 4 applied `layers` − 1 times.

    A layer gives ‖x‖‖x′‖·J(θ)/π, with J = sin θ + (π − θ) cos θ. It preserves the diagonal, so the
    recursion runs on the cosines alone.
    """
    norms = np.outer(np.sqrt(diagonal), np.sqrt(trial_diagonal))
    cosine = np.divide(cross, norms, out=np.zeros_like(norms), where=norms > 0)
    for _ in range(layers):
        np.clip(cosine, -1, 1, out=cosine)
        cosine = (np.sqrt(1 - cosine**2) + (np.pi - np.arccos(cosine)) * cosine) / np.pi
    return norms * cosine
