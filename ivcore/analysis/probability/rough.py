"""A quick, rough `average`: enough to show where an event is in doubt, for a tenth of the evaluations."""

import numpy as np
from scipy.special import ndtr, ndtri

from ivcore.analysis.distribution import EDGE, Distribution, even
from ivcore.analysis.probability.answering import Answering
from ivcore.analysis.probability.averaging import Average, average, drawn_around
from ivcore.schema.events import Event
from ivcore.schema.space import Array

_REPEATS, _POINTS, _GUIDING_POINTS = 16, 2**10, 2**9
# Counted as equally weighted points: so many in doubt are enough, and so many in the event can guide the next.
_ENOUGH, _FEWEST_GUIDES = 200, 8
_GUIDES, _BLUR = 1000, 0.2


def rough_average(answering: Answering, event: Event, distribution: Distribution, seed: int) -> Average:
    """An event that plain points cannot find is left to the full search."""
    if distribution.is_table:
        return average(answering, event, distribution, seed)
    random = np.random.default_rng([seed, 5])
    unit = even(len(distribution.space.names), _POINTS, random, _REPEATS)
    points, scores = distribution.from_unit(unit), ndtri(np.clip(unit, EDGE, 1 - EDGE))
    found = Average(points, np.full(len(unit), 1 / len(unit)), answering.chance(event, points), _REPEATS)
    if _effective(found.chances * (1 - found.chances)) >= _ENOUGH:
        return found
    is_common = found.value > 0.5
    for count in (_GUIDING_POINTS, _POINTS):
        shares = found.weights * (1 - found.chances if is_common else found.chances)
        if _effective(shares) < _FEWEST_GUIDES or shares.sum() * len(unit) < _FEWEST_GUIDES / 2:
            return average(answering, event, distribution, seed)
        guides = random.choice(scores, _GUIDES, p=shares / shares.sum())
        scores, weights = drawn_around(guides + _BLUR * random.normal(size=guides.shape), count * _REPEATS, random)
        points = distribution.from_unit(ndtr(scores))
        # The opposite of a common event is what they measure well, so that is taken from exactly 1.
        weights /= weights.sum() if is_common else 1
        found = Average(points, weights, answering.chance(event, points), _REPEATS)
    return found


def _effective(shares: Array) -> float:
    return float(shares.sum() ** 2 / (shares @ shares + 1e-300))
