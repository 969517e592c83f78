"""Findings that describe a list's values: their model, target and inputs."""

from collections.abc import Mapping

from gxeflow.errors import format_examples
from gxeflow.findings.number_format import format_number
from gxeflow.findings.phrases import format_sites, format_subject
from gxeflow.findings.template import PhraseFormatter, build_list_templates

INPUT_TITLES = {
    "pedigree": "the pedigree",
    "fixed_markers": "`fixed_markers`",
    "secondary": "the secondary traits",
}
NO_MARKERS_TEXT = "There are no markers, so a tested line's value comes from its own records alone."
MAX_LISTED_SHARES = 5

NOTES = {
    "fit_skipped": "No line could be ranked: the fit was {reason}.",
    "list_method": "{subject} of {trait} by {method}, {structure_title} ({structure}), {target}. "
    "{direction} is better for {trait}.",
    "values_are_additive": "Values are additive: they are what a line passes on, and suit the "
    "choice of parents.",
    "values_are_total": "Values are total: they include interactions between loci, and suit the "
    "choice of varieties. For parents, plan crosses, or rank with an additive model such as gblup.",
    "values_ignore_markers": "Values come from the lines' own records and no markers; untested "
    "lines get the mean.",
    "values_are_of_hybrids": "Every possible cross is listed. sca is what its parents' GCAs leave "
    "of its value.",
    "values_without_markers": NO_MARKERS_TEXT,
    "values_without_replicates": f"{NO_MARKERS_TEXT} Nor are there replicates, so half of the "
    "variance is assumed to be error.",
    "ungenotyped_lines_ranked": "Lines without markers are valued by their own records: "
    "{sources_text}",
    "ungenotyped_lines_not_ranked": "The model {model} needs genotypes, so lines without them are "
    "not in this list. gblup, gk and ak rank them too.",
    "candidate_calls_not_used": "{subject} fitted without markers, so the calls in `candidates` "
    "are not used. To use them, add that file to `markers`.",
    "horizon_is_next_season": "sd is the error of a line's value in an average season. sd_season "
    "adds what any one season does to the line, without plot error.",
    "horizon_is_observed": "Values and their sd are for the environments as they were, not for a "
    "coming season.{remedy}",
    "year_effect_not_measured": "{reason}, so a year's effect on the ranking could not be "
    "measured, and sd leaves it out.",
    "genetic_gain": "From the lines first tested in {first_cohort} to those of {last_cohort}, "
    "{trait} changed by {per_year} a year (SE {standard_error}), in its own units.",
    "values_are_bounded": "Values of {trait} are expected records, and lower and upper give their "
    "95% interval. Its high_pressure is the value under the highest pressure seen: that of "
    "{environment}, where an average line has {level}.",
    "environments_count_less": "For {trait}, some environments separate the lines poorly, and "
    "count for less than an equal share: {shares_text}. That holds for the differences between "
    "lines; the list's level is that of full shares. environments.csv has every weight.",
    "gain_not_measurable": "No line has records of {trait} in two years, so genetic gain cannot be "
    "told from the years' effects.",
    "loci_need_markers": "A kinship cannot show large loci, so none were looked for.",
    "inputs_ignored": "This model ignores {inputs_text}.",
    "loci_not_found": "Large loci were looked for, and none is sure.",
    "loci_included": "Values include large loci at {markers:examples}.",
    "loci_not_called": "Most candidates have no call at {markers:examples}, so linked markers "
    "stand in. Genotyping them there would sharpen the list.",
    "target_defined": "The target {name} is {environments_text}.",
    "auxiliary_traits_used": "The model also learnt from {traits_text}. The column `secondary` "
    "marks the lines with such records; `status` and `records` count those of {trait} alone.",
    "candidates_read": "{text}",
}
WARNINGS = {
    # One sentence on the findings of the data that have `codes`. Old model files give no codes.
    "data_summary": "{text}",
    "target_lacks_covariate": "The target {name} leaves out {environments:examples}, whose "
    "{covariate} is missing.",
    "target_has_no_records": "No environment of the target {name} has records of {trait}, so its "
    "values are predicted from the others.",
}
TEMPLATES = build_list_templates(NOTES, WARNINGS)


def _format_ungenotyped_lines(
    pedigree_count: int, independent_count: int, **_: object
) -> dict[str, str]:
    clauses = [f"{pedigree_count:,} also by relatives in the pedigree"] * bool(pedigree_count)
    clauses += [f"{independent_count:,} with no known relative"] * bool(independent_count)
    return {"sources_text": f"{', and '.join(clauses)}. relationship_source says which."}


def _format_method(
    weights: Mapping[str, float],
    has_relationships: bool,
    has_user_weights: bool,
    model_title: str,
    model: str,
    lower_is_better: bool,
    sites: Mapping[str, float],
    **_: object,
) -> dict[str, str]:
    shares = {name: f"{weight:.0%} {name}" for name, weight in weights.items()}
    target = "in one environment"
    if sites:
        target = format_sites(sites)
    elif has_user_weights:
        target = f"weighted {', '.join(shares.values())}"
    elif len(set(weights.values())) > 1:
        target = f"with weights on {len(weights)} environments by how well they separate the lines"
    elif len(weights) > 1:
        target = f"with equal weights on {len(weights)} environments"
    return {
        "subject": "Genomic values" if has_relationships else "Values",
        "method": f"{model_title} ({model})" if has_relationships else "BLUP",
        "target": target,
        "direction": "Lower" if lower_is_better else "Higher",
    }


def _format_shares(shares: Mapping[str, float]) -> dict[str, str]:
    names = sorted(shares, key=shares.__getitem__)
    items = [f"{name} ({shares[name]:.0%} of one)" for name in names[:MAX_LISTED_SHARES]]
    remainder = f", and {len(names) - len(items)} more" * (len(names) > len(items))
    return {"shares_text": ", ".join(items) + remainder}


def _format_target(weights: Mapping[str, float], **_: object) -> dict[str, str]:
    is_weighted = len(set(weights.values())) > 1
    terms = (f"{weight:g} × {name}" if is_weighted else name for name, weight in weights.items())
    return {"environments_text": format_examples(terms, 12)}


def _format_auxiliary_traits(
    traits: list[str], component_count: int, **_: object
) -> dict[str, str]:
    clauses = [format_examples(traits, 12)] if traits else []
    if component_count:
        clauses.append(f"{component_count} principal components of many secondary traits")
    return {"traits_text": " and ".join(clauses)}


FORMATTERS: dict[str, PhraseFormatter] = {
    "environments_count_less": _format_shares,
    "list_method": _format_method,
    "horizon_is_observed": lambda is_requested, **_: {
        "remedy": ""
        if is_requested
        else " For that, rank by gblup, gk or ak with the structure auto."
    },
    "year_effect_not_measured": lambda year_count, **_: {
        "reason": "The records are of one season"
        if year_count
        else "The records' years are not known"
    },
    "inputs_ignored": lambda inputs, **_: {
        "inputs_text": " and ".join(INPUT_TITLES[name] for name in inputs)
    },
    "target_defined": _format_target,
    "auxiliary_traits_used": _format_auxiliary_traits,
    "genetic_gain": lambda per_year, standard_error, **_: {
        "per_year": format_number(per_year, signed=True),
        "standard_error": format_number(standard_error, 2),
    },
    "values_are_bounded": lambda level, **_: {"level": format_number(level)},
    "candidate_calls_not_used": lambda names, **_: {
        "subject": format_subject("candidate", names, "was", "were")
    },
    "ungenotyped_lines_ranked": _format_ungenotyped_lines,
}
