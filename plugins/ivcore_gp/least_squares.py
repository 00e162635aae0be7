"""One fit of the `linear` backend: a multivariate regression under the conjugate prior's vague limit."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ivcore import Block, Expression, StudentT
from ivcore_gp import trend
from ivcore_gp.algebra import Array
from ivcore_gp.regression import LEAST_VARIANCE

_LEAST_DOF = 3
_AT_ONCE = 4096


def correlation_of(errors: Array) -> Array:
    """(q, q) of (n, q) errors about zero, any of which may vanish."""
    unit = errors / np.sqrt((errors**2).sum(axis=0) + LEAST_VARIANCE)
    correlation = unit.T @ unit
    np.fill_diagonal(correlation, 1.0)
    return np.asarray(correlation)


class LinearBlock(Block):
    """`noise` holds the runs' relative variances; a new run has 1."""

    def __init__(self, x: Array, y: Array, noise: Array, terms: trend.Terms) -> None:
        self._x, self._y, self._noise, self._terms = x, y, noise, terms
        sd = np.sqrt(noise)[:, None]
        directions, triangle = np.linalg.qr(trend.basis(x, terms).T / sd)
        along = directions.T @ (y / sd)
        self._unmix = np.linalg.inv(triangle)
        self._coefficients = self._unmix @ along
        self._residuals = y / sd - directions @ along
        self._leverages = np.vecdot(directions, directions)
        self._squares = (self._residuals**2).sum(axis=0) + LEAST_VARIANCE * len(x)
        self._correlation = correlation_of(self._residuals)
        self._dof = len(x) - len(terms)

    @classmethod
    def restore(cls, state: Mapping[str, NDArray[Any]]) -> "LinearBlock":
        return cls(state["x"], state["y"], state["noise"], state["terms"])

    def state(self) -> dict[str, NDArray[Any]]:
        return {"x": self._x, "y": self._y, "noise": self._noise, "terms": self._terms}

    def _through(self, x: Array, matrix: Array) -> Array:
        return np.asarray(trend.basis(x, self._terms).T @ matrix)

    def _factors(self, x: Array) -> Array:
        """(m,) variances of new runs, over that of the noise."""
        unknown = self._through(x, self._unmix)
        return np.asarray(1 + np.vecdot(unknown, unknown))

    def mean(self, x: Array) -> Array:
        return np.concatenate([self._through(part, self._coefficients) for part in _parts(x)])

    def predict(self, x: Array) -> StudentT:
        dof = max(self._dof, _LEAST_DOF)
        scale, factors = np.sqrt(self._squares / (dof - 2)), np.concatenate([self._factors(part) for part in _parts(x)])
        return StudentT(self.mean(x), np.sqrt(factors)[:, None] * scale, self._correlation, dof, scale)

    def mean_formula(self, x: Expression) -> Any:
        return self._coefficients.T @ trend.formula(x, self._terms)

    def sd_formula(self, x: Expression) -> Any:
        unknown = self._unmix.T @ trend.formula(x, self._terms)
        return np.sqrt(1 + (unknown**2).sum()) * self.predict(self._x[:1]).noise

    def between(self, x: Array, other: Array) -> Array:
        covariance = self._through(x, self._unmix) @ self._through(other, self._unmix).T
        return np.asarray(covariance / np.sqrt(np.outer(self._factors(x), self._factors(other))))

    def leave_one_out(self) -> StudentT:
        """With the terms held."""
        # A run that alone settles a term has no precision left.
        left, squares = np.maximum(1 - self._leverages, 1e-14)[:, None], self._squares
        if self._dof > _LEAST_DOF:
            squares = np.maximum(squares - self._residuals**2 / left, 1e-12 * squares)
        dof, noise = max(self._dof - 1, _LEAST_DOF), self._noise[:, None]
        errors = self._residuals * np.sqrt(noise) / left
        return StudentT(self._y - errors, np.sqrt(squares / (dof - 2) * noise / left), self._correlation, dof)

    def describe(self) -> str:
        used = np.unique(self._terms[self._terms >= 0])
        return f"{len(self._terms)}-term regression on {len(used)} of {self._x.shape[1]} arguments"


def _parts(x: Array) -> list[Array]:
    return np.array_split(x, len(x) // _AT_ONCE + 1)
