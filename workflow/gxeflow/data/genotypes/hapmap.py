"""Reads HapMap files, with calls of one letter or two."""

import re

import numpy as np

from gxeflow.data.genotypes.markers import (
    Calls,
    Site,
    build_calls_from_sites,
    make_half_call_findings,
)
from gxeflow.data.tables.numbers import parse_number
from gxeflow.data.tables.text import Table, clean_name, normalise_heading
from gxeflow.errors import GxeflowError
from gxeflow.trial.calls import NO_CALL

METADATA_COLUMN_COUNT = 11
# One-letter heterozygotes: IUPAC's codes, and TASSEL's 0 for an insertion with a deletion.
HETEROZYGOTES = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC", "0": "+-"}


def is_hapmap(table: Table) -> bool:
    names = [normalise_heading(name) for name in table.header[:METADATA_COLUMN_COUNT]]
    return names[1:2] == ["alleles"] and (names[4:6] == ["strand", "assembly"] or "qccode" in names)


def read_hapmap(table: Table) -> Calls:
    """Read dosages of the second allele. Half calls are missing; multiallelic sites are dropped."""
    sites, rows, half_call_count = [], [], 0
    for row_number, cells in table.iterate_complete_rows():
        calls, listed_alleles = cells[METADATA_COLUMN_COUNT:], cells[1].strip().upper().split("/")
        pairs = _parse_calls(set(calls), listed_alleles)
        if None in pairs.values():
            cell = next(cell for cell in calls if pairs[cell] is None)
            location = table.format_location(row_number, METADATA_COLUMN_COUNT + calls.index(cell))
            raise GxeflowError(
                f"{location}: {cell[:20]!r} is not a HapMap call. Write NN if it is missing."
            )
        observed_alleles = {allele for pair in pairs.values() for allele in pair or ""} - {"N"}
        alleles = (
            listed_alleles
            if len(listed_alleles) == 2 and observed_alleles <= set(listed_alleles)
            else sorted(observed_alleles)
        )
        drop_code = "marker_is_multiallelic" if len(alleles) > 2 else ""
        position = parse_number(cells[3])
        sites.append(
            Site(clean_name(cells[0]), clean_name(cells[2]), position, "/".join(alleles), drop_code)
        )
        if not drop_code:
            complete_pairs = {
                cell: pair for cell, pair in pairs.items() if pair and "N" not in pair
            }
            dosage_by_cell = dict.fromkeys(pairs, NO_CALL) | {
                c: list(p).count(alleles[-1]) for c, p in complete_pairs.items()
            }
            rows.append(np.fromiter(map(dosage_by_cell.__getitem__, calls), np.int8, len(calls)))
            half_call_count += sum(
                calls.count(c) for c, pair in pairs.items() if pair and pair.count("N") == 1
            )
    lines, findings = table.header[METADATA_COLUMN_COUNT:], make_half_call_findings(half_call_count)
    return build_calls_from_sites(
        table.source, "HapMap", lines, sites, rows, findings, drop_duplicates=True
    )


def _parse_calls(cells: set[str], listed_alleles: list[str]) -> dict[str, str | None]:
    """Map each distinct call of a site to its two alleles."""
    pairs = {cell: _parse_call(cell, listed_alleles) for cell in cells}
    if "-" in listed_alleles and (indels := [cell for cell in cells if cell.strip() == "0"]):
        # At a site such as A/-, the allele that is present has a letter, and is not written as +.
        other_alleles = "".join(pairs[cell] or "" for cell in cells.difference(indels))
        inserted_alleles = set(other_alleles) - {"N", "-"} or set(listed_alleles) & set("ACGT")
        if len(inserted_alleles) == 1:
            pairs |= dict.fromkeys(indels, f"{inserted_alleles.pop()}-")
    return pairs


def _parse_call(cell: str, listed_alleles: list[str]) -> str | None:
    """Return the two alleles of `cell`, with N for an unknown one, or None if it is invalid."""
    text = cell.strip().upper().replace("/", "")
    if "-" not in listed_alleles:  # else it is a deletion
        text = text.replace("-", "N")
    if text in ("", "NA", "?", "??", "..", "."):
        return "NN"
    if set(listed_alleles) == {"I", "D"}:  # as arrays write an insertion and a deletion
        pair = "ID" if text == "0" else text * 2 if len(text) == 1 else text
        if re.fullmatch(r"[IDN]{2}", pair):
            return pair
    pair = HETEROZYGOTES.get(text, text * 2) if len(text) == 1 else text
    return pair if re.fullmatch(r"[ACGTN+-]{2}", pair) else None
