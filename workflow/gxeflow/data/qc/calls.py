"""Quality control of marker calls. Each dropped line or marker gets a `Finding`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gxeflow.config.dataset import QcConfig
from gxeflow.data.genotypes.markers import Calls, PanelCoverage
from gxeflow.data.genotypes.panel_imputation import impute_absent_markers
from gxeflow.data.genotypes.samples import merge_samples
from gxeflow.errors import GxeflowError, suggest_choice
from gxeflow.findings import Finding, make_finding
from gxeflow.findings.rendering import render_qc_row
from gxeflow.trial import Indices, Markers
from gxeflow.trial.calls import (
    compute_call_ranges,
    compute_call_sums,
    count_calls_per_line,
)

MIN_LINE_COUNT = 5
# A marker that most lines' files lack is imputed only from at least this many lines.
MIN_DONOR_COUNT = 20


class Assays(NamedTuple):
    """The numbers of calls that the files could hold, missing ones included."""

    by_line: Indices
    by_marker: Indices


def clean_calls(
    calls: Calls, limits: QcConfig, fixed_markers: Sequence[str] = ()
) -> tuple[list[str], Markers, list[Finding]]:
    """Filter markers, then lines. Both are returned sorted, markers by map position if known.

    `fixed_markers` are exempt from `min_maf`, and must pass the other filters. With several
    files, rates count only the markers of a line's own files, and the others are then imputed.
    """
    lines, markers, findings = merge_samples(calls)
    assay_counts = _count_assays(lines, markers, calls.coverage).by_marker
    markers = _filter_markers(markers, assay_counts, limits, findings, fixed_markers)
    if not len(markers.names):
        raise GxeflowError(
            f"{calls.source}: no marker passes quality control. "
            "Check the file, or relax `min_maf` and `max_marker_missing` under `qc`."
        )
    line_call_counts = count_calls_per_line(markers.calls)
    marker_counts = _count_assays(lines, markers, calls.coverage).by_line
    min_call_count = np.maximum(
        limits.min_line_call_rate * marker_counts, max(limits.min_line_calls, 1)
    )
    for index in np.flatnonzero(line_call_counts < min_call_count):
        findings.append(
            make_finding(
                "line_has_few_calls",
                name=lines[index],
                call_count=int(line_call_counts[index]),
                marker_count=int(marker_counts[index]),
            )
        )
    retained_rows = np.flatnonzero(line_call_counts >= min_call_count)
    if len(retained_rows) < MIN_LINE_COUNT:
        raise GxeflowError(
            f"{calls.source}: only {len(retained_rows)} lines pass quality control, and "
            f"{MIN_LINE_COUNT} are needed. Check the file, or relax `min_line_call_rate` and "
            "`min_line_calls` under `qc`."
        )
    if len(retained_rows) < len(lines):
        # A marker may have varied only among the lines just dropped.
        markers = markers.select_calls(retained_rows, np.arange(len(markers.names)))
        lines = [lines[index] for index in retained_rows]
        assay_counts = _count_assays(lines, markers, calls.coverage).by_marker
        markers = _filter_markers(
            markers, assay_counts, QcConfig(min_maf=0, max_marker_missing=1), findings
        )
    for name in set(fixed_markers) - set(markers.names.tolist()):
        reasons = [
            row.reason for row in map(render_qc_row, findings) if row[:2] == ("marker", name)
        ]
        cause = (
            f"was dropped ({reasons[0]}). Remove it."
            if reasons
            else "is not there. " + suggest_choice(name, calls.markers.names.tolist())
        )
        raise GxeflowError(f"{calls.source}: the marker {name!r} of `fixed_markers` {cause}")
    if calls.coverage:
        markers, imputation_findings = impute_absent_markers(lines, markers, calls.coverage)
        findings += imputation_findings
    return lines, markers, findings


def _count_assays(lines: list[str], markers: Markers, coverage: PanelCoverage | None) -> Assays:
    if coverage is None:
        return Assays(
            np.full(len(lines), len(markers.names)), np.full(len(markers.names), len(lines))
        )
    assays = Assays(np.zeros(len(lines), np.intp), np.zeros(len(markers.names), np.intp))
    for group in coverage.group_lines(lines, markers.names):
        assays.by_line[group.rows] = group.marker_mask.sum()
        assays.by_marker[group.marker_mask] += len(group.rows)
    return assays


def _filter_markers(
    markers: Markers,
    assay_counts: Indices,
    limits: QcConfig,
    findings: list[Finding],
    fixed_markers: Sequence[str] = (),
) -> Markers:
    """Return the markers that pass `limits`, and append a finding for each other to `findings`."""
    counts, dosage_sums, *_ = compute_call_sums(markers.calls)
    missing_rates = 1 - counts / np.maximum(assay_counts, 1)
    frequencies = dosage_sums / np.maximum(2 * counts, 1)
    minor_frequencies = np.minimum(frequencies, 1 - frequencies)
    minor_frequencies[np.isin(markers.names, fixed_markers)] = 0.5
    # A value exactly on a threshold passes, whichever allele is counted.
    failure_masks = {
        "marker_has_one_allele": np.strings.endswith(markers.alleles, "/."),
        "marker_has_no_calls": counts == 0,
        "marker_has_few_lines": assay_counts < min(MIN_DONOR_COUNT, len(markers.calls) / 2),
        "marker_has_missing_calls": missing_rates > limits.max_marker_missing + 1e-12,
        "marker_is_constant": np.equal(*compute_call_ranges(markers.calls)),
        "marker_is_rare": np.maximum(minor_frequencies, 0) < limits.min_maf - 1e-12,
    }
    codes, failed = list(failure_masks), np.array(list(failure_masks.values()))
    findings += [
        make_finding(
            codes[failed[:, i].argmax()],
            name=str(markers.names[i]),
            missing=round(float(missing_rates[i]), 6),
            frequency=round(float(minor_frequencies[i]), 6),
        )
        for i in np.flatnonzero(failed.any(axis=0))
    ]
    return markers.select_calls(np.arange(len(markers.calls)), np.flatnonzero(~failed.any(axis=0)))
