"""Multiplies each environment's records by K, skipping the lines that it does not have."""

from typing import NamedTuple

import numpy as np

from gxeflow.kernels.equations import select_submatrix
from gxeflow.models.mixed.solvers.base import flatten_stack
from gxeflow.models.mixed.solvers.cells import Array, RecordLayout
from gxeflow.trial import Indices, Mask

# Reading a row of K from memory takes as long as multiplying it for this many environments.
READ_COST = 5
# The groups' rows of K are copied once if they number at most this many times K's own.
MAX_CACHED_ROW_RATIO = 3
MIN_DENSE_FRACTION = 0.85
# BLAS is faster with the lines contiguous, which pays for a copy from this many per environment.
MIN_TRANSPOSED_RECORDS = 300


class EnvironmentGroup(NamedTuple):
    span: slice  # of `KernelProduct.environments`
    lines: Indices  # rows of `KernelProduct.matrix`, including all with a record in the group
    records: Indices
    coordinates: tuple[Indices, Indices]  # of `records`, in `lines` and in `span`


class KernelProduct:
    """Environments with the same lines, such as one year's, share one pass over K's rows."""

    def __init__(self, matrix: Array, cells: RecordLayout) -> None:
        observed = np.zeros(cells.shape, bool)
        observed[cells.environments, cells.lines] = True
        partition = group_environments(observed)
        self.environments = np.concatenate(partition)  # their order in the products
        # A single group with most of the lines uses K without copying it.
        self.is_dense = len(partition) == 1 and len(cells.rows) > MIN_DENSE_FRACTION * len(matrix)
        self.is_transposed = len(cells.lines) > MIN_TRANSPOSED_RECORDS * len(observed)
        self.rows, record_rows = cells.rows, cells.lines
        if not self.is_dense:
            matrix, record_rows = select_submatrix(matrix, cells.rows), cells.line_positions
        self.matrix = matrix.astype(np.float32, copy=False)
        self.groups, end = [], 0
        for environments in partition:
            records = np.flatnonzero(np.isin(cells.environments, environments))
            lines = np.arange(len(matrix)) if self.is_dense else np.unique(record_rows[records])
            coordinates = (
                lines.searchsorted(record_rows[records]),
                environments.searchsorted(cells.environments[records]),
            )
            span = slice(end, end := end + len(environments))
            self.groups.append(EnvironmentGroup(span, lines, records, coordinates))
        is_cached = sum(len(g.lines) for g in self.groups) <= MAX_CACHED_ROW_RATIO * len(matrix)
        self.blocks = [self._select_rows(group) if is_cached else None for group in self.groups]

    def _select_rows(self, group: EnvironmentGroup) -> Array:
        return self.matrix if len(group.lines) == len(self.matrix) else self.matrix[group.lines]

    def multiply(self, vectors: Array) -> Array:
        """Return (lines, m, q) products of (N, q) `vectors`, by `cells.rows` and `environments`."""
        count = vectors.shape[1]
        shape = len(self.matrix), len(self.environments) * count
        products = np.empty(shape, np.float32, order="F" if self.is_transposed else "C")
        for group, block in zip(self.groups, self.blocks, strict=True):
            start, stop = group.span.start, group.span.stop
            grid = np.zeros((len(group.lines), stop - start, count), np.float32)
            grid[group.coordinates] = vectors[group.records]
            np.matmul(
                (self._select_rows(group) if block is None else block).T,
                flatten_stack(grid),
                out=products[:, start * count : stop * count],
            )
        products = np.ascontiguousarray(products[self.rows] if self.is_dense else products)
        return products.reshape(len(self.rows), len(self.environments), count)


def group_environments(observed: Mask) -> list[Indices]:
    """Partition the rows of (m, n) `observed` greedily, to minimise the cost of a product."""
    unions, labels = np.zeros(observed.shape, np.float32), np.empty(len(observed), np.intp)
    line_counts, environment_counts = np.zeros((2, len(observed)))
    group_count = 0
    for index in np.argsort(-observed.sum(axis=1), kind="stable"):
        lines, options = np.flatnonzero(observed[index]), slice(group_count + 1)  # one is empty
        merged_counts = line_counts[options] + len(lines) - unions[options, lines].sum(axis=1)
        added_lines = merged_counts - line_counts[options]
        added_costs = merged_counts + added_lines * (READ_COST + environment_counts[options])
        label = labels[index] = int(added_costs.argmin())
        unions[label, lines], line_counts[label] = 1, merged_counts[label]
        environment_counts[label] += 1
        group_count = max(group_count, label + 1)
    return [np.flatnonzero(labels == label) for label in range(group_count)]
