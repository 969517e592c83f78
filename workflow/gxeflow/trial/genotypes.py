"""The lines' marker calls and pedigree."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gxeflow.trial.arrays import Array, Indices
from gxeflow.trial.calls import CodedCalls, decode_calls
from gxeflow.trial.centring import centre_kernel, compute_centring_constants
from gxeflow.trial.parentage import UNKNOWN, Parentage


@dataclass(frozen=True, eq=False)
class Markers:
    """Marker calls of n lines, with the map where there is one."""

    names: NDArray[np.str_]
    calls: CodedCalls  # (n, p), from 0 to 2; see `gxeflow.trial.calls`
    chromosomes: NDArray[np.str_]  # (p,), empty without a map
    positions: Array  # (p,), NaN without a map
    alleles: NDArray[np.str_]  # (p,), as A/G where a call counts G; empty if unknown
    coding: Array  # the two homozygotes' codes in a numeric file
    genetic_positions: Array | None = None  # (p,), if the map has these besides `positions`
    # Unit of `genetic_positions`, or else of `positions`: cM, M, Mb, kb or bp; empty if unstated.
    map_unit: str = ""
    # Nucleotide calls have no reference allele, so they cannot be matched to bare dosages.
    is_letter_coded: bool = False
    # (n, 2), if some lines' panels lack markers: the slope of a line's true calls on its `calls`,
    # and the SD of the error, relative to that of its `calls`. Without imputation they are 1 and 0.
    imputation_scales: Array | None = None

    @property
    def dosages(self) -> Array:
        """The calls as floats, NaN where missing."""
        return decode_calls(self.calls)

    def select_calls(self, lines: Indices, markers: Indices) -> Markers:
        calls = self.calls.T
        for axis, index in enumerate((markers, lines)):
            if not np.array_equal(index, np.arange(calls.shape[axis])):
                calls = calls.take(index, axis)
        return Markers(
            self.names[markers],
            np.ascontiguousarray(calls).T,
            self.chromosomes[markers],
            self.positions[markers],
            self.alleles[markers],
            self.coding,
            None if self.genetic_positions is None else self.genetic_positions[markers],
            self.map_unit,
            self.is_letter_coded,
            None if self.imputation_scales is None else self.imputation_scales[lines],
        )


@dataclass(frozen=True, eq=False)
class Pedigree:
    """A second relationship, centred and scaled on the trial's lines as kernels are."""

    others: NDArray[np.str_]  # lines outside the trial; only older model files have any
    # (n + others + 1, n + 1): a line's relationship with each of the n, then with itself. The last
    # row is for any line that is not in the pedigree.
    rows: Array

    @classmethod
    def from_parentage(cls, parentage: Parentage, lines: Sequence[str]) -> Pedigree | None:
        """Return the relationship of `lines`; None if `parentage` does not tell them apart."""
        rows = compute_pedigree_rows(parentage, lines, [*lines, ""])
        if rows is None:
            return None
        rows[np.diag_indices(len(lines))] = rows[:-1, -1]
        return cls(np.zeros(0, str), rows)


def compute_pedigree_rows(
    parentage: Parentage, lines: Sequence[str], names: Sequence[str]
) -> Array | None:
    """Return (k, n + 1) rows for `names`, as in the `Pedigree` of the trial's n `lines`.

    A line that is absent from `parentage` is unrelated to all others. Returns None if the trial's
    lines are all alike in `parentage`.
    """
    columns, rows = (np.flatnonzero(parentage.find_indices(n) != UNKNOWN) for n in (lines, names))
    known_lines, known_names = np.array(lines)[columns], np.array(names)[rows]
    matrix = parentage.compute_relationships(known_lines, known_lines)
    if (constants := compute_centring_constants(matrix))[-1] <= 0:
        return None
    if not np.array_equal(known_names, known_lines):
        matrix = parentage.compute_relationships(known_names, known_lines)
    values = np.zeros((len(names), len(lines) + 1))
    values[:, -1] = 1
    values[np.ix_(rows, columns)], values[rows, -1] = centre_kernel(
        matrix, parentage.compute_diagonal(known_names), constants
    )
    return values
