"""Why a wave left nothing, and what would have to give."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import numpy as np

from ivcore.analysis.matching.region import Region
from ivcore.analysis.matching.targets import Bounded, Observed, Target
from ivcore.analysis.matching.wave import Wave
from ivcore.emulation.routes import PointBatch
from ivcore.schema.errors import listing
from ivcore.schema.space import Array

# A cure leaves this much room, so that it opens a region and not a single point.
_ROOM = 0.9
_MOST_SEARCHES = 6


@dataclass(frozen=True)
class Conflict:
    least_implausibility: float
    point: dict[str, float]
    """The inputs where it was found."""
    volume_bound: float
    """A rough upper bound on the share of the box that the search can have missed."""
    beliefs: tuple[str, ...]
    """Some that no point meets together: as few as a bounded search could make them."""
    discrepancy_sds: dict[str, float]
    """For each observed element that the point fails, the whole discrepancy sd with which the point would pass."""
    bounds: dict[str, float]
    """For each constrained element that it fails, where its bound would have to move."""

    @classmethod
    def of(cls, before: Region, region: Region) -> "Conflict":
        """For a region that its last wave emptied."""
        wave, nearest = region.waves[-1], region.estimate.nearest
        assert nearest is not None
        unit = region.as_seen_by(wave, nearest[None])
        found, batch = wave.implausibilities(unit), PointBatch(wave.emulator, unit)
        sds: dict[str, float] = {}
        bounds = {}
        for row, implausibility in zip(wave.rows, found[:, 0], strict=True):
            if implausibility <= wave.cutoff:
                continue
            if isinstance(target := row[0], Bounded):
                part = target.scale.part
                value = float(part.own(part.decode(batch.mean(part.variable)))[0, 0])
                # Rounded outwards, or a near miss would be shown as the very bound that it fails.
                is_high = target.belief.max is not None and value > target.belief.max
                outwards = Context(3, ROUND_CEILING if is_high else ROUND_FLOOR)
                bounds[target.element] = float(outwards.create_decimal(value))
            else:
                sds |= _reconciling(wave, [each for each in row if isinstance(each, Observed)], unit)
        point = dict(zip(region.space.names, region.space.from_unit(nearest[None])[0].tolist(), strict=True))
        names = tuple(str(target) for row in _conflicting(before, wave, nearest) for target in row)
        return cls(float(wave.combined(found)[0]), point, region.volume_error, names, sds, bounds)

    @property
    def sentences(self) -> list[str]:
        cures = [f"discrepancy_sd = {sd:.3g} on {name}" for name, sd in self.discrepancy_sds.items()]
        cures += [f"a bound on {name} that admits {value:.3g}" for name, value in self.bounds.items()]
        where = listing(f"{name} = {value:.4g}" for name, value in self.point.items())
        return [
            f"No point meets every belief. If any do, they fill less than about {self.volume_bound:.0e} of the space.",
            f"{'These beliefs conflict' if len(self.beliefs) > 1 else 'This belief cannot be met even alone'}: "
            f"{listing(self.beliefs)}.",
            f"The least implausibility found is {self.least_implausibility:.3g}, at {where}.",
            f"That point would pass with {listing(cures)}. Nothing has been relaxed.",
        ]


def _conflicting(before: Region, wave: Wave, nearest: Array) -> list[Sequence[Target]]:
    """Leave out each row without which no known point passes, then search for a point that proves that wrong."""
    found = wave.implausibilities(before.as_seen_by(wave, np.vstack([before.estimate.points, nearest])))
    for _ in range(_MOST_SEARCHES):
        needed, rest = np.ones(len(found), dtype=bool), found.copy()
        for row in np.argsort(np.mean(found > wave.cutoff, axis=1)):
            rest[row] = 0
            needed[row] = (wave.combined(rest) <= wave.cutoff).any()
            rest[row] = found[row] if needed[row] else 0
        if needed.all():
            break
        left = before.refined(wave.without(target for row in np.flatnonzero(~needed) for target in wave.rows[row]))
        if left.is_empty:
            return [wave.rows[row] for row in np.flatnonzero(needed)]
        found = np.hstack([found, wave.implausibilities(before.as_seen_by(wave, left.estimate.points))])
    return wave.rows


def _reconciling(wave: Wave, targets: list[Observed], unit: Array) -> dict[str, float]:
    """The discrepancies with which a point passes one row, by bisection on a common factor on its sds."""
    sizes = [target.sd or 1e-6 * (abs(target.belief.value) or 1) for target in targets]

    def discrepancies(factor: float) -> list[float]:
        pairs = zip(targets, sizes, strict=True)
        return [math.sqrt((factor * size) ** 2 - target.belief.measurement_sd**2) for target, size in pairs]

    def passes(factor: float) -> bool:
        observations = tuple(
            t.belief.model_copy(update={"discrepancy_sd": sd, "relative_discrepancy_sd": 0.0})
            for t, sd in zip(targets, discrepancies(factor), strict=True)
        )
        beliefs = wave.beliefs.model_copy(update={"constraints": (), "observations": observations})
        places = {target.index: place for place, target in enumerate(targets)}
        kept = [
            each.model_copy(update={"index": places[each.index]}) for each in wave.adjustments if each.index in places
        ]
        relaxed = replace(wave, beliefs=beliefs, adjustments=tuple(kept))
        return bool(np.all(relaxed.implausibilities(unit) <= _ROOM * wave.cutoff))

    low, high = 1.0, 1e12
    while high > 1.01 * low:
        middle = math.sqrt(low * high)
        low, high = (low, middle) if passes(middle) else (middle, high)
    return dict(zip((target.element for target in targets), discrepancies(high), strict=True))
