"""Two solvers for a field's REML projection Π: dense on its plots, or Henderson's equations.

Both take the terms by name, with `LINE` first and `ERROR` last, and their variances in that order.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from scipy.linalg.lapack import get_lapack_funcs

from gxeflow.field.terms import LINE, Factor, Regression, Term, Trend
from gxeflow.trial import Array, Indices

MAX_FLOAT64_PLOTS = 400  # a trend over more plots is fitted in single precision
BAND_ROW_COUNT = 128


class Projection(ABC):
    log_determinant: float  # log|V| + log(1ᵀV⁻¹1)

    @abstractmethod
    def project_vectors(self, vectors: Array) -> Array:
        """Return Π times the (N, q) `vectors`."""

    @abstractmethod
    def compute_traces(self) -> Array:
        """Return tr(ΠP) for each term's pattern P."""

    @abstractmethod
    def compute_line_precisions(self) -> Array:
        """Return zᵀΠz for each line, where z is the indicator of its plots."""


def build_solver(terms: Mapping[str, Term]) -> Callable[[Array], Projection]:
    """Return a function from the variances of `terms` to Π."""
    if any(isinstance(term, Trend) for term in terms.values()):
        return partial(_DenseProjection, _BandedPatterns(terms))
    return partial(_HendersonProjection, _DesignMatrix(terms))


def build_indicators(codes: Indices) -> Any:
    """Return the sparse (N, levels) indicator matrix of `codes`."""
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))


class _BandedPatterns:
    """The terms' patterns in bands of rows, each cut at the diagonal and flattened."""

    def __init__(self, terms: Mapping[str, Term]) -> None:
        self.terms, self.lines = list(terms.values()), cast(Factor, terms[LINE]).codes
        plot_count = len(self.lines)
        self.dtype: Any = np.float32 if plot_count > MAX_FLOAT64_PLOTS else np.float64
        ranges = [
            slice(start, min(start + BAND_ROW_COUNT, plot_count))
            for start in range(0, plot_count, BAND_ROW_COUNT)
        ]
        self.bands: list[tuple[slice, NDArray[Any]]] = [
            (
                rows,
                np.array([term.compute_pattern(rows).ravel() for term in self.terms], self.dtype),
            )
            for rows in ranges
        ]


class _DenseProjection(Projection):
    """Π from a Cholesky factor of the (N, N) covariance V."""

    def __init__(self, field: _BandedPatterns, variances: Array) -> None:
        self.field, plot_count = field, len(field.lines)
        covariance: NDArray[Any] = np.zeros((plot_count, plot_count), field.dtype)
        for rows, patterns in field.bands:
            band = variances.astype(field.dtype) @ patterns
            covariance[rows, : rows.stop] = band.reshape(-1, rows.stop)
        self.factor = get_lapack_funcs("potrf", [covariance])(covariance.T, overwrite_a=True)[0]
        inverse_row_sums = self._solve_covariance(np.ones(plot_count))
        # The u of Π = V⁻¹ − uuᵀ.
        self.mean_direction = inverse_row_sums / np.sqrt(inverse_row_sums.sum())
        self.log_determinant = 2 * np.log(np.diag(self.factor), dtype=float).sum()
        self.log_determinant += np.log(inverse_row_sums.sum())

    def _solve_covariance(self, vectors: Array) -> Array:
        cast_vectors = vectors.astype(self.field.dtype)
        return cho_solve((self.factor, False), cast_vectors, check_finite=False).astype(float)

    def project_vectors(self, vectors: Array) -> Array:
        return self._solve_covariance(vectors) - np.multiply.outer(
            self.mean_direction, self.mean_direction @ vectors
        )

    @cached_property
    def _folded_inverse(self) -> NDArray[Any]:
        """V⁻¹, with its upper triangle added to the lower."""
        inverse = get_lapack_funcs("potri", [self.factor])(self.factor)[0].T
        inverse *= 2
        np.einsum("ii->i", inverse)[:] /= 2
        return inverse

    def compute_traces(self) -> Array:
        traces = -np.array(
            [
                self.mean_direction @ term.multiply_vector(self.mean_direction)
                for term in self.field.terms
            ]
        )
        for rows, patterns in self.field.bands:
            traces += patterns @ self._folded_inverse[rows, : rows.stop].ravel()
        return traces

    def compute_line_precisions(self) -> Array:
        lines = self.field.lines
        sums = [
            np.vecdot(self._folded_inverse[rows, : rows.stop], patterns[0].reshape(-1, rows.stop))
            for rows, patterns in self.field.bands
        ]
        inverse_sums = np.bincount(lines, np.concatenate(sums)).astype(float)
        return inverse_sums - np.bincount(lines, self.mean_direction) ** 2


class _DesignMatrix:
    """W, with a column for the mean and each effect except the lines', and its sums by line."""

    def __init__(self, terms: Mapping[str, Term]) -> None:
        lines, *other_terms, _ = cast(list[Any], list(terms.values()))
        factors = {-1: build_indicators(0 * lines.codes)}
        factors |= {
            i: build_indicators(t.codes) for i, t in enumerate(other_terms) if isinstance(t, Factor)
        }
        dense = {i: t.covariates for i, t in enumerate(other_terms) if isinstance(t, Regression)}
        self.parts = [sparse.hstack(list(factors.values()), "csr"), *dense.values()]
        self.term_indices = np.hstack(
            [[i] * part.shape[1] for i, part in (factors | dense).items()]
        )
        self.lines, self.plot_counts = build_indicators(lines.codes), np.bincount(lines.codes)
        self.line_sums = [self.lines.T.tocsr() @ part for part in self.parts]
        self.compute_gram = _compute_gram(self.parts)
        # Lines with the same number of plots have the same weight.
        self.distinct_counts, self.count_indices = np.unique(self.plot_counts, return_inverse=True)
        groups = (
            np.flatnonzero(self.plot_counts == plot_count) for plot_count in self.distinct_counts
        )
        self.grams_by_count = np.array(
            [_compute_gram([part[rows] for part in self.line_sums]) for rows in groups]
        )

    def multiply_parts(self, parts: list[Any], effects: Array) -> Array:
        pieces = np.split(effects, np.cumsum([part.shape[1] for part in parts[:-1]], dtype=int))
        return np.sum([part @ piece for part, piece in zip(parts, pieces, strict=True)], axis=0)


def _compute_gram(parts: list[Any]) -> Array:
    products = [[a.T @ b for b in parts] for a in parts]
    return np.block([[p.toarray() if sparse.issparse(p) else p for p in row] for row in products])


class _HendersonProjection(Projection):
    """Henderson's equations, with the lines absorbed into R, the covariance of line and error."""

    def __init__(self, field: _DesignMatrix, variances: Array) -> None:
        self.field, self.variances = field, variances
        line_variance, *other_variances, self.error_variance = variances
        self.precisions = 1 / (self.error_variance + field.distinct_counts * line_variance)
        absorbed = np.tensordot(line_variance * self.precisions, field.grams_by_count, 1)
        self.normal_matrix = (field.compute_gram - absorbed) / self.error_variance  # WᵀR⁻¹W
        standard_deviations = np.sqrt(np.append(other_variances, 1))[field.term_indices]
        scales = np.outer(standard_deviations, standard_deviations)
        factor = cho_factor(
            self.normal_matrix * scales + np.diag(field.term_indices >= 0), check_finite=False
        )
        # The posterior covariance of the effects in W.
        self.covariance = (
            cho_solve(factor, np.diag(standard_deviations)) * standard_deviations[:, None]
        )
        self.log_determinant = 2 * np.log(np.diag(factor[0])).sum()
        self.log_determinant += (field.plot_counts - 1).sum() * np.log(self.error_variance)
        self.log_determinant -= np.log(self.precisions)[field.count_indices].sum()

    def _solve_residual(self, vectors: Array) -> Array:
        """Return R⁻¹ times the (N, q) `vectors`."""
        lines = self.field.lines
        shrinkage = self.variances[0] * self.precisions[self.field.count_indices]
        return (vectors - lines @ (shrinkage[:, None] * (lines.T @ vectors))) / self.error_variance

    def project_vectors(self, vectors: Array) -> Array:
        field, solved = self.field, self._solve_residual(vectors)
        effects = self.covariance @ np.vstack([part.T @ solved for part in field.parts])
        return solved - self._solve_residual(field.multiply_parts(field.parts, effects))

    def compute_traces(self) -> Array:
        field = self.field
        diagonal = np.diag(self.normal_matrix) - np.vecdot(
            self.normal_matrix @ self.covariance, self.normal_matrix
        )
        line_trace = field.plot_counts @ self.precisions[field.count_indices]
        line_trace -= self.precisions**2 @ np.tensordot(field.grams_by_count, self.covariance, 2)
        traces = np.append(line_trace, np.bincount(field.term_indices + 1, diagonal)[1:])
        # tr(ΠV) is the number of degrees of freedom.
        remainder = field.plot_counts.sum() - 1 - traces @ self.variances[:-1]
        return np.append(traces, remainder / self.error_variance)

    def compute_line_precisions(self) -> Array:
        field, precisions = self.field, self.precisions[self.field.count_indices]
        sums = np.hstack([field.line_sums[0].toarray(), *field.line_sums[1:]])
        explained = np.vecdot(field.multiply_parts(field.line_sums, self.covariance), sums)
        return field.plot_counts * precisions - precisions**2 * explained
