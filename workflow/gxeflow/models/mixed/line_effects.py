"""Estimates C, the part of B that is due to line effects which the markers do not capture.

A line's total value is its genomic value plus its line effect. C leaves V unchanged, and therefore
also the likelihood and the predictions of records.
"""

import numpy as np
from scipy.linalg import eigh

from gxeflow.trial import Array, Mask, Records

MAX_RESIDUAL_FRACTION = 0.7


def estimate_line_effect_covariance(
    genetic: Array, residual: Array, records: Records, uncaptured_ratio: float
) -> Array:
    """Return the (m, m) matrix C, given A (`genetic`) and B (`residual`).

    `uncaptured_ratio` is the genetic variance that the kernel is expected to miss, divided by the
    variance that it captures.
    """
    if len(residual) == 1 and is_replicated(records):
        return residual  # plot error is known, so all of B is repeatable
    common = extract_common_covariance(residual, records.compute_standard_deviations())
    # Environment-specific line effects are confounded with error, so assume that they are
    # proportional to the environment-specific part of A.
    standard_deviations = np.sqrt(np.diag(genetic))
    specific = np.maximum(
        np.diag(
            genetic
            - extract_common_covariance(
                genetic + 1e-9 * np.eye(len(genetic)), standard_deviations + 1e-6
            )
        ),
        0,
    )
    specific = np.diag(specific * uncaptured_ratio)
    max_eigenvalue = eigh(specific, residual - common, eigvals_only=True)[-1]
    return common + specific * min(1, MAX_RESIDUAL_FRACTION / max(max_eigenvalue, 1e-12))


def extract_common_covariance(covariance: Array, standard_deviations: Array) -> Array:
    """Return the rank-one covariance of an effect that is common to all environments.

    Its variance is the mean off-diagonal covariance, capped so that subtracting the result from
    `covariance` leaves a positive definite matrix.
    """
    max_variance = 0.95 / (standard_deviations @ np.linalg.solve(covariance, standard_deviations))
    return np.clip(
        compute_mean_covariance(covariance, standard_deviations), 0, max_variance
    ) * np.outer(standard_deviations, standard_deviations)


def compute_mean_covariance(covariances: Array, standard_deviations: Array) -> Array:
    """Return the mean standardised off-diagonal entry of (..., m, m) `covariances`."""
    environment_count = len(standard_deviations)
    weights = (
        (1 - np.eye(environment_count))
        / np.outer(standard_deviations, standard_deviations)
        / max(environment_count * (environment_count - 1), 1)
    )
    return np.tensordot(covariances, weights, 2)


def has_known_error(records: Records) -> Mask:
    """Return the (m,) mask of environments in which every record has a known error variance."""
    return np.asarray(((records.noise > 0) | ~records.observed).all(axis=1))


def is_replicated(records: Records) -> bool:
    """Whether the known noise rests on the replicates or standard errors of many lines."""
    noise = records.noise[records.observed]
    return bool(noise.all() and (not np.ptp(noise) or (noise == noise.max()).mean() < 0.8))
