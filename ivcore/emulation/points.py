"""The points at which a user asks, read a chunk at a time so that millions need no second copy."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ivcore import progress
from ivcore.emulation.ensemble import column, numbers
from ivcore.parallel import cores, counted_map
from ivcore.schema.errors import UserError, listing
from ivcore.schema.space import Array, InputSpace

_MOST_POINTS_A_CHUNK = 8192
_MOST_VALUES_A_CHUNK = 500_000
# About a millisecond, which is what it takes for another thread to pay.
_LEAST_OPERATIONS_A_CHUNK = 40_000_000


def in_chunks(fill: Callable[[slice], None], points: int, values_a_point: int, operations_a_point: int) -> None:
    """Call `fill` on slices of the points, small enough to stay in cache, on all cores."""
    most = max(1, min(_MOST_POINTS_A_CHUNK, _MOST_VALUES_A_CHUNK // values_a_point))
    least = max(1, _LEAST_OPERATIONS_A_CHUNK // operations_a_point)
    if points == 1 or 0 < points <= min(most, least // 16):
        fill(slice(0, points))
        return
    size = min(most, max(least, -(-points // cores())))
    starts = range(0, points, size)
    with progress.task("Predicting", len(starts)) as advance:
        counted_map(lambda start: fill(slice(start, start + size)), starts, advance)


class Points:
    """From a DataFrame or mapping by name, or from an array with the varied inputs as columns, in order."""

    def __init__(self, given: Any, space: InputSpace, fixed: Mapping[str, float]) -> None:
        self._space = space
        self._array: Array | None = None
        self._unfixed: NDArray[np.bool_] | None = None
        if not hasattr(given, "keys"):
            array = numbers("points", given)
            self._array = array if array.ndim > 1 else array.reshape(1, -1)
            if self._array.ndim != 2 or self._array.shape[1] != len(space.names):
                raise UserError(
                    f"The points have shape {self._array.shape}. Give a column for each of {listing(space.names)}."
                )
            self.count = len(self._array)
            return
        # One point from inside a user's loop should not pay for broadcasting.
        values = [given.get(name) for name in space.names] if type(given) is dict else [None]
        if set(map(type, values)) <= {float, int, np.float64} and all(given.get(k, v) is v for k, v in fixed.items()):
            self._array, self.count = np.array([values], dtype=float), 1
        else:
            self._from_columns(given, fixed)

    def _from_columns(self, given: Any, fixed: Mapping[str, float]) -> None:
        space = self._space
        names = [*space.names, *(name for name in fixed if name in given)]
        columns = [np.atleast_1d(numbers(name, column(given, name))) for name in names]
        shapes = {values.shape for values in columns} - {(1,)} or {(1,)}
        if len(shapes) > 1 or len(next(iter(shapes))) > 1:
            raise UserError(f"The inputs have shapes {listing(sorted(shapes))}. Give each one number, or one a point.")
        (self.count,) = shapes.pop()
        self._columns = np.broadcast_arrays(*columns)[: len(space.names)]
        if moved := [~np.isclose(v, fixed[k], atol=0) for k, v in zip(names, columns, strict=True) if k in fixed]:
            self._unfixed = np.broadcast_to(np.any(np.broadcast_arrays(*moved), axis=0), self.count)

    def own(self, rows: slice) -> Array:
        return self._array[rows] if self._array is not None else np.column_stack([c[rows] for c in self._columns])

    def unit(self, rows: slice) -> Array:
        """These rows on the unit cube."""
        own = self.own(rows)
        if not self._space.all_usable(own):
            row, index = np.argwhere(~self._space.usable(own))[0]
            need = "above zero, as it has a log scale" if np.isfinite(own[row, index]) else "finite, not NaN or inf"
            name = self._space.names[index]
            raise UserError(f"Point {rows.start + row} has {name} = {own[row, index]:g}. It must be {need}.")
        return self._space.to_unit(own)

    def outside(self, rows: slice) -> NDArray[np.bool_]:
        """Which rows leave an input's range, or move a fixed input."""
        own = self.own(rows)
        beyond = np.zeros(len(own), dtype=bool)
        # Quicker than `any` along short rows.
        beyond[np.flatnonzero(self._space.outside(own)) // own.shape[1]] = True
        return beyond if self._unfixed is None else beyond | self._unfixed[rows]
