"""Lists of q symmetric perturbations of A and B, such as a structure's Jacobian.

Each class stands for a (q, 2, m, m) array. With hundreds of directions that array would dominate a
fit's time and memory, so `RankTwoDirections` stores only each direction's two vectors.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gxeflow.trial import Array, Indices

GENETIC, RESIDUAL = 0, 1  # the indices of A and B


class Directions(Protocol):
    def __len__(self) -> int: ...

    @property
    def column_count(self) -> int:
        """m."""

    def combine(self, coefficients: Array) -> Array:
        """Return the (..., 2, m, m) sums of the directions under (..., q) `coefficients`."""

    def contract(self, matrices: Array) -> Array:
        """Return the (..., q) inner products of the directions with (..., 2, m, m) `matrices`."""

    def select_row(self, index: int) -> Array:
        """Return row `index` of every matrix, (q, 2, m)."""


@dataclass(frozen=True, eq=False)
class DenseDirections:
    matrices: Array  # (q, 2, m, m)

    def __len__(self) -> int:
        return len(self.matrices)

    @property
    def column_count(self) -> int:
        return self.matrices.shape[-1]

    def combine(self, coefficients: Array) -> Array:
        return np.tensordot(coefficients, self.matrices, 1)

    def contract(self, matrices: Array) -> Array:
        return np.tensordot(matrices, self.matrices, ((-3, -2, -1), (1, 2, 3)))

    def select_row(self, index: int) -> Array:
        return self.matrices[:, :, index]

    def compute_trace_products(self, first: Array, second: Array) -> Array:
        """Return (q, q) tr(Dⱼ·first·Dₖ·second), summed over symmetric (2, m, m) arguments."""
        return self.contract(first @ self.matrices @ second)


@dataclass(frozen=True, eq=False)
class RankTwoDirections:
    """Direction j adds `scales[j]`·(abᵀ + baᵀ) to A or to B, where a and b are among `vectors`."""

    vectors: Array  # (d, m), of which the first m are the unit vectors
    components: Indices  # (q,): GENETIC or RESIDUAL
    pairs: Indices  # (2, q): the indices of a and b
    scales: Array  # (q,)

    @classmethod
    def from_entries(
        cls, standard_deviations: Array, rows: Indices, columns: Indices
    ) -> RankTwoDirections:
        """Build a direction for each of these entries of A, then of B, in units of the SDs."""
        scales = standard_deviations[rows] * standard_deviations[columns] / (1 + (rows == columns))
        return cls(
            np.eye(len(standard_deviations)),
            np.repeat([GENETIC, RESIDUAL], len(rows)),
            np.tile([rows, columns], 2),
            np.tile(scales, 2),
        )

    def append_directions(
        self, vectors: Array, component: int, pairs: Indices, scale: float
    ) -> RankTwoDirections:
        """Return a copy with more `vectors`, and more directions, whose `pairs` may index them."""
        return RankTwoDirections(
            np.vstack([self.vectors, vectors]),
            np.append(self.components, np.full(pairs.shape[1], component)),
            np.hstack([self.pairs, pairs]),
            np.append(self.scales, np.full(pairs.shape[1], scale)),
        )

    def __len__(self) -> int:
        return len(self.scales)

    @property
    def column_count(self) -> int:
        return self.vectors.shape[1]

    def combine(self, coefficients: Array) -> Array:
        m, other_vectors = self.column_count, self.vectors[self.column_count :]
        half = np.zeros((*coefficients.shape[:-1], 2, len(self.vectors), len(self.vectors)))
        half[..., self.components, self.pairs[0], self.pairs[1]] = coefficients * self.scales
        half = half[..., :m] + half[..., m:] @ other_vectors
        half = half[..., :m, :] + other_vectors.T @ half[..., m:, :]
        return half + half.mT

    def contract(self, matrices: Array) -> Array:
        rotated, (first, second) = self._rotate_matrices(matrices), self.pairs
        return self.scales * (
            rotated[..., self.components, first, second]
            + rotated[..., self.components, second, first]
        )

    def select_row(self, index: int) -> Array:
        rows = np.zeros((len(self), 2, self.column_count))
        for first, second in (self.pairs, self.pairs[::-1]):
            weights = self.scales * self.vectors[first, index]
            (used,) = np.nonzero(weights)
            rows[used, self.components[used]] += weights[used, None] * self.vectors[second[used]]
        return rows

    def compute_trace_products(self, first: Array, second: Array) -> Array:
        """As `DenseDirections.compute_trace_products`."""
        products = np.zeros((len(self),) * 2)
        rotated = self._rotate_matrices(np.stack([first, second], axis=1))
        for component, (left, right) in enumerate(rotated):
            (indices,) = np.nonzero(self.components == component)
            a, b = self.pairs[:, indices]
            left_a, left_b, right_a, right_b = left[a], left[b], right[a], right[b]
            block = left_a.take(a, 1) * right_b.take(b, 1)
            block += left_a.take(b, 1) * right_b.take(a, 1)
            block += left_b.take(a, 1) * right_a.take(b, 1)
            block += left_b.take(b, 1) * right_a.take(a, 1)
            block *= np.outer(self.scales[indices], self.scales[indices])
            products[np.ix_(indices, indices)] = block
        return products

    def _rotate_matrices(self, matrices: Array) -> Array:
        """Return the (..., d, d) bilinear forms of (..., m, m) `matrices` in `vectors`."""
        other_vectors = self.vectors[self.column_count :]
        matrices = np.concatenate([matrices, other_vectors @ matrices], axis=-2)
        return np.concatenate([matrices, matrices @ other_vectors.T], axis=-1)
