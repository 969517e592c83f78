"""Split R-hat and effective sample size.

These are the forms without rank normalisation, which suit near-normal quantities. arviz-stats has
them too, and the tests compare with it, but importing it takes longer than many fits.
"""

import numpy as np

from gxeflow.trial import Array


def compute_rhat_and_ess(traces: Array) -> tuple[Array, Array]:
    """Return the (q,) split R-hat and effective sample size of (chains, draws, q) `traces`."""
    length = traces.shape[1] // 2
    halves = np.concatenate([traces[:, :length], traces[:, -length:]]).astype(float)
    means = halves.mean(axis=1, keepdims=True)
    fft_length = 1 << (2 * length - 1).bit_length()
    power = sum(np.abs(np.fft.rfft(half.T, fft_length)) ** 2 for half in halves - means)
    covariance = np.fft.irfft(power, fft_length).T[:length] / (length * len(halves))
    within_variance = np.maximum(covariance[0] * length / (length - 1), 1e-300)
    pooled_variance = np.maximum(covariance[0] + means[:, 0].var(axis=0, ddof=1), 1e-300)
    correlation = 1 - (within_variance - covariance) / pooled_variance
    correlation[0] = 1
    # Geyer's initial monotone sequence: force sums of adjacent lags to be positive and decreasing.
    pair_sums = correlation[: length - 1 : 2] + correlation[1::2]
    autocorrelation_time = 2 * np.maximum(np.minimum.accumulate(pair_sums), 0).sum(axis=0) - 1
    draw_count = length * len(halves)
    return np.sqrt(pooled_variance / within_variance), draw_count / np.maximum(
        autocorrelation_time, 1 / np.log10(draw_count)
    )
