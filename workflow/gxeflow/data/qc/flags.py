"""Flags suspicious lines and environments without removing them."""

from collections.abc import Iterator, Mapping

import numpy as np

from gxeflow.findings import Finding, make_finding
from gxeflow.trial import Array, Markers, Trait
from gxeflow.trial.agreement import correlate_with_other_environments
from gxeflow.trial.calls import decode_calls
from gxeflow.trial.connectivity import label_connected_environments
from gxeflow.trial.excess_variance import compute_expected_variances
from gxeflow.trial.tables import LineTable

# Lines are near-duplicates below this fraction of the mean squared distance between lines.
MAX_DUPLICATE_DISTANCE = 0.02
SAMPLED_MARKER_COUNT = 600
MAX_REVERSED_CORRELATION = -0.2


def flag_near_duplicates(
    lines: list[str], markers: Markers | None, kinship: Array | None
) -> list[Finding]:
    """Flag each line whose genotype nearly duplicates that of an earlier line."""
    if markers is None and kinship is None:
        return []
    nearest_indices, min_distances, distance_sum, pair_count = [], [], 0.0, 0
    for start, distances in _iterate_distance_blocks(markers, kinship):
        distances[~np.tri(len(distances), distances.shape[1], start - 1, dtype=bool)] = np.inf
        nearest_indices += distances.argmin(axis=1).tolist()
        min_distances += distances.min(axis=1).tolist()
        distance_sum += distances.sum(where=np.isfinite(distances), dtype=float)
        pair_count += int(np.isfinite(distances).sum())
    return [
        make_finding("line_is_near_duplicate", name=line, original=lines[other])
        for line, other, distance in zip(lines, nearest_indices, min_distances, strict=True)
        if distance * pair_count < MAX_DUPLICATE_DISTANCE * distance_sum
    ]


def _iterate_distance_blocks(
    markers: Markers | None, kinship: Array | None
) -> Iterator[tuple[int, Array]]:
    """Yield (start, squared distances per shared call) for each block of lines.

    The distances are from the block's lines to all lines up to the end of the block.
    """
    if markers is None:
        assert kinship is not None
        yield 0, np.add.outer(np.diag(kinship), np.diag(kinship)) - 2 * kinship
        return
    dosages = decode_calls(
        markers.calls[:, :: 1 + len(markers.names) // SAMPLED_MARKER_COUNT]
    ).astype(np.float32)
    is_called, dosages = (~np.isnan(dosages)).astype(np.float32), np.nan_to_num(dosages)
    left = np.hstack([dosages * dosages, is_called, -2 * dosages])
    right = np.hstack([is_called, dosages * dosages, dosages])
    for start in range(0, len(dosages), 500):
        block, preceding = slice(start, start + 500), slice(start + 500)
        shared_counts = is_called[block] @ is_called[preceding].T
        yield (
            start,
            np.where(
                shared_counts >= 20,
                left[block] @ right[preceding].T / np.maximum(shared_counts, 1),
                np.inf,
            ),
        )


def flag_unconnected_environments(environments: list[str], lines: LineTable) -> list[Finding]:
    """Name each group of environments, if there are several that share no line."""
    assert lines.observed is not None
    has_records = lines.observed.any(axis=1)
    names, observed = np.array(environments)[has_records], lines.observed[has_records]
    labels = label_connected_environments(observed)
    return [
        make_finding(
            "environments_share_no_line",
            environments=names[labels == label].tolist(),
            line_count=int(observed[labels == label].any(axis=0).sum()),
        )
        for label in (np.unique(labels) if labels.any() else ())
    ]


def flag_environments(environments: list[str], traits: Mapping[str, Trait]) -> list[Finding]:
    findings = []
    for name, trait in traits.items():
        sds, expected_sds = np.sqrt(compute_expected_variances((trait.transformed or trait).means))
        for index in np.flatnonzero(sds > expected_sds):
            sd = np.nanstd(trait.means[index], ddof=1)
            findings.append(
                make_finding(
                    "environment_is_noisy",
                    name,
                    name=environments[index],
                    sd=sd,
                    expected_sd=sd * expected_sds[index] / sds[index],
                )
            )
        if len(environments) > 2:
            correlations, standard_errors = correlate_with_other_environments(trait.means)
            for index in (
                np.flatnonzero(correlations + 2 * standard_errors < MAX_REVERSED_CORRELATION)
                if np.median(correlations) > 0
                else ()
            ):
                findings.append(
                    make_finding(
                        "environment_is_reversed",
                        name,
                        name=environments[index],
                        correlation=correlations[index],
                    )
                )
    return findings
