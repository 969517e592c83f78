"""Findings on how lines are selected: entries, limits, checks, the index and its sheets."""

from collections.abc import Collection, Mapping

from gxeflow.errors import format_examples
from gxeflow.findings.number_format import format_count, format_number
from gxeflow.findings.phrases import (
    format_index,
    format_limits,
    format_subject,
    format_top_subject,
)
from gxeflow.findings.template import PhraseFormatter, build_list_templates

NOTES = {
    "lines_culled": "{subject} culled by the limits ({limits_text}).{rank_text}{checks_text}",
    "entries_defined": "Only lines with {entries_text} are ranked, besides checks and candidates. "
    "All records inform their values.",
    "chance_top_defined": "chance_top is the chance of being truly {position_text}.",
    "check_valued_by_records": "The check {name} has no genotypes, so its {trait} of {value} "
    "is from its own records, in {recorded_count} of {environments_text}.",
    "index_defined": "An index of {terms}, each in SDs of its records from the tested lines' mean. "
    "A higher index is better, and differences from checks are in its units.",
    "index_errors_are_joint": "Its SD allows for errors that the traits share.",
    "index_response": "{subject} expected to differ from the tested lines' mean by "
    "{responses_text}, in each trait's own units.",
    "selection_sheet_defined": "In the sheet selection, genomic is the value for {objective}.",
    "crosses_sheet_truncated": "The sheet {sheet} has the first {written_count:,} of {row_count:,} "
    "crosses. The CSV file has them all.",
}
WARNINGS = {
    "top_lines_retired": "{subject} had no record in {year}, the last "
    "year: {lines:examples}. To rank only that year's lines, set "
    "`ranking: {{entries: {{year: [{year}]}}}}`.",
    "limit_unchecked": "The limit on {trait} could not be checked for {lines_text}, with no record "
    "of it and next to no information from relatives. The column unchecked_{trait} marks each.",
    "limit_judged_by_prediction": "{subject} the limit on {trait} {verb} no record of it. "
    "Predictions lie nearer the mean than true values do, so a true value may be outside the "
    "limit.",
    "checks_have_no_records": "{subject} no records of {trait}, so differences from checks rest "
    "on a prediction from relatives.",
    "check_has_no_value": "The check {name} has neither genotypes nor usable records of {trait}, "
    "and so is left out of vs_checks wherever that trait counts.",
    "limits_not_applied": "The limits ({limits_text}) were NOT applied to {lines_text} "
    "not in the study, such as {first_lines:examples}: this model has only {trait}. The "
    "study's selection.npz applies them to every line.",
    "index_not_applied": "This model has only {trait}, and so leaves out the study's index of "
    "{traits_text}. The study's selection.npz has that.",
    "sheet_truncated": "The sheet {sheet} has only the first {written_count:,} of {row_count:,} "
    "rows, since a worksheet holds no more. The list's CSV file has them all; a command writes "
    "that if its --output ends in .csv.",
}
TEMPLATES = build_list_templates(NOTES, WARNINGS)


def _format_culling(
    culled_count: int,
    line_count: int,
    limits: Mapping[str, Mapping[str, object]],
    checks: Collection[str] = (),
    **_: object,
) -> dict[str, str]:
    """`checks` are those outside the limits, which `culled_count` excludes."""
    verb, rank_text = ("is", "It comes") if culled_count == 1 else ("are", "They come")
    subject = f"{culled_count:,} of {line_count:,} lines {verb}"
    rank_text = f" {rank_text} last, without a rank."
    if culled_count in (0, line_count):
        subject, rank_text = "Every line is" if culled_count else "No line is", ""
    checks_subject = format_subject("check", checks, "lies", "lie")
    return {
        "subject": subject,
        "limits_text": format_limits(limits),
        "rank_text": rank_text,
        "checks_text": f" {checks_subject} outside the limits, but checks keep their rank."
        * bool(checks),
    }


def _format_chance_top(top: int, is_certain: bool = False, **_: object) -> dict[str, str]:
    text = "this list's best line" if top == 1 else f"among this list's best {top}"
    return {
        "position_text": text + "; it is 1, since no more lines than that are ranked" * is_certain
    }


def _format_response(
    line_count: int,
    responses: Mapping[str, float],
    unfavourable_traits: Collection[str] = (),
    **_: object,
) -> dict[str, str]:
    terms = (
        f"{format_number(response, signed=True)} in {trait}"
        + " (unfavourable)" * (trait in unfavourable_traits)
        for trait, response in responses.items()
    )
    return {"subject": format_top_subject(line_count), "responses_text": ", ".join(terms)}


def _format_unchecked_lines(line_count: int, first_lines: list[str], **_: object) -> dict[str, str]:
    names = format_examples(first_lines)
    qualifier = "such as " * (line_count > len(first_lines))
    return {"lines_text": f"{line_count:,} line{'s' * (line_count > 1)} ({qualifier}{names})"}


FORMATTERS: dict[str, PhraseFormatter] = {
    "lines_culled": _format_culling,
    "entries_defined": lambda entries, **_: {
        "entries_text": " and ".join(
            f"{name} {' or '.join(values)}" for name, values in entries.items()
        )
    },
    "index_defined": lambda index, lower_is_better, **_: {
        "terms": format_index(index, lower_is_better)
    },
    "index_response": _format_response,
    "chance_top_defined": _format_chance_top,
    "check_valued_by_records": lambda value, environment_count, **_: {
        "value": format_number(value, 4),
        "environments_text": format_count(environment_count, "environment"),
    },
    "checks_have_no_records": lambda names, **_: {
        "subject": format_subject("check", names, "has", "have")
    },
    "top_lines_retired": lambda top, line_count, **_: {
        "subject": "The best line"
        if top == 1
        else f"Of the best {top} lines, {'all' if line_count == top else line_count}"
    },
    "limit_judged_by_prediction": lambda line_count, **_: {
        "subject": format_count(line_count, "line that passes", "lines that pass"),
        "verb": "has" if line_count == 1 else "have",
    },
    "selection_sheet_defined": lambda has_index, leading_trait, **_: {
        "objective": "the index" if has_index else leading_trait
    },
    "limit_unchecked": _format_unchecked_lines,
    "limits_not_applied": lambda limits, line_count, **_: {
        "limits_text": format_limits(limits),
        "lines_text": format_count(line_count, "line that was", "lines that were"),
    },
    "index_not_applied": lambda traits, **_: {"traits_text": ", ".join(traits)},
}
