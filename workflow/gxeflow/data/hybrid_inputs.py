"""Reads a data set of hybrids: their plots, their parents, and what relates those."""

from dataclasses import replace

from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.files import FileEntry
from gxeflow.config.names import make_natural_sort_key
from gxeflow.config.pedigree import PedigreeKeys
from gxeflow.data.file_cache import FileCache
from gxeflow.data.genotypes.alleles import merge_calls
from gxeflow.data.genotypes.relationship_file import read_relationship
from gxeflow.data.hybrids import KnownParents, form_hybrids
from gxeflow.data.line_genotypes import LineGenotypes, read_dataset_calls
from gxeflow.data.pedigrees.reading import TrialLines, compute_pedigree_kinship, read_pedigree
from gxeflow.data.pedigrees.roles import is_unknown_code
from gxeflow.data.phenotypes.files import PhenotypeFile
from gxeflow.data.phenotypes.parentage import (
    Pairs,
    get_parent_columns,
    list_explicit_parents,
    list_name_parts,
    merge_hybrid_names,
    parse_parent_pairs,
    read_parent_pairs,
    read_parent_table,
)
from gxeflow.data.phenotypes.plots import Plots
from gxeflow.data.phenotypes.roles import guess_line_column
from gxeflow.data.phenotypes.secondary import (
    read_with_secondary,
)
from gxeflow.data.qc.calls import clean_calls
from gxeflow.data.qc.pedigree_conflicts import check_pedigree
from gxeflow.data.spellings import (
    Aliases,
    check_lines,
    flag_similar_parents,
    merge_spellings,
    rename_genotyped,
    rename_lines,
)
from gxeflow.data.tables.columns import Columns, Labels
from gxeflow.data.tables.opening import open_table
from gxeflow.data.tables.text import clean_name
from gxeflow.findings import Finding, make_finding
from gxeflow.trial.parentage import PedigreeTable


def read_hybrids(
    dataset: DatasetConfig,
    files: list[PhenotypeFile],
    aliases: Aliases,
    cache: FileCache,
) -> tuple[Plots, list[str], LineGenotypes]:
    plots, secondary_traits = read_with_secondary(files, dataset, (), aliases)
    pairs: Pairs = {}
    headings, parent_table = ["first", "second"], None
    for columns, keys in ((file.columns, file.dataset) for file in files):
        if parent_indices := get_parent_columns(columns, keys):
            pairs = read_parent_pairs(
                columns, guess_line_column(columns, keys), parent_indices, pairs
            )
            headings = [columns.table.header[i] for i in parent_indices]
    expected_parents = [parent for pair in pairs.values() for parent in pair] or list_name_parts(
        plots.lines.names
    )
    if isinstance(dataset.parents, FileEntry):
        parent_table = Columns.from_table(open_table(dataset.parents))
        expected_parents = list(map(clean_name, parent_table.cells.ravel()))
    known, genotyped, source, findings = _read_known_parents(
        dataset, expected_parents, aliases, cache
    )
    if parent_table is not None:
        pairs, headings = read_parent_table(parent_table, plots.lines.names, genotyped)
    if not pairs:
        pairs = parse_parent_pairs(plots.lines.names, list_explicit_parents(plots.lines.names))
        pairs |= parse_parent_pairs(plots.lines.names, genotyped)
    parents = Labels.from_cells([parent for pair in pairs.values() for parent in pair])
    parents, rename_findings = (
        rename_lines(parents, genotyped, aliases)
        if genotyped
        else merge_spellings(parents, aliases, plots.source)
    )
    placeholders = set(filter(is_unknown_code, parents.names)).difference(genotyped)
    parents = parents.rename_levels(["" if n in placeholders else n for n in parents.names])
    parent_names = list(filter(None, parents.names))
    if genotyped:
        check_lines(parent_names or plots.lines.names, genotyped, aliases, (plots.source, source))
    else:
        rename_findings += flag_similar_parents(parents, aliases)
    proper_names = (aliases.names.get(name, name) for name in pairs)
    pairs = dict(zip(proper_names, map(tuple, parents.by_row.reshape(-1, 2)), strict=True))
    hybrid_names = merge_hybrid_names(plots.lines.names, pairs, parent_names)
    rename_findings += [
        make_finding("hybrids_merged", name=name, proper_name=proper_name)
        for name, proper_name in zip(plots.lines.names, hybrid_names, strict=True)
        if name != proper_name
    ]
    plots = replace(plots, lines=plots.lines.rename_levels(hybrid_names))
    tested_hybrids = set(plots.lines.select_rows(plots.recorded).names) - plots.fillers
    if dataset.pedigree:
        tables = [file.columns for file in files]
        known, pedigree_findings = _add_parent_pedigree(
            dataset.pedigree, known, parent_names, tables, aliases
        )
        findings += pedigree_findings
    hybrids = form_hybrids(tested_hybrids, pairs, known, headings, dataset)
    genotypes = LineGenotypes(
        hybrids.lines,
        plots.lines.names,
        hybrids.markers,
        hybrids.kinship,
        [*findings, *rename_findings, *hybrids.findings],
        hybrids.parents,
    )
    return plots, secondary_traits, genotypes


def _add_parent_pedigree(
    keys: PedigreeKeys,
    known: KnownParents,
    parent_names: list[str],
    tables: list[Columns],
    aliases: Aliases,
) -> tuple[KnownParents, list[Finding]]:
    """Add the parents' pedigree to `known`. If no parent is known, it serves as their kinship."""
    parent_names = sorted(parent_names, key=make_natural_sort_key)
    names = [*dict.fromkeys([*known.names, *parent_names])]
    parentage, findings = read_pedigree(
        keys, TrialLines(names, parent_names, tables, known.markers, aliases)
    )
    kinship, absence_findings = compute_pedigree_kinship(parentage, names)
    findings += absence_findings
    if not known.names:
        return KnownParents(names, kinship=kinship), findings
    if known.markers and isinstance(parentage, PedigreeTable):
        parentage, conflicts = check_pedigree(parentage, known.names, known.markers)
        findings += conflicts
    return known._replace(parentage=parentage), findings


def _read_known_parents(
    dataset: DatasetConfig, expected_parents: list[str], aliases: Aliases, cache: FileCache
) -> tuple[KnownParents, list[str], str, list[Finding]]:
    """Return the parents that pass quality control, all in the files, the source and findings."""
    if dataset.kinship:
        names, kinship, findings = read_relationship(
            dataset.kinship, [*dict.fromkeys(expected_parents)], expected_parents, aliases
        )
        return KnownParents(names, kinship=kinship), names, str(dataset.kinship.file), findings
    if not dataset.markers:
        return KnownParents([]), [], "", []
    calls, second_pool_names = (
        read_dataset_calls(dataset, dataset.markers[0], expected_parents, cache),
        [],
    )
    for entry in dataset.markers[1:]:
        second_pool_calls = read_dataset_calls(dataset, entry, expected_parents, cache)
        calls, second_pool_names = (
            merge_calls(calls, second_pool_calls),
            rename_genotyped(second_pool_calls.lines, expected_parents, aliases),
        )
    genotyped = rename_genotyped(calls.lines, expected_parents, aliases)
    names, markers, findings = clean_calls(
        replace(calls, lines=genotyped), dataset.qc, dataset.fixed_markers
    )
    return KnownParents(names, markers, None, second_pool_names), genotyped, calls.source, findings
