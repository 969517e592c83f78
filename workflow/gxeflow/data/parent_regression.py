"""The single step for hybrids' parents: q ungenotyped ones, given g genotyped ones and a pedigree.

It is the kriging of `gxeflow.trial.kriging`, with an unknown mean for each pool.
"""

from typing import NamedTuple

import numpy as np

from gxeflow.trial import Array, Indices
from gxeflow.trial.kriging import compute_kriging


class ParentRegression(NamedTuple):
    weights: Array  # (q, g); each row sums to 1
    covariance: Array  # (q, q), in units of the genotyped parents' variance within pools


def regress_on_pedigree(pedigree: Array, pools: Indices, unknown_count: int) -> ParentRegression:
    """Condition the first `unknown_count` of P parents on the others.

    `pedigree` is their (P, P) relationship, and `pools` is (P,). A pool without a genotyped parent
    shares the other pool's mean.
    """
    unknown, known = slice(unknown_count), slice(unknown_count, None)
    design = np.eye(2)[pools] if np.ptp(pools[known]) else None
    kriging = compute_kriging(pedigree[known, known], pedigree[unknown, known], design)
    reference = pedigree[known, known] + kriging.nugget * np.eye(len(pools[known]))
    variance = compute_within_pool_variance(reference, pools[known]) or 1
    kriging = kriging._replace(reference_variance=variance)
    return ParentRegression(kriging.weights, kriging.compute_covariance(pedigree[unknown, unknown]))


def regress_on_pools(pools: Indices, unknown_count: int) -> ParentRegression:
    """Without a pedigree, a parent has the mean of its pool's genotyped parents, or else of all."""
    unknown_pools, known_pools = np.split(pools, [unknown_count])
    weights = (unknown_pools[:, None] == known_pools).astype(float)
    weights[~weights.any(axis=1)] = 1
    return ParentRegression(weights / weights.sum(axis=1, keepdims=True), np.eye(unknown_count))


def compute_within_pool_variance(kinship: Array, pools: Indices) -> float:
    """Return the expected variance around their pools' means of g parents with (g, g) `kinship`."""
    is_same_pool = pools[:, None] == pools
    square_sum = np.trace(kinship) - (kinship * is_same_pool / is_same_pool.sum(axis=0)).sum()
    return float(square_sum) / max(len(kinship) - len(set(pools)), 1)
