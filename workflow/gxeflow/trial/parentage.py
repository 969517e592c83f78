"""Additive relationships from a pedigree, given as a table of parents or as a matrix.

A table's relationships are A = T D Tᵀ, where T = (I − P)⁻¹, row i of P has ½ at each known parent
of i, and the diagonal D holds the Mendelian sampling variances. Columns of A take two sparse
triangular solves over the ancestors concerned (Colleau's method), so A itself is never formed.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from gxeflow.trial.arrays import Array, Indices, Mask

UNKNOWN = -1
MAX_BLOCK_ENTRY_COUNT = 4_000_000  # of the dense right-hand side of one solve
PAIR_BLOCK_SIZE = 512

type LineNames = Sequence[str] | NDArray[np.str_]


@dataclass(frozen=True, eq=False)
class _NamedLines:
    names: NDArray[np.str_]  # (k,)

    @cached_property
    def _index_by_name(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names.tolist()) if name}

    def find_indices(self, names: LineNames) -> Indices:
        """Return the index of each of `names` in `self.names`, or `UNKNOWN`."""
        return np.array([self._index_by_name.get(name, UNKNOWN) for name in names], dtype=np.intp)

    def _fill_relationships(
        self,
        row_names: LineNames,
        column_names: LineNames,
        compute_block: Callable[[Indices, Indices], Array],
        founder_diagonal: float,
    ) -> Array:
        """Apply `compute_block` to the names that are present; the rest are unrelated founders."""
        rows, columns = self.find_indices(row_names), self.find_indices(column_names)
        has_row, has_column = rows != UNKNOWN, columns != UNKNOWN
        if has_row.all() and has_column.all():
            return compute_block(rows, columns)
        values = np.zeros((len(rows), len(columns)))
        values[np.ix_(has_row, has_column)] = compute_block(rows[has_row], columns[has_column])
        absent_rows = np.array(row_names, dtype=str)[~has_row]
        absent_columns = np.array(column_names, dtype=str)[~has_column]
        is_same_line = absent_rows[:, None] == absent_columns
        values[np.ix_(~has_row, ~has_column)] = founder_diagonal * is_same_line
        return values


@dataclass(frozen=True, eq=False)
class PedigreeMatrix(_NamedLines):
    """A relationship matrix as the user gave it. An absent line has the mean diagonal."""

    values: Array  # (k, k)

    def compute_relationships(self, row_names: LineNames, column_names: LineNames) -> Array:
        """Return the (rows, columns) relationships. An absent name is an unrelated founder."""
        return self._fill_relationships(
            row_names,
            column_names,
            lambda rows, columns: self.values[np.ix_(rows, columns)],
            self.values.diagonal().mean(),
        )

    def compute_diagonal(self, names: LineNames) -> Array:
        """Return the relationship of each of `names` with itself."""
        diagonal = self.values.diagonal()
        return np.append(diagonal, diagonal.mean())[self.find_indices(names)]


@dataclass(frozen=True, eq=False)
class PedigreeTable(_NamedLines):
    """Each line's two parents. Parents precede their progeny.

    A relationship is `ploidy` times the coancestry, so the diagonal is 1 + (`ploidy` − 1) F: 2 for
    a diploid inbred line. Polyploids have no double reduction. An empty name is an intermediate
    cross of a Purdy string. A block of A can be singular: selfing an inbred line reproduces it.
    """

    first_parents: Indices  # (k,), `UNKNOWN` if not recorded
    second_parents: Indices  # (k,)
    is_inbred: Mask  # (k,), whether F = 1; otherwise F follows from the parents
    has_inbred_lines: bool = False  # `is_inbred` of a line that is absent from the table
    ploidy: int = 2

    def compute_relationships(self, row_names: LineNames, column_names: LineNames) -> Array:
        """Return the (rows, columns) relationships. An absent name is an unrelated founder."""
        return self._fill_relationships(
            row_names, column_names, self._compute_block, self._founder_diagonal
        )

    def compute_diagonal(self, names: LineNames) -> Array:
        """Return the relationship of each of `names` with itself."""
        indices = self.find_indices(names)
        self._update_variances(self.find_ancestors(indices))
        return np.where(indices == UNKNOWN, self._founder_diagonal, self._variances[0, indices])

    def find_ancestors(self, indices: Indices) -> Indices:
        """Return `indices` and their ancestors, once each, in order of generation."""
        is_selected = np.zeros(len(self.names) + 1, dtype=bool)
        is_selected[UNKNOWN] = True
        while len(indices := np.unique(indices[~is_selected[indices]])):
            is_selected[indices] = True
            indices = np.concatenate([self.first_parents[indices], self.second_parents[indices]])
        ancestors = np.flatnonzero(is_selected[:-1])
        return ancestors[np.argsort(self._generations[ancestors], kind="stable")]

    def remove_parents(self, names: Collection[str]) -> PedigreeTable:
        """Return the table in which both parents of each of `names` are unknown."""
        is_removed = np.isin(np.arange(len(self.names)), self.find_indices(list(names)))
        return replace(
            self,
            first_parents=np.where(is_removed, UNKNOWN, self.first_parents),
            second_parents=np.where(is_removed, UNKNOWN, self.second_parents),
        )

    def detach_lines(self, names: Collection[str]) -> PedigreeTable:
        """Return the table in which each of `names` is a founder without progeny.

        Its row stays, unnamed, so its progeny remain related to each other and to its ancestors.
        """
        is_detached = np.isin(self.names, list(names))
        unknown_parents = np.full(is_detached.sum(), UNKNOWN)
        return replace(
            self,
            names=np.append(np.where(is_detached, "", self.names), self.names[is_detached]),
            first_parents=np.append(self.first_parents, unknown_parents),
            second_parents=np.append(self.second_parents, unknown_parents),
            is_inbred=np.append(self.is_inbred, self.is_inbred[is_detached]),
        )

    def find_descendants(self, index: int) -> Indices:
        """Return the indices of all descendants of the line at `index`."""
        is_selected = np.arange(len(self.names) + 1) == index
        for _ in range(self._generations.max() - self._generations[index]):
            is_selected[:-1] |= is_selected[self.first_parents] | is_selected[self.second_parents]
        return np.flatnonzero(is_selected)[1:]

    def list_named_parents(self, index: int) -> list[str]:
        """Return the parents of the line at `index`; for an unnamed cross, that cross's."""
        names = []
        for parent in sorted({self.first_parents[index], self.second_parents[index]} - {UNKNOWN}):
            name = str(self.names[parent])
            names += [name] if name else self.list_named_parents(parent)
        return list(dict.fromkeys(names))

    @property
    def _founder_diagonal(self) -> float:
        return self.ploidy if self.has_inbred_lines else 1

    @cached_property
    def _generations(self) -> Indices:
        """(k,) length of the longest path to a founder."""
        generations = [0] * len(self.names) + [-1]
        parents = zip(self.first_parents.tolist(), self.second_parents.tolist(), strict=True)
        for index, (first, second) in enumerate(parents):
            generations[index] = 1 + max(generations[first], generations[second])
        return np.array(generations[:-1], dtype=np.intp)

    @cached_property
    def _variances(self) -> Array:
        """(2, k + 1) cache of the diagonals of A and D, NaN until computed; 0 at `UNKNOWN`."""
        variances = np.full((2, len(self.names) + 1), np.nan)
        variances[:, UNKNOWN] = 0
        return variances

    def _split_generations(self, indices: Indices) -> list[slice]:
        """Return a slice per generation of `indices`, which are in order of generation."""
        starts = np.flatnonzero(np.diff(self._generations[indices], prepend=-1))
        return [slice(*bounds) for bounds in pairwise([*starts, len(indices)])]

    def _update_variances(self, ancestors: Indices) -> None:
        """Fill in `_variances` at `ancestors`, a result of `find_ancestors`."""
        diagonal, mendelian_variances = self._variances
        pending = ancestors[np.isnan(diagonal[ancestors])]
        # A polyploid's gamete has several alleles, so it passes on some of the parent's inbreeding.
        inherited_fraction = (self.ploidy - 2) / (4 * (self.ploidy - 1))
        for generation in self._split_generations(pending):
            indices = pending[generation]
            first, second = self.first_parents[indices], self.second_parents[indices]
            parent_relationships = self._compute_pairs(first, second)
            parent_diagonals = diagonal[[first, second]]
            inherited = inherited_fraction * np.maximum(parent_diagonals - 1, 0).sum(axis=0)
            outbred_diagonal = 1 + parent_relationships / 2 + inherited
            diagonal[indices] = np.where(self.is_inbred[indices], self.ploidy, outbred_diagonal)
            mean_variances = parent_diagonals.sum(axis=0) / 4 + parent_relationships / 2
            mendelian_variances[indices] = np.maximum(diagonal[indices] - mean_variances, 0)

    def _compute_pairs(self, first: Indices, second: Indices) -> Array:
        """Return A[first[i], second[i]] for each i; 0 where either is `UNKNOWN`."""
        values = np.zeros(len(first))
        is_known = (first != UNKNOWN) & (second != UNKNOWN)
        pairs, pair_codes = np.unique(
            np.column_stack([first, second])[is_known], axis=0, return_inverse=True
        )
        pair_values = np.zeros(len(pairs))
        for start in range(0, len(pairs), PAIR_BLOCK_SIZE):
            block = slice(start, start + PAIR_BLOCK_SIZE)
            rows, row_codes = np.unique(pairs[block, 1], return_inverse=True)
            columns, column_codes = np.unique(pairs[block, 0], return_inverse=True)
            pair_values[block] = self._compute_block(rows, columns)[row_codes, column_codes]
        values[is_known] = pair_values[pair_codes]
        return values

    def _compute_block(self, rows: Indices, columns: Indices) -> Array:
        from scipy.sparse import csr_array  # deferred, so that trials without a table skip it

        if len(columns) > len(rows):
            return self._compute_block(columns, rows).T
        values = np.empty((len(rows), len(columns)))
        if not values.size:
            return values
        ancestors = self.find_ancestors(np.concatenate([rows, columns]))
        self._update_variances(ancestors)
        count = len(ancestors)
        local_indices = np.full(len(self.names) + 1, UNKNOWN)
        local_indices[ancestors] = np.arange(count)
        parents = local_indices[[self.first_parents[ancestors], self.second_parents[ancestors]]]
        is_known = parents != UNKNOWN
        entries = np.full(is_known.sum(), 0.5), (np.nonzero(is_known)[1], parents[is_known])
        transmission = csr_array(entries, shape=(count, count))
        transposed, generations = transmission.T.tocsr(), self._split_generations(ancestors)
        backward_steps = [(part, transposed[part]) for part in generations[-2::-1]]
        forward_steps = [(part, transmission[part]) for part in generations[1:]]
        block_size = max(MAX_BLOCK_ENTRY_COUNT // count, 1)
        for start in range(0, len(columns), block_size):
            block_columns = local_indices[columns[start : start + block_size]]
            solution = np.zeros((count, len(block_columns)))
            solution[block_columns, np.arange(len(block_columns))] = 1
            for part, coefficients in backward_steps:
                solution[part] += coefficients @ solution
            solution *= self._variances[1, ancestors, None]
            for part, coefficients in forward_steps:
                solution[part] += coefficients @ solution
            values[:, start : start + block_size] = solution[local_indices[rows]]
        return values


type Parentage = PedigreeTable | PedigreeMatrix
