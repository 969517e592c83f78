"""The group or the year of each cell, for the schemes that hold out whole ones."""

import numpy as np
from numpy.typing import NDArray

from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.registry import get_registered_schemes
from gxeflow.config.scheme import SchemeConfig
from gxeflow.data.alias_table import read_aliases
from gxeflow.data.file_cache import FileCache
from gxeflow.data.phenotypes.files import open_phenotype_files
from gxeflow.data.phenotypes.merging import read_phenotype_files
from gxeflow.data.tables.columns import Labels
from gxeflow.data.tables.headings import GROUP
from gxeflow.data.tables.numbers import is_missing
from gxeflow.errors import GxeflowError, format_examples
from gxeflow.trial import Mask, Trial
from gxeflow.trial.tables import EnvironmentTable


def get_year_labels(trial: Trial, observed: Mask) -> NDArray[np.str_]:
    """Return the (m, n) years of the cells. Each environment in `observed` must have one."""
    table = trial.environment_table or EnvironmentTable.create_blank(len(observed))
    if undated := np.array(trial.environments)[
        np.isnan(table.years) & observed.any(axis=1)
    ].tolist():
        raise GxeflowError(
            f"records in {format_examples(undated)} have no year, or several in one environment. "
            "Name the column with `columns: {year: }`. An environment is one site in one year."
        )
    return np.broadcast_to(table.year_labels[:, None], observed.shape)


def read_labels(
    dataset: DatasetConfig, design: SchemeConfig, trial: Trial, trait: str
) -> NDArray[np.str_]:
    """Return each cell's group or year, as the scheme's entry `labels` says, with shape (m, n).

    A cell without a label, or with plots in several groups, gets the empty string.
    """
    files = open_phenotype_files(dataset, FileCache().read_table)
    is_year = get_registered_schemes()[design.kind]["labels"] == "years"
    remedy = f"Name the column of the scheme {design.kind} with its key `column`."
    headings = [design.column] if design.column else GROUP
    heading = next((h for h in headings for f in files if f.columns.table.find([h])), None)
    if heading is None:
        files[0].columns.table.column(headings[0], remedy)
    row_labels = Labels.concatenate(
        [
            f.columns.get_labels(f.columns.table.column(heading, remedy))
            if heading and f.columns.table.find([heading])
            else Labels.create_blank(len(f.columns))
            for f in files
        ]
    )
    aliases = read_aliases(dataset, [file.columns for file in files])
    plots = read_phenotype_files(files, dataset, trial.lines, aliases)
    environments, labels = plots.environments.by_row, row_labels.by_row[plots.rows]
    labels_by_cell: dict[tuple[str, str], set[str]] = {}
    for *cell, label, value in zip(
        environments, plots.lines.by_row, labels, plots.values[trait], strict=True
    ):
        if not np.isnan(value) and cell[0] in trial.environments:
            labels_by_cell.setdefault((cell[0], cell[1]), set()).add(
                "" if is_missing(label) else label
            )
    if is_year and (
        ambiguous := {
            environment
            for (environment, _), years in labels_by_cell.items()
            if len(years) > 1 or "" in years
        }
    ):
        raise GxeflowError(
            f"{plots.source}: records in {format_examples(sorted(ambiguous))} have no year, or "
            f"several in one cell. {remedy} An environment is one site in one year."
        )
    unique_labels = {
        cell: values.pop() for cell, values in labels_by_cell.items() if len(values) == 1
    }
    return np.array(
        [
            [unique_labels.get((environment, line), "") for line in trial.lines]
            for environment in trial.environments
        ]
    )
