"""Uniform points from, and the volume of, the part of the unit cube where a score is low, however small it is.

A population of points is narrowed level by level (subset simulation), and spread out again by Markov moves.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ivcore import progress
from ivcore.analysis.mixture import Mixture
from ivcore.parallel import one_blas_thread
from ivcore.schema.space import Array

Mask = NDArray[np.bool_]
Inside = Callable[[Array], Mask]

POPULATION = 4000
LEAST_VOLUME = 1e-13
"""The search gives up at this share of where it started."""
MOST_DRAWS = 400_000
"""Of independent points, before Markov moves take over."""
_KEPT_A_LEVEL = 0.3
_LEAST_HITS = 1000
_LEAST_DRAWS, _DRAWS_AT_ONCE = 40_000, 20_000
_LEAST_ROUNDS, _MOST_ROUNDS = 4, 16
# A population is mixed when its points have, on average, moved this often.
_MOVES = 8
# Points that share an ancestor are not independent, which about doubles the variance of a share.
_DEPENDENCE = 2.0


@dataclass(frozen=True, eq=False)
class Estimate:
    """A set's share of the cube, and uniform points in it."""

    volume: float
    error: float
    """The standard error of `volume`. Where no point was found, a rough 95% upper bound on it."""
    points: Array
    """(n, d); none if none was found."""
    nearest: Array | None = None
    """Where no point was found, the (d,) one with the lowest score."""

    @classmethod
    def of_cube(cls, dimensions: int, seed: int = 0) -> "Estimate":
        return cls(1.0, 0.0, np.random.default_rng([seed, 1]).random((POPULATION, dimensions)))


def by_rejection(inside: Inside, dimensions: int, wanted: int, most: int, rng: np.random.Generator) -> Estimate:
    """From independent draws, until there are `wanted` points or it is plain that `most` draws will not give them."""
    found, hits, draws = [], 0, 0
    while draws < most and (hits < wanted or draws < min(_LEAST_DRAWS, 10 * wanted)):
        points = rng.random((_DRAWS_AT_ONCE, dimensions))
        found.append(points[inside(points)])
        hits, draws = hits + len(found[-1]), draws + len(points)
        if (hits + 3 * math.sqrt(hits) + 5) * most / draws < min(wanted, _LEAST_HITS):
            break
    share = hits / draws
    return Estimate(share, math.sqrt(share * (1 - share) / draws), np.concatenate(found)[:wanted])


def explore(
    score: Callable[[Array], Array],
    target: float,
    start: Estimate,
    seed: int = 0,
    passes: Callable[[Array, float], Mask] | None = None,
    least: float = LEAST_VOLUME,
) -> Estimate:
    """The set where `score`, of (m, d) points, is at most `target`. A NaN is never in it.

    `start` is the whole cube, or a set that holds this one. `passes(points, level)` says which points lie in that
    set and score at most `level`. It is needed for a `start` smaller than the cube, and may be quicker than `score`.
    """

    def within(level: float) -> Inside:
        return lambda points: passes(points, level) if passes else score(points) <= level

    rng = np.random.default_rng([seed, 2])
    if not len(start.points):
        return start
    most_levels = math.ceil(math.log(least, _KEPT_A_LEVEL))
    with one_blas_thread(), progress.task("Exploring the region", most_levels) as advance:
        if start.volume * MOST_DRAWS >= _LEAST_HITS:
            plain = by_rejection(within(target), start.points.shape[1], POPULATION, MOST_DRAWS, rng)
            if len(plain.points) >= _LEAST_HITS:
                return plain
        points, volume, variance = start.points, start.volume, (start.error / start.volume) ** 2
        for _ in range(most_levels):
            scores = np.nan_to_num(score(points), nan=np.inf, posinf=np.inf)
            nearest, level = points[scores.argmin()], _next_level(scores, target)
            if level is None:
                break
            kept = points[scores <= level]
            share = len(kept) / len(points)
            volume, variance = volume * share, variance + _DEPENDENCE * (1 - share) / len(kept)
            points = spread(kept, within(level), POPULATION, rng)
            if level == target:
                return Estimate(volume, volume * math.sqrt(variance), rng.permutation(points))
            advance(1)
        else:
            scores = score(points)
            nearest, hits = points[np.nanargmin(scores)], points[scores <= target]
            if len(hits):
                volume *= len(hits) / len(points)
                return Estimate(volume, volume * math.sqrt(variance + _DEPENDENCE / len(hits)), hits)
    return Estimate(0.0, 3 * _DEPENDENCE * volume / len(points), points[:0], nearest)


def _next_level(scores: Array, target: float) -> float | None:
    """None where the scores have settled above the target."""
    ranked = np.sort(scores)
    level = float(ranked[int(_KEPT_A_LEVEL * len(ranked))])
    if level <= target:
        return target
    if level == ranked[-1]:
        if ranked[0] == level:
            return None
        level = float(ranked[ranked < level][-1])
    elif ranked[-1] - ranked[0] < 1e-6 * (ranked[0] - target):
        return None
    return max(level, target)


def spread(points: Array, inside: Inside, count: int, rng: np.random.Generator) -> Array:
    """`count` uniform points in a set, from Markov chains that start at uniform `points` in it.

    Steps along differences between points adapt to the set's shape. Draws from a mixture fitted to the points
    cross between its pieces, which keeps each in proportion to its volume.
    """
    # Proposals fitted to the very points that they move would bias the volume, so each half guides the other.
    # The halves keep their order, which keeps most points with a common ancestor together.
    halves = np.array_split(points, 2) if len(points) > 1 else [points, points]
    counts = count // 2, count - count // 2
    return np.concatenate([_moved(halves[k], halves[1 - k], inside, counts[k], rng) for k in (0, 1) if counts[k]])


def _moved(points: Array, guides: Array, inside: Inside, count: int, rng: np.random.Generator) -> Array:
    mixture = Mixture.of(guides, rng)
    points = points[np.sort(np.resize(rng.permutation(len(points)), count))]
    dimensions, moves = points.shape[1], 0.0

    def move(proposed: Array, allowed: Mask | bool = True) -> float:
        rows = np.flatnonzero(allowed & ((proposed >= 0) & (proposed <= 1)).all(axis=1))
        if len(rows):
            rows = rows[inside(proposed[rows])]
        points[rows] = proposed[rows]
        return len(rows) / count

    for done in range(_MOST_ROUNDS):
        if done >= _LEAST_ROUNDS and moves >= _MOVES:
            break
        drawn = mixture.draw(count, rng)
        odds = mixture.log_density(points) - mixture.log_density(drawn)
        moves += 2 * move(drawn, -rng.standard_exponential(count) < odds)
        for share in (1.0, 2 / (dimensions + 2)):
            first, second = guides[rng.integers(len(guides), size=(2, count))]
            steps = (first - second + 1e-3 * mixture.width * rng.normal(size=points.shape)) * (
                rng.random(points.shape) < share
            )
            sizes = 2.5 * np.exp(-3 * rng.random((count, 1))) / math.sqrt(max(share * dimensions, 1))
            moves += move(points + sizes * steps, steps.any(axis=1))
    return points
