"""What depends on the device that JAX computes on."""

import jax

from gxeflow.errors import GxeflowError
from gxeflow.models.neural.networks import Network

# Without this, XLA chooses GPU kernels by timing them, and allows sums in varying order.
COMPILER_OPTIONS = {"xla_gpu_deterministic_ops": True}
MAX_GROUP_SIZE = 30
# An upper bound, for a float32 weight or activation with its gradient, moments and temporaries.
BYTES_PER_ELEMENT = 40


def require_gpu() -> None:
    """Raise unless JAX computes on a GPU."""
    try:
        if (backend := jax.default_backend()) == "gpu":
            return
        cause = f"JAX's backend is {backend!r}"
    except RuntimeError as error:
        cause = f"JAX has no backend ({error})"
    raise GxeflowError(
        f"`gpu` is true, but {cause}. Install gxeflow with its `gpu` extra, and check that "
        "`nvidia-smi` lists a GPU on this machine; or remove `gpu`."
    )


def get_max_group_size(network: Network, batch_size: int) -> int:
    """Return the maximum number of networks to train in one vmapped call.

    It depends on the device's total memory, not on what is free, so a rerun has the same groups.
    """
    if jax.default_backend() == "cpu":
        return 1
    element_count = network.input_count * (network.units + batch_size * network.filters)
    capacity = jax.devices()[0].memory_stats()["bytes_limit"] // (BYTES_PER_ELEMENT * element_count)
    return max(1, min(MAX_GROUP_SIZE, capacity))
