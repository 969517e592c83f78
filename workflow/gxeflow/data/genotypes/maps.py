"""Reads a marker map, identifying its columns by heading or else by content."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from gxeflow.data.genotypes.positions import (
    GENETIC_UNITS,
    MapPositions,
    combine_positions,
    parse_unit,
    read_plink_positions,
    read_positions,
    split_cell_unit,
)
from gxeflow.data.tables.headings import CHROMOSOME, MARKER, POSITION
from gxeflow.data.tables.numbers import is_missing, is_numeric_cell
from gxeflow.data.tables.text import Table, clean_name, normalise_heading
from gxeflow.errors import GxeflowError, format_examples

REMEDY = "Head its columns marker, chromosome and position."
# Substrings of normalised headings, as in `Position (cM)` and `chr_name`.
POSITION_PATTERN = re.compile(r"pos")
CHROMOSOME_PATTERN = re.compile(r"^(chr(?!.*pos)|lg$|linkage|scaffold|contig)")
ALLELE_PATTERN = re.compile(r"[ACGT]([/>]?[ACGT])?")
POSITIONAL_NAME = re.compile(
    r"(?:S|[Cc]hr_?|(?=Gm))((?:Gm)?\d{1,2}[A-Z]?)[_:-](\d{1,10})(?:[_:][ACGT]+){0,2}"
)
MIN_CHROMOSOME_BP = 1e6  # smaller numbers may be marker serial numbers
MIN_POSITION_CORRELATION = 0.95  # of two columns that give the same map

GenomicLocation = tuple[str, float | None]


class MarkerMap(NamedTuple):
    names: list[str]
    chromosomes: list[str]
    positions: MapPositions
    description: str  # of the columns that were used


def read_map(table: Table, markers: Collection[str], source: str) -> MarkerMap:
    """Read the map in `table`. `markers` are the marker names in the genotype file `source`."""
    marker_names, rows = set(markers), [cells for _, cells in table.iterate_complete_rows()]
    if not rows:
        raise GxeflowError(
            f"{table.source}: this map has no rows. Check that it is the right file."
        )
    is_header_data = not marker_names.isdisjoint(table.header) or is_numeric_cell(table.header[-1])
    has_header = not is_header_data or bool(table.find((*MARKER, *CHROMOSOME, *POSITION)))
    if not has_header:
        rows.insert(0, table.header)
    columns = [list(map(clean_name, cells)) for cells in zip(*rows, strict=True)]
    match_counts = [len(marker_names.intersection(cells)) for cells in columns]
    marker_columns = table.find(MARKER)
    name_index = max(range(len(columns)), key=lambda i: (match_counts[i], i in marker_columns))
    if not match_counts[name_index]:
        raise GxeflowError(
            f"no marker name matches: {table.source} has {format_examples(columns[name_index])}; "
            f"{source} has {format_examples(markers)}. Spell each marker the same in both files."
        )
    cell_units = [""] * len(columns)
    for index in set(range(len(columns))) - {name_index}:
        columns[index], cell_units[index] = split_cell_unit(columns[index])
    if not has_header and _has_plink_layout(columns, name_index):
        chromosome_index, position_columns = 0, {"genetic": 2, "physical": 3}
        positions = read_plink_positions(columns[2], columns[3])
    else:
        chromosome_index, position_columns = _find_map_columns(
            table, columns, name_index, cell_units
        )
        positions = combine_positions({unit: columns[i] for unit, i in position_columns.items()})
    roles = [("marker", name_index), ("chromosome", chromosome_index)]
    roles += [("position", index) for index in position_columns.values()]
    description = "; ".join(
        f"{role}: {table.header[i]!r}" if has_header else f"{role}: column {i + 1}"
        for role, i in roles
    )
    return MarkerMap(columns[name_index], columns[chromosome_index], positions, description)


def parse_name_locations(names: Sequence[str]) -> list[GenomicLocation] | None:
    """Parse names such as S1_52081 or Gm01_3321482. Return None unless over 90% have a location."""
    matches = [POSITIONAL_NAME.fullmatch(name) for name in names]
    locations: list[GenomicLocation] = [
        (match[1], float(match[2])) if match else ("", None) for match in matches
    ]
    chromosome_lengths: dict[str, float] = {}
    for chromosome, position in locations:
        chromosome_lengths[chromosome] = max(chromosome_lengths.get(chromosome, 0), position or 0)
    located_count = sum(
        chromosome_lengths[chromosome] > MIN_CHROMOSOME_BP for chromosome, _ in locations
    )
    is_map = located_count > 0.9 * len(names) and 2 <= len(chromosome_lengths) <= len(names) / 5
    return locations if is_map else None


def _has_plink_layout(columns: list[list[str]], name_index: int) -> bool:
    """Whether the contents fit chromosome, marker, genetic position and base pairs."""
    if name_index != 1 or len(columns) not in (4, 6):
        return False
    genetic, physical = (np.array(read_positions(cells), float) for cells in columns[2:4])
    chromosome_count = len(set(columns[0]))
    return bool(
        np.isfinite(genetic).all()
        and (physical % 1 == 0).all()
        and chromosome_count < len(columns[0])
        and (not genetic.any() or chromosome_count < len(set(genetic)))
    )


def _find_map_columns(
    table: Table, columns: list[list[str]], name_index: int, cell_units: list[str]
) -> tuple[int, dict[str, int]]:
    """Return the index of the chromosome column, and those of the position columns by unit."""
    distinct_values = [{cell for cell in cells if not is_missing(cell)} for cells in columns]
    chromosome_indices = (
        [table.find_first_column(CHROMOSOME, REMEDY)] if table.find(CHROMOSOME) else []
    )
    # A first column without a heading holds row numbers.
    unassigned = [
        i
        for i, heading in enumerate(table.header)
        if i not in (name_index, *chromosome_indices) and (i or heading)
        if not all(map(ALLELE_PATTERN.fullmatch, distinct_values[i]))
    ]
    parsed = {i: read_positions(list(distinct_values[i])) for i in unassigned}
    units = {i: cell_units[i] or parse_unit(table.header[i]) for i in unassigned if any(parsed[i])}
    numeric_indices = [i for i in unassigned if None not in parsed[i]]

    def match_headings(pattern: re.Pattern[str], indices: list[int]) -> list[int]:
        return [i for i in indices if pattern.search(normalise_heading(table.header[i]))]

    genetic = [i for i in units if units[i] in GENETIC_UNITS]
    physical = (
        [i for i in units if units[i] and i not in genetic]
        or [i for i in table.find(POSITION) if i not in (name_index, *genetic)]
        or [i for i in match_headings(POSITION_PATTERN, numeric_indices) if i not in genetic]
    )
    position_indices = [
        _select_position_column(table, columns, i) for i in (genetic, physical) if i
    ]
    unassigned = [i for i in unassigned if i not in (*genetic, *physical)]
    chromosome_indices = (
        chromosome_indices or match_headings(CHROMOSOME_PATTERN, unassigned) or unassigned
    )
    pairs = [
        (c, p)
        for c in chromosome_indices
        for p in position_indices[:1] or numeric_indices
        if c != p
    ]
    if len(pairs) > 1:
        # Many markers share a chromosome, and few a position.
        max_chromosome_count = len(columns[name_index]) / 2
        pairs = [
            (c, p)
            for c, p in pairs
            if len(distinct_values[c]) <= min(max_chromosome_count, len(distinct_values[p]) - 1)
        ]
    if len(pairs) != 1:
        raise GxeflowError(
            f"{table.source}: cannot tell which of the columns {format_examples(table.header, 8)} "
            f"hold the chromosome and the position. {REMEDY}"
        )
    chromosome, position = pairs[0]
    return chromosome, {units.get(i, ""): i for i in position_indices or [position]}


def _select_position_column(table: Table, columns: list[list[str]], indices: list[int]) -> int:
    """Of columns that give the same map, such as bp and Mb, return the one with the most detail."""
    if len(indices) == 1:
        return indices[0]
    positions = np.array([read_positions(columns[i]) for i in indices], float)
    complete = positions[:, np.isfinite(positions).all(axis=0)]
    is_variable = complete.size and np.ptp(complete, axis=1).all()
    if not is_variable or np.corrcoef(complete).min() < MIN_POSITION_CORRELATION:
        raise GxeflowError(
            f"{table.source}: the columns {format_examples(table.header[i] for i in indices)} give "
            "different positions. Keep one genetic and one physical position at most."
        )
    return max(indices, key=lambda i: (len(set(columns[i])), table.header[i]))
