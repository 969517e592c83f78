"""`Targets`: quantities to predict for each line, defined by their covariances with the records."""

from typing import NamedTuple

import numpy as np

from gxeflow.trial import Array


class Targets(NamedTuple):
    """t targets over m environments.

    Each is a genomic value plus a line effect. For lines i and j, its covariance with the record of
    j in environment e is `genomic[e]` Kᵢⱼ + `line_effects[e]` Iᵢⱼ.
    """

    weights: Array  # (t, m), of the environments' means and the regressors
    locus_weights: Array  # (t, m), of the large loci's effects
    genomic: Array  # (t, m)
    line_effects: Array  # (t, m)
    genomic_variances: Array  # (t,), per unit of Kᵢᵢ
    line_effect_variances: Array  # (t,)

    @classmethod
    def from_weights(cls, weights: Array, genetic: Array, line_effects: Array) -> Targets:
        """The sums over environments under (t, m) `weights`, given the (m, m) matrices A and C."""
        covariances = weights @ genetic, weights @ line_effects
        return cls(weights, weights, *covariances, *(np.vecdot(c, weights) for c in covariances))

    def select_rows(self, indices: np.ndarray | slice) -> Targets:
        return Targets(*(array[indices] for array in self))
