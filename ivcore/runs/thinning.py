"""Picks a design from uniform points of a region. Points are in the unit cube, with shape (points, inputs)."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ivcore.runs.design import Ids
from ivcore.schema.space import Array

Risk = Callable[[Array], Array]

_ROWS_AT_ONCE = 256
_FEWEST_FAILURES = 3
_TREES = 200
_TOO_RISKY = 0.5


def spread(candidates: Array, existing: Array, count: int) -> Ids:
    """Which `count` candidates, together with `existing`, stand best for them all.

    Each pick lowers the energy distance to the candidates most. Picking the farthest point instead would
    line the region's edge, where runs are least likely to be good.
    """
    from scipy.spatial.distance import cdist

    scale = np.where(np.ptp(candidates, axis=0) > 0, candidates.std(axis=0), 1)
    candidates, existing = candidates / scale, existing / scale

    def distances_to(others: Array) -> Array:
        parts = (others[start : start + _ROWS_AT_ONCE] for start in range(0, len(others), _ROWS_AT_ONCE))
        return sum((cdist(part, candidates).sum(axis=0) for part in parts), np.zeros(len(candidates)))

    remoteness, clearance = distances_to(candidates) / len(candidates), distances_to(existing)
    chosen = np.empty(count, np.int64)
    for step in range(count):
        chosen[step] = best = np.argmin(remoteness - clearance / (len(existing) + step + 1))
        remoteness[best] = np.inf
        clearance += distances_to(candidates[best][None])
    return chosen


def crash_risk(points: Array, failed: NDArray[np.bool_], seed: int) -> Risk | None:
    """The chance that a run fails, by place; None if the place tells nothing of runs that were held out."""
    if min(failed.sum(), (~failed).sum()) < _FEWEST_FAILURES:
        return None
    from sklearn.ensemble import RandomForestRegressor

    forest = RandomForestRegressor(_TREES, min_samples_leaf=2, max_features=0.5, oob_score=True)
    forest.set_params(random_state=seed % 2**32).fit(points, failed.astype(float))
    return forest.predict if forest.oob_score_ > 0 else None


def safest(candidates: Array, risk: Risk, at_least: int) -> Ids:
    """The candidates that are more likely to succeed than to fail or, if those are too few, the least risky."""
    chances = risk(candidates)
    return np.argsort(chances, kind="stable")[: max(at_least, int((chances < _TOO_RISKY).sum()))]
