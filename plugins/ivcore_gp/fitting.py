"""From options and training runs to a block."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ivcore import Training, UserError
from ivcore_gp import search, trend
from ivcore_gp.algebra import Array
from ivcore_gp.block import ProcessBlock
from ivcore_gp.likelihood import Freedom, Likelihood, Slopes
from ivcore_gp.regression import Regression

if TYPE_CHECKING:
    from ivcore_gp.backend import GaussianProcess


def _distinct(training: Training) -> tuple[Array, Array, NDArray[np.int64]]:
    """x and y without identical runs, in a random order that ignores the given one, and where each run went."""
    runs, rows = np.unique(np.hstack([training.x, training.y]).astype(np.float64), axis=0, return_inverse=True)
    order = np.random.default_rng(training.seed).permutation(len(runs))
    x, y = np.hsplit(runs[order], [training.x.shape[1]])
    return x.copy(), y.copy(), np.argsort(order)[rows.ravel()]


def _terms(options: "GaussianProcess", x: Array, y: Array, inputs: int | None) -> trend.Terms:
    most = 1 if options.trend == "constant" else len(x) // 5
    return trend.select(x[:, : inputs or None], y, most, second_order=options.trend == "quadratic")


def _widening(regression: Regression, slopes: Slopes) -> Array:
    """(q,) factors that match the variances to leave-one-out errors with the hyperparameters refitted.

    Refitting is approximated by one Newton step, which enlarges a run's error by its leverage on them.
    """
    h, q, n = slopes.shifts.shape
    precisions = regression.precisions()
    shifts = regression.unwhiten(slopes.shifts.reshape(h * q, n)).reshape(h, q * n)
    covariance = np.linalg.inv(slopes.information + np.diag(slopes.prior + 1.0))
    leverages = (shifts * (covariance @ shifts)).sum(axis=0).reshape(q, n) / precisions / q
    squares = regression.unwhiten(regression.residuals) ** 2 / precisions
    factors = (squares * (1 + leverages) ** 2).mean(axis=1) * regression.dof / regression.squares
    return np.asarray(np.maximum(factors, 1.0))


def fit(options: "GaussianProcess", training: Training) -> ProcessBlock:
    x, y, rows = _distinct(training)
    if not options.nugget and len(np.unique(x, axis=0)) < len(x):
        raise UserError("Runs at the same point have different results, so no fit passes through all. Set nugget = true.")
    terms = _terms(options, x, y, training.inputs)
    freedom = Freedom(options.lengths == "each", options.warp and options.search, options.nugget)
    kernels = [True, False] if options.kernel == "auto" else [options.kernel == "matern"]
    reaches = [3.0, 12.0]
    if not options.search:
        kernels, reaches = kernels[-1:], [6.0]
    starts = [search.start(x.shape[1], matern, reach, 1e-3 * options.nugget) for matern in kernels for reach in reaches]
    best, slopes = search.race(x, y, terms, freedom, starts)
    regression = best.regression
    weights = regression.unwhiten(regression.residuals)
    return ProcessBlock(best.correlation, x, y, rows, terms, regression.coefficients, weights, _widening(regression, slopes))


def score(options: "GaussianProcess", training: Training) -> float:
    """The leave-one-out log density of the components, after a few steps from one start."""
    x, y, rows = _distinct(training)
    freedom = Freedom(options.lengths == "each", warp=False, nugget=True)
    start = search.start(x.shape[1], options.kernel != "squared-exponential", 3.0, 1e-3)
    first = Likelihood(x, y, _terms(options, x, y, training.inputs), freedom, start)
    regression = search.descend(first, tolerance=0.02 * len(x), steps=6)[0].regression
    precisions = regression.precisions()
    variances = (regression.unwhiten(regression.residuals) ** 2 / precisions).mean(axis=1) + 1e-24
    return -0.5 * float((np.log(2 * np.pi * variances / precisions[rows, None]) + 1).sum())
