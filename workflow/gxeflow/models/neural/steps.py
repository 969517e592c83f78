"""The JIT-compiled training and prediction functions.

Dropout and learning rate are arguments, not constants, and arrays have the same shapes in every
fold, so one compilation serves many grid points.
"""

import math
import os
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import optax

from gxeflow.models.neural.device import COMPILER_OPTIONS
from gxeflow.models.neural.networks import (
    LayerWeights,
    Network,
    join_updates,
    run_forward_pass,
    split_gradients,
)
from gxeflow.storage.caches import get_cache_directory

if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
    jax.config.update("jax_compilation_cache_dir", str(get_cache_directory("jax")))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


# With Keras's default constants.
OPTIMISERS = {
    "rmsprop": optax.scale_by_rms(decay=0.9, eps=1e-7),
    "adam": optax.scale_by_adam(eps=1e-7),
}


def generate_dropout_masks(seed: Any, step: Any, shape: tuple[int, ...], dropout: Any) -> Any:
    """Return inverted-dropout factors of `shape`, from a multiply-and-shift hash of a counter.

    JAX's random generator would take a tenth of a training step.
    """
    size = math.prod(shape)
    bits = jnp.arange(size, dtype=jnp.uint32) + jnp.uint32(step) * jnp.uint32(size) + seed
    for multiplier in 0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35:
        bits *= jnp.uint32(multiplier)
        bits ^= bits >> 15
    return ((bits >> 8).astype(jnp.int32) >= dropout * 2**24).reshape(shape) / (1 - dropout)


def compute_loss(
    network: Network, weights: LayerWeights, x: Any, y: Any, sample_weights: Any, masks: Any = None
) -> Any:
    """Return the weighted mean squared error of a batch. Empty slots have a weight of 0."""
    errors = run_forward_pass(network, weights, x, masks) - y
    return (sample_weights * errors**2).sum() / sample_weights.sum()


def _apply_step(
    network: Network,
    optimiser: str,
    features: Any,
    batches: Any,
    run_parameters: Any,
    index: Any,
    state: Any,
) -> Any:
    """Return `state`, (weights, optimiser moments), after the step at `index` of `batches`.

    `batches` holds (steps, m, slots) lines, targets and sample weights. `run_parameters` is
    (seed, dropout, learning rate).
    """
    (seed, dropout, rate), (weights, moments) = run_parameters, state
    lines, y, sample_weights = (array[index] for array in batches)
    masks = generate_dropout_masks(
        seed, index, (network.layers, lines.size, network.units), dropout
    )
    gradients = jax.grad(partial(compute_loss, network))(
        weights, features[lines], y, sample_weights, masks
    )
    directions, moments = OPTIMISERS[optimiser].update(split_gradients(gradients), moments)
    return jax.tree.map(lambda w, d: w - rate * d, weights, join_updates(directions)), moments


@cache
def compile_epoch(network: Network, optimiser: str, is_vmapped: bool) -> Any:
    """Compile a function that returns `state` after the first `step_count` of `batches`.

    If `is_vmapped`, all its arguments but `features` have a first run axis.
    """

    def run_epoch(state: Any, features: Any, batches: Any, step_count: Any, parameters: Any) -> Any:
        apply_step = partial(_apply_step, network, optimiser, features, batches, parameters)
        if not is_vmapped:
            return jax.lax.fori_loop(0, step_count, apply_step, state)

        def apply_masked_step(index: Any, state: Any) -> Any:
            select = partial(jnp.where, index < step_count)
            return jax.tree.map(select, apply_step(index, state), state)

        # With a static trip count, the host does not wait for the GPU to test the loop's condition.
        return jax.lax.fori_loop(0, len(batches[0]), apply_masked_step, state)

    return jax.jit(
        jax.vmap(run_epoch, (0, None, 0, 0, 0)) if is_vmapped else run_epoch,
        donate_argnums=0,
        compiler_options=COMPILER_OPTIONS,
    )


@cache
def compile_forward_pass(network: Network, is_vmapped: bool) -> Any:
    """Compile the forward pass. If `is_vmapped`, weights and features have a first run axis."""
    function = partial(run_forward_pass, network)
    return jax.jit(
        jax.vmap(function) if is_vmapped else function, compiler_options=COMPILER_OPTIONS
    )


@jax.jit
def gather_rows(features: jax.Array, lines: Any) -> jax.Array:
    return features[lines]
