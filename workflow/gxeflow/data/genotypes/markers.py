"""`Calls`, the result of every marker reader, and its construction from sites or a matrix."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from gxeflow.config.names import make_natural_sort_key
from gxeflow.data.genotypes.coding import (
    DIPLOID,
    Coding,
    KnownCoding,
    infer_table_coding,
    mask_missing_codes,
    mask_out_of_range_code,
    rescale_dosages,
)
from gxeflow.data.genotypes.letters import LetterCalls, compute_dosages
from gxeflow.data.genotypes.maps import parse_name_locations, read_map
from gxeflow.data.genotypes.matrices import Matrix
from gxeflow.data.genotypes.positions import (
    MapPositions,
    combine_positions,
    is_position_heading,
    parse_unit,
)
from gxeflow.data.tables.headings import CHROMOSOME, POSITION
from gxeflow.data.tables.text import Table, normalise_heading
from gxeflow.errors import GxeflowError, format_examples
from gxeflow.findings import Finding, make_finding
from gxeflow.findings.rendering import render_cause
from gxeflow.trial import Indices, Markers, Mask
from gxeflow.trial.calls import CodedCalls, stack_calls

MISSING_NAMES = ("", ".")


class Site(NamedTuple):
    name: str
    chromosome: str = ""
    position: float | None = None
    alleles: str = ""  # as A/G, where a dosage counts the second
    drop_code: str = ""  # the finding's code, if the site is dropped
    filter_value: str = ""  # a VCF's FILTER column
    genetic_position: float | None = None
    map_unit: str = ""  # see `Markers`


class LineGroup(NamedTuple):
    """Lines that were genotyped at the same markers."""

    source: str
    rows: Indices
    marker_mask: Mask


class PanelCoverage(NamedTuple):
    """The markers of each of several merged files, and the files of each line."""

    sources: list[str]
    marker_names: list[frozenset[str]]
    file_indices: dict[str, tuple[int, ...]]  # by line

    def group_lines(self, lines: list[str], markers: Iterable[str]) -> list[LineGroup]:
        """Group the indices of `lines` by the subset of `markers` that their files have."""
        names = list(markers)
        file_masks = np.array(
            [[name in panel for name in names] for panel in self.marker_names], bool
        )
        rows_by_files: dict[tuple[int, ...], list[int]] = {}
        for row, line in enumerate(lines):
            rows_by_files.setdefault(self.file_indices[line], []).append(row)
        return [
            LineGroup(
                " and ".join(self.sources[index] for index in indices),
                np.array(rows),
                file_masks[list(indices)].any(axis=0),
            )
            for indices, rows in rows_by_files.items()
        ]


@dataclass(frozen=True)
class Calls:
    """Markers before quality control: lines are in file order and may be duplicated."""

    source: str
    lines: list[str]
    markers: Markers
    findings: tuple[Finding, ...] = ()
    is_coding_inferred: bool = False  # true for a numeric table without a stated `coding`
    coverage: PanelCoverage | None = None  # set if several files were merged


def make_sites(
    names: Sequence[str],
    chromosomes: Sequence[str],
    positions: MapPositions,
    alleles: Iterable[str],
) -> list[Site]:
    genetic = positions.genetic_positions
    rows = zip(
        names,
        chromosomes,
        [None if math.isnan(value) else value for value in positions.positions.tolist()],
        alleles,
        [None] * len(names) if genetic is None else genetic.tolist(),
        strict=True,
    )
    return [Site(*row[:4], genetic_position=row[4], map_unit=positions.map_unit) for row in rows]


def get_site_name(site: Site) -> str:
    return (
        f"{site.chromosome}_{site.position or 0:.0f}" if site.name in MISSING_NAMES else site.name
    )


def _make_drop_finding(site: Site) -> Finding:
    return make_finding(site.drop_code, name=site.name, filter=site.filter_value)


def make_half_call_findings(half_call_count: int) -> list[Finding]:
    finding = make_finding("half_calls", call_count=half_call_count)
    return [finding] if half_call_count else []


def build_calls_from_sites(
    source: str,
    description: str,
    lines: list[str],
    sites: Sequence[Site],
    rows: Sequence[CodedCalls] | CodedCalls,
    reader_findings: Iterable[Finding] = (),
    coding: Coding = DIPLOID,
    drop_duplicates: bool = False,
) -> Calls:
    """Build `Calls`. `rows` has the 0–2 dosages of each site without a `drop_code`.

    Sites with equal names and alleles are an error, unless `drop_duplicates` keeps the first.
    """
    if not lines or not sites:
        raise GxeflowError(f"{source}: it holds no calls. Check that it is the right file.")
    if not len(rows):
        cause_counts = Counter(
            render_cause(_make_drop_finding(site)) for site in sites
        ).most_common(5)
        raise GxeflowError(
            f"{source}: none of its {len(sites):,} markers can be used "
            f"({'; '.join(f'{count:,} × {cause}' for cause, count in cause_counts)}). "
            "Export markers that have two alleles and calls, and that passed any filters."
        )
    unnamed_count = sum(site.name in MISSING_NAMES for site in sites)
    sites = _assign_site_names(sites)
    kept_sites = [site for site in sites if not site.drop_code]
    dropped_sites = [site for site in sites if site.drop_code]
    if duplicate_indices := _find_duplicate_sites(kept_sites):
        if not drop_duplicates:
            names = dict.fromkeys(kept_sites[i].name for i in sorted(duplicate_indices))
            raise GxeflowError(
                f"{source}: the markers {format_examples(names)} appear more than once. "
                "Give the file a header, and each marker a unique name."
            )
        dropped_sites += [
            kept_sites[i]._replace(drop_code="marker_is_repeated")
            for i in sorted(duplicate_indices)
        ]
        is_first_occurrence = [i not in duplicate_indices for i in range(len(kept_sites))]
        kept_sites, rows = (
            list(compress(kept_sites, is_first_occurrence)),
            list(compress(rows, is_first_occurrence)),
        )
    columns = dict(zip(Site._fields, zip(*kept_sites, strict=True), strict=True))
    genetic_positions, map_unit = (
        np.array(columns["genetic_position"], float),
        kept_sites[0].map_unit,
    )
    if not any(columns["chromosome"]) and (locations := parse_name_locations(columns["name"])):
        columns["chromosome"], columns["position"] = zip(*locations, strict=True)
        description += "; chromosomes and positions from the markers' names"
        genetic_positions[:], map_unit = np.nan, "bp"
    markers = Markers(
        names=np.array(columns["name"]),
        calls=(rows if isinstance(rows, np.ndarray) else stack_calls(rows)).T,
        chromosomes=np.array(columns["chromosome"]),
        positions=np.array(columns["position"], dtype=float),
        alleles=np.array(columns["alleles"]),
        coding=np.array(coding, dtype=float),
        genetic_positions=genetic_positions if np.isfinite(genetic_positions).any() else None,
        map_unit=map_unit,
    )
    findings = [
        make_finding(
            "file_read",
            name=source,
            description=f"{description}; {len(lines):,} samples, {len(sites):,} markers",
        ),
        *reader_findings,
        *(_make_drop_finding(site) for site in dropped_sites),
    ]
    if unnamed_count:
        findings.append(make_finding("markers_named_by_position", marker_count=unnamed_count))
    return Calls(source, lines, markers, tuple(findings))


def build_calls_from_matrix(
    matrix: Matrix,
    lines_in_columns: bool,
    known_coding: KnownCoding,
    unnamed_lines: list[str] | None = None,
) -> Calls:
    """Build `Calls` from numbers or letter calls. `unnamed_lines` names rows without names."""
    values, lines, names = matrix.values, matrix.rows, matrix.columns
    if lines_in_columns:
        values, lines, names = values.T, names, lines
    lines = resolve_line_names(matrix.source, lines, unnamed_lines, len(values))
    names = names or [f"marker{number + 1}" for number in range(values.shape[1])]
    sites = _read_side_columns(names, matrix.side_columns if lines_in_columns else {})
    findings = [make_finding("column_has_no_genotypes", name=name) for name in matrix.side_columns]
    description = f"{matrix.description}; lines in {'columns' if lines_in_columns else 'rows'}"
    if matrix.genotypes is not None:
        letter_calls = compute_dosages(values.T, matrix.genotypes, [s.alleles for s in sites])
        return _convert_letter_calls(
            matrix.source, description, lines, sites, letter_calls, findings
        )
    mask_missing_codes(values, known_coding)
    missing_code = mask_out_of_range_code(values, matrix.source, known_coding)
    coding = infer_table_coding(values, names, matrix.source, known_coding)
    if missing_code is not None:
        findings.append(make_finding("calls_outside_coding", code_value=missing_code))
    if dominance_names := _find_dominance_columns(names):
        findings += [make_finding("column_is_dominance_code", name=n) for n in dominance_names]
        is_additive = ~np.isin(names, dominance_names)
        sites, values = list(compress(sites, is_additive)), values[:, is_additive]
    description += f"; coded {coding[0]:g} to {coding[1]:g}"
    rows = rescale_dosages(values, coding).T
    calls = build_calls_from_sites(matrix.source, description, lines, sites, rows, findings, coding)
    return replace(calls, is_coding_inferred=not known_coding.stated)


def _convert_letter_calls(
    source: str,
    description: str,
    lines: list[str],
    sites: list[Site],
    letter_calls: LetterCalls,
    findings: list[Finding],
) -> Calls:
    sites = [
        site._replace(
            alleles="/".join(alleles),
            drop_code="marker_is_multiallelic" if len(alleles) > 2 else "",
        )
        for site, alleles in zip(sites, letter_calls.alleles, strict=True)
    ]
    rows = letter_calls.dosages[[not site.drop_code for site in sites]]
    description += "; A/H/B calls" if letter_calls.is_parental else "; letter calls"
    findings = [*findings, *make_half_call_findings(letter_calls.half_call_count)]
    calls = build_calls_from_sites(source, description, lines, sites, rows, findings)
    markers = replace(calls.markers, is_letter_coded=not letter_calls.is_parental)
    return replace(calls, markers=markers)


def _read_side_columns(names: list[str], side_columns: dict[str, list[str]]) -> list[Site]:
    chromosomes, positions, alleles = (
        _get_side_column(side_columns, headings) or [""] * len(names)
        for headings in (CHROMOSOME, ("position", "pos"), ["alleles"])
    )
    columns = {
        parse_unit(name): side_columns[name] for name in side_columns if is_position_heading(name)
    }
    return make_sites(names, chromosomes, combine_positions({"": positions, **columns}), alleles)


def apply_map(calls: Calls, table: Table) -> Calls:
    """Take chromosomes and positions from a table of marker, chromosome and position."""
    names = calls.markers.names.tolist()
    marker_map = read_map(table, names, calls.source)
    row_by_name = {name: row for row, name in enumerate(marker_map.names)}
    # A marker that the map lists on two chromosomes is unplaced.
    chromosome_counts = Counter(
        name for name, _ in set(zip(marker_map.names, marker_map.chromosomes, strict=True))
    )
    row_by_name = {name: row for name, row in row_by_name.items() if chromosome_counts[name] == 1}
    rows = [row_by_name.get(name, -1) for name in names]  # −1 selects the appended blank
    positions, genetic_positions, map_unit = marker_map.positions
    markers = replace(
        calls.markers,
        chromosomes=np.array([*marker_map.chromosomes, ""])[rows],
        positions=np.append(positions, np.nan)[rows],
        genetic_positions=(
            None if genetic_positions is None else np.append(genetic_positions, np.nan)[rows]
        ),
        map_unit=map_unit,
    )
    finding = make_finding(
        "file_read",
        name=table.source,
        description=f"map of {len(rows) - rows.count(-1):,} markers; {marker_map.description}",
    )
    return replace(calls, markers=markers, findings=(*calls.findings, finding))


def has_lines_in_columns(matrix: Matrix, lines: Collection[str], markers: Collection[str]) -> bool:
    """Infer the orientation of `matrix` from the axes on which `lines` and `markers` occur."""
    if _get_side_column(matrix.side_columns, (*CHROMOSOME, *POSITION)):
        return True
    rows, columns = set(matrix.rows or ()), set(matrix.columns or ())
    transposed_matches = len(columns.intersection(lines)) + len(rows.intersection(markers))
    return transposed_matches > len(rows.intersection(lines)) + len(columns.intersection(markers))


def resolve_line_names(
    source: str, names: list[str] | None, unnamed_lines: list[str] | None, row_count: int
) -> list[str]:
    """Return `unnamed_lines` if given, else `names`. Raise if they cannot name the rows."""
    if unnamed_lines is not None:
        if len(unnamed_lines) != row_count:
            raise GxeflowError(
                f"{source} has {row_count:,} rows, but the phenotypes that it should follow have "
                f"{len(unnamed_lines):,} lines. Give the matrix line names."
            )
        return unnamed_lines
    if names is None or (row_count > 4 and set(names) <= {"-1", "0", "1", "2", "NA"}):
        raise GxeflowError(
            f"{source} has no line names. Add them as its first column or, if its rows are in "
            f"the phenotypes' order, say so: {{file: {source}, follow_phenotypes: true}}."
        )
    return names


def _assign_site_names(sites: Sequence[Site]) -> list[Site]:
    """Name every site, appending the alleles where sites with equal names differ in them."""
    names = list(map(get_site_name, sites))
    variant_counts = Counter(
        name for name, _ in set(zip(names, (s.alleles for s in sites), strict=True))
    )
    names = [
        f"{name}_{site.alleles}" if variant_counts[name] > 1 and site.alleles else name
        for name, site in zip(names, sites, strict=True)
    ]
    return [s if s.name == n else s._replace(name=n) for n, s in zip(names, sites, strict=True)]


def _find_duplicate_sites(sites: Sequence[Site]) -> set[int]:
    """Return the indices of the sites whose name also occurs earlier on the map."""
    name_counts = Counter(site.name for site in sites)
    sort_keys = sorted(
        (site.name, make_natural_sort_key(site.chromosome), site.position or 0, index)
        for index, site in enumerate(sites)
        if name_counts[site.name] > 1
    )
    return {later[-1] for earlier, later in pairwise(sort_keys) if earlier[0] == later[0]}


def _find_dominance_columns(names: Sequence[str]) -> list[str]:
    """Return names such as M1_HET, which PLINK's `--recode AD` writes in addition to M1_A."""
    het_names = [name for name in names if name.upper().endswith("_HET")]
    stems = (
        {name.rpartition("_")[0] for name in set(names) - set(het_names)} if het_names else set()
    )
    return [name for name in het_names if name[:-4] in stems]


def _get_side_column(side_columns: dict[str, list[str]], headings: Sequence[str]) -> list[str]:
    return next(
        (
            side_columns[normalise_heading(name)]
            for name in headings
            if normalise_heading(name) in side_columns
        ),
        [],
    )
