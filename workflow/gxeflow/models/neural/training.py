"""Trains networks of one architecture: sequentially on a CPU, vectorised with vmap on a GPU."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from gxeflow.models.neural.batches import Examples, arrange_batches
from gxeflow.models.neural.networks import (
    LayerWeights,
    Network,
    initialise_weights,
    split_gradients,
)
from gxeflow.models.neural.steps import OPTIMISERS, compile_epoch, compile_forward_pass, gather_rows
from gxeflow.trial import Array, Indices, Mask


@dataclass(frozen=True)
class Run:
    """The settings that may differ between the networks of one `Trainer`."""

    dropout: float
    rate: float
    cells: Mask  # (m, n), to train on
    seed: int


class Trainer:
    """Trains one network per run. With several runs, `state` has a first run axis."""

    def __init__(
        self,
        network: Network,
        optimiser: str,
        batch_size: int,
        examples: Examples,
        runs: Sequence[Run],
    ) -> None:
        self.network, self.examples = network, examples
        self.slots, self.is_vmapped = examples.compute_slot_count(batch_size), len(runs) > 1
        self.features = jax.device_put(examples.features)
        self._compiled_epoch = compile_epoch(network, optimiser, self.is_vmapped)
        # Runs with the same seed and cells share their initial weights and their batches.
        self._stream_keys = [(run.seed, run.cells.tobytes()) for run in runs]
        self._streams = {
            key: (run.cells, np.random.default_rng(run.seed))
            for key, run in zip(self._stream_keys, runs, strict=True)
        }
        weights = [initialise_weights(network, rng) for _, rng in self._streams.values()]
        # Allocated with numpy, since JAX would compile a function for the zeros of each shape.
        shapes = jax.eval_shape(OPTIMISERS[optimiser].init, split_gradients(weights[0]))
        moments = jax.tree.map(
            lambda shape_dtype: np.zeros(shape_dtype.shape, shape_dtype.dtype), shapes
        )
        self.state = self._stack_streams([(initial, moments) for initial in weights])
        self._dropouts, self._rates = _stack_trees(
            [(np.float32(run.dropout), np.float32(run.rate)) for run in runs]
        )

    @property
    def weights(self) -> LayerWeights:
        return self.state[0]

    @property
    def byte_count(self) -> int:
        """The size of the arrays that this trainer holds on the device."""
        return sum(array.nbytes for array in jax.tree.leaves((self.state, self.features)))

    def train_epoch(self) -> None:
        """Train every run's network for one epoch."""
        batches, step_counts, seeds = self._stack_streams(
            [
                (
                    *self.examples.shuffle_batches(cells, self.slots, rng),
                    rng.integers(2**32, dtype=np.uint32),
                )
                for cells, rng in self._streams.values()
            ]
        )
        if self.is_vmapped:  # the vmapped epoch computes every step that it is given
            batches = tuple(array[:, : step_counts.max()] for array in batches)
        self.state = self._compiled_epoch(
            self.state, self.features, batches, step_counts, (seeds, self._dropouts, self._rates)
        )

    def predict_cells(self, cells: Sequence[Mask]) -> Array:
        """Return (runs, m, n) predictions: each run's at its mask in `cells`, NaN elsewhere."""
        forward = compile_forward_pass(self.network, self.is_vmapped)
        return predict_in_batches(
            lambda lines: forward(self.weights, gather_rows(self.features, lines)),
            cells,
            self.slots,
        )

    def _stack_streams(self, trees: list[Any]) -> Any:
        """Stack `trees`, of which there is one per random stream, into one entry per run."""
        trees_by_key = dict(zip(self._streams, trees, strict=True))
        return _stack_trees([trees_by_key[key] for key in self._stream_keys])


def predict_in_batches(
    predict_batch: Callable[[Indices], jax.Array], cells: Sequence[Mask], slot_count: int
) -> Array:
    """Return (runs, m, n) predictions of `cells`, in fixed-size batches to avoid recompilation.

    `predict_batch` maps (runs, m, slots) lines to outputs, without the first axis for one run.
    """
    layouts = [arrange_batches(mask, slot_count) for mask in cells]
    step_count = max(count for *_, count in layouts)
    # All batches are dispatched before any result is awaited.
    outputs = [
        predict_batch(_stack_trees([lines[step] for lines, *_ in layouts]))
        for step in range(step_count)
    ]
    values = np.reshape(
        jax.device_get(outputs), (step_count, len(cells), len(cells[0]), slot_count)
    )
    predictions = np.full((len(cells), *cells[0].shape), np.nan)
    for run, (lines, is_filled, _) in enumerate(layouts):
        steps, environments, slots = np.nonzero(is_filled)
        predictions[run, environments, lines[is_filled]] = values[steps, run, environments, slots]
    return predictions


def _stack_trees(trees: list[Any]) -> Any:
    """Stack the leaves of `trees` along a new first axis. A single tree is returned unchanged."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees) if len(trees) > 1 else trees[0]
