"""Matches the counted alleles of two marker sets, and merges the calls of two files."""

from collections import Counter
from dataclasses import replace

import numpy as np

from gxeflow.data.genotypes.markers import Calls
from gxeflow.errors import GxeflowError, format_examples
from gxeflow.findings import make_finding
from gxeflow.trial import Array, Indices, Markers, Mask
from gxeflow.trial.calls import CodedCalls, is_missing, stack_calls

COMPLEMENT = str.maketrans("ACGT", "TGCA")
UNKNOWN_ALLELES = ("0", ".", "N")


def match_markers(first: Markers, second: Markers) -> tuple[Indices, Indices, Array]:
    """Return the common markers' indices in `first` and in `second`, and their signs.

    A sign is 1 if both sets count the same allele, −1 if they count opposite alleles, and 0 if the
    alleles cannot be matched.
    """
    for markers, other_markers in (first, second), (second, first):
        if markers.is_letter_coded and not (other_markers.alleles != "").any():
            raise GxeflowError(
                "one set of markers has letter calls and the other has dosages without alleles, so "
                "the allele that those dosages count is unknown. Give both as letter calls, or in "
                "a format that names alleles, such as VCF."
            )
    first = fill_missing_alleles(first, second)
    second_index_by_name = {name: i for i, name in enumerate(second.names.tolist())}
    first_indices = np.flatnonzero([name in second_index_by_name for name in first.names.tolist()])
    second_indices = np.array(
        [second_index_by_name[name] for name in first.names[first_indices].tolist()], dtype=np.intp
    )
    return (
        first_indices,
        second_indices,
        _compute_allele_signs(
            first.alleles[first_indices].tolist(), second.alleles[second_indices].tolist()
        ),
    )


def adopt_marker_names(calls: Calls, reference: Markers) -> Calls:
    """Respell the markers whose names differ from one of `reference` only in letter case."""
    names, reference_names = calls.markers.names.tolist(), reference.names.tolist()
    reference_counts, counts = (Counter(map(str.casefold, n)) for n in (reference_names, names))
    spellings = {
        key: name
        for name in reference_names
        if reference_counts[key := name.casefold()] == counts[key] == 1
    }
    respelt_names = np.array([spellings.get(name.casefold(), name) for name in names])
    return replace(calls, markers=replace(calls.markers, names=respelt_names))


def flip_calls(calls: CodedCalls, is_flipped: Mask) -> CodedCalls:
    """Return (n, p) `calls` counting the other allele at the markers where `is_flipped`."""
    if not is_flipped.any():
        return calls
    return np.where(is_flipped & ~is_missing(calls), 2 - calls, calls)


def merge_calls(first: Calls, second: Calls) -> Calls:
    """Concatenate the lines of two pools of parents, keeping only their common markers."""
    first = replace(first, markers=fill_missing_alleles(first.markers, second.markers))
    first_indices, second_indices, signs = match_markers(first.markers, second.markers)
    is_matched, marker_counts = signs != 0, (len(calls.markers.names) for calls in (first, second))
    if is_matched.sum() < 0.2 * min(marker_counts):
        raise GxeflowError(
            f"{first.source} and {second.source} share only {is_matched.sum():,} markers. One has "
            f"{format_examples(first.markers.names.tolist(), 3)}, and the other "
            f"{format_examples(second.markers.names.tolist(), 3)}. Export both with the same "
            "names and alleles."
        )
    markers = first.markers.select_calls(np.arange(len(first.lines)), first_indices[is_matched])
    second_calls = flip_calls(
        second.markers.calls[:, second_indices[is_matched]], signs[is_matched] < 0
    )
    unmatched_names = set(first.markers.names.tolist() + second.markers.names.tolist()) - set(
        markers.names.tolist()
    )
    findings = [
        make_finding("marker_not_in_both_files", name=name) for name in sorted(unmatched_names)
    ]
    return Calls(
        f"{first.source} and {second.source}" if first.source != second.source else first.source,
        [*first.lines, *second.lines],
        replace(markers, calls=stack_calls([markers.calls, second_calls])),
        (*first.findings, *second.findings, *findings),
    )


def fill_missing_alleles(markers: Markers, other: Markers) -> Markers:
    """A monomorphic marker lists only its counted allele. Take the second one from `other`."""
    other_alleles = dict(zip(other.names.tolist(), other.alleles.tolist(), strict=True))
    alleles = markers.alleles.tolist()
    for index, (name, allele) in enumerate(zip(markers.names.tolist(), alleles, strict=True)):
        if allele and "/" not in allele:
            alternatives = set(other_alleles.get(name, "").split("/")) - {
                allele,
                "",
                *UNKNOWN_ALLELES,
            }
            alleles[index] = "/".join([*sorted(alternatives)[:1], allele])
    return replace(markers, alleles=np.array(alleles))


def _compute_allele_signs(first_alleles: list[str], second_alleles: list[str]) -> Array:
    """Return 1 (same allele), −1 (swapped) or 0 (unmatched) per marker, trying both strands."""

    def compare_alleles(first: str, second: str) -> int:
        # A monomorphic site lists only its counted allele, possibly with a placeholder.
        allele_pair, first_pair = ["0", *second.upper().split("/")][-2:], first.upper().split("/")
        if not second or len(first_pair) != 2:
            return 1
        for sign in 1, -1:
            if all(
                a == b or b in UNKNOWN_ALLELES
                for a, b in zip(first_pair[::sign], allele_pair, strict=True)
            ):
                return sign
        return 0

    signs = np.array(
        list(map(compare_alleles, first_alleles, second_alleles, strict=True)), dtype=float
    )
    unmatched_indices = [i for i in np.flatnonzero(signs == 0) if len(second_alleles[i]) <= 3]
    signs[unmatched_indices] = [
        compare_alleles(first_alleles[i], second_alleles[i].translate(COMPLEMENT))
        for i in unmatched_indices
    ]
    if np.count_nonzero(signs[unmatched_indices]) > 0.01 * len(signs):
        # If the strands differ, the orientation of an A/T or C/G marker is ambiguous.
        signs[
            [
                set(allele_pair.split("/")) in ({"A", "T"}, {"C", "G"})
                for allele_pair in first_alleles
            ]
        ] = 0
    return signs
