"""Finds a trait among a database's variables, such as `Grain yield - t/ha|CO_321:0001218`."""

import re
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np

from gxeflow.data.tables.columns import Labels
from gxeflow.data.tables.headings import split_words
from gxeflow.data.tables.text import normalise_heading
from gxeflow.errors import GxeflowError, format_examples


def merge_trait_spellings(variables: Labels) -> Labels:
    """Merge variants like `Yield` and `yield.` into the most frequent; `yield %` stays distinct."""
    keys = [
        re.sub(r"[\s_.]+(?!\d)", "", unicodedata.normalize("NFKC", name).casefold())
        for name in variables.names
    ]
    by_frequency = np.argsort(np.bincount(variables.codes), kind="stable")
    proper_by_key = {keys[i]: variables.names[i] for i in by_frequency}
    return variables.rename_levels([proper_by_key[key] for key in keys])


def match_trait(name: str, variables: Sequence[str], source: str) -> str | None:
    """Return the variable with this name or ontology term, or the only one with all its words."""
    predicates: list[Callable[[str], bool]] = [
        lambda variable: name == variable,
        lambda variable: (
            normalise_heading(name) in map(normalise_heading, [variable, *variable.split("|")])
        ),
        lambda variable: (
            normalise_heading(name)
            == normalise_heading(variable.split("|")[0].rpartition(" - ")[0])
        ),
        lambda variable: set(split_words(name)) <= set(split_words(variable.split("|")[0])),
    ]
    for predicate in predicates if normalise_heading(name) else predicates[:1]:
        matches = list(dict.fromkeys(filter(predicate, variables)))
        if len(matches) > 1:
            raise GxeflowError(
                f"{source}: the trait {name!r} could be any of {format_examples(matches, 10)}. "
                "Name one more fully under `traits`."
            )
        if matches:
            return matches[0]
    return None
