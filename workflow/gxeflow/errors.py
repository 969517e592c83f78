"""The user-facing exception, and helpers that format its messages."""

from collections.abc import Iterable


class GxeflowError(Exception):
    """An error in the user's config or files. The message gives its location and remedy."""


def format_examples(names: Iterable[object], max_count: int = 5) -> str:
    """Quote the first `max_count` names, as in ``'a', 'b' and 7 more``."""
    quoted = [repr(str(name)[:60]) for name in names]
    suffix = f" and {len(quoted) - max_count:,} more" if len(quoted) > max_count else ""
    return ", ".join(quoted[:max_count]) + suffix


def format_yaml(value: object) -> str:
    """Format a scalar, list or mapping as one line of flow-style YAML."""
    import yaml

    text = yaml.safe_dump(
        [value], default_flow_style=True, allow_unicode=True, width=10**6, sort_keys=False
    )
    return text.strip()[1:-1]


def require_choice(name: str, choices: Iterable[str], noun: str, key_path: str) -> None:
    """Raise `GxeflowError`, with a suggestion, unless `name` is in `choices`."""
    if not isinstance(name, str) or name not in choices:
        raise GxeflowError(
            f"unknown {noun} {name!r} in {key_path!r}. {suggest_choice(name, choices)}"
        )


def suggest_choice(invalid_value: object, choices: Iterable[str]) -> str:
    """Return a sentence that suggests the closest of `choices`, or else lists them."""
    from difflib import get_close_matches

    choice_by_casefold = {choice.casefold(): choice for choice in choices}
    if matches := get_close_matches(str(invalid_value).casefold(), choice_by_casefold, n=1):
        return f"Did you mean {choice_by_casefold[matches[0]]!r}?"
    return (
        f"Choose from {format_examples(choice_by_casefold.values(), 15)}."
        if choice_by_casefold
        else "Remove it."
    )
