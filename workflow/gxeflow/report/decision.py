"""The page's first sentences: which lines to keep and cross, and how reliable that is."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from gxeflow.errors import format_examples
from gxeflow.findings import Finding
from gxeflow.findings.number_format import format_count
from gxeflow.findings.phrases import format_sites, format_top_subject
from gxeflow.findings.rendering import render_notes_by_code
from gxeflow.findings.templates.accuracy import ACCURACY_CODES
from gxeflow.report.lists import choose_decimal_count
from gxeflow.selection.limit_findings import list_unchecked_lines
from gxeflow.selection.ranks import select_eligible_lines

MAX_NAMED_LINES = 5


def get_target_sites(findings: Iterable[Finding]) -> dict[str, float]:
    """By site, its share of a list's target for next season; empty for any other list."""
    return next((f.values["sites"] for f in findings if f.code == "list_method"), {})


def summarise_decision(
    table: pd.DataFrame,
    value_name: str,
    top_count: int,
    findings: list[Finding],
    plan: Any,
    cross_findings: Iterable[Finding] = (),
) -> Iterator[tuple[str, str]]:
    """Yield (headline, details) on the best lines, their reliability and the crosses.

    `table` is the selection, `value_name` what it is ranked by, `findings` those of its leading
    list, and `plan` the chosen crosses or None.
    """
    eligible_lines = select_eligible_lines(table)
    entries = eligible_lines["line"][eligible_lines["status"] != "check"].head(MAX_NAMED_LINES)
    if entries.empty:
        reasons = render_notes_by_code(findings, "fit_skipped", "lines_culled", "entries_defined")
        is_culled = "culled" in table and table["genomic"].notna().any()
        headline = "No line besides checks" if len(eligible_lines) else "No line"
        yield (
            f"{headline} {'is within the limits' if is_culled else 'could be ranked'}.",
            " ".join(reasons),
        )
        return
    top_lines, sites = eligible_lines.head(top_count), get_target_sites(findings)
    unchecked_notes = [
        f"Of the best, {format_examples(lines)} could not be checked against the limit on {trait}."
        for trait, lines in list_unchecked_lines(top_lines).items()
    ]
    details = [
        *[f"Values are {format_sites(sites)}."] * bool(sites),
        _describe_gain(table, top_lines, value_name, findings),
        *render_notes_by_code(findings, "index_response"),
        *render_notes_by_code(findings, "entries_defined", "lines_culled"),
        *unchecked_notes,
    ]
    noun, verb = ("line", "is") if len(entries) == 1 else ("lines", "are")
    yield f"The best {noun} for {value_name} {verb} {', '.join(entries)}.", " ".join(details)
    yield from _describe_reliability(top_lines, len(eligible_lines), findings)
    if plan is not None:
        yield _describe_plan(plan, table, cross_findings)


def _describe_gain(
    table: pd.DataFrame, top_lines: pd.DataFrame, value_name: str, findings: list[Finding]
) -> str:
    """State how far `top_lines` are from the tested lines and the checks, with the unit."""
    codes, tested_lines = {finding.code for finding in findings}, table[table["records"] > 0]
    baselines = {"the mean of the tested lines": tested_lines["genomic"].mean()}
    if "entries_defined" in codes:
        entry_values = tested_lines["genomic"][tested_lines["status"] != "check"]
        baselines = {"the mean of the tested entries": entry_values.mean()}
    check_columns = table.filter(regex="^vs_").columns
    for column in check_columns[:1]:  # from the one check, or their mean
        name = "the checks" if len(check_columns) > 1 else "the check"
        baselines[name] = (table["genomic"] - table[column]).mean()
    decimal_count = choose_decimal_count(table["genomic"])
    gains = " and ".join(
        f"{top_lines['genomic'].mean() - baseline:+z,.{decimal_count}f} from {name}"
        for name, baseline in baselines.items()
        if pd.notna(baseline)
    )
    unit = "index units" if "index_defined" in codes else f"the units of {value_name}"
    subject = format_top_subject(len(top_lines))
    return f"{subject} expected to differ by {gains}, in {unit}." if gains else ""


def _describe_reliability(
    top_lines: pd.DataFrame, eligible_count: int, findings: list[Finding]
) -> Iterator[tuple[str, str]]:
    notes = render_notes_by_code(findings, *ACCURACY_CODES, "records_may_be_noise")[:3]
    count, reliabilities = len(top_lines), top_lines["reliability"]
    if reliabilities.isna().all():
        if notes:
            yield "This model gives no uncertainty for single lines.", " ".join(notes)
        return
    reliability, sentences = reliabilities.mean(), []
    if f"{reliabilities.min():.2f}" != f"{reliabilities.max():.2f}":
        line = top_lines["line"][reliabilities.idxmin()]
        sentences.append(f"The least reliable is {line}, at {reliabilities.min():.2f}.")
    if eligible_count > count:  # otherwise every eligible line is among the best
        sentences.append(_describe_expected_hits(top_lines["chance_top"].sum(), count))
    if any(map(_has_accuracy, findings)):
        notes.append(
            "Reliability refers to true values, and uses all records. Correlations are "
            "lower, since they are with single trials' noisy records, which the model had not seen."
        )
    verdict = "well" if reliability > 0.7 else "fairly well" if reliability > 0.45 else "poorly"
    yield (
        f"{format_top_subject(count)} known {verdict}, with a {'mean ' * (count > 1)}reliability "
        f"of {reliability:.2f}.",
        " ".join([*sentences, *notes]),
    )


def _has_accuracy(finding: Finding) -> bool:
    if finding.code == "forward_accuracy":
        return any(finding.values["accuracy_by_year"].values())
    return finding.code == "list_accuracy"


def _describe_expected_hits(expected_count: float, top_count: int) -> str:
    """`expected_count` is the sum of `chance_top` over the best `top_count` lines."""
    if top_count == 1:
        return f"Its chance of being truly the best is {expected_count:.0%}."
    hit_count = round(expected_count)
    quantity = {0: "Probably none", top_count: "Probably all"}.get(hit_count, f"About {hit_count}")
    verb = "are" if hit_count > 1 else "is"
    return f"{quantity} of these {top_count} {verb} truly among the best {top_count}."


def _describe_plan(
    plan: pd.DataFrame, table: pd.DataFrame, findings: Iterable[Finding]
) -> tuple[str, str]:
    pairs = (plan["parent1"] + " × " + plan["parent2"]).head(3)
    parents = pd.concat([plan["parent1"], plan["parent2"]])
    parent_count = parents.nunique()
    culled_parents = table["line"][table["line"].isin(parents) & (table.get("culled", "") != "")]
    culled_note = (
        f" Outside the limits: {format_examples(culled_parents)}." if len(culled_parents) else ""
    )
    size_notes = render_notes_by_code(findings, "crosses_fewer_than_requested") or [
        f"The plan has {format_count(len(plan), 'cross', 'crosses')} of {parent_count} parents."
    ]
    subject = "only cross is" if len(plan) == 1 else "best crosses are"
    return f"The plan's {subject} {', '.join(pairs)}.", size_notes[0] + culled_note
