"""Finding the hyperparameters: Newton steps from several starts, raced on growing subsets of the runs."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np

from ivcore_gp import loops
from ivcore_gp.algebra import Array
from ivcore_gp.correlation import Correlation
from ivcore_gp.likelihood import Likelihood, Problem, Slopes
from ivcore_gp.trend import Terms

End = tuple[Likelihood, Slopes]

FEW_RUNS = 50
"""Up to this many, fits are so cheap and chance so strong that more models are compared."""

_LONGEST_STEP = 1.5
_MEMORY = 3
_LEAST_SUBSET = 100
# Scaled lengths of the unit cube's diagonal, from smooth to wiggly.
_REACHES = (3.0, 12.0, 48.0, 192.0)
# A kernel whose loss is within this of the best goes on to the next subset.
_CLOSE = 5.0
_POOR_MEAN_SQUARE = 0.3
_MOST_JUDGED = 400
_NO_NOISE = 1e-7
# In leave-one-out log density. The terms were chosen on the same runs, so chance alone gains some.
_GAIN_A_TERM = 2.0


def _even(problem: Problem, kernel: int, reach: float, nugget: float) -> Likelihood:
    d = problem.x.shape[1]
    scales = np.full(d, reach / np.sqrt(d))
    return Likelihood(problem, Correlation(kernel, np.arange(d), scales, np.zeros(d), np.full(d, 2.0), nugget))


def start(problem: Problem, kernel: int) -> Likelihood:
    """The best of a few even correlations. Their small nugget keeps the search from calling everything noise."""
    nugget = 1e-3 * problem.freedom.nugget
    best = _even(problem, kernel, _REACHES[0], nugget)
    for reach in _REACHES[1:]:
        trial = _even(problem, kernel, reach, nugget)
        # Runs too far apart to inform each other leave no slope to follow.
        if trial.regression.whitener.diagonal().mean() < 1.05:
            break
        if trial.loss < best.loss:
            best = trial
    return best


def _step(current: Likelihood, gradient: Array, curvature: Array, radius: float) -> Array:
    """A Newton step that keeps within the bounds and moves no hyperparameter further than `radius`."""
    vector = current.problem.freedom.vector(current.correlation)
    low, high = current.bounds()
    free = ~(((vector <= low + 1e-9) & (gradient > 0)) | ((vector >= high - 1e-9) & (gradient < 0)))
    curvature = curvature[np.ix_(free, free)]
    extra = np.zeros(free.sum())
    # Stiffen each direction that would go too far, so that the others are solved for the step that it really takes.
    for _ in range(8):
        part = -np.linalg.solve(curvature + np.diag(extra), gradient[free])
        over = np.abs(part) / radius
        if over.max() <= 1.1:
            break
        extra += np.maximum(over - 1, 0) / np.linalg.inv(curvature + np.diag(extra)).diagonal()
    step = np.zeros(len(vector))
    step[free] = part / max(over.max(), 1)
    return np.clip(vector + step, low, high) - vector


def _curvature(slopes: Slopes, history: Sequence[tuple[Array, Array]]) -> Array:
    """The information, corrected by damped BFGS updates from the last (vector, gradient) pairs.

    The information alone is the curvature only of a model that is true, and no simulator is a Gaussian process.
    """
    curvature = slopes.information + np.diag(slopes.prior + 1e-6)
    for (before, old), (after, new) in pairwise(history):
        step, change = after - before, new - old
        foreseen = curvature @ step
        bend = step @ foreseen
        if step @ change < 0.2 * bend:
            change = foreseen + (change - foreseen) * 0.8 * bend / (bend - step @ change)
        curvature += np.outer(change, change) / (step @ change) - np.outer(foreseen, foreseen) / bend
    return curvature


def descend(current: Likelihood, tolerance: float, steps: int = 40) -> End:
    """Go downhill until a step promises or gains less than `tolerance`. The slopes are the last ones computed."""
    radius = _LONGEST_STEP
    history: list[tuple[Array, Array]] = []
    for _ in range(steps):
        slopes = current.slopes()
        vector = current.problem.freedom.vector(current.correlation)
        history.append((vector, slopes.gradient))
        step = _step(current, slopes.gradient, _curvature(slopes, history[-_MEMORY - 1 :]), radius)
        for _ in range(4):
            promise = -float(slopes.gradient @ step)
            if promise < tolerance:
                return current, slopes
            trial = Likelihood(current.problem, current.problem.freedom.moved(current.correlation, vector + step))
            gain = current.loss - trial.loss
            if gain > 0:
                break
            step *= max(0.5 * promise / (promise - gain), 0.2)
            radius = np.abs(step).max()
        else:
            break
        current = trial
        if gain < (tolerance if radius == _LONGEST_STEP else tolerance / 4):
            break
        radius = min(radius * (2 if gain > 0.25 * promise else 0.7), _LONGEST_STEP)
    return current, slopes


def prune(current: Likelihood, slopes: Slopes) -> Likelihood:
    """Drop the arguments on whose lengths the runs have almost nothing to say, if the fit is no worse for it."""
    correlation = current.correlation
    if not current.problem.freedom.each_length:
        return current
    evidence = slopes.information.diagonal()[: len(correlation.columns)]
    kept = (evidence > 1.0) | (correlation.scales > 0.1 * correlation.scales.max())
    if kept.all():
        return current
    pruned = Likelihood(current.problem, correlation.on(kept))
    return pruned if pruned.misfit < current.misfit + 0.5 else current


def _subset_sizes(problem: Problem) -> list[int]:
    n, d = problem.x.shape
    sizes = [n]
    while sizes[0] // 2 >= max(_LEAST_SUBSET, 3 * len(problem.terms), 4 * d):
        sizes.insert(0, sizes[0] // 2)
    return sizes


def _surprise(end: End) -> float:
    """Minus the log evidence by Laplace's method, which charges for each hyperparameter that the runs had to settle."""
    fitted, slopes = end
    spread = np.maximum(slopes.prior, 0.1) ** -0.5
    return fitted.loss + 0.5 * float(
        np.linalg.slogdet(np.eye(len(spread)) + slopes.information * np.outer(spread, spread))[1]
    )


def _challenge(ends: list[End], tolerance: float) -> list[End]:
    """Add rougher kernels, started from the leader, if it has a nugget: that may be roughness taken for noise."""
    for kernel in loops.RADIAL, loops.MATERN, loops.ROUGH:
        problem, leader = ends[0][0].problem, ends[0][0].correlation
        is_smooth = leader.kernel in (loops.SQUARED_EXPONENTIAL, loops.RATIONAL)
        if is_smooth and (kernel != loops.RADIAL or (problem.freedom.nugget and leader.nugget < _NO_NOISE)):
            break
        starts = (
            replace(leader, kernel=kernel, scales=leader.scales * by, nugget=leader.nugget * by**3) for by in (1, 0.3)
        )
        first = min((Likelihood(problem, one) for one in starts), key=lambda one: one.loss)
        ends = sorted([*ends, descend(first, tolerance)], key=_surprise)
    return ends


def _plainer(end: End, kernel: int, tolerance: float) -> End:
    """A fit with no warps, if the evidence favours one. It is still charged for them, since they were tried."""
    problem, correlation = end[0].problem, end[0].correlation
    plain = replace(problem, freedom=replace(problem.freedom, warp=False))
    starts = Likelihood(plain, replace(correlation, warps=0 * correlation.warps)), start(plain, kernel)
    rival = min((descend(first, tolerance) for first in starts), key=_surprise)
    if _surprise(end) < _surprise(rival):
        return end
    chosen = Likelihood(problem, rival[0].correlation)
    return chosen, chosen.slopes()


def _with_surface(leader: Likelihood, surface: Problem, tolerance: float) -> End | None:
    """The fit with more terms, if they earn their place. Restricted likelihoods cannot compare trends."""

    def gain(trial: Likelihood) -> float:
        ratios = leader.regression.error_variances / trial.regression.error_variances
        return 0.5 * float(np.log(ratios).mean(axis=0).sum())

    if len(surface.terms) == len(leader.problem.terms) or gain(first := Likelihood(surface, leader.correlation)) <= 0:
        return None
    end = descend(first, tolerance)
    return end if gain(end[0]) > _GAIN_A_TERM * (len(surface.terms) - 1) else None


def race(problem: Problem, kernels: Sequence[int], rougher: bool = False, surface: Terms | None = None) -> End:
    """The best fit with any of the `kernels`, or `rougher` ones, and with the problem's terms or those of `surface`.

    The runs must be in random order.
    """
    survivors: list[Correlation] = []
    fresh = kernels
    sizes = _subset_sizes(problem)
    # Roughness shows only among many runs.
    judged = max(size for size in sizes if size <= max(_MOST_JUDGED, sizes[0]))
    for size in sizes:
        part = problem.head(size)
        tolerance = max(0.2, 2e-3 * size) * (1 if part is problem else 2)
        starts = chain((Likelihood(part, one) for one in survivors), (start(part, kernel) for kernel in fresh))
        ends = sorted((descend(first, tolerance) for first in starts), key=_surprise)
        if size == judged and rougher:
            ends = _challenge(ends, tolerance)
        if problem.freedom.warp and size <= FEW_RUNS:
            ends = [_plainer(ends[0], kernels[0], tolerance)]
        if problem.freedom.nugget and len(sizes) == 1:
            # With few runs, many hyperparameters can thread pure noise.
            noise = _even(problem, kernels[0], 2.0, 10.0)
            if noise.loss < _surprise(ends[0]):
                ends = [(noise, noise.slopes())]
        if size == judged and surface is not None:
            richer = replace(problem, terms=surface)
            if end := _with_surface(ends[0][0], richer.head(size), tolerance):
                problem, ends = richer, [end]
        best = ends[0][0]
        rivals = [end for end, _ in ends if end.correlation.kernel != best.correlation.kernel]
        close = [end for end in rivals[:1] if end.loss < best.loss + _CLOSE and 4 * size <= max(len(problem.x), 800)]
        survivors = [end.correlation for end in [best, *close]]
        # What looks like noise in a subset may be structure that more runs resolve.
        fresh = kernels[:1] if (best.regression.errors**2).mean() > _POOR_MEAN_SQUARE else []
    return ends[0]
