"""The variance among the progeny of every pair of inbred parents.

With x a parent's calls, β the effects and R the correlations that linkage leaves between loci in
the progeny, doubled haploids of a and b have the variance (Q_aa + Q_bb − 2Q_ab)/4, where
Q = X (R ∘ ββᵀ) Xᵀ. For their true values, β's posterior covariance is added to ββᵀ (Lehermeier et
al. 2017, doi:10.1534/genetics.117.300403).
"""

import re
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from gxeflow.errors import GxeflowError
from gxeflow.models.posterior import MarkerEffects
from gxeflow.trial import Array, Indices, Markers, Mask

MIN_LENGTH_CM, TYPICAL_LENGTH_CM, MAX_LENGTH_CM = 10, 150, 2000  # of a chromosome
MIN_MAPPED_FRACTION, BLOCK_SIZE = 0.5, 1500
UNPLACED_CHROMOSOME = re.compile(
    r"(chr(om(osome)?)?|ch|lg|gm)?[\W_]*(0*|u|un|unk\w*|un(map|plac|assign|anchor|link|loc)\w*"
    r"|un[\W_]\w*|n/?a|nan|none|null|999+)|-\d+",
    re.IGNORECASE,
)
MEGABASES_PER_UNIT = {"Mb": 1, "kb": 1e-3, "bp": 1e-6}


class GeneticMap(NamedTuple):
    chromosomes: list[Indices]  # the marker indices of each chromosome
    morgans: Array  # (p,)
    note: str


def build_genetic_map(markers: Markers, unit: str, cm_per_mb: float | None) -> GeneticMap | str:
    """Convert the markers' positions to morgans; unmapped markers are treated as unlinked.

    `unit` is the config's `map_unit`. If too few markers are mapped, returns a note instead.
    """
    is_override = unit != "auto"
    positions, unit = _select_positions(markers, unit)
    is_mapped = np.isfinite(positions)
    if is_mapped.mean() < MIN_MAPPED_FRACTION or not np.ptp(positions[is_mapped]):
        cause = (
            f"With only {is_mapped.mean():.0%} of markers on the map,"
            if 0 < is_mapped.mean() < 1
            else "Without a map"
        )
        return f"{cause} only the progeny's mean is given. Their spread needs a `map`."
    groups = [
        np.flatnonzero(is_mapped & (markers.chromosomes == c))
        for c in np.unique(markers.chromosomes[is_mapped])
    ]
    lengths = np.array([np.ptp(positions[group]) for group in groups])
    median_length = float(np.median(np.repeat(lengths, list(map(len, groups)))))
    is_too_short = not unit and median_length < MIN_LENGTH_CM
    unit = unit or "cM"
    if unit == "cM" and not is_override and (is_too_short or lengths.max() > MAX_LENGTH_CM):
        raise GxeflowError(
            f"the map's chromosomes are from {lengths.min():g} to {lengths.max():g} long, "
            "which are no centimorgans. Correct any wrong position, or set `map_unit` under "
            "`crosses`."
        )
    centimorgans, rate_text = {"cM": 1.0, "M": 100.0}.get(unit), ""
    if centimorgans is None:
        megabases = MEGABASES_PER_UNIT[unit]
        rate_source = (
            ""
            if cm_per_mb
            else f" (which makes a typical chromosome {TYPICAL_LENGTH_CM} cM; `cm_per_mb` sets it)"
        )
        cm_per_mb = cm_per_mb or TYPICAL_LENGTH_CM / (median_length * megabases or 1)
        centimorgans, rate_text = (
            cm_per_mb * megabases,
            f", at {cm_per_mb:.3g} cM per Mb{rate_source}",
        )
    length_text = f"{centimorgans * lengths.sum():,.0f} cM on {len(groups)} chromosomes"
    note = f"Map positions were taken as {unit}{rate_text}: {length_text}."
    note += f" {np.sum(~is_mapped):,} markers without a place were taken as unlinked." * (
        not is_mapped.all()
    )
    return GeneticMap(groups, positions * centimorgans / 100, note)


def _select_positions(markers: Markers, unit: str) -> tuple[Array, str]:
    """Return the positions, NaN where unplaced, and their unit, which is empty if unknown."""
    chromosomes, genetic = markers.chromosomes, markers.genetic_positions
    labels = np.unique(chromosomes).tolist()
    groups = [
        np.flatnonzero(chromosomes == label)
        for label in labels
        if not UNPLACED_CHROMOSOME.fullmatch(label)
        # 99 is a placeholder, unless the linkage groups are numbered that far.
        if not re.fullmatch(r"\D*99", label) or f"{label[:-2]}98" in labels
    ]
    use_genetic = genetic is not None and unit not in MEGABASES_PER_UNIT
    unit = markers.map_unit if unit == "auto" else unit
    if not unit and groups:
        maxima = [np.fmax.reduce(markers.positions[group], initial=0) for group in groups]
        unit = "bp" if np.median(np.repeat(maxima, list(map(len, groups)))) > MAX_LENGTH_CM else ""
    if genetic is None or not use_genetic:
        return _mask_unplaced(markers.positions, groups, is_one_based=unit == "bp"), unit
    positions = _mask_unplaced(genetic, groups, is_one_based=False)
    # A marker with only a physical position is interpolated between its neighbours.
    for group in groups:
        group = group[markers.positions[group] > 0]
        group = group[np.argsort(markers.positions[group], kind="stable")]
        is_mapped: Mask = np.isfinite(positions[group])
        if is_mapped.sum() > 1:
            mapped, unmapped = group[is_mapped], group[~is_mapped]
            positions[unmapped] = np.interp(
                markers.positions[unmapped], markers.positions[mapped], positions[mapped]
            )
    return positions, unit


def _mask_unplaced(positions: Array, groups: list[Indices], is_one_based: bool) -> Array:
    """Return `positions` with NaN outside `groups`, and for placeholders such as 0 and −9.

    Base pairs start at 1. In other units 0 is a chromosome's start, so it is a placeholder only
    if, on some chromosome, over twice as many markers share it as share any positive position.
    """
    masked = np.full(len(positions), np.nan)
    ties = [np.unique(positions[group], return_counts=True) for group in groups]
    max_tie_count = max((counts[values > 0].max(initial=1) for values, counts in ties), default=1)
    placeholders = [
        value
        for values, counts in ties
        for value in values[(values <= 0) & (is_one_based | (counts > 2 * max_tie_count))]
    ]
    for group in (group for group in groups if (positions[group] > 0).any()):
        mapped = group[~np.isin(positions[group], placeholders)]
        masked[mapped] = positions[mapped]
    return masked


def compute_progeny_variances(
    x: Array, effects: MarkerEffects, linkage_map: GeneticMap, progeny: str
) -> Array:
    """The (2, P, P) progeny variances of predicted and of true values, for P parents.

    `x` has the parents' (P, p) standardised calls, and `progeny` is dh, inbred or f2.
    """
    x, locus_errors = (
        (x - x.mean(axis=0)).astype(np.float32),
        effects.locus_errors.astype(np.float32),
    )
    beta, explained = effects.effects.astype(np.float32), effects.explained
    # First each marker with itself, then all pairs on a chromosome.
    error_variances = effects.prior + (locus_errors**2).sum(axis=0) - (explained**2).sum(axis=0)
    products = np.array(
        [x * diagonal @ x.T for diagonal in (beta**2, error_variances.astype(np.float32))], float
    )
    for markers in linkage_map.chromosomes:
        blocks = np.array_split(markers, -(-len(markers) // BLOCK_SIZE))
        for left, right in combinations_with_replacement(blocks, 2):
            correlations = _compute_linkage_correlations(
                np.abs(linkage_map.morgans[left, None] - linkage_map.morgans[right]), progeny
            )
            correlations = np.triu(correlations, 1) if left is right else correlations
            errors = (
                locus_errors[:, left].T @ locus_errors[:, right]
                - explained[:, left].T @ explained[:, right]
            )
            for total, covariances in zip(
                products, (np.outer(beta[left], beta[right]), errors), strict=True
            ):
                half = x[:, left] @ (correlations * covariances) @ x[:, right].T
                total += half + half.T
    diagonal = np.einsum("kii->ki", products)
    predicted, error_part = (
        np.maximum(diagonal[:, :, None] + diagonal[:, None] - 2 * products, 0) / 4
    )
    return np.array([predicted, predicted + error_part]) / (2 if progeny == "f2" else 1)


def _compute_linkage_correlations(morgans: Array, progeny: str) -> Any:
    """The progeny's correlation of loci `morgans` apart, by Haldane's map function.

    Selfed inbred lines have more meioses than doubled haploids, and so lower correlations.
    """
    correlations = np.exp(-2 * morgans.astype(np.float32).clip(max=15))
    return correlations / (2 - correlations) if progeny == "inbred" else correlations
