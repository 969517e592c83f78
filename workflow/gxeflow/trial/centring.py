"""Centres and scales a kernel or pedigree relationship on the trial's lines."""

import numpy as np

from gxeflow.trial.arrays import Array


def compute_centring_constants(kernel: Array) -> Array:
    """Return the n column means of the trial's raw (n, n) `kernel`, followed by its scale."""
    means = kernel.mean(axis=0, dtype=float)
    return np.append(means, np.diag(kernel).mean(dtype=float) - means.mean())


def centre_kernel(cross_kernel: Array, diagonal: Array, constants: Array) -> tuple[Array, Array]:
    """Double-centre and scale a raw kernel, so that the trial's mean diagonal is 1.

    `cross_kernel` is (k, n), between k lines and the trial's; `diagonal` is (k,), of those lines
    with themselves; `constants` is (n + 1,), the trial's column means and scale. Return the first
    two, transformed.
    """
    column_means, scale = constants[:-1], constants[-1]
    row_means, grand_mean = cross_kernel.mean(axis=1, dtype=float), column_means.mean()
    centred = cross_kernel - row_means[:, None].astype(cross_kernel.dtype)
    centred -= (column_means - grand_mean).astype(cross_kernel.dtype)
    centred /= float(scale)
    return centred, (diagonal - 2 * row_means + grand_mean) / scale
