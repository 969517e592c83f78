"""Parses years from labels. A label that may be a counter or a dose gives no year."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from gxeflow.data.tables.columns import DATE
from gxeflow.data.tables.headings import COUNTER_WORDS, split_words

FULL_YEAR = re.compile(r"(?<!\d)(19\d\d|20[0-4]\d)(?!\d)")
FULL_SEASON = re.compile(r"(?<!\d)(19\d\d|20[0-4]\d) ?[-–/_] ?((?:19|20)?\d\d)(?!\d)")
SHORT_YEAR = re.compile(r"(?<!\d)(?<!\d[.,])(\d\d)(?![.,]?\d)")
SHORT_SEASON = re.compile(r"(?<!\d)(\d\d)[-–/_](\d\d)(?!\d)")
YEAR_SPAN = re.compile(r"(\d{4})[-–._](\d{4}|\d\d)([-._]\d)?")
YEAR_NUMBER = re.compile(r"[^\W\d_]*[ _']?(\d\d?)")
SEPARATORS = " _-–/.,:;'()|"
CENTURY_PIVOT = 50  # two digits below this are a year of the 2000s
# Two digits in a name are a year only in this range, and if no gap between years is larger.
SHORT_YEAR_RANGE, MAX_YEAR_GAP = range(1980, 2036), 3
# Counters start low, so a series of two-digit years may not start in these ranges.
COUNTER_STARTS, UNCROSSED_COUNTER_STARTS = range(2000, 2005), range(2000, 2015)


class DatedLabel(NamedTuple):
    year: int  # of a season such as 2019-20, the later one
    remainder: str  # the label without its year


def parse_full_years(labels: Sequence[str]) -> list[DatedLabel | None]:
    """Parse each label's only four-digit year or season. A date may be of either season's year."""
    seasons = [FULL_SEASON.search(label) for label in labels]
    # Unless all such suffixes are the next year, they number the trials of a year.
    has_seasons = all(_is_season(match) for match in seasons if match)
    parsed: list[DatedLabel | None] = []
    for label, season in zip(labels, seasons, strict=True):
        match = season if season and has_seasons else FULL_YEAR.search(label)
        if match and not DATE.search(label):
            remainder = _remove_match(label, match)
            year = int(match[1]) + (match is season)
            parsed.append(None if FULL_YEAR.search(remainder) else DatedLabel(year, remainder))
        else:
            parsed.append(None)
    return parsed


def parse_year_column(labels: Sequence[str]) -> list[DatedLabel | None]:
    """Parse labels that are known to be years: also 19, 19/20, or a count such as 1 or Y2."""
    if any(parsed := parse_full_years(labels)):
        return parsed
    numbers: list[str] = []
    for label in labels:
        season, number = SHORT_SEASON.search(label), YEAR_NUMBER.fullmatch(label)
        numbers.append(season[2] if season and _is_season(season) else number[1] if number else "")
    is_count = any(len(n) == 1 for n in numbers) and all(
        int(n or 0) < CENTURY_PIVOT for n in numbers
    )
    return [
        DatedLabel(int(number) if is_count else _add_century(number), "") if number else None
        for number in numbers
    ]


def parse_short_years(names: Sequence[str]) -> list[DatedLabel] | None:
    """Parse names such as `Hancock19`, if all `names` together are evidence of years."""
    seasons = [SHORT_SEASON.search(name) for name in names]
    if all(match and _is_season(match) for match in seasons):
        return _parse_year_series(list(filter(None, seasons)))
    matches = [list(SHORT_YEAR.finditer(name)) for name in names]
    if not all(matches):
        return None
    first, last = (_parse_year_series([found[i] for found in matches]) for i in (0, -1))
    return None if first and last and first != last else first or last


def parse_file_years(names: Sequence[str]) -> list[int | None]:
    """Parse the years in the `names` of files or sheets. A date or a range of years gives none."""
    years: list[int | None] = []
    for name in names:
        span, (dated,) = YEAR_SPAN.search(name), parse_full_years([name])
        years.append(
            dated.year if dated and (not span or (_is_season(span) and not span[3])) else None
        )
    if len(set(names)) > 1 and not any(map(FULL_YEAR.search, names)):
        return [dated.year for dated in parse_short_years(names) or ()] or years
    return years


def remove_year(name: str, year: int) -> str:
    """Return `name` without any spelling of the known `year`."""
    for pattern in FULL_SEASON, FULL_YEAR, SHORT_SEASON, SHORT_YEAR:
        for match in pattern.finditer(name):
            is_valid = len(match.groups()) == 1 or _is_season(match)
            if is_valid and year % 100 in (int(group) % 100 for group in match.groups()):
                return _remove_match(name, match)
    return name


def _parse_year_series(matches: list[re.Match[str]]) -> list[DatedLabel] | None:
    dated = [DatedLabel(_add_century(m.groups()[-1]), _remove_match(m.string, m)) for m in matches]
    years, stems = sorted({d.year for d in dated}), {d.remainder.casefold() for d in dated}
    gaps = [later - earlier for earlier, later in pairwise(years)]
    if not set(years) <= set(SHORT_YEAR_RANGE) or max(gaps, default=1) > MAX_YEAR_GAP:
        return None
    for match in matches:
        words = [*split_words(match.string[: match.start()])[-1:]]
        words += re.findall(r"^(?:%|[^\W\d_]+)", match.string[match.end() :].casefold())
        if COUNTER_WORDS.intersection(words):
            return None
    is_crossed = max(len(years), len(stems)) < len(dated)
    if is_crossed:
        return dated if years[0] not in COUNTER_STARTS and 1 in gaps else None
    has_words = all(re.search(r"[^\W\d_]{2}", stem) for stem in stems)
    # If each name has its own stem and its own number, the number may be the site's code.
    has_repeats = min(len(years), len(stems)) < len(dated) and min(gaps, default=1) == 1
    return dated if has_words and has_repeats and years[0] not in UNCROSSED_COUNTER_STARTS else None


def _is_season(match: re.Match[str]) -> bool:
    return (int(match[1]) + 1) % 100 == int(match[2]) % 100


def _add_century(digits: str) -> int:
    return int(digits) + (2000 if int(digits) < CENTURY_PIVOT else 1900)


def _remove_match(label: str, match: re.Match[str]) -> str:
    before, after = label[: match.start()], label[match.end() :]
    return (before + after.lstrip(SEPARATORS)).strip(SEPARATORS)
