"""The mixed model without markers, where K is diagonal and only A + B is identifiable.

Covariance between environments is attributed to A. Environment-specific variance is attributed to A
only where replicates give the error variance, and otherwise to B.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh

from gxeflow.kernels.panel import Panel
from gxeflow.models.mixed.estimation import Estimation, estimate_model
from gxeflow.models.mixed.line_effects import has_known_error
from gxeflow.models.mixed.seasons.estimation import estimate_model_decline
from gxeflow.models.mixed.settings import MixedModelTask
from gxeflow.trial import Array, Records

MIN_ERROR_FRACTION, MAX_ERROR_FRACTION = 0.01, 0.99  # of the environment-specific variance


def estimate_unrelated(records: Records, panel: Panel, task: MixedModelTask) -> Estimation:
    """Estimate A + B, and partition it into A and B."""
    is_single_environment = len(records.values) == 1
    settings = replace(task.settings, kernel="gblup", question="tested")
    blended = task.blended and not is_single_environment
    if task.line_table and (decline := estimate_model_decline(records, task)):
        offsets = task.line_table.compute_cohort_offsets()
        panel = panel.rescale_variances(np.exp(-2 * decline * offsets))
    estimation = estimate_model(records, panel, replace(task, settings=settings, blended=blended))
    season_weight, covariances = estimation.split_blend()
    total = covariances.sum(axis=0)
    if is_single_environment:
        total = _compute_truncated_mean(total, records)
    specific_covariance = np.diag(1 / np.diag(np.linalg.inv(total)))
    # Scale to the largest specific variances that keep A positive definite. With one environment
    # the partition is not identifiable, so take half.
    specific_covariance *= (0.5 if is_single_environment else MAX_ERROR_FRACTION) / eigh(
        specific_covariance, total, eigvals_only=True
    )[-1]
    residual = specific_covariance * np.where(has_known_error(records), MIN_ERROR_FRACTION, 1)
    if estimation.season_fit:
        structure, optimum = estimation.season_fit
        season_residual = structure.compute_covariances(optimum.parameters)[1]
        residual += season_weight * (
            (1 - compute_genetic_fraction(records)) * season_residual - residual
        )
        total = estimation.genetic + estimation.residual
    return replace(estimation, genetic=total - residual, residual=residual)


def compute_genetic_fraction(records: Records) -> float:
    """Return the fraction of the structure `seasons`' B that is attributed to A."""
    return (1 - MIN_ERROR_FRACTION) * float(has_known_error(records).mean())


def _compute_truncated_mean(variance: Array, records: Records) -> Array:
    """Return the mean of the estimate's normal distribution, truncated at zero.

    A variance of exactly zero would give every line a prediction error of zero.
    """
    from scipy.special import erfcx  # slow to import, and most fits never get here

    standard_error = (variance + records.compute_mean_noise()) * 2 / np.sqrt(records.observed.sum())
    return variance + standard_error * np.sqrt(2 / np.pi) / erfcx(
        -np.minimum(variance / standard_error, 20) / np.sqrt(2)
    )


def partition_covariance_errors(errors: Array, records: Records) -> Array:
    """Partition (q, 2, m, m) errors between A and B in the same way as A + B."""
    total = errors.sum(axis=1)
    residual = total * np.diag(~has_known_error(records))
    return np.stack([total - residual, residual], axis=1)
