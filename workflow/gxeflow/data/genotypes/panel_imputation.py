"""Imputes the markers that a line's own files lack, from the lines of the other files."""

from dataclasses import replace

import numpy as np

from gxeflow.data.genotypes.markers import LineGroup, PanelCoverage
from gxeflow.errors import GxeflowError, format_examples
from gxeflow.findings import Finding, make_finding
from gxeflow.trial import Array, Indices, Markers, Mask
from gxeflow.trial.calls import CodedCalls, decode_calls, is_missing
from gxeflow.trial.marker_regression import MarkerRegression, sample_training_rows

# Panels are linked by this many common markers, or by this fraction of the smaller one.
MIN_SHARED_MARKER_COUNT, MIN_SHARED_MARKER_FRACTION = 50, 0.2
MIN_EXPLAINED_FRACTION = 0.4  # of the imputed markers' variance; less gives a warning
# Beyond these counts, further donor lines and common markers add little accuracy.
AMPLE_DONOR_COUNT, AMPLE_SHARED_MARKER_COUNT = 500, 1000
MAX_EXPANSION, EXPANSION_ITERATION_COUNT = 4.0, 20


def impute_absent_markers(
    lines: list[str], markers: Markers, coverage: PanelCoverage
) -> tuple[Markers, list[Finding]]:
    """Fill in each line's calls at the markers outside its files. Raise if no markers link them."""
    groups, findings = coverage.group_lines(lines, markers.names), []
    if not (incomplete_groups := [group for group in groups if not group.marker_mask.all()]):
        return markers, []
    dosages = np.where(is_missing(markers.calls), np.float32(np.nan), markers.calls)
    scales = np.tile([1.0, 0.0], (len(lines), 1))
    for group in incomplete_groups:
        is_absent, totals = ~group.marker_mask, np.zeros(4)
        shared_counts: list[int] = []
        for donor_rows, donor_mask in _list_donors(group, groups):
            if not (is_target := is_absent & donor_mask).any():
                continue
            is_predictor = donor_mask & group.marker_mask
            min_shared_count = MIN_SHARED_MARKER_FRACTION * min(
                donor_mask.sum(), group.marker_mask.sum()
            )
            if not shared_counts and is_predictor.sum() < min(
                MIN_SHARED_MARKER_COUNT, max(min_shared_count, 1)
            ):
                raise GxeflowError(
                    f"{group.source} shares only {is_predictor.sum():,} usable markers with the "
                    "other files of `markers`, too few to relate their lines. It has "
                    f"{format_examples(markers.names[group.marker_mask].tolist(), 3)}, and they "
                    f"have {format_examples(markers.names[is_target].tolist(), 3)}. Export all "
                    "with the same marker names and alleles, or genotype some lines on both panels."
                )
            shared_counts.append(int(is_predictor.sum()))
            donor_calls = markers.calls[donor_rows[sample_training_rows(len(donor_rows))]]
            totals += _impute_from_donors(dosages, group.rows, donor_calls, is_predictor, is_target)
            is_absent = is_absent & ~is_target
        absent_count = int(np.count_nonzero(~group.marker_mask))
        explained_fraction = float(totals[0]) / absent_count
        covariance, variance, true_variance = totals[1:] + group.marker_mask.sum()
        slope = np.clip(covariance / variance, 0, 1)
        scales[group.rows] = slope, np.sqrt(max(true_variance / variance, 1) - slope**2)
        findings.append(
            make_finding(
                "panel_imputed"
                if explained_fraction >= MIN_EXPLAINED_FRACTION
                else "panel_shares_few_markers",
                name=group.source,
                line_count=len(group.rows),
                absent_count=absent_count,
                shared_count=max(shared_counts),
                explained_fraction=round(explained_fraction, 2),
            )
        )
    return replace(markers, calls=np.asfortranarray(dosages), imputation_scales=scales), findings


def _list_donors(group: LineGroup, groups: list[LineGroup]) -> list[tuple[Indices, Mask]]:
    """Return each marker set with the rows that have all of it, the best for `group` first."""

    def compute_score(donor: tuple[Indices, Mask]) -> int:
        shared_count = int(np.count_nonzero(donor[1] & group.marker_mask))
        return min(len(donor[0]), AMPLE_DONOR_COUNT) * min(shared_count, AMPLE_SHARED_MARKER_COUNT)

    masks = [other.marker_mask for other in groups]
    donors = [
        (np.sort(np.concatenate([g.rows for g in groups if g.marker_mask[mask].all()])), mask)
        for mask in masks
    ]
    return sorted(donors, key=compute_score, reverse=True)


def _impute_from_donors(
    dosages: Array, rows: Indices, donor_calls: CodedCalls, is_predictor: Mask, is_target: Mask
) -> Array:
    """Set `dosages` at `rows` and the target markers from their conditional means.

    Return four sums over those markers, in units of a marker's variance: the variance that the
    predictors explain, the dosages' covariance with the true calls, and the variance of each.
    """
    is_used = is_predictor | is_target
    donor_dosages = decode_calls(donor_calls[:, is_used]).astype(np.float32)
    counts = np.maximum(np.isfinite(donor_dosages).sum(axis=0), 1).astype(np.float32)
    means = np.nansum(donor_dosages, axis=0) / counts
    deviations = np.nan_to_num(donor_dosages - means)
    norms = np.linalg.norm(deviations, axis=0)
    regression = MarkerRegression(deviations / np.where(norms > 0, norms, 1))
    sds, is_shared = norms / np.sqrt(counts), is_predictor[is_used]
    x = np.nan_to_num(dosages[np.ix_(rows, np.flatnonzero(is_used))] - means) * is_shared
    x = (x / np.where(sds > 0, sds, np.inf)).astype(np.float32)
    predicted = regression.predict(x, np.broadcast_to(is_shared, x.shape)) if x.any() else x
    expected = np.clip(means + sds * predicted, 0, 2)[:, ~is_shared]
    variance_ratio = float(np.mean(x[:, is_shared] ** 2)) if is_shared.any() else 0
    means, sds = means[~is_shared], sds[~is_shared]
    expanded = _restore_variance(expected, means, sds, variance_ratio)
    dosages[np.ix_(rows, np.flatnonzero(is_target))] = expanded
    weights = (expanded - means) / np.where(sds > 0, sds**2, np.inf) / len(rows)
    # An inbred's call with mean m has variance m(2 − m), and heterozygotes reduce all alike.
    unexplained = (expected * (2 - expected)).mean(axis=0) / np.maximum(means * (2 - means), 1e-9)
    return np.array(
        [
            np.clip(1 - unexplained, 0, 1).sum(),
            np.sum(weights * (expected - means)),
            np.sum(weights * (expanded - means)),
            np.count_nonzero(sds) * max(variance_ratio, 1),
        ]
    )


def _restore_variance(expected: Array, means: Array, sds: Array, variance_ratio: float) -> Array:
    """Expand (k, p) conditional means within 0 to 2, keeping each marker's mean.

    Conditional means vary less than calls, so a panel's lines would seem related to each other.
    The result varies about the donors' `means` by `variance_ratio` times their variance.
    """
    group_means, weights = expected.mean(axis=0), 1 / np.where(sds > 0, sds, np.inf)
    deviations, offsets, scale, dosages = expected - group_means, group_means.copy(), 1.0, expected
    for _ in range(EXPANSION_ITERATION_COUNT):
        current_ratio = max(float(np.mean(((dosages - means) * weights) ** 2)), 1e-9)
        scale = min(max(scale * (variance_ratio / current_ratio) ** 0.5, 1), MAX_EXPANSION)
        offsets += group_means - dosages.mean(axis=0)
        dosages = np.clip(offsets + scale * deviations, 0, 2)
    return dosages
