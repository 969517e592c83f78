"""Merges several samples of one line."""

import numpy as np

from gxeflow.config.names import make_natural_sort_key
from gxeflow.data.genotypes.markers import Calls
from gxeflow.errors import GxeflowError
from gxeflow.findings import Finding, make_finding
from gxeflow.trial import Array, Indices, Markers
from gxeflow.trial.calls import decode_calls, encode_calls

# The fraction of calls in which two samples of one line may differ through genotyping errors.
MAX_DISCORDANCE_RATE = 0.02


def merge_samples(calls: Calls) -> tuple[list[str], Markers, list[Finding]]:
    """Merge duplicate samples into one row per line, and sort the lines and markers."""
    samples: dict[str, list[int]] = {}
    for index, line in enumerate(calls.lines):
        samples.setdefault(line, []).append(index)
    lines = sorted(samples, key=make_natural_sort_key)
    order = _compute_marker_order(calls.markers)
    markers = calls.markers.select_calls(np.array([samples[line][0] for line in lines]), order)
    findings = list(calls.findings)
    for index, line in enumerate(lines):
        if len(samples[line]) == 1:
            continue
        merged, conflict_count, shared_count = merge_dosages(
            decode_calls(calls.markers.calls[samples[line]][:, order])
        )
        if conflict_count > MAX_DISCORDANCE_RATE * shared_count:
            raise GxeflowError(
                f"{calls.source}: line {line!r} appears more than once, and its "
                f"{len(samples[line])} samples differ in {conflict_count} of {shared_count} shared "
                "calls. Delete or rename the wrong one."
            )
        markers.calls[index] = encode_calls(merged) if markers.calls.dtype == np.int8 else merged
        findings.append(
            make_finding(
                "samples_merged",
                name=line,
                sample_count=len(samples[line]),
                conflict_count=conflict_count,
                shared_count=shared_count,
            )
        )
    return lines, markers, findings


def merge_dosages(dosages: Array) -> tuple[Array, int, int]:
    """Return the consensus of (samples, p) `dosages`, its conflict count and its shared calls."""
    low, high = np.fmin.reduce(dosages), np.fmax.reduce(dosages)
    conflicts = high - low > 0.5
    shared_count = (np.isfinite(dosages).sum(axis=0) > 1).sum()
    return np.where(conflicts, np.nan, (low + high) / 2), int(conflicts.sum()), int(shared_count)


def _compute_marker_order(markers: Markers) -> Indices:
    names, chromosomes = markers.names.tolist(), markers.chromosomes.tolist()
    chromosome_ranks = {
        name: i for i, name in enumerate(sorted(set(chromosomes), key=make_natural_sort_key))
    }
    name_ranks = np.argsort(
        sorted(range(len(names)), key=lambda i: make_natural_sort_key(names[i]))
    )
    return np.lexsort(
        (name_ranks, markers.positions, np.array([chromosome_ranks[name] for name in chromosomes]))
    )
