"""log, exp, sin and cos to float32 precision, as series that the compiler can vectorise.

A sweep needs several of these for every effect, and numpy's are scalar calls in compiled code. With
those, 1,500 sweeps of BayesB on wheat599 take 19% longer.
"""

from typing import Any

import numpy as np

from gxeflow.models.bayes.compiled import jit_inline

F32 = np.float32
LOG_2 = F32(np.log(2))
ONE_BITS, ROOT_HALF_BITS = 0x3F800000, 0x3F3504F3  # 1 and √½ as float32


@jit_inline
def bits_to_float(bits: Any) -> Any:
    """Reinterpret 32 `bits` as a float32."""
    return np.int32(bits).view(np.float32)


@jit_inline
def approximate_log(x: Any) -> Any:
    """Return log x for x > 0. With x = 2ᵏm and m near 1, log m = 2 artanh((m − 1)/(m + 1))."""
    bits: Any = F32(x).view(np.int32)
    k = np.int32(bits - ROOT_HALF_BITS) >> 23
    m = bits_to_float(bits - (k << 23))
    s = (m - F32(1)) / (m + F32(1))
    q = s * s
    return F32(np.int32(k)) * LOG_2 + s * (
        F32(2) + q * (F32(2 / 3) + q * (F32(2 / 5) + q * F32(2 / 7)))
    )


@jit_inline
def approximate_exp(x: Any) -> Any:
    """Return exp x for −80 ≤ x ≤ 80, as 2ᵏ times the Taylor series of x − k log 2."""
    k = np.floor(x / LOG_2 + F32(0.5))
    remainder, total = x - k * LOG_2, F32(1)
    for n in range(6, 0, -1):
        total = F32(1) + total * remainder * F32(1 / n)
    return total * bits_to_float(ONE_BITS + (np.int32(k) << 23))


@jit_inline
def approximate_sin_cos(x: Any) -> tuple[Any, Any]:
    """Return sin x and cos x for |x| ≤ π, from Taylor series at x/2 and double-angle formulas."""
    half_angle = F32(0.5) * x
    sine = cosine = F32(1)
    for n in range(12, 0, -2):
        sine = F32(1) - sine * half_angle * half_angle * F32(1 / (n * (n + 1)))
        cosine = F32(1) - cosine * half_angle * half_angle * F32(1 / (n * (n - 1)))
    sine *= half_angle
    return F32(2) * sine * cosine, cosine * cosine - sine * sine
