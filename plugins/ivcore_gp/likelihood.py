"""The loss that hyperparameters minimise: minus the restricted log likelihood of one component, and weak priors."""

from dataclasses import dataclass, replace

import numpy as np

from ivcore_gp import algebra, loops, trend
from ivcore_gp.algebra import Array
from ivcore_gp.correlation import Correlation, jitter
from ivcore_gp.regression import Regression

_LOG_SCALE_SD = 2.5
# A Student-t: most arguments need no warp, and a few need a strong one.
_WARP_SCALE, _WARP_DOF = 0.5, 2.0
_NORMAL_DOF = 1e6
_LOG_PLATEAU, _LOG_PLATEAU_SD = 2.0, 2.5
# The components' variances are pooled by a power mean. At 0 it is the plain likelihood, in which a nearly trivial
# component can dictate the lengths; at 1 only the hardest counts. With one component it makes no difference.
_POWER = 0.15
_WARP_STEP = 1e-4


@dataclass(frozen=True)
class Freedom:
    """Which hyperparameters are learnt. As a vector: log scales, warps, log plateaus, log nugget."""

    each_length: bool
    warp: bool
    nugget: bool

    def _counts(self, correlation: Correlation) -> list[int]:
        d = len(correlation.columns)
        return [
            d if self.each_length else 1,
            d * self.warp,
            d * (correlation.kernel == loops.RATIONAL),
            int(self.nugget),
        ]

    def vector(self, correlation: Correlation) -> Array:
        scales, warps, plateaus, nuggets = self._counts(correlation)
        return np.concatenate(
            [
                np.log(correlation.scales[:scales]),
                correlation.warps[:warps],
                np.log(correlation.plateaus[:plateaus]),
                np.log([correlation.nugget][:nuggets]),
            ]
        )

    def moved(self, correlation: Correlation, vector: Array) -> Correlation:
        scales, warps, plateaus, nugget = np.split(vector, np.cumsum(self._counts(correlation))[:-1])
        return replace(
            correlation,
            scales=np.exp(scales) * np.ones_like(correlation.scales),
            warps=warps if warps.size else correlation.warps,
            plateaus=np.exp(plateaus) if plateaus.size else correlation.plateaus,
            nugget=float(np.exp(nugget[0])) if nugget.size else correlation.nugget,
        )

    def by_kind(self, correlation: Correlation, scale: float, warp: float, plateau: float, nugget: float) -> Array:
        """A vector that has one value for each kind of hyperparameter."""
        return np.repeat([scale, warp, plateau, nugget], self._counts(correlation))


@dataclass(frozen=True)
class Problem:
    x: Array
    y: Array
    terms: trend.Terms
    freedom: Freedom
    noise: Array | None = None
    """(n,) each run's multiple of the nugget; by default 1."""

    def head(self, runs: int) -> "Problem":
        """The first runs, with the terms that they can tell apart."""
        if runs == len(self.x):
            return self
        x, noise = self.x[:runs], None if self.noise is None else self.noise[:runs]
        return Problem(x, self.y[:runs], trend.independent(x, self.terms), self.freedom, noise)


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

    def __init__(self, problem: Problem, correlation: Correlation) -> None:
        self.problem, self.correlation = problem, correlation
        x, y, terms, freedom = problem.x, problem.y, problem.terms, problem.freedom
        self._points = correlation.place(x)
        matrix = correlation.among(self._points, problem.noise)
        self.regression = regression = Regression.solve(matrix, trend.basis(x, terms), y)
        powers = regression.squares**_POWER
        self._shares = powers / powers.mean()
        self.misfit = 0.5 * (regression.log_determinant() + regression.dof * float(np.log(powers.mean())) / _POWER)
        precisions = freedom.by_kind(correlation, _LOG_SCALE_SD**-2, _WARP_SCALE**-2, _LOG_PLATEAU_SD**-2, 0.0)
        self._offset = freedom.vector(correlation) - freedom.by_kind(
            correlation, np.log(2 / np.sqrt(x.shape[1])), 0.0, _LOG_PLATEAU, 0.0
        )
        dofs = freedom.by_kind(correlation, _NORMAL_DOF, _WARP_DOF, _NORMAL_DOF, _NORMAL_DOF)
        distances = precisions * self._offset**2
        self._prior = precisions * (dofs + 1) / (dofs + distances)
        self.loss = self.misfit + 0.5 * float((dofs + 1) @ np.log1p(distances / dofs))

    def _motions(self) -> Array:
        """(kinds, d, n) derivatives of the sites by their log scales and their warps."""
        motions = [self._points.T]
        if self.problem.freedom.warp:
            above, below = (
                replace(self.correlation, warps=self.correlation.warps + step).place(self.problem.x)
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
        shape = len(motions) + (correlation.kernel == loops.RATIONAL), len(correlation.columns)
        traces, products = np.zeros(shape), np.empty((*shape, q, n))
        loops.differentiate(
            self._points,
            motions[0],
            correlation.kernel,
            correlation.plateaus,
            motions,
            precision,
            weights,
            traces,
            products,
            np.empty((3, n)),
        )
        parts = list(zip(traces, products, strict=True))
        if not self.problem.freedom.each_length:
            parts[0] = traces[0].sum(keepdims=True), products[0].sum(axis=0, keepdims=True)
        if self.problem.freedom.nugget:
            nuggets = correlation.nugget * (1.0 if self.problem.noise is None else self.problem.noise)
            parts.append(((nuggets * precision.diagonal()).sum(keepdims=True), nuggets * weights[None]))
        return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])

    def slopes(self) -> Slopes:
        regression = self.regression
        residuals = regression.residuals * np.sqrt(self._shares * regression.dof / regression.squares)[:, None]
        weights = regression.unwhiten(residuals)
        traces, products = self._derivatives(weights)
        h, q, n = products.shape
        fits = np.einsum("hqn,qn->hq", products, weights)
        whitened = algebra.multiply(regression.whitener, products.reshape(h * q, n))
        whitened -= whitened @ regression.directions.T @ regression.directions
        # What a change of variance would absorb says nothing about the hyperparameters.
        shifts = whitened.reshape(h, q, n)
        shifts -= (fits / (self._shares * regression.dof))[:, :, None] * residuals
        information = shifts.reshape(h, -1) @ shifts.reshape(h, -1).T / (2 * q)
        gradient = 0.5 * (traces - fits.mean(axis=1)) + self._prior * self._offset
        return Slopes(gradient, information, self._prior, shifts)

    def bounds(self) -> tuple[Array, Array]:
        return (
            self.problem.freedom.by_kind(
                self.correlation, -14.0, -7.0, -7.0, np.log(jitter(len(self.problem.x)) / 100)
            ),
            self.problem.freedom.by_kind(self.correlation, 7.0, 7.0, 14.0, 7.0),
        )
