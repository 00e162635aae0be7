"""Picks a batch one run at a time, each where it is expected to remove the most of what the others leave.

With its settings held, a Gaussian process's variance after a run does not depend on the run's result. So the share
of each point's variance that a batch explains is known beforehand, and a `Loss` says what that share is worth.
"""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ivcore import progress
from ivcore.parallel import thread_map
from ivcore.schema.space import Array

Mask = NDArray[np.bool_]

# No run is taken to be more exact than this share of its variance, which keeps rounding from steering the picks.
_LEAST_NOISE = 1e-6
_ROWS_AT_ONCE = 32
# Each run keeps the others out of this much of its fair share of the candidates.
_ELBOW_ROOM = 0.25


class Loss(Protocol):
    """What is wrong at each of the first points, by the share of its variance that is left."""

    @property
    def size(self) -> int: ...

    def at(self, left: Array, rows: slice) -> Array:
        """(rows, k) from (rows, k) shares."""


def total(loss: Loss, left: Array | float) -> float:
    return float(loss.at(np.broadcast_to(left, loss.size)[:, None], slice(0, loss.size)).sum())


class Squares:
    """A weighted variance, of which no run can remove the share `stuck`."""

    def __init__(self, variances: Array, stuck: Array | float = 0.0) -> None:
        self._fixed, self._free, self.size = variances * stuck, variances * (1 - stuck), len(variances)

    def at(self, left: Array, rows: slice) -> Array:
        return np.asarray(self._fixed[rows, None] + self._free[rows, None] * left)


class Doubts:
    """A weighted p (1 - p) for each point's chance p, averaged over every result that the runs might have.

    For a normal error and one threshold at z sds, that average is 2 T(z, sqrt(left / (2 - left))), with Owen's T.
    """

    _KNOTS = 48

    def __init__(self, chances: Array, weights: Array, stuck: Array | float = 0.0) -> None:
        from scipy.special import ndtri, owens_t

        # It is nearly straight in the root of the share, so a short table serves.
        left = np.minimum(np.arange(self._KNOTS + 2) / self._KNOTS, 1) ** 2
        left = left + (1 - left) * np.reshape(stuck, (-1, 1))
        values = 2 * weights[:, None] * owens_t(ndtri(chances)[:, None], np.sqrt(left / (2 - left)))
        self._values, self._slopes, self.size = values[:, :-1].ravel(), np.diff(values).ravel(), len(chances)
        self._starts = (self._KNOTS + 1) * np.arange(self.size)[:, None]

    def at(self, left: Array, rows: slice) -> Array:
        places = self._KNOTS * np.sqrt(left)
        knots = places.astype(np.intp)
        places -= knots
        knots += self._starts[rows]
        return np.asarray(self._values.take(knots) + places * self._slopes.take(knots))


class Outlook:
    """One variable's errors at the points, as they will be once the runs taken so far are known."""

    def __init__(self, correlation: Array, loss: Loss, own: Array) -> None:
        """`correlation` is between different runs, and is changed in place.

        A sampled point stands for its surroundings, so a run on it counts only for the share `own` of its loss.
        """
        self._covariance, self._loss, self._own = correlation, loss, own
        self._left = np.ones(len(correlation))

    @property
    def loss(self) -> float:
        return total(self._loss, self._left[: self._loss.size])

    def falls(self) -> Array:
        """(points,) how much of the loss a run at each point would remove."""
        size, falls = self._loss.size, np.zeros(len(self._left))
        precisions = 1 / (self._left + _LEAST_NOISE)
        for start in range(0, size, _ROWS_AT_ONCE):
            rows = slice(start, min(start + _ROWS_AT_ONCE, size))
            left = self._left[rows, None]
            after = np.maximum(left - self._covariance[rows] ** 2 * precisions, 0)
            fall = self._loss.at(left, rows) - self._loss.at(after, rows)
            fall[:, rows].flat[:: len(left) + 1] *= self._own[rows]
            falls += fall.sum(axis=0)
        return falls

    def take(self, places: NDArray[np.intp]) -> None:
        """Allow for a run at each of these points."""
        from scipy.linalg.blas import dgemm

        among = self._covariance[np.ix_(places, places)]
        np.fill_diagonal(among, self._left[places])
        variances, directions = np.linalg.eigh(among)
        floor = _LEAST_NOISE - 10 * min(variances[0], 0)
        loadings = (directions / np.sqrt(variances + floor)).T @ self._covariance[places]
        # A nearly exact emulator's correlations are part rounding, which must not explain more than is left.
        loadings *= np.sqrt(self._left / np.maximum(np.vecdot(loadings.T, loadings.T), self._left + 1e-300))
        self._covariance = dgemm(-1.0, loadings, loadings, 1.0, self._covariance.T, trans_a=True, overwrite_c=True).T
        self._left = np.maximum(self._left - np.vecdot(loadings.T, loadings.T), 0)


def choose(
    outlooks: Sequence[Outlook],
    worth: Callable[[Array], Array],
    unit: Array,
    is_free: Mask,
    pending: NDArray[np.intp],
    count: int,
) -> tuple[NDArray[np.intp], Array]:
    """Which points to run, and (1 + runs, outlooks) the losses after the `pending` points and then after each run.

    `worth` gives, from the outlooks' losses, what a fall in each is worth. There are fewer runs than `count` only
    if the points that are free run out.
    """
    is_free, is_crowded = is_free.copy(), np.zeros(len(unit), dtype=bool)
    neighbours = int(_ELBOW_ROOM * is_free.sum() / (count + len(pending)))
    chosen: list[int] = []

    def take(places: NDArray[np.intp]) -> list[float]:
        is_free[places] = False
        for place in places:
            distances = np.sum((unit - unit[place]) ** 2, axis=1)
            is_crowded[np.argpartition(distances, neighbours)[: neighbours + 1]] = True
        if len(places):
            thread_map(lambda outlook: outlook.take(places), outlooks)
        return [outlook.loss for outlook in outlooks]

    losses = [take(pending)]
    with progress.task("Choosing runs", count) as advance:
        while len(chosen) < count and is_free.any():
            gains = worth(np.array(losses[-1])) @ np.array(thread_map(Outlook.falls, outlooks))
            options = np.flatnonzero(is_free & ~is_crowded if (is_free & ~is_crowded).any() else is_free)
            chosen.append(options[gains[options].argmax()])
            losses.append(take(np.array(chosen[-1:])))
            advance(1)
    return np.array(chosen, dtype=np.intp), np.array(losses)
