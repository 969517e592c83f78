"""Each environment's share in a list's target, by how well it separates the lines."""

import numpy as np

from gxeflow.kernels.panel import Panel
from gxeflow.models.noise import (
    TYPICAL_HERITABILITY,
    compute_signal_fractions,
    estimate_heritability,
)
from gxeflow.trial import Array, Mask, Records, Trial

MIN_ENVIRONMENT_COUNT = 3  # of two that disagree, either may be the uninformative one
# An environment has a full share from this fraction of the mean correlation with the lines' values.
FULL_SHARE_CORRELATION = 0.7
FULL_SHARE_VARIANCE = 0.4  # of the median variance, where heritability cannot be estimated
# Of the mean genetic variance. Differences far below it, such as traces of disease, do not count.
MIN_VARIANCE_FRACTION = 0.1
MIN_SHARE = 0.02


def compute_target_shares(trial: Trial, trait: str, held_out: Mask, panel: Panel) -> Array:
    """Return (m,) multiples of an equal share, at most 1, from the cells outside `held_out`."""
    records = trial.select_training_records(trait, held_out, True).select_lines(panel.core)
    shares = compute_signal_fractions(records, panel)
    varies = np.fmax.reduce(records.values, axis=1) > np.fmin.reduce(records.values, axis=1)
    if varies.sum() >= MIN_ENVIRONMENT_COUNT:
        records = Records(records.values[varies], records.noise[varies])
        shares[varies] = np.minimum(shares[varies], _compute_separation(records, panel))
    return shares


def _compute_separation(records: Records, panel: Panel) -> Array:
    """Return (m,) shares: below 1 only where nothing shows that the lines' differences are real.

    They are real if other environments, replicates or relatives confirm them.
    """
    records = records.standardise_values()[0]
    loadings, variances = records.loadings, records.compute_standard_deviations() ** 2
    shares = (loadings.correlations / loadings.mean_correlation / FULL_SHARE_CORRELATION) ** 2
    genetic_variance = np.mean((loadings.mean_correlation * loadings.genetic_scales) ** 2)
    noise = records.compute_mean_noise_by_environment()
    for index in np.flatnonzero(shares < 1).tolist():
        if noise[index]:
            variance = np.nanvar(records.values[index], ddof=1)
            share = (1 - noise[index] / variance) / TYPICAL_HERITABILITY
        elif panel.unrelated:
            share = variances[index] / np.median(variances) / FULL_SHARE_VARIANCE
        else:
            share = estimate_heritability(records, index, panel)[1] / TYPICAL_HERITABILITY
        max_share = variances[index] / genetic_variance / MIN_VARIANCE_FRACTION
        shares[index] = max(shares[index], min(share, max_share))
    return np.clip(shares, MIN_SHARE, 1)
