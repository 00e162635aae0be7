"""Joins designs to the store: adds pending runs, and hands them out as jobs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from ivcore.runs import design
from ivcore.runs.design import RUNS_AT_ONCE, Ids, Quality
from ivcore.runs.execution import Jobs
from ivcore.runs.store import PENDING, ROWS_IN_CHUNK, RunStore
from ivcore.schema.space import Array, InputSpace
from ivcore.schema.specification import Specification
from ivcore.schema.study_file import DesignSettings

FIRST_WAVE = 1


def extend(store: RunStore, specification: Specification, settings: DesignSettings, count: int) -> None:
    """Design and store `count` more runs, beginning with any replicates that the last point still lacks."""
    stop = len(store) + count
    while len(store) < stop:
        part = _part_of(len(store))
        ids = np.arange(len(store), min(stop, part.stop))
        latest = np.arange(max(0, len(store) - RUNS_AT_ONCE), len(store))
        points = lacking_replicates(store, specification, settings.replicates, latest)[: len(ids)]
        if len(rest := ids[len(points) :]):
            beside = np.arange(part.start, len(store))
            points = np.vstack([points, _new_points(store, specification, settings, rest, beside)])
        store.append(with_fixed(points, specification), design.run_seeds(specification.seed, ids), FIRST_WAVE)


def redesign_pending(store: RunStore, specification: Specification, settings: DesignSettings, spared: Ids) -> None:
    """Choose the pending runs afresh, for inputs that have changed. The `spared` ones keep their points."""
    is_free = store.status == PENDING
    is_free[spared] = False
    for start in range(0, len(store), RUNS_AT_ONCE):
        part = is_free[start : start + RUNS_AT_ONCE]
        if len(ids := start + np.flatnonzero(part)):
            points = _new_points(store, specification, settings, ids, beside=start + np.flatnonzero(~part))
            store.replace_points(ids, with_fixed(points, specification))


def design_quality(store: RunStore, specification: Specification, ids: Ids) -> Quality:
    """Of the distinct points among the first `RUNS_AT_ONCE` of these runs."""
    with threadpool_limits(1):
        return design.quality(unit_points(store, specification, ids[:RUNS_AT_ONCE]))


def runnable(store: RunStore, ids: Ids) -> Ids:
    """Those of the runs that have every input, which an imported failure may not."""
    is_whole = np.ones(len(ids), dtype=bool)
    for start in range(0, len(ids), RUNS_AT_ONCE):
        part = slice(start, start + RUNS_AT_ONCE)
        for name in store.manifest.inputs:
            is_whole[part] &= np.isfinite(store.input(name, ids[part]))
    return ids if is_whole.all() else ids[is_whole]


def unfit_inputs(store: RunStore, specification: Specification, ids: Ids) -> list[str]:
    """The inputs for which one of these runs has a value that the study no longer allows."""
    unfit = []
    for name, entry in specification.inputs.items():
        values = store.input(name, ids)
        values = values[np.isfinite(values)]
        if (entry.value is not None and (values != entry.value).any()) or (entry.integer and (values % 1).any()):
            unfit.append(name)
    return unfit


def jobs(store: RunStore, specification: Specification, ids: Ids) -> Iterator[Jobs]:
    """Read the points a group at a time, so that memory does not grow with their number."""
    for start in range(0, len(ids), ROWS_IN_CHUNK):
        group = ids[start : start + ROWS_IN_CHUNK]
        yield Jobs(group, store.column("seed", group), points_of(store, specification, group))


def points_of(store: RunStore, specification: Specification, ids: Ids) -> dict[str, NDArray[Any]]:
    """Every input of these runs, with integers as integers."""
    return {
        name: store.input(name, ids).astype(np.int64 if entry.integer else float)
        for name, entry in specification.inputs.items()
    }


def with_fixed(points: Array, specification: Specification) -> dict[str, Array]:
    """Every input by name, from (points, varied inputs)."""
    fixed = specification.fixed
    columns = dict(zip(specification.varied, points.T, strict=True))
    return {name: np.full(len(points), value) for name, value in fixed.items()} | columns


def _part_of(run: int) -> range:
    start = run - run % RUNS_AT_ONCE
    return range(start, start + RUNS_AT_ONCE)


def varied(store: RunStore, specification: Specification, ids: Ids) -> Array:
    return np.column_stack([store.input(name, ids) for name in specification.varied])


def _inside(points: Array, space: InputSpace) -> Array:
    return np.asarray(points[(space.usable(points) & ~space.outside(points)).all(axis=1)])


def unit_points(store: RunStore, specification: Specification, ids: Ids) -> Array:
    """The distinct points of these runs that lie in the box."""
    space = InputSpace(specification.varied)
    points = _inside(varied(store, specification, ids), space)
    return space.to_unit(points[np.sort(np.unique(points, axis=0, return_index=True)[1])])


def lacking_replicates(store: RunStore, specification: Specification, replicates: int, ids: Ids) -> Array:
    """The point of the last of these runs, as many times as it is still to be run."""
    ids = ids[-(RUNS_AT_ONCE // replicates * replicates) :]
    if replicates == 1 or not len(ids) or unfit_inputs(store, specification, ids[-1:]):
        return np.empty((0, len(specification.varied)))
    points = varied(store, specification, ids)
    made = int(np.cumprod((points[::-1] == points[-1]).all(axis=1)).sum())
    return np.repeat(_inside(points[-1:], InputSpace(specification.varied)), -made % replicates, axis=0)


def _points_before(store: RunStore, specification: Specification, run: int) -> int:
    """How many points the earlier runs have, counting a row of replicates once."""
    count = min(run, 1)
    for start in range(0, run, RUNS_AT_ONCE):
        points = varied(store, specification, np.arange(start, min(run, start + RUNS_AT_ONCE + 1)))
        count += int((points[1:] != points[:-1]).any(axis=1).sum())
    return count


def _new_points(
    store: RunStore, specification: Specification, settings: DesignSettings, ids: Ids, beside: Ids
) -> Array:
    """(runs, varied inputs) for runs of one part, with the replicates of a point next to each other."""
    space, replicates, first = InputSpace(specification.varied), settings.replicates, int(ids[0])
    count = len(ids[::replicates])
    if settings.method == "sobol":
        places = ids if replicates == 1 else _points_before(store, specification, first) + np.arange(count)
        unit = design.sobol(places, len(space.names), specification.seed)
    else:
        seed_of_part = specification.seed + (_part_of(first).start << 64)
        # Its matrix products are small, and BLAS threads make them many times slower on a busy machine.
        with threadpool_limits(1):
            unit = design.latin_hypercube(count, unit_points(store, specification, beside), seed_of_part)
    return np.repeat(space.from_unit(unit), replicates, axis=0)[: len(ids)]
