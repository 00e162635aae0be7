"""The local part of a fit to many runs: what the broad part leaves is predicted from the nearest runs alone."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ivcore_gp import loops
from ivcore_gp.algebra import Array
from ivcore_gp.anchored import chunks
from ivcore_gp.correlation import Correlation, jitter

NEIGHBOURS = 30
# A neighbour may be 1 + this times as far as the true one, which keeps the search quick in many dimensions.
_SLACK = 1.0
_SHRINKS = tuple(2.0**power for power in range(10))
_NUGGETS = (1e-8, 1e-4, 1e-2, 0.1, 1.0, 10.0)
# Neighbours slow every prediction, so they must take off this much log mean square.
_WORTHWHILE = 0.05


@loops.compiled
def _condition(
    points: Array,
    runs: Array,
    nuggets: Array,
    residuals: Array,
    kernel: int,
    plateaus: Array,
    means: Array,
    shares: Array,
    group: Array,
    sites: Array,
    factor: Array,
    scratch: Array,
) -> None:
    """Add to the (m, q) `means`, and set the (m,) `shares` of variance that each point's neighbours explain.

    `runs`, `nuggets` and `residuals` hold the neighbours of each point.
    A point comes last in its group, so the last row of the group's Cholesky factor is its whitened correlations.
    """
    count = runs.shape[1]
    for i in range(len(points)):
        for j in range(count + 1):
            site = runs[i, j] if j < count else points[i]
            for k in range(len(site)):
                group[j, k] = sites[k, j] = site[k]
        loops.correlate(group, sites, kernel, plateaus, True, factor, scratch)
        for j in range(count):
            nugget = nuggets[i, j]
            for row in range(j, count + 1):
                total = factor[row, j]
                for k in range(j):
                    total -= factor[row, k] * factor[j, k]
                factor[row, j] = math.sqrt(max(total, 0.0) + nugget) if row == j else total / factor[j, j]
        shares[i] = 0.0
        for j in range(count):
            shares[i] += factor[count, j] ** 2
        for c in range(means.shape[1]):
            for j in range(count):
                total = residuals[i, j, c]
                for k in range(j):
                    total -= factor[j, k] * scratch[k]
                scratch[j] = total / factor[j, j]
                means[i, c] += factor[count, j] * scratch[j]


@dataclass(frozen=True, eq=False)
class Neighbours:
    correlation: Correlation
    """The broad part's, whose warps and lengths say which runs are near."""
    x: Array
    residuals: Array
    """(n, q)"""
    noise: Array
    """(n,) each run's multiple of the nugget."""
    shrink: float = 1.0
    """What the lengths are divided by."""
    nugget: float = 0.0

    def tuned(
        self, x: Array, nearest: NDArray[np.intp], residuals: Array, errors: Array, interpolate: bool
    ) -> "Neighbours | None":
        """With the lengths and nugget that best predict the `errors` at `x`, if any help. Arguments as in `given`."""

        def loss(guesses: Array | float) -> float:
            return float(np.log(((errors - guesses) ** 2).mean(axis=0) + 1e-300).mean())

        settings = product(_SHRINKS, (0.0,) if interpolate else _NUGGETS)
        trials = [replace(self, shrink=shrink, nugget=nugget) for shrink, nugget in settings]
        losses = [loss(trial.given(x, nearest, residuals)[0]) for trial in trials]
        return trials[np.argmin(losses)] if interpolate or min(losses) < loss(0.0) - _WORTHWHILE else None

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.correlation.place(self.x), leafsize=32)

    def _nearest(self, points: Array, count: int) -> NDArray[np.intp]:
        return np.asarray(self._tree.query(points, count, eps=_SLACK)[1])

    def others(self, rows: NDArray[np.intp]) -> NDArray[np.intp]:
        """The runs' neighbours, without themselves. Runs at one point tie, so a run need not come first."""
        nearest = self._nearest(self._tree.data[rows], NEIGHBOURS + 1)
        order = np.argsort(nearest == rows[:, None], axis=1, kind="stable")
        return np.take_along_axis(nearest, order[:, :NEIGHBOURS], axis=1)

    def given(self, x: Array, nearest: NDArray[np.intp], residuals: Array) -> tuple[Array, Array]:
        """As `predict`, from the (m, j) `nearest` runs if they had these (m, j, q) `residuals`."""
        kernel, size = replace(self.correlation, scales=self.shrink * self.correlation.scales), NEIGHBOURS + 1
        points = kernel.place(x)
        (m, d), nuggets = points.shape, self.nugget * self.noise[nearest] + jitter(size)
        runs = kernel.place(self.x[nearest.ravel()]).reshape(m, NEIGHBOURS, d)
        means, shares = np.zeros((m, residuals.shape[2])), np.empty(m)
        space = np.empty((size, d)), np.empty((d, size)), np.empty((size, size)), np.empty(size)
        _condition(points, runs, nuggets, residuals, kernel.kernel, kernel.plateaus, means, shares, *space)
        return means, (np.maximum(1 - shares, 0) + self.nugget + jitter(size)) / (1 + self.nugget)

    def predict(self, x: Array) -> tuple[Array, Array]:
        """(m, q) residuals, and the (m,) shares of their variance that stay unknown."""
        means, shares = np.empty((len(x), self.residuals.shape[1])), np.empty(len(x))
        for rows in chunks(len(x)):
            nearest = self._nearest(self.correlation.place(x[rows]), NEIGHBOURS)
            means[rows], shares[rows] = self.given(x[rows], nearest, self.residuals[nearest])
        return means, shares

    def leave_one_out(self) -> tuple[Array, Array]:
        """As `predict`, for each run from the others."""
        means, shares, runs = np.empty_like(self.residuals), np.empty(len(self.x)), np.arange(len(self.x))
        for rows in chunks(len(runs)):
            nearest = self.others(runs[rows])
            means[rows], shares[rows] = self.given(self.x[rows], nearest, self.residuals[nearest])
        return means, shares
