"""Adjusts one trait's plots in one environment: within its fields, then between them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gxeflow.field import layout
from gxeflow.field.layout import ENTRIES, KINSHIP
from gxeflow.field.model import Field, FieldFit, fit_fields
from gxeflow.field.terms import ERROR, LINE, Factor
from gxeflow.progress import report_progress
from gxeflow.trial import Array, Indices
from gxeflow.trial.records import MIN_REPEAT_COUNT, is_error_known

POSITION_COLUMNS = ["field", "replicate", "block", "row", "column"]
MIN_LINE_COUNT, MIN_SINGLE_ENVIRONMENT_REPEATS = 4, 12
MIN_UNPOOLED_PLOTS = 200  # smaller fields of an environment pool their variances
# The log-likelihood penalty on a term whose variance equals the plots' variance. It stops one check
# plot from outweighing hundreds of entries, and noise in a uniform field from fitting as a trend.
VARIANCE_PENALTIES = {ENTRIES: 3, "row": 20, "column": 20, "patches": 20, "trend": 3}

# The error variance of an adjusted plot. Besides `ERROR` it holds what the other plots cannot
# predict of the design effects and patches; `ERROR` alone may be near 0 in a patchy field.
EFFECTIVE_ERROR = "effective_error"

Variances = dict[str, float]


@dataclass(frozen=True)
class Adjustment:
    """The result of `adjust_environment`. Each array is (N,), in the order of its `rows`."""

    adjusted: Array
    residuals: Array
    errors: Array  # standard errors; NaN unless every field has enough repeats to estimate them
    reliabilities: Array  # of the line's value in that field, from its plots alone
    grids: Array  # the ID of the plot's row and column grid; NaN for none
    variances: dict[int, Variances]  # by field: the terms', and `EFFECTIVE_ERROR`
    # By field: the count of plots without unique coordinates, and whether a trend was fitted.
    unlocated_plots: dict[int, tuple[int, bool]]
    is_unconnected: bool  # whether there are several fields, and no line is in two
    sample_row_count: int  # rows that repeat a plot
    initial_variances: list[Variances]  # by group of parts, to warm-start a refit of the same plots


def adjust_environment(
    rows: pd.DataFrame,
    is_only_environment: bool = False,
    components: Array | None = None,
    warm_start: Adjustment | None = None,
) -> Adjustment:
    """Remove the design effects and trend from `rows`, a layout with the column `value`.

    `components` are the (lines, r) kinship components. `is_only_environment` lowers the number of
    repeats needed to estimate standard errors, since there is no other source of them. `warm_start`
    is an earlier adjustment of the same rows.
    """
    plots, plot_indices = _average_samples(rows)
    adjusted = plots["value"].to_numpy().copy()
    residuals, error_variances, reliabilities, grids = np.full((4, len(plots)), np.nan)
    groups, unlocated_plots = _group_parts(plots)
    part_codes, has_known_errors, initial_variances = np.zeros(len(plots), np.intp), True, []
    variances: dict[int, Variances] = {}
    for index, group in enumerate(groups):
        report_progress(f"fitting field {index + 1} of {len(groups)}")
        for part in group:
            part_codes[part.index], grids[part.index] = part_codes.max() + 1, part["map_grid"]
        usable_parts = [
            p for p in group if p["line"].nunique() >= MIN_LINE_COUNT and np.ptp(p["value"])
        ]
        fits = _fit_parts(
            usable_parts, components, warm_start.initial_variances[index] if warm_start else {}
        )
        initial_variances.append({name: v for fit in fits for name, v in fit.variances.items()})
        counts = np.concatenate([part["line"].value_counts() for part in group])
        has_known_errors &= len(usable_parts) == len(group) and is_error_known(
            counts, MIN_SINGLE_ENVIRONMENT_REPEATS if is_only_environment else MIN_REPEAT_COUNT
        )
        for part, fit in zip(usable_parts, fits, strict=True):
            lines = Factor.from_labels(part["line"]).codes
            adjusted[part.index], residuals[part.index] = fit.adjusted, fit.effects[ERROR]
            reliabilities[part.index] = fit.reliabilities[lines]
            # Average over lines with equal plot counts: equal variances fit much faster.
            plot_counts = np.bincount(lines)[lines]
            by_plot_count = pd.Series(
                fit.error_variances[lines] + _compute_error_shrinkage(fit, counts) / plot_counts
            ).groupby(plot_counts)
            error_variances[part.index] = by_plot_count.transform("mean")
            effective_error = float(np.mean(fit.error_variances * np.bincount(lines)))
            variances |= dict.fromkeys(
                part["field"].unique().tolist(), fit.variances | {EFFECTIVE_ERROR: effective_error}
            )
    lines, fields = plots["line"].to_numpy(), plots["field"].to_numpy()
    adjusted -= _estimate_field_effects(adjusted, lines, part_codes, components)
    cells = Factor.from_labels(part_codes, lines).codes[plot_indices]
    is_unconnected = (
        np.ptp(fields) > 0
        and Factor.from_labels(lines, fields).level_count == Factor.from_labels(lines).level_count
    )
    return Adjustment(
        rows["value"].to_numpy() + (adjusted - plots["value"].to_numpy())[plot_indices],
        residuals[plot_indices],
        np.sqrt(error_variances[plot_indices] * np.bincount(cells)[cells])
        * (1 if has_known_errors else np.nan),
        reliabilities[plot_indices],
        grids[plot_indices],
        variances,
        unlocated_plots,
        bool(is_unconnected),
        len(rows) - len(plots),
        initial_variances,
    )


def _compute_error_shrinkage(fit: FieldFit, counts: Array) -> float:
    """Return the shift of the error variance towards half of the line plus error variance.

    It is 0 if `counts`, the plots per line, give enough repeats to estimate the error.
    """
    repeat_count = (counts - 1).sum()
    (line_variance, error_variance) = (fit.variances[name] for name in (LINE, ERROR))
    return (
        0
        if is_error_known(counts)
        else (line_variance - error_variance)
        / 2
        * MIN_SINGLE_ENVIRONMENT_REPEATS
        / (MIN_SINGLE_ENVIRONMENT_REPEATS + repeat_count)
    )


def _average_samples(rows: pd.DataFrame) -> tuple[pd.DataFrame, Indices]:
    """Return the plots in canonical order, and each row's plot index.

    Rows of one line at the same coordinates are samples of one plot, and are averaged.
    """
    # Detect duplicated rows by equal values, unless the values are coarse scores.
    is_duplicate = rows.duplicated([*POSITION_COLUMNS, "line", "value"])
    has_duplicated_rows = (
        is_duplicate.mean() > 0.2 and rows["value"].nunique() > (~is_duplicate).sum() / 4
    )
    ranks = rows["value"].rank(method="dense" if has_duplicated_rows else "first")
    sample = np.where(rows[["row", "column"]].notna().all(axis=1), 0, ranks)
    groups = rows.assign(sample=sample).groupby([*POSITION_COLUMNS, "line", "sample"], dropna=False)
    return groups["value"].mean().reset_index(), groups.ngroup().to_numpy()


def _group_parts(
    plots: pd.DataFrame,
) -> tuple[list[list[pd.DataFrame]], dict[int, tuple[int, bool]]]:
    """Return the groups of parts that share variances, and `Adjustment.unlocated_plots`."""
    groups, small_areas, unlocated_plots = [], [], {}
    for area_index, area_plots in enumerate(layout.split_areas(plots)):
        area, unlocated_count = layout.assign_grids(area_plots)
        area["map_grid"] = (area_index * len(plots) + area["grid"]).where(area["is_located"])
        if unlocated_count and area_plots[["row", "column"]].notna().any(axis=None):
            unlocated_plots[int(area["field"].iloc[0])] = (
                unlocated_count,
                bool(area["row"].notna().any()),
            )
        if len(area) < MIN_UNPOOLED_PLOTS:
            small_areas.append(area)
        else:
            groups.append(list(layout.split_into_parts(area)))
    return groups + [small_areas] * bool(small_areas), unlocated_plots


def _fit_parts(
    parts: list[pd.DataFrame], components: Array | None, initial_variances: Variances
) -> list[FieldFit]:
    if not parts:
        return []
    fields = [
        Field(part["value"].to_numpy(), layout.build_terms(part, components)) for part in parts
    ]
    variance = np.mean([field.values.var() for field in fields])
    if initial_variances and components is not None:
        kinship_variance = 0.3 * (initial_variances[LINE] + initial_variances[ERROR])
        initial_variances = initial_variances | {
            KINSHIP: kinship_variance,
            LINE: 0.7 * initial_variances[LINE],
            ERROR: 0.7 * initial_variances[ERROR],
        }
    return fit_fields(
        fields,
        {name: penalty / variance for name, penalty in VARIANCE_PENALTIES.items()},
        initial_variances,
    )


def _estimate_field_effects(
    values: Array, lines: Indices, part_codes: Indices, components: Array | None
) -> Array:
    """Return the (N,) centred effect of each plot's part, from a model of all the plots."""
    fields = Factor.from_labels(part_codes)
    within_variance = (
        values - fields.multiply_vector(values) / fields.multiply_vector(np.ones(len(values)))
    ).var()
    if fields.level_count == 1 or not within_variance:
        return 0 * values
    terms = {LINE: Factor.from_labels(lines), "field": fields}
    model = Field(values, terms | layout.build_genetic_terms(lines, fields.codes, components))
    penalties = {ENTRIES: VARIANCE_PENALTIES[ENTRIES] / within_variance}
    effects = fit_fields([model], penalties)[0].effects["field"]
    return effects - effects.mean()
