"""The fields that `selection_section.html` reads."""

from dataclasses import dataclass

import pandas as pd

from gxeflow.findings.rendering import render_list_notes, render_notes_by_code
from gxeflow.findings.templates import LIST_WARNING_CODES
from gxeflow.findings.templates.accuracy import ACCURACY_CODES
from gxeflow.report.cells import drop_empty_columns
from gxeflow.report.decision import get_target_sites, summarise_decision
from gxeflow.report.list_data import encode_list_data
from gxeflow.report.lists import format_shortlist
from gxeflow.report.methods import describe_criteria
from gxeflow.selection.selection_result import SelectionResult
from gxeflow.trial import Trial


@dataclass(frozen=True)
class SelectionView:
    """The page's content for a data set's rankings and crosses."""

    name: str
    shortlist: pd.DataFrame
    line_count: int
    top_count: int
    has_unchecked_lines: bool
    data: str  # for the script
    directory: str  # of the workbook, as a prefix of its path
    notes: list[str]
    warnings: list[str]
    definition: str  # the methods' sentences on the index, limits and checks
    response: pd.DataFrame | None  # None without an index
    plan: pd.DataFrame | None  # None without crosses
    crosses_path: str
    cross_notes: list[str]
    sites: dict[str, float]  # their shares of the target; empty unless it is next season
    decision: list[tuple[str, str]]  # headlines and details


def build_selection_view(
    result: SelectionResult, trial: Trial, directory: str, crosses_path: str
) -> SelectionView:
    """`result` was computed from `trial`. The paths are those of the page's attachments."""
    settings, findings, table = result.config.ranking, result.list_findings, result.selection
    leading_trait, plan = result.config.leading_trait, result.crosses
    plan = None if plan is None else plan[plan["chosen"]].drop(columns="chosen")
    # An index has an accuracy and a target per trait. The decision quotes the leading trait's.
    leading_findings = findings
    for codes in ACCURACY_CODES, ["list_method"]:
        matches = [finding for finding in findings if finding.code in codes]
        matches.sort(key=lambda finding: finding.trait != leading_trait)
        leading_findings = [finding for finding in leading_findings if finding not in matches[1:]]
    value_name = "the index" if settings.index else leading_trait
    decision = summarise_decision(
        table, value_name, settings.top, leading_findings, plan, result.cross_findings
    )
    return SelectionView(
        name=trial.name,
        shortlist=format_shortlist(table, "index" if settings.index else leading_trait),
        line_count=len(table),
        top_count=settings.top,
        has_unchecked_lines=any(finding.code == "limit_unchecked" for finding in findings),
        data=encode_list_data(result, trial),
        directory=directory,
        notes=render_list_notes(f for f in findings if f.severity != "warning"),
        warnings=render_notes_by_code(findings, *LIST_WARNING_CODES),
        definition=describe_criteria(trial.name, leading_trait, settings),
        response=_mark_unfavourable_responses(result),
        plan=None if plan is None else drop_empty_columns(plan),
        crosses_path=crosses_path,
        cross_notes=render_list_notes(result.cross_findings),
        sites=get_target_sites(leading_findings),
        decision=list(decision),
    )


def _mark_unfavourable_responses(result: SelectionResult) -> pd.DataFrame | None:
    if (table := result.response) is None:
        return None
    settings = result.config.ranking
    is_lower = table["trait"].isin(settings.lower_is_better)
    has_direction = is_lower | (table["trait"].map(settings.index) > 0)
    is_unfavourable = has_direction & (table["response"].mask(is_lower, -table["response"]) < 0)
    flags = is_unfavourable.map({True: "unfavourable", False: ""})
    return drop_empty_columns(table.assign(flags=flags))
