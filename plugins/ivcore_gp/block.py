"""One fitted Gaussian process: prediction, leave-one-out and state.

The compiled modules load on first use, since many commands restore a block and ask nothing of it.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ivcore import Block, Expression, StudentT, UserError
from ivcore_gp import algebra, trend
from ivcore_gp.algebra import Array
from ivcore_gp.correlation import Correlation, jitter
from ivcore_gp.options import KERNELS
from ivcore_gp.regression import Regression

if TYPE_CHECKING:
    from ivcore_gp.squares import Panels

# Below this a Student-t has no variance to report.
_LEAST_DOF = 3
_LEAST_POINTS_AT_ONCE, _NUMBERS_AT_ONCE = 64, 60_000
_NUMBERS_IN_CACHE = 5500
_DELICATE_NUGGET = 1e-9
_NO_ROWS = np.empty((0, 0))


def _saved_names(owner: type) -> list[str]:
    return [field.name for field in fields(owner) if field.name != "correlation"]


@dataclass(frozen=True, eq=False)
class ProcessBlock(Block):
    correlation: Correlation
    x: Array
    """(n, d) the distinct runs."""
    y: Array
    """(n, q)"""
    rows: NDArray[np.int64]
    """For each training run, its place among the distinct ones."""
    terms: trend.Terms
    coefficients: Array
    """(p, q)"""
    weights: Array
    """(q, n) of the correlations, in the mean."""
    widening: Array
    """(q,) factors on the variances, which allow for the hyperparameters having been estimated."""
    noise: Array
    """(n,) each run's multiple of the nugget. A new run has 1."""
    optimism: Array
    """(q, n) factors on the leave-one-out errors, since each run helped to choose the hyperparameters."""

    @classmethod
    def restore(cls, state: Mapping[str, NDArray[Any]]) -> "ProcessBlock":
        def read(owner: type) -> dict[str, Any]:
            arrays = {name: np.array(state[name], order="C") for name in _saved_names(owner)}
            return {name: array if array.ndim else array.item() for name, array in arrays.items()}

        block = cls(Correlation(**read(Correlation)), **read(cls))
        if not block._is_consistent():
            raise UserError("A saved gp block is damaged: its arrays do not match each other. Fit the emulator again.")
        return block

    def _is_consistent(self) -> bool:
        """Whether the compiled loops, which check no bounds, will stay inside the arrays."""
        (n, d), (_, q), p, kernel = self.x.shape, self.y.shape, len(self.terms), self.correlation
        arrays = self.y, self.terms, self.coefficients, self.weights, self.widening, self.noise, self.optimism
        ranges = (kernel.columns, 0, d), (self.terms, -1, d), (self.rows, 0, n)
        return (
            [array.shape for array in arrays] == [(n, q), (p, 2), (p, q), (q, n), (q,), (n,), (q, n)]
            and kernel.columns.shape == kernel.scales.shape == kernel.warps.shape == kernel.plateaus.shape
            and kernel.kernel in range(len(KERNELS))
            and all(((low <= places) & (places < high)).all() for places, low, high in ranges)
        )

    def state(self) -> dict[str, NDArray[Any]]:
        owners = self.correlation, self
        return {name: np.asarray(getattr(owner, name)) for owner in owners for name in _saved_names(type(owner))}

    @cached_property
    def _tiles(self) -> Array:
        """(tiles, d, width) the runs' sites, padded, starting on a cache line."""
        from ivcore_gp.squares import aligned

        points = self.correlation.place(self.x)
        n, d = points.shape
        count = math.ceil(n / max(_NUMBERS_IN_CACHE // (d + len(self.weights) + 2), 128))
        width = 32 * math.ceil(n / count / 32)
        count = math.ceil(n / width)
        tiles = aligned(count * d * width).reshape(count, d, width)
        tiles[:] = np.resize(points, (count, width, d)).transpose(0, 2, 1)
        return tiles

    @cached_property
    def _regression(self) -> Regression:
        """Holds an n-by-n matrix, so it is neither saved nor built for means."""
        matrix = self.correlation.among(self.correlation.place(self.x), self.noise)
        return Regression.solve(matrix, trend.basis(self.x, self.terms), self.y)

    @cached_property
    def _spread(self) -> tuple[Array, Array]:
        """The components' widened residual sums of squares, and their correlation."""
        squares = self._regression.squares
        unit = self._regression.residuals / np.sqrt(squares)[:, None]
        correlation = unit @ unit.T
        np.fill_diagonal(correlation, 1.0)
        return squares * self.widening, correlation

    @cached_property
    def _weight_sums(self) -> Array:
        """(1, q)"""
        return np.array([[math.fsum(weights) for weights in self.weights.tolist()]])

    @property
    def _is_delicate(self) -> bool:
        """Whether rounding could reach the sds. Correlations are then taken as differences from the first one."""
        return self.correlation.nugget < _DELICATE_NUGGET

    def _variance_matrices(self) -> tuple[Array, Array]:
        """From a point's correlations and terms to what the runs explain, and to what the trend leaves unknown."""
        regression = self._regression
        explained = regression.whitener.copy()
        of_trend = np.hstack([-regression.unwhiten(regression.directions), regression.unmix])
        if self._is_delicate:
            for matrix in explained, of_trend:
                matrix[:, 0] = matrix[:, : len(self.x)].sum(axis=1, dtype=np.longdouble)
        return explained, of_trend

    @cached_property
    def _panels(self) -> "tuple[Panels, Panels]":
        from ivcore_gp.squares import Panels

        explained, of_trend = self._variance_matrices()
        return Panels.of(explained, is_lower=True), Panels.of(of_trend)

    def _expect(self, x: Array, rows: Array, is_relative: bool = False) -> Array:
        from ivcore_gp.loops import expect

        means = self._weight_sums.repeat(len(x), axis=0)
        correlation = self.correlation
        points, scratch = correlation.place(x), np.empty(2 * self._tiles.shape[2] + 8)
        expect(
            x,
            self.terms,
            self.coefficients,
            points,
            self._tiles,
            correlation.kernel,
            correlation.plateaus,
            self.weights,
            means,
            rows,
            is_relative,
            scratch,
        )
        return means

    def _checked(self, x: Array) -> Array:
        # The compiled loops do not check bounds.
        if x.ndim != 2 or x.shape[1] != self.x.shape[1]:
            raise ValueError(f"Expected points of shape (m, {self.x.shape[1]}), not {x.shape}.")
        return np.ascontiguousarray(x, np.float64)

    def mean(self, x: Array) -> Array:
        return self._expect(self._checked(x), _NO_ROWS)

    def predict(self, x: Array) -> StudentT:
        from ivcore_gp.squares import POINTS

        x, regression, n = self._checked(x), self._regression, len(self.x)
        means, factors = np.empty((len(x), len(self.weights))), np.empty(len(x))
        explained, of_trend = self._panels
        at_once = max(_LEAST_POINTS_AT_ONCE, _NUMBERS_AT_ONCE // n // POINTS * POINTS)
        buffer = np.zeros((min(len(x) + POINTS, at_once), n + len(self.terms)))
        for first in range(0, len(x), at_once):
            chunk = slice(first, first + at_once)
            m = len(x[chunk])
            rows = buffer[: m + -m % POINTS]
            means[chunk] = self._expect(x[chunk], rows, self._is_delicate)
            factors[chunk] = (np.maximum(1 - explained.squares(rows), 0) + of_trend.squares(rows))[:m]
        factors += self.correlation.nugget + jitter(n)
        squares, correlation = self._spread
        dof = max(regression.dof, _LEAST_DOF)
        scale = np.sqrt(squares / (dof - 2))
        return StudentT(
            means, np.sqrt(factors)[:, None] * scale, correlation, dof, self.correlation.nugget**0.5 * scale
        )

    @cached_property
    def _thinned(self) -> "ProcessBlock | None":
        """The same process seen through fewer and no less noisy runs, so that its variance is never smaller."""
        n = len(self.x)
        count = 32 * math.ceil(max(4.5 * math.sqrt(n), 1.5 * len(self.terms)) / 32)
        if 2 * count > n:
            return None
        kept = np.linspace(0, n - 1, count).astype(np.int64)
        x, noise = self.x[kept], np.maximum(self.noise[kept], 1)
        if np.linalg.cond(trend.basis(x, self.terms)) > 1e6:
            return None
        # Ten times the jitter also covers the rounding of both variances.
        correlation = replace(self.correlation, nugget=self.correlation.nugget + 10 * jitter(n))
        # Stand-in values, which no trend fits exactly: only the ratio of two variances is used.
        y, weights = np.cos(np.arange(count) ** 2.0)[:, None], np.zeros((1, count))
        coefficients = np.zeros((len(self.terms), 1))
        seen = {"x": x, "y": y, "noise": noise, "weights": weights, "coefficients": coefficients}
        return replace(self, correlation=correlation, rows=np.arange(count), widening=np.ones(1), **seen)

    def _scale(self) -> tuple[Array, int]:
        """(q,) the sds of the process, and the degrees of freedom."""
        dof = max(self._regression.dof, _LEAST_DOF)
        return np.sqrt(self._spread[0] / (dof - 2)), dof

    def widest(self, x: Array) -> StudentT | None:
        if self._thinned is None:
            return None
        scale, dof = self._scale()
        sd = self._thinned.predict(x).sd * (1.001 * scale / self._thinned._scale()[0])
        return StudentT(np.zeros_like(sd), sd, self._spread[1], dof)

    def _whitened(self, x: Array) -> tuple[Array, Array, Array]:
        """(m, n) what the runs explain at the points, (m, p) what the trend leaves unknown, and (m,) relative sds."""
        regression, n = self._regression, len(self.x)
        rows = np.empty((len(x), n + len(self.terms)))
        self._expect(x, rows)
        explained = algebra.multiply(regression.whitener, rows[:, :n].copy())
        of_trend = rows[:, n:] @ regression.unmix.T - explained @ regression.directions.T
        factors = np.maximum(1 - np.vecdot(explained, explained), 0) + np.vecdot(of_trend, of_trend)
        return explained, of_trend, np.sqrt(factors + self.correlation.nugget + jitter(n))

    def between(self, x: Array, other: Array) -> Array:
        x, other = self._checked(x), self._checked(other)
        explained, of_trend, sd = own = self._whitened(x)
        # NumPy also halves the work of a matrix's product with its own transpose.
        theirs = own if np.array_equal(x, other) else self._whitened(other)
        covariance = self.correlation.between(x, other)
        covariance -= explained @ theirs[0].T
        covariance += of_trend @ theirs[1].T
        covariance /= np.outer(sd, theirs[2])
        return covariance

    def mean_formula(self, x: Expression) -> Any:
        from ivcore_gp import formulas

        process = self.weights @ (formulas.correlations(x, self.correlation, self.x) - 1) + self._weight_sums[0]
        return process + self.coefficients.T @ trend.formula(x, self.terms)

    def sd_formula(self, x: Expression) -> Any:
        from ivcore_gp import formulas

        row, n = formulas.correlations(x, self.correlation, self.x), len(self.x)
        if self._is_delicate:
            row = np.concatenate([row[:1], row[1:] - row[:1]])
        matrices = self._variance_matrices()
        explained, of_trend = matrices[0] @ row, matrices[1] @ np.concatenate([row, trend.formula(x, self.terms)])
        factor = np.maximum(1 - (explained**2).sum(), 0) + (of_trend**2).sum()
        return np.sqrt(factor + (self.correlation.nugget + jitter(n))) * self._scale()[0]

    def leave_one_out(self) -> StudentT:
        """With an allowance for refitting the hyperparameters. Identical runs are left out together."""
        regression, (squares, correlation) = self._regression, self._spread
        precisions = regression.precisions[:, None]
        errors = regression.errors.T
        if regression.dof > _LEAST_DOF:
            squares = np.maximum(squares - self.widening * errors**2 * precisions, 1e-12 * squares)
        dof = max(regression.dof - 1, _LEAST_DOF)
        sd = np.sqrt(squares / (dof - 2) / precisions)
        return StudentT((self.y - errors * self.optimism.T)[self.rows], sd[self.rows], correlation, dof)

    def describe(self) -> str:
        correlation, n = self.correlation, len(self.x)
        parts = [
            f"{KERNELS[correlation.kernel]} kernel on {len(correlation.columns)} of {self.x.shape[1]} arguments",
            f"{len(self.terms)}-term trend",
            f"nugget {correlation.nugget:.1g}" if correlation.nugget > jitter(n) else f"jitter {jitter(n):.1g}",
        ]
        if repeats := len(self.rows) - n:
            parts.append(f"{repeats} of {len(self.rows)} runs were repeats")
        return ", ".join(parts)
