"""Infers a numeric file's coding and counted alleles by comparison with reference calls."""

from dataclasses import replace

import numpy as np

from gxeflow.data.genotypes.alleles import flip_calls, match_markers
from gxeflow.data.genotypes.coding import Coding, rescale_dosages
from gxeflow.data.genotypes.markers import Calls
from gxeflow.errors import GxeflowError
from gxeflow.trial import Array, Markers, Mask
from gxeflow.trial.calls import CodedCalls, compute_call_ranges, compute_call_sums, decode_calls

MAX_SAMPLED_LINE_COUNT, MAX_SAMPLED_MARKER_COUNT = 500, 5000
# Rival codings differ by a factor of at least 2 in allele frequency; this is their midpoint.
MAX_FREQUENCY_RATIO = np.sqrt(2)
MIN_FREQUENCY_CORRELATION = -0.3
# A biparental population coded by parent: frequencies are near 0.5, and the parents' shares vary.
MAX_BIPARENTAL_FREQUENCY_VARIANCE, MIN_BIPARENTAL_SHARE_SD = 0.01, 0.06
MIN_FLIP_LOG_ODDS = 10
FLIP_ITERATION_COUNT = 3
# Of the cosines between a marker's correlations in two files. With a lower median, linkage is too
# weak to overrule frequencies.
MIN_LINKAGE_COSINE, MIN_COSINE_VARIANCE = 0.1, 0.02
MAD_TO_SD = 1.4826


def reconcile_coding(calls: Calls, reference: Markers, reference_name: str) -> Calls:
    """Return `calls` on the coding that agrees with `reference`, or raise if that is ambiguous.

    A file with only 0 and 1 holds either two homozygotes, or a homozygote and the heterozygote.
    """
    markers = calls.markers
    if not calls.is_coding_inferred or not (codings := _list_codings(markers, reference)):
        return calls
    reference_indices, file_indices, signs = match_markers(reference, markers)
    matched = np.flatnonzero(signs)[:: 1 + len(signs) // MAX_SAMPLED_MARKER_COUNT]
    dosages = _sample_dosages(markers.calls[:, file_indices[matched]])
    reference_dosages = _sample_dosages(
        flip_calls(reference.calls[:, reference_indices[matched]], signs[matched] < 0)
    )
    is_called = np.isfinite(dosages).any(axis=0) & np.isfinite(reference_dosages).any(axis=0)
    if not is_called.any():
        return calls  # the caller reports the missing overlap
    low, high = markers.coding.tolist()
    values = low + dosages[:, is_called] * (high - low) / 2
    coding = _select_coding(values, reference_dosages[:, is_called] / 2, codings)
    if coding is None:
        codings = codings if len(codings) > 1 else [(0, 1), *codings]
        options = " or ".join(f"[{first:g}, {second:g}]" for first, second in codings)
        first, second = codings[0]
        raise GxeflowError(
            f"{calls.source}: its calls run from {np.nanmin(values):g} to {np.nanmax(values):g}, "
            f"and comparison with {reference_name} does not show whether the two homozygotes are "
            f"{options}. State their codes: replace the path by "
            f"`{{file: {calls.source}, coding: [{first:g}, {second:g}]}}`, or for candidates on "
            f"the command line add `--coding {first:g} {second:g}`."
        )
    if coding == (low, high):
        return calls
    dosage_bounds = [2 * (code - low) / (high - low) for code in coding]
    rescaled = rescale_dosages(markers.calls.copy("K"), (dosage_bounds[0], dosage_bounds[1]))
    return replace(calls, markers=replace(markers, calls=rescaled, coding=np.array(coding, float)))


def _list_codings(markers: Markers, reference: Markers) -> list[Coding]:
    """Return the codings that fit `markers`, narrowest first; none if only the reference's does."""
    (low, high), reference_coding = markers.coding.tolist(), tuple(reference.coding.tolist())
    ranges = low + compute_call_ranges(markers.calls) * (high - low) / 2
    minimum, maximum = np.round([np.fmin.reduce(ranges[0]), np.fmax.reduce(ranges[1])]).tolist()
    codings = {
        coding
        for coding in ((minimum + 0.0, maximum + 0.0), (low, high), reference_coding)
        if coding[0] <= minimum <= maximum <= coding[1] and coding[0] < coding[1]
    }
    return [] if codings == {reference_coding} else sorted(codings, key=lambda c: (c[1] - c[0], c))


def _select_coding(values: Array, reference: Array, codings: list[Coding]) -> Coding | None:
    """Return the one of `codings` under which the (k, p) raw `values` resemble `reference`.

    `reference` is (n, p), with dosages from 0 to 1. Return None if the evidence is inconclusive.
    """
    line_frequencies = np.nanmean(reference[np.isfinite(reference).any(axis=1)], axis=1)
    reference_frequency, marker_frequencies = line_frequencies.mean(), np.nanmean(reference, axis=0)

    def has_plausible_frequency(coding: Coding) -> bool:
        frequency = (np.nanmean(values) - coding[0]) / (coding[1] - coding[0])
        pairs = np.array([[frequency, reference_frequency]] * 2) * [[1], [-1]] + [[0], [1]]
        return bool(
            line_frequencies.min() <= frequency <= line_frequencies.max()
            or (pairs.max(axis=1) < MAX_FREQUENCY_RATIO * pairs.min(axis=1)).all()
        )

    plausible_codings, narrowest = list(filter(has_plausible_frequency, codings)), codings[0]
    if len(codings) == 1:
        # A rare −1 among 0 and 1 may be a missing call, and then 0 is no heterozygote.
        is_doubtful = narrowest == (-1, 1) and np.mean(values == -1) < 0.25 * np.mean(values == 0)
        return None if is_doubtful and not plausible_codings else narrowest
    if _correlate(np.nanmean(values, axis=0), marker_frequencies) < MIN_FREQUENCY_CORRELATION:
        return None  # the file may count the other allele, which invalidates the frequencies
    if narrowest not in plausible_codings:
        return plausible_codings[0] if len(plausible_codings) == 1 else None
    # A backcross to a parent with one code throughout has the very calls of inbred lines.
    is_biparental = (
        np.mean((marker_frequencies - 0.5) ** 2) - 0.25 / len(reference)
        < MAX_BIPARENTAL_FREQUENCY_VARIANCE
        and line_frequencies.std() > MIN_BIPARENTAL_SHARE_SD
    )
    for low, high in codings[1:]:
        parent_frequency = {low: 0, high: 1}.get(
            narrowest[0] if narrowest[0] == low else narrowest[1]
        )
        if parent_frequency is not None and (
            is_biparental
            or np.abs(line_frequencies - parent_frequency).min()
            < 0.1 * abs(reference_frequency - parent_frequency)
        ):
            return None
    is_inbred = np.mean(np.abs(reference - 0.5) < 0.25) < 0.5 * np.mean(
        2 * marker_frequencies * (1 - marker_frequencies)
    )
    return narrowest if len(plausible_codings) == 1 or is_inbred else None


def _sample_dosages(calls: CodedCalls) -> Array:
    return decode_calls(calls[:: 1 + len(calls) // MAX_SAMPLED_LINE_COUNT])


def _correlate(first: Array, second: Array) -> float:
    """Return Pearson's correlation, or 0 if either vector is constant."""
    first, second = first - first.mean(), second - second.mean()
    return float(first @ second / max(np.linalg.norm(first) * np.linalg.norm(second), 1e-12))


def has_reversed_frequencies(calls: CodedCalls, reference_calls: CodedCalls) -> bool:
    """Whether (k, p) `calls` count the other allele than (n, p) `reference_calls` throughout."""
    (counts, totals, *_), (reference_counts, reference_totals, reference_squares, _) = map(
        compute_call_sums, (calls, reference_calls)
    )
    is_called = (counts > 0) & (reference_counts > 0)
    deviations = totals[is_called] / counts[is_called] - 1
    reference_deviations = reference_totals[is_called] / reference_counts[is_called] - 1
    sum_of_squares = reference_deviations @ reference_deviations
    # In a single cross, frequencies differ from 0.5 by sampling alone, and show nothing.
    variances = (reference_squares / np.maximum(reference_counts, 1))[is_called] - (
        reference_deviations + 1
    ) ** 2
    is_informative = sum_of_squares > max(10, 3 * np.sum(variances / reference_counts[is_called]))
    # Regressed on the reference's frequencies, the slope is near 1, or near −1 if reversed.
    return bool(is_informative and deviations @ reference_deviations < -0.4 * sum_of_squares)


def find_flipped_markers(calls: CodedCalls, reference_calls: CodedCalls) -> Mask:
    """Return the (p,) markers at which (k, p) `calls` count the other allele than the reference.

    A flip mirrors a marker's frequency and negates its correlations with other markers. Both must
    point to it, and each is weighted by how well the two files agree at a typical marker.
    """
    is_reversed = has_reversed_frequencies(calls, reference_calls)
    (means, x), (reference_means, reference_x) = map(_standardise_sample, (calls, reference_calls))
    if is_reversed:
        means, x = -means, -x
    drift_variance = np.mean((np.abs(means) - np.abs(reference_means)) ** 2) + 1 / len(x)
    frequency_log_odds = 2 * means * reference_means / drift_variance
    norms = np.sqrt(
        _sum_correlation_products(x, x) * _sum_correlation_products(reference_x, reference_x)
    )
    is_informative = norms > 1e-6
    signs = np.ones(len(means), np.float32)
    for _ in range(FLIP_ITERATION_COUNT if is_informative.any() else 0):
        products = signs * _sum_correlation_products(x * signs, reference_x)
        cosines = products / np.maximum(norms, 1e-6)
        aligned_cosines = (signs * cosines)[is_informative]
        median = np.median(aligned_cosines)
        variance = (np.median(np.abs(aligned_cosines - median)) * MAD_TO_SD) ** 2
        linkage_log_odds = 2 * cosines * max(median, 0) / max(variance, MIN_COSINE_VARIANCE)
        is_flipped = (
            (frequency_log_odds + linkage_log_odds < -MIN_FLIP_LOG_ODDS)
            & (frequency_log_odds < 1)
            & ((cosines < -median / 2) | (median < MIN_LINKAGE_COSINE))
        )
        signs = np.where(is_flipped, -1, 1).astype(np.float32)
    return (signs < 0) ^ is_reversed


def _standardise_sample(calls: CodedCalls) -> tuple[Array, Array]:
    """Return the mean dosages minus 1, and a sample of lines with centred columns of norm 1."""
    dosages = _sample_dosages(calls).astype(np.float32) - 1
    means = np.nansum(dosages, axis=0) / np.maximum(np.isfinite(dosages).sum(axis=0), 1)
    x = np.nan_to_num(dosages - means).astype(np.float32)
    return means, x / np.maximum(np.linalg.norm(x, axis=0), 1e-6)


def _sum_correlation_products(first: Array, second: Array) -> Array:
    """Return Σ r₁(j, k) r₂(j, k) over k ≠ j for each marker j, without forming (p, p) matrices."""
    totals = np.einsum("ij,ij->j", first, first @ second.T @ second)
    own_terms = (first**2).sum(axis=0) * (second**2).sum(axis=0)
    return np.maximum(totals - own_terms, 0) if first is second else totals - own_terms
