"""From options and training runs to a block."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ivcore import StudentT, Training, UserError
from ivcore_gp import loops, search, trend
from ivcore_gp.algebra import Array
from ivcore_gp.block import ProcessBlock
from ivcore_gp.correlation import jitter
from ivcore_gp.likelihood import Freedom, Likelihood, Problem
from ivcore_gp.options import KERNELS, Options
from ivcore_gp.widening import allowances

_RUNS_A_TERM = 5


@dataclass(frozen=True)
class Runs:
    """Training runs without identical ones, in a random order that ignores the given one."""

    x: Array
    y: Array
    noise: Array
    """Each one's multiple of the nugget."""
    rows: NDArray[np.int64]
    """Where each training run went."""
    inputs: int | None

    @classmethod
    def of(cls, training: Training, nugget: bool) -> "Runs":
        runs, rows = np.unique(np.hstack([training.x, training.y]).astype(np.float64), axis=0, return_inverse=True)
        order = np.random.default_rng(training.seed).permutation(len(runs))
        x, y = np.hsplit(runs[order], [training.x.shape[1]])
        if not nugget and len(np.unique(x, axis=0)) < len(x):
            raise UserError("Runs at the same point differ, so no fit can pass through them all. Set nugget = true.")
        rows = np.argsort(order)[rows.ravel()]
        return cls(x.copy(), y.copy(), np.bincount(rows, training.noise) / np.bincount(rows), rows, training.inputs)

    def head(self, count: int) -> "Runs":
        """The first runs, as if there had been no others."""
        return replace(self, x=self.x[:count], y=self.y[:count], noise=self.noise[:count], rows=np.arange(count))


def _terms(options: Options, runs: Runs) -> trend.Terms:
    most = 1 if options.trend == "constant" else len(runs.x) // _RUNS_A_TERM
    return trend.select(runs.x[:, : runs.inputs or None], runs.y, most, second_order=options.trend == "quadratic")


def _kernels(options: Options) -> list[int]:
    if options.kernel != "auto":
        return [KERNELS.index(options.kernel)]
    if not options.search:
        return [loops.SQUARED_EXPONENTIAL]
    # Plateaus would give each argument a length of its own by another name.
    return [loops.SQUARED_EXPONENTIAL] + [loops.RATIONAL] * (options.lengths == "each")


def fit(options: Options, runs: Runs) -> ProcessBlock:
    x, y, noise, rows = runs.x, runs.y, runs.noise, runs.rows
    freedom = Freedom(options.lengths == "each", options.warp and options.search, options.nugget)
    terms = _terms(options, runs)
    surface = terms if options.trend == "auto" and options.search else None
    problem = Problem(x, y, terms if surface is None else trend.CONSTANT, freedom, noise)
    found, slopes = search.race(problem, _kernels(options), options.kernel == "auto" and options.search, surface)
    best = search.prune(found, slopes)
    coefficients, weights = best.regression.coefficients, best.regression.weights
    optimism, widening = allowances(found, slopes)
    block = ProcessBlock(
        best.correlation, x, y, rows, best.problem.terms, coefficients, weights, widening, noise, optimism
    )
    # Large weights leave a smooth rounding error in the mean, beyond its intervals. One step of refinement removes it.
    nuggets = best.correlation.nugget * noise + jitter(len(x))
    step = best.regression.on(y - (nuggets * weights).T - block.mean(x))
    return replace(block, coefficients=coefficients + step.coefficients, weights=weights + step.weights)


def rehearse(options: Options, candidates: Sequence[Training]) -> list[StudentT]:
    """Leave-one-out predictions after a few steps with the most flexible kernel, each fit starting from the last.

    Few runs get the whole search, as the steps would judge each candidate by a kernel that may not suit it.
    """
    freedom = Freedom(options.lengths == "each", options.warp and options.search, nugget=True)
    fitted: Likelihood | None = None
    predictions = []
    for training in candidates:
        runs = Runs.of(training, freedom.nugget)
        x, y, rows = runs.x, runs.y, runs.rows
        terms = trend.CONSTANT if options.trend == "auto" else _terms(options, runs)
        problem = Problem(x, y, terms, freedom, runs.noise)
        if len(x) <= search.FEW_RUNS:
            fitted = search.race(problem, _kernels(options))[0]
        else:
            first = Likelihood(problem, fitted.correlation) if fitted else search.start(problem, _kernels(options)[-1])
            fitted = search.descend(first, tolerance=0.01 * len(x), steps=6 if fitted else 10)[0]
        mean, sd = y - fitted.regression.errors.T, np.sqrt(fitted.regression.error_variances.T)
        predictions.append(StudentT(mean[rows], sd[rows], np.eye(y.shape[1]), np.inf))
    return predictions
