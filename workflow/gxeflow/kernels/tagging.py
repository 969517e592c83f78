"""Estimates the fraction of a locus's variance that a panel's markers do not tag."""

import numpy as np

from gxeflow.kernels import equations
from gxeflow.trial import Array
from gxeflow.trial.calls import CodedCalls

DEFAULT_UNTAGGED_FRACTION, MAX_UNTAGGED_FRACTION = 0.1, 0.6


def estimate_untagged_fraction(calls: CodedCalls, moments: Array, relationship: Array) -> float:
    """Return 1 − the heritability of held-out markers under G of the remaining ones.

    The lines of the (g, p) `calls` are the first g of `relationship`.
    """
    if (marker_count := calls.shape[1]) < 10:
        return DEFAULT_UNTAGGED_FRACTION
    rng = np.random.default_rng(0)
    rows = np.sort(rng.permutation(len(calls))[:300])
    held_out = np.sort(rng.permutation(marker_count)[: min(marker_count // 5, 200)])
    x = equations.standardise_calls(calls[:, held_out][rows], moments[:, held_out])
    remaining_relationship = relationship[np.ix_(rows, rows)] - x @ x.T / marker_count
    heritability = equations.HERITABILITIES[
        equations.compute_heritability_deviances(remaining_relationship, x).argmin()
    ]
    # The second factor corrects for the held-out markers, which the full panel includes.
    return float(
        min((1 - heritability) * (1 - len(held_out) / marker_count), MAX_UNTAGGED_FRACTION)
    )
