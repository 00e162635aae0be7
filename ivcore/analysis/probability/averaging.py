"""The average of the predictive probability over the inputs' distribution, however small it is."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from ivcore.analysis.distribution import EDGE, Distribution, even
from ivcore.analysis.mixture import Mixture
from ivcore.analysis.probability.answering import Answering
from ivcore.analysis.sampler import POPULATION, Estimate, explore
from ivcore.schema.events import Event
from ivcore.schema.space import Array

_REPEATS, _FIRST_POINTS, _MOST_POINTS = 16, 2**10, 2**13
# The sampling error sought, as a share of the probability or of its opposite.
_AIM = 0.005
RARE, _LEAST = 0.003, 1e-9
_GUIDING_ROUNDS, _GUIDING_POINTS, _GUIDED_POINTS = 2, 2**9, 2**12
# Of guided points, these shares come from the guide, from the guide widened, and from the distribution itself.
_SHARES, _WIDENING = np.array([0.5, 0.375, 0.125]), 1.6


@dataclass(frozen=True, eq=False)
class Average:
    """Weighted points, in equal and independent repeats, with the predictive probability at each."""

    points: Array
    """(m, d) in the inputs' own units."""
    weights: Array
    """(m,) which add up to about 1."""
    chances: Array
    repeats: int = _REPEATS
    bound: float = 0.0
    """Where a search found no point in the event, a rough upper bound on its probability."""

    @cached_property
    def value(self) -> float:
        return min(float(self.weights @ self.chances), 1.0)

    @cached_property
    def error(self) -> float:
        """The standard error of `value`."""
        each = (self.weights * self.chances).reshape(self.repeats, -1).sum(axis=1)
        return float(each.std(ddof=1) * math.sqrt(self.repeats))


def average(answering: Answering, event: Event, distribution: Distribution, seed: int) -> Average:
    random, dimensions = np.random.default_rng([seed, 3]), len(distribution.space.names)

    def plain(unit: Array) -> Average:
        points = distribution.from_unit(unit)
        return Average(points, np.full(len(unit), 1 / len(unit)), answering.chance(event, points))

    if distribution.is_table:
        points = distribution.each_row()
        return Average(points, np.full(len(points), 1 / len(points)), answering.chance(event, points), len(points))
    found = plain(even(dimensions, _FIRST_POINTS, random, _REPEATS))
    if found.value < RARE:
        return _rare(answering, event, distribution, found, random)
    if found.error > _AIM * min(found.value, 1 - found.value) or found.value > 1 - RARE:
        return plain(even(dimensions, _MOST_POINTS, random, _REPEATS))
    return found


def _rare(
    answering: Answering, event: Event, distribution: Distribution, plain: Average, random: np.random.Generator
) -> Average:
    """The sampler finds where the event happens, and importance sampling around there measures it.

    The search has one more dimension, for the emulator's error, so it also finds where the event merely might happen.
    """
    dimensions, seed = len(distribution.space.names), int(random.integers(2**31))

    def shortfall(unit: Array) -> Array:
        return answering.shortfall(event, distribution.from_unit(unit[:, :-1]), np.clip(unit[:, -1], EDGE, 1 - EDGE))

    found = explore(shortfall, 0.0, Estimate.of_cube(dimensions + 1, seed), seed, least=_LEAST)
    if not len(found.points):
        # Far below the bound, the average is the emulator's remotest tail, and its digits mean nothing.
        return Average(plain.points, plain.weights, plain.chances * (plain.value > _LEAST), bound=found.error)
    scores = ndtri(np.clip(found.points[:, :-1], EDGE, 1 - EDGE))
    for count in [_GUIDING_POINTS] * _GUIDING_ROUNDS + [_GUIDED_POINTS]:
        drawn, weights = drawn_around(scores, count * _REPEATS, random)
        points = distribution.from_unit(ndtr(drawn))
        guided = Average(points, weights, answering.chance(event, points))
        shares = weights * guided.chances
        # A few heavy points would make a worse guide than the last.
        if guided.value > 0 and np.sum((shares / shares.sum()) ** 2) < 1 / (20 * dimensions + 100):
            scores = random.choice(drawn, POPULATION, p=shares / shares.sum())
    return guided


def drawn_around(scores: Array, count: int, random: np.random.Generator) -> tuple[Array, Array]:
    """Normal scores drawn near these, and the weights that turn them into standard normal ones."""
    near, dimensions = Mixture.of(scores, random), scores.shape[1]
    guide = Mixture(
        np.concatenate([_SHARES[0] * near.weights, _SHARES[1] * near.weights, _SHARES[2:]]),
        np.vstack([near.centres, near.centres, np.zeros((1, dimensions))]),
        np.vstack([near.roots, _widened(near.roots), np.eye(dimensions)[None]]),
        near.width,
    )
    drawn = guide.draw(count, random)
    return drawn, np.exp(-np.vecdot(drawn, drawn) / 2 - guide.log_density(drawn)) / count


def _widened(roots: Array) -> Array:
    """Stretched in their narrow directions, up to the distribution's own width, which keeps weights bounded."""
    values, vectors = np.linalg.eigh(roots @ roots.mT)
    values = np.maximum(values, np.minimum(np.maximum(_WIDENING**2 * values, 0.6), 1))
    return np.asarray(np.linalg.cholesky(vectors * values[:, None] @ vectors.mT))
