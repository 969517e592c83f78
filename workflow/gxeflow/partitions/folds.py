"""Reads a user's table of test cells, with the columns partition, line and environment."""

import numpy as np

from gxeflow.config.files import FileEntry, InMemoryTable
from gxeflow.config.names import make_natural_sort_key
from gxeflow.data.tables.headings import ENVIRONMENT, ENVIRONMENT_FACTOR, LINE, PARTITION
from gxeflow.data.tables.numbers import is_missing
from gxeflow.data.tables.opening import open_table
from gxeflow.data.tables.text import Table, clean_name
from gxeflow.errors import GxeflowError, suggest_choice
from gxeflow.findings.rendering import render_qc_row
from gxeflow.trial import Indices, Mask, Trial

REMEDY = "Test cells are listed by partition, line and environment."


def read_folds(
    path: str | InMemoryTable, trial: Trial, encoding: str | None = None
) -> dict[str, Mask]:
    """Return each partition's (m, n) mask of test cells, in the natural order of their names."""
    table = open_table(FileEntry(path, encoding=encoding))
    folds = read_cell_masks(table, trial, table.find_first_column(PARTITION, REMEDY))
    return {name: folds[name] for name in sorted(folds, key=make_natural_sort_key)}


def read_cell_masks(table: Table, trial: Trial, group_column: int | None = None) -> dict[str, Mask]:
    """Return the (m, n) mask of the cells in `table`, for each value of `group_column`.

    Without that column, the only key is "". Lines and environments that QC dropped are skipped.
    """
    environment_column = table.find_first_column((*ENVIRONMENT, *ENVIRONMENT_FACTOR), REMEDY)
    line_column = table.find_first_column(LINE, REMEDY)
    rows = [
        (row_number, cells + [""] * (len(table.header) - len(cells)))
        for row_number, cells in table.rows
    ]

    def read_names(column: int) -> list[str]:
        cleaned = [clean_name(cells[column]) for _, cells in rows]
        if "" in cleaned:
            row_number = rows[cleaned.index("")][0]
            raise GxeflowError(
                f"{table.format_location(row_number, column)}: it is empty. Fill it in."
            )
        return cleaned

    def read_indices(column: int, kind: str, trial_names: tuple[str, ...]) -> Indices:
        index_by_name = {
            qc_row.name: -1
            for qc_row in map(render_qc_row, trial.findings)
            if (qc_row.kind, qc_row.action) == (kind, "dropped")
        }
        index_by_name |= {name: i for i, name in enumerate(trial_names)}
        names = read_names(column)
        for (row_number, _), name in zip(rows, names, strict=True):
            if name not in index_by_name:
                raise GxeflowError(
                    f"{table.format_location(row_number, column)}: the trial has no {kind} "
                    f"{name!r}. " + suggest_choice(name, trial_names)
                )
        return np.array([index_by_name[name] for name in names], dtype=np.intp)

    environment_indices = read_indices(environment_column, "environment", trial.environments)
    line_indices = read_indices(line_column, "line", trial.lines)
    labels = np.array([""] * len(rows) if group_column is None else read_names(group_column))
    for (row_number, _), label in zip(rows, labels.tolist(), strict=True):
        if group_column is not None and is_missing(label):
            raise GxeflowError(
                f"{table.format_location(row_number, group_column)}: it is missing. List only "
                "test cells."
            )
    masks = {}
    for label in set(labels.tolist()):
        is_selected = (labels == label) & (environment_indices >= 0) & (line_indices >= 0)
        masks[label] = np.zeros((len(trial.environments), len(trial.lines)), dtype=bool)
        masks[label][environment_indices[is_selected], line_indices[is_selected]] = True
    return masks
