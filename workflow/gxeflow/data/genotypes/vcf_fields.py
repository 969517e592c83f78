"""Reads one FORMAT field, GT or DS, from the sample columns of many VCF records at once.

Millions of cells have few distinct strings, so numpy finds those and Python parses each once.
"""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from gxeflow.trial import Indices
from gxeflow.trial.calls import CodedCalls, encode_calls

TAB, COLON = b"\t:"
WORD_BYTES = 8
# Selects the first 0 to 8 bytes of a little-endian word.
BYTE_MASKS = np.array([256**size - 1 for size in range(WORD_BYTES + 1)], np.uint64)
MAX_VALUE_BYTES = 128
GENOTYPE = re.compile(rb"[/|]?(\d+|\.)([/|](\d+|\.))*")


class InvalidCellError(Exception):
    """Its arguments are the record index, the sample index and the message."""


class FieldValues(NamedTuple):
    rows: CodedCalls  # (records, samples): from 0 to 2 for GT, and as written for DS
    half_call_count: int = 0
    ploidy: int = 0  # the commonest number of alleles in a call; 0 if there is no GT call


def read_field(records: Sequence[bytes], key: bytes, index: int) -> FieldValues:
    """Parse field `key`, at `index` in FORMAT, from `records` with equal cell counts."""
    text = b"\t".join([b"", *records, bytes(WORD_BYTES)])
    starts, lengths = _locate_fields(text, index)
    codes, first_indices = _factorize_fields(text, starts, lengths)
    parsed, parse = [], _parse_genotype if key == b"GT" else _parse_dosage
    for cell_index, start, length in zip(
        first_indices.tolist(),
        starts[first_indices].tolist(),
        lengths[first_indices].tolist(),
        strict=True,
    ):
        try:
            if length > MAX_VALUE_BYTES:
                raise ValueError("is too long for a call. Check that the file is intact")
            parsed.append(parse(text[start : start + length].strip()))
        except ValueError as error:
            excerpt = text[start : start + min(length, 30)].decode(errors="replace")
            cell_indices = divmod(cell_index, len(codes) // len(records))
            raise InvalidCellError(*cell_indices, f"{excerpt!r} {error}") from None
    table = np.array(parsed)
    if key != b"GT":
        return FieldValues(encode_calls(table).take(codes).reshape(len(records), -1))
    dosages, allele_counts, code_counts = table[:, 0], table[:, 1].astype(int), np.bincount(codes)
    is_called = ~np.isnan(dosages)
    return FieldValues(
        encode_calls(dosages).take(codes).reshape(len(records), -1),
        int(code_counts[~is_called & (allele_counts > 0)].sum()),
        int(np.bincount(allele_counts, code_counts * is_called).argmax()),
    )


def _locate_fields(text: bytes, index: int) -> tuple[Indices, Indices]:
    """Return the start and length of field `index` in each cell. Tabs enclose every cell."""
    characters = np.frombuffer(text, np.uint8)
    if not index and b":" not in text:
        tabs = np.flatnonzero(characters == TAB)
        return tabs[:-1] + 1, np.diff(tabs) - 1
    separators = np.flatnonzero((characters == TAB) | (characters == COLON))
    tab_indices = np.flatnonzero(characters.take(separators) == TAB)
    # A cell may omit trailing fields, which get length 0.
    opening_indices = np.minimum(tab_indices[:-1] + index, tab_indices[1:])
    starts = separators.take(opening_indices) + 1
    return starts, np.maximum(
        separators.take(np.minimum(opening_indices + 1, tab_indices[1:])) - starts, 0
    )


def _factorize_fields(text: bytes, starts: Indices, lengths: Indices) -> tuple[Indices, Indices]:
    """Return each field's code, numbered by first occurrence, and each code's first index."""
    words = np.ndarray(len(text) - WORD_BYTES + 1, "<u8", text, strides=(1,))
    codes, _ = pd.factorize(words[starts] & BYTE_MASKS.take(lengths, mode="clip"), size_hint=256)
    for offset in range(WORD_BYTES, min(int(lengths.max()), MAX_VALUE_BYTES + 1), WORD_BYTES):
        word = words[np.minimum(starts + offset, len(words) - 1)]
        word_codes, distinct_words = pd.factorize(
            word & BYTE_MASKS.take(lengths - offset, mode="clip")
        )
        codes, _ = pd.factorize(codes * len(distinct_words) + word_codes)
    return codes, np.searchsorted(np.maximum.accumulate(codes), np.arange(codes.max() + 1))


@lru_cache(2**10)
def _parse_genotype(call: bytes) -> tuple[float, int]:
    """Return the 0–2 dosage of `call` (NaN if incomplete) and its number of called alleles."""
    if call and not GENOTYPE.fullmatch(call):
        raise ValueError("is not a GT call. Write ./. if it is missing")
    called_alleles = [int(allele) for allele in re.findall(rb"\d+", call)]
    if max(called_alleles, default=0) > 1:
        raise ValueError(
            f"names allele {max(called_alleles)}, but ALT lists no more than one. Correct the call "
            "or ALT"
        )
    return 2 * sum(called_alleles) / len(
        called_alleles
    ) if called_alleles and b"." not in call else math.nan, len(called_alleles)


@lru_cache(2**14)
def _parse_dosage(cell: bytes) -> float:
    try:
        dosage = math.nan if cell in (b"", b".") else float(cell)
    except ValueError:
        dosage = math.inf
    if dosage > 1000:
        raise ValueError("is not a DS dosage. Write . if it is missing")
    return dosage if dosage >= 0 else math.nan  # some programs write −1 for a missing dosage
