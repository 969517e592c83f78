"""Infers the coding of a numeric table (its two homozygote values) and rescales it to 0–2."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gxeflow.errors import GxeflowError, format_examples
from gxeflow.findings.questions import ask
from gxeflow.trial import Array, Mask
from gxeflow.trial.calls import (
    NO_CALL,
    CodedCalls,
    compute_call_ranges,
    decode_calls,
    encode_calls,
    is_missing,
    iterate_marker_blocks,
)

Coding = tuple[float, float]

DIPLOID = (0, 2)
# The known codings of a numeric table, narrowest first.
CODINGS = ((0, 1), (1, 2), DIPLOID, (-1, 1))
PLOIDIES = (4, 6, 8)
MAX_PLOIDY = 20
MISSING_CODES = (9, -9, -999)
# Imputed dosages can exceed their coding's range by this much.
RANGE_TOLERANCE = 0.25
# Out-of-range values at up to this fraction of markers are errors, not another coding.
MAX_OUT_OF_RANGE_FRACTION = 0.02


class KnownCoding(NamedTuple):
    stated: Sequence[float] | None = None  # by the config's `coding`
    trained: Sequence[float] | None = None  # the training set's, when candidates are read


def mask_missing_codes(values: CodedCalls, known_coding: KnownCoding) -> None:
    """Set 9, −9 and −999 missing in place, unless the known coding includes them."""
    coding = known_coding.stated or known_coding.trained or DIPLOID
    codes = [code for code in MISSING_CODES if not min(coding) <= code <= max(coding)]
    for block in (values[:, block] for block in iterate_marker_blocks(values)):
        for code in codes:
            np.copyto(block, NO_CALL if values.dtype == np.int8 else np.nan, where=block == code)


def mask_out_of_range_code(
    values: CodedCalls, source: str, known_coding: KnownCoding
) -> int | None:
    """Set missing, in place, the only integer outside the stated coding, and return it.

    `values` is (n, p). If no coding is stated and a value looks like a missing-call code, raise a
    question. Return None if there is no such value.
    """
    if values.dtype != np.int8 or known_coding.trained:
        return None
    sample = values[:, :: 1 + values.size // 200_000]
    distinct_values = set(np.unique(sample).tolist()) - {NO_CALL}
    low, high = sorted(known_coding.stated or ((0, 2) if 2 in distinct_values else (0, 1)))
    outliers = [value for value in distinct_values if not low <= value <= high]
    if len(outliers) != 1:
        return None
    outlier_fractions = (sample == outliers[0]).mean(axis=0)
    if (outlier_fractions > 0).mean() < 0.2 or np.quantile(outlier_fractions, 0.9) > 0.3:
        return None  # confined to a few markers, or as frequent as a genotype
    if known_coding.stated:
        values[values == outliers[0]] = NO_CALL
        return outliers[0]
    # In −1/0/1 coding, 0 is rare, equally frequent at all markers, or correlated with −1.
    zero_fractions = (sample == 0).mean(axis=0)
    is_correlated = (
        np.cov(zero_fractions, outlier_fractions)[0, 1]
        > 0.3 * zero_fractions.std() * outlier_fractions.std()
        if len(zero_fractions) > 1
        else True
    )
    if (outliers[0], high) == (-1, 1) and (
        zero_fractions.mean() < 0.2 or zero_fractions.std() < 0.12 or is_correlated
    ):
        return None
    codings = [low, high], [min(low, outliers[0]), max(high, outliers[0])]
    raise ask(
        "call_code_is_ambiguous",
        [{"coding": coding} for coding in codings],
        source=source,
        low=low,
        high=high,
        code_value=outliers[0],
        fraction=float(outlier_fractions.mean()),
    )


def infer_table_coding(
    values: CodedCalls, names: Sequence[str], source: str, known_coding: KnownCoding
) -> Coding:
    """Return the coding of (n, p) `values`: the known one, or else the narrowest that fits."""
    ranges = compute_call_ranges(values)
    if coding := _select_known_coding(ranges, names, source, known_coding):
        return coding
    best_coding = min(CODINGS, key=lambda coding: _is_out_of_range(ranges, coding).sum())
    is_widespread = _is_out_of_range(ranges, best_coding).mean() > 0.2
    if is_widespread and not known_coding.trained and _is_polyploid_range(ranges):
        raise _make_ploidy_question(ranges, names, source)
    return _validate_coding(best_coding, ranges, names, source, known_coding)


def infer_dose_coding(
    doses: CodedCalls, names: Sequence[str], source: str, known_coding: KnownCoding
) -> Coding:
    """Return (0, ploidy) for (n, p) allele counts from a file that states no ploidy."""
    if known_coding.trained and (known_coding.trained[0] != 0 or known_coding.trained[1] < 2):
        known_coding = known_coding._replace(
            trained=DIPLOID
        )  # a table's 0/1 or −1/1 is no count of alleles
    ranges = compute_call_ranges(doses)
    if coding := _select_known_coding(ranges, names, source, known_coding):
        return coding
    max_dose = np.fmax.reduce(ranges[1])
    for ploidy in PLOIDIES:
        exceeds_lower_ploidy = (
            _is_out_of_range(ranges, (0, ploidy - 2)).mean() > MAX_OUT_OF_RANGE_FRACTION
        )
        if exceeds_lower_ploidy and ploidy - 0.5 < max_dose <= ploidy + RANGE_TOLERANCE:
            return _validate_coding((0, ploidy), ranges, names, source, known_coding)
    if max_dose > 2 + RANGE_TOLERANCE and not known_coding.trained and _is_polyploid_range(ranges):
        raise _make_ploidy_question(ranges, names, source)
    return _validate_coding(DIPLOID, ranges, names, source, known_coding)


def rescale_dosages(values: CodedCalls, coding: Coding) -> CodedCalls:
    """Rescale (n, p) `values` from `coding` to 0–2. May modify `values` in place."""
    low, high = coding
    if coding == DIPLOID:
        return values
    if values.dtype != np.int8 or high - low not in (1, 2) or low != int(low):
        return encode_calls((decode_calls(values) - low) * 2 / (high - low))
    for block in (values[:, block] for block in iterate_marker_blocks(values)):
        np.copyto(block, (block - int(low)) * int(2 / (high - low)), where=~is_missing(block))
    return values


def _is_polyploid_range(ranges: Array) -> bool:
    return not _is_out_of_range(ranges, (0, MAX_PLOIDY)).any()


def _make_ploidy_question(ranges: Array, names: Sequence[str], source: str) -> GxeflowError:
    """Return a question that offers the smallest even ploidy covering the (2, p) `ranges`."""
    maximum = float(np.nanmax(ranges[1]))
    ploidy = 2 * math.ceil((maximum - RANGE_TOLERANCE) / 2)
    return ask(
        "ploidy_is_unknown",
        [{"coding": [0, ploidy]}],
        source=source,
        maximum=maximum,
        marker=names[int(np.nanargmax(ranges[1]))],
        ploidy=ploidy,
    )


def _select_known_coding(
    ranges: Array, names: Sequence[str], source: str, known_coding: KnownCoding
) -> Coding | None:
    """Return the stated coding, or else the training set's unless `ranges` contradict it.

    The candidates' values alone are insufficient: a backcross coded 0/1/2 contains only 0 and 1.
    """
    if not (bounds := known_coding.stated or known_coding.trained):
        return None
    coding = min(bounds), max(bounds)
    if (
        not known_coding.stated
        and _is_out_of_range(ranges, coding).mean() > MAX_OUT_OF_RANGE_FRACTION
    ):
        return None
    return _validate_coding(coding, ranges, names, source, known_coding)


def _is_out_of_range(ranges: Array, coding: Coding) -> Mask:
    """Return a (p,) mask of the markers whose (2, p) minimum and maximum exceed `coding`."""
    return (ranges[0] < coding[0] - RANGE_TOLERANCE) | (ranges[1] > coding[1] + RANGE_TOLERANCE)


def _validate_coding(
    coding: Coding, ranges: Array, names: Sequence[str], source: str, known_coding: KnownCoding
) -> Coding:
    """Return `coding`, or raise if any marker's range exceeds it."""
    invalid_indices = np.flatnonzero(_is_out_of_range(ranges, coding))
    if not len(invalid_indices):
        return coding
    minimum, maximum = ranges[:, invalid_indices[0]]
    remedy = "state the range, as in `coding: [0, 4]`"
    if known_coding.trained:
        remedy = (
            f"code it as the training set is, from {known_coding.trained[0]:g} "
            f"to {known_coding.trained[1]:g}; or state its range, as in "
            f"`{{file: {source}, coding: [0, 4]}}` or `--coding 0 4`"
        )
    raise GxeflowError(
        f"{source}: {format_examples(names[i] for i in invalid_indices.tolist())} do not fit the "
        f"coding from {coding[0]:g} to {coding[1]:g}; the first runs from {minimum:g} to "
        f"{maximum:g}. Delete what holds no genotypes, mark missing calls as missing, or {remedy}."
    )
