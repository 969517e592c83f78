"""Downweights environments with excess variance that is not genetic.

Otherwise their errors would be fitted as large genetic differences and dominate the ranking. The
excess variance is passed to the models as known noise.
"""

from dataclasses import replace

import numpy as np

from gxeflow.kernels.equations import HERITABILITIES, compute_heritability_deviances
from gxeflow.kernels.panel import Panel
from gxeflow.trial import Array, Records
from gxeflow.trial.excess_variance import compute_expected_variances

TYPICAL_HERITABILITY = 0.25
CRITICAL_DEVIANCE = 9.5  # exceeded by pure noise with probability 0.001
MAX_LINE_COUNT = 1000


def compute_signal_fractions(records: Records, panel: Panel) -> Array:
    """Return the (m,) fraction of each environment's variance that is not excess noise.

    Variance that the markers explain counts as signal, even if it is specific to the environment.
    """
    variances, expected = compute_expected_variances(records.values)
    signal_fractions = np.ones(len(variances))
    for environment in np.flatnonzero(variances > expected).tolist():
        genetic_fraction = (
            estimate_heritability(records, environment, panel)[0] / TYPICAL_HERITABILITY
        )
        signal_fractions[environment] = min(
            max(expected[environment] / variances[environment], genetic_fraction), 1
        )
    return signal_fractions


def add_excess_noise(records: Records, signal_fractions: Array) -> Records:
    """Return `records` with each environment's excess variance added to `noise`.

    `signal_fractions` is (m,). Excess noise already estimated from replicates is not added again.
    """
    if (signal_fractions == 1).all():
        return records
    mean_noise, noise = records.compute_mean_noise_by_environment(), records.noise.copy()
    for environment in np.flatnonzero(signal_fractions < 1):
        excess = (1 - signal_fractions[environment]) * np.nanvar(
            records.values[environment], ddof=1
        )
        known_excess = max(
            mean_noise[environment] - np.quantile(mean_noise, 0.5, method="lower"), 0
        )
        noise[environment] += records.observed[environment] * max(excess - known_excess, 0)
    return replace(records, noise=noise)


def estimate_heritability(records: Records, environment: int, panel: Panel) -> tuple[float, float]:
    """Return a lower bound on one environment's genomic heritability, and its estimate."""
    rows = np.flatnonzero(records.observed[environment])[:MAX_LINE_COUNT]
    deviances = compute_heritability_deviances(
        panel.relationship[np.ix_(rows, rows)], records.values[environment, rows, None]
    )
    plausible = HERITABILITIES[deviances <= deviances.min() + CRITICAL_DEVIANCE]
    return float(plausible.min()), float(HERITABILITIES[deviances.argmin()])
