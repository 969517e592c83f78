"""Findings on the accuracy of a list."""

from collections.abc import Mapping

from gxeflow.findings.template import PhraseFormatter, build_list_templates

# By the lines that a list's accuracy was measured on: the sentence that says so.
ACCURACY_SCOPES = {
    "all": "",
    "genotyped_lines": " That is for genotyped lines only: lines without markers were not "
    "validated.",
    "genotyped_parents": " That is for hybrids of two genotyped parents only: other hybrids were "
    "not validated.",
}
ACCURACY_CODES = ("list_accuracy", "forward_accuracy")

NOTES = {
    "list_accuracy": "In cross-validation, this model's predictions of {trait} correlated with "
    "records by {correlations}.{auc_text}{scope_text}{secondary_text}",
    "forward_accuracy": "Predicting {trait} in {years_text} from earlier years only{result_text}."
    "{auc_text}{scope_text}",
}
WARNINGS = {
    "records_may_be_noise": "The records of {trait} may be noise alone: neither relatives nor a "
    "line's own records clearly agree. The chance of any genetic differences is "
    "{chance_of_signal:.0%}, and reliabilities allow for that.",
}
TEMPLATES = build_list_templates(NOTES, WARNINGS)


def _format_auc(accuracy: Mapping[str, float], titles: Mapping[str, str]) -> str:
    clauses = [
        f"{accuracy[f'{kind}_auc']:.2f} for {title}"
        for kind, title in titles.items()
        if f"{kind}_auc" in accuracy
    ]
    return f" The AUC was {' and '.join(clauses)}; 0.5 is chance." * bool(clauses)


def _format_accuracy(
    accuracy: Mapping[str, float], has_auxiliary_traits: bool, scope: str = "all", **_: object
) -> dict[str, str]:
    titles = {"new": "lines without records", "retested": "lines tested in other environments"}
    clauses = []
    for kind in (kind for kind in titles if kind in accuracy):
        clauses.append(f"{accuracy[kind]:z.2f} for {titles[kind]}")
        if f"{kind}_alone" in accuracy:
            clauses[-1] += f" ({accuracy[f'{kind}_alone']:z.2f} without the other traits)"
    text = " Test lines kept any secondary records, and plot errors shared with those do not count."
    return {
        "correlations": " and ".join(clauses),
        "auc_text": _format_auc(accuracy, titles),
        "scope_text": ACCURACY_SCOPES[scope],
        "secondary_text": text if has_auxiliary_traits else "",
    }


def _format_forward_accuracy(
    accuracy_by_year: Mapping[str, Mapping[str, float]], scope: str = "all", **_: object
) -> dict[str, str]:
    years = sorted({year for values in accuracy_by_year.values() for year in values}, key=int)
    if not years:
        return {
            "years_text": "past years",
            "result_text": " gave no accuracy, since too few lines could be compared",
            "scope_text": "",
            "auc_text": "",
        }
    clauses, result_text = [], ""
    titles = {kind: f"{kind} lines" for kind in ("new", "retested") if kind in accuracy_by_year}
    means = {key: sum(v.values()) / len(v) for key, v in accuracy_by_year.items() if v}
    for kind in titles:
        by_year = accuracy_by_year[kind]
        if not (values := list(by_year.values())):
            result_text = f". There were too few {kind} lines for a figure"
            continue
        clauses.append(f"{means[kind]:z.2f} for {kind} lines")
        if len(values) > 1:
            low, high = f"{min(values):z.2f}", f"{max(values):z.2f}"
            extent = "in each of" if low == high else f"{low} to {high} over"
            clauses[-1] += f" ({extent} {len(values)} years)"
        elif len(years) > 1:
            clauses[-1] += f" (in {next(iter(by_year))} alone)"
    return {
        "years_text": years[0] if len(years) == 1 else f"{years[0]} to {years[-1]}",
        "result_text": f", this model correlated with records by {' and '.join(clauses)}"
        + result_text,
        "auc_text": _format_auc(means, titles),
        "scope_text": ACCURACY_SCOPES[scope],
    }


FORMATTERS: dict[str, PhraseFormatter] = {
    "list_accuracy": _format_accuracy,
    "forward_accuracy": _format_forward_accuracy,
}
