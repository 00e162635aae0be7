"""Runs a simulator in this process. An executor turns jobs into outcomes, and never touches the store."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from time import monotonic
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ivcore.parallel import cores, thread_map
from ivcore.plugin.simulator import RunsBatches, Simulator
from ivcore.runs.design import Ids
from ivcore.runs.results import BadResult, Failure, Outcome, Results, collect, without_non_finite
from ivcore.schema.specification import Specification

_FIRST_BATCH = 16
_BATCH_BYTES = 16 * 2**20
_BATCH_SECONDS = 30.0
_LONGEST_REASON = 2000


@dataclass(frozen=True)
class Jobs:
    """Runs to be made."""

    ids: Ids
    seeds: Ids
    points: dict[str, NDArray[Any]]
    """Every input by name; those declared integer have an integer type."""

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(self.ids[rows], self.seeds[rows], {key: value[rows] for key, value in self.points.items()})


def execute(simulator: Simulator, specification: Specification, groups: Iterable[Jobs]) -> Iterator[Outcome]:
    """Give an outcome for every job, as soon as it is known."""
    if isinstance(simulator, RunsBatches):
        yield from _in_batches(simulator, specification, groups)
        return
    for jobs in groups:
        for row in range(len(jobs)):
            yield from attempt(simulator, specification, jobs[row : row + 1])


def attempt(simulator: Simulator, specification: Specification, jobs: Jobs) -> list[Outcome]:
    """Make one run, or one batch if the simulator takes batches."""
    # Most simulators lack the method, and isinstance on a protocol is slower than a cheap run.
    run_batch = getattr(type(simulator), "run_batch", None)
    try:
        if run_batch:
            # Copies, because the points are needed again if the batch fails.
            points = {name: values.copy() for name, values in jobs.points.items()}
            returned = run_batch(simulator, points, jobs.seeds.copy())
        else:
            returned = simulator.run({name: value.item() for name, value in jobs.points.items()}, jobs.seeds.item())
        return list(without_non_finite(collect(returned, jobs.ids, specification.variables, is_batch=bool(run_batch))))
    except (Exception, SystemExit) as error:
        if len(jobs) == 1:
            return [Failure(jobs.ids.item(), _reason(error))]
    half = len(jobs) // 2
    return attempt(simulator, specification, jobs[:half]) + attempt(simulator, specification, jobs[half:])


def _reason(error: BaseException) -> str:
    text = str(error) if isinstance(error, BadResult) else f"{type(error).__name__}: {error}".removesuffix(": ")
    if len(text) > _LONGEST_REASON:
        text = f"{text[: _LONGEST_REASON // 2]} ... {text[-_LONGEST_REASON // 2 :]}"
    return text.encode(errors="replace").decode()


def _in_batches(simulator: Simulator, specification: Specification, groups: Iterable[Jobs]) -> Iterator[Outcome]:
    """A batch for each core at a time. Batches grow until they cost too much memory, or too much time to lose."""
    threads = cores() if simulator.thread_safe else 1
    size = _FIRST_BATCH
    for jobs in groups:
        while len(jobs):
            step = min(size, -(-len(jobs) // threads))
            batches = [jobs[start : start + step] for start in range(0, min(len(jobs), step * threads), step)]
            jobs = jobs[step * threads :]
            started = monotonic()
            answers = thread_map(lambda batch: attempt(simulator, specification, batch), batches)
            outcomes = [outcome for answer in answers for outcome in answer]
            # Slow batches stop growing but do not shrink: a smaller one might take just as long.
            growth = np.clip(_BATCH_SECONDS / max(monotonic() - started, 1e-6), 1, 4)
            run_bytes = max((one.nbytes // len(one.ids) for one in outcomes if isinstance(one, Results)), default=1)
            size = max(1, min(int(growth * size), _BATCH_BYTES // run_bytes))
            yield from outcomes
