"""The box of varied inputs, and its map to the unit cube, where designs and blocks work."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ivcore.schema.inputs import Input

Array = NDArray[np.float64]


class InputSpace:
    """Points are arrays of shape (points, inputs), with columns in the order of `names`."""

    def __init__(self, varied: Mapping[str, Input]) -> None:
        self.names = tuple(varied)
        self.low, self.high = np.array([entry.range for entry in varied.values()], dtype=float).T
        self.is_log = np.array([entry.scale == "log" for entry in varied.values()])
        self.is_integer = np.array([entry.integer for entry in varied.values()])
        self._any_log = bool(self.is_log.any())
        # Half a step beyond each end gives the end values of an integer their full share of the cube.
        margin = 0.5 * self.is_integer
        self.origin = self._on_scale(self.low - margin)
        self.width = self._on_scale(self.high + margin) - self.origin

    def _on_scale(self, points: Array) -> Array:
        return np.log(points, out=points.copy(), where=self.is_log) if self._any_log else points

    def to_unit(self, points: Array) -> Array:
        return (self._on_scale(points) - self.origin) / self.width

    def from_unit(self, unit: Array, clip: bool = True) -> Array:
        points = self.origin + unit * self.width
        np.exp(points, out=points, where=self.is_log)
        np.rint(points, out=points, where=self.is_integer)
        return np.clip(points, self.low, self.high) if clip else points

    def snapped(self, unit: Array) -> Array:
        """Points on the unit cube, with integer inputs at whole values."""
        return np.where(self.is_integer, self.to_unit(self.from_unit(unit)), unit)

    def outside(self, points: Array) -> NDArray[np.bool_]:
        """Which values lie beyond their input's range, in the shape of `points`."""
        return np.asarray((points < self.low) | (points > self.high))

    def all_usable(self, points: Array) -> bool:
        if self._any_log:
            return bool(self.usable(points).all())
        return bool(np.count_nonzero(np.isfinite(points)) == points.size)

    def usable(self, points: Array) -> NDArray[np.bool_]:
        """Which values are finite and, on a log scale, above zero, in the shape of `points`."""
        finite = np.isfinite(points)
        return np.asarray(finite & ((points > 0) | ~self.is_log) if self._any_log else finite)


def range_of(values: Array) -> tuple[float, float]:
    """The range that an input's values span. A constant one gets a sliver, so that any other value is outside."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    return (low, high) if low < high else (low, low + 1e-9 * (abs(low) or 1.0))
