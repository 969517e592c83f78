"""Determines the role of each column of a table of phenotypes.

Roles set in the config take precedence. The others are inferred:

observation  A column of traits' names and one of values, identified by their headings.
line, environment  The assignment with clearly the best score; see `assignment`.
layout       Long if there is an environment column or a trait's column; otherwise wide.
design       Replicates, blocks, rows, columns and fields, by their headings; see `design`.
values       Long: the requested traits, or all other numeric columns. Wide: the numeric
             columns, except those that `computed` detects; `one_trait` validates the rest.
the others   Not used. `unused_columns` asks about any that explains the records.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

import numpy as np

from gxeflow.config.dataset import DatasetConfig
from gxeflow.config.names import get_trait_setting
from gxeflow.data.phenotypes.assignment import AssignmentSearch
from gxeflow.data.phenotypes.column_evidence import REMEDY
from gxeflow.data.phenotypes.computed import find_derived_columns, is_counter_or_rank
from gxeflow.data.phenotypes.design import (
    DesignColumns,
    are_fields,
    find_design_by_headings,
    get_configured_design,
)
from gxeflow.data.phenotypes.factor_columns import get_configured_factors
from gxeflow.data.phenotypes.one_trait import find_evidence_of_traits
from gxeflow.data.phenotypes.standard_errors import is_error_heading
from gxeflow.data.phenotypes.trait_names import match_trait, merge_trait_spellings
from gxeflow.data.phenotypes.trait_values import parse_trait_values
from gxeflow.data.tables import headings
from gxeflow.data.tables.columns import Columns
from gxeflow.data.tables.text import Table, normalise_heading
from gxeflow.errors import GxeflowError, format_examples, suggest_choice
from gxeflow.findings import Finding, make_finding
from gxeflow.findings.questions import ask

WIDE_TRAIT = "yield"
MAX_OFFERED_TRAITS = 10


@dataclass(frozen=True)
class Roles:
    layout: str  # long, wide or observations
    line: int
    environment: list[int]
    values: dict[str, int]  # by trait, or by environment if wide; for observations, one column
    variable: int | None = None  # for observations, the column of traits' names
    ignored: set[int] = field(default_factory=set)  # columns irrelevant to environments
    findings: list[Finding] = field(default_factory=list)
    design: DesignColumns = field(default_factory=dict)
    is_symmetric: bool = False  # only level counts distinguish lines from environments


def guess_line_column(columns: Columns, dataset: DatasetConfig) -> int:
    """Return the most likely line column, for use before the genotypes are read."""
    return _start_search(columns, dataset, ()).rank_assignments()[0].line


def _start_search(
    columns: Columns, dataset: DatasetConfig, genotyped: Collection[str]
) -> AssignmentSearch:
    table, (variable, value) = columns.table, find_observation_columns(columns, dataset)
    excluded = _find_ignored_columns(table, dataset, variable is not None)
    excluded |= {i for i in (variable, value) if i is not None}
    excluded = excluded.union(
        table.find(dataset.traits), *get_configured_design(table, dataset).values()
    )
    return AssignmentSearch(columns, dataset, genotyped, excluded, variable)


def find_roles(columns: Columns, dataset: DatasetConfig, genotyped: Collection[str]) -> Roles:
    """Assign the roles. `genotyped` has every name and alias of the genotyped lines."""
    table, layout = columns.table, dataset.layout
    search = _start_search(columns, dataset, genotyped)
    line, environment, _, is_inferred, _ = search.choose_assignment()
    variable, value = find_observation_columns(columns, dataset)
    ignored = _find_ignored_columns(table, dataset, has_observations=variable is not None)
    assigned = {line, *search.excluded}
    design_columns = set().union(*get_configured_design(table, dataset).values())
    findings = [
        make_finding("environment_column_assumed", name=table.header[i])
        for i in environment
        if is_inferred
    ]
    design = find_design_by_headings(table, dataset, assigned | set(environment))
    ignored |= design_columns
    has_environment_keys = dataset.environments or dataset.units or dataset.columns.environment
    if (
        not (has_environment_keys or search.factors)
        and dataset.adjust_plots is not False
        and are_fields(columns, line, environment, design)
    ):
        design, environment = {"field": environment} | design, []
    if value is not None:
        role_fields = line, environment, {table.header[value]: value}, variable
        return Roles("observations", *role_fields, ignored, findings, design)

    numeric_columns = _find_numeric_columns(
        columns, dataset, {line, *environment, *ignored}.union(*design.values())
    )
    if layout is None:
        requested_traits = dataset.traits or [WIDE_TRAIT]
        is_long = bool(environment or table.header[0] == "<Trait>" or table.find(requested_traits))
        is_long = is_long or any(map(headings.is_variable, table.header))
        layout = "long" if is_long or (not dataset.traits and len(numeric_columns) == 1) else "wide"
    if layout == "long":
        fields = table.find(headings.FIELD) if design else []
        values = _find_trait_columns(
            columns, dataset, [i for i in numeric_columns if i not in fields]
        )
    else:
        # Restricting to genotyped lines excludes a trailing row of means.
        is_matched = columns.get_labels(line).is_in(genotyped)
        row_mask = is_matched | (is_matched.mean() < 0.5)
        values, exclusion_findings = _find_environment_columns(
            columns, dataset, line, numeric_columns, row_mask
        )
        findings += exclusion_findings
    is_symmetric = is_inferred and search.lacks_evidence(line, environment)
    return Roles(layout, line, environment, values, None, ignored, findings, design, is_symmetric)


def find_observation_columns(
    columns: Columns, dataset: DatasetConfig
) -> tuple[int | None, int | None]:
    """Return the columns of trait names and of values, or (None, None) for other layouts."""
    table, configured = columns.table, dataset.columns
    if configured.trait or configured.value:
        remedy = "Name both `trait` and `value` under `columns`."
        return (
            table.find_first_column(
                [configured.trait] if configured.trait else headings.VARIABLE, remedy
            ),
            table.find_first_column(
                [configured.value] if configured.value else headings.VALUE, remedy
            ),
        )
    if not (table.find(headings.VARIABLE) and table.find(headings.VALUE)) or dataset.layout:
        return None, None
    variable, value = (
        table.find_first_column(names, "") for names in (headings.VARIABLE, headings.VALUE)
    )
    if value in table.find(dataset.traits):
        # The value column is requested as one trait, so `unused_columns` tests the names.
        return None, None
    return variable, value


def list_candidate_traits(columns: Columns, dataset: DatasetConfig) -> list[str]:
    """List the table's variable names or numeric headings that may be traits."""
    variable = find_observation_columns(columns, dataset)[0]
    if variable is not None:
        return list(filter(None, merge_trait_spellings(columns.get_labels(variable)).names))
    table = columns.table
    assigned = _find_ignored_columns(table, dataset, False).union(
        *find_design_by_headings(table, dataset, set()).values()
    )
    return [table.header[i] for i in _find_numeric_columns(columns, dataset, assigned)]


def _find_ignored_columns(table: Table, dataset: DatasetConfig, has_observations: bool) -> set[int]:
    ignored = {table.column(name, REMEDY) for name in dataset.columns.ignore}
    ignored |= set(table.find(dataset.columns.parents))
    if isinstance(parts := dataset.columns.line, list) and len(parts) > 1:
        ignored |= set(table.find(parts))
    folded = list(map(normalise_heading, table.header))
    if has_observations and "timestamp" in folded and "person" in folded:
        # Field Book's metadata columns follow the value. Its `location` is the GPS position.
        ignored |= set(range(folded.index("timestamp"), len(folded)))
    ignored |= {i for i, name in enumerate(folded) if name.startswith("plantedseedlot")}
    return ignored | {i for i, name in enumerate(table.header) if is_error_heading(name)}


def _find_numeric_columns(
    columns: Columns, dataset: DatasetConfig, assigned: set[int]
) -> list[int]:
    """Find the mostly numeric columns outside `assigned` whose headings are not plot metadata."""
    table = columns.table
    metadata_headings = (
        *headings.DESIGN,
        *headings.PEDIGREE[:-1],
        *headings.LINE,
        *headings.ENVIRONMENT_FACTOR,
    )
    skipped = assigned | set(
        table.find([*metadata_headings, *headings.METADATA, *headings.PARENT_WORDS])
    )
    skipped |= {
        i for i, name in enumerate(table.header) if normalise_heading(name).endswith("dbid")
    }
    skipped |= {
        i
        for i, name in enumerate(table.header)
        if headings.has_word(name, ("check", "checks", "id", "unit"))
    }
    skipped |= {i for row in table.preamble for i, kind in enumerate(row) if kind == "covariate"}
    variables = [i for i, name in enumerate(table.header) if headings.is_variable(name)]
    return [
        i
        for i in variables or range(len(table.header))
        if table.header[i] and i not in skipped
        if columns.is_numeric_column(i, get_trait_setting(dataset.missing, table.header[i]) or ())
    ]


def _find_trait_columns(
    columns: Columns, dataset: DatasetConfig, numeric_columns: list[int]
) -> dict[str, int]:
    table = columns.table
    remedy = (
        "Name the trait's column under `traits`; for a column per environment, add `layout: wide`."
    )
    variables = [name for name in table.header if headings.is_variable(name)]
    names = dataset.traits or [table.header[i] for i in numeric_columns if columns.sample(i)]
    if not names:
        raise GxeflowError(f"{table.source}: no column holds a trait's numbers. {remedy}")
    available = [table.header[i] for i in numeric_columns if columns.sample(i)]
    for name in names:
        if available and not (table.find([name]) or match_trait(name, variables, table.source)):
            others = [other for other in names if other != name]
            closest_names = (
                get_close_matches(name, available, n=1) or available[:MAX_OFFERED_TRAITS]
            )
            raise ask(
                "trait_column_absent",
                [{"traits": list(dict.fromkeys([*others, *closest_names]))}],
                source=table.source,
                name=name,
                suggestion=suggest_choice(name, available),
            )
    return {
        name: table.column(
            name if table.find([name]) else match_trait(name, variables, table.source) or name,
            remedy,
        )
        for name in names
    }


def _find_environment_columns(
    columns: Columns, dataset: DatasetConfig, line: int, numeric_columns: list[int], row_mask: Any
) -> tuple[dict[str, int], list[Finding]]:
    """Return a wide table's column per environment, and findings for the excluded columns.

    Only the rows in `row_mask` are used to detect derived columns and mixed traits.
    """
    table, (trait, *others) = columns.table, dataset.traits or [WIDE_TRAIT]
    if others:
        raise GxeflowError(
            f"{table.source} has no environment column and none called {trait!r}, so it reads as "
            f"wide and holds one trait, but `traits` lists {len(others) + 1}. Its columns are "
            f"{format_examples(filter(None, table.header), 15)}. Correct `traits`, or set "
            "`columns: {environment: NAME}`."
        )
    lines = [name for name in columns.get_labels(line).by_row if name]
    if not dataset.layout and len(set(lines)) < len(lines) and not table.find(headings.DESIGN):
        repeated_line = next(name for i, name in enumerate(lines) if name in lines[:i])
        traits = [table.header[i] for i in numeric_columns if columns.sample(i)][
            :MAX_OFFERED_TRAITS
        ]
        answers: list[Any] = [{"traits": traits, "layout": "long"}, {"layout": "wide"}]
        raise ask(
            "lines_repeat_in_wide_table",
            answers,
            source=table.source,
            line=repeated_line,
            name=trait,
        )
    has_name_columns = dataset.columns.environment or get_configured_factors(table, dataset.columns)
    if dataset.environments and not has_name_columns:
        indices = [table.column(name, "Correct `environments`.") for name in dataset.environments]
        return {table.header[i]: i for i in indices}, []

    reasons = dict.fromkeys(
        set(table.find(headings.SUMMARY)) & set(numeric_columns), "headed as a summary"
    )
    numeric_columns = [
        table.column(table.header[i], "") for i in numeric_columns if i not in reasons
    ]
    values = parse_trait_values(columns, numeric_columns, dataset, trait)
    reasons |= {
        i: "it counts or ranks rows"
        for i, v in zip(numeric_columns, values, strict=True)
        if is_counter_or_rank(v)
    }
    remaining = [k for k, i in enumerate(numeric_columns) if i not in reasons]
    numeric_columns, values = (
        [numeric_columns[k] for k in remaining],
        values[remaining][:, row_mask],
    )
    reasons |= {numeric_columns[k]: reason for k, reason in find_derived_columns(values).items()}
    is_retained = np.array([i not in reasons for i in numeric_columns], dtype=bool)
    environment_columns = {table.header[i]: i for i in numeric_columns if i not in reasons}
    if not environment_columns:
        raise GxeflowError(f"{table.source}: no column holds records. Check its separator.")
    if not dataset.layout and (
        evidence := find_evidence_of_traits(list(environment_columns), values[is_retained], trait)
    ):
        sites = [name for name in environment_columns if name not in evidence.columns]
        likely_traits = evidence.columns if len(sites) > 1 else list(environment_columns)
        answers = [{"traits": likely_traits[:MAX_OFFERED_TRAITS]}, {"layout": "wide"}]
        raise ask(
            "columns_may_be_traits",
            answers + [{"environments": sites}] * (len(sites) > 1),
            source=table.source,
            columns=list(environment_columns),
            name=trait,
            evidence=evidence.description,
            meanings=["traits", "environments", "only in part environments"],
        )
    return environment_columns, [
        make_finding("column_is_no_environment", name=table.header[i], evidence=reason)
        for i, reason in sorted(reasons.items())
    ]
