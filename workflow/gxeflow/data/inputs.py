"""Reads a data set's phenotypes and genotypes, and matches their lines."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gxeflow.config.dataset import DatasetConfig, SecondaryFileEntry
from gxeflow.config.files import FileEntry
from gxeflow.config.names import make_natural_sort_key
from gxeflow.data.alias_table import read_aliases
from gxeflow.data.file_cache import FileCache
from gxeflow.data.genotypes.markers import Calls
from gxeflow.data.genotypes.panels import merge_panels
from gxeflow.data.genotypes.relationship_file import read_relationship
from gxeflow.data.hybrid_inputs import read_hybrids
from gxeflow.data.line_genotypes import LineGenotypes, apply_dataset_map, check_line_count
from gxeflow.data.pedigrees.reading import TrialLines, compute_pedigree_kinship, read_pedigree
from gxeflow.data.phenotypes.files import PhenotypeFile, open_phenotype_files
from gxeflow.data.phenotypes.join import (
    merge_line_spellings,
    merge_ungenotyped_spellings,
    select_genotyped_plots,
)
from gxeflow.data.phenotypes.parentage import (
    ask_if_names_are_hybrids,
)
from gxeflow.data.phenotypes.plots import Plots
from gxeflow.data.phenotypes.roles import guess_line_column
from gxeflow.data.phenotypes.secondary import (
    read_secondary_file,
    read_with_secondary,
    split_secondary_traits,
)
from gxeflow.data.qc.calls import clean_calls
from gxeflow.data.qc.pedigree_conflicts import check_pedigree
from gxeflow.data.spellings import (
    Aliases,
    check_lines,
    rename_genotyped,
)
from gxeflow.errors import GxeflowError
from gxeflow.findings import Finding, make_finding
from gxeflow.findings.questions import QuestionError
from gxeflow.trial import Array, Markers
from gxeflow.trial.hybrids import Parents
from gxeflow.trial.parentage import Parentage, PedigreeTable


class Inputs(NamedTuple):
    """A data set's raw plots, and its genotypes after quality control."""

    dataset: DatasetConfig
    aliases: Aliases
    phenotyped_lines: list[str]  # from the presumed line column, in file order
    plots: Plots
    secondary: Plots | None
    lines: list[str]  # that passed quality control
    genotyped: list[str]
    markers: Markers | None
    kinship: Array | None
    findings: list[Finding]
    parents: Parents | None
    parentage: Parentage | None  # the `pedigree`, without the links that the markers contradict

    @property
    def has_genotypes(self) -> bool:
        return self.markers is not None or self.kinship is not None

    def select_retained_plots(self, plots: Plots) -> Plots:
        """Select the recorded plots of the lines that passed quality control."""
        if self.has_genotypes:
            return select_genotyped_plots(plots, self.lines, self.genotyped)
        return plots.select_rows(plots.lines.is_in(self.lines) & plots.recorded)


def read_inputs(dataset: DatasetConfig, cache: FileCache) -> Inputs:
    """Read a `dataset` whose files are on disk."""
    dataset = _set_answer_keys(dataset)
    files = open_phenotype_files(dataset, cache.read_table)
    aliases = read_aliases(dataset, [file.columns for file in files])
    phenotyped_lines, candidate_names = _list_expected_lines(files, aliases)
    if dataset.has_parents:
        plots, secondary_traits, genotypes = read_hybrids(dataset, files, aliases, cache)
    else:
        plots, secondary_traits, genotypes = _read_lines(
            dataset, files, aliases, phenotyped_lines, candidate_names, cache
        )
    genotypes = _remove_fillers(genotypes, plots.fillers)
    if genotypes.genotyped:
        plots = merge_ungenotyped_spellings(plots, genotypes.lines, aliases)
    plots, secondary = split_secondary_traits(plots, secondary_traits)
    if isinstance(dataset.secondary, SecondaryFileEntry):
        known_lines = genotypes.genotyped or genotypes.lines
        secondary = read_secondary_file(
            dataset.secondary, dataset, plots, known_lines, phenotyped_lines, aliases
        )
    parentage = None
    if dataset.pedigree and not dataset.has_parents:
        lines = [*dict.fromkeys([*genotypes.lines, *filter(None, plots.lines.names)])]
        tables = [file.columns for file in files]
        trial_lines = TrialLines(lines, phenotyped_lines, tables, genotypes.markers, aliases)
        parentage, findings = read_pedigree(dataset.pedigree, trial_lines)
        if dataset.has_only_pedigree:
            kinship, absence_findings = compute_pedigree_kinship(parentage, genotypes.lines)
            genotypes = genotypes._replace(genotyped=plots.lines.names, kinship=kinship)
            findings += absence_findings
        elif genotypes.markers and isinstance(parentage, PedigreeTable):
            parentage, conflicts = check_pedigree(parentage, genotypes.lines, genotypes.markers)
            findings += conflicts
        genotypes = genotypes._replace(findings=[*genotypes.findings, *findings])
    return Inputs(dataset, aliases, phenotyped_lines, plots, secondary, *genotypes, parentage)


def _set_answer_keys(dataset: DatasetConfig) -> DatasetConfig:
    """Give each file its `answer_key`, unless an answer that sets that key could not be pasted.

    That is so for a download, whose path is not the config's, and for an item of a list, which the
    answer would replace.
    """

    def set_answer_key(key: str, entry: FileEntry) -> FileEntry:
        is_list_item = key == "aliases" or (
            key in ("markers", "phenotypes", "line_info") and len(getattr(dataset, key)) > 1
        )
        return replace(entry, answer_key=None if is_list_item or entry.is_remote else key)

    return dataset.replace_files(set_answer_key)


def _read_lines(
    dataset: DatasetConfig,
    files: list[PhenotypeFile],
    aliases: Aliases,
    phenotyped_lines: list[str],
    candidate_names: list[str],
    cache: FileCache,
) -> tuple[Plots, list[str], LineGenotypes]:
    """Return the plots, the names of the secondary traits among them, and the genotypes."""
    if dataset.markers:
        calls = _read_panels(dataset, phenotyped_lines, candidate_names, aliases, cache)
        genotyped, source = calls.lines, calls.source
    elif dataset.kinship:
        genotyped, kinship, findings = read_relationship(
            dataset.kinship, phenotyped_lines, candidate_names, aliases
        )
        source = str(dataset.kinship.file)
    else:
        plots, secondary_traits = read_with_secondary(files, dataset, (), aliases)
        plots = merge_line_spellings(plots, aliases)
        lines, findings = _list_recorded_lines(plots)
        return plots, secondary_traits, LineGenotypes(lines, [], None, None, findings)
    plots, secondary_traits = read_with_secondary(files, dataset, genotyped, aliases)
    ask_if_names_are_hybrids(plots.lines.names, genotyped, plots.source)
    check_lines(plots.lines.names, genotyped, aliases, (plots.source, source))
    if dataset.kinship:
        return plots, secondary_traits, LineGenotypes(genotyped, genotyped, None, kinship, findings)
    fixed_markers = dataset.fixed_markers
    lines, markers, findings = clean_calls(calls, dataset.qc, fixed_markers)
    return plots, secondary_traits, LineGenotypes(lines, genotyped, markers, None, findings)


def _read_panels(
    dataset: DatasetConfig,
    phenotyped_lines: list[str],
    candidate_names: list[str],
    aliases: Aliases,
    cache: FileCache,
) -> Calls:
    """Read and merge all files of `markers`, with their lines renamed by `aliases`."""
    files = []
    for entry in dataset.markers:
        expected_lines = phenotyped_lines if entry.follow_phenotypes else candidate_names
        try:
            files.append(cache.read_markers(entry, expected_lines, dataset.coding))
        except QuestionError as error:
            if len(dataset.markers) == 1:
                raise
            # Its answer is the data set's `coding`, which would apply to the other files too.
            raise GxeflowError(
                f"{error} With several files, put that key beside this one's path, as in "
                f"`{{file: {entry.file}, coding: [0, 2]}}`."
            ) from None
    known_lines = [*candidate_names, *(line for file in files for line in file.lines)]
    calls = merge_panels(
        [replace(file, lines=rename_genotyped(file.lines, known_lines, aliases)) for file in files]
    )
    return apply_dataset_map(dataset, calls)


def _list_recorded_lines(plots: Plots) -> tuple[list[str], list[Finding]]:
    """Return the lines of a trial without genotypes: those with records, except fillers."""
    names = sorted(plots.lines.select_rows(plots.recorded).names, key=make_natural_sort_key)
    check_line_count(names, plots.source)
    fillers = [name for name in names if plots.is_filler(name)]
    findings = [make_finding("line_is_filler", name=name) for name in fillers]
    return [name for name in names if name not in fillers], findings


def _remove_fillers(genotypes: LineGenotypes, fillers: Collection[str]) -> LineGenotypes:
    """Exclude `fillers` from the selection candidates, even if they are genotyped."""
    is_filler = np.array([line in fillers for line in genotypes.lines])
    if not is_filler.any():
        return genotypes
    rows, markers, kinship = np.flatnonzero(~is_filler), genotypes.markers, genotypes.kinship
    findings = [
        make_finding("line_is_filler", name=line) for line in genotypes.lines if line in fillers
    ]
    return genotypes._replace(
        lines=[genotypes.lines[row] for row in rows],
        markers=markers and markers.select_calls(rows, np.arange(len(markers.names))),
        kinship=None if kinship is None else kinship[np.ix_(rows, rows)],
        findings=[*genotypes.findings, *findings],
    )


def _list_expected_lines(
    files: list[PhenotypeFile], aliases: Aliases
) -> tuple[list[str], list[str]]:
    """Return the names in the presumed line column, and every name that may denote a line.

    The second list covers all text columns and aliases, in case the presumed column is wrong.
    """
    line_labels = (f.columns.get_labels(guess_line_column(f.columns, f.dataset)) for f in files)
    phenotyped_lines = [*dict.fromkeys(n for labels in line_labels for n in labels.names if n)]
    candidate_names = phenotyped_lines + [
        name
        for columns in (file.columns for file in files)
        for i in range(len(columns.table.header))
        if not columns.is_numeric_column(i)
        for name in columns.get_labels(i).names
    ]
    known_lines = set(phenotyped_lines)
    alias_names = [
        name for pair in aliases.names.items() if known_lines.intersection(pair) for name in pair
    ]
    return phenotyped_lines, [*candidate_names, *alias_names]
