"""Chooses where runs are made."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ivcore.parallel import cores
from ivcore.plugin.simulator import Simulator
from ivcore.runs.dispatch import Executor, dispatch, in_process
from ivcore.runs.execution import Jobs, Runner
from ivcore.runs.folders import RunFolders
from ivcore.runs.results import Outcome
from ivcore.schema.specification import Specification

if TYPE_CHECKING:
    from distributed import Client


def executor_for(
    runner: Runner, workers: int | None = None, client: "Client | None" = None
) -> AbstractContextManager[Executor]:
    """Worker processes, unless the simulator is trusted or `workers` is 0."""
    if client is not None:
        from ivcore.runs.cluster import dask_workers

        return dask_workers(runner, client)
    simulator = runner.simulator
    can_use_threads = runner.is_vectorised and simulator.thread_safe
    if workers == 0 or (simulator.trusted and not simulator.time_limit and (workers is None or can_use_threads)):
        return in_process(runner, threads=cores() if workers is None else max(1, workers))
    from ivcore.runs.workers import local_workers

    return local_workers(runner, workers or cores())


def try_point(
    simulator: Simulator, specification: Specification, point: Mapping[str, float], seed: int, folder: Path
) -> Outcome:
    """Make one run as a study would, outside any store. A program works in `folder / "0"`, whatever was there."""
    runner = Runner(simulator, specification.variables, RunFolders(folder.absolute()))
    runner.folders.forget([0])
    points = {
        name: np.array([point[name]], np.int64 if entry.integer else float)
        for name, entry in specification.inputs.items()
    }
    with executor_for(runner) as executor:
        (outcome,) = dispatch(runner, executor, [Jobs(np.array([0]), np.array([seed]), points)])
    return outcome
