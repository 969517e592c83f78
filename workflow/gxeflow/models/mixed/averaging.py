"""The posterior mean over heritabilities and kernel depths, for a single environment.

A deep or narrow kernel is close to I, so its variance is nearly confounded with the error variance.
REML may then estimate zero error and report zero uncertainty. The posterior mean of the covariance
predicts as the full posterior does.
"""

from dataclasses import replace

import numpy as np

from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.lines import Lines
from gxeflow.models.mixed.loci.effects import Loci
from gxeflow.trial import Array, Records

# Depths from the linear kernel to nearly I. Each has `DEPTH_PRIOR_DECAY` times the prior
# probability of the previous one.
DEPTHS = {"ak": (0, 1, 2, 3, 5, 8, 14, 30), "gk": (0.05, 0.25, 0.5, 1, 1.4, 2, 4, 8)}
DEPTH_PRIOR_DECAY = 0.35
HERITABILITIES = (np.arange(50)[:, None] + 0.5) / 50
MIN_MIXTURE_WEIGHT = 0.005


def average_over_depths(
    records: Records, kernel: Kernel, is_depth_free: bool, loci: Loci | None = None
) -> tuple[Kernel, Array, Array]:
    """Return the posterior mean kernel, A and B. The kernel is fixed unless `is_depth_free`."""
    depths = np.array(DEPTHS[kernel.name] if is_depth_free else [kernel.parameter], dtype=float)
    responses = records.values.copy()
    if loci:
        values = loci.compute_values(kernel.panel, Lines(rows=np.arange(responses.shape[1])))[:, 0]
        responses = np.vstack([responses - values[0], values[1:]])
    profiles = [
        _profile_heritabilities(records, responses, replace(kernel, parameter=depth))
        for depth in depths
    ]
    log_likelihoods, genetic, error = np.array(profiles).swapaxes(0, 1)
    weights = (
        np.exp(log_likelihoods - log_likelihoods.max())
        * DEPTH_PRIOR_DECAY ** np.arange(len(depths))[:, None]
    )
    weights /= weights.sum()
    depth_variances = (weights * genetic).sum(axis=1)
    is_retained = depth_variances >= MIN_MIXTURE_WEIGHT * depth_variances.sum()
    mixture_weights = depth_variances[is_retained] / depth_variances[is_retained].sum()
    mixture = (
        tuple(zip(depths[is_retained].tolist(), mixture_weights.tolist(), strict=True))
        if is_depth_free
        else ()
    )
    error_variance = (weights * error).sum()
    residual = max(error_variance - records.compute_mean_noise(), 0.02 * error_variance)
    median_depth = depths[is_retained][np.searchsorted(np.cumsum(mixture_weights), 0.5)]
    kernel = replace(kernel, parameter=float(median_depth), mixture=mixture)
    return kernel, np.array([[depth_variances.sum()]]), np.array([[residual]])


def _profile_heritabilities(records: Records, responses: Array, kernel: Kernel) -> Array:
    """Return (3, h): the restricted log-likelihood, genetic and error variance by heritability.

    `responses` holds the records minus any large loci's values, then the errors in those values.
    """
    rows = np.flatnonzero(records.observed[0])
    root_weights = np.sqrt(records.weights[0, rows])
    if np.ptp(root_weights) > 1e-9:
        eigenvalues, eigenvectors = np.linalg.eigh(
            kernel.matrix[np.ix_(rows, rows)] * np.outer(root_weights, root_weights)
        )
    else:
        eigenvalues, eigenvectors = (
            kernel.eigen if len(rows) == len(kernel.matrix) else kernel.decompose_subset(rows)
        )
    rotated_responses = (root_weights * responses[:, rows]) @ eigenvectors
    intercept = root_weights @ eigenvectors
    precisions = 1 / (HERITABILITIES * np.maximum(eigenvalues, 0) + 1 - HERITABILITIES)
    intercept_precision = precisions @ intercept**2
    sums_of_squares = precisions @ (rotated_responses**2).sum(axis=0)
    sums_of_squares -= ((precisions @ (intercept * rotated_responses).T) ** 2).sum(
        axis=1
    ) / intercept_precision
    log_likelihoods = (
        np.log(precisions).sum(axis=1)
        - np.log(intercept_precision)
        - (len(rows) - 1) * np.log(sums_of_squares)
    )
    variances, heritabilities = sums_of_squares / (len(rows) - 1), HERITABILITIES[:, 0]
    return np.array(
        [log_likelihoods / 2, heritabilities * variances, (1 - heritabilities) * variances]
    )
