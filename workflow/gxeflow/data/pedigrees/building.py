"""Builds a `PedigreeTable` from each line's parents, and infers which lines are inbred."""

import re
from collections.abc import Collection, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from gxeflow.config.pedigree import PedigreeKeys
from gxeflow.data.pedigrees.purdy import OPERATOR, Ancestry, list_ancestry_names
from gxeflow.data.pedigrees.records import NO_PARENTS, ParentPair
from gxeflow.data.tables.headings import has_word
from gxeflow.errors import GxeflowError
from gxeflow.trial import Markers
from gxeflow.trial.calls import decode_calls
from gxeflow.trial.parentage import UNKNOWN, PedigreeTable

OUTBRED_WORDS = {
    *("clone", "clon", "klon", "tree", "ortet", "genet", "seedling", "progeny", "offspring"),
    *("individual", "indiv", "animal", "sire", "dam"),
}
F1_NAME = re.compile(r"(?<![A-Za-z])(BC\d*)?F1(?!\d)")
# Heterozygosity as a fraction of that under random mating.
MAX_INBRED_MEDIAN, MAX_INBRED_HETEROZYGOSITY = 0.45, 0.7
SAMPLED_MARKER_COUNT = 1000
DOSE_TOLERANCE = 0.1
MAX_PLOIDY = 20


class Material(NamedTuple):
    is_inbred: bool
    ploidy: int
    evidence: str  # for `is_inbred`, in the report of how the file was read
    heterozygous_lines: Collection[str] = ()  # exceptions to `is_inbred`


def infer_material(
    keys: PedigreeKeys, headings: Sequence[str], lines: Sequence[str], markers: Markers | None
) -> Material:
    """Use `keys`, or else the `markers` of `lines`, or else the `headings` of the pedigree."""
    low, high = markers.coding if markers else (0, 2)
    coded_ploidy = int(high) if low == 0 and high in range(4, MAX_PLOIDY + 1, 2) else 2
    ploidy = keys.ploidy or coded_ploidy
    if keys.inbred != "auto":
        return Material(keys.inbred, ploidy, "as stated")
    if markers is None:
        if heading := next((h for h in headings if has_word(h, OUTBRED_WORDS)), None):
            return Material(False, ploidy, f"by the heading {heading!r}")
        return Material(ploidy == 2, ploidy, "by default; set `inbred` if that is wrong")
    dosages = decode_calls(markers.calls[:, :: 1 + len(markers.names) // SAMPLED_MARKER_COUNT])
    # Imputed dosages lie between whole doses, and would count as heterozygous.
    doses = dosages * coded_ploidy / 2
    is_called = np.abs(doses - doses.round()) <= DOSE_TOLERANCE
    dosages = np.where(is_called, doses.round() * 2 / coded_ploidy, 0)
    means = dosages.sum(axis=0) / np.maximum(is_called.sum(axis=0), 1)
    expected = (1 - 1 / coded_ploidy) * (is_called @ (means * (2 - means)))
    ratios = (dosages * (2 - dosages)).sum(axis=1) / np.maximum(expected, 1e-12)
    return Material(
        bool(np.median(ratios) <= MAX_INBRED_MEDIAN),
        ploidy,
        f"by the markers, whose heterozygosity is {np.median(ratios):.0%} of random mating's",
        {lines[i] for i in np.flatnonzero(ratios > MAX_INBRED_HETEROZYGOSITY).tolist()},
    )


def build_table(
    parents_by_line: Mapping[str, ParentPair],
    material: Material,
    trial_lines: Collection[str],
    source: str,
) -> PedigreeTable:
    """Order the lines, founders included, and add an unnamed row for each intermediate cross."""
    graph = {
        line: sorted(set(list_ancestry_names(parents_by_line[line])) - {""})
        for line in sorted(parents_by_line)
    }
    try:
        order = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        raise GxeflowError(
            f"{source} has a loop: {' → '.join(map(repr, error.args[1]))}, each a parent of the "
            "next. Correct the wrong row, or give two lines of one name two names."
        ) from None
    rows: list[tuple[str, int, int]] = []
    index_by_name = {"": UNKNOWN}

    def add_row(name: str, parents: ParentPair, crosses: dict[Ancestry, int]) -> int:
        """`crosses` has one line's intermediate rows: sibs descend from different plants."""
        for parent in parents:
            if not isinstance(parent, str) and parent not in crosses:
                crosses[parent] = add_row("", parent, crosses)
        first, second = (index_by_name[p] if isinstance(p, str) else crosses[p] for p in parents)
        rows.append((name, first, second))
        return len(rows) - 1

    for line in order:
        index_by_name[line] = add_row(line, parents_by_line.get(line, NO_PARENTS), {})
    names, first_parents, second_parents = zip(*rows, strict=True)
    # A parent outside the trial is an F1 or F2 if it was selfed, or is named as a cross.
    selfed = {first for first, second in parents_by_line.values() if first == second}
    segregating = {"", *material.heterozygous_lines} | {
        name
        for name in set(order).difference(trial_lines)
        if name in selfed or F1_NAME.search(name) or _is_named_after(name, graph.get(name, []))
    }
    return PedigreeTable(
        np.array(names, dtype=str),
        np.array(first_parents, dtype=np.intp),
        np.array(second_parents, dtype=np.intp),
        np.array([material.is_inbred and name not in segregating for name in names]),
        material.is_inbred,
        material.ploidy,
    )


def _is_named_after(name: str, parents: list[str]) -> bool:
    return len(parents) > 1 and set(OPERATOR.sub("\n", name).split("\n")) == set(parents)
