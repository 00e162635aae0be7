"""Finding the hyperparameters: Newton steps from several starts, raced on growing subsets of the runs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ivcore_gp.correlation import Correlation
from ivcore_gp.likelihood import Likelihood, Slopes

_LONGEST_STEP = 1.5


def start(d: int, matern: bool, reach: float, nugget: float) -> Correlation:
    """An even correlation under which the diagonal of the unit cube has the scaled length `reach`."""
    return Correlation(matern, np.arange(d), np.full(d, reach / np.sqrt(d)), np.zeros(d), nugget)


def _step(current: Likelihood, slopes: Slopes, damping: float) -> np.ndarray:
    vector = current.freedom.vector(current.correlation)
    low, high = current.bounds()
    gradient = slopes.gradient
    free = ~(((vector <= low + 1e-9) & (gradient > 0)) | ((vector >= high - 1e-9) & (gradient < 0)))
    curvature = slopes.information + np.diag(slopes.prior + 1e-6)
    curvature = curvature[np.ix_(free, free)]
    extra = np.zeros(free.sum())
    # Stiffen each direction that would go too far, so that the others are solved for the step that it really takes.
    for _ in range(8):
        part = -np.linalg.solve(curvature + np.diag(extra), gradient[free])
        over = np.abs(part) / damping
        if over.max() <= 1.1:
            break
        extra += np.maximum(over - 1, 0) / np.linalg.inv(curvature + np.diag(extra)).diagonal()
    step = np.zeros(len(vector))
    step[free] = part / max(over.max(), 1)
    return np.clip(vector + step, low, high) - vector


def descend(current: Likelihood, tolerance: float, steps: int = 40) -> tuple[Likelihood, Slopes]:
    """Go downhill until a step promises or gains less than `tolerance`. The slopes are the last ones computed."""
    radius = _LONGEST_STEP
    for _ in range(steps):
        slopes = current.slopes()
        vector = current.freedom.vector(current.correlation)
        step = _step(current, slopes, radius)
        for _ in range(4):
            promise = -float(slopes.gradient @ step)
            if promise < tolerance:
                return current, slopes
            trial = current.at(current.freedom.moved(current.correlation, vector + step))
            gain = current.loss - trial.loss
            if gain > 0:
                break
            step *= max(0.5 * promise / (promise - gain), 0.2)
            radius = np.abs(step).max()
        else:
            break
        current = trial
        if gain < tolerance and radius == _LONGEST_STEP or gain < tolerance / 4:
            break
        radius = min(radius * (2 if gain > 0.25 * promise else 0.7), _LONGEST_STEP)
    return current, slopes


def prune(current: Likelihood, slopes: Slopes) -> Likelihood:
    """Drop the arguments on whose lengths the runs have almost nothing to say, if the fit is no worse for it."""
    correlation = current.correlation
    if not current.freedom.each_length:
        return current
    evidence = slopes.information.diagonal()[: len(correlation.columns)]
    kept = (evidence > 1.0) | (correlation.scales > 0.1 * correlation.scales.max())
    if kept.all():
        return current
    pruned = current.at(
        replace(correlation, columns=correlation.columns[kept], scales=correlation.scales[kept], warps=correlation.warps[kept])
    )
    return pruned if pruned.misfit < current.misfit + 0.5 else current


def subset_sizes(n: int, least: int) -> list[int]:
    sizes = [n]
    while sizes[0] // 2 >= least:
        sizes.insert(0, sizes[0] // 2)
    return sizes


def race(x, y, terms, freedom, starts: Sequence[Correlation]) -> tuple[Likelihood, Slopes]:
    """The best correlation from the `starts`. The runs must be in random order."""
    sizes = subset_sizes(len(x), max(100, 3 * len(terms), 4 * x.shape[1]))
    for size in sizes:
        tolerance = max(0.2, 1e-3 * size) * (1 if size == len(x) else 3)
        ends = [descend(Likelihood(x[:size], y[:size], terms, freedom, one), tolerance) for one in starts]
        ends.sort(key=lambda end: end[0].loss)
        best = ends[0][0]
        rivals = [end for end, _ in ends if end.correlation.matern != best.correlation.matern]
        starts = [best.correlation] + [end.correlation for end in rivals[:1] if end.loss < best.loss + 5 and size < 300]
    return prune(*ends[0]), ends[0][1]
