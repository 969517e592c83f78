"""Provides a data set's files on disk, and assembles its inputs and plots into a `Trial`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.remote import get_remote_origins, locate_files
from gxeflow.data.covariates import read_covariates
from gxeflow.data.genotypes.pedigree import align_pedigree
from gxeflow.data.inputs import Inputs
from gxeflow.data.line_info import add_line_info
from gxeflow.data.pedigrees.reading import flag_sparse_table
from gxeflow.data.phenotypes.factors import build_environment_table
from gxeflow.data.phenotypes.join import tabulate_plots
from gxeflow.data.phenotypes.line_labels import build_line_table
from gxeflow.data.phenotypes.plots import Plots
from gxeflow.data.qc.flags import (
    flag_environments,
    flag_near_duplicates,
    flag_unconnected_environments,
)
from gxeflow.data.sources.download import obtain_file
from gxeflow.data.sources.simulate import simulate
from gxeflow.data.tables.columns import Columns
from gxeflow.data.tables.opening import open_table
from gxeflow.findings import Finding
from gxeflow.trial import Trial


@contextmanager
def provide_local_files(
    dataset: DatasetConfig, seed: int, downloads: Path, keep_downloads: bool = True
) -> Iterator[DatasetConfig]:
    """Yield the data set with the local paths of its downloaded or simulated files.

    Files already in `downloads` are reused. New ones are saved there only if `keep_downloads`.
    """
    origins = get_remote_origins(dataset)
    if not origins and not dataset.simulate:
        yield dataset
        return
    with TemporaryDirectory() as temporary_directory:
        directory = downloads
        if not keep_downloads and not all((downloads / name).is_file() for name in origins):
            directory = Path(temporary_directory)
        for name, origin in origins.items():
            obtain_file(origin, downloads / name, directory / name)
        if dataset.simulate:
            simulate(dataset.simulate, seed).write(Path(temporary_directory))
        simulated_paths = (
            f"{temporary_directory}/phenotypes.csv",
            f"{temporary_directory}/markers.csv",
        )
        yield locate_files(dataset, str(directory), simulated_paths)


def _flag_genotyped_duplicates(inputs: Inputs) -> list[Finding]:
    """Flag near-duplicates, except among hybrids whose calls omit an ungenotyped parent's."""
    lines, markers, parents = inputs.lines, inputs.markers, inputs.parents
    if markers and parents:
        rows = np.flatnonzero(parents.is_genotyped[parents.pairs].all(axis=1))
        if len(rows) < 2:
            return []
        lines = [lines[row] for row in rows]
        markers = markers.select_calls(rows, np.arange(len(markers.names)))
    return list(flag_near_duplicates(lines, markers, inputs.kinship))


def assemble_trial(inputs: Inputs, plots: Plots) -> Trial:
    """Build the `Trial`. `plots` must be cleaned and restricted to `inputs.lines`."""
    dataset, aliases, lines = inputs.dataset, inputs.aliases, inputs.lines
    markers, kinship = inputs.markers, inputs.kinship
    pedigree = similarity = None
    covariates: dict[str, list[float]] = {}
    fixed_markers = dataset.fixed_markers
    fixed_markers = markers.names[np.isin(markers.names, fixed_markers)].tolist() if markers else []
    environments, traits = tabulate_plots(plots, lines)
    findings = [*plots.findings, *inputs.findings, *_flag_genotyped_duplicates(inputs)]
    findings += flag_environments(environments, traits)
    environment_table, factor_findings = build_environment_table(plots.factors, environments)
    line_table = build_line_table(plots, lines, environment_table)
    findings += [*factor_findings, *flag_unconnected_environments(environments, line_table)]
    for entry in dataset.line_info:
        columns = Columns.from_table(open_table(entry))
        known_lines = {*lines, *inputs.genotyped, *inputs.plots.lines.names}
        line_table, info_findings = add_line_info(line_table, columns, lines, known_lines, aliases)
        findings += info_findings
    if markers and (sparse_findings := flag_sparse_table(inputs.parentage, lines)):
        findings += sparse_findings
    elif dataset.pedigree and inputs.parentage and not dataset.has_only_pedigree:
        pedigree, pedigree_findings = align_pedigree("the `pedigree`", inputs.parentage, lines)
        findings += pedigree_findings
    if dataset.covariates:
        table = open_table(dataset.covariates)
        similarity, covariates, covariate_findings = read_covariates(
            table, environments, dataset, aliases
        )
        findings += covariate_findings
    return Trial(
        lines=tuple(lines),
        environments=tuple(environments),
        traits=traits,
        markers=markers,
        kinship=kinship,
        findings=tuple(findings),
        pedigree=pedigree,
        parentage=inputs.parentage,
        similarity=similarity,
        fixed_markers=tuple(fixed_markers),
        parents=inputs.parents,
        covariates=covariates,
        environment_table=environment_table,
        line_table=line_table,
    )
