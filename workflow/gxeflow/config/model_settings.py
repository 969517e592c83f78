"""The static type of a model's settings. `models.yaml` has their limits and defaults."""

from typing import Literal, TypedDict

type Auto = Literal["auto"]


class PriorSettings(TypedDict, total=False):
    explained: float
    degrees_of_freedom: int
    inclusion: float
    inclusion_weight: float


class ModelSettings(TypedDict, total=False):
    """The keys of `settings` and `fixed` in `models.yaml`. A model has only its own entry's."""

    # Kernel models
    kernel: Literal["gblup", "gk", "ak"]
    bandwidth: float | Auto
    layers: int | Auto | list[int]  # a list only for a network
    pedigree_weight: float | Auto
    factors: int | Auto
    loci: bool | Literal["auto", 0] | None
    joint: bool
    secondary: bool
    question: Literal["auto", "tested", "untested"]
    # Samplers
    prior: Literal["ridge", "bayesa", "bayesb"]
    iterations: int | Auto
    max_iterations: int
    burn_in: int
    thin: int
    chains: int | Auto
    priors: PriorSettings
    # Networks
    convolutional: bool
    units: list[int]
    batch: list[int]
    dropout: list[float]
    rate: list[float]
    filters: list[int]
    kernel_width: list[int]
    pool: list[int]
    optimiser: Literal["rmsprop", "adam"]
    inputs: Literal["root", "cholesky", "markers"]
    search: Literal["halving", "exhaustive"]
    epochs: int
    early_stopping: bool | Auto
    patience: int
    inner_folds: int
    inner_split: Literal["auto", "lines", "cells"]
    criterion: Literal["mse", "correlation"]
    # Baselines
    use_lines: bool


def get_kernel_choice(settings: ModelSettings) -> tuple[str, float | Auto]:
    """Return the kernel name in a model's `settings`, and its parameter or "auto" if searched."""
    name = settings.get("kernel", "gblup")
    if name == "gblup":
        return name, 0
    parameter = settings["bandwidth"] if name == "gk" else settings["layers"]
    assert not isinstance(parameter, list)
    return name, parameter


def get_max_sweep_count(settings: ModelSettings) -> int:
    """Return the most iterations that a sampler's `settings` allow."""
    iterations = settings["iterations"]
    return settings["max_iterations"] if iterations == "auto" else iterations


def has_loci(settings: ModelSettings, structure: str) -> bool:
    """Whether a model searches for large loci. By default, only under the structure `auto`."""
    loci_setting = settings.get("loci", 0)
    return structure == "auto" if loci_setting is None else bool(loci_setting)
