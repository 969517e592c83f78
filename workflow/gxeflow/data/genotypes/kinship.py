"""Validates a kinship matrix, and repairs its rounding errors."""

from collections import Counter
from dataclasses import replace

import numpy as np

from gxeflow.config.names import make_natural_sort_key
from gxeflow.data.genotypes.markers import resolve_line_names
from gxeflow.data.genotypes.matrices import Matrix
from gxeflow.data.tables.numbers import parse_number
from gxeflow.errors import GxeflowError, format_examples
from gxeflow.findings import Finding, make_finding
from gxeflow.trial import Array
from gxeflow.trial.calls import decode_calls

# Per-entry errors up to this fraction of the mean diagonal are accepted as rounding.
ROUNDING_TOLERANCE = 0.006
# Beyond this, sums of squares overflow.
MAX_MAGNITUDE = 1e100


def read_kinship(
    matrix: Matrix, unnamed_lines: list[str] | None = None
) -> tuple[list[str], Array, list[Finding]]:
    """Return the sorted lines, their positive semi-definite (n, n) kinship, and findings.

    `unnamed_lines` names the rows of a matrix that has no line names.
    """
    matrix = _restore_first_row(matrix)
    source, values = matrix.source, decode_calls(matrix.values)
    read_finding = make_finding(
        "file_read",
        name=source,
        description=f"{matrix.description}; kinship of {len(values):,} lines",
    )
    if values.shape[0] != values.shape[1]:
        raise GxeflowError(
            f"{source}: a kinship is square, but this has {values.shape[0]:,} rows and "
            f"{values.shape[1]:,} columns of numbers. If it holds calls, name it under `markers`."
        )
    rows = resolve_line_names(source, matrix.rows or matrix.columns, unnamed_lines, len(values))
    if duplicates := [name for name, count in Counter(rows).items() if count > 1]:
        raise GxeflowError(
            f"{source}: {format_examples(duplicates)} appear twice. Keep one row of each."
        )
    # R mangles column names, so columns are reordered only if their names equal the rows'.
    columns = matrix.columns if set(matrix.columns or ()) == set(rows) else rows
    lines = sorted(rows, key=make_natural_sort_key)
    index_maps = [{name: i for i, name in enumerate(names or ())} for names in (rows, columns)]
    values = values[
        np.ix_(*([index_by_name[line] for line in lines] for index_by_name in index_maps))
    ]

    def format_worst_pair(errors: Array) -> str:
        row, column = np.unravel_index(np.argmax(errors), errors.shape)
        return f"{lines[row]!r} and {lines[column]!r}"

    if not np.isfinite(values).all():
        raise GxeflowError(
            f"{source}: the entry of {format_worst_pair(~np.isfinite(values))} is missing. Fill "
            "both triangles."
        )
    if np.abs(values).max() > MAX_MAGNITUDE:
        raise GxeflowError(
            f"{source}: the entry of {format_worst_pair(np.abs(values))} is too large for a "
            "relationship. Correct it."
        )
    tolerance = ROUNDING_TOLERANCE * np.abs(np.diag(values)).mean()
    if (asymmetry := np.abs(values - values.T)).max() > 2 * tolerance:
        raise GxeflowError(
            f"{source} is asymmetric: the two entries of {format_worst_pair(asymmetry)} differ by "
            f"{asymmetry.max():.3g}. Check that its rows and columns have the same names."
        )
    values = (values + values.T) / 2
    if np.diag(values).mean() - values.mean() <= 0:
        raise GxeflowError(
            f"{source}: lines are no closer to themselves than to others. "
            "Give a matrix of relationships, not of distances."
        )
    eigenvalues, eigenvectors = np.linalg.eigh(values)
    # Independent errors of this size move an eigenvalue by up to about √n times as much.
    if eigenvalues[0] < -1.2 * tolerance * np.sqrt(len(values)):
        raise GxeflowError(
            f"{source} is indefinite: it has an eigenvalue of {eigenvalues[0]:.3g}, more than "
            "rounding explains. Compute it again from imputed markers, or give the markers."
        )
    if eigenvalues[0] >= -1e-10 * eigenvalues[-1]:
        return lines, values, [read_finding]
    square_root = eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))
    return (
        lines,
        square_root @ square_root.T,
        [read_finding, make_finding("kinship_repaired", name=source, eigenvalue=eigenvalues[0])],
    )


def _restore_first_row(matrix: Matrix) -> Matrix:
    """Move the parsed header back into the values if the file has no header, as from TASSEL."""
    if not matrix.rows or not matrix.columns or len(matrix.columns) != len(matrix.rows) + 1:
        return matrix
    first_row = [parse_number(cell.replace(",", ".")) for cell in matrix.columns]
    if None in first_row or set(matrix.rows) <= set(matrix.columns):
        return matrix
    values = np.vstack([np.array(first_row, dtype=float), decode_calls(matrix.values)])
    return replace(matrix, values=values, rows=[matrix.row_heading, *matrix.rows], columns=None)
