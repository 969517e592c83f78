"""Relations between columns of labels: nested, crossed or one to one."""

import re

import numpy as np
import pandas as pd

from gxeflow.data.tables.columns import Labels
from gxeflow.data.tables.numbers import is_missing
from gxeflow.trial import Array, Indices

YEAR = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)")
NUMBER = re.compile(r"[-+]?[\d.,]*")
FRACTION = re.compile(r"\d[.,]\d*[1-9]")
REPLICATE_LABEL = re.compile(r"([rb]\D*)?0?[1-9]|[ivx]+|[a-f]", re.IGNORECASE)
MIN_PARTS_PER_GROUP = 1.1
MIN_BALANCE = 0.7  # of a designed factor; see `measure_balance`


def combine_codes(*factors: Indices) -> Indices:
    """Return consecutive codes for the combinations of the (n,) `factors`."""
    combined = factors[0]
    for codes in factors[1:]:
        combined = pd.factorize(combined * (codes.max(initial=0) + 1) + codes)[0]
    return combined


def count_levels(*factors: Indices) -> int:
    """Return the number of combinations of `factors` that occur."""
    return int(np.count_nonzero(np.bincount(combine_codes(*factors))))


def is_nested(fine: Indices, coarse: Indices) -> bool:
    """Whether each level of `fine` lies within one level of `coarse`."""
    coarse_by_level = np.zeros(fine.max(initial=0) + 1, coarse.dtype)
    coarse_by_level[fine] = coarse
    return bool((coarse_by_level[fine] == coarse).all())


def is_one_to_one(first: Indices, second: Indices) -> bool:
    return is_nested(first, second) and is_nested(second, first)


def is_subdivision(parts: Labels, groups: Labels) -> bool:
    """Whether some level of `groups` has more than one non-blank level of `parts`."""
    is_filled = ~parts.is_in([""])
    return not is_nested(groups.codes[is_filled], parts.codes[is_filled])


def measure_balance(groups: Indices, parts: Indices) -> float:
    """Score how evenly each group's rows are distributed over `parts`: 1 at best, 0 by chance.

    The score is near 1 for a design factor, and near 0 for a measurement or a note.
    """
    if count_levels(groups, parts) < MIN_PARTS_PER_GROUP * count_levels(groups):
        return 0
    shuffled_parts = np.random.default_rng(0).permutation(parts)
    observed, expected = (_measure_regularity(groups, codes) for codes in (parts, shuffled_parts))
    # The pseudocount keeps a small table from scoring high by chance.
    return float(((observed - expected) / (1 - expected + 1 / count_levels(groups))).max())


def _measure_regularity(groups: Indices, parts: Indices) -> Array:
    """Return the fractions of evenly divided groups and of cells with their part's modal size."""
    cells = combine_codes(groups, parts)
    cell_sizes = np.bincount(cells)
    group_of_cell, part_of_cell = np.zeros((2, len(cell_sizes)), np.intp)
    group_of_cell[cells], part_of_cell[cells] = groups, parts
    part_counts, group_sizes = np.bincount(group_of_cell), np.bincount(groups)
    is_even = np.bincount(group_of_cell, cell_sizes**2) * part_counts <= 1.15 * group_sizes**2
    even_fraction = np.count_nonzero(is_even & (part_counts > 1)) / np.count_nonzero(
        group_sizes > 1
    )
    size_classes = combine_codes(part_of_cell, cell_sizes)
    modal_counts = np.zeros(parts.max() + 1, np.intp)
    np.maximum.at(modal_counts, part_of_cell, np.bincount(size_classes)[size_classes])
    return np.array([even_fraction, modal_counts.sum() / len(cell_sizes)])


def are_numbers(labels: Labels) -> bool:
    return all(NUMBER.fullmatch(name) or is_missing(name) for name in labels.names)


def compute_blank_fraction(labels: Labels) -> float:
    return float(labels.is_in(filter(is_missing, labels.names)).mean())


def are_replicate_labels(labels: Labels) -> bool:
    """Whether all labels are like 1, 2, 3 or R1, R2 or I, II."""
    return all(map(REPLICATE_LABEL.fullmatch, labels.names))


def extract_years(labels: Labels) -> Labels:
    return labels.rename_levels([year[0] if (year := YEAR.search(n)) else "" for n in labels.names])
