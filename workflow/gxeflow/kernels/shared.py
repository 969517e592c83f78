"""Precomputed kernel decompositions, shared by all cross-validation fits of a model."""

from collections.abc import Iterator, Mapping
from typing import Any

from gxeflow.config.limits import MAX_SHARED_KERNEL_LINES
from gxeflow.kernels.equations import PARAMETER_GRIDS
from gxeflow.kernels.kernel import Kernel
from gxeflow.kernels.panel import Panel
from gxeflow.trial import Array, Trial


def compute_max_coverage(trial: Trial) -> float:
    """Return the largest fraction of the core lines that has records in one environment."""
    return float(
        max(trait.observed.sum(axis=1).max() / len(trial.core) for trait in trial.traits.values())
    )


class Decompositions(Mapping[str, Array]):
    """The decompositions that save time when shared, by `KernelKey.label`, computed on access."""

    def __init__(self, relationship: Array, name: str, parameter: Any, max_coverage: float) -> None:
        parameters = list(PARAMETER_GRIDS[name]) if parameter == "auto" else [parameter]
        if name == "ak" and len(parameters) > 1:
            parameters.append(0)  # the linear kernel, which `auto` may choose
        panel = Panel(kinship=relationship)
        if panel.unrelated:
            name, parameters = "gblup", [0]
        # In a large trial, sharing saves time only if `parameter` is fixed and one environment has
        # records of at least half the lines.
        if len(relationship) > MAX_SHARED_KERNEL_LINES and (
            len(parameters) > 1 or max_coverage < 0.5
        ):
            parameters = []
        kernels = [Kernel(panel, name, candidate) for candidate in parameters]
        self._kernels = {kernel.key.label: kernel for kernel in kernels}

    def __getitem__(self, label: str) -> Array:
        kernel = self._kernels[label]
        decomposition, kernel.arrays.matrix = kernel.decomposition, None
        return decomposition

    def __contains__(self, label: object) -> bool:
        return label in self._kernels

    def __iter__(self) -> Iterator[str]:
        return iter(self._kernels)

    def __len__(self) -> int:
        return len(self._kernels)
