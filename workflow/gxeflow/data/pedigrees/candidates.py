"""Reads candidates that have only a pedigree: a table of their parents, or a column of names."""

from collections.abc import Collection
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gxeflow.config.files import FileEntry, InMemoryTable
from gxeflow.config.pedigree import PedigreeKeys
from gxeflow.data.pedigrees.building import Material, build_table, infer_material
from gxeflow.data.pedigrees.purdy import list_ancestry_names
from gxeflow.data.pedigrees.records import ParentPair, read_parent_pairs
from gxeflow.data.pedigrees.roles import PURDY_WORDS, PedigreeRoles, find_parent_headings
from gxeflow.data.spellings import Aliases
from gxeflow.data.tables import headings, workbooks
from gxeflow.data.tables.columns import Columns
from gxeflow.data.tables.opening import open_table
from gxeflow.errors import GxeflowError, format_examples
from gxeflow.trial import Array, Trial
from gxeflow.trial.parentage import UNKNOWN, Parentage, PedigreeTable

SUFFIXES = (".csv", ".tsv", ".txt", *workbooks.SUFFIXES)
MAX_COLUMN_COUNT, SAMPLE_ROW_COUNT = 20, 200


class PedigreeCandidates(NamedTuple):
    source: str
    names: list[str]
    relationships: Array  # (k, n + 1): with each of the trial's n lines, then with itself
    unknown_parents: list[str]  # neither in the trial nor in its pedigree
    ambiguous_lines: list[str]  # whose Purdy string does not determine the order of crosses
    conflicting_lines: list[str]  # known lines with a parent that the trial's pedigree lacks


def read_pedigree_candidates(entry: FileEntry, trial: Trial) -> PedigreeCandidates | None:
    """Relate the lines of `entry` to those of `trial`; return None if it holds marker calls."""
    if (opened := _open_candidate_table(entry, trial)) is None:
        return None
    columns, roles = opened
    source, parentage = columns.table.source, trial.parentage
    known_names = {*trial.lines, *(parentage.names.tolist() if parentage else ())} - {""}
    parents_by_line, findings = read_parent_pairs(
        [(columns, roles)], known_names, Aliases(automatic=True), asks_about_misspellings=False
    )
    if isinstance(parentage, PedigreeTable):
        material = Material(parentage.has_inbred_lines, parentage.ploidy, "")
    else:
        material = infer_material(PedigreeKeys(), columns.table.header, trial.lines, trial.markers)
    # Known lines are founders of this table, and `parentage` has their relationships.
    new_parents = {name: pair for name, pair in parents_by_line.items() if name not in known_names}
    names = list(parents_by_line)
    founders = dict.fromkeys(names, ("", ""))
    table = build_table(founders | new_parents, material, [*known_names, *names], source)
    relationships = _relate_lines(names, table, known_names, trial)
    if not relationships[:, :-1].any():
        raise GxeflowError(
            f"{source}: no candidate is related to the trial's lines. It has "
            f"{format_examples(filter(None, table.names.tolist()), 3)}; the trial has "
            f"{format_examples(trial.lines, 3)}. Give each candidate's parents, spelt as in the "
            "trial or its `pedigree`, or give its marker calls."
        )
    unknown_parents = sorted(set(table.names.tolist()).difference(known_names, names, [""]))
    ambiguous_lines = [f.values["name"] for f in findings if f.code == "purdy_string_is_ambiguous"]
    conflicting_lines = [
        name
        for name, parents in parents_by_line.items()
        if name in known_names and _has_unrecorded_parent(name, parents, parentage)
    ]
    return PedigreeCandidates(
        source, names, relationships, unknown_parents, ambiguous_lines, conflicting_lines
    )


def is_pedigree_table(entry: FileEntry, trial: Trial) -> bool:
    """Whether the candidates of `entry` have parents or only names, in place of marker calls."""
    return _open_candidate_table(entry, trial) is not None


def _has_unrecorded_parent(line: str, parents: ParentPair, parentage: Parentage | None) -> bool:
    recorded_parents = {""}
    if isinstance(parentage, PedigreeTable):
        index = int(parentage.find_indices([line])[0])
        recorded_parents.update(parentage.list_named_parents(index) if index != UNKNOWN else ())
    return not recorded_parents.issuperset(list_ancestry_names(parents))


def _relate_lines(
    names: list[str], table: PedigreeTable, known_names: Collection[str], trial: Trial
) -> Array:
    """Return `PedigreeCandidates.relationships`. Without a pedigree, a founder's diagonal is 1."""
    ancestors = np.array([name for name in table.names.tolist() if name in known_names], dtype=str)
    founder_diagonal = table.compute_diagonal(ancestors)
    contributions = table.compute_relationships(names, ancestors) / founder_diagonal
    diagonal = table.compute_diagonal(names)
    if (parentage := trial.parentage) is None:
        cross = contributions @ (ancestors[:, None] == np.array(trial.lines))
        return np.column_stack([cross, diagonal / table.compute_diagonal([""])])
    cross = contributions @ parentage.compute_relationships(ancestors, trial.lines)
    prior = parentage.compute_relationships(ancestors, ancestors)
    inherited = np.vecdot(contributions @ prior, contributions)
    # The Mendelian variance is that in `table`, on the scale of `parentage`. Related parents reduce
    # an inbred line's, since its diagonal is fixed.
    scale = parentage.compute_diagonal([""])[0] / table.compute_diagonal([""])[0]
    mendelian = scale * (diagonal - contributions**2 @ founder_diagonal)
    if table.has_inbred_lines:
        mendelian = np.clip(scale * diagonal - inherited, 0, mendelian)
    return np.column_stack([cross, inherited + mendelian])


def _open_candidate_table(entry: FileEntry, trial: Trial) -> tuple[Columns, PedigreeRoles] | None:
    """Open a table that has one column or a heading of parents, and no name of a marker."""
    if isinstance(entry.file, InMemoryTable):
        if len(entry.file.frame.columns) > MAX_COLUMN_COUNT:
            return None
    elif Path(entry.file).suffix.lower() not in SUFFIXES:
        return None
    table = open_table(entry)
    if len(header := table.header) > MAX_COLUMN_COUNT:
        return None
    parents = find_parent_headings(table)
    purdy = next((i for i, h in enumerate(header) if headings.has_word(h, PURDY_WORDS)), None)
    others = [i for i in range(len(header)) if i not in (*parents, purdy)]
    has_pedigree = len(others) < len(header) or len(header) == 1
    if not (has_pedigree and others) or len(parents) > 2:
        return None
    rows = table.rows
    sample = list(islice(rows, SAMPLE_ROW_COUNT))
    cells = {*header, *(cell for _, row in sample for cell in row)}
    if trial.markers and not cells.isdisjoint(trial.markers.names.tolist()):
        return None
    line = next((i for i in table.find(headings.LINE) if i in others), others[0])
    columns = Columns.from_table(replace(table, chunks=[([], sample), ([], rows)]))
    return columns, PedigreeRoles(line, parents, purdy)
