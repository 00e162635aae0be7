"""The correlation between runs, with every hyperparameter fixed. Holding one does not load numba; using it does."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ivcore_gp.algebra import Array

_PLACED_AT_ONCE = 128


def jitter(runs: int) -> float:
    """What is added to the diagonal so that it can be factorised. It bounds the condition number."""
    return 2e-15 * max(runs, 20)


@dataclass(frozen=True)
class Correlation:
    kernel: int
    """One of the codes in `loops`."""
    columns: NDArray[np.int64]
    """The arguments that act."""
    scales: Array
    """For each of those, what it is multiplied by once warped: the inverse of a correlation length."""
    warps: Array
    """For each of those, the log of its warp's slope at 0 over that at 1."""
    plateaus: Array
    """For each of those, the odds of the correlation that is left at any distance. Only the rational kernel has any."""
    nugget: float
    """The variance of noise, over that of the process."""

    def on(self, kept: NDArray[np.bool_]) -> "Correlation":
        """With only some of its columns."""
        arrays = self.columns[kept], self.scales[kept], self.warps[kept], self.plateaus[kept]
        return Correlation(self.kernel, *arrays, self.nugget)

    def place(self, x: Array) -> Array:
        """(m, columns) warped and scaled arguments."""
        from ivcore_gp.loops import place

        points = np.empty((len(x), len(self.columns)))
        place(x, self.columns, self.scales, self.warps, points, np.empty(_PLACED_AT_ONCE))
        return points

    def between(self, x: Array, other: Array) -> Array:
        """(m, k) correlations of the process at two sets of arguments."""
        from ivcore_gp.loops import correlate

        matrix, sites = np.empty((len(x), len(other))), np.ascontiguousarray(self.place(other).T)
        correlate(self.place(x), sites, self.kernel, self.plateaus, False, matrix, np.empty(len(other)))
        return matrix

    def among(self, points: Array, noise: Array | None = None) -> Array:
        """The lower triangle of the (n, n) correlation matrix of placed runs, with the nugget and the jitter.

        `noise` holds each run's multiple of the nugget.
        """
        from ivcore_gp.loops import correlate

        n = len(points)
        matrix = np.zeros((n, n))
        correlate(points, np.ascontiguousarray(points.T), self.kernel, self.plateaus, True, matrix, np.empty(n))
        matrix.flat[:: n + 1] += (self.nugget if noise is None else self.nugget * noise) + jitter(n)
        return matrix
