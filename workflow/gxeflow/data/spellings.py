"""Detects spelling variants of names, asks about them, and applies the `aliases` key."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher

import numpy as np

from gxeflow.config.names import make_natural_sort_key
from gxeflow.data.tables.columns import Labels
from gxeflow.data.tables.headings import strip_accents
from gxeflow.errors import GxeflowError, format_examples
from gxeflow.findings import Finding, make_finding
from gxeflow.findings.questions import ask
from gxeflow.trial import Indices

DATE = re.compile(r"(19|20)\d\d-\d\d-\d\d|\d\d?-(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)")
TOKEN = re.compile(r"[0-9]+|[^\W0-9_]+|[+−-]$")
MIN_AFFIXED_NAME_COUNT = 5
LONG_WORD = re.compile(r"[^\W\d_]{5,}")
HOMOGLYPHS = str.maketrans("OoIl", "0011")  # letters that are mistyped for digits
SERIES_SUFFIX = re.compile(r"([a-z][A-Z]|[A-H])$")
MAX_LISTED_PAIRS = 30


@dataclass(frozen=True)
class Aliases:
    """Maps each alias to its proper name. A name that maps to itself is declared distinct."""

    names: dict[str, str] = field(default_factory=dict)
    automatic: bool = False  # `aliases: auto`: merge spelling variants without asking


def normalise_name(name: str) -> tuple[str, ...]:
    """Tokenise `name`, ignoring case, accents, separators, zero padding and R's `X` prefix."""
    if re.fullmatch(r"\d(\.\d+)?e\+(0[5-9]|1[0-4])", name):
        return (f"{float(name):.0f}",)
    text = re.sub(r"(?<=\d)\.0$", "", name if name.isascii() else strip_accents(name))
    text = re.sub(r"(?<=[^\W\d])[\W_]+(?=[^\W\d])|^(x|gid)[\W_]*(?=\d)", "", text.casefold())
    return tuple(token.lstrip("0") or "0" for token in TOKEN.findall(text)) or (name,)


def find_spelling_variants(
    unmatched_names: Iterable[str], proper_names: Iterable[str]
) -> dict[str, str]:
    """Map each of `unmatched_names` to the one of `proper_names` that it normalises to, if any."""
    keys = {
        name: normalise_name(name) for name in sorted(unmatched_names, key=make_natural_sort_key)
    }
    proper_by_key = (
        {normalise_name(name): name for name in sorted(proper_names, reverse=True)} if keys else {}
    )
    variants = {name: proper_by_key[key] for name, key in keys.items() if key in proper_by_key}
    # Many names may share one prefix or suffix, as in `L1_2024` or `2024 L1`.
    variants_by_affix: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for name, key in keys.items():
        for affix, stem in _strip_affixes(name, key) if name not in variants else ():
            if stem in proper_by_key:
                variants_by_affix[affix][name] = proper_by_key[stem]
    affixed_variants = max(variants_by_affix.values(), key=len, default={})
    return variants | (
        affixed_variants
        if len(affixed_variants) >= max(MIN_AFFIXED_NAME_COUNT, len(keys) / 2)
        else {}
    )


def _strip_affixes(
    name: str, key: tuple[str, ...]
) -> Iterator[tuple[tuple[str, str], tuple[str, ...]]]:
    """Yield ((prefix, suffix), remaining tokens) without the last token, then without the first."""
    yield ("", key[-1]), key[:-1]
    if match := re.fullmatch(r"([^\W_]+)[\W_]+(.+)", name):
        yield (match[1], ""), normalise_name(match[2])


def rename_lines(
    lines: Labels, genotyped: Collection[str], aliases: Aliases
) -> tuple[Labels, list[Finding]]:
    """Apply `aliases` to `lines`.

    A genotyped line is renamed only to another genotyped line: `{1: North}` may refer to a site.
    """
    genotyped_names = set(genotyped)
    names = {
        name: proper
        for name, proper in aliases.names.items()
        if name not in genotyped_names or proper in genotyped_names
    }
    if aliases.automatic:
        names = find_spelling_variants(set(lines.names) - genotyped_names, genotyped_names) | names
    return _rename_labels(lines, names, "line")


def find_duplicate_spellings(lines: Labels, aliases: Aliases) -> dict[str, str]:
    """Map each spelling variant among `lines` to the most frequent spelling of that name."""
    row_counts = dict(zip(lines.names, np.bincount(lines.codes).tolist(), strict=True))
    distinct_names = {name for name, proper in aliases.names.items() if name == proper}
    proper_by_key: dict[tuple[str, ...], str] = {}
    by_frequency = sorted(
        row_counts.keys() - distinct_names, key=lambda name: (-row_counts[name], name)
    )
    return {
        n: most_frequent
        for n in by_frequency
        if (most_frequent := proper_by_key.setdefault(normalise_name(n), n)) != n
    }


def merge_spellings(lines: Labels, aliases: Aliases, source: str) -> tuple[Labels, list[Finding]]:
    """Merge spelling variants of lines if `aliases.automatic`; otherwise ask about them."""
    variants = find_duplicate_spellings(lines, aliases)
    if variants and not aliases.automatic:
        raise ask_about_spellings(variants, "lines", source)
    return _rename_labels(lines, variants, "line")


def rename_genotyped(
    genotyped: list[str], phenotyped: Collection[str], aliases: Aliases
) -> list[str]:
    """Rename the genotyped lines whose alias maps to a phenotyped or genotyped line."""
    lines = {*phenotyped, *genotyped}
    names = {name: proper for name, proper in aliases.names.items() if proper in lines}
    return [names.get(name, name) for name in genotyped]


def rename_environments(
    environments: Labels, lines: Labels, aliases: Aliases
) -> tuple[Labels, list[Finding]]:
    shared_names = set(lines.names).intersection(environments.names)  # e.g. if both are numbered
    names = {
        name: proper
        for name, proper in aliases.names.items()
        if name not in shared_names or proper not in lines.names or proper in environments.names
    }
    if aliases.automatic:
        names = _find_environment_variants(environments, lines.codes) | names
    return _rename_labels(environments, names, "environment")


def _rename_labels(
    labels: Labels, proper_names: dict[str, str], kind: str
) -> tuple[Labels, list[Finding]]:
    findings = [
        make_finding(f"{kind}_renamed", name=name, proper_name=proper_names[name])
        for name in labels.names
        if proper_names.get(name, name) != name
    ]
    return labels.rename_levels([proper_names.get(name, name) for name in labels.names]), findings


def check_lines(
    phenotyped: Collection[str],
    genotyped: Collection[str],
    aliases: Aliases,
    sources: tuple[str, str],
) -> None:
    """Raise if the names in `sources` nearly match, were converted to dates, or are disjoint."""
    phenotyped_only = sorted(
        set(phenotyped) - set(genotyped) - set(aliases.names.values()), key=make_natural_sort_key
    )
    genotyped_only = sorted(set(genotyped) - set(phenotyped), key=make_natural_sort_key)
    if genotyped_only and (dates := [name for name in phenotyped_only if DATE.fullmatch(name)]):
        raise GxeflowError(
            f"{sources[0]}: the lines {format_examples(dates)} look like names that a spreadsheet "
            f"turned into dates; {sources[1]} has none of them. Type them again, formatted as "
            "text, or give their real names under `aliases`."
        )
    if variants := find_spelling_variants(phenotyped_only, genotyped):
        raise ask_about_spellings(variants, "lines", " and ".join(sources))
    if misspellings := find_misspellings(phenotyped_only, genotyped_only):
        raise ask(
            "line_names_nearly_match",
            [{"aliases": misspellings}, {"aliases": {name: name for name in misspellings}}],
            sources=list(sources),
            names=list(misspellings),
            genotyped_names=list(misspellings.values()),
        )
    if not set(phenotyped) & set(genotyped):
        raise GxeflowError(
            f"no line name matches: {sources[0]} has "
            f"{format_examples(phenotyped_only or phenotyped)}; {sources[1]} has "
            f"{format_examples(genotyped_only)}. Spell each line the same in both files, or pair "
            "the spellings under `aliases`."
        )


def check_environments(environments: Labels, lines: Indices, aliases: Aliases, source: str) -> None:
    distinct_names = {name for name, proper in aliases.names.items() if name == proper}
    variants = {
        a: b
        for a, b in _find_environment_variants(environments, lines).items()
        if not {a, b} & distinct_names
    }
    if variants:
        raise ask_about_spellings(variants, "environments", source)


def ask_about_spellings(pairs: dict[str, str], kind: str, source: str) -> GxeflowError:
    """`pairs` map each spelling to its proper name. `kind` is lines or environments."""
    answers: list[str | dict[str, str]] = ["auto", pairs, {name: name for name in pairs}]
    return ask(
        "names_differ_in_spelling",
        [{"aliases": answer} for answer in answers[: 1 if len(pairs) > MAX_LISTED_PAIRS else 3]],
        source=source,
        kind=kind,
        pairs="; ".join(f"{name!r} and {proper!r}" for name, proper in list(pairs.items())[:5]),
        meanings=[f"the same {kind}", "only these pairs", f"different {kind}"],
    )


def find_misspellings(names: Iterable[str], proper_names: Iterable[str]) -> dict[str, str]:
    """Map `names` to the `proper_names` that they nearly match; see `_iterate_near_matches`."""
    return dict(_iterate_near_matches(names, proper_names))


def flag_similar_parents(parents: Labels, aliases: Aliases) -> list[Finding]:
    """Flag the less frequent of each two `parents` whose names nearly match."""
    counts = Counter(parents.by_row.tolist())
    names = sorted(
        counts.keys() - {name for name, proper in aliases.names.items() if name == proper}
    )
    return [
        make_finding("parent_names_nearly_match", name=name, other_name=other)
        for name, other in dict.fromkeys(_iterate_near_matches(names, names))
        if (counts[name], name) < (counts[other], other)
    ]


def _iterate_near_matches(
    names: Iterable[str], other_names: Iterable[str]
) -> Iterator[tuple[str, str]]:
    """Yield the pairs that differ by one letter of a long word, or only in `HOMOGLYPHS`.

    Members of a series, such as `L001` and `L002` or `TesterA` and `TesterB`, do not match.
    """

    def list_keys(name: str) -> Iterator[str]:
        yield _fold_homoglyphs(name)
        text = strip_accents(name).casefold()
        # Words with fewer than two vowels are treated as codes, which must match exactly.
        words = [w for w in LONG_WORD.finditer(text) if len(re.findall("[aeiouy]", w[0])) > 1]
        yield from [text] * bool(words)
        yield from (text[:i] + text[i + 1 :] for word in words for i in range(*word.span()))

    def is_near_match(name: str, other: str) -> bool:
        if _is_series(name, other):
            return False
        if _fold_homoglyphs(name) == _fold_homoglyphs(other):
            return name.casefold() != other.casefold()
        return _is_misspelt(name, other)

    names_by_key: dict[str, list[str]] = defaultdict(list)
    for name in names:
        for key in list_keys(name):
            names_by_key[key].append(name)
    for other in other_names if names_by_key else ():
        for key in list_keys(other):
            yield from ((n, other) for n in names_by_key.get(key, ()) if is_near_match(n, other))


def _is_series(name: str, other: str) -> bool:
    """Whether the names differ only in a last letter that numbers them, as `SiteA` and `SiteB`."""
    has_same_stem = name[:-1].casefold() == other[:-1].casefold()
    return has_same_stem and all(map(SERIES_SUFFIX.search, (name, other)))


def _fold_homoglyphs(name: str) -> str:
    return name.translate(HOMOGLYPHS).casefold()


def match_by_similarity(names: list[str], other_names: list[str]) -> dict[str, str]:
    """Greedily match `names` to the most similar `other_names`, using each at most once."""
    ratios = {
        (name, other): SequenceMatcher(None, name.casefold(), other.casefold()).ratio()
        for name in names
        for other in other_names
    }
    pairs: dict[str, str] = {}
    for name, other in sorted(ratios, key=lambda pair: -ratios[pair]):
        if name not in pairs and other not in pairs.values():
            pairs[name] = other
    return pairs


def _find_environment_variants(environments: Labels, lines: Indices) -> dict[str, str]:
    """Map each environment that is a spelling variant of one with more rows to that one."""
    row_counts = Counter(
        dict(zip(environments.names, np.bincount(environments.codes), strict=False))
    )
    variants: dict[str, str] = {}
    proper_by_key: dict[tuple[str, ...], str] = {}
    names_by_digits: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name in sorted(row_counts, key=lambda name: (-row_counts[name], name)):
        key = normalise_name(name)
        if proper_by_key.setdefault(key, name) != name:
            variants[name] = proper_by_key[key]
            continue
        larger_names = names_by_digits[tuple(token for token in key if token.isdigit())]
        for other in (
            o
            for o in larger_names
            if 4 * row_counts[name] <= row_counts[o] and _is_misspelt(name, o)
        ):
            # Mislabelled rows belong to lines that `other` lacks, or `other` has replicated lines.
            variant_lines, proper_lines = (lines[environments.is_in([n])] for n in (name, other))
            if (
                not np.isin(variant_lines, proper_lines).all()
                or len(set(proper_lines)) < len(proper_lines)
                or len(variant_lines) < 5
            ):
                variants.setdefault(name, other)
        larger_names += [] if name in variants else [name]
    return variants


def _is_misspelt(name: str, other: str) -> bool:
    """Whether the names differ by a letter or two of one long word, unlike `Site A`, `Site B`."""
    words, other_words = (
        {word.casefold(): word for word in re.findall(r"[^\W\d_]+", n)} for n in (name, other)
    )
    differences = words.keys() - other_words.keys(), other_words.keys() - words.keys()
    if any(len(difference) != 1 for difference in differences):
        return False
    (word,), (other_word,) = differences
    return (
        min(len(word), len(other_word)) > 3
        and not _is_series(words[word], other_words[other_word])
        and SequenceMatcher(None, word, other_word).ratio() >= 0.8
    )
