"""One Gibbs sweep over all marker effects, compiled. BayesA and BayesB share it.

The marker × environment design is never formed. A *column* is a set of records that share their
genetic values: one environment under `gxe`, and all of a line's records otherwise. For each block
of markers, one pass takes their inner products with every column's residual, small Gram matrices
keep those products current while the block's effects are drawn one by one, and one pass updates
the residual. The draws are those of the sampler that visits one marker at a time.

Arrays are float32. Markers and lines are padded with zeros, which changes no posterior.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gxeflow.models.bayes.compiled import jit_cached, jit_inline
from gxeflow.models.bayes.tiles import (
    BLOCK_SIZE,
    allocate_aligned_zeros,
    compute_inner_products,
    pack_markers,
    round_up_to_lanes,
    subtract_effects,
    tile_markers,
)
from gxeflow.models.bayes.variates import Floats
from gxeflow.trial import Array

# A design with more values than this exceeds the CPU cache, and is packed to half its size.
MAX_UNPACKED_VALUES = 2_000_000


class Design(NamedTuple):
    """p markers of n lines, prepared for c columns and t rows of effects."""

    tiles: NDArray[Any]
    units: Floats  # (p,) scale factors from the stored values of `tiles` to the design's
    grams: Floats  # (p, c, BLOCK_SIZE) each marker's inner products with its block, per column
    squares: Floats  # (t, p) each effect's sum of squares over its records
    counts: Floats  # (c, n) records per column and line


def prepare_design(
    design_blocks: Iterable[Array], regressor_count: int, counts: NDArray[Any]
) -> Design:
    """Tile the (n, `regressor_count`) design and precompute its Gram matrices.

    All of `design_blocks` but the last must be a multiple of BLOCK_SIZE wide. `counts` is (c, n),
    the records per column and line.
    """
    column_count, line_count = counts.shape
    weights = allocate_aligned_zeros((column_count, round_up_to_lanes(line_count)))
    weights[:, :line_count] = counts
    tiles, units, grams = [], [], []
    for design_block in design_blocks:
        markers = np.zeros(
            (round_up_to_lanes(design_block.shape[1]), round_up_to_lanes(line_count)), np.float32
        )
        markers[: design_block.shape[1], :line_count] = design_block.T
        block_tiles, block_units = (
            pack_markers if regressor_count * line_count > MAX_UNPACKED_VALUES else tile_markers
        )(markers)
        tiles.append(block_tiles)
        units.append(block_units.astype(np.float32))
        blocks = markers.reshape(-1, BLOCK_SIZE, round_up_to_lanes(line_count))
        grams.append(np.stack([(blocks * w) @ blocks.swapaxes(1, 2) for w in weights], axis=2))
    all_tiles = allocate_aligned_zeros((sum(map(len, tiles)), *tiles[0].shape[1:]), tiles[0].dtype)
    np.concatenate(tiles, out=all_tiles)
    gram = np.concatenate(grams)
    squares = np.einsum("bjcj->cbj", gram).reshape(column_count, -1)
    if column_count > 1:
        squares = np.vstack([squares.sum(axis=0), squares])
    gram = gram.reshape(-1, column_count, BLOCK_SIZE)
    return Design(all_tiles, np.concatenate(units), gram, squares.copy(), weights)


@jit_inline
def sweep_effects(
    tiles: NDArray[Any],
    units: Floats,
    grams: Floats,
    squares: Floats,
    counts: Floats,
    error_variance: Any,
    workspace: Floats,
    effects: Floats,
    residual: Floats,
) -> None:
    """Draw each effect given all others, updating `effects` and the (c, n) `residual` in place.

    `workspace` holds four (t, p) arrays: shrinkage, perturbation and log_odds are read, and
    evidence, x·(residual without this effect), is written. An effect is included if evidence² ×
    shrinkage / error_variance + log_odds > 0, and is then evidence × shrinkage + perturbation.
    """
    shrinkage, perturbation, log_odds, evidence = (
        workspace[0],
        workspace[1],
        workspace[2],
        workspace[3],
    )
    column_count = len(residual)
    grouped_count = column_count - column_count % 4
    products = np.empty((column_count, BLOCK_SIZE), np.float32)
    changes = np.empty((column_count, BLOCK_SIZE), np.float32)

    def draw_effect(term: int, marker: Any, product: Any) -> Any:
        old_effect = effects[term, marker]
        total = evidence[term, marker] = product + squares[term, marker] * old_effect
        mean = total * shrinkage[term, marker]
        included = np.float32(total * mean > -error_variance * log_odds[term, marker])
        effects[term, marker] = new_effect = included * (mean + perturbation[term, marker])
        return new_effect - old_effect

    for block in range(len(tiles)):
        for c in range(0, grouped_count, 4):
            compute_inner_products(tiles, block, residual, products, c, 4)
        for c in range(grouped_count, column_count):
            compute_inner_products(tiles, block, residual, products, c, 1)
        for c in range(column_count):
            for j in range(BLOCK_SIZE):
                products[c, j] *= units[np.uintp(block * BLOCK_SIZE + j)]

        for j in range(BLOCK_SIZE):
            marker = np.uintp(block * BLOCK_SIZE + j)  # unsigned: no negative-index checks
            product = products[0, j]
            for c in range(1, column_count):
                product += products[c, j]
            main = draw_effect(0, marker, product)
            for c in range(column_count):
                change = main
                if column_count > 1:
                    change += draw_effect(
                        c + 1, marker, products[c, j] - squares[c + 1, marker] * main
                    )
                changes[c, j] = change * units[marker]
                for k in range(BLOCK_SIZE):
                    products[c, k] -= change * grams[marker, c, k]

        _subtract_block(tiles, block, changes, counts, residual)


@jit_cached
def compute_genetic_values(tiles: NDArray[Any], units: Floats, effects: Floats) -> Floats:
    """Return (t, n), the design times each row of `effects`."""
    row_count = len(effects)
    values = np.zeros((row_count, tiles.shape[1] * tiles.shape[3]), np.float32)
    changes, counts = np.empty((row_count, BLOCK_SIZE), np.float32), values - np.float32(1)
    for block in range(len(tiles)):
        for row in range(row_count):
            for j in range(BLOCK_SIZE):
                changes[row, j] = (
                    effects[row, block * BLOCK_SIZE + j] * units[block * BLOCK_SIZE + j]
                )
        _subtract_block(tiles, block, changes, counts, values)
    return values


@jit_inline
def _subtract_block(
    tiles: NDArray[Any], block: int, changes: Floats, counts: Floats, residual: Floats
) -> None:
    """Subtract counts × (`changes` @ the markers of `block`) from `residual`, in place."""
    grouped_count = len(residual) - len(residual) % 4
    for c in range(0, grouped_count, 4):
        subtract_effects(tiles, block, changes, counts, residual, c, 4)
    for c in range(grouped_count, len(residual)):
        subtract_effects(tiles, block, changes, counts, residual, c, 1)
