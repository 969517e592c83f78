"""The settings of the Bayesian regressions. `config/models.yaml` has their defaults and limits."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class PriorSettings:
    explained: float  # the fraction of the variance that the priors' modes give to the markers
    degrees_of_freedom: int
    # The mean and the sample size of BayesB's Beta prior on the inclusion rate.
    inclusion: float = 1
    inclusion_weight: float | None = None


@dataclass(frozen=True, kw_only=True)
class BayesianSettings:
    prior: Literal["ridge", "bayesa", "bayesb"]
    priors: PriorSettings
    iterations: int | Literal["auto"]
    max_iterations: int
    burn_in: int
    thin: int
    chains: int | Literal["auto"]
    # Only `brr` has these three.
    kernel: Literal["gblup", "gk", "ak"] = "gblup"
    bandwidth: float | Literal["auto"] = "auto"
    layers: int | Literal["auto"] = "auto"
