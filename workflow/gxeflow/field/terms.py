"""The random terms of a field's model, each a pattern of covariances between its N plots."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from gxeflow.trial import Array, Indices

LINE, ERROR = "line", "error"
MIN_CORRELATION = 1e-7  # smaller ones are set to 0, since subnormal products are slow


class Term(Protocol):
    def compute_pattern(self, rows: slice) -> NDArray[Any]:
        """Return the pattern between the plots in `rows` and the first `rows.stop` plots."""

    def multiply_vector(self, vector: Array) -> Array:
        """Return the (N, N) pattern times the (N,) `vector`."""


@dataclass(frozen=True, eq=False)
class Factor:
    """An effect for each level, such as each block."""

    codes: Indices  # from 0, with no level left out

    @classmethod
    def from_labels(cls, *labels: Any) -> Factor:
        """Create a level for each combination of the (N,) `labels`."""
        codes = np.zeros(len(labels[0]), np.intp)
        for column in labels:
            levels, column_codes = np.unique(column, return_inverse=True)
            codes = np.unique(codes * len(levels) + column_codes, return_inverse=True)[1]
        return cls(codes)

    @property
    def level_count(self) -> int:
        return int(self.codes.max()) + 1

    def compute_pattern(self, rows: slice) -> NDArray[Any]:
        return self.codes[rows, None] == self.codes[: rows.stop]

    def multiply_vector(self, vector: Array) -> Array:
        return np.bincount(self.codes, vector)[self.codes].astype(float)


@dataclass(frozen=True, eq=False)
class Regression:
    """An effect for each of r covariates, such as the kinship's principal components."""

    covariates: Array  # (N, r)

    def compute_pattern(self, rows: slice) -> NDArray[Any]:
        return self.covariates[rows] @ self.covariates[: rows.stop].T

    def multiply_vector(self, vector: Array) -> Array:
        return self.covariates @ (vector @ self.covariates)


@dataclass(frozen=True, eq=False)
class Trend:
    """A smooth surface, whose correlation is the product of a row and a column correlation."""

    grid_indices: tuple[Indices, Indices]
    row_correlations: Array
    column_correlations: Array

    @classmethod
    def from_coordinates(cls, rows: Array, columns: Array, correlation_range: float) -> Trend:
        """The correlation falls by a factor of e every `correlation_range` plots."""
        (x, row), (y, column) = (np.unique(axis, return_inverse=True) for axis in (rows, columns))
        correlations = (
            np.exp(-np.abs(axis[:, None] - axis) / correlation_range) for axis in (x, y)
        )
        return cls((row, column), *(matrix * (matrix > MIN_CORRELATION) for matrix in correlations))

    def compute_pattern(self, rows: slice) -> NDArray[Any]:
        row_factor, column_factor = (
            matrix[codes[rows]].take(codes[: rows.stop], axis=1)
            for matrix, codes in zip(
                (self.row_correlations, self.column_correlations), self.grid_indices, strict=True
            )
        )
        return row_factor * column_factor

    def multiply_vector(self, vector: Array) -> Array:
        grid = np.zeros((len(self.row_correlations), len(self.column_correlations)))
        np.add.at(grid, self.grid_indices, vector)
        return (self.row_correlations @ grid @ self.column_correlations)[self.grid_indices]
