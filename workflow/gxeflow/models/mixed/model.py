"""`gblup`, `gk` and `ak`: the mixed model with each of the three kernels."""

from dataclasses import replace

import numpy as np

from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.panel import Panel
from gxeflow.models.interface import Estimates, ModelDefinition
from gxeflow.models.mixed.details import summarise_fit
from gxeflow.models.mixed.estimation import (
    Estimation,
    estimate_model,
)
from gxeflow.models.mixed.joint.estimation import fit_joint_model
from gxeflow.models.mixed.line_effects import (
    compute_mean_covariance,
    estimate_line_effect_covariance,
)
from gxeflow.models.mixed.posterior import MixedModelPosterior
from gxeflow.models.mixed.seasons.estimation import build_season_model
from gxeflow.models.mixed.seasons.model import SeasonModel
from gxeflow.models.mixed.settings import MixedModelSettings, MixedModelTask
from gxeflow.models.mixed.state import STATE_CODEC, Covariances, KernelState, MixedModelState
from gxeflow.models.mixed.unrelated import (
    compute_genetic_fraction,
    estimate_unrelated,
    partition_covariance_errors,
)
from gxeflow.models.posterior import EnvironmentCovariance
from gxeflow.trial import Array, Records


def fit(records: Records, panel: Panel, task: MixedModelTask) -> Estimates[MixedModelState]:
    """Fit the model to `records`, which are in their original units."""
    records, means, scale = records.standardise_values()
    estimation = (estimate_unrelated if panel.unrelated else estimate_model)(records, panel, task)
    loci_covariance = (
        estimation.loci.compute_covariance(panel) if estimation.loci else 0 * estimation.genetic
    )
    # Without markers the structure's variance components are not identifiable, so omit them.
    structure = "" if panel.unrelated else task.structure
    details = summarise_fit(estimation, loci_covariance, records, scale, structure)
    tables = estimation.tables
    if task.loci:
        expected_locus_count = (
            float(estimation.loci.inclusion_probabilities.sum()) if estimation.loci else 0.0
        )
        details |= {
            "loci": expected_locus_count,
            "var_loci": float(np.diag(loci_covariance).mean() * scale**2),
        }
    uncaptured_ratio = _compute_uncaptured_ratio(estimation.kernel, task)
    seasons = None
    if estimation.season_fit:
        genetic_fraction = compute_genetic_fraction(records) if panel.unrelated else 0
        seasons = build_season_model(
            *estimation.season_fit, records, uncaptured_ratio, genetic_fraction
        )
    covariances = _build_covariances(estimation, loci_covariance, records)
    if uncaptured_ratio is not None:
        covariances = _add_line_effects(covariances, estimation, seasons, records, uncaptured_ratio)
    line_effects = covariances.line_effects
    state = MixedModelState(
        records=records,
        means=means,
        scale=np.float64(scale),
        kernel=KernelState.from_kernel(estimation.kernel),
        solver_name=estimation.solver_name,
        covariances=covariances,
        environment_covariance=EnvironmentCovariance(
            (estimation.genetic + loci_covariance) * scale**2,
            None if line_effects is None else line_effects * scale**2,
            _estimate_mean_correlation(estimation, loci_covariance) if task.blended else None,
        ),
        is_posterior_mean=not estimation.fits,
        loci=estimation.loci,
        trend=estimation.trend,
        seasons=seasons,
        unseen_weights=_regress_unseen_environments(estimation, task),
    )
    single_trait_state = None
    if task.auxiliary_traits:
        single_trait_state = state
        state, joint_details = fit_joint_model(estimation, records, task, single_trait_state)
        details |= joint_details | {
            "converged": details["converged"] and joint_details["converged"]
        }
    if task.with_diagnostics and panel.fixed.size:
        solution = MixedModelPosterior(state, panel).solution
        effects = solution.fixed_effects[: panel.fixed.shape[1]]
        standard_errors = np.linalg.norm(solution.fixed_covariance_root[: len(effects)], axis=1)
        tables = tables | {
            "fixed_effects": {"effect": scale * effects, "se": scale * standard_errors}
        }
    return Estimates(state, details, tables, single_trait_state)


def _build_covariances(
    estimation: Estimation, loci_covariance: Array, records: Records
) -> Covariances:
    """Return A and B, with their estimation errors where those apply."""
    errors = None
    if estimation.solver_name != "iterative" and any(
        structure.is_penalised for structure, _ in estimation.fits.values()
    ):
        errors = estimation.compute_covariance_errors(
            np.trace(estimation.genetic) / np.trace(estimation.genetic + loci_covariance)
        )
        if estimation.kernel.panel.unrelated:
            errors = partition_covariance_errors(errors, records)
    return Covariances(estimation.genetic, estimation.residual, errors=errors)


def _compute_uncaptured_ratio(kernel: Kernel, task: MixedModelTask) -> float | None:
    """Return the genetic variance that `kernel` misses over that which it captures.

    Return None if values include no line effects: the published structures have none, and GBLUP's
    values must stay additive.
    """
    if kernel.name == "gblup" or not (
        task.blended or task.structure in ("unstructured", "factor", "seasons")
    ):
        return None
    untagged_fraction = kernel.panel.untagged_variance_fraction
    return max(untagged_fraction - kernel.independent_variance_fraction, 0) / (
        1 - untagged_fraction
    )


def _add_line_effects(
    covariances: Covariances,
    estimation: Estimation,
    seasons: SeasonModel | None,
    records: Records,
    uncaptured_ratio: float,
) -> Covariances:
    """Return `covariances` with the line effects' covariance C, and its estimation errors."""
    standard_deviations = records.compute_standard_deviations()
    season_weight, (genetic, residual) = estimation.split_blend()
    line_effects = estimate_line_effect_covariance(genetic, residual, records, uncaptured_ratio)
    if seasons:
        line_effects += season_weight * (seasons.covariances[1] - line_effects)
    if (errors := covariances.errors) is not None:
        has_common_effect = compute_mean_covariance(line_effects, standard_deviations) > 0
        mean_errors = compute_mean_covariance(errors[:, 1], standard_deviations)
        error_scales = (mean_errors * has_common_effect)[:, None, None, None]
        line_effect_errors = error_scales * np.outer(standard_deviations, standard_deviations)
        errors = np.hstack([errors, line_effect_errors])
    return replace(covariances, line_effects=line_effects, errors=errors)


def _estimate_mean_correlation(estimation: Estimation, loci_covariance: Array) -> float | None:
    """Return the genetic correlation between environments in a blend's unpenalised `gxe` fit.

    The penalty inflates environment-specific variances, which biases the blend's own correlations
    towards zero.
    """
    if "gxe" not in estimation.fits or estimation.kernel.panel.unrelated:
        return None
    main_variance, gxe_variance, _ = estimation.fits["gxe"][1].parameters
    between_covariance = main_variance + compute_mean_covariance(
        loci_covariance, np.ones(len(loci_covariance))
    )
    total_variance = main_variance + gxe_variance + np.diag(loci_covariance).mean()
    return float(between_covariance / total_variance) if total_variance else None


def _regress_unseen_environments(estimation: Estimation, task: MixedModelTask) -> Array | None:
    """Return the (u, m) regression of unseen environments' genetic values on the fitted ones'."""
    if "covariates" not in estimation.fits:
        return None
    assert task.similarity is not None
    structure, optimum = estimation.fits["covariates"]
    blend_weight = estimation.weights["covariates"]
    genetic = structure.compute_covariances(optimum.parameters)[0]
    main_variance, covariate_variance, *_ = optimum.parameters
    cross_covariance = main_variance + covariate_variance * task.similarity[len(genetic) :]
    regression = cross_covariance @ np.linalg.pinv(genetic, 1e-10)
    return blend_weight * regression + (1 - blend_weight) / len(genetic)


MODEL = ModelDefinition(
    settings_type=MixedModelSettings,
    fit=fit,
    state_codec=STATE_CODEC,
    build_posterior=MixedModelPosterior,
    needs_genotypes=False,
)
