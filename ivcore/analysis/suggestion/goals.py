"""The needs of an event's chance, and of the region's edge."""

from collections import defaultdict

import numpy as np

from ivcore.analysis.distribution import Distribution
from ivcore.analysis.matching import Region, Wave
from ivcore.analysis.matching.targets import Observed
from ivcore.analysis.probability.answering import Answering
from ivcore.analysis.probability.interval import Z, interval
from ivcore.analysis.probability.rough import rough_average
from ivcore.analysis.suggestion.doubt import Bounds, chances_of, for_doubt
from ivcore.analysis.suggestion.ground import Ground
from ivcore.analysis.suggestion.needs import Need
from ivcore.emulation.emulator import Emulator
from ivcore.emulation.selection import Part
from ivcore.schema.beliefs import Beliefs
from ivcore.schema.errors import UserError
from ivcore.schema.events import Event
from ivcore.schema.space import Array

# With fewer points in doubt than this, so many more are drawn from the region.
_FEWEST_IN_DOUBT, _MORE_POINTS = 100, 30_000


def for_event(
    answering: Answering, event: Event, inputs: Distribution, ground: Ground, count: int, random: np.random.Generator
) -> Need:
    """Its precision is 1.96 of the emulator's sds, over the chance of the event or, if less, of its opposite."""
    emulator, seed = answering.emulator, int(random.integers(2**31))
    limits, found = answering.limits(event, emulator), rough_average(answering, event, inputs, seed)

    def precision() -> float:
        spread, chance = interval(answering, event, found, inputs.rows, seed), min(found.value, 1 - found.value)
        # An event that the emulator barely allows is met in no realisation, which says nothing of its size.
        doubt = found.weights @ (found.chances * (1 - found.chances))
        is_seen = spread.emulator_sd > 1e-9 * chance or doubt < chance / 2
        return Z * spread.emulator_sd / chance if chance and is_seen else np.inf

    parts, unit = limits.selection.parts, emulator.space.to_unit(found.points)
    bounds = [Bounds(part, limits.scaled_low[part.columns], limits.scaled_high[part.columns]) for part in parts]
    return for_doubt(emulator, bounds, _on(ground, unit, found.weights, found.chances), count, precision, random)


def for_edge(emulator: Emulator, beliefs: Beliefs, ground: Ground, count: int, random: np.random.Generator) -> Need:
    """Of the points that a wave would now leave, which would a perfect emulator leave?

    Its precision is the share of them that the best guess is expected to get wrong. Observations count one by one.
    """
    wave = Wave.checked(emulator, beliefs)
    left, bounds = (ground.region or Region(emulator.space)).refined(wave), _bounds(wave)
    if left.is_empty:
        raise UserError("The beliefs rule out every point, so there is no edge. See which clash with `ivcore match`.")

    def judged(points: Array) -> tuple[Array, Array]:
        unit = emulator.space.snapped(left.as_seen_by(wave, points))
        return unit, chances_of(emulator, bounds, unit)[0].prod(axis=1)

    unit, chances = judged(left.estimate.points)
    if 4 * chances @ (1 - chances) < _FEWEST_IN_DOUBT:
        unit, chances = judged(left.sample_unit(_MORE_POINTS, int(random.integers(2**31))))
    sample = _on(ground, unit, np.full(len(unit), 1 / len(unit)), chances)
    return for_doubt(emulator, bounds, sample, count, lambda: float(np.minimum(chances, 1 - chances).mean()), random)


def _bounds(wave: Wave) -> list[Bounds]:
    groups = defaultdict(list)
    for target, widening in wave.targets.items():
        part, forgiven = target.scale.part, wave.beliefs.match.nth - 1 if isinstance(target, Observed) else 0
        if widening is not None:
            groups[part.variable, forgiven].append((part.positions[0], *target.interval(wave.cutoff), widening))
    if not groups:
        raise UserError("The emulator is too poor to judge any belief yet. Leave out the edge, for accuracy, at first.")
    bounds = []
    for (name, forgiven), rows in groups.items():
        positions, low, high, widenings = map(np.array, zip(*rows, strict=True))
        bounds.append(Bounds(Part(wave.emulator.variables[name], positions), low, high, widenings, forgiven))
    return bounds


def _on(ground: Ground, unit: Array, weights: Array, chances: Array) -> tuple[Array, Array, Array]:
    """The part of a sample that a run could tell of."""
    if not (kept := ground.holds(unit)).any():
        raise UserError(
            "All that is in doubt lies where runs fail, or outside the region, so no run can settle it. "
            "Mend the simulator or undo a wave, or choose another goal."
        )
    return unit[kept], weights[kept], chances[kept]
