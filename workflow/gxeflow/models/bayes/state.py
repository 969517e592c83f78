"""A fitted Bayesian regression, and its keys in model files.

There are d stored draws of t rows of q effects: the main effects, then any of each environment.
"""

from dataclasses import dataclass

from gxeflow.models.bayes.variates import Floats
from gxeflow.storage.codec import Codec, Converted
from gxeflow.trial import Array


@dataclass(frozen=True, eq=False)
class KernelRoot:
    """Defines regressors that are the columns of a kernel's square root."""

    kernel_name: str
    kernel_parameter: float
    mapping: Array  # (n, q), from a line's row of the kernel to its regressors


@dataclass(frozen=True, eq=False, kw_only=True)
class BayesianState:
    """All values are in the trait's units."""

    effects: Array  # (t, q), posterior means
    draws: Floats  # (d, t, q)
    means: Array  # (m,), of the environments
    mean_draws: Array  # (d, m), the same draws of those means, up to a constant
    covariance: Array  # (m, m), of an average line's genetic values
    kernel_root: KernelRoot | None = None  # None if the regressors are the markers


STATE_CODEC = Codec(
    BayesianState,
    effects="effects",
    draws="draws",
    means="means",
    mean_draws="mean_draws",
    covariance="covariance",
    kernel_root=Codec(
        KernelRoot,
        kernel_name=Converted("kernel", str),
        kernel_parameter=Converted("parameter", float),
        mapping="mapping",
    ),
)
