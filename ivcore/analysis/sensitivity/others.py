"""Measures other than Sobol's: Morris and FAST for independent inputs, and shares among dependent ones."""

import numpy as np
import pandas as pd

from ivcore import progress
from ivcore.analysis.sensitivity.responses import REPEATS, Responses, Statistic, changes_in, pooled
from ivcore.analysis.sensitivity.tables import tabulated
from ivcore.analysis.shapley import shares
from ivcore.schema.space import Array

_TRAJECTORIES, _GRID_LEVELS = 64, 8
_FAST_POINTS, _HARMONICS = 2049, 6
DEPENDENT_POINTS = REPEATS * 2048


def morris(responses: Responses) -> pd.DataFrame:
    """The mean size and the sd of each input's elementary effects, in sds of the element for the whole range."""
    from SALib.analyze.morris import analyze
    from SALib.sample.morris import sample

    problem, repeats = _problem(responses), []
    for random in responses.random().spawn(REPEATS):
        unit = sample(problem, _TRAJECTORIES, _GRID_LEVELS, seed=random)

        def statistic(values: Array, unit: Array = unit) -> Array:
            found = [analyze(problem, unit, y, num_resamples=2, num_levels=_GRID_LEVELS, seed=1) for y in values.T]
            return np.array([np.column_stack([each["mu_star"], each["sigma"]]) for each in found])

        # The grid's ends are drawn in, since a distribution without bounds has no point at 0 or 1.
        inside = (unit * (_GRID_LEVELS - 1) + 0.5) / _GRID_LEVELS
        repeats.append(responses.measure(statistic, responses.from_unit(inside)) * _GRID_LEVELS / (_GRID_LEVELS - 1))
    return tabulated(responses, {"input": responses.inputs}, ("mu_star", "sigma"), *pooled(repeats))


def fast(responses: Responses) -> pd.DataFrame:
    """First-order and total indices by the extended Fourier amplitude sensitivity test."""
    from SALib.analyze.fast import compute_orders
    from SALib.sample.fast_sampler import sample

    count = len(responses.inputs)
    # Enough points for every other input to have a frequency of its own.
    points = max(_FAST_POINTS, 4 * _HARMONICS**2 * count + 1)
    frequency = (points - 1) // (2 * _HARMONICS)

    def statistic(values: Array) -> Array:
        curves = values.T.reshape(-1, count, points)
        return np.array([[compute_orders(y, points, _HARMONICS, frequency) for y in each] for each in curves])

    designs = (sample(_problem(responses), points, _HARMONICS, random) for random in responses.random().spawn(REPEATS))
    repeats = [responses.measure(statistic, responses.from_unit(unit)) for unit in designs]
    return tabulated(responses, {"input": responses.inputs}, ("first", "total"), *pooled(repeats))


def dependent(responses: Responses, points: Array) -> pd.DataFrame:
    """First-order and Shapley shares from draws of dependent inputs, which Sobol's scheme would mix up."""
    emulator = responses.emulator
    # Sampling errors need batches that do not depend on the order in which a sampler gives its points.
    points = responses.random().permutation(points)[:DEPENDENT_POINTS]

    def shares_at(points: Array) -> Statistic:
        def statistic(values: Array) -> Array:
            found = shares(emulator.space.to_unit(points), [[index] for index in range(points.shape[1])], values)
            return np.dstack([found.first, found.shapley])

        return statistic

    repeats = []
    with progress.task("Sharing out the variance", REPEATS + 1) as advance:
        for batch in np.array_split(points, REPEATS):
            repeats.append(responses.measure(shares_at(batch), batch))
            advance(1)
        few = points[: responses.realisable_points]
        estimates = pooled(repeats, responses.emulator_error(changes_in(shares_at(few)), few, len(few)))
        advance(1)
    return tabulated(responses, {"input": responses.inputs}, ("first", "shapley"), *estimates)


def _problem(responses: Responses) -> dict[str, object]:
    """SALib works on the unit cube, and never sees users' names."""
    count = len(responses.inputs)
    return {"num_vars": count, "names": [f"x{index}" for index in range(count)], "bounds": [[0.0, 1.0]] * count}
