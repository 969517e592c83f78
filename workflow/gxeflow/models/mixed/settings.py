"""The settings of the mixed model. `config/models.yaml` has their limits."""

from dataclasses import dataclass, replace
from typing import Literal

from gxeflow.models.interface import Task


@dataclass(frozen=True, kw_only=True)
class MixedModelSettings:
    kernel: Literal["gblup", "gk", "ak"] = "gblup"
    bandwidth: float | Literal["auto"] = "auto"  # of gk
    layers: float | Literal["auto"] = "auto"  # of ak
    pedigree_weight: float | Literal["auto"] = "auto"
    factors: int | Literal["auto"] = "auto"
    question: Literal["auto", "tested", "untested"] = "auto"
    # The runner resolves these three into `Task.loci` and `Task.auxiliary_traits`.
    loci: bool | Literal["auto", 0] | None = None
    joint: bool = False
    secondary: bool = True

    @property
    def kernel_parameter(self) -> float | Literal["auto"]:
        """The bandwidth or the layer count; 0 for the linear kernel."""
        return {"gblup": 0, "gk": self.bandwidth, "ak": self.layers}[self.kernel]

    def replace_kernel_parameter(self, value: float) -> MixedModelSettings:
        return (
            replace(self, bandwidth=value) if self.kernel == "gk" else replace(self, layers=value)
        )


type MixedModelTask = Task[MixedModelSettings]
