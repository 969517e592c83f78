"""Turns findings into text. No other module words a finding."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from string import Formatter
from typing import Any, NamedTuple, cast

from gxeflow.errors import format_examples, format_yaml
from gxeflow.findings.finding import Finding, make_finding
from gxeflow.findings.keys import Answer, DatasetInput
from gxeflow.findings.templates import FORMATTERS, TEMPLATES

MAX_NAMED_ITEMS = 10
CODE_ORDER = {code: index for index, code in enumerate(TEMPLATES)}


class QcRow(NamedTuple):
    """A finding about one item, as in qc.csv."""

    kind: str
    name: str
    action: str
    reason: str


class _Formatter(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec == "examples":
            return format_examples(value)
        if format_spec == "percent":
            return (
                "under 1%"
                if 0 < value < 0.01
                else "over 99%"
                if 0.99 < value < 1
                else f"{value:.0%}"
            )
        return format_yaml(value) if format_spec == "yaml" else format(value, format_spec)


def _format_template(text: str, finding: Finding, *answers: str, **extra_values: str) -> str:
    values = {"trait": finding.trait, **finding.values, **extra_values}
    return _Formatter().vformat(text, answers, values)


def render_finding(finding: Finding) -> str:
    """The sentence of a finding that is not about an item."""
    return _format_template(TEMPLATES[finding.code].sentence, finding)


def render_qc_row(finding: Finding) -> QcRow:
    template = TEMPLATES[finding.code]
    name, cause, detail = (
        _format_template(text, finding) for text in (template.name, template.cause, template.detail)
    )
    return QcRow(template.kind, name, template.action, f"{cause}: {detail}" if detail else cause)


def render_cause(finding: Finding) -> str:
    return _format_template(TEMPLATES[finding.code].cause, finding)


def render_data_notes(findings: Iterable[Finding], trait: str | None = None) -> list[str]:
    """Sentences on the items that concern `trait`, or any trait; in the order of `TEMPLATES`."""
    groups: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    marker_counts: Counter[str] = Counter()
    for finding in (finding for finding in findings if finding.severity != "info"):
        if TEMPLATES[finding.code].kind == "marker":
            marker_counts[render_cause(finding)] += 1
        elif trait is None or finding.trait in ("", trait):
            groups[finding.code, render_cause(finding)].append(finding)
    keys = sorted(groups, key=lambda key: CODE_ORDER[key[0]])
    notes = [note for key in keys for note in _render_group(groups[key], key[1])]
    if causes := ", ".join(f"{count:,} for {cause}" for cause, count in marker_counts.items()):
        notes.append(f"Left out markers: {causes}.")
    return notes


def _render_group(findings: list[Finding], cause: str) -> Iterator[str]:
    template = TEMPLATES[findings[0].code]
    if template.sentence and not any(
        field in template.sentence for field in ("{names}", "{count}")
    ):
        yield from map(render_finding, findings)
        return
    parts = (
        (_format_template(template.name, f), _format_template(template.detail, f))
        for f in findings[:MAX_NAMED_ITEMS]
    )
    names = "; ".join(f"{name} ({detail})" if detail else name for name, detail in parts)
    if len(findings) > MAX_NAMED_ITEMS:
        names += f"; and {len(findings) - MAX_NAMED_ITEMS:,} more, listed in qc.csv"
    count = template.kind  # a plural kind has names that hold the counts
    if not count.endswith("s"):
        count = f"{len(findings):,} {template.kind}{'s' * (len(findings) > 1)}"
    sentence = template.sentence or template.action.capitalize() + " {count} ({cause}): {names}."
    yield _format_template(sentence, findings[0], count=count, cause=cause, names=names)


def summarise_data_findings(findings: Iterable[Finding], trait: str) -> list[Finding]:
    """One finding for each sentence of `render_data_notes`, with the codes that it covers.

    Lists and model files carry these, since a trial may have a finding for every marker.
    """
    groups: dict[str, list[Finding]] = defaultdict(list)
    for finding in (finding for finding in findings if finding.severity != "info"):
        groups["" if TEMPLATES[finding.code].kind == "marker" else finding.code].append(finding)
    # Every bounded trait gets the same sentence on all of them, so that a selection has it once.
    if any(finding.trait == trait for finding in groups.get("scale_inferred", ())):
        groups["scale_inferred"] = [f._replace(trait="") for f in groups["scale_inferred"]]
    return [
        make_finding("data_summary", text=text, codes=sorted({f.code for f in groups[key]}))
        for key in sorted(groups, key=lambda key: CODE_ORDER.get(key, len(CODE_ORDER)))
        for text in render_data_notes(groups[key], trait)
    ]


def render_list_notes(findings: Iterable[Finding]) -> list[str]:
    """A sentence for each finding of a list or of crosses; warnings come last."""
    notes = []
    for finding in sorted(findings, key=lambda finding: finding.severity == "warning"):
        sentence = TEMPLATES[finding.code].sentence
        if finding.trait and "{trait}" not in sentence:
            sentence = "For {trait}: " + sentence
        phrases = FORMATTERS[finding.code](**finding.values) if finding.code in FORMATTERS else {}
        notes.append(_format_template(sentence, finding, **phrases))
    return notes


def render_notes_by_code(findings: Iterable[Finding], *codes: str) -> list[str]:
    return render_list_notes(finding for finding in findings if finding.code in codes)


def merge_keys[Keys: (Answer, DatasetInput)](keys: Keys, answer: Answer) -> Keys:
    """`keys` with `answer` merged in. Mappings merge, and any other value is replaced."""
    return cast(Keys, _merge_mappings(keys, answer))


def _merge_mappings(keys: Mapping[str, Any], answer: Mapping[str, Any]) -> Mapping[str, Any]:
    """Merge two YAML mappings at any depth of a data set's keys."""
    merged = dict(keys)
    for key, value in answer.items():
        previous = merged.get(key)
        if key == "aliases" and previous:
            merged[key] = _merge_aliases(previous, value)
        elif _is_indexed(value) and previous and not _is_indexed(previous):
            items = previous if isinstance(previous, list) else [previous]
            entries = ({"file": item} if isinstance(item, str) else item for item in items)
            merged[key] = [
                _merge_mappings(entry, value.get(i, {})) for i, entry in enumerate(entries)
            ]
        elif isinstance(previous, dict) and isinstance(value, dict):
            merged[key] = _merge_mappings(previous, value)
        else:
            merged[key] = value
    return merged


def _is_indexed(value: Any) -> bool:
    """Whether `value` holds keys for the entries of a list of files, by index."""
    return isinstance(value, dict) and set(map(type, value)) == {int}


def _merge_aliases(*values: Any) -> Any:
    """`aliases` may list `auto`, a file and a mapping together."""
    items = [item for v in values for item in (v if isinstance(v, list) else [v])]
    mappings = [item for item in items if isinstance(item, Mapping) and "file" not in item]
    others = [item for i, item in enumerate(items) if item not in mappings + items[:i]]
    pairs = {name: proper for mapping in mappings for name, proper in mapping.items()}
    merged = [*others, pairs] if pairs else others
    return merged if len(merged) > 1 else merged[0]


def _format_keys(answer: Answer, user_keys: DatasetInput) -> list[str]:
    """The lines include what `user_keys` has under the answer's keys, so they can replace them."""
    merged = merge_keys(user_keys, answer)
    return [f"{key}: {format_yaml(merged.get(key))}" for key in answer]


def format_first_answers(questions: Sequence[Finding], user_keys: DatasetInput) -> list[str]:
    """Return the lines of YAML that give all `questions` their first answers."""
    first_answers: Answer = {}
    for answers in filter(None, (question.values["answers"] for question in questions)):
        first_answers = merge_keys(first_answers, answers[0])
    return _format_keys(first_answers, user_keys)


def render_questions(questions: Sequence[Finding], user_keys: DatasetInput) -> str:
    texts = []
    for question in questions:
        answers = question.values["answers"]
        formatted = [
            " and ".join(f"`{key}`" for key in _format_keys(a, user_keys)) for a in answers
        ]
        choices = " or ".join(formatted) or "no key can, so correct the file"
        if meanings := question.values.get("meanings"):
            pairs = zip(meanings, formatted, strict=False)
            choices = "".join(f"\n  - {meaning}, set {keys}" for meaning, keys in pairs)
        texts.append(
            _format_template(
                TEMPLATES[question.code].sentence, question, *formatted, choices=choices
            )
        )
    if len(texts) == 1:
        return texts[0]
    return "\n".join(
        [
            f"there are {len(texts)} questions. Each assumes the first answer to those before it.",
            *(f"\n{number}. {text}" for number, text in enumerate(texts, start=1)),
            "\nIf every first answer is right, the data set needs these keys:",
            *(f"    {key}" for key in format_first_answers(questions, user_keys)),
        ]
    )
