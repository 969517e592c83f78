"""Arranges records in batches that give each environment the same number of slots."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gxeflow.trial import Indices, Mask

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Examples:
    """Training data of n lines with r features in m environments."""

    features: Floats  # (n, r)
    targets: Floats  # (m, n), zero where unobserved
    sample_weights: Floats  # (m, n), zero where unobserved

    def compute_slot_count(self, batch_size: int) -> int:
        """Return the slots per environment at which a batch holds about `batch_size` records."""
        counts = np.count_nonzero(self.sample_weights, axis=1)
        return max(1, round(batch_size * counts.max() / counts.sum()))

    def shuffle_batches(
        self, cells: Mask, slot_count: int, rng: np.random.Generator
    ) -> tuple[tuple, int]:
        """Return one epoch's shuffled batches of `cells`, and the number of steps that they fill.

        The batches are three (max steps, m, slots) arrays: lines, targets and sample weights.
        """
        lines, is_filled, step_count = arrange_batches(cells, slot_count, rng)
        environments = np.arange(len(cells))[:, None]
        targets, sample_weights = (
            self.targets[environments, lines],
            self.sample_weights[environments, lines],
        )
        return (lines.astype(np.int32), targets, sample_weights * is_filled), step_count


def arrange_batches(
    cells: Mask, slot_count: int, rng: np.random.Generator | None = None
) -> tuple[Indices, Mask, int]:
    """Assign the (m, n) `cells` to batches, shuffled if `rng` is given.

    Returns the line in each (step, environment, slot), a mask of the filled slots, and the number
    of nonempty steps. Each environment's cells are distributed round-robin over the steps, so no
    batch is nearly empty.
    """
    m, n = cells.shape
    step_count = -(-int(cells.sum(axis=1).max()) // slot_count)
    lines = np.zeros((-(-n // slot_count), m, slot_count), np.intp)
    is_filled = np.zeros(lines.shape, bool)
    for e in range(m):
        cell_lines = np.flatnonzero(cells[e])
        first_step = 0
        if rng is not None:
            cell_lines, first_step = rng.permutation(cell_lines), int(rng.integers(step_count))
        slot, step = np.divmod(np.arange(len(cell_lines)), step_count)
        lines[(step + first_step) % step_count, e, slot] = cell_lines
        is_filled[(step + first_step) % step_count, e, slot] = True
    return lines, is_filled, step_count
