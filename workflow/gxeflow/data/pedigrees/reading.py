"""Reads the `pedigree` of a data set."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gxeflow.config.pedigree import PedigreeFileEntry, PedigreeKeys
from gxeflow.data.genotypes.relationship_file import read_relationship
from gxeflow.data.pedigrees.building import build_table, infer_material
from gxeflow.data.pedigrees.records import read_parent_pairs
from gxeflow.data.pedigrees.roles import assign_roles, open_parent_table
from gxeflow.data.spellings import Aliases
from gxeflow.data.tables.columns import Columns
from gxeflow.errors import GxeflowError, format_examples
from gxeflow.findings import Finding, make_finding
from gxeflow.trial import Array, Markers
from gxeflow.trial.parentage import UNKNOWN, Parentage, PedigreeMatrix, PedigreeTable


class TrialLines(NamedTuple):
    """What a pedigree is matched to."""

    names: list[str]  # all lines with records or genotypes; the rows of `markers` come first
    phenotyped: list[str]  # in file order, for `follow_phenotypes`
    phenotypes: Sequence[Columns]
    markers: Markers | None
    aliases: Aliases


def read_pedigree(keys: PedigreeKeys, lines: TrialLines) -> tuple[Parentage, list[Finding]]:
    """Read a table of parents or a relationship matrix, with its names matched to `lines`."""
    if not isinstance(keys, PedigreeFileEntry):
        return _read_tables(_select_phenotypes(keys, lines.phenotypes), keys, lines)
    if (columns := open_parent_table(keys, set(lines.names))) is not None:
        return _read_tables([columns], keys, lines)
    names, values, findings = read_relationship(keys, lines.phenotyped, lines.names, lines.aliases)
    return PedigreeMatrix(np.array(names, dtype=str), values), findings


def compute_pedigree_kinship(parentage: Parentage, lines: list[str]) -> tuple[Array, list[Finding]]:
    """Return the relationships of `lines`, as the kinship of a trial that has no genotypes."""
    absent_lines = np.array(lines)[parentage.find_indices(lines) == UNKNOWN].tolist()
    if len(absent_lines) == len(lines):
        raise GxeflowError(
            f"no line name matches: the `pedigree` has {format_examples(parentage.names, 3)}; the "
            f"phenotypes have {format_examples(lines, 3)}. Spell each line the same in both files, "
            "or pair the spellings under `aliases`."
        )
    findings = [make_finding("line_not_in_pedigree", name=line) for line in absent_lines]
    return parentage.compute_relationships(lines, lines), findings


def flag_sparse_table(parentage: Parentage | None, lines: list[str]) -> list[Finding]:
    """Return a finding if `parentage` is a table that lacks most of the genotyped `lines`."""
    if not isinstance(parentage, PedigreeTable):
        return []
    count = np.count_nonzero(parentage.find_indices(lines) != UNKNOWN)
    finding = make_finding("pedigree_is_sparse", line_count=int(count), total=len(lines))
    return [finding] * bool(2 * count < len(lines))


def _select_phenotypes(keys: PedigreeKeys, files: Sequence[Columns]) -> Sequence[Columns]:
    """Return the `files` that have the stated columns; or else all, for the error that follows."""
    return [f for f in files if all(f.table.find([name]) for name in keys.headings)] or files


def _read_tables(
    files: Sequence[Columns], keys: PedigreeKeys, lines: TrialLines
) -> tuple[Parentage, list[Finding]]:
    tables = [(file, assign_roles(file, keys, lines.names, lines.aliases)) for file in files]
    parents_by_line, findings = read_parent_pairs(tables, lines.names, lines.aliases)
    header, roles, source = files[0].table.header, tables[0][1], files[0].table.source
    headings = [header[i] for i in (roles.line, *roles.parents)]
    material = infer_material(keys, headings, lines.names, lines.markers)
    table = build_table(parents_by_line, material, lines.names, source)
    parts = [
        f"pedigree of {np.count_nonzero(table.names):,} lines",
        f"line: {headings[0]!r}",
        *[f"parents: {format_examples(headings[1:])}"] * bool(roles.parents),
        *([] if roles.purdy is None else [f"Purdy strings: {header[roles.purdy]!r}"]),
        f"ploidy {material.ploidy}",
        f"{'inbred' if material.is_inbred else 'not inbred'}, {material.evidence}",
    ]
    return table, [make_finding("file_read", name=source, description="; ".join(parts)), *findings]
