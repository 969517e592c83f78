"""The settings of the networks. `config/models.yaml` has their defaults and limits."""

from dataclasses import dataclass
from typing import Literal

type InputType = Literal["root", "cholesky", "markers"]


@dataclass(frozen=True, kw_only=True)
class NetworkSettings:
    """Each tuple is an axis of the hyperparameter grid."""

    convolutional: bool
    layers: tuple[int, ...]
    units: tuple[int, ...]
    batch: tuple[int, ...]
    dropout: tuple[float, ...]
    rate: tuple[float, ...]
    # These three are empty for a dense network.
    filters: tuple[int, ...] = ()
    kernel_width: tuple[int, ...] = ()
    pool: tuple[int, ...] = ()
    optimiser: Literal["rmsprop", "adam"]
    inputs: InputType
    search: Literal["halving", "exhaustive"]
    epochs: int
    early_stopping: bool | Literal["auto"]
    patience: int  # epochs without improvement before early stopping
    inner_folds: int
    inner_split: Literal["auto", "lines", "cells"]
    criterion: Literal["mse", "correlation"]

    @property
    def uses_early_stopping(self) -> bool:
        return self.search == "halving" if self.early_stopping == "auto" else self.early_stopping
