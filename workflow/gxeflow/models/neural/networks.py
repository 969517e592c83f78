"""Weights and forward passes of the dense and the convolutional network.

Under `gxe`, a dense network's first layer multiplies a line's features by the main weights and
again by its environment's weights. Only their sum affects the output, so `weights["features"]`
holds that sum, (m, units, r). The optimiser still treats the two as separate parameters; see
`split_gradients`.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np

from gxeflow.models.neural.convolution import (
    CONVOLUTION_COUNT,
    apply_convolutional_layers,
    compute_output_length,
)

# A JAX pytree: arrays by the name that a model file stores them under.
type LayerWeights = dict[str, jax.Array | np.ndarray]


@dataclass(frozen=True)
class Network:
    """The architecture, which determines all array shapes and so the compiled code.

    Model files store these fields by position, so their order must not change.
    """

    environment_count: int
    feature_count: int
    has_interaction: bool
    layers: int
    units: int
    filters: int = 0  # 0 for a dense network
    kernel_width: int = 3
    pool: int = 2

    @property
    def input_count(self) -> int:
        return self.environment_count + self.feature_count * (
            1 + self.environment_count * self.has_interaction
        )


def initialise_weights(network: Network, rng: np.random.Generator) -> LayerWeights:
    """Return Glorot uniform weights and zero biases, as in Keras."""

    def draw_glorot(*shape: int) -> np.ndarray:
        limit = np.sqrt(6 / (np.prod(shape[:-2]) * (shape[-2] + shape[-1])))
        return (2 * rng.random(shape, dtype=np.float32) - 1) * np.float32(limit)

    m, r, units = network.environment_count, network.feature_count, network.units
    weights: LayerWeights = {}
    if network.filters:
        for index, channels in enumerate(pairwise([1] + [network.filters] * CONVOLUTION_COUNT)):
            weights[f"kernel{index}"] = draw_glorot(network.kernel_width, *channels)
            weights[f"shift{index}"] = np.zeros(network.filters, np.float32)
        weights["first"] = draw_glorot(compute_output_length(network) * network.filters, units)
    else:
        first = draw_glorot(network.input_count, units)
        weights |= {"indicators": first[:m], "features": first[m : m + r].T.copy()}
        if network.has_interaction:
            blocks = first[m + r :].reshape(m, r, units).swapaxes(1, 2)
            weights["features"] = np.ascontiguousarray(weights["features"] + blocks)
    weights["bias0"] = np.zeros(units, np.float32)
    for layer in range(1, network.layers + 1):
        width = units if layer < network.layers else 1
        weights[f"weight{layer}"] = draw_glorot(units, width)
        weights[f"bias{layer}"] = np.zeros(width, np.float32)
    return weights


# A GPU's default is TensorFloat-32, with 10 bits of mantissa. Gradients inherit the precision.
@jax.default_matmul_precision("float32")
def run_forward_pass(
    network: Network, weights: LayerWeights, x: jax.Array, masks: Any = None
) -> jax.Array:
    """Return (m, slots) outputs for (m, slots, r) `x`. `masks` are dropout factors per layer."""
    m, slot_count, _ = x.shape
    if network.filters:
        hidden = apply_convolutional_layers(network, weights, x)
    elif network.has_interaction:
        hidden = jnp.einsum("esr,eur->esu", x, weights["features"]) + weights["indicators"][:, None]
    else:
        hidden = x @ weights["features"].T + weights["indicators"][:, None]
    hidden = hidden.reshape(m * slot_count, -1) + weights["bias0"]
    for layer in range(1, network.layers + 1):
        hidden = jax.nn.relu(hidden) * (1 if masks is None else masks[layer - 1])
        hidden = hidden @ weights[f"weight{layer}"] + weights[f"bias{layer}"]
    return hidden.reshape(m, slot_count)


def split_gradients(gradients: LayerWeights) -> LayerWeights:
    """Add the gradient of the main weights, which is the sum of the environments'."""
    if "features" not in gradients or gradients["features"].ndim == 2:
        return gradients
    return gradients | {"main": cast(jax.Array, sum(gradients["features"]))}


def join_updates(updates: LayerWeights) -> LayerWeights:
    """Invert `split_gradients`: add the main weights' update to every environment's sum."""
    joined = dict(updates)
    if "main" in joined:
        joined["features"] = joined["features"] + joined.pop("main")
    return joined
