"""Parses genotypes written as letters: `A:G`, `A/G`, `AG`, IUPAC codes and A/H/B."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from gxeflow.data.tables import numbers
from gxeflow.data.tables.text import Table, clean_name, normalise_heading
from gxeflow.trial.calls import NO_CALL, CodedCalls, is_missing

type Genotype = tuple[str, str]

IUPAC_HETEROZYGOTES = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"}
UNKNOWN_ALLELE, DELETION = "N", "-"
HETEROZYGOTE: Genotype = ("H", "H")  # of whichever two alleles the marker has
# Normalised, so the empty string stands for `?`, `--` and `./.`. Most words are KASP's.
MISSING_CALLS = {
    *("", "0", "00", "9", "n", "nn", "nc", "nd", "u", "uu", "x", "nocall", "fail", "failed"),
    *("uncallable", "uncalled", "unused", "missing", "bad", "dupe", "ntc", "short", "over"),
    *("empty", "unknown", "undetermined", "invalid"),
}
ALLELE = r"([ACGT]+|INS|DEL|[BIDXYN?.-])"
SEPARATED_CALL = re.compile(rf"{ALLELE} ?([:/| ]) ?{ALLELE}")
COMPACT_CALL = re.compile(r"[ACGTBIDN-]{2}|XX|XY|YY")
SAMPLE_ROW_COUNT, SAMPLE_COLUMN_COUNT = 24, 500


class LetterCalls(NamedTuple):
    """The dosages of p markers in n lines."""

    dosages: CodedCalls  # (p, n)
    alleles: list[list[str]]  # per marker; a dosage counts the last
    half_call_count: int
    is_parental: bool  # A and B are the parents of a cross, not nucleotides


class GenotypeIndex(dict[str, float]):
    """Maps a cell to its genotype's index in `genotypes`, or to NaN; KeyError if invalid."""

    def __init__(self) -> None:
        self.genotypes: dict[Genotype, int] = {}

    def __missing__(self, cell: str) -> float:
        if (genotype := parse_genotype(cell)) is None:
            raise KeyError(cell)
        is_called = set(genotype) != {UNKNOWN_ALLELE}
        index = self.genotypes.setdefault(genotype, len(self.genotypes)) if is_called else math.nan
        self[cell] = index
        return index


def parse_genotype(cell: str) -> Genotype | None:
    """Return the two alleles, with `UNKNOWN_ALLELE` where not called, or None if invalid."""
    text = clean_name(cell).upper()
    if text != "-:-" and (numbers.is_missing(text) or normalise_heading(text) in MISSING_CALLS):
        return UNKNOWN_ALLELE, UNKNOWN_ALLELE
    if match := SEPARATED_CALL.fullmatch(text):
        first, separator, second = match.groups()
    elif COMPACT_CALL.fullmatch(text) or re.fullmatch("[ACGTBDHI]|HH", text):
        first, separator, second = text[0], "", text[-1]
    elif text in IUPAC_HETEROZYGOTES:
        first, second = IUPAC_HETEROZYGOTES[text][0], IUPAC_HETEROZYGOTES[text][1]
        separator = ""
    else:
        return None
    # Only KASP's notation uses a dash for a deletion.
    unknown_symbols = ("?", ".") if separator == ":" else ("?", ".", DELETION)
    first, second = sorted(UNKNOWN_ALLELE if a in unknown_symbols else a for a in (first, second))
    return first, second


def detect_letter_calls(table: Table, side_indices: Collection[int]) -> tuple[Table, bool]:
    """Return `table`, unconsumed, and whether its first rows are mostly letter calls.

    The columns at `side_indices` contain no genotypes and are ignored.
    """
    chunks = iter(table.chunks)
    lines, rows = next(chunks, ([], ()))
    rows = iter(rows)
    sample = list(islice(rows, SAMPLE_ROW_COUNT))
    table = replace(table, chunks=chain([(lines, chain(sample, rows))], chunks))
    call_rows = (
        [cell for index, cell in enumerate(cells) if index and index not in side_indices]
        for _, cells in sample
    )
    if not _are_letter_calls(call_rows):
        return table, False
    return _restore_header(table), True


def compute_dosages(
    indices: CodedCalls, genotypes: Sequence[Genotype], listed_alleles: Sequence[str]
) -> LetterCalls:
    """Convert (p, n) `indices` into `genotypes` to dosages.

    `listed_alleles` has a pair such as `A/G`, or "", for each marker.
    """
    symbols = {allele for genotype in genotypes for allele in genotype}
    is_parental = bool(symbols & {"B", "H"}) and symbols <= set("ABHCDN")
    if is_parental:
        # R/qtl's C and D exclude one homozygote and leave two genotypes possible.
        unknown = UNKNOWN_ALLELE, UNKNOWN_ALLELE
        genotypes = [unknown if {"C", "D"} & set(pair) else pair for pair in genotypes]
    dosages = np.empty(indices.shape, np.int8)
    marker_alleles, half_call_count = [], 0
    for marker, (row, listed_pair) in enumerate(zip(indices, listed_alleles, strict=True)):
        codes = np.where(is_missing(row), len(genotypes), row.astype(float)).astype(np.intp)
        counts = np.bincount(codes, minlength=len(genotypes) + 1)
        observed = {code: genotypes[code] for code in np.flatnonzero(counts[:-1]).tolist()}
        alleles = ["A", "B"] if is_parental else _find_alleles(observed.values(), listed_pair)
        lookup = np.full(len(counts), NO_CALL, np.int8)
        for code, genotype in observed.items():
            if genotype == HETEROZYGOTE:
                lookup[code] = 1
            elif set(genotype) <= set(alleles):
                lookup[code] = genotype.count(alleles[-1])
            elif len(set(genotype)) == 2:
                half_call_count += int(counts[code])
        dosages[marker] = lookup[codes]
        marker_alleles.append(alleles)
    return LetterCalls(dosages, marker_alleles, half_call_count, is_parental)


def _find_alleles(genotypes: Iterable[Genotype], listed: str) -> list[str]:
    """Return the `listed` pair if it covers `genotypes`, and else the observed alleles, sorted."""
    alleles = {a for pair in genotypes if pair != HETEROZYGOTE for a in pair} - {UNKNOWN_ALLELE}
    if len(alleles) > 2:
        alleles.discard(DELETION)  # at a SNP, `-:-` is a failed call
    pair = listed.upper().strip("[]").split("/")
    is_valid = len(set(pair)) == len(pair) == 2 and UNKNOWN_ALLELE not in pair
    return pair if is_valid and alleles <= set(pair) else sorted(alleles)


def _are_letter_calls(rows: Iterable[Sequence[str]]) -> bool:
    """Whether letter calls outnumber numbers and other text, disregarding missing calls."""
    counts = Counter(cell for cells in rows for cell in cells[-SAMPLE_COLUMN_COUNT:])
    balance = 0
    for cell, count in counts.items():
        genotype = parse_genotype(cell)
        if genotype is None or numbers.is_numeric_cell(cell):
            balance -= count
        elif set(genotype) != {UNKNOWN_ALLELE}:
            balance += count
    return balance > 0


def _restore_header(table: Table) -> Table:
    """Recover a header with a blank first heading, which was parsed as part of `preamble`."""
    rows = [*table.preamble, table.header]
    header_indices = [
        index
        for index, cells in enumerate(rows)
        if any(parse_genotype(cell) is None for cell in cells[1:])
        and not _are_letter_calls([cells[1:]])
    ]
    if not header_indices or (start := header_indices[-1]) == len(table.preamble):
        return table
    header, width = [clean_name(cell) for cell in rows[start]], len(table.header)
    if len(header) == width - 1:
        header.insert(0, "")
    if len(header) < width or any(header[width:]):
        return table
    body = [(number, list(cells[:width])) for number, cells in enumerate(rows, start=1)]
    chunks = chain([([], body[start + 1 :])], table.chunks)
    return replace(table, header=header[:width], chunks=chunks, preamble=rows[:start])
