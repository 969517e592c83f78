"""Tests whether a wide table's columns can be one trait in several environments."""

from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np

from gxeflow.data.tables.headings import TRAIT_WORDS, split_words
from gxeflow.data.tables.numbers import compute_resolution
from gxeflow.data.tables.text import normalise_heading
from gxeflow.errors import format_examples
from gxeflow.trial import Array
from gxeflow.trial.agreement import correlate_with_other_environments

# Ratios of a column's median to that of the nearest other column. The first is implausible for any
# environment; the others are plausible only if the column correlates with the rest.
IMPLAUSIBLE_LEVEL_RATIO, RARE_LEVEL_RATIO, UNUSUAL_LEVEL_RATIO = 5, 2.3, 1.8
UNEQUAL_LEVEL_RATIO = 1.3  # suspect only if the coefficients of variation differ too


class TraitEvidence(NamedTuple):
    description: str
    columns: list[str]


def find_evidence_of_traits(names: list[str], values: Array, trait: str) -> TraitEvidence | None:
    """Return evidence that the columns of `values` (columns, rows) are different traits, if any."""
    if evidence := _find_evidence_in_headings(names, trait):
        return evidence
    # Headings that differ only in a number are a series, such as years; `qc.units` tests those.
    stems = [{word for word in split_words(name) if not word.isdigit()} for name in names]
    varying_indices = [i for i, v in enumerate(values) if len(np.unique(v[~np.isnan(v)])) > 1]
    if all(stem == stems[0] for stem in stems) or len(varying_indices) < 2:
        return None
    return _find_evidence_in_values([names[i] for i in varying_indices], values[varying_indices])


def _find_evidence_in_headings(names: list[str], trait: str) -> TraitEvidence | None:
    def find_trait_kinds(name: str) -> set[str]:
        return {TRAIT_WORDS[word] for word in split_words(name) if word in TRAIT_WORDS}

    def is_similar_to_trait(name: str) -> bool:
        parts = normalise_heading(name), *split_words(name)
        return any(
            SequenceMatcher(None, normalise_heading(trait), part).ratio() > 0.8 for part in parts
        )

    similar_names = [name for name in names if is_similar_to_trait(name)]
    requested_kinds = find_trait_kinds(trait)
    if 0 < len(similar_names) < len(names):
        return TraitEvidence(
            f"No column is called {trait!r}, but {format_examples(similar_names, 3)} may be meant.",
            names,
        )
    kinds = [find_trait_kinds(name) for name in names]
    trait_names = [name for name, kind in zip(names, kinds, strict=True) if kind]
    if trait_names and (
        any(kind != kinds[0] for kind in kinds)
        or (requested_kinds and not requested_kinds & kinds[0])
    ):
        return TraitEvidence(
            f"Headings such as {format_examples(trait_names, 3)} sound like traits.", trait_names
        )
    return None


def _find_evidence_in_values(names: list[str], values: Array) -> TraitEvidence | None:
    lower, medians, upper = np.nanquantile(values, [0.2, 0.5, 0.8], axis=1)
    resolutions = np.array(list(map(compute_resolution, values)))
    sds = np.maximum((upper - lower) / 1.7, resolutions / 2)
    log_magnitudes = np.log(np.abs(medians) + sds)
    distances = np.abs(log_magnitudes[:, None] - log_magnitudes) + np.diag(
        np.full(len(names), np.inf)
    )
    # Medians are comparable only if they are far from zero, unlike those of scores or counts.
    is_far_from_zero = medians > 3 * sds
    ratios = np.where(
        is_far_from_zero | is_far_from_zero[distances.argmin(axis=1)],
        np.exp(distances.min(axis=1)),
        1,
    )

    correlations, standard_errors = correlate_with_other_environments(values)
    is_uncorrelated = (correlations < 2 * standard_errors) & (
        correlations + 2 * standard_errors < 0.6
    )
    is_uncorrelated |= (ratios > RARE_LEVEL_RATIO) & (
        correlations < np.minimum(3.5 * standard_errors, 0.3)
    )
    is_integer = ~np.nan_to_num(values % 1).any(axis=1)
    # Discrete columns hold codes or scores.
    is_discrete = is_integer & (resolutions > sds / 4) & (is_integer.sum() <= len(names) / 2)
    is_anomalous = (ratios > IMPLAUSIBLE_LEVEL_RATIO) & is_far_from_zero.all() | is_uncorrelated & (
        (ratios > UNUSUAL_LEVEL_RATIO) | is_discrete
    )
    # An environment that correlates with the others has an SD proportional to its median.
    cvs = sds / np.maximum(np.abs(medians), 1e-300)
    is_anomalous |= (
        ~is_uncorrelated
        & (cvs > RARE_LEVEL_RATIO * np.quantile(cvs, 0.5, method="lower"))
        & (np.median(is_far_from_zero) == 1)
        & (ratios.max() > UNEQUAL_LEVEL_RATIO)
    )
    # If no column correlates with the others, only similar ranges are evidence of one trait.
    are_all_uncorrelated = is_far_from_zero.any() and (
        is_uncorrelated.all() or correlations.mean() < 0
    )
    if is_anomalous.any() or (are_all_uncorrelated and np.ptp(medians) > 3 * np.median(sds)):
        worst = int(np.argmax(ratios * is_anomalous if is_anomalous.any() else ratios))
        nearest = int(distances[worst].argmin())
        description = (
            f"The values of {names[worst]!r} are about {medians[worst]:.4g} and those of "
            f"{names[nearest]!r} about {medians[nearest]:.4g}"
            + (", and it ranks the lines unlike the rest." if is_uncorrelated[worst] else ".")
        )
        return TraitEvidence(
            description,
            [name for name, is_flagged in zip(names, is_anomalous, strict=True) if is_flagged]
            or names,
        )
    return None
