"""How far a probability may be from the simulator's, through the emulator's errors and through sampling."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ivcore.analysis.probability.answering import Answering
from ivcore.analysis.probability.averaging import Average
from ivcore.schema.events import Event
from ivcore.schema.space import Array

LEVELS = (0.025, 0.975)
Z = float(ndtri(LEVELS[1]))
_POINTS, _REALISATIONS, _LEAST_REALISATIONS = 700, 2000, 200
_VALUES_AT_ONCE = 20_000_000


@dataclass(frozen=True)
class Interval:
    lower: float
    upper: float
    emulator_sd: float
    sampling_sd: float


def wilson(share: float, count: float) -> tuple[float, float]:
    """The 95% interval for a probability, from the share of hits among independent draws."""
    centre = (share + Z**2 / (2 * count)) / (1 + Z**2 / count)
    half = Z * math.sqrt(share * (1 - share) / count + (Z / (2 * count)) ** 2) / (1 + Z**2 / count)
    return min(max(centre - half, 0.0), share), max(min(centre + half, 1.0), share)


def interval(answering: Answering, event: Event, found: Average, rows: int, seed: int) -> Interval:
    """`rows` is the size of a table of samples, which counts as that many independent draws; 0 without one."""
    random, value = np.random.default_rng([seed, 4]), found.value
    doubts = found.weights * np.sqrt(found.chances * (1 - found.chances))
    if not doubts.any():
        shifts = np.zeros(_REALISATIONS)
    elif answering.covaries(answering.limits(event, answering.emulator).selection):
        shifts = _shifts(answering, event, found, doubts, random)
    else:
        shifts = doubts.sum() * ndtri((np.arange(_REALISATIONS) + 0.5) / _REALISATIONS)
    sampling = found.error
    if rows:
        sampling = max(sampling, math.sqrt(value * (1 - value) / rows))
    down, up = Z * sampling, max(Z * sampling, found.bound)
    # A share of few hits, or of few misses, says little by its own scatter.
    if rows or (value > 0.5 and (1 - value) * len(found.weights) < 10):
        lower, upper = wilson(value, rows or len(found.weights))
        down, up = max(down, value - lower) if value > 0.5 else value - lower, upper - value
    low, high = np.quantile(shifts, LEVELS)
    lower, upper = value - math.hypot(min(low, 0), down), value + math.hypot(max(high, 0), up)
    return Interval(max(lower, 0.0), min(upper, 1.0), float(shifts.std()), sampling)


def _shifts(answering: Answering, event: Event, found: Average, doubts: Array, random: np.random.Generator) -> Array:
    """How the probability under each joint realisation differs from their mean.

    Only points in doubt can change it, so a few hundred stand for all, chosen in proportion to their doubt.
    """
    limits, total = answering.limits(event, answering.emulator), doubts.sum()
    places = np.searchsorted(np.cumsum(doubts), (np.arange(_POINTS) + random.random()) / _POINTS * total)
    chosen, times = np.unique(np.minimum(places, np.flatnonzero(doubts)[-1]), return_counts=True)
    weights = times * found.weights[chosen] / doubts[chosen] * total / _POINTS
    count = min(_REALISATIONS, max(_LEAST_REALISATIONS, _VALUES_AT_ONCE // (_POINTS * limits.selection.size)))
    values = answering.realise(limits.selection, found.points[chosen], count, int(random.integers(2**31)))
    hits = limits.holds(values)
    shifts = (hits - found.chances[chosen]) @ weights
    # Each point's own scatter would average away among all points, and is left only because these are few.
    own = float(hits.var(axis=0) @ weights**2)
    kept = math.sqrt(max(1 - own / shifts.var(), 1 / 4)) if shifts.var() else 0.0
    return np.asarray((shifts - shifts.mean()) * kept)
