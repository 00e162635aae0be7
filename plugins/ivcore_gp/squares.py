"""|M r|^2 for many vectors r, which is nearly all the cost of a variance.

BLAS would store M r only for it to be read again and squared. Here a tile of the product stays in registers until
it is summed. numba cannot hold an array in registers, so the innermost loop is written with its vector types.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from ivcore_gp.algebra import Array
from ivcore_gp.loops import compiled

# A tile is POINTS vectors r by _VECTORS registers of _LANES rows of M, and must leave four registers free.
_LANES, POINTS = (8, 8) if binding.get_host_cpu_features().get("avx512f") else (4, 4)
_VECTORS = 3
_HEIGHT = _LANES * _VECTORS


def aligned(size: int) -> Array:
    """Zeros that start on a cache line."""
    memory = np.zeros(size + 8)
    return memory[-memory.ctypes.data % 64 // 8 :][:size]


@dataclass(frozen=True)
class Panels:
    """The rows of M in groups, each stored column by column and without its trailing zeros."""

    numbers: Array
    lengths: NDArray[np.int64]

    @classmethod
    def of(cls, matrix: Array, is_lower: bool = False) -> "Panels":
        count, width = matrix.shape
        # The incomplete group comes first, where the rows of a triangle are short.
        ends = np.arange(count, 0, -_HEIGHT)[::-1]
        lengths = ends if is_lower else np.full(len(ends), width)
        numbers = aligned(_HEIGHT * lengths.sum())
        for end, length, panel in zip(ends, lengths, np.split(numbers, _HEIGHT * lengths.cumsum()), strict=False):
            group = matrix[max(end - _HEIGHT, 0) : end, :length]
            panel.reshape(length, _HEIGHT)[:, : len(group)] = group.T
        return cls(numbers, lengths.astype(np.int64))

    def squares(self, rows: Array) -> Array:
        """For each of the C-ordered `rows`, whose count is a multiple of POINTS and which may be longer than M's."""
        totals = np.zeros(len(rows))
        _add_squares(self.numbers, self.lengths, rows, totals)
        return totals


def _tile_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    panel, rows, totals = (
        context.make_array(kind)(context, builder, value).data
        for kind, value in zip(signature.args[:3], arguments, strict=False)
    )
    stride, length = arguments[3:]
    vector = ir.VectorType(ir.DoubleType(), _LANES)
    lane, everywhere = ir.IntType(32), ir.Constant(ir.VectorType(ir.IntType(32), _LANES), None)
    fused = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{_LANES}f64"
    )
    sums = [[cgutils.alloca_once_value(builder, vector(None)) for _ in range(_VECTORS)] for _ in range(POINTS)]
    starts = [builder.gep(rows, [builder.mul(stride, stride.type(point))]) for point in range(POINTS)]

    with cgutils.for_range(builder, length) as loop:
        column = builder.gep(panel, [builder.mul(loop.index, length.type(_HEIGHT))])
        pieces = [
            builder.load(builder.bitcast(builder.gep(column, [lane(k * _LANES)]), vector.as_pointer()), align=8)
            for k in range(_VECTORS)
        ]
        for start, of_point in zip(starts, sums, strict=True):
            value = builder.insert_element(vector(None), builder.load(builder.gep(start, [loop.index])), lane(0))
            spread = builder.shuffle_vector(value, value, everywhere)
            for piece, total in zip(pieces, of_point, strict=True):
                builder.store(builder.call(fused, [piece, spread, builder.load(total)]), total)

    for point, of_point in enumerate(sums):
        squares = vector(None)
        for total in map(builder.load, of_point):
            squares = builder.call(fused, [total, total, squares])
        place = builder.gep(totals, [lane(point)])
        result = builder.load(place)
        for k in range(_LANES):
            result = builder.fadd(result, builder.extract_element(squares, lane(k)), flags=["reassoc", "nsz"])
        builder.store(result, place)


def _tile_types(typing_context: Any, panel: Any, rows: Any, totals: Any, stride: Any, length: Any) -> Any:
    """Add one panel's share to the `totals` of the first POINTS `rows`."""
    return types.void(panel, rows, totals, types.int64, types.int64), _tile_code


_add_tile: Any = intrinsic(_tile_types)


@compiled
def _add_squares(numbers: Array, lengths: NDArray[np.int64], rows: Array, totals: Array) -> None:
    start = 0
    for length in lengths:
        for first in range(0, len(rows), POINTS):
            _add_tile(numbers[start:], rows[first:], totals[first:], rows.shape[1], length)
        start += _HEIGHT * length
