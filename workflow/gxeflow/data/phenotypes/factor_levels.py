"""Matches locations and treatments across years: applies `aliases`, and asks about near names."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from gxeflow.data.phenotypes.factors import Factors, get_level_key, merge_level_spellings
from gxeflow.data.spellings import Aliases
from gxeflow.data.tables.headings import split_words
from gxeflow.findings.questions import Answer, ask

MIN_SIMILARITY = 0.82  # `Northfield` and `Southfield` have 0.8
MAX_OFFERED_LEVELS = 4
NEGATION = re.compile(r"\b(no|non|not|without|ohne|nicht|sin|sans|sem)\b|\b(un|non)(?=\w{5})")


def apply_level_aliases(
    factors: Mapping[str, Factors], aliases: Aliases, lines: Collection[str]
) -> dict[str, Factors]:
    """Rename locations and treatments. An alias matches in any case and punctuation."""
    by_key = {get_level_key(name): proper for name, proper in aliases.names.items()}

    def rename_levels(levels: set[str], other_names: set[str]) -> dict[str, str]:
        names = {n: aliases.names.get(n) or by_key.get(get_level_key(n), n) for n in levels}
        return {n: n if p in other_names and p not in levels else p for n, p in names.items()}

    # If levels are numbered, `{1: North}` may refer to a line, a location or a treatment.
    locations = rename_levels({f.location for f in factors.values()}, set(lines))
    treatments = rename_levels(
        {f.treatment for f in factors.values()}, {*lines, *locations.values()}
    )
    return {
        name: replace(
            f,
            stem=aliases.names.get(f.stem, f.stem),
            location=locations[f.location],
            treatment=treatments[f.treatment],
        )
        for name, f in factors.items()
    }


def ask_about_near_levels(factors: Collection[Factors], aliases: Aliases, source: str) -> None:
    """Ask about locations or treatments that have near names and no year in common."""
    distinct_keys = _get_distinct_keys(aliases)
    for factor in "location", "treatment":
        years = _group_years(factors, factor)
        years.pop("", None)
        pairs: dict[str, str] = {}
        proper_names: list[str] = []
        for name in sorted(years, key=lambda name: (-len(years[name]), min(years[name]), name)):
            candidates = [
                other
                for other in proper_names
                if years[name].isdisjoint(years[other]) and are_names_near(name, other)
            ]
            if candidates and get_level_key(name) not in distinct_keys:
                pairs[name] = max(candidates, key=lambda other: _measure_similarity(name, other))
                years[pairs[name]] |= years[name]
            else:
                proper_names.append(name)
        if pairs:
            raise ask(
                "factor_levels_nearly_match",
                [{"aliases": pairs}, {"aliases": {name: name for name in pairs}}],
                source=source,
                factor=factor,
                pairs="; ".join(f"{name!r} and {proper!r}" for name, proper in pairs.items()),
            )


def ask_about_blank_levels(
    factors: Mapping[str, Factors],
    environments_by_entry: Mapping[int, Collection[str]],
    aliases: Aliases,
    source: str,
) -> None:
    """Ask if a factor is blank in whole years and known in the others, so that no site recurs."""
    for factor in "location", "treatment":
        years = _group_years(factors.values(), factor)
        blank_years, known_years = years.pop("", set()), set().union(*years.values())
        blanks = {n for n, f in factors.items() if f.year is not None and not getattr(f, factor)}
        blank_locations, known_locations = (
            {get_level_key(f.location) for f in factors.values() if f.year in group}
            for group in (blank_years, known_years)
        )
        if (
            not (blank_years and known_years)
            or blank_years & known_years
            or (factor == "treatment" and blank_locations.isdisjoint(known_locations))
            or set(map(get_level_key, years)) <= _get_distinct_keys(aliases)
        ):
            continue
        levels = sorted(years, key=lambda name: (-len(years[name]), name))
        indices = [k for k, names in environments_by_entry.items() if blanks.issuperset(names)]
        answers: dict[str, Answer] = {f"another {factor}": {"aliases": {n: n for n in levels}}}
        if blanks == set().union(*(environments_by_entry[k] for k in indices)):
            choices = {f"another {factor}, named as you like": "other"}
            choices |= {repr(level): level for level in levels[:MAX_OFFERED_LEVELS]}
            answers = {
                meaning: {"phenotypes": {k: {factor: level} for k in indices}}
                for meaning, level in choices.items()
            }
        raise ask(
            "factor_is_blank_in_some_years",
            list(answers.values()),
            source=source,
            factor=factor,
            years=", ".join(map(str, sorted(blank_years))),
            levels=levels,
            meanings=list(answers),
        )


def are_names_near(name: str, other: str) -> bool:
    """Whether the names differ by a typing error, by added words, or by abbreviations."""
    words, other_words = sorted(map(split_words, (name, other)), key=len)
    texts = " ".join(words), " ".join(other_words)
    numbers, other_numbers = (re.findall(r"\d+", text) for text in texts)
    if (
        not words
        or (numbers and numbers != other_numbers)
        or get_level_key(name)[1] != get_level_key(other)[1]
        or bool(NEGATION.search(texts[0])) != bool(NEGATION.search(texts[1]))
    ):
        return False
    if set(words) <= set(other_words):
        return True
    if len(words) != len(other_words):
        words, other_words = ["".join(words)], ["".join(other_words)]
    return numbers == other_numbers and all(map(_are_words_near, words, other_words, strict=True))


def _are_words_near(word: str, other: str) -> bool:
    """Whether one is a prefix (`irr`), a contraction (`St`) or a misspelling of the other."""
    short, long = sorted((word, other), key=len)
    is_prefix = len(short) > 2 and long.startswith(short)
    is_contraction = len(short) == 2 < len(long) - 1 and short == long[0] + long[-1]
    return is_prefix or is_contraction or _measure_similarity(short, long) >= MIN_SIMILARITY


def _measure_similarity(name: str, other: str) -> float:
    return SequenceMatcher(None, name.casefold(), other.casefold()).ratio()


def _get_distinct_keys(aliases: Aliases) -> set[Sequence[object]]:
    return {get_level_key(name) for name, proper in aliases.names.items() if name == proper}


def _group_years(factors: Collection[Factors], factor: str) -> dict[str, set[int]]:
    """Map each level of `factor`, in its most frequent spelling, to its years."""
    levels = merge_level_spellings([getattr(f, factor) for f in factors])
    years = defaultdict(set)
    for level, f in zip(levels.tolist(), factors, strict=True):
        if f.year is not None:
            years[level].add(f.year)
    return dict(years)
