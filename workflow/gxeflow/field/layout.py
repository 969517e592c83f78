"""Derives grids, parts and model terms from an environment's design columns.

A layout is a data frame with a row per plot. Its line, field, replicate and block are codes, with
−1 for none; its row and column are in units of plots, with NaN for none.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gxeflow.field.terms import LINE, Factor, Regression, Term, Trend
from gxeflow.trial import Array, Indices, Mask

CORRELATION_RANGES = {"trend": 8, "patches": 1.5}  # in plots
ENTRIES, CHECKS, KINSHIP = "entries", "checks", "kinship"
DESIGN_TERMS = ("field", "replicate", "block", "row", "column", *CORRELATION_RANGES)
GRID_OFFSET = 200  # rows between grids, enough to make their trends independent
# Fractions of plots with unique coordinates: for a valid grid, and for fitting a trend at all.
MIN_VALID_FRACTION, MIN_USABLE_FRACTION = 0.95, 0.7
# Larger areas are split into parts. The limit on blocks applies to areas without coordinates.
MAX_PART_PLOTS, MAX_PART_BLOCKS = 2000, 1500
MIN_ENTRY_COUNT = 3


def has_unique_coordinates(layout: pd.DataFrame, grid_keys: list[str]) -> Mask:
    """Mark the plots whose row and column are present, and unique within `grid_keys`."""
    keys = [*grid_keys, "row", "column"]
    return (layout[keys].notna().all(axis=1) & ~layout.duplicated(keys, keep=False)).to_numpy()


def split_areas(layout: pd.DataFrame) -> list[pd.DataFrame]:
    """Split `layout` by field, unless the fields are trials on one common grid."""
    if has_unique_coordinates(layout, []).mean() >= MIN_VALID_FRACTION:
        return [layout]
    return [plots for _, plots in layout.groupby("field")]


def assign_grids(area: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """Add the columns `grid` and `is_located`; also return the count of unlocated plots.

    Row and column numbers may restart in each replicate or block. A plot without unique coordinates
    gets a separate grid. Below `MIN_USABLE_FRACTION`, all coordinates are dropped.
    """
    options = [[], ["replicate"], ["replicate", "block"]]
    fractions = [has_unique_coordinates(area, grid_keys).mean() for grid_keys in options]
    grid_keys = options[
        next(
            i
            for i, fraction in enumerate(fractions)
            if fraction >= MIN_VALID_FRACTION * max(fractions)
        )
    ]
    is_located = has_unique_coordinates(area, grid_keys)
    unlocated_count = int((~is_located).sum())
    if is_located.mean() < MIN_USABLE_FRACTION:
        return area.assign(grid=0, is_located=False, row=np.nan, column=np.nan), unlocated_count
    singleton_codes = np.where(is_located, 0, 1 + np.arange(len(area)))
    grids = Factor.from_labels(singleton_codes, *(area[name] for name in grid_keys)).codes
    coordinates = {name: area[name].where(is_located, 0) for name in ("row", "column")}
    return area.assign(grid=grids, is_located=is_located, **coordinates), unlocated_count


def split_into_parts(area: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Bisect `area` until each part is within the limits: by grid, longer axis or block."""
    if area["row"].notna().any():
        is_too_large = len(area) > MAX_PART_PLOTS
        longer_axis = max("row", "column", key=lambda c: np.ptp(area[c]))
        has_several_grids = area["grid"].value_counts().iloc[0] < 0.8 * len(area)
        split_keys = area["grid" if has_several_grids else longer_axis].to_numpy()
    else:
        split_keys = Factor.from_labels(area["replicate"], area["block"]).codes
        is_too_large = int(split_keys.max()) > MAX_PART_BLOCKS
    if not is_too_large:
        yield area
        return
    values, counts = np.unique(split_keys, return_counts=True)
    threshold = values[np.abs(np.cumsum(counts)[:-1] - len(area) / 2).argmin()]
    yield from split_into_parts(area[split_keys <= threshold])
    yield from split_into_parts(area[split_keys > threshold])


def build_terms(part: pd.DataFrame, components: Array | None) -> dict[str, Term]:
    """Return the terms that `part` supports. `components` are (lines, r), from the kinship."""
    lines, fields, replicates = (part[name].to_numpy() for name in ("line", "field", "replicate"))
    # Replicates that only number a check's plots are not spatial units, and nest no blocks.
    sizes = np.bincount(Factor.from_labels(replicates).codes)
    parent_replicates = replicates * (np.sort(sizes)[-2:].min() >= sizes.max() / 2)
    blocks = np.where(part["block"] < 0, -1 - np.arange(len(part)), part["block"])
    factors = {
        "field": Factor.from_labels(fields),
        "replicate": Factor.from_labels(fields, replicates),
        "block": Factor.from_labels(fields, parent_replicates, blocks),
    }
    trends = {}
    if part["row"].notna().any():
        grids, rows, columns = (part[name].to_numpy() for name in ("grid", "row", "column"))
        factors |= {
            "row": Factor.from_labels(grids, rows),
            "column": Factor.from_labels(grids, columns),
        }
        rows = rows + grids * (np.ptp(rows) + GRID_OFFSET)
        trends = {
            name: Trend.from_coordinates(rows, columns, correlation_range)
            for name, correlation_range in CORRELATION_RANGES.items()
        }
    terms = {LINE: Factor.from_labels(lines)}
    for name, factor in factors.items():
        if 1 < factor.level_count < len(part) and not any(
            _is_same_factor(factor, f) for f in terms.values()
        ):
            terms[name] = factor
    return terms | trends | build_genetic_terms(lines, fields, components)


def build_genetic_terms(
    lines: Indices, fields: Indices, components: Array | None
) -> dict[str, Term]:
    """Return the terms for genetic differences between the fields' sets of lines.

    Only shared checks or the kinship can separate those from the field effects.
    """
    terms: dict[str, Term] = {}
    is_shared = pd.Series(fields).groupby(lines).transform("nunique").to_numpy() > 1
    entry_counts = pd.Series(lines[~is_shared]).groupby(fields[~is_shared]).nunique()
    if is_shared.any() and (entry_counts >= MIN_ENTRY_COUNT).sum() > 1:
        indicators = (fields[:, None] == entry_counts.index.to_numpy()) & ~is_shared[:, None]
        terms = {
            ENTRIES: Regression(1.0 * indicators),
            CHECKS: Regression(1.0 * is_shared[:, None]),
        }
    if components is not None and components[lines].any():
        terms[KINSHIP] = Regression(components[lines])
    return terms


def _is_same_factor(first: Factor, second: Factor) -> bool:
    return (
        first.level_count
        == second.level_count
        == Factor.from_labels(first.codes, second.codes).level_count
    )
