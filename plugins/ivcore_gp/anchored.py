"""The broad part of a fit to many runs: the process as seen at some anchor runs, regressed on all the runs.

A point's features are its correlations with the anchors, whitened, and its terms. Their coefficients have a standard
normal prior, so this is a ridge regression; with every run an anchor it is the exact process, near enough.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from ivcore_gp import algebra, trend
from ivcore_gp.algebra import Array
from ivcore_gp.block import ProcessBlock
from ivcore_gp.correlation import jitter

_AT_ONCE = 1000


def chunks(count: int) -> Iterator[slice]:
    return (slice(first, first + _AT_ONCE) for first in range(0, count, _AT_ONCE))


def _raw(anchors: ProcessBlock, x: Array) -> Array:
    """(m, k + p) correlations with the anchors, then terms."""
    return np.hstack([anchors.correlation.between(x, anchors.x), trend.basis(x, anchors.terms).T])


def _whitener(anchors: ProcessBlock) -> Array:
    """From raw values to features."""
    k, correlation = len(anchors.x), replace(anchors.correlation, nugget=0.0)
    matrix = np.eye(k + len(anchors.terms))
    matrix[:k, :k] = correlation.among(correlation.place(anchors.x))
    algebra.invert_factor(matrix)
    return matrix


def _missed(anchors: ProcessBlock, features: Array) -> Array:
    """(m,) the share of the process's variance that its values at the anchors leave open."""
    seen = features[:, : len(anchors.x)]
    return np.asarray(np.maximum(1 - np.vecdot(seen, seen), 0))


@dataclass(frozen=True, eq=False)
class Anchored:
    anchors: ProcessBlock
    """With the weights and coefficients that all the runs give, so only its mean is of use."""
    posterior: Array
    """Lower triangle T such that |T raw|^2 is the variance of the mean at a point, over that of the process."""
    misfit: float
    """The variance of a run about the regression, beyond the nugget."""

    @classmethod
    def fit(cls, anchors: ProcessBlock, x: Array, y: Array, noise: Array) -> tuple["Anchored", Array, Array, Array]:
        """The fit; its (n, q) residuals; and the (n, q) errors and (n,) relative variances of leaving each run out.

        The runs must be in random order, with the anchors first.
        """
        n, k, whitener = len(x), len(anchors.x), _whitener(anchors)
        sample = algebra.multiply(whitener, _raw(anchors, x[k : k + _AT_ONCE]))
        misfit = float(_missed(anchors, sample).mean()) * (n - k) / n + jitter(n)
        variances = anchors.correlation.nugget * noise + misfit
        information, pull = np.eye(len(whitener)), np.zeros((y.shape[1], len(whitener)))
        missed, leverages = np.empty(n), np.empty(n)
        for rows in chunks(n):
            features = algebra.multiply(whitener, _raw(anchors, x[rows]))
            missed[rows] = _missed(anchors, features)
            departures = y[rows] - trend.basis(x[rows], anchors.terms).T @ anchors.coefficients
            pull += (departures.T / variances[rows]) @ features
            features /= np.sqrt(variances[rows, None])
            information += features.T @ features
        algebra.invert_factor(information)
        root = np.tril(information)
        slopes = algebra.multiply(root, algebra.multiply(root, pull), transposed=True)
        weights = algebra.multiply(whitener, slopes, transposed=True)
        anchors = replace(anchors, weights=weights[:, :k].copy(), coefficients=anchors.coefficients + weights[:, k:].T)
        fitted = cls(anchors, algebra.multiply(whitener, root, transposed=True), misfit)
        for rows in chunks(n):
            spread = algebra.multiply(fitted.posterior, _raw(anchors, x[rows]))
            leverages[rows] = np.vecdot(spread, spread) / variances[rows]
        residuals, left = y - anchors.mean(x), np.maximum(1 - leverages, 1e-14)
        return fitted, residuals, residuals / left[:, None], variances / left + missed

    def influence(self, x: Array, noise: Array, others: Array) -> Array:
        """(m, j) how far each of m runs moves the mean at its (m, j, d) `others`, for each unit of its own value."""
        pulls = algebra.multiply(self.posterior, algebra.multiply(self.posterior, _raw(self.anchors, x)), True)
        pulls /= (self.anchors.correlation.nugget * noise + self.misfit)[:, None]
        influence = np.empty(others.shape[:2])
        for rows, column in product(chunks(len(x)), range(others.shape[1])):
            influence[rows, column] = np.vecdot(_raw(self.anchors, others[rows, column].copy()), pulls[rows])
        return influence

    @cached_property
    def _whitener(self) -> Array:
        return _whitener(self.anchors)

    def _parts(self, x: Array) -> tuple[Array, Array, Array]:
        """The points' features, what the runs leave unknown of them, and the variances of new runs."""
        raw = _raw(self.anchors, x)
        features, spread = algebra.multiply(self._whitener, raw.copy()), algebra.multiply(self.posterior, raw)
        floor = self.misfit + self.anchors.correlation.nugget
        return features, spread, _missed(self.anchors, features) + np.vecdot(spread, spread) + floor

    def variances(self, x: Array) -> Array:
        """(m,) of new runs, over the variance of the process."""
        variances = np.empty(len(x))
        for rows in chunks(len(x)):
            variances[rows] = self._parts(x[rows])[2]
        return variances

    def between(self, x: Array, other: Array) -> Array:
        (features, spread, variances), theirs, k = self._parts(x), self._parts(other), len(self.anchors.x)
        missed = self.anchors.correlation.between(x, other) - features[:, :k] @ theirs[0][:, :k].T
        return np.asarray((missed + spread @ theirs[1].T) / np.sqrt(np.outer(variances, theirs[2])))
