"""Findings that describe a table of crosses and its plan."""

from collections.abc import Mapping

from gxeflow.errors import format_examples
from gxeflow.findings.number_format import format_number
from gxeflow.findings.phrases import format_index, format_limits, format_subject
from gxeflow.findings.template import PhraseFormatter, build_list_templates

PROGENY_TITLES = {"dh": "doubled haploids", "inbred": "inbred lines", "f2": "F2 plants"}

NOTES = {
    "parents_are_ungenotyped": "{subject} no markers, so {pronoun} crosses "
    "have a mean but no sd.{usefulness_text}",
    "ungenotyped_lines_not_crossed": "The model {model} needs genotypes, so lines without them "
    "were not considered as parents. gblup, gk and ak consider them too.",
    "crosses_defined": "Crosses of {parent_count:,} parents for {objective}, from additive "
    "effects. Only those are passed on, so a cross's mean can be less extreme than its parents' "
    "listed values.{parents_text}{usefulness_text}",
    "crossing_plan_constraints": "The plan is the best {crosses_text} with no parent used more "
    "than {uses_text}, and a mean kinship of at most {max_kinship:z.3f}.",
    "crossing_plan_solved": "The search for the plan finished, with an optimality gap of 0.",
    "crossing_plan_shortlisted": "Only the most promising {shortlist_count:,} of the "
    "{pair_count:,} pairs were searched.",
    "crosses_fewer_than_requested": "The plan has only {cross_count} of the {requested_count} "
    "crosses requested, since {parent_count} parents give no more.",
    "parents_are_polyploid": "The parents are polyploid, so only their progeny's mean is given.",
    "crosses_need_map": "{text}",
    "crosses_use_map": "{text}",
    "parents_are_heterozygous": "{subject} crosses have a mean, but no spread, since the calls "
    "are not phased.",
    "parents_outside_limits": "Of the parents that you named, {parents:examples} {verb} outside "
    "the limits.",
    "parents_are_checks": "{subject} among the plan's parents. To cross other lines only, name "
    "them under `crosses: {{parents:}}`, or tick them in the report.",
    "parents_unchecked": "{subject} no information on {trait}, and may lie outside its limit.",
}
WARNINGS = {
    "crossing_plan_timed_out": "The search for the crossing plan was stopped after {seconds} s, "
    "with an optimality gap of {gap}: the best plan's mean may be better by that much, and "
    "another run may choose other crosses.",
}
TEMPLATES = build_list_templates(NOTES, WARNINGS)


def _format_crosses(
    index: Mapping[str, float],
    leading_trait: str,
    eligible_count: int | None,
    limits: Mapping[str, Mapping[str, float]],
    has_usefulness: bool,
    selected: float,
    progeny: str,
    parent_count: int,
    **_: object,
) -> dict[str, str]:
    phrases = {"objective": f"the index of {format_index(index)}" if index else leading_trait}
    phrases |= {"parents_text": "", "usefulness_text": ""}
    if eligible_count is not None:
        lines = (
            "all the" if parent_count == eligible_count else f"the best of the {eligible_count:,}"
        )
        phrases["parents_text"] = (
            f" They are {lines} lines within the limits ({format_limits(limits)})."
        )
    if has_usefulness:
        phrases["usefulness_text"] = (
            f" Usefulness is the mean of the best {100 * selected:.3g}% of a cross's "
            f"{PROGENY_TITLES[progeny]}."
        )
    return phrases


FORMATTERS: dict[str, PhraseFormatter] = {
    "crossing_plan_constraints": lambda cross_count, max_uses, **_: {
        "crosses_text": "cross" if cross_count == 1 else f"set of {cross_count} crosses",
        "uses_text": "once" if max_uses == 1 else f"{max_uses} times",
    },
    "crossing_plan_timed_out": lambda gap, **_: {"gap": format_number(gap, 2)},
    "parents_outside_limits": lambda parents, **_: {"verb": "lies" if len(parents) == 1 else "lie"},
    "parents_are_checks": lambda parents, **_: {
        "subject": format_subject("check", parents, "is", "are")
    },
    "parents_unchecked": lambda parents, **_: {
        "subject": format_subject("parent", parents, "has", "have")
    },
    "crosses_defined": _format_crosses,
    "parents_are_ungenotyped": lambda parents, has_usefulness=False, **_: {
        "subject": format_subject("parent", parents, "has", "have"),
        "pronoun": "its" if len(parents) == 1 else "their",
        "usefulness_text": " Their usefulness takes the sd of genotyped crosses, scaled to the "
        "parents' expected genetic distance." * has_usefulness,
    },
    "parents_are_heterozygous": lambda parents, **_: {
        "subject": f"The parent {format_examples(parents)} is not inbred. Its"
        if len(parents) == 1
        else f"{len(parents):,} parents are not inbred: {format_examples(parents, 3)}. Their"
    },
}
