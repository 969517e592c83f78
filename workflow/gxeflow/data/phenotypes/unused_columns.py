"""Asks about unused columns that explain the records, and about swapped roles."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gxeflow.config.dataset import DatasetConfig
from gxeflow.data.phenotypes.column_evidence import can_name_environments
from gxeflow.data.phenotypes.residuals import Effect, ResidualTest
from gxeflow.data.phenotypes.roles import Roles
from gxeflow.data.tables import headings
from gxeflow.data.tables.columns import Columns
from gxeflow.data.tables.structure import are_numbers, combine_codes, is_nested
from gxeflow.findings import Finding, make_finding
from gxeflow.findings.questions import Answer, ask
from gxeflow.trial import Indices

if TYPE_CHECKING:
    from gxeflow.data.phenotypes.plots import Plots

MIN_VARIETY_COUNT, MAX_SITES_PER_VARIETY = 4, 6
MAX_SHOWN_LEVELS, MAX_CODE_COUNT = 4, 2
MAX_GROUP_COUNT = 5  # a numeric maturity with more values is a trait


def check_unused_columns(
    columns: Columns, roles: Roles, plots: Plots, unused: list[int], dataset: DatasetConfig
) -> list[Finding]:
    """Ask about each `unused` column that explains the records.

    If the config sets the environment, a column that biases no line gives only a finding.
    """
    configured, table = dataset.columns, columns.table
    if roles.layout == "wide" and len(columns) == len(columns.get_labels(roles.line).names):
        return []  # with a row per line, its labels describe the lines
    design = {role: labels.select_rows(plots.rows) for role, labels in plots.design.items()}
    design.pop("family", None)
    # Without `traits`, a treatment with numeric codes would be read as a trait.
    coded_traits = (
        {} if dataset.traits or roles.layout != "long" else _find_coded_traits(columns, roles)
    )
    traits = [values for name, values in plots.values.items() if name not in coded_traits]
    test = ResidualTest(plots.lines, plots.environments, design, traits)
    candidates = [i for i in (*unused, *coded_traits.values()) if i not in roles.ignored]
    if dataset.adjust_plots is False:
        candidates = [
            i for i in candidates if not headings.has_word(table.header[i], headings.PLOT_WORDS)
        ]
    findings = []
    for effect in test.find_effects(columns, candidates, plots.rows):
        if effect.is_blocking and dataset.adjust_plots is False:
            continue
        heading, means = table.header[effect.factor.column], _describe_means(effect, roles)
        if is_nested(
            _find_entry_sets(columns, unused, plots, test.cells), effect.factor.levels.codes
        ):
            findings.append(make_finding("entry_sets_pooled", name=heading, means=means))
            continue
        if effect.is_biasing or not (configured.environment or configured.year):
            answers = _list_answers(effect, columns, roles, set(design), dataset)
            raise ask(
                "column_explains_records",
                list(answers.values()),
                source=plots.source,
                column=heading,
                means=means,
                meanings=list(answers),
            )
        findings.append(make_finding("column_averaged", name=heading, means=means))
    has_replicates = design.keys() - {"row", "column"} or set(unused).intersection(
        table.find([*headings.REPLICATE, *headings.BLOCK])
    )
    is_resolved = has_replicates or findings or configured.environment or configured.ignore
    if not (is_resolved or dataset.layout) and (unlabelled := test.find_unlabelled_effect()):
        layout = "wide" if roles.layout == "wide" else "long"
        answer = (
            {"layout": layout}
            if roles.variable is None
            else _make_environment_answer(columns, roles)
        )
        means = _describe_means(unlabelled, roles)
        raise ask("rows_differ_as_years", [answer] * bool(answer), source=plots.source, means=means)
    return findings


def _find_entry_sets(columns: Columns, unused: list[int], plots: Plots, cells: Indices) -> Indices:
    """Return each plot's code of its environment and its set of lines, which differ genetically.

    Such sets are maturity groups, and trials whose means have standard errors, and so were adjusted
    already. No line is in two sets of one environment.
    """
    words = {"maturity", "mg", *(headings.TRIAL_WORDS if plots.errors else ())}
    set_codes = (
        columns.get_labels(i).codes[plots.rows]
        for i in unused
        if headings.has_word(columns.table.header[i], words)
        if not columns.is_numeric_column(i) or len(set(columns.sample(i))) <= MAX_GROUP_COUNT
    )
    return combine_codes(plots.environments.codes, *(c for c in set_codes if is_nested(cells, c)))


def ask_if_swapped(plots: Plots, line_heading: str, environment_heading: str) -> None:
    """Ask if the lines vary more than the environments, as when sites are read as lines."""
    values = pd.Series(max(plots.values.values(), key=lambda values: np.isfinite(values).sum()))
    line_variance, environment_variance = (
        values.groupby(labels.codes).mean().var() for labels in (plots.lines, plots.environments)
    )
    counts = len(plots.lines.names), len(plots.environments.names)
    if (
        counts[1] >= MIN_VARIETY_COUNT
        and counts[0] <= MAX_SITES_PER_VARIETY * counts[1]
        and line_variance > environment_variance
    ):
        pairs = (line_heading, environment_heading), (environment_heading, line_heading)
        raise ask(
            "lines_or_environments",
            [{"columns": {"line": line, "environment": [other]}} for line, other in pairs],
            source=plots.source,
            headings=[line_heading, environment_heading],
        )


def _find_coded_traits(columns: Columns, roles: Roles) -> dict[str, int]:
    return {
        name: i
        for name, i in roles.values.items()
        if len(set(columns.sample(i))) <= MAX_CODE_COUNT
        or headings.has_word(name, headings.TIME_WORDS)
        if not headings.has_word(name, headings.TRAIT_WORDS)
    }


def _make_environment_answer(columns: Columns, roles: Roles, *extra_columns: int) -> Answer:
    names = [columns.table.header[i] for i in (*roles.environment, *extra_columns)]
    layout: Answer = {"layout": "wide"} if roles.layout == "wide" else {}
    return Answer(columns={"environment": names}) | layout if names else {}


def _list_answers(
    effect: Effect, columns: Columns, roles: Roles, design_roles: set[str], dataset: DatasetConfig
) -> dict[str, Answer]:
    """Map each interpretation of the column to its data set keys, the most likely first."""
    factor, table, configured = effect.factor, columns.table, dataset.columns
    heading, is_numeric = table.header[factor.column], are_numbers(factor.levels)
    answers: dict[str, Answer] = {}
    has_traits = any(headings.has_word(name, headings.TRAIT_WORDS) for name in factor.levels.names)
    if roles.layout == "long" and len(roles.values) == 1 and has_traits:
        (value,) = roles.values.values()
        traits: Answer = {"traits": factor.levels.names} if dataset.traits else {}
        answers["names of traits"] = {
            "columns": {"trait": heading, "value": table.header[value]}
        } | traits
    if not factor.is_season:
        if can_name_environments(columns, factor.column):
            meaning = "different environments, treatments or dates"
            answers[meaning] = _make_environment_answer(columns, roles, factor.column)
        fields = [table.header[i] for i in (*roles.design.get("field", ()), factor.column)]
        answers["fields of one environment"] = {"columns": {"field": fields}}
        for role in "block", "replicate", *["row", "column"] * (is_numeric and effect.is_blocking):
            if role not in design_roles:
                answers[f"{role}s"] = {"columns": {role: heading}}
        if effect.is_blocking and "blocks" in answers:
            answers = {"blocks": answers["blocks"]} | answers
    if are_numbers(columns.get_labels(roles.line)) and not dataset.has_genotypes:
        parts = configured.line if isinstance(configured.line, list) else [table.header[roles.line]]
        answers["part of the lines' names"] = {"columns": {"line": [heading, *parts]}}
    ignored = [*configured.ignore, heading]
    answers["only a description, to be averaged over"] = {"columns": {"ignore": ignored}}
    level = next(name for name in effect.means if name)
    if not (factor.is_season or effect.is_blocking):
        answers["parts of which you want one"] = {"keep": {heading: [level]}}
    return answers


def _describe_means(effect: Effect, roles: Roles) -> str:
    shown = list(effect.means.items())[:MAX_SHOWN_LEVELS]
    means = ", ".join(
        f"{mean:.4g} in {repr(name) if name else 'blank rows'}" for name, mean in shown
    )
    has_environments = roles.environment or roles.layout == "wide"
    return f"the means{f' in {effect.environment!r}' * bool(has_environments)} are {means}"
