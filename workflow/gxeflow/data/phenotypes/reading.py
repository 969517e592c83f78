"""Reads one table of phenotypes into `Plots`, with its design, factors and findings."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from gxeflow.config.dataset import DatasetConfig
from gxeflow.data.phenotypes.column_evidence import REMEDY, get_line_heading
from gxeflow.data.phenotypes.design import fill_labels_down, select_usable_design
from gxeflow.data.phenotypes.factor_levels import apply_level_aliases
from gxeflow.data.phenotypes.factors import Factors, read_factors
from gxeflow.data.phenotypes.layouts import make_plots, read_long, read_observations, read_wide
from gxeflow.data.phenotypes.line_labels import (
    find_check_rows,
    list_label_columns,
    read_record_labels,
)
from gxeflow.data.phenotypes.parentage import get_parent_columns
from gxeflow.data.phenotypes.plots import FILLER, Plots, select_environments
from gxeflow.data.phenotypes.roles import Roles, find_roles
from gxeflow.data.phenotypes.unusable_rows import drop_summary_rows, drop_unnamed_rows
from gxeflow.data.phenotypes.unused_columns import ask_if_swapped, check_unused_columns
from gxeflow.data.spellings import Aliases, check_environments, rename_environments, rename_lines
from gxeflow.data.tables import headings
from gxeflow.data.tables.columns import Columns, Labels
from gxeflow.data.tables.text import Table
from gxeflow.errors import GxeflowError, format_examples
from gxeflow.findings import make_finding
from gxeflow.findings.questions import Answer


def join_line_columns(columns: Columns, dataset: DatasetConfig) -> Columns:
    """Add the column of lines' names, if `columns: {line: }` lists its parts."""
    parts = dataset.columns.line
    if not isinstance(parts, list) or len(parts) < 2:
        return columns
    indices = [columns.table.column(name, REMEDY) for name in parts]
    return columns.append_column(get_line_heading(dataset), columns.join_labels(indices).by_row)


def read_phenotypes(
    columns: Columns,
    dataset: DatasetConfig,
    genotyped: Collection[str] = (),
    aliases: Aliases | None = None,
) -> Plots:
    """Read the plots. Without `genotyped`, only headings and structure identify the line column."""
    aliases, table = aliases or Aliases(), columns.table
    if not len(columns):
        raise GxeflowError(f"{table.source}: it has a header, but no rows.")
    roles = find_roles(columns, dataset, {*genotyped, *aliases.names})
    line = roles.line
    read_layout = {"long": read_long, "wide": read_wide, "observations": read_observations}[
        roles.layout
    ]
    plots, error_columns = read_layout(columns, roles, dataset)
    plots = drop_unnamed_rows(drop_summary_rows(plots, columns), columns, roles)
    environments, environment_findings = rename_environments(
        plots.environments, plots.lines, aliases
    )
    lines, line_findings = rename_lines(plots.lines, genotyped, aliases)
    plots = replace(plots, lines=lines, environments=environments)
    is_selected = roles.layout == "wide" and not roles.environment  # by its columns
    plots = select_environments(plots, [] if is_selected else dataset.environments, aliases)
    is_recorded = plots.recorded
    check_environments(
        plots.environments.select_rows(is_recorded),
        plots.lines.codes[is_recorded],
        aliases,
        table.source,
    )
    columns_by_role = {
        "line": [line],
        "parents": get_parent_columns(columns, dataset),
        "environment": roles.environment,
        "trait": [] if roles.variable is None else [roles.variable],
        {"long": "traits", "wide": "environments"}.get(
            roles.layout, "value"
        ): roles.values.values(),
        "standard errors": error_columns,
    }
    unused = [i for i, name in enumerate(table.header) if name]
    unused = sorted(set(unused).difference(*columns_by_role.values()))
    reference_plots = plots.select_rows(
        ~np.isnan(max(plots.values.values(), key=lambda v: np.isfinite(v).sum()))
    )
    design_candidates = [i for i in unused if i not in roles.ignored]
    labels = (reference_plots.lines, reference_plots.environments, reference_plots.rows)
    is_wide = roles.layout == "wide"
    design = select_usable_design(
        columns, roles.design, dataset, design_candidates, labels, is_wide
    )
    design = design if plots.values.keys() - plots.errors.keys() else {}
    plots = replace(plots, design=_read_design_labels(columns, roles, design))
    unused = sorted(set(unused).difference(*design.values()))
    findings = [*roles.findings, *plots.findings, *environment_findings, *line_findings]
    if roles.is_symmetric:
        ask_if_swapped(plots, table.header[line], table.header[roles.environment[0]])
    findings += check_unused_columns(columns, roles, plots, unused, dataset)
    label_columns = list_label_columns(columns, {*unused, *design.get("field", ())})
    factors = _read_plot_factors(columns, roles, plots, label_columns, dataset)
    factor_columns = {
        factor: [i]
        for f in factors.values()
        for factor, i in f.column_indices.items()
        if i in unused
    }
    unused = sorted(set(unused).difference(*factor_columns.values()))
    columns_by_role |= factor_columns | design | {"not used": unused}
    role_descriptions = [
        f"{role}: {format_examples(table.header[i] for i in indices)}"
        for role, indices in columns_by_role.items()
        if indices
    ]
    file_finding = make_finding(
        "file_read",
        name=table.source,
        description="; ".join([table.form, roles.layout, *role_descriptions]),
        keys=_list_role_keys(table, roles, design, list(plots.values)),
    )
    return replace(
        plots,
        findings=[file_finding, *findings],
        fillers=_find_fillers(columns, plots, design_candidates),
        factors=apply_level_aliases(factors, aliases, plots.lines.names),
        record_labels=read_record_labels(columns, label_columns),
        is_check=find_check_rows(columns),
    )


def _read_plot_factors(
    columns: Columns, roles: Roles, plots: Plots, label_columns: list[int], dataset: DatasetConfig
) -> dict[str, Factors]:
    plots = plots.select_rows(plots.recorded)
    environments, prefixes = plots.environments, None
    if roles.layout == "wide":
        suffixes = make_plots(columns, roles, {}, {}).environments.by_row[plots.rows]
        pairs = zip(environments.by_row, suffixes, strict=True)
        prefixes = Labels.from_cells([name.removesuffix(f" {suffix}") for name, suffix in pairs])
    return read_factors(
        columns,
        dataset.columns,
        roles.environment,
        label_columns,
        environments,
        plots.rows,
        prefixes,
    )


def _list_role_keys(
    table: Table, roles: Roles, design: dict[str, list[int]], traits: list[str]
) -> Answer:
    """Return the data set keys that would configure each role as it was inferred."""
    role_indices = {"line": [roles.line], "environment": roles.environment} | design
    if roles.variable is not None:
        role_indices |= {"trait": [roles.variable], "value": list(roles.values.values())}
    names = {role: [table.header[i] for i in indices] for role, indices in role_indices.items()}
    columns = {
        role: role_headings if role in ("environment", "field") else role_headings[0]
        for role, role_headings in names.items()
        if role_headings and all(role_headings)
    }
    wide_keys: Answer = {"layout": "wide", "environments": list(roles.values)}
    keys: Answer = {"traits": traits, "columns": columns}
    return keys | wide_keys if roles.layout == "wide" and not roles.environment else keys


def _find_fillers(columns: Columns, plots: Plots, unused: list[int]) -> frozenset[str]:
    """Find the lines that an `unused` column marks as filler or border in all of their plots."""
    is_filler = np.zeros(len(plots.rows), dtype=bool)
    for column in (i for i in unused if not headings.is_variable(columns.table.header[i])):
        if not columns.is_numeric_column(column):
            labels = columns.get_labels(column)
            is_filler |= labels.is_in(filter(FILLER.fullmatch, labels.names))[plots.rows]
    return frozenset(plots.lines.select_rows(is_filler).names) - set(
        plots.lines.select_rows(~is_filler).names
    )


def _read_design_labels(
    columns: Columns, roles: Roles, design: dict[str, list[int]]
) -> dict[str, Labels]:
    """Return the labels by design role, plus `family`, since families are often sown together."""
    environments, table = make_plots(columns, roles, {}, {}).environments, columns.table
    labels = {
        role: fill_labels_down(columns.join_labels(indices), environments)
        for role, indices in design.items()
    }
    family_columns = [i for name in headings.FAMILY for i in table.find([name]) if design]
    return labels | ({"family": columns.get_labels(family_columns[0])} if family_columns else {})
