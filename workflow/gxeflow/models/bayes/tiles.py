"""The two passes over a block of markers, written as LLVM vector operations for numba.

They are nearly all of a sweep's arithmetic. Plain loops run at half this speed, because the loops
are short and the compiler cannot rule out aliasing. LLVM maps the vectors to the processor's SIMD
instructions.

A design is float32, shaped (blocks, tiles, BLOCK_SIZE, LANES): a tile is LANES lines of BLOCK_SIZE
markers. A packed design is int32, with two markers per word; that halves the memory traffic, and
keeps each value to 1/65,000 of its marker's maximum. All other arrays are C-ordered float32 with a
row per column of records. A pass processes `width` consecutive columns, loading each tile once for
all of them.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic
from numpy.typing import NDArray

intrinsic: Any = _intrinsic  # its stubs count the typing context among the caller's arguments

BLOCK_SIZE = LANES = 8
INT = ir.IntType(32)
VECTOR = ir.VectorType(ir.FloatType(), LANES)
PAIR_COUNT = BLOCK_SIZE // 2
FMA_FLAGS = ("contract",)


def round_up_to_lanes(count: int) -> int:
    """Round `count` up to a multiple of LANES."""
    return -(-count // LANES) * LANES


def allocate_aligned_zeros(shape: tuple[int, ...], dtype: Any = np.float32) -> NDArray[Any]:
    """Return zeros aligned to a 64-byte cache line, so that no vector spans two cache lines."""
    byte_count = int(np.prod(shape)) * np.dtype(dtype).itemsize
    buffer = np.zeros(byte_count + 64, np.uint8)
    return buffer[-buffer.ctypes.data % 64 :][:byte_count].view(dtype).reshape(shape)


def tile_markers(
    markers: NDArray[Any], rows_per_tile: int = BLOCK_SIZE
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the padded (p, n) `markers` as tiles, and their (p,) scale factors, which are 1."""
    tiles = markers.reshape(-1, rows_per_tile, markers.shape[1] // LANES, LANES).swapaxes(1, 2)
    return tiles, np.ones(len(markers))


def pack_markers(markers: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return tiles of two 16-bit markers per int32 word, and their (p,) scale factors."""
    quantisation_steps = np.maximum(np.abs(markers).max(axis=1), 1e-30) / (2**15 - 2)
    scaled = markers / quantisation_steps[:, None]
    # A word is read whole for the first of its markers, and shifted left for the second.
    low = np.rint(scaled[1::2]).astype(np.int32) & 0xFFFF
    high = np.rint(scaled[::2] - low / 2**16).astype(np.int32)
    return tile_markers(high << 16 | low, PAIR_COUNT)[0], quantisation_steps / 2**16


class _Row:
    """One row of an array, read and written as a sequence of vectors."""

    def __init__(
        self, context: Any, builder: Any, array_type: Any, value: Any, row: Any, row_offset: int = 0
    ):
        array = context.make_array(array_type)(context, builder, value)
        stride = builder.extract_value(array.strides, 0)
        offset = builder.mul(builder.add(row, row.type(row_offset)), stride)
        vector_type = ir.VectorType(context.get_data_type(array_type.dtype), LANES)
        self.start = cgutils.pointer_add(builder, array.data, offset, vector_type.as_pointer())
        self.tile_count = builder.extract_value(array.shape, 1)
        self.builder = builder
        self.vectors_per_tile = BLOCK_SIZE if array_type.dtype == types.float32 else PAIR_COUNT

    def get_pointer(self, index: Any, offset: int = 0) -> Any:
        return self.builder.gep(self.builder.gep(self.start, [index]), [INT(offset)])

    def load(self, index: Any) -> Any:
        return self.builder.load(self.get_pointer(index), align=4)

    def store(self, index: Any, value: Any) -> None:
        self.builder.store(value, self.get_pointer(index), align=4)

    def load_markers(self, tile_index: Any, pairs: Any) -> list[Any]:
        """Load both markers of each of `pairs` as floats. This row must be a design block."""
        builder = self.builder
        first = builder.mul(tile_index, tile_index.type(self.vectors_per_tile))
        if self.vectors_per_tile == BLOCK_SIZE:
            return [
                builder.load(self.get_pointer(first, 2 * p + k), align=4)
                for p in pairs
                for k in (0, 1)
            ]
        words = [builder.load(self.get_pointer(first, pair), align=4) for pair in pairs]
        halves = [half for word in words for half in (word, builder.shl(word, word.type(16)))]
        return [builder.sitofp(half, VECTOR) for half in halves]

    def prefetch_tile(self, tile_index: Any) -> None:
        """Prefetch tile `tile_index` of the next block. This row must be a design block."""
        builder = self.builder
        function_type = ir.FunctionType(ir.VoidType(), [self.start.type, INT, INT, INT])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        first = builder.mul(
            builder.add(tile_index, self.tile_count), tile_index.type(self.vectors_per_tile)
        )
        for vector in range(0, self.vectors_per_tile, 2):
            builder.call(function, [self.get_pointer(first, vector), INT(0), INT(2), INT(1)])


def _shuffle_lanes(builder: Any, left: Any, right: Any, lane_indices: Any) -> Any:
    return builder.shuffle_vector(
        left, right, ir.Constant(ir.VectorType(INT, LANES), list(lane_indices))
    )


def _add_product(builder: Any, total: Any, left: Any, right: Any) -> Any:
    return builder.fadd(total, builder.fmul(left, right, flags=FMA_FLAGS), flags=FMA_FLAGS)


def _sum_lanes(builder: Any, vectors: list[Any]) -> Any:
    """Return a vector whose lane i is the horizontal sum of `vectors[i]`."""
    while len(vectors) > 1:
        vectors = [
            builder.fadd(*(_shuffle_lanes(builder, a, b, range(k, 2 * LANES, 2)) for k in (0, 1)))
            for a, b in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    return vectors[0]


@intrinsic(prefer_literal=True)
def compute_inner_products(
    typing_context: Any, design: Any, block: Any, residual: Any, out: Any, column: Any, width: Any
) -> Any:
    """out[c] = markers of design[block] @ residual[c], for each of the columns."""
    columns = range(width.literal_value)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        x = _Row(context, builder, design, arguments[0], arguments[1])
        rows = [_Row(context, builder, residual, arguments[2], arguments[4], c) for c in columns]
        sums = [
            [cgutils.alloca_once_value(builder, VECTOR(None)) for _ in range(BLOCK_SIZE)]
            for _ in rows
        ]
        # Eight accumulators at a time hide instruction latency and still fit in the registers.
        for pairs in np.arange(PAIR_COUNT).reshape(len(rows), -1).tolist():
            with cgutils.for_range(builder, x.tile_count) as loop:
                markers = x.load_markers(loop.index, pairs)
                for row, totals in zip(rows, sums, strict=True):
                    lines = row.load(loop.index)
                    for calls, total in zip(markers, totals[2 * pairs[0] :], strict=False):
                        builder.store(
                            _add_product(builder, builder.load(total), calls, lines), total
                        )
        for c in columns:
            products = _sum_lanes(builder, [builder.load(total) for total in sums[c]])
            _Row(context, builder, out, arguments[3], arguments[4], c).store(INT(0), products)

    return types.void(design, types.intp, residual, out, types.intp, width), generate_code


@intrinsic(prefer_literal=True)
def subtract_effects(
    typing_context: Any,
    design: Any,
    block: Any,
    changes: Any,
    counts: Any,
    residual: Any,
    column: Any,
    width: Any,
) -> Any:
    """residual[c] -= counts[c] * (changes[c] @ markers of design[block]), for each column."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        x = _Row(context, builder, design, arguments[0], arguments[1])
        columns = []
        for c in range(width.literal_value):
            change_row, count_row, residual_row = (
                _Row(context, builder, array_type, value, arguments[5], c)
                for array_type, value in zip(
                    (changes, counts, residual), arguments[2:5], strict=True
                )
            )
            block_changes = change_row.load(INT(0))
            columns.append(
                (
                    [
                        _shuffle_lanes(builder, block_changes, block_changes, [j] * LANES)
                        for j in range(BLOCK_SIZE)
                    ],
                    count_row,
                    residual_row,
                )
            )
        with cgutils.for_range(builder, x.tile_count) as loop:
            x.prefetch_tile(loop.index)
            calls = x.load_markers(loop.index, range(PAIR_COUNT))
            for broadcasts, count_row, residual_row in columns:
                total = builder.fmul(calls[0], broadcasts[0])
                for marker in range(1, BLOCK_SIZE):
                    total = _add_product(builder, total, calls[marker], broadcasts[marker])
                change = builder.fmul(count_row.load(loop.index), total, flags=FMA_FLAGS)
                residual_row.store(
                    loop.index, builder.fsub(residual_row.load(loop.index), change, flags=FMA_FLAGS)
                )

    return types.void(
        design, types.intp, changes, counts, residual, types.intp, width
    ), generate_code
