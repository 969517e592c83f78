"""Groups of environments that are linked by common lines."""

import numpy as np

from gxeflow.trial.arrays import Indices, Mask


def label_connected_environments(observed: Mask) -> Indices:
    """Return (m,) group labels from 0, for the (m, n) mask of `observed` cells.

    Environments of different groups share no line, directly or through other environments.
    """
    incidence = observed.astype(np.float32)
    is_linked = (incidence @ incidence.T > 0) | np.eye(len(observed), dtype=bool)
    labels = np.arange(len(observed))
    while ((minima := np.where(is_linked, labels, len(labels)).min(axis=1)) != labels).any():
        labels = minima
    return np.unique(labels, return_inverse=True)[1]
