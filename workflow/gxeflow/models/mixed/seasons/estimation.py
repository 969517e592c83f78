"""Completes a fit under the structure `seasons` with its trend and its `SeasonModel`."""

import numpy as np

from gxeflow.kernels.lines import Lines
from gxeflow.models.mixed.likelihood import compute_parameter_errors
from gxeflow.models.mixed.line_effects import MAX_RESIDUAL_FRACTION, has_known_error
from gxeflow.models.mixed.seasons.cohort_variance import estimate_sd_decline
from gxeflow.models.mixed.seasons.model import SeasonModel
from gxeflow.models.mixed.seasons.terms import ENVIRONMENT, SeasonStructure, equalise_years
from gxeflow.models.mixed.seasons.trend import (
    CHECKS,
    SLOPE,
    Trend,
    build_trend,
    estimate_prior_scales,
)
from gxeflow.models.mixed.settings import MixedModelTask
from gxeflow.models.mixed.solution import Solution
from gxeflow.models.mixed.solvers.base import flatten_stack
from gxeflow.reml.newton import Optimum
from gxeflow.trial import Indices, Records

# Without replicates or markers, this fraction of the variance within a line and environment is
# taken as genetic when forecasting one season.
UNREPLICATED_GENETIC_FRACTION = 0.35
# The SD of the error between consecutive cohorts: without relationships in genetic SDs, and with
# them as a fraction of the gain per year.
LINK_SD, RELATIVE_GAIN_SD = 0.3, 0.15
STRUCTURES_WITH_TREND = ("auto", "seasons")


def has_several_years(records: Records, task: MixedModelTask) -> bool:
    """Whether `records` span years enough to tell a line's value from one year's effect on it."""
    table = task.environment_table
    return table is not None and table.select_rows(np.arange(len(records.values))).year_count > 1


def build_full_trend(
    records: Records, task: MixedModelTask, rows: Indices | None = None
) -> Trend | None:
    """Return the trend with unit prior SDs. `rows` are the panel's lines that `records` cover."""
    if not (task.line_table and task.environment_table) or not has_several_years(records, task):
        return None
    lines = task.line_table if rows is None else task.line_table.select_rows(rows)
    trend = build_trend(
        lines,
        records.observed,
        equalise_years(records, task.environment_table).genetic_scales,
        task.has_relationships,
        0
        if task.has_relationships
        else estimate_sd_decline(records, lines, task.environment_table),
    )
    return trend.select_regressors(trend.design.any(axis=0))


def estimate_model_decline(records: Records, task: MixedModelTask) -> float:
    """Return the yearly decline of unrelated lines' log genetic SD; 0 in a model without trend."""
    lines, environments = task.line_table, task.environment_table
    if not (lines and environments and task.structure in STRUCTURES_WITH_TREND):
        return 0
    return estimate_sd_decline(records, lines, environments)


def build_slope_trend(
    records: Records, task: MixedModelTask, rows: Indices | None = None
) -> Trend | None:
    """Return the part of the trend that matters for estimating A and B.

    Each regressor costs one solve per likelihood, so the cohorts' deviations are left out.
    """
    trend = (
        build_full_trend(records, task, rows) if task.structure in STRUCTURES_WITH_TREND else None
    )
    return trend and trend.select_regressors(np.isin(trend.kinds, (SLOPE, CHECKS)))


def estimate_trend(
    solution: Solution, structure: SeasonStructure, optimum: Optimum, task: MixedModelTask
) -> Trend | None:
    """Return the trend with its prior SDs, estimated at the A and B of `solution`."""
    solver = solution.solver
    if (trend := build_full_trend(solver.records, task)) is None:
        return None
    start = 1 + solver.kernel.panel.fixed.shape[1]
    responses = solver.add_trend(trend).transformed_responses
    regressors = responses[start : start + len(trend.kinds)]
    solved = flatten_stack(solution.projection.apply(regressors))
    scores, information = solved @ responses[0].ravel(), flatten_stack(regressors) @ solved.T
    variances = structure.unpack_variances(optimum.parameters) * structure.terms.is_persistent
    loci_variance = (
        np.diag(solver.loci.compute_covariance(solver.kernel.panel)).mean() if solver.loci else 0
    )
    genetic_sd = float(np.sqrt(variances.sum() + loci_variance))
    standard_deviations = estimate_prior_scales(
        trend, scores, information, genetic_sd, task.has_relationships
    )
    link_sd = (
        RELATIVE_GAIN_SD * abs(_estimate_annual_gain(solution, trend))
        if task.has_relationships
        else LINK_SD * genetic_sd
    )
    return trend.rescale_priors(standard_deviations, link_sd)


def _estimate_annual_gain(solution: Solution, trend: Trend) -> float:
    """Return the slope of the lines' values on their cohorts' years, at a loading of 1."""
    years = trend.design[:, trend.kinds == SLOPE].sum(axis=1)
    weights = np.full((1, len(trend.loadings)), 1 / trend.loadings.sum())
    lines = Lines(rows=np.arange(len(years)))
    (values,) = solution.predict_values(lines, solution.build_targets(weights))
    return float(years @ (values - values.mean()) / max(years @ years, 1e-9))


def build_season_model(
    structure: SeasonStructure,
    optimum: Optimum,
    records: Records,
    uncaptured_ratio: float | None,
    genetic_fraction: float,
) -> SeasonModel:
    """Split the fitted B into line effects and plot error.

    `uncaptured_ratio` is as in `estimate_line_effect_covariance`, or None without line effects.
    `genetic_fraction` of B's environment term is moved into A.
    """
    variances = structure.unpack_variances(optimum.parameters)
    errors = structure.unpack_variances(compute_parameter_errors(structure, optimum))
    residual_variance = variances[1, ENVIRONMENT]
    if uncaptured_ratio is None:
        variances[1], errors[:, 1, structure.terms.is_persistent] = 0, 0
    else:
        variances[1, ENVIRONMENT] = min(
            uncaptured_ratio * variances[0, ENVIRONMENT], MAX_RESIDUAL_FRACTION * residual_variance
        )
    unreplicated_variance = (
        variances[1, ENVIRONMENT]
        if structure.is_estimated.all()
        else UNREPLICATED_GENETIC_FRACTION * residual_variance
    )
    known_fraction = has_known_error(records).mean()
    trial_line_variance = (
        known_fraction * residual_variance + (1 - known_fraction) * unreplicated_variance
    )
    variances[0, ENVIRONMENT] += genetic_fraction * residual_variance
    trial_line_variance -= genetic_fraction * residual_variance
    return SeasonModel(structure.terms, variances, errors, float(trial_line_variance))
