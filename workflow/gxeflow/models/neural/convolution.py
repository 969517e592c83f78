"""The convolutional network, up to its dense layer, without convolving blocks of zeros.

Under `gxe` an input is zero outside two segments: the head, with the indicators and features, and
its environment's block. An output whose receptive field is all zeros has the same constant value
for every record, so only windows over those two segments are convolved. Both hold the same
features, so if their offset is a multiple of the stride, the block's inner outputs are copies of
the head's. The result is exact.
"""

from functools import reduce
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

if TYPE_CHECKING:
    from gxeflow.models.neural.networks import LayerWeights, Network

CONVOLUTION_COUNT = 3


def compute_receptive_field(network: Network) -> tuple[int, int]:
    """Return the stride and the size of the last pooling layer's receptive field, in inputs."""
    size = 1
    for _ in range(CONVOLUTION_COUNT):
        size = size * network.pool + network.kernel_width - 1
    return network.pool**CONVOLUTION_COUNT, size


def compute_output_length(network: Network) -> int:
    """Return the number of positions in the last pooling layer's output."""
    stride, field_size = compute_receptive_field(network)
    return (network.input_count - field_size) // stride + 1


def apply_convolutional_layers(network: Network, weights: LayerWeights, x: jax.Array) -> jax.Array:
    """Return the dense layer's (m, slots, units) sums, without bias, for (m, slots, r) `x`."""
    m, slot_count, r = x.shape
    stride, field_size = compute_receptive_field(network)
    length = compute_output_length(network)
    segments = [jnp.broadcast_to(jnp.eye(m, dtype=x.dtype)[:, None], (m, slot_count, m)), x]
    if network.has_interaction:
        segments += [x * (np.arange(m) == e)[:, None, None] for e in range(m)]
    inputs = jnp.concatenate(segments, axis=2)
    dense = weights["first"].reshape(length, -1)

    def convolve_windows(starts: np.ndarray, count: int) -> jax.Array:
        """Return (m, slots, count, filters) outputs, from position `starts[e]` in environment e."""
        span = (count - 1) * stride + field_size
        windows = jnp.stack([inputs[e, :, s * stride :][:, :span] for e, s in enumerate(starts)])
        return _convolve_and_pool(network, weights, windows.reshape(m * slot_count, span)).reshape(
            m, slot_count, count, -1
        )

    head_length = min(length, (m + r - 1) // stride + 1)
    head_outputs = convolve_windows(np.zeros(m, int), head_length)
    if head_length == length:
        return head_outputs.reshape(m, slot_count, -1) @ weights["first"]

    # All windows have the same length; positions that overlap the head are masked out.
    count = min(length, (r + field_size - 2) // stride + 1)
    starts = np.clip(-((field_size - 1 - m - r * np.arange(1, m + 1)) // stride), 0, length - count)
    beyond_head = (starts[:, None] + np.arange(count) >= head_length)[:, None, :, None]
    zero_output = _convolve_and_pool(network, weights, jnp.zeros((1, field_size), x.dtype))[0, 0]
    # This many outputs at each end of a window can have inputs outside the block.
    edge_length = 2 * -(-field_size // stride)
    if r % stride == 0 and count > 2 * edge_length:
        source_starts = starts + edge_length - r * np.arange(1, m + 1) // stride
        inner = jnp.stack(
            [
                head_outputs[e, :, s : s + count - 2 * edge_length]
                for e, s in enumerate(source_starts)
            ]
        )
        block_outputs = jnp.concatenate(
            [
                convolve_windows(starts, edge_length),
                inner,
                convolve_windows(starts + count - edge_length, edge_length),
            ],
            axis=2,
        )
    else:
        block_outputs = convolve_windows(starts, count)
    block_outputs = (block_outputs - zero_output) * beyond_head
    blocks = jnp.stack([dense[start : start + count] for start in starts]).reshape(
        m, -1, network.units
    )
    return (
        zero_output @ dense[head_length:].sum(axis=0).reshape(network.filters, -1)
        + head_outputs.reshape(m, slot_count, -1) @ dense[:head_length].reshape(-1, network.units)
        + jnp.einsum("esk,eku->esu", block_outputs.reshape(m, slot_count, -1), blocks)
    )


def _convolve_and_pool(network: Network, weights: LayerWeights, rows: jax.Array) -> jax.Array:
    """Apply convolution, ReLU and max pooling, CONVOLUTION_COUNT times, to (k, length) `rows`.

    One matrix product gives all outputs of a pooling window, from one copy of their inputs.
    """
    width, pool = network.kernel_width, network.pool
    hidden = rows[..., None]
    for index in range(CONVOLUTION_COUNT):
        kernel, count = weights[f"kernel{index}"], (hidden.shape[1] - width + 1) // pool
        taps = [hidden[:, k : k + (count - 1) * pool + 1 : pool] for k in range(width + pool - 1)]
        shifted = [jnp.pad(kernel, ((k, pool - 1 - k), (0, 0), (0, 0))) for k in range(pool)]
        patches = jnp.concatenate(taps, axis=2).reshape(len(rows) * count, -1)
        sums = patches @ jnp.concatenate(shifted, axis=2).reshape(patches.shape[1], -1)
        outputs = jnp.split(sums.reshape(len(rows), count, -1), pool, axis=2)
        # Pooling commutes with the bias and ReLU. `where` has a cheaper gradient than `maximum`.
        pooled = reduce(lambda a, b: jnp.where(a >= b, a, b), outputs)
        hidden = jax.nn.relu(pooled + weights[f"shift{index}"])
    return hidden
