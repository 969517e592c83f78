"""The in-memory coding of marker calls: (n, p), with each marker's calls contiguous.

Integer calls are int8, with `NO_CALL` where missing; fractional ones are floats with NaN. Numerical
code decodes one block of markers at a time.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

CodedCalls = NDArray[Any]

NO_CALL = -128


def iterate_marker_blocks(calls: CodedCalls) -> Iterator[slice]:
    """Iterate over column slices whose float64 copies need little memory."""
    width = 512 * max(1, 2**12 // len(calls))
    return (slice(start, start + width) for start in range(0, calls.shape[1], width))


def is_missing(calls: CodedCalls) -> NDArray[np.bool_]:
    return calls == NO_CALL if calls.dtype == np.int8 else np.isnan(calls)


def decode_calls(calls: CodedCalls) -> NDArray[np.float64]:
    """Return a float64 copy, with NaN for missing calls."""
    values = calls.astype(np.float64)
    if calls.dtype == np.int8:
        np.copyto(values, np.nan, where=calls == NO_CALL)
    return values


def encode_calls(values: NDArray[Any]) -> CodedCalls:
    """Return `values` as int8 if that is lossless, and otherwise unchanged."""
    if values.dtype == np.int8:
        return values
    filled = np.where(np.isnan(values), NO_CALL, np.clip(values, -127, 127))
    as_bytes = filled.astype(np.int8)
    return as_bytes if ((as_bytes == values) | np.isnan(values)).all() else values


def stack_calls(pieces: Sequence[CodedCalls]) -> CodedCalls:
    """Stack the rows of `pieces`, decoding them if their dtypes are not all int8."""
    pieces = list(map(np.asarray, pieces))
    if any(piece.dtype != np.int8 for piece in pieces):
        pieces = [decode_calls(piece) if piece.dtype == np.int8 else piece for piece in pieces]
    return np.vstack(pieces)


def compute_call_ranges(calls: CodedCalls) -> NDArray[np.float64]:
    """Return each marker's minimum and maximum call, (2, p); NaN for a marker without calls."""
    if calls.dtype != np.int8:
        return np.array([np.fmin.reduce(calls), np.fmax.reduce(calls)], dtype=float)
    # NO_CALL - 1 overflows to the largest int8, so it is never the minimum.
    minima = [(calls[:, block] - 1).min(axis=0) + 1 for block in iterate_marker_blocks(calls)]
    return decode_calls(np.array([np.concatenate(minima), calls.max(axis=0)]))


def count_calls_per_line(calls: CodedCalls) -> NDArray[np.int32]:
    """Return each line's number of non-missing calls, (n,)."""
    blocks = (~is_missing(calls[:, block]) for block in iterate_marker_blocks(calls))
    return np.sum([block.sum(axis=1, dtype=np.int32) for block in blocks], axis=0)


def compute_call_sums(calls: CodedCalls, by_line: bool = False) -> NDArray[np.float64]:
    """Return the call count, sum, sum of squares and heterozygote count.

    The result is (4, p), by marker, or (4, n) if `by_line`.
    """
    sums: list[Any] = []
    dtype = np.int32 if calls.dtype == np.int8 else np.float64
    for block in iterate_marker_blocks(calls):
        is_called = ~is_missing(calls[:, block])
        values = (
            calls[:, block] * is_called if dtype is np.int32 else np.nan_to_num(calls[:, block])
        )
        parts = is_called, values, values * values, values == 1
        sums.append([part.sum(axis=int(by_line), dtype=dtype) for part in parts])
    return np.sum(sums, axis=0, dtype=np.float64) if by_line else np.hstack(sums).astype(float)
