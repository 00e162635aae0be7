"""Joins designs to the store: adds pending runs, and hands them out as jobs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from ivcore.runs import design
from ivcore.runs.design import Ids, Quality
from ivcore.runs.execution import Jobs
from ivcore.runs.store import PENDING, ROWS_IN_CHUNK, RunStore
from ivcore.schema.space import Array, InputSpace
from ivcore.schema.specification import Specification
from ivcore.schema.study_file import DesignSettings

FIRST_WAVE = 1


def extend(store: RunStore, specification: Specification, settings: DesignSettings, count: int) -> None:
    """Design and store `count` more runs."""
    ids = np.arange(len(store), len(store) + count)
    points = _new_points(store, specification, settings, ids, beside=np.arange(len(store)))
    store.append(points, design.run_seeds(specification.seed, ids), FIRST_WAVE)


def redesign_pending(store: RunStore, specification: Specification, settings: DesignSettings) -> None:
    """Choose the pending runs afresh, for inputs that have changed."""
    if len(ids := store.ids(PENDING)):
        attempted = np.flatnonzero(store.status != PENDING)
        store.replace_points(ids, _new_points(store, specification, settings, ids, beside=attempted))


def design_quality(store: RunStore, specification: Specification) -> Quality:
    with threadpool_limits(1):
        return design.quality(_unit_points(store, specification, np.arange(len(store))))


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


def with_fixed(varied: Array, specification: Specification) -> dict[str, Array]:
    """Every input by name, from (points, varied inputs)."""
    fixed = {name: entry.value for name, entry in specification.inputs.items() if entry.value is not None}
    columns = dict(zip(specification.varied, varied.T, strict=True))
    return {name: np.full(len(varied), value) for name, value in fixed.items()} | columns


def _unit_points(store: RunStore, specification: Specification, ids: Ids) -> Array:
    space = InputSpace(specification.varied)
    points = np.column_stack([store.input(name, ids) for name in space.names])
    return space.to_unit(points[(space.usable(points) & ~space.outside(points)).all(axis=1)])


def _new_points(
    store: RunStore, specification: Specification, settings: DesignSettings, ids: Ids, beside: Ids
) -> dict[str, Array]:
    space = InputSpace(specification.varied)
    if settings.method == "sobol":
        unit = design.sobol(ids, len(space.names), specification.seed)
    else:
        # Its matrix products are small, and BLAS threads make them many times slower on a busy machine.
        with threadpool_limits(1):
            unit = design.latin_hypercube(len(ids), _unit_points(store, specification, beside), specification.seed)
    return with_fixed(space.from_unit(unit), specification)
