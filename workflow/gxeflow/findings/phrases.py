"""Phrases that the sentences on lists and crosses share."""

from collections.abc import Collection, Mapping

from gxeflow.errors import format_examples


def format_limits(limits: Mapping[str, Mapping[str, object]]) -> str:
    return ", ".join(
        f"{trait} {'at least' if key == 'min' else 'at most'} {value:.10g}"
        + " under high pressure" * (bounds.get("pressure") == "high")
        for trait, bounds in limits.items()
        for key, value in bounds.items()
        if key != "pressure"
    )


def format_subject(noun: str, names: Collection[str], singular_verb: str, plural_verb: str) -> str:
    """The start of a sentence on `names`, as in `The check 'A' has`."""
    suffix, verb = ("", singular_verb) if len(names) == 1 else ("s", plural_verb)
    return f"The {noun}{suffix} {format_examples(names)} {verb}"


def format_top_subject(line_count: int) -> str:
    return "The best line is" if line_count == 1 else f"The best {line_count:,} are"


def format_sites(sites: Mapping[str, float]) -> str:
    """The phrase for a target in a coming season, from the shares of its `sites`."""
    is_equal = len(set(sites.values())) == 1
    names = [name if is_equal else f"{name} ({weight:.0%})" for name, weight in sites.items()]
    return "for a coming season" + f" at {format_examples(names, 8)}" * any(sites)


def format_index(index: Mapping[str, float], lower_is_better: Collection[str] = ()) -> str:
    return ", ".join(
        f"{weight:g} × {trait}{' (lower is better)' * (trait in lower_is_better)}"
        for trait, weight in index.items()
    )
