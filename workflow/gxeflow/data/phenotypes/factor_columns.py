"""Finds the columns of location, year and treatment, and combines them into the environment."""

from collections.abc import Collection

import numpy as np

from gxeflow.config.dataset import ColumnsConfig
from gxeflow.data.phenotypes.years import parse_full_years, parse_year_column
from gxeflow.data.spellings import normalise_name
from gxeflow.data.tables import headings
from gxeflow.data.tables.columns import Columns
from gxeflow.data.tables.numbers import is_missing
from gxeflow.data.tables.structure import FRACTION, combine_codes, count_levels, is_nested
from gxeflow.data.tables.text import Table
from gxeflow.trial import Indices
from gxeflow.trial.tables import FACTORS

MAX_TREATMENT_COUNT = 12
MIN_COHORT_SIZE = 8  # lines per year; fewer are too few for a trial
# A treatment may also be headed by its input, as in `Nitrogen`, `N rate` or `N-Stufe`.
INPUT_WORDS = {
    *("nitrogen", "stickstoff", "nitrogeno", "azote", "fungicide", "fungizid", "tillage"),
    *("fertiliser", "fertilizer", "fertilisation", "fertilization", "dungung"),
}
MAX_DOSE_IMBALANCE = 3  # ratio of row counts; a rounded measurement has rarer values
DOSE_WORDS = {"level", "rate", "dose", "stufe", "nivel", "dosis", "niveau"}


def get_configured_factors(table: Table, configured: ColumnsConfig) -> dict[str, int]:
    """Return the columns that the config names, by factor."""
    return {
        factor: table.column(heading, f"Correct `columns: {{{factor}: }}`.")
        for factor in FACTORS
        if (heading := getattr(configured, factor))
    }


def find_factor_columns(columns: Columns, candidates: Collection[int]) -> dict[str, int]:
    """Return the best of `candidates` for each factor, by heading. Names rank above identifiers."""
    ranked: dict[str, list[tuple[bool, bool, int, str, int]]] = {factor: [] for factor in FACTORS}
    for i in candidates:
        words = headings.split_words(heading := columns.table.header[i])
        core_words = set(words) - headings.FACTOR_QUALIFIERS
        for factor, factor_words in headings.FACTOR_WORDS.items():
            is_match = bool(core_words) and core_words <= factor_words
            is_input = factor == "treatment" and not is_match and is_input_column(columns, i)
            if (is_match or is_input) and _has_labels(columns, i, factor):
                is_key = is_input or bool(headings.KEY_WORDS.intersection(words))
                is_season = not core_words & headings.YEAR_WORDS
                ranked[factor].append((is_key, is_season, len(words), heading, i))
    return {factor: min(entries)[-1] for factor, entries in ranked.items() if entries}


def is_input_column(columns: Columns, column: int) -> bool:
    """Whether the heading names an input, and the column has few, balanced levels."""
    words = set(headings.split_words(columns.table.header[column]))
    inputs = words - DOSE_WORDS
    is_dose = inputs != words and inputs in ({"n"}, {"p"}, {"k"}, {"water"}, {"irrigation"})
    if not (is_dose or (inputs & INPUT_WORDS and inputs <= {*INPUT_WORDS, "n"})):
        return False
    counts = np.bincount(columns.get_labels(column).codes)
    is_balanced = bool(
        counts.max(initial=0) <= MAX_DOSE_IMBALANCE * counts.min(initial=len(columns))
    )
    return len(counts) <= MAX_TREATMENT_COUNT and (
        is_balanced or not columns.is_numeric_column(column)
    )


def _has_labels(columns: Columns, column: int, factor: str) -> bool:
    names = [name for name in columns.get_labels(column).names if not is_missing(name)]
    if factor != "year":
        return bool(names) and not (
            len(names) > MAX_TREATMENT_COUNT and any(map(FRACTION.match, names))
        )
    # Seasons 1 and 2 may be those of one year.
    is_year = headings.has_word(columns.table.header[column], headings.YEAR_WORDS)
    return bool(names) and all((parse_year_column if is_year else parse_full_years)(names))


def combine_factors(
    columns: Columns,
    line: int,
    environment: list[int],
    alternatives: tuple[int, ...],
    configured: dict[str, int],
    excluded: set[int],
) -> tuple[list[int], tuple[int, ...]]:
    """Extend the inferred `environment` columns by the factors that subdivide them.

    Also returns the columns to ask about: `alternatives` if the factors do not explain them, or a
    year that may be the lines' own.
    """
    candidates = set(range(len(columns.table.header))) - excluded - {line, *configured.values()}
    factors = find_factor_columns(columns, candidates) | configured
    if not (environment or configured or {"location", "year"} <= factors.keys()):
        return environment, alternatives

    def get_codes(*indices: int) -> Indices:
        labels = (columns.get_labels(i) for i in indices)
        # Spellings of a location that differ between years must not stand in for the year.
        merged = (
            p.rename_levels([repr(normalise_name(n)) for n in p.names])
            if i == factors.get("location")
            else p
            for i, p in zip(indices, labels, strict=True)
        )
        return combine_codes(np.zeros(len(columns), np.intp), *(part.codes for part in merged))

    is_factorial = set(environment) <= set(factors.values()) or bool(alternatives)
    combined, lines = [] if is_factorial else list(environment), get_codes(line)
    for factor in (factor for factor in FACTORS if factor in factors):
        column, labels = factors[factor], columns.get_labels(factors[factor])
        if is_nested(get_codes(*combined), labels.codes):
            continue
        if factor not in configured and column not in environment:
            if not (is_factorial or factor == "year"):
                continue
            describes_lines = is_nested(lines, labels.codes)
            if factor == "treatment" and (
                describes_lines or len(labels.names) > MAX_TREATMENT_COUNT
            ):
                continue
            if describes_lines and column not in alternatives:
                # If no line has two years, they are those of its release, or of separate trials.
                is_cohort = count_levels(lines) >= MIN_COHORT_SIZE * len(labels.names)
                if factor == "year" and is_cohort and combined:
                    return combined, (*alternatives, column)
                continue
            if "" in labels.names:
                return environment, alternatives
        combined.append(column)
    # The trials of one location and year are its fields, which `unused_columns` tests.
    has_site_years = {factors.get("location"), factors.get("year")} <= set(combined)
    fields = columns.table.find(headings.FIELD) if has_site_years else []
    is_complete = all(
        i in fields or is_nested(get_codes(*combined), get_codes(i))
        for i in (*environment, *alternatives)
    )
    return (combined or environment, ()) if is_complete else (environment, alternatives)
