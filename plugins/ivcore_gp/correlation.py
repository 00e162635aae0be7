"""The correlation between runs, with every hyperparameter fixed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ivcore_gp import loops
from ivcore_gp.algebra import Array


def jitter(runs: int) -> float:
    """What is added to the diagonal so that it can be factorised. It bounds the condition number."""
    return 1e-14 * max(runs, 20)


@dataclass(frozen=True)
class Correlation:
    matern: bool
    """Matern 5/2, or else squared exponential."""
    columns: NDArray[np.int64]
    """The arguments that act."""
    scales: Array
    """For each of those, the square root of 5 (Matern) or of 3, over its length."""
    warps: Array
    """For each of those, the log of its warp's slope at 0 over that at 1."""
    nugget: float
    """The variance of noise, over that of the process."""

    def place(self, x: Array) -> Array:
        """(m, columns) warped and scaled arguments."""
        points = np.empty((len(x), len(self.columns)))
        loops.place(x, self.columns, self.scales, self.warps, points)
        return points

    def among(self, points: Array) -> Array:
        """The lower triangle of the (n, n) correlation matrix of placed runs, with the nugget and the jitter."""
        n = len(points)
        matrix = np.zeros((n, n))
        loops.correlate(points, np.ascontiguousarray(points.T), self.matern, True, matrix, np.empty(n))
        matrix.flat[:: n + 1] += self.nugget + jitter(n)
        return matrix
