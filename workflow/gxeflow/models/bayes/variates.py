"""Random numbers in bulk, as float32.

A sweep needs several for each of its effects. numpy's samplers draw one at a time, so only the bits
come from numpy, and whole arrays are transformed. With numpy's normal and gamma, 1,500 sweeps of
BayesA or BayesB on wheat599 take 40% longer, and those of ridge regression 10%.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gxeflow.models.bayes.compiled import jit_cached, jit_inline
from gxeflow.models.bayes.elementary import (
    F32,
    ONE_BITS,
    approximate_log,
    approximate_sin_cos,
    bits_to_float,
)

Floats = NDArray[np.float32]
Bits = NDArray[np.uint32]

# Numbers per batch: enough to amortise the call overhead, few enough to fit the CPU cache.
BATCH_SIZE = 8000


def draw_bits(rng: np.random.Generator, count: int) -> Bits:
    """Return `count` random 32-bit words."""
    return rng.bit_generator.random_raw((count + 1) // 2).view(np.uint32)[:count]


@jit_inline
def bits_to_uniform(word: Any) -> Any:
    """Map a random 32-bit `word` to the open interval (0, 1), in 2²³ equal steps."""
    return bits_to_float(word >> 9 | ONE_BITS) - F32(1 - 2.0**-24)


def draw_normals(rng: np.random.Generator, count: int) -> Floats:
    """Return `count` standard normal variates."""
    return _apply_box_muller(draw_bits(rng, count + count % 2).reshape(2, -1)).ravel()[:count]


def draw_chi_squares(rng: np.random.Generator, count: int, degrees_of_freedom: int) -> Floats:
    """Return `count` χ² variates. Each two degrees of freedom add −2 log of a uniform variate."""
    variates = _sum_log_uniforms(draw_bits(rng, degrees_of_freedom // 2 * count).reshape(-1, count))
    return variates + draw_normals(rng, count) ** 2 if degrees_of_freedom % 2 else variates


def stream_variates(
    draw: Callable[[int], NDArray[Any]], shape: tuple[int, ...]
) -> Iterator[NDArray[Any]]:
    """Yield random arrays of `shape` indefinitely, generated in batches by `draw(count)`."""
    size = int(np.prod(shape))
    while True:
        yield from draw(max(1, BATCH_SIZE // size) * size).reshape(-1, *shape)


@jit_cached
def _apply_box_muller(words: Bits) -> Floats:
    """Transform (2, k) random `words` to (2, k) standard normal variates."""
    variates = np.empty(words.shape, np.float32)
    for i in range(words.shape[1]):
        radius = np.sqrt(F32(-2) * approximate_log(bits_to_uniform(words[0, i])))
        sine, cosine = approximate_sin_cos(
            F32(2 * np.pi) * (bits_to_uniform(words[1, i]) - F32(0.5))
        )
        variates[0, i], variates[1, i] = radius * sine, radius * cosine
    return variates


@jit_cached
def _sum_log_uniforms(words: Bits) -> Floats:
    """Return −2 Σ log u for each column of `words`, where u is a word as a uniform variate."""
    variates = np.ones(words.shape[1], np.float32)
    for row in range(len(words)):
        for i in range(len(variates)):
            variates[i] *= bits_to_uniform(words[row, i])
    for i in range(len(variates)):
        variates[i] = F32(-2) * approximate_log(variates[i])
    return variates
