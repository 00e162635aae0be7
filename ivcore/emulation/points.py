"""The points at which a user asks, read a chunk at a time so that millions need no second copy."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ivcore.emulation.ensemble import column, numbers
from ivcore.schema.errors import UserError, listing
from ivcore.schema.space import Array, InputSpace


class Points:
    """From a DataFrame or mapping by name, or from an array with the varied inputs as columns, in order."""

    def __init__(self, given: Any, space: InputSpace, fixed: Mapping[str, float]) -> None:
        self._space = space
        self._array: Array | None = None
        self._unfixed: NDArray[np.bool_] | None = None
        if not hasattr(given, "keys"):
            self._array = np.atleast_2d(numbers("points", given))
            if self._array.ndim != 2 or self._array.shape[1] != len(space.names):
                raise UserError(
                    f"The points have shape {self._array.shape}. Give a column for each of {listing(space.names)}."
                )
            self.count = len(self._array)
            return
        names = [*space.names, *(name for name in fixed if name in given)]
        columns = [np.atleast_1d(numbers(name, column(given, name))) for name in names]
        shapes = {values.shape for values in columns} - {(1,)} or {(1,)}
        if len(shapes) > 1 or len(next(iter(shapes))) > 1:
            raise UserError(f"The inputs have shapes {listing(sorted(shapes))}. Give each one number, or one a point.")
        (self.count,) = shapes.pop()
        self._columns = np.broadcast_arrays(*columns)[: len(space.names)]
        if moved := [~np.isclose(v, fixed[k], atol=0) for k, v in zip(names, columns, strict=True) if k in fixed]:
            self._unfixed = np.broadcast_to(np.any(np.broadcast_arrays(*moved), axis=0), self.count)

    def _own(self, rows: slice) -> Array:
        return self._array[rows] if self._array is not None else np.column_stack([c[rows] for c in self._columns])

    def unit(self, rows: slice) -> Array:
        """These rows on the unit cube."""
        own = self._own(rows)
        usable = self._space.usable(own)
        if not usable.all():
            row, index = np.argwhere(~usable)[0]
            need = "above zero, as it has a log scale" if np.isfinite(own[row, index]) else "a finite number"
            name = self._space.names[index]
            raise UserError(f"Point {rows.start + row} has {name} = {own[row, index]:g}. It must be {need}.")
        return self._space.to_unit(own)

    def outside(self, rows: slice) -> NDArray[np.bool_]:
        """Which rows leave an input's range, or move a fixed input."""
        beyond = np.asarray(self._space.outside(self._own(rows)).any(axis=1))
        return beyond if self._unfixed is None else beyond | self._unfixed[rows]
