"""The loss that hyperparameters minimise: minus the restricted log likelihood a component, and weak priors."""

from dataclasses import dataclass, replace

import numpy as np

from ivcore_gp import algebra, loops, trend
from ivcore_gp.algebra import Array
from ivcore_gp.correlation import Correlation, jitter
from ivcore_gp.regression import Regression

_LOG_SCALE_SD = 2.5
_WARP_SD = 1.0
_WARP_STEP = 1e-4


@dataclass(frozen=True)
class Freedom:
    """Which hyperparameters are learnt. As a vector they are the log scales, the warps and the log nugget."""

    each_length: bool
    warp: bool
    nugget: bool

    def vector(self, correlation: Correlation) -> Array:
        scales = correlation.scales if self.each_length else correlation.scales[:1]
        warps = correlation.warps if self.warp else []
        return np.concatenate([np.log(scales), warps, [np.log(correlation.nugget)] if self.nugget else []])

    def moved(self, correlation: Correlation, vector: Array) -> Correlation:
        d = len(correlation.columns)
        lengths = d if self.each_length else 1
        return replace(
            correlation,
            scales=np.exp(vector[:lengths]) * np.ones(d),
            warps=vector[lengths : lengths + d].copy() if self.warp else correlation.warps,
            nugget=float(np.exp(vector[-1])) if self.nugget else correlation.nugget,
        )

    def by_kind(self, d: int, scale: float, warp: float, nugget: float) -> Array:
        """A vector that has one value for each kind of hyperparameter."""
        return np.repeat([scale, warp, nugget], [d if self.each_length else 1, d * self.warp, self.nugget])


@dataclass(frozen=True)
class Slopes:
    """Derivatives of the loss by the vector of hyperparameters."""

    gradient: Array
    information: Array
    """The average of the observed and the expected information, without the prior's."""
    prior: Array
    """The diagonal of the prior's information."""
    shifts: Array
    """(h, q, n) how the standardised residuals move with each hyperparameter, whitened."""


class Likelihood:
    """The loss for some runs at one correlation. Components count as independent, so collinear ones do no harm."""

    def __init__(self, x: Array, y: Array, terms: trend.Terms, freedom: Freedom, correlation: Correlation) -> None:
        self.x, self.y, self.terms, self.freedom, self.correlation = x, y, terms, freedom, correlation
        self._points = correlation.place(x)
        self.regression = regression = Regression.solve(correlation.among(self._points), trend.basis(x, terms), y)
        self.misfit = 0.5 * (regression.log_determinant() + regression.dof * float(np.log(regression.squares).mean()))
        d = len(correlation.columns)
        self._prior = freedom.by_kind(d, _LOG_SCALE_SD**-2, _WARP_SD**-2, 0.0)
        self._offset = freedom.vector(correlation) - freedom.by_kind(d, np.log(2 / np.sqrt(x.shape[1])), 0.0, 0.0)
        self.loss = self.misfit + 0.5 * float(self._prior @ self._offset**2)

    def at(self, correlation: Correlation) -> "Likelihood":
        return Likelihood(self.x, self.y, self.terms, self.freedom, correlation)

    def _motions(self) -> Array:
        """(kinds, d, n) derivatives of the sites by their log scales and their warps."""
        motions = [self._points.T]
        if self.freedom.warp:
            above, below = (
                replace(self.correlation, warps=self.correlation.warps + step).place(self.x)
                for step in (_WARP_STEP, -_WARP_STEP)
            )
            motions.append((above - below).T / (2 * _WARP_STEP))
        return np.ascontiguousarray(motions)

    def _derivatives(self, weights: Array) -> tuple[Array, Array]:
        """tr(Q D) as (h,) and D `weights` as (h, q, n), for the derivative D of A by each of h hyperparameters."""
        regression, correlation, (q, n) = self.regression, self.correlation, weights.shape
        precision = regression.whitener.copy()
        algebra.square_less(precision, regression.unwhiten(regression.directions))
        motions = self._motions()
        traces, products = np.zeros(motions.shape[:2]), np.empty((*motions.shape[:2], q, n))
        loops.differentiate(
            self._points, motions[0], correlation.matern, motions, precision, weights, traces, products, np.empty((3, n))
        )
        parts = list(zip(traces, products, strict=True))
        if not self.freedom.each_length:
            parts[0] = traces[0].sum(keepdims=True), products[0].sum(axis=0, keepdims=True)
        if self.freedom.nugget:
            parts.append((correlation.nugget * np.trace(precision)[None], correlation.nugget * weights[None]))
        return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])

    def slopes(self) -> Slopes:
        regression = self.regression
        residuals = regression.residuals * np.sqrt(regression.dof / regression.squares)[:, None]
        weights = regression.unwhiten(residuals)
        traces, products = self._derivatives(weights)
        h, q, n = products.shape
        fits = np.einsum("hqn,qn->hq", products, weights)
        whitened = algebra.multiply(regression.whitener, products.reshape(h * q, n))
        whitened -= whitened @ regression.directions.T @ regression.directions
        # What a change of variance would absorb says nothing about the hyperparameters.
        shifts = whitened.reshape(h, q, n)
        shifts -= fits[:, :, None] / regression.dof * residuals
        information = shifts.reshape(h, -1) @ shifts.reshape(h, -1).T / (2 * q)
        gradient = 0.5 * (traces - fits.mean(axis=1)) + self._prior * self._offset
        return Slopes(gradient, information, self._prior, shifts)

    def bounds(self) -> tuple[Array, Array]:
        d = len(self.correlation.columns)
        return (
            self.freedom.by_kind(d, -14.0, -7.0, np.log(jitter(len(self.x)) / 100)),
            self.freedom.by_kind(d, 7.0, 7.0, 7.0),
        )
