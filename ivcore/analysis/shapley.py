"""Shares of variance among arguments that depend on one another, from given points.

The worth of a set of groups is the adjusted R² of a flexible regression on their columns alone, which estimates
var E(response | those groups) / var(response). All the regressions draw on one pool of terms, so one Cholesky
factor gives the worth of every leading set in an ordering of the groups, for all responses.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from ivcore.analysis.terms import JITTER, Terms
from ivcore.emulation.blocks import standardised, varies
from ivcore.parallel import thread_map
from ivcore.schema.errors import UserError
from ivcore.schema.space import Array

_ORDERINGS = 256
_SPARE_POINTS = 5


@dataclass(frozen=True)
class Shares:
    """Shares of each response's variance; NaN where it is constant or not finite. Noise can make one negative."""

    first: Array
    """(responses, groups) what a group tells alone. It credits a mere correlate, so a row can sum above 1."""
    shapley: Array
    """(responses, groups) what a group adds, averaged over the orders in which the groups could be learnt."""
    last: Array
    """(responses, groups) what a group adds to all the others. Near 0 for one that the others can stand in for."""
    explained: Array
    """(responses,) what all the groups tell together, and the sum of each row of `shapley`."""


def shares(points: Array, groups: Sequence[Sequence[int]], responses: Array, seed: int = 0) -> Shares:
    """Share out (n, responses) `responses` among `groups` of the columns of (n, columns) `points`."""
    if bad := np.count_nonzero(~np.isfinite(points)):
        raise UserError(f"{bad:,} of the arguments' values are not finite, so there are no shares. Drop those points.")
    if len(points) < (least := sum(map(len, groups)) + _SPARE_POINTS):
        raise UserError(f"Shares among these arguments need {least} points, and there are {len(points)}. Add runs.")
    first, shapley, last = np.full((3, responses.shape[1], len(groups)), np.nan)
    defined = np.asarray(np.isfinite(responses).all(axis=0))
    defined[defined] = varies(responses[:, defined])
    if defined.any():
        y = standardised(responses[:, defined])[0]
        worth = _Worth(Terms.of(points, groups, y), y)
        alone = np.eye(len(groups), dtype=bool)
        orderings = _orderings(len(groups), np.random.default_rng(seed))
        first[defined] = np.transpose([worth.of(group) for group in alone])
        last[defined] = np.transpose(worth.of(np.ones(len(groups), dtype=bool)) - [worth.of(~group) for group in alone])
        shapley[defined] = sum(thread_map(worth.added, orderings), np.zeros(1)).T / len(orderings)
    return Shares(first, shapley, last, shapley.sum(axis=1))


class _Worth:
    def __init__(self, terms: Terms, y: Array) -> None:
        self._count, self._needs = len(y), terms.needs
        self._gram = terms.values.T @ terms.values / len(y) + JITTER * np.eye(len(terms.needs))
        self._cross = terms.values.T @ y / len(y)

    def of(self, known: NDArray[np.bool_]) -> Array:
        """(responses,) the worth of one set of groups."""
        return np.asarray(self._growing(np.flatnonzero(~self._needs[:, ~known].any(axis=1)))[-1])

    def added(self, places: NDArray[np.intp]) -> Array:
        """(groups, responses) what each group adds to those with earlier `places`."""
        entries = (self._needs * places).max(axis=1)
        order = np.argsort(entries, kind="stable")
        ends = np.searchsorted(entries[order], np.arange(len(places) + 1))
        return np.diff(self._growing(order)[ends], axis=0)[places]

    def _growing(self, order: NDArray[np.intp]) -> Array:
        """(1 + terms, responses) the adjusted R² of none of these terms, of the first, of the first two, and so on."""
        from scipy.linalg import solve_triangular

        root = np.linalg.cholesky(self._gram.take(order, axis=0).take(order, axis=1))
        gains = solve_triangular(root, self._cross[order], lower=True, check_finite=False) ** 2
        # A term that repeats earlier ones uses no degree of freedom.
        freedom = self._count - 1 - np.cumsum(root.diagonal() ** 2 > 100 * JITTER)
        adjusted = 1 - (1 - np.cumsum(gains, axis=0)) * (self._count - 1) / freedom[:, None]
        return np.vstack([np.zeros(self._cross.shape[1]), adjusted])


def _orderings(count: int, random: np.random.Generator) -> list[NDArray[np.intp]]:
    """Each group's place, in all orderings or in a sample that has each group equally often in each place."""
    if math.factorial(count) <= _ORDERINGS:
        return [np.array(places) for places in permutations(range(count))]
    squares = [
        (random.permutation(count) + random.permutation(count)[:, None]) % count
        for _ in range(math.ceil(_ORDERINGS / (2 * count)))
    ]
    # With its reverse, an ordering treats any two groups alike.
    return [places for square in squares for row in square for places in (row, count - 1 - row)]
