"""Which emulator answers at which point. After waves there are several."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from ivcore.analysis.probability.predictive import Limits
from ivcore.emulation.emulator import Emulator
from ivcore.emulation.routes import PointBatch
from ivcore.emulation.sampling import realise
from ivcore.emulation.selection import Selection
from ivcore.schema.events import Event
from ivcore.schema.space import Array

Rows = NDArray[np.intp]
EmulatorsAt = Callable[[Array], list[tuple[Emulator, Rows]]]

# Errors in the joint chance at single points average out over many.
_DRAWS_A_POINT = 16
# Beyond this a variance costs many times as much as a mean, and a search does without.
_MANY_RUNS = 300


class Answering:
    """Takes points in the inputs' own units."""

    def __init__(self, emulator: Emulator, emulators_at: EmulatorsAt | None = None) -> None:
        self.emulator, self._emulators_at = emulator, emulators_at
        self._limits: dict[tuple[int, Event], Limits] = {}

    def shares(self, points: Array) -> Iterator[tuple[Emulator, Rows, Array]]:
        """Each emulator, with its rows and those points on its unit cube."""
        found = self._emulators_at(points) if self._emulators_at else [(self.emulator, np.arange(len(points)))]
        return ((emulator, rows, emulator.space.to_unit(points[rows])) for emulator, rows in found)

    def limits(self, event: Event, emulator: Emulator) -> Limits:
        if (id(emulator), event) not in self._limits:
            self._limits[id(emulator), event] = Limits(emulator, event)
        return self._limits[id(emulator), event]

    def used(self, event: Event) -> list[Limits]:
        """The event in each emulator that has answered."""
        return [limits for limits in self._limits.values() if limits.event == event]

    def covaries(self, selection: Selection) -> bool:
        """Whether there are joint realisations of these elements."""
        blocks = self.emulator.last_blocks
        return all(blocks[part.variable].covaries for part in selection.parts if part.variable in blocks)

    def chance(self, event: Event, points: Array) -> Array:
        result = np.empty(len(points))
        for emulator, rows, unit in self.shares(points):
            result[rows] = self.limits(event, emulator).chance(unit, _DRAWS_A_POINT)
        return result

    def shortfall(self, event: Event, points: Array, luck: Array) -> Array:
        """How far runs miss the event, in sds over the runs, if their errors at the levels `luck` all favour it."""
        from scipy.special import stdtrit

        result = np.empty(len(points))
        for emulator, rows, unit in self.shares(points):
            limits = self.limits(event, emulator)
            moments = limits.moments if emulator.runs <= _MANY_RUNS else limits.rough_moments
            mean, sd, dof = moments(PointBatch(emulator, unit))
            gap = np.maximum(limits.scaled_low - mean, mean - limits.scaled_high)
            spread = np.hstack([part.prepared.spread[part.positions] for part in limits.selection.parts])
            error = stdtrit(dof.min(), luck[rows, None]) * np.sqrt(1 - 2 / dof.min())
            result[rows] = ((gap - sd * error) / np.where(spread > 0, spread, 1)).max(axis=1)
        return result

    def realise(self, selection: Selection, points: Array, count: int, seed: int) -> Array:
        """(count, points, elements) joint realisations of runs. Those of different emulators are independent."""
        result = np.empty((count, len(points), selection.size))
        for number, (emulator, rows, unit) in enumerate(self.shares(points)):
            result[:, rows] = realise(emulator, unit, emulator.select(selection.elements), count, seed + number)
        return result
