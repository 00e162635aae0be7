"""Ridge regression on a plane plus broad bumps: smooth, and with no large coefficients that cancel."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ivcore.emulation.chaining import matrix_root
from ivcore.schema.space import Array

CENTRES = 200


def _bumps(arguments: Array, centres: Array) -> Array:
    squares = np.sum(arguments**2, axis=1)[:, None] + np.sum(centres**2, axis=1) - 2 * arguments @ centres.T
    return np.asarray(np.exp(squares / (-2 * centres.shape[1])))


@dataclass(frozen=True)
class Ridge:
    """Kernel ridge regression on standardised arguments, through some of the runs (Nyström's approximation)."""

    centres: Array
    slopes: Array
    heights: Array
    unexplained: Array
    """(q,) the mean square leave-one-out error."""

    @classmethod
    def fit(cls, arguments: Array, values: Array, penalty: float) -> Self:
        """`penalty` is added to the arguments' correlation matrix."""
        runs, count = arguments.shape
        centres = arguments[:: -(-runs // CENTRES)]
        whitener = np.sqrt(count) * matrix_root(_bumps(centres, centres) + 1e-6 * np.eye(len(centres)), -0.5)
        features = np.hstack([arguments, _bumps(arguments, centres) @ whitener])
        features, values = features - features.mean(axis=0), values - values.mean(axis=0)
        solved = np.linalg.solve(features.T @ features + runs * penalty * np.eye(features.shape[1]), features.T)
        weights, leverage = solved @ values, np.einsum("nf,fn->n", features, solved) + 1 / runs
        errors = (values - features @ weights) / (1 - leverage[:, None])
        return cls(centres, weights[:count], whitener @ weights[count:], np.mean(errors**2, axis=0))

    def __call__(self, arguments: Array) -> Array:
        """(m, q) values, up to a constant."""
        return np.asarray(arguments @ self.slopes + _bumps(arguments, self.centres) @ self.heights)
