"""Reads each layout: long (a row per plot), wide (a column per environment), or by observation."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.names import get_trait_setting
from gxeflow.data.phenotypes.plots import DEFAULT_ENVIRONMENT, Plots
from gxeflow.data.phenotypes.roles import WIDE_TRAIT, Roles
from gxeflow.data.phenotypes.standard_errors import find_error_column, read_standard_errors
from gxeflow.data.phenotypes.trait_names import match_trait, merge_trait_spellings
from gxeflow.data.phenotypes.trait_values import parse_trait_values
from gxeflow.data.phenotypes.unusable_rows import make_blank_name_error
from gxeflow.data.tables.columns import Columns, Labels
from gxeflow.data.tables.numbers import is_missing
from gxeflow.data.tables.text import normalise_heading
from gxeflow.errors import GxeflowError, suggest_choice
from gxeflow.findings import Finding, make_finding
from gxeflow.trial import Array


def _get_missing_codes(dataset: DatasetConfig, trait: str) -> list[Any]:
    return get_trait_setting(dataset.missing, trait) or []


def make_plots(
    columns: Columns, roles: Roles, values: dict[str, Array], errors: dict[str, Array]
) -> Plots:
    """Make one plot per row of `columns`."""
    default_labels = Labels(np.zeros(len(columns), dtype=np.intp), [DEFAULT_ENVIRONMENT])
    environments = columns.join_labels(roles.environment) if roles.environment else default_labels
    lines, rows = columns.get_labels(roles.line), np.arange(len(columns))
    return Plots(columns.table.source, lines, environments, rows, values, errors, [])


def _flag_assumed_traits(variables: dict[str, str]) -> list[Finding]:
    """Report each trait that was matched to a variable with a longer name."""
    return [
        make_finding("trait_assumed", name, name=name, variable=variable)
        for name, variable in variables.items()
        if not any(
            normalise_heading(name) == normalise_heading(part)
            for part in (variable, *re.split(r"\|| - ", variable))
        )
    ]


def read_long(columns: Columns, roles: Roles, dataset: DatasetConfig) -> tuple[Plots, list[int]]:
    table, is_only_trait = columns.table, len(roles.values) == 1
    values = {t: parse_trait_values(columns, [i], dataset, t)[0] for t, i in roles.values.items()}
    error_columns = {
        t: i
        for t in values
        if (i := find_error_column(table, t, dataset, is_only_trait)) is not None
    }
    errors = {
        trait: read_standard_errors(columns, i, values[trait]) for trait, i in error_columns.items()
    }
    findings = _flag_assumed_traits({trait: table.header[i] for trait, i in roles.values.items()})
    blanks = {
        t: columns.find_blanks(i) for t, i in roles.values.items() if _get_missing_codes(dataset, t)
    }
    plots = replace(make_plots(columns, roles, values, errors), findings=findings, blanks=blanks)
    return plots, [*error_columns.values()]


def read_observations(
    columns: Columns, roles: Roles, dataset: DatasetConfig
) -> tuple[Plots, list[int]]:
    assert roles.variable is not None
    table, variables = columns.table, merge_trait_spellings(columns.get_labels(roles.variable))
    ((heading, column),) = roles.values.items()
    for row in np.flatnonzero(variables.is_in([""])):
        if not is_missing(columns.cells[row, column]):
            raise make_blank_name_error(columns, row, roles.variable)
    names = [name for name in variables.names if name]
    variable_by_trait = {} if dataset.traits else dict(zip(names, names, strict=True))
    for trait in dataset.traits:
        variable_by_trait[trait] = match_trait(trait, names, table.source) or ""
        if not variable_by_trait[trait]:
            raise GxeflowError(
                f"{table.source}: the column {table.header[roles.variable]!r} has no trait "
                f"{trait!r}. {suggest_choice(trait, names)} Name the traits under `traits`."
            )
    values, errors, error_columns = {}, {}, set()
    for trait, variable in variable_by_trait.items():
        mask, codes = variables.is_in([variable]), _get_missing_codes(dataset, trait)
        trait_rows = columns.select_rows(mask)
        if dataset.traits or (
            trait_rows.sample(column) and trait_rows.is_numeric_column(column, codes)
        ):
            values[trait], errors[trait] = np.full((2, len(columns)), np.nan)
            values[trait][mask] = parse_trait_values(trait_rows, [column], dataset, trait)[0]
            error_key = trait if trait in dataset.columns.se else heading
            if (i := find_error_column(table, error_key, dataset, is_only_trait=True)) is None:
                del errors[trait]
            else:
                errors[trait][mask] = read_standard_errors(trait_rows, i, values[trait][mask])
                error_columns.add(i)
    if not values:
        raise GxeflowError(f"{table.source}: no trait has numbers in the column {heading!r}.")
    return replace(
        make_plots(columns, roles, values, errors),
        findings=_flag_assumed_traits(variable_by_trait),
    ), [*error_columns]


def read_wide(columns: Columns, roles: Roles, dataset: DatasetConfig) -> tuple[Plots, list[int]]:
    table, (trait,) = columns.table, dataset.traits or [WIDE_TRAIT]
    values = parse_trait_values(columns, list(roles.values.values()), dataset, trait)
    error_columns = [
        i for name in roles.values if (i := find_error_column(table, name, dataset)) is not None
    ]
    if error_columns and len(error_columns) < len(values):
        raise GxeflowError(
            f"{table.source}: only some environments have standard errors. Give all or none."
        )
    standard_errors = [
        read_standard_errors(columns, i, column_values)
        for i, column_values in zip(error_columns, values, strict=False)
    ]
    rows = np.tile(np.arange(len(columns)), len(values))
    environments = Labels(np.repeat(np.arange(len(values)), len(columns)), list(roles.values))
    if roles.environment:  # e.g. a year column, with one value column per site
        suffixes = columns.join_labels(roles.environment).by_row[rows]
        environments = Labels.from_cells(environments.by_row + " " + suffixes)
    lines, errors = (
        columns.get_labels(roles.line).select_rows(rows),
        {trait: np.ravel(standard_errors)},
    )
    values_by_trait = {trait: values.ravel()}
    return Plots(
        table.source,
        lines,
        environments,
        rows,
        values_by_trait,
        errors if error_columns else {},
        [],
    ), error_columns
