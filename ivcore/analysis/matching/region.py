"""The input space that no wave has ruled out."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ivcore.analysis.matching.wave import Wave
from ivcore.analysis.sampler import MOST_DRAWS, Estimate, Mask, by_rejection, explore, spread
from ivcore.emulation.points import Points, in_chunks
from ivcore.parallel import one_blas_thread
from ivcore.readable import Glance, Readable, counted
from ivcore.schema.errors import UserError
from ivcore.schema.space import Array, InputSpace

if TYPE_CHECKING:
    import pandas as pd

# Markov moves cost about this many screenings a point, so rejection is the cheaper way in a larger region.
_DRAWS_A_POINT = 50


class Region(Readable):
    """The box of inputs, less what each wave rules out. It never changes.

    Methods named `..._unit` work on (m, d) arrays on the unit cube. A stored `estimate` saves finding it again.
    """

    def __init__(self, space: InputSpace, waves: Iterable[Wave] = (), estimate: Estimate | None = None) -> None:
        self.space, self.waves, self._stored = space, tuple(waves), estimate

    @cached_property
    def estimate(self) -> Estimate:
        """The volume, its error, and a few thousand uniform points on the unit cube."""
        if self._stored:
            return self._stored
        if not self.waves:
            return Estimate.of_cube(len(self.space.names))
        return Region(self.space, self.waves[:-1]).refined(self.waves[-1]).estimate

    @property
    def volume(self) -> float:
        """The share of the box, with log-scaled inputs measured on that scale."""
        return self.estimate.volume

    @property
    def volume_error(self) -> float:
        """The standard error of `volume`; for an empty region, a rough upper bound on it."""
        return self.estimate.error

    @property
    def is_empty(self) -> bool:
        return not len(self.estimate.points)

    def refined(self, wave: Wave) -> "Region":
        """What is left after one more wave."""

        def passes(unit: Array, level: float) -> Mask:
            inside = self.contains_unit(unit)
            inside[inside] = wave.passes(self.as_seen_by(wave, unit[inside]), level)
            return inside

        def score(unit: Array) -> Array:
            return wave.implausibility(self.as_seen_by(wave, unit))

        estimate = self.estimate
        if wave.groups:
            estimate = explore(score, wave.cutoff, estimate, wave.emulator.specification.seed, passes)
        return Region(self.space, (*self.waves, wave), estimate)

    def as_seen_by(self, wave: Wave, unit: Array) -> Array:
        """Points on the cube of the wave's emulator, whose ranges may differ, with integer inputs rounded."""
        mine, theirs = self.space, wave.emulator.space
        if mine.names != theirs.names:
            raise UserError("A wave was made with other inputs than the region has. Undo it, or restore the inputs.")
        keys = "low", "high", "is_log", "is_integer"
        if not mine.is_integer.any() and all((getattr(mine, key) == getattr(theirs, key)).all() for key in keys):
            return unit
        return theirs.to_unit(mine.from_unit(unit, clip=False))

    def contains_unit(self, unit: Array) -> Mask:
        """The points are taken to lie in the box."""
        inside: Mask = np.isfinite(np.einsum("md->m", unit))
        for wave in self.waves:
            rows = slice(None) if inside.all() else inside.copy()
            inside[rows] = wave.passes(self.as_seen_by(wave, unit[rows]))
        return inside

    def implausibility_unit(self, unit: Array) -> Array:
        """The largest over the waves, in units of the last one's cutoff.

        A wave says nothing of the points that an earlier one ruled out, where its emulator had no runs.
        """
        worst = np.where(np.isfinite(unit).all(axis=1), 0.0, np.inf)
        for wave in self.waves:
            cutoff = self.waves[-1].cutoff
            rows = worst <= cutoff
            found = wave.implausibility(self.as_seen_by(wave, unit[rows])) * (cutoff / wave.cutoff)
            worst[rows] = np.maximum(worst[rows], found)
        return worst

    def sample_unit(self, n: int, seed: int = 0) -> Array:
        if n < 0:
            raise UserError(f"Cannot draw {n} points. Ask for 0 or more.")
        rng, dimensions = np.random.default_rng([seed, 3]), len(self.space.names)
        if not self.waves or not n:
            return rng.random((n, dimensions))
        if self.is_empty:
            raise UserError(
                "The region is empty, so it has no points to draw. Undo the last wave and revise the beliefs."
            )
        with one_blas_thread():
            if 2 * n < self.volume * (most := max(MOST_DRAWS, 2 * _DRAWS_A_POINT * n)):
                points = by_rejection(self.contains_unit, dimensions, n, most, rng).points
                if len(points) == n:
                    return points
            return rng.permutation(spread(self.estimate.points, self.contains_unit, n, rng))

    def contains(self, points: Any) -> Mask:
        """Which `points` lie in the box and pass every wave: a DataFrame, or a mapping from input names to values."""
        given = Points(points, self.space, {})
        inside = np.empty(given.count, dtype=bool)

        def fill(rows: slice) -> None:
            inside[rows] = self.contains_unit(given.unit(rows)) & ~given.outside(rows)

        in_chunks(fill, given.count, len(self.space.names), 1 + sum(40 * wave.emulator.runs for wave in self.waves))
        return inside

    def implausibility(self, points: Any) -> Array:
        """At most the last wave's cutoff inside the region; infinite outside the box."""
        given = Points(points, self.space, {})
        rows = slice(0, given.count)
        return np.where(given.outside(rows), np.inf, self.implausibility_unit(given.unit(rows)))

    def sample(self, n: int, seed: int = 0) -> "pd.DataFrame":
        """`n` points drawn uniformly from the region."""
        import pandas as pd

        return pd.DataFrame(self.space.from_unit(self.sample_unit(n, seed)), columns=list(self.space.names))

    def _glance(self) -> Glance:
        left = "empty" if self.is_empty else f"{100 * self.volume:.3g}% of the box"
        inputs, waves = counted(len(self.space.names), "input"), counted(len(self.waves), "wave")
        return Glance(f"Region of {inputs} after {waves}: {left}")
