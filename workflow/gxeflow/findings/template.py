"""The wording of one finding code."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

# info: only listed in qc.csv. note: describes a result. warning: shown beside the results.
# question: stops the run until a config key answers it.
type Severity = Literal["info", "note", "warning", "question"]


class Template(NamedTuple):
    """Each text is a format string over the finding's values.

    The format spec `examples` quotes the first few items of a list, `yaml` writes a value as in a
    config, and `percent` never rounds to 0% or 100%. In a question, `{0}`, `{1}`, … are its
    answers. `{choices}` lists them all, each with its entry in the value `meanings`, if any.

    A finding with a `kind` is about one item of the data, and is a row of qc.csv. Such findings
    share one sentence per code and cause, in which `{count}` counts them and `{names}` lists them.
    """

    severity: Severity
    sentence: str = ""  # for an item, by default "ACTION {count} ({cause}): {names}."
    kind: str = ""
    action: str = ""
    cause: str = ""
    detail: str = ""
    name: str = "{name}"


def define_item(
    kind: str,
    action: str,
    cause: str,
    detail: str = "",
    *,
    sentence: str = "",
    name: str = "{name}",
    severity: Severity = "warning",
) -> Template:
    return Template(severity, sentence, kind, action, cause, detail, name)


# A function from a finding's values, as keywords, to further fields of its sentence.
type PhraseFormatter = Callable[..., dict[str, str]]


def build_list_templates(
    notes: Mapping[str, str], warnings: Mapping[str, str]
) -> dict[str, Template]:
    """Return the templates of a list's findings, from their sentences by code."""
    return {code: Template("note", text) for code, text in notes.items()} | {
        code: Template("warning", text) for code, text in warnings.items()
    }
