"""Findings of the cleaning of plots. A record is a line's mean in an environment."""

from gxeflow.findings.template import Template, define_item

LEFT_OUT = "Left out {count} ({cause}): {names}."
RECORD = "{line} in {environment}"
RECORD_DETAIL = "{trait_name} of {value:g}, median {median:.4g}"


def _define_dropped_environment(cause: str, detail: str = "") -> Template:
    return define_item("environment", "dropped", cause, detail, sentence=LEFT_OUT)


TEMPLATES = {
    # These two are only causes in the count of lost plots, and no rows of qc.csv.
    "plots_without_value": define_item("plot", "skipped", "no value of the trait", severity="info"),
    "plots_unattributed": define_item("plot", "dropped", "another cause", severity="info"),
    "records_without_genotypes": define_item(
        "plots",
        "dropped",
        "of lines without usable genotypes",
        "{trait}",
        name="{lost:,} of {total:,} ({share:percent})",
        sentence="Left out {lost:,} of {total:,} ({share:percent}) plots of {trait}: they are of "
        "lines without usable genotypes.",
    ),
    "records_not_compared": define_item(
        "plots",
        "flagged",
        "of lines without usable genotypes",
        "{trait}",
        name="{lost:,} of {total:,} ({share:percent})",
        sentence="{lost:,} of {total:,} ({share:percent}) plots of {trait} are of lines without "
        "usable genotypes. Comparisons of models do not use them.",
    ),
    "environment_not_compared": define_item(
        "environment",
        "flagged",
        "too few records of genotyped lines",
        sentence="Comparisons of models do not use {count} ({cause}): {names}.",
    ),
    "environment_without_genotypes": _define_dropped_environment(
        "no genotyped line has a record of the traits there"
    ),
    "environment_without_records": _define_dropped_environment("no record of the traits"),
    "environment_is_empty": _define_dropped_environment(
        "no records", "every value of {trait} is blank or in {missing:yaml}"
    ),
    "environment_is_summary": _define_dropped_environment("no records of its own", "{evidence}"),
    "environment_has_one_line": _define_dropped_environment("a single line", "{trait}"),
    "environment_is_constant": _define_dropped_environment(
        "constant", "all {record_count:,} plots of {trait} are {value:g}"
    ),
    "environment_sets_level": define_item(
        "environment",
        "kept",
        "constant",
        "all {record_count:,} plots of {trait} are {value:g}",
        sentence="Found {count} with no differences between lines: {names}. Every line has that "
        "value there, which counts in the list's mean. If the trait was not scored there, empty "
        "those cells.",
    ),
    "environment_is_dead": _define_dropped_environment(
        "dead", "its {record_count:,} plots of {trait} are about {median:g}"
    ),
    "gross_error": define_item(
        "plot",
        "set aside",
        "gross error",
        RECORD_DETAIL,
        name=RECORD,
        sentence="Set aside {count} far beyond all others, as errors: {names}.",
    ),
    "record_outside_scale": define_item(
        "plot",
        "set aside",
        "outside the scale",
        "{trait_name} of {value:g}, scale {scale}",
        name=RECORD,
        sentence="Set aside {count} outside the trait's scale: {names}.",
    ),
    "environment_is_noisy": define_item(
        "environment",
        "flagged",
        "noisy",
        "{trait} has an SD of {sd:.3g}, not about {expected_sd:.3g}",
        sentence="Found {count} to be noisy, varying far more than the others without agreeing "
        "with them: {names}. They count for less, unless markers bear them out.",
    ),
    "environment_is_reversed": define_item(
        "environment",
        "doubted",
        "reversed",
        "{trait} correlates {correlation:.2f} with the other environments",
        sentence="Kept {count} where lines rank the other way round: {names}. Check that its scale "
        "is not reversed.",
    ),
    "environments_share_no_line": define_item(
        "group",
        "flagged",
        "no line in common with the other environments",
        "{line_count:,} lines",
        name="{environments:examples}",
        sentence="The environments form {count} that share no line: {names}. Only relatives can "
        "tell how lines of different groups compare, so repeat some checks in every trial.",
    ),
    "checks_have_faulty_records": define_item(
        "check",
        "doubted",
        "faulty records",
        "{message}",
        name="the lines without genotypes",
        sentence="No check can be taken from {names}.",
    ),
    "outlying_record": define_item(
        "plot",
        "flagged",
        "outlying",
        RECORD_DETAIL,
        name=RECORD,
        sentence="Kept {count} far from the others, which may be real: {names}.",
    ),
    "units_converted": define_item(
        "environment", "converted", "by `units`", "{trait} × {factor:g}"
    ),
    "scale_inferred": define_item(
        "trait",
        "transformed",
        "bounded",
        "{scale}",
        sentence="Took {count} as bounded: {names}. If that is wrong, set `scales`.",
        severity="note",
    ),
    "records_off_scale": Template(
        "question",
        "{source}: {record_count:,} plots of {trait!r}, such as {example:g}, lie outside its "
        "scale ({scale}). If they stand for a lost or unscored plot, set {0}. If they are real, "
        "correct the scale, or set {1}.",
    ),
    "scale_excludes_records": Template(
        "question",
        "{source}: {trait!r} runs from {low:g} to {high:g}, and {record_count:,} of its plots "
        "lie outside its scale ({scale}). Correct `scales`; or, if it has no bounds, set {0}.",
    ),
    "binary_has_other_codes": Template(
        "question",
        "{source}: `scales` says that {trait!r} is binary, but its values are {low:g} and "
        "{high:g}, and either could mean yes. For probabilities, write them as 1 and 0, or as yes "
        "and no. For values between the two numbers, set {0}.",
    ),
    "trait_is_constant": define_item("trait", "dropped", "constant or empty"),
    "trait_has_question": define_item(
        "trait",
        "dropped",
        "an open question",
        sentence="Left out {count} whose values raise a question: {names}. Name such a trait "
        "under `traits` to be asked it.",
    ),
    "trait_is_copy": define_item("trait", "dropped", "a copy", "of {original}"),
    "suspected_missing_codes": Template(
        "question",
        "{source}: of the plots of {trait!r}, {counts}, far from the others, which run from "
        "about {low:g} to {high:g}. If that stands for a lost or unscored plot, set {0}. If such "
        "values are real, set {1}.",
    ),
    "records_are_dates": Template(
        "question",
        "{source}: the values of {trait!r} in {environment!r} look like {date_format}, so a later "
        "date may be a smaller number. Give days from sowing instead. If they are no dates, set "
        "{0}.",
    ),
    "environment_in_two_units": Template(
        "question",
        "{source}: some plots of {trait!r} in {environment!r} are about {low:.4g} and others "
        "about {high:.4g}, as if in two units or of two traits. Correct them, or choose rows with "
        "`keep`. If the difference is real, set {0}.",
    ),
    "line_in_other_units": Template(
        "question",
        "{source}: {trait!r} of {line} in {environment} is {value:g}, where the median is "
        "{median:.4g}, and the line's other plots are as far out, as if in other units. Correct "
        "the plots of {lines:examples}, or drop them with {0}. If they are real, set {1}.",
    ),
    "environment_in_other_units": Template(
        "question",
        "{source}: {trait!r} in {environments:examples} seems to be in other units. Its mean is "
        "{mean:.4g} (SD {sd:.3g}), against {other_mean:.4g} (SD {other_sd:.3g}) elsewhere. Give "
        "the exact factor that converts it, which may be {0}. If the difference is real, set {1}. "
        "To leave it out, list the others under `environments`.",
    ),
    "standard_errors_in_other_units": Template(
        "question",
        "{source}: the standard errors of {trait!r} in {environment!r} are about "
        "{standard_error:.3g}, but its values have an SD of only {sd:.3g}. Give both in the same "
        "units, or do without the errors: {0}.",
    ),
}
