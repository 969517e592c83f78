"""`Lines`: the lines to predict, with their cached rows of each kernel."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast

import numpy as np

from gxeflow.trial import Array, Indices, Mask
from gxeflow.trial.calls import CodedCalls, stack_calls


class KernelKey(NamedTuple):
    """The hashable identity of a `Kernel` on a panel."""

    name: str
    parameter: float
    pedigree: float
    mixture: tuple[tuple[float, float], ...]

    @property
    def label(self) -> str:
        """The kernel's key in `Panel.decompositions`."""
        return "/".join(map(str, self))


@dataclass(frozen=True, eq=False)
class Lines:
    """Lines to predict: either `rows` of the panel, or new lines given by (k, p) `dosages`."""

    rows: Indices | None = None
    dosages: CodedCalls | None = None
    pedigree_rows: Array | None = None  # of new lines: (k, n + 1), as in `Pedigree.rows`
    variance_deficit: Array | None = None  # (k,) to add to G's diagonal after imputation
    missing_mask: Mask | None = None  # (k, p) calls that were missing before imputation
    # For lines known only by pedigree, whose `dosages` are expectations: their (k, q) regression on
    # the lines of `Panel.nonmarker_relationship`.
    regression: Array | None = None
    imputation_scales: Array | None = None  # (k, 2), of new lines; see `Markers`
    # New lines' (rows, diagonal) of each kernel, and of G under None, by `Panel.rescaling_key`.
    row_cache: dict[tuple[KernelKey | None, Hashable], tuple[Array, Array]] = field(
        default_factory=dict
    )

    def __len__(self) -> int:
        return len(cast(Any, self.rows if self.dosages is None else self.dosages))

    def get_imputation_scales(self) -> Array:
        """Return `imputation_scales`, which default to those of observed calls."""
        scales = self.imputation_scales
        return np.tile([1.0, 0.0], (len(self), 1)) if scales is None else scales

    def __getitem__(self, index: slice | Indices) -> Lines:
        if isinstance(index, slice) and index.indices(len(self)) == (0, len(self), 1):
            return self  # which keeps `row_cache`
        arrays: Any = (
            self.rows,
            self.dosages,
            self.pedigree_rows,
            self.variance_deficit,
            self.missing_mask,
            self.regression,
            self.imputation_scales,
        )
        selected: Any = (None if array is None else array[index] for array in arrays)
        return Lines(*selected)


def merge_new_lines(parts: list[tuple[Indices, Lines]]) -> list[tuple[Indices, Lines]]:
    """Merge the (indices, lines) `parts` of new lines into one, so that K among them is defined."""
    new_parts = [(indices, lines.dosages) for indices, lines in parts if lines.dosages is not None]
    if len(new_parts) < 2:
        return parts
    indices, calls = zip(*new_parts, strict=True)
    panel_parts = [part for part in parts if part[1].dosages is None]
    scales = [part.get_imputation_scales() for _, part in parts if part.dosages is not None]
    merged = Lines(dosages=stack_calls(calls), imputation_scales=np.concatenate(scales))
    if (last := parts[-1][1]).regression is not None:  # only candidates, which come last, have one
        padding = len(merged) - len(last), 0
        merged = replace(
            merged,
            regression=np.pad(last.regression, (padding, (0, 0))),
            variance_deficit=np.pad(cast(Array, last.variance_deficit), padding),
        )
    return [*panel_parts, (np.concatenate(indices), merged)]
