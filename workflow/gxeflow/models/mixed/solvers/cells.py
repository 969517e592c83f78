"""Orders the observed cells so that per-line blocks can be applied as batched matrix products."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gxeflow.trial import Mask

Array = NDArray[Any]  # in either precision, or indices


class LineGroup(NamedTuple):
    """Lines with the same number of records."""

    lines: slice  # into `RecordLayout.rows`
    records: slice
    records_per_line: int


class RecordLayout:
    """N records sorted by line, with lines sorted by record count. Vectors are (N, q) columns."""

    def __init__(self, observed: Mask) -> None:
        self.shape, counts = observed.shape, observed.sum(axis=0)
        self.rows = np.argsort(counts, kind="stable")[np.count_nonzero(counts == 0) :]
        # Each record's index into `rows`, its environment, and its line.
        self.line_positions, self.environments = np.nonzero(observed[:, self.rows].T)
        self.lines = self.rows[self.line_positions]
        self.records_by_environment = [
            np.flatnonzero(self.environments == e) for e in range(len(observed))
        ]
        self.groups, line_offset, record_offset = [], 0, 0
        for records_per_line, line_count in np.transpose(
            np.unique(counts[self.rows], return_counts=True)
        ).tolist():
            slices = (
                slice(line_offset, line_offset := line_offset + line_count),
                slice(
                    record_offset, record_offset := record_offset + line_count * records_per_line
                ),
            )
            self.groups.append(LineGroup(*slices, records_per_line))

    def gather_records(self, grids: Array) -> Array:
        """Convert (q, m, n) `grids` to (N, q) vectors."""
        return np.ascontiguousarray(grids[:, self.environments, self.lines].T)

    def scatter_to_grid(self, vectors: Array) -> Array:
        """Convert (N, q) `vectors` to (q, m, n) grids, with zeros in the unobserved cells."""
        grids = np.zeros((vectors.shape[1], *self.shape), vectors.dtype)
        grids[:, self.environments, self.lines] = vectors.T
        return grids

    def split_by_group(self, vectors: Array) -> Iterator[Array]:
        """Yield a (lines, records_per_line, ...) view of `vectors` for each group."""
        for group in self.groups:
            line_count = group.lines.stop - group.lines.start
            yield vectors[group.records].reshape(
                line_count, group.records_per_line, *vectors.shape[1:]
            )

    def multiply_blocks(self, blocks: list[Array], vectors: Array) -> Array:
        """Multiply `vectors` by a block-diagonal matrix, given as one stack of blocks per group."""
        result = np.empty(vectors.shape, vectors.dtype)
        for block, group_vectors, output in zip(
            blocks, self.split_by_group(vectors), self.split_by_group(result), strict=True
        ):
            np.matmul(block.astype(vectors.dtype, copy=False), group_vectors, out=output)
        return result

    def sum_by_line(self, loadings: Array, vectors: Array) -> Array:
        """Return (lines, k, q) sums over each line's records, weighted by (N, k) `loadings`."""
        result = np.empty((len(self.rows), loadings.shape[1], vectors.shape[1]), vectors.dtype)
        grouped = zip(
            self.groups, self.split_by_group(loadings), self.split_by_group(vectors), strict=True
        )
        for group, weights, group_vectors in grouped:
            np.matmul(weights.mT, group_vectors, out=result[group.lines])
        return result

    def expand_to_records(self, loadings: Array, values: Array) -> Array:
        """Apply the transpose of `sum_by_line` to (lines, k, q) `values`, giving (N, q)."""
        result = np.empty((len(self.lines), values.shape[2]), np.result_type(loadings, values))
        grouped = zip(
            self.groups, self.split_by_group(loadings), self.split_by_group(result), strict=True
        )
        for group, weights, output in grouped:
            np.matmul(weights, values[group.lines], out=output)
        return result

    def contract_grids(self, vectors: Array, grids: Array) -> Array:
        """Return the (m, m) sums over q and lines of (N, q) `vectors` times (q, m, n) `grids`."""
        from scipy.sparse import csr_array  # slow to import, and only sparse trials need it

        total, coordinates = np.zeros((self.shape[0],) * 2), (self.environments, self.lines)
        for vector, grid in zip(vectors.T.astype(grids.dtype), grids, strict=True):
            total += csr_array((vector, coordinates), self.shape) @ grid.T
        return total

    def mix_environments(self, matrix: Array, grids: Array) -> Array:
        """Return the (N, q) records' entries of an (m, m) `matrix` times (q, m, n) `grids`."""
        return self.expand_to_records(matrix[self.environments], grids.T[self.rows])

    def sum_blocks(self, blocks: list[Array]) -> Array:
        """Return the (m, m) sum of the lines' `blocks`, each at its records' environments."""
        count, total = self.shape[0], np.zeros(self.shape[0] ** 2)
        for environments, block in zip(self.split_by_group(self.environments), blocks, strict=True):
            pairs = environments[:, :, None] * count + environments[:, None]
            total += np.bincount(pairs.ravel(), block.ravel(), count**2)
        return total.reshape(count, count)

    def sum_by_environment(self, vectors: Array) -> Array:
        """Return the (m, q) sums of `vectors` in each environment."""
        return np.array([vectors[records].sum(axis=0) for records in self.records_by_environment])
