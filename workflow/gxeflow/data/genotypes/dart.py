"""Reads DArT's reports: SNP scores in one row per marker or two, and DArTag's allele doses."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache

import numpy as np

from gxeflow.data.genotypes.coding import (
    KnownCoding,
    infer_dose_coding,
    mask_missing_codes,
    rescale_dosages,
)
from gxeflow.data.genotypes.markers import Calls, Site, build_calls_from_sites
from gxeflow.data.genotypes.positions import read_positions
from gxeflow.data.tables import numbers
from gxeflow.data.tables.text import Table, clean_name, normalise_heading
from gxeflow.errors import GxeflowError, format_examples
from gxeflow.trial.calls import NO_CALL, CodedCalls, is_missing

# Normalised headings of marker metadata columns: specific to DArT, then generic.
DART_COLUMNS = re.compile(
    r"alleleid|(allele|trimmed)sequence(ref|alt|snp)?|snpposition|oneratio(ref|snp)?|repavg"
    r"|freq(homref|homsnp|hets)|pic(ref|snp)|avgpic|(ratio)?avgcount(ref|snp)\w*|chrompos\w*"
    r"|aln(cnt|evalue)\w*|(avg|stdev)readdepth|qpmr|reproducibility"
)
GENERIC_COLUMNS = re.compile(r"cloneid|marker(name|id)|snp|variant|callrate|pic|chrom|rdepth")
DOSE_COLUMNS = ["avgcountref", "avgcountsnp", "chrom", "chrompos"]
# A marker's two rows, as DArTag names them (M1|Ref and M1|Alt) and as DArTseq does
# (100|F|0--12:A>G and 100|F|0-12:A>G-12:A>G).
ALLELE_SUFFIX = re.compile(r"[|_-](ref|alt|snp)(_\d+)?$", re.IGNORECASE)
REFERENCE_NAME = re.compile(r"[|_-]ref(_\d+)?$|\|\d+--\d+:", re.IGNORECASE)
ROW_VARIANT = re.compile(r"(?<=\|\d-)[^-]*(?=-\d+:)")


def is_dart(table: Table) -> bool:
    first_heading, *other_headings = [normalise_heading(name) for name in table.header[:50]]
    if first_heading in ("alleleid", "cloneid") or _find_starred_columns(table):
        return True
    return _is_metadata_heading(first_heading) and any(
        DART_COLUMNS.fullmatch(name) or name in ("variant", "callrate") for name in other_headings
    )


def read_dart(table: Table, expected_lines: Collection[str], known_coding: KnownCoding) -> Calls:
    """Read dosages of the SNP allele. `expected_lines` selects the row of DArTag sample names."""
    sample_start = _find_first_sample_column(table)
    if _is_dose_report([normalise_heading(name) for name in table.header[:sample_start]]):
        return _read_doses(table, sample_start, expected_lines, known_coding)
    sites, rows = _read_rows(table, sample_start, 2, "a DArT score (0, 1 or 2)")
    lines, pairs = table.header[sample_start:], _find_row_pairs(sites, rows, table.source)
    if pairs is None:
        # In one row, 1 is the SNP's homozygote and 2 the heterozygote.
        one_row_dosages = [np.where(row > 0, 3 - row, row) for row in rows]
        return build_calls_from_sites(
            table.source, "DArT, one row per marker", lines, sites, one_row_dosages
        )
    dosages = [
        _convert_presence_to_dosage(rows[reference_index], rows[snp_index])
        for reference_index, snp_index in pairs
    ]
    sites = [sites[i]._replace(name=re.sub(r"\|Alt(_\d+)?$", "", sites[i].name)) for _, i in pairs]
    return build_calls_from_sites(table.source, "DArT, two rows per marker", lines, sites, dosages)


def _is_metadata_heading(heading: str) -> bool:
    return bool(DART_COLUMNS.fullmatch(heading) or GENERIC_COLUMNS.fullmatch(heading))


def _is_dose_report(headings: list[str]) -> bool:
    """Whether `headings` fit a dose report, even with the first renamed or others deleted."""
    if "markerid" in headings:
        return set(filter(_is_metadata_heading, headings)) <= {"markerid", *DOSE_COLUMNS}
    return headings[1:] == DOSE_COLUMNS and headings[0] not in ("alleleid", "cloneid")


def _find_starred_columns(table: Table) -> list[int]:
    """Return the indices of the columns marked `*` in the sample metadata above the header."""
    rows = (cells for cells in table.preamble if any(cells[2:]) and cells[0].strip() == "*")
    return [i for cells in rows for i, cell in enumerate(cells) if cell.strip() == "*"]


def _find_first_sample_column(table: Table) -> int:
    """Return the index of the first column after the starred and the metadata columns."""
    starred_indices, headings = (
        _find_starred_columns(table),
        [normalise_heading(name) for name in table.header],
    )
    metadata_indices = [i for i, heading in enumerate(headings) if _is_metadata_heading(heading)]
    if starred_indices and metadata_indices:
        later_indices = range(max(starred_indices) + 1, len(headings))
        return next((i for i in later_indices if i not in metadata_indices), len(headings))
    dart_headings = [name for name in headings[1:] if DART_COLUMNS.fullmatch(name)]
    if (
        any(not name.startswith("chrompos") or headings[0] == "markerid" for name in dart_headings)
        or (headings[0] == "alleleid" and len(metadata_indices) > 1)
        or (table.header[0] in ("MarkerName", "CloneID") and {"SNP", "Variant"} & {*table.header})
    ):
        return metadata_indices[-1] + 1
    raise GxeflowError(
        f"{table.source}: it is like a DArT report, where 2 is a heterozygote, but too little of "
        "one is left to be sure. If it is one, restore its top rows of `*` and its own headings. "
        "If it holds dosages, head its first column `marker` or `line`, and delete the rows and "
        "columns that hold no genotypes."
    )


def _read_rows(
    table: Table, sample_start: int, max_score: int, score_description: str
) -> tuple[list[Site], list[CodedCalls]]:
    """Return each row's site and its raw scores, which are integers up to `max_score`."""
    metadata_indices = [
        next(
            (i for i, name in enumerate(table.header[:sample_start]) if re.match(pattern, name)),
            None,
        )
        for pattern in (r"(?i)(SNP|Variant)$", r"(?i)Chrom(_(?!pos)|$)", r"(?i)Chrom.?Pos")
    ]
    # R's row numbers, which have no heading, may come before the names.
    name_index = int(not table.header[0] and sample_start > 1)
    metadata, rows = [], []
    for row_number, cells in table.iterate_complete_rows():
        calls = cells[sample_start:]
        scores = {cell: _parse_score(cell, max_score) for cell in set(calls)}
        if None in scores.values():
            column = next(i for i, cell in enumerate(calls) if scores[cell] is None)
            raise GxeflowError(
                f"{table.format_location(row_number, sample_start + column)}: "
                f"{calls[column][:20]!r} is not {score_description}. Write - if it is missing. "
                "Give DArT's SNP or dose report, not its read counts."
            )
        rows.append(np.fromiter(map(scores.__getitem__, calls), np.int8, len(calls)))
        metadata.append(
            ["" if i is None else clean_name(cells[i]) for i in (name_index, *metadata_indices)]
        )
    positions = read_positions([cells[-1] for cells in metadata])
    sites = [
        Site(marker, chromosome, position, _parse_alleles(variant))
        for (marker, variant, chromosome, _), position in zip(metadata, positions, strict=True)
    ]
    return sites, rows


@lru_cache(256)
def _parse_score(cell: str, max_score: int) -> int | None:
    if numbers.is_missing(cell):
        return NO_CALL
    value = numbers.parse_number(cell.replace(",", "."))
    return (
        int(value) if value is not None and value.is_integer() and 0 <= value <= max_score else None
    )


def _parse_alleles(variant: str) -> str:
    return "" if numbers.is_missing(variant) else variant.rpartition(":")[2].replace(">", "/")


def _find_row_pairs(
    sites: list[Site], rows: list[CodedCalls], source: str
) -> list[tuple[int, int]] | None:
    """Return each marker's (reference, SNP) row indices, or None for a one-row report."""
    names = [site.name for site in sites]
    are_all_duplicated = set(Counter(names).values()) == {2}
    first_index_by_name = {name: i for i, name in reversed(list(enumerate(names)))}
    predicates: list[Callable[[int], object]] = [
        lambda i: not sites[i].alleles,
        lambda i: REFERENCE_NAME.search(names[i]),
        lambda i: (
            are_all_duplicated and not sites[i].alleles and first_index_by_name[names[i]] == i
        ),
    ]
    for is_reference in predicates:
        reference_indices = [i for i in range(len(sites)) if is_reference(i)]
        if len(sites) / 4 < len(reference_indices) < 3 * len(sites) / 4:
            break
    else:
        return None
    pairs = _match_rows(
        names, reference_indices, sorted(set(range(len(sites))) - set(reference_indices))
    )
    if not any((row == 2).any() for row in rows):
        if pairs:
            return pairs
    elif not pairs:
        return None
    stem_counts = Counter(map(_strip_allele_suffix, names))
    unpaired_names = [name for name in names if stem_counts[_strip_allele_suffix(name)] == 1]
    cause = (
        f"{format_examples(unpaired_names)} have no second row"
        if unpaired_names and not pairs
        else ""
    )
    raise GxeflowError(
        f"{source}: this DArT report has reference rows, but "
        f"{cause or 'its rows are not pairs of 0s and 1s'}. Use the file as DArT supplied it."
    )


def _strip_allele_suffix(name: str) -> str:
    return ROW_VARIANT.sub("", ALLELE_SUFFIX.sub("", name))


def _match_rows(
    names: Sequence[str], reference_indices: list[int], snp_indices: list[int]
) -> list[tuple[int, int]]:
    """Pair rows by name, or else by DArT's alternating order. Return [] if neither applies."""
    index_by_stem = {_strip_allele_suffix(names[i]): i for i in reference_indices}
    if len(index_by_stem) == len(reference_indices) and sorted(index_by_stem) == sorted(
        _strip_allele_suffix(names[i]) for i in snp_indices
    ):
        return [(index_by_stem[_strip_allele_suffix(names[i])], i) for i in snp_indices]
    is_alternating = [i + 1 for i in reference_indices] == snp_indices
    return list(zip(reference_indices, snp_indices, strict=True)) if is_alternating else []


def _convert_presence_to_dosage(reference: CodedCalls, snp: CodedCalls) -> CodedCalls:
    is_called = (reference >= 0) & (snp >= 0) & ((reference | snp) == 1)
    return np.where(is_called, 1 + snp - reference, np.int8(NO_CALL))


def _read_doses(
    table: Table, sample_start: int, expected_lines: Collection[str], known_coding: KnownCoding
) -> Calls:
    """Read a DArTag report, whose doses count the reference allele from 0 to the ploidy."""
    sites, rows = _read_rows(table, sample_start, 20, "an allele dose")
    lines = _select_sample_names(table, sample_start, expected_lines)
    if not lines or not rows:
        raise GxeflowError(f"{table.source}: it holds no doses. Check that it is the right file.")
    doses = np.array(rows).T
    mask_missing_codes(doses, known_coding)
    coding = infer_dose_coding(doses, [site.name for site in sites], table.source, known_coding)
    doses = rescale_dosages(doses, coding)
    np.subtract(2, doses, out=doses, where=~is_missing(doses))
    description = f"DArTag doses from {coding[0]:g} to {coding[1]:g}"
    return build_calls_from_sites(table.source, description, lines, sites, doses.T, coding=coding)


def _select_sample_names(
    table: Table, sample_start: int, expected_lines: Collection[str]
) -> list[str]:
    """Choose between DArT's sample numbers in the header and the customer's names above it."""
    header = table.header[sample_start:]
    previous_row = table.preamble[-1][sample_start : len(table.header)] if table.preamble else []
    names = [clean_name(cell) for cell in previous_row]
    if len(names) != len(header) or "" in names:
        return header
    name_matches, header_matches = (
        len(set(row).intersection(expected_lines)) for row in (names, header)
    )
    is_numbered = all(map(str.isdigit, header)) and len(set(names)) > len(names) / 4
    return (
        names
        if name_matches > header_matches or (is_numbered and name_matches == header_matches)
        else header
    )
