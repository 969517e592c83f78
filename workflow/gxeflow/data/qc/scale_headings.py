"""Classifies a trait's name by what it says about the trait's scale."""

import re
from typing import Literal

from gxeflow.data.tables.headings import TRAIT_WORDS, split_words

type HeadingKind = Literal["count", "score", "disease", "measurement", "unknown"]

PERCENT_HEADING = re.compile(r"%|percent|prozent|(\b|_)pct", re.IGNORECASE)
RANGE_HEADING = re.compile(r"(?<![\d.])([01]) ?(?:-|–|_|to) ?([3-9]|10)(?![\d.])")
# These also end compound words, such as "leafrust" and "Gelbrost".
DISEASE_WORD = re.compile(
    r"(rust|rost|mildew|mehltau|blight|blotch|smut|septoria|fusarium|disease|lodging|lodged)$"
    r"|^(roya|rouille|ferrugem|scab|fhb|lager|severity|incidence|infection|damage)$"
)
COUNT_WORDS = {"count", "counts", "number", "no", "num", "anzahl"}
SCORE_WORDS = {"score", "scores", "rating", "scale", "bonitur", "nota"}
MEASUREMENT_WORDS = {*TRAIT_WORDS, "date", "days", "time", "kg", "ha", "cm", "mm"}


def classify_heading(name: str) -> HeadingKind:
    words = set(split_words(name))
    if words & COUNT_WORDS:
        return "count"
    if words & SCORE_WORDS:
        return "score"
    if any(map(DISEASE_WORD.search, words)):
        return "disease"
    return "measurement" if words & MEASUREMENT_WORDS else "unknown"


def parse_heading_range(name: str) -> tuple[int, int] | None:
    """Return the range in a heading such as `Lodging, 0-9`."""
    match = RANGE_HEADING.search(name)
    return (int(match[1]), int(match[2])) if match else None
