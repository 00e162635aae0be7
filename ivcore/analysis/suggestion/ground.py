"""Where a new run may go: in the box and the region, and away from where runs have crashed."""

from typing import Any

import numpy as np

from ivcore.analysis.matching import Region
from ivcore.analysis.sampler import Mask
from ivcore.emulation.emulator import Emulator
from ivcore.runs import design, thinning
from ivcore.schema.errors import UserError
from ivcore.schema.space import Array

# A goal draws runs to the brink of what is allowed, so this is stricter than for a space-filling design.
_TOO_RISKY = 0.2
_TRIAL_POINTS = 1024


class Ground:
    """Its points are (m, d) on the emulator's cube."""

    def __init__(self, emulator: Emulator, region: Region | None, failed: Any, seed: int) -> None:
        self._emulator, self._seed = emulator, seed
        self.region = region if region and region.waves else None
        if self.region and self.region.space.names != emulator.space.names:
            raise UserError("The region has other inputs than the emulator. Give the region of the same study.")
        self.failed, runs = self.given(failed), emulator.record.inputs
        runs = runs[self._in_region(runs)]
        has_failed = np.arange(len(runs) + len(self.failed)) >= len(runs)
        points = np.vstack([runs, self.failed])[-design.RUNS_AT_ONCE :]
        self._risk, self._most_risk = thinning.crash_risk(points, has_failed[-len(points) :], seed), _TOO_RISKY
        if self._risk:
            # Where nearly everything is risky, the safest tenth will have to do.
            self._most_risk = max(_TOO_RISKY, np.quantile(self._risk(self._in_reach(_TRIAL_POINTS)), 0.1))

    @property
    def avoids_crashes(self) -> bool:
        return self._risk is not None

    def given(self, points: Any) -> Array:
        """Those of a user's points that lie in the region."""
        if points is None or not len(points):
            return np.empty((0, len(self._emulator.space.names)))
        read = self._emulator.points(points)
        unit = read.unit(slice(0, read.count))
        return unit[self._in_region(unit)]

    def _in_region(self, unit: Array) -> Mask:
        if self.region is None or not len(unit):
            return np.ones(len(unit), dtype=bool)
        return self.region.contains(self._emulator.space.from_unit(unit, clip=False))

    def holds(self, unit: Array) -> Mask:
        """With no region, points beyond the box count too, since a run inside it may tell of them."""
        holds = self._in_region(unit)
        if self._risk and holds.any():
            holds[holds] = self._risk(unit[holds]) <= self._most_risk
        return holds

    def _in_reach(self, count: int) -> Array:
        space = self._emulator.space
        if self.region is None:
            return design.sobol(np.arange(count), len(space.names), self._seed)
        known = self.region.estimate.points
        unit = known[:count] if count <= len(known) else self.region.sample_unit(count, self._seed)
        return space.to_unit(self.region.space.from_unit(unit))

    def uniform(self, count: int) -> Array:
        """About `count` points; fewer if most of the space is risky."""
        if self._risk is None:
            return self._in_reach(count)
        unit = self._in_reach(3 * count)
        return unit[self._risk(unit) <= self._most_risk][:count]
