"""The parents of a trial's hybrids. A hybrid's genotype is the mean of its parents'."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gxeflow.trial.arrays import Array, Indices, Mask
from gxeflow.trial.calls import CodedCalls, is_missing, iterate_marker_blocks

MAX_CROSS_COUNT = 500_000
MIN_HYBRID_COUNT = 5


@dataclass(frozen=True, eq=False)
class CrossCalls:
    """A lazy (k, p) array of the calls of k crosses."""

    parents: CodedCalls  # (P, p), without missing calls
    pairs: Indices  # (k, 2)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.pairs), self.parents.shape[1]

    @property
    def dtype(self) -> Any:
        return self.parents.dtype

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: Any) -> Any:
        """Stay lazy for a row index; compute a (rows, columns) index of slices or `np.ix_`."""
        if not isinstance(index, tuple):
            return replace(self, pairs=self.pairs[index])
        rows, columns = (part if isinstance(part, slice) else np.ravel(part) for part in index)
        first, second = (self.parents[:, columns][side] for side in self.pairs[rows].T)
        return (first + second) // 2 if self.dtype == np.int8 else (first + second) / 2

    def __array__(self, dtype: Any = None, copy: Any = None) -> CodedCalls:
        return np.asarray(self[:, :], dtype)


@dataclass(frozen=True, eq=False)
class Parents:
    """P parents, of which the first q have no markers.

    Their `calls` are expectations, from their pool or the pedigree, and `covariance` relates their
    deviations from those. In a trial without markers, q = P and p = 0.
    """

    names: NDArray[np.str_]  # (P,)
    pools: Indices  # (P,), 0 or 1; all 0 in a diallel
    pool_names: NDArray[np.str_]
    pairs: Indices  # (n, 2), of the trial's hybrids
    calls: CodedCalls  # (P, p), with missing calls imputed
    heterosis: NDArray[np.bool_]  # whether the hybrids' heterozygosity is a regressor
    covariance: Array | None = None  # (q, q), on the scale of the hybrids' G

    @property
    def is_genotyped(self) -> Mask:
        """(P,) mask of the parents that have markers."""
        return np.arange(len(self.names)) >= (
            0 if self.covariance is None else len(self.covariance)
        )

    @property
    def is_compared(self) -> Mask:
        """(n,) mask of the hybrids that models are compared on.

        They are those of two genotyped parents, or all if such hybrids are too few.
        """
        mask = np.all(self.is_genotyped[self.pairs], axis=1)
        return mask | (mask.sum() < MIN_HYBRID_COUNT)

    def list_relationship_sources(self, pairs: Indices) -> NDArray[np.str_]:
        """Return "markers" for each of (k, 2) `pairs` with a genotyped parent, else "pedigree"."""
        return np.where(self.is_genotyped[pairs].any(axis=1), "markers", "pedigree")

    @cached_property
    def _centred_covariance(self) -> Array:
        """`covariance` around the hybrids' mean, with a last row for any genotyped parent."""
        assert self.covariance is not None
        matrix = np.pad(self.covariance, (0, 1))
        indices = np.minimum(self.pairs, len(self.covariance)).ravel()
        weights = np.bincount(indices, minlength=len(matrix)) / len(indices)
        means = matrix @ weights
        return matrix - means - means[:, None] + weights @ means

    def compute_nonmarker_relationships(self, row_pairs: Indices, column_pairs: Indices) -> Array:
        """Return the (k, l) part of G that `covariance` gives, for (k, 2) and (l, 2) crosses."""
        matrix = self._centred_covariance
        rows, columns = (np.minimum(p, len(matrix) - 1).T for p in (row_pairs, column_pairs))
        by_parent = (matrix[:, columns[0]] + matrix[:, columns[1]]) / 4
        return by_parent[rows[0]] + by_parent[rows[1]]

    def compute_nonmarker_diagonal(self, pairs: Indices) -> Array:
        """Return the (k,) diagonal of `compute_nonmarker_relationships` for (k, 2) `pairs`."""
        matrix = self._centred_covariance
        first, second = np.minimum(pairs, len(matrix) - 1).T
        return (matrix[first, first] + matrix[second, second] + 2 * matrix[first, second]) / 4

    @property
    def is_diallel(self) -> bool:
        return len(self.pool_names) == 1

    def list_crosses(self) -> Indices:
        """Return the (k, 2) parent indices of all crosses between pools, or within a diallel."""
        if self.is_diallel:
            return np.transpose(np.triu_indices(len(self.names), 1))
        first, second = (np.flatnonzero(self.pools == pool) for pool in (0, 1))
        return np.column_stack([np.repeat(first, len(second)), np.tile(second, len(first))])

    def encode_pairs(self, pairs: Indices) -> Indices:
        """Return an integer per row of (k, 2) `pairs`, equal for a cross and its reciprocal."""
        return pairs.min(axis=1) * len(self.names) + pairs.max(axis=1)

    def format_names(self, pairs: Indices) -> list[str]:
        return [format_cross_name(*pair) for pair in self.names[pairs].tolist()]


def format_cross_name(first: str, second: str) -> str:
    return f"{first} x {second}"


def impute_parent_calls(calls: CodedCalls, pools: Indices) -> CodedCalls:
    """Impute the parents' (P, p) missing calls by the means of their (P,) `pools`.

    The result stays int8 only if every hybrid's call is an integer.
    """
    if calls.dtype == np.int8 and not any(
        (calls[:, b] & ~2).any() for b in iterate_marker_blocks(calls)
    ):
        return calls
    missing_mask = is_missing(calls)
    values = np.where(missing_mask, 0, calls).astype(np.float32)
    overall_means = values.sum(axis=0) / np.maximum((~missing_mask).sum(axis=0), 1)
    for rows in (pools == pool for pool in np.unique(pools)):
        pool_means = (values[rows].sum(axis=0) + overall_means / 100) / (
            (~missing_mask[rows]).sum(axis=0) + 0.01
        )
        values[rows] += missing_mask[rows] * pool_means
    return values


def find_nearest_pools(calls: CodedCalls, parents: CodedCalls, pools: Indices) -> Indices:
    """Return, for each row of `calls`, the pool of `parents` with the nearest mean calls."""
    pool_ids = np.unique(pools)
    distances = np.zeros((len(calls), len(pool_ids)))
    for pool, pool_distances in zip(pool_ids, distances.T, strict=True):
        pool_calls = parents[pools == pool]
        for block in iterate_marker_blocks(calls):
            differences = np.where(
                is_missing(calls[:, block]), 0, calls[:, block] - pool_calls[:, block].mean(axis=0)
            )
            pool_distances += (differences**2).sum(axis=1)
    return pool_ids[distances.argmin(axis=1)]


def compute_heterozygosity(calls: Any) -> NDArray[np.float64]:
    """Return the (k,) heterozygosity of hybrids from (k, p) `calls` without missing values."""
    blocks = (
        np.abs(calls[:, block] - 1).sum(axis=1, dtype=float)
        for block in iterate_marker_blocks(calls)
    )
    return 1 - np.sum([*blocks], axis=0) / calls.shape[1]
