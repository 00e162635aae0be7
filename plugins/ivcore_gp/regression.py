"""Generalised least squares: the runs, seen through one correlation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ivcore_gp import algebra
from ivcore_gp.algebra import Array

# Keeps the logarithm finite for a component that the trend fits exactly.
LEAST_VARIANCE = 1e-28


@dataclass(frozen=True)
class Regression:
    """With A = LL' the correlation matrix and H the trend's terms. Vectors over the runs are rows."""

    whitener: Array
    """(n, n) the inverse of L."""
    directions: Array
    """(p, n) orthonormal rows that span the whitened terms."""
    unmix: Array
    """(p, p) what turns the whitened terms into `directions`."""
    coefficients: Array
    """(p, q)"""
    residuals: Array
    """(q, n) whitened."""

    @classmethod
    def solve(cls, matrix: Array, terms: Array, y: Array) -> "Regression":
        """From the lower triangle of A, which is overwritten, the (p, n) terms and the (n, q) components."""
        algebra.invert_factor(matrix)
        whitened = algebra.multiply(matrix, np.ascontiguousarray(np.vstack([terms, y.T])))
        orthonormal, triangle = np.linalg.qr(whitened[: len(terms)].T)
        directions, unmix = np.ascontiguousarray(orthonormal.T), np.linalg.inv(triangle).T
        return cls._of(matrix, directions, unmix, whitened[len(terms) :])

    @classmethod
    def _of(cls, whitener: Array, directions: Array, unmix: Array, whitened: Array) -> "Regression":
        along = directions @ whitened.T
        return cls(whitener, directions, unmix, unmix.T @ along, whitened - along.T @ directions)

    def on(self, y: Array) -> "Regression":
        """The same runs, with other (n, q) values."""
        return self._of(self.whitener, self.directions, self.unmix, algebra.multiply(self.whitener, y.T.copy()))

    @property
    def dof(self) -> int:
        return len(self.whitener) - len(self.directions)

    @cached_property
    def squares(self) -> Array:
        """(q,) residual sums of squares."""
        return np.asarray((self.residuals**2).sum(axis=1) + LEAST_VARIANCE * self.dof)

    def log_determinant(self) -> float:
        """log |A| + log |H' inv(A) H|"""
        return -2 * float(np.log(self.whitener.diagonal()).sum() + np.log(np.abs(self.unmix.diagonal())).sum())

    def unwhiten(self, rows: Array) -> Array:
        """inv(L)' v for each row v."""
        return algebra.multiply(self.whitener, rows.copy(), transposed=True)

    @cached_property
    def weights(self) -> Array:
        """(q, n) Qy, with Q the precision that the trend leaves."""
        return self.unwhiten(self.residuals)

    @property
    def errors(self) -> Array:
        """(q, n) of leaving each run out."""
        return self.weights / self.precisions

    @property
    def error_variances(self) -> Array:
        """(q, n) of those errors, scaled to match them."""
        return np.outer((self.errors**2 * self.precisions).mean(axis=1) + LEAST_VARIANCE, 1 / self.precisions)

    @cached_property
    def precisions(self) -> Array:
        """(n,) the diagonal of Q."""
        whole = np.einsum("ij,ij->j", self.whitener, self.whitener)
        # A run that alone settles a term has none left.
        return np.asarray(np.maximum(whole - (self.unwhiten(self.directions) ** 2).sum(axis=0), 1e-14 * whole))
