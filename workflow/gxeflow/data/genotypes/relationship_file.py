"""Reads a file of relationships, and matches its names to the trial's."""

from dataclasses import replace

from gxeflow.config.files import FileEntry
from gxeflow.data.genotypes.formats import open_matrix
from gxeflow.data.genotypes.kinship import read_kinship
from gxeflow.data.genotypes.markers import Calls
from gxeflow.data.spellings import Aliases, rename_genotyped
from gxeflow.errors import GxeflowError
from gxeflow.findings import Finding
from gxeflow.trial import Array


def read_relationship(
    entry: FileEntry, phenotyped_lines: list[str], expected_lines: list[str], aliases: Aliases
) -> tuple[list[str], Array, list[Finding]]:
    matrix = open_matrix(entry, "kinship")
    if isinstance(matrix, Calls):
        raise GxeflowError(f"{matrix.source} holds marker calls. Name it under `markers`.")
    rows, columns = (
        names and rename_genotyped(names, expected_lines, aliases)
        for names in (matrix.rows, matrix.columns)
    )
    matrix = replace(matrix, rows=rows, columns=columns)
    return read_kinship(matrix, phenotyped_lines if entry.follow_phenotypes else None)
