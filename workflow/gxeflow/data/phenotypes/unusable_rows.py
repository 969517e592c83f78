"""Drops the rows that are not plots: summaries, and rows without a line or an environment."""

import re
from dataclasses import replace

import numpy as np

from gxeflow.data.phenotypes.column_evidence import can_name_environments
from gxeflow.data.phenotypes.plots import Plots
from gxeflow.data.phenotypes.roles import Roles
from gxeflow.data.tables import headings
from gxeflow.data.tables.columns import Columns
from gxeflow.errors import GxeflowError
from gxeflow.findings import make_finding

CELL_ERROR = re.compile(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!)")


def drop_summary_rows(plots: Plots, columns: Columns) -> Plots:
    """Drop the rows that a replicate, block or plot column marks as a line's mean or total."""
    for column in columns.table.find(("rep", "replicate", "replication", "block", "plot")):
        labels = columns.get_labels(column)
        names = [
            name for name in labels.names if len(name) > 2 and name.casefold() in headings.SUMMARY
        ]
        if names and len(names) < len(labels.names):
            is_summary = labels.is_in(names)[plots.rows]
            finding = make_finding(
                "summary_rows",
                row_count=len(set(plots.rows[is_summary])),
                plot_count=int(is_summary.sum()),
                column=columns.table.header[column],
                label=names[0],
            )
            plots = replace(plots.select_rows(~is_summary), findings=[*plots.findings, finding])
    return plots


def drop_unnamed_rows(plots: Plots, columns: Columns, roles: Roles) -> Plots:
    """Drop rows without a line or an environment. Raise if such a row holds a value."""
    is_unnamed = np.zeros(len(plots.rows), dtype=bool)
    for column in roles.line, *roles.environment:
        labels = columns.get_labels(column)
        is_blank = labels.is_in([""])[plots.rows]
        if column != roles.line and can_name_environments(columns, column):
            is_blank &= plots.environments.is_in([""])
        is_cell_error = labels.is_in(filter(CELL_ERROR.fullmatch, labels.names))[plots.rows]
        for row in plots.rows[is_cell_error & plots.recorded]:
            raise GxeflowError(
                f"{columns.format_location(row, column)}: {labels.by_row[row]} is a spreadsheet's "
                "error, and no name. Correct its formula, or delete the row."
            )
        for row in plots.rows[is_blank & plots.recorded]:
            raise make_blank_name_error(columns, row, column)
        is_unnamed |= is_blank
    return plots.select_rows(~is_unnamed) if is_unnamed.any() else plots


def make_blank_name_error(columns: Columns, row: np.intp, column: int) -> GxeflowError:
    return GxeflowError(
        f"{columns.format_location(row, column)}: it is empty, but the row has values. "
        "Fill it in, or delete the row."
    )
