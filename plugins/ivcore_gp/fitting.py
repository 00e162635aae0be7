"""From options and training runs to a block."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ivcore import StudentT, Training, UserError
from ivcore_gp import loops, search, trend
from ivcore_gp.algebra import Array
from ivcore_gp.block import ProcessBlock
from ivcore_gp.likelihood import Freedom, Likelihood, Problem
from ivcore_gp.options import KERNELS, Options
from ivcore_gp.widening import allowances

MOST_RUNS = 10_000
_RUNS_A_TERM = 5


def _distinct(training: Training) -> tuple[Array, Array, NDArray[np.int64]]:
    """x and y without identical runs, in a random order that ignores the given one, and where each run went."""
    runs, rows = np.unique(np.hstack([training.x, training.y]).astype(np.float64), axis=0, return_inverse=True)
    order = np.random.default_rng(training.seed).permutation(len(runs))
    x, y = np.hsplit(runs[order], [training.x.shape[1]])
    return x.copy(), y.copy(), np.argsort(order)[rows.ravel()]


def _noise(training: Training, rows: NDArray[np.int64]) -> Array:
    """Each distinct run's multiple of the nugget."""
    return np.asarray(np.bincount(rows, training.noise) / np.bincount(rows))


def _terms(options: Options, x: Array, y: Array, inputs: int | None) -> trend.Terms:
    most = 1 if options.trend == "constant" else len(x) // _RUNS_A_TERM
    return trend.select(x[:, : inputs or None], y, most, second_order=options.trend == "quadratic")


def _kernels(options: Options) -> list[int]:
    if options.kernel != "auto":
        return [KERNELS.index(options.kernel)]
    if not options.search:
        return [loops.SQUARED_EXPONENTIAL]
    # Plateaus would give each argument a length of its own by another name.
    return [loops.SQUARED_EXPONENTIAL] + [loops.RATIONAL] * (options.lengths == "each")


def fit(options: Options, training: Training) -> ProcessBlock:
    x, y, rows = _distinct(training)
    if len(x) > MOST_RUNS:
        raise UserError(f"The gp backend takes at most {MOST_RUNS:,} runs, not {len(x):,}. Fit to a subset of them.")
    if not options.nugget and len(np.unique(x, axis=0)) < len(x):
        raise UserError("Runs at the same point differ, so no fit can pass through them all. Set nugget = true.")
    freedom = Freedom(options.lengths == "each", options.warp and options.search, options.nugget)
    noise = _noise(training, rows)
    terms = _terms(options, x, y, training.inputs)
    surface = terms if options.trend == "auto" and options.search else None
    problem = Problem(x, y, terms if surface is None else trend.CONSTANT, freedom, noise)
    found, slopes = search.race(problem, _kernels(options), options.kernel == "auto" and options.search, surface)
    best = search.prune(found, slopes)
    coefficients, weights = best.regression.coefficients, best.regression.weights
    optimism, widening = allowances(found, slopes)
    return ProcessBlock(
        best.correlation, x, y, rows, best.problem.terms, coefficients, weights, widening, noise, optimism
    )


def rehearse(options: Options, candidates: Sequence[Training]) -> list[StudentT]:
    """Leave-one-out predictions after a few steps with the most flexible kernel, each fit starting from the last."""
    freedom = Freedom(options.lengths == "each", options.warp and options.search, nugget=True)
    fitted: Likelihood | None = None
    predictions = []
    for training in candidates:
        x, y, rows = _distinct(training)
        terms = trend.CONSTANT if options.trend == "auto" else _terms(options, x, y, training.inputs)
        problem = Problem(x, y, terms, freedom, _noise(training, rows))
        first = Likelihood(problem, fitted.correlation) if fitted else search.start(problem, _kernels(options)[-1])
        fitted = search.descend(first, tolerance=0.01 * len(x), steps=6 if fitted else 10)[0]
        mean, sd = y - fitted.regression.errors.T, np.sqrt(fitted.regression.error_variances.T)
        predictions.append(StudentT(mean[rows], sd[rows], np.eye(y.shape[1]), np.inf))
    return predictions
