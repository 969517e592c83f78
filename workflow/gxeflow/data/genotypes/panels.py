"""Merges several marker files by line, marker and allele."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from gxeflow.data.genotypes.alleles import (
    adopt_marker_names,
    fill_missing_alleles,
    flip_calls,
    match_markers,
)
from gxeflow.data.genotypes.markers import Calls, PanelCoverage
from gxeflow.data.genotypes.reconciliation import find_flipped_markers, reconcile_coding
from gxeflow.data.genotypes.samples import MAX_DISCORDANCE_RATE, merge_dosages, merge_samples
from gxeflow.findings import Finding, make_finding
from gxeflow.trial import Markers, Mask
from gxeflow.trial.calls import NO_CALL, CodedCalls, decode_calls, encode_calls, is_missing


class _CallCounts(TypedDict):
    """A line's calls that two files share, and those among them that differ."""

    conflict_count: int
    shared_count: int


def merge_panels(files: Sequence[Calls]) -> Calls:
    """Return the union of the lines and markers of `files`, with missing calls where absent.

    The largest file is the reference for alleles, coding and map, whatever the order of `files`.
    """
    if len(files) == 1:
        return files[0]
    pending = sorted(
        map(_deduplicate_lines, files), key=lambda file: (-file.markers.calls.size, file.source)
    )
    lines = list(dict.fromkeys(line for file in pending for line in file.lines))
    line_indices = {line: index for index, line in enumerate(lines)}
    findings = [finding for file in pending for finding in file.findings]
    merged = pending[0].markers.select_calls(np.arange(0), np.arange(0))
    merged = replace(merged, calls=np.zeros((len(lines), 0), np.int8))
    sources: list[str] = []
    marker_names: list[frozenset[str]] = []
    file_indices: dict[str, tuple[int, ...]] = {}
    while pending:
        pending = [adopt_marker_names(file, merged) for file in pending]
        # The file with the most markers in common has the most evidence for its alignment.
        overlaps = [np.isin(file.markers.names, merged.names).sum() for file in pending]
        file = pending.pop(int(np.argmax(overlaps)))
        merged, markers = _align_markers(merged, file, " and ".join(sources), findings)
        merged = _append_new_markers(merged, markers)
        column_indices = {name: index for index, name in enumerate(merged.names.tolist())}
        columns = np.array([column_indices[name] for name in markers.names.tolist()], np.intp)
        for line, line_calls in zip(file.lines, _convert_calls(markers.calls, merged), strict=True):
            row, earlier_indices = merged.calls[line_indices[line]], file_indices.get(line, ())
            file_indices[line] = (*earlier_indices, len(sources))
            if not earlier_indices:
                row[columns] = line_calls
                continue
            dosages, conflict_count, shared_count = merge_dosages(
                decode_calls(np.array([row[columns], line_calls]))
            )
            counts = _CallCounts(conflict_count=conflict_count, shared_count=shared_count)
            if conflict_count <= MAX_DISCORDANCE_RATE * shared_count:
                row[columns] = encode_calls(dosages) if row.dtype == np.int8 else dosages
                if shared_count:
                    findings.append(make_finding("line_in_several_files", name=line, **counts))
                continue
            line_sources = [" and ".join(sources[i] for i in earlier_indices), file.source]
            if np.count_nonzero(~is_missing(line_calls)) > np.count_nonzero(~is_missing(row)):
                row[:] = _get_missing_value(row)
                row[columns], file_indices[line] = line_calls, (len(sources),)
                line_sources.reverse()
            else:
                file_indices[line] = earlier_indices
            findings.append(
                make_finding(
                    "line_differs_between_files",
                    name=line,
                    used_source=line_sources[0],
                    unused_source=line_sources[1],
                    **counts,
                )
            )
        sources.append(file.source)
        # A marker that failed throughout a file is imputed like one that the file lacks.
        has_calls = ~is_missing(markers.calls).all(axis=0)
        marker_names.append(frozenset(markers.names[has_calls].tolist()))
    coverage = PanelCoverage(sources, marker_names, file_indices)
    return Calls(" and ".join(sources), lines, merged, tuple(findings), coverage=coverage)


def _deduplicate_lines(calls: Calls) -> Calls:
    lines, markers, findings = merge_samples(calls)
    return replace(calls, lines=lines, markers=markers, findings=tuple(findings))


def _align_markers(
    merged: Markers, file: Calls, merged_source: str, findings: list[Finding]
) -> tuple[Markers, Markers]:
    """Return `merged` with completed alleles, and the markers of `file` recoded to match it."""
    if not np.isin(file.markers.names, merged.names).any():
        return merged, file.markers
    merged = fill_missing_alleles(merged, file.markers)
    has_calls = np.flatnonzero(~is_missing(merged.calls).all(axis=1))
    reference = merged.select_calls(has_calls, np.arange(len(merged.names)))
    markers = reconcile_coding(file, reference, merged_source).markers
    if not np.array_equal(markers.coding, file.markers.coding):
        low, high = markers.coding.tolist()
        findings.append(make_finding("coding_reconciled", name=file.source, low=low, high=high))
    merged_indices, indices, signs = match_markers(merged, markers)
    lacks_alleles = (merged.alleles[merged_indices] == "") | (markers.alleles[indices] == "")
    if lacks_alleles.any():
        is_flipped = find_flipped_markers(
            markers.calls[:, indices[lacks_alleles]],
            reference.calls[:, merged_indices[lacks_alleles]],
        )
        signs[np.flatnonzero(lacks_alleles)[is_flipped]] = -1
    for code, mask in {
        "marker_alleles_differ": signs == 0,
        "marker_allele_swapped": (signs < 0) & ~lacks_alleles,
        "marker_allele_swap_inferred": (signs < 0) & lacks_alleles,
    }.items():
        names = markers.names[indices[mask]].tolist()
        findings += [make_finding(code, name=name, source=file.source) for name in names]
    columns = np.arange(len(markers.names))
    is_swapped = np.isin(columns, indices[signs < 0])
    swapped_alleles = ["/".join(pair.split("/")[::-1]) for pair in markers.alleles.tolist()]
    markers = replace(
        markers,
        calls=flip_calls(markers.calls, is_swapped),
        alleles=np.where(is_swapped, swapped_alleles, markers.alleles),
    )
    return merged, markers.select_calls(
        np.arange(len(file.lines)), np.setdiff1d(columns, indices[signs == 0])
    )


def _append_new_markers(merged: Markers, markers: Markers) -> Markers:
    """Append the markers that `merged` lacks, without calls, and complete its alleles and map."""
    is_new = ~np.isin(markers.names, merged.names)
    calls = merged.calls if markers.calls.dtype == np.int8 else decode_calls(merged.calls)
    extended_calls = np.full(
        (len(calls), len(merged.names) + is_new.sum()), _get_missing_value(calls), calls.dtype, "F"
    )
    extended_calls[:, : len(merged.names)] = calls
    names = np.append(merged.names, markers.names[is_new])
    index_by_name = {name: index for index, name in enumerate(markers.names.tolist())}
    indices = np.array([index_by_name.get(name, -1) for name in names.tolist()], np.intp)

    def combine_column(
        values: NDArray[Any], file_values: NDArray[Any], is_taken: Mask
    ) -> NDArray[Any]:
        blank = np.full(is_new.sum(), "" if values.dtype.kind == "U" else np.nan)
        return np.where(is_taken & (indices >= 0), file_values[indices], np.append(values, blank))

    # Positions in another unit would be misplaced on the first map, so they are not taken.
    map_unit = merged.map_unit if (merged.chromosomes != "").any() else markers.map_unit
    takes_position = np.append(merged.chromosomes == "", is_new[is_new]) & (
        markers.map_unit == map_unit or "" in (markers.map_unit, map_unit)
    )
    genetic_positions = combine_column(
        _get_genetic_positions(merged), _get_genetic_positions(markers), takes_position
    )
    takes_alleles = np.append(merged.alleles == "", is_new[is_new])
    return replace(
        merged,
        names=names,
        calls=extended_calls,
        chromosomes=combine_column(merged.chromosomes, markers.chromosomes, takes_position),
        positions=combine_column(merged.positions, markers.positions, takes_position),
        alleles=combine_column(merged.alleles, markers.alleles, takes_alleles),
        genetic_positions=genetic_positions if np.isfinite(genetic_positions).any() else None,
        map_unit=map_unit,
        is_letter_coded=merged.is_letter_coded or (markers.is_letter_coded and bool(is_new.any())),
    )


def _get_genetic_positions(markers: Markers) -> CodedCalls:
    if markers.genetic_positions is None:
        return np.full(len(markers.names), np.nan)
    return markers.genetic_positions


def _convert_calls(calls: CodedCalls, merged: Markers) -> CodedCalls:
    return calls if merged.calls.dtype == np.int8 else decode_calls(calls)


def _get_missing_value(calls: CodedCalls) -> float:
    return NO_CALL if calls.dtype == np.int8 else np.nan
