"""The expected progeny SD of a cross whose parents' calls are not all known."""

import numpy as np

from gxeflow.trial import Array

MIN_REFERENCE_COUNT, MAX_REFERENCE_COUNT = 10, 50  # genotyped lines that calibrate the SD


def compute_distances(relationship: Array) -> Array:
    """Return the (k, k) root mean square differences in genotype, from a (k, k) `relationship`."""
    diagonal = np.diag(relationship)
    return np.sqrt(np.maximum(diagonal[:, None] + diagonal - 2 * relationship, 0))


def estimate_sd_per_distance(standardised_calls: Array, variances: Array) -> float:
    """Return the ratio of progeny SD to parents' distance, over all crosses of r inbred lines.

    `standardised_calls` is (r, p), and `variances` is the (r, r) progeny variances. The result is
    NaN if no two lines differ.
    """
    pairs = np.triu_indices(len(variances), 1)
    relationship = standardised_calls @ standardised_calls.T / standardised_calls.shape[1]
    total_distance = compute_distances(relationship)[pairs].sum()
    return float(np.sqrt(variances[pairs]).sum() / (total_distance or np.nan))
