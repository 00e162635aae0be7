"""Makes runs in whichever process this is. Execution turns jobs into outcomes, and never touches the store."""

import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any, Self, cast

from numpy.typing import NDArray

from ivcore.plugin.program import Program, RunFailed
from ivcore.plugin.simulator import RunsBatches, Simulator
from ivcore.runs.design import Ids
from ivcore.runs.folders import RunFolders
from ivcore.runs.results import BadResult, Failure, Outcome, Results, collect, merged, without_non_finite
from ivcore.runs.supervisor import over_time
from ivcore.schema.errors import UserError
from ivcore.schema.variables import Variable

BATCH_SECONDS = 0.1
"""How long finished runs may wait in a worker, and so the most work that a crash makes others repeat."""
_LONGEST_REASON = 2000
_WORDED = (BadResult, RunFailed, UserError)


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

    def rows(self) -> Iterator[tuple[int, dict[str, float], int]]:
        """Each run's id, point and seed, as Python's own numbers."""
        columns = {name: values.tolist() for name, values in self.points.items()}
        for row, (run, seed) in enumerate(zip(self.ids.tolist(), self.seeds.tolist(), strict=True)):
            yield run, {name: column[row] for name, column in columns.items()}, seed

    def halves(self) -> list[Self]:
        return [self[: len(self) // 2], self[len(self) // 2 :]]


@dataclass(frozen=True)
class Answer:
    """What came of a batch of jobs."""

    outcomes: list[Outcome]
    left: list[Jobs]
    """Those that are still to be made."""
    seconds: float = 0.0


@dataclass(frozen=True)
class Runner:
    """All that a process needs to make a study's runs."""

    simulator: Simulator
    variables: dict[str, Variable]
    folders: RunFolders

    @property
    def is_vectorised(self) -> bool:
        return issubclass(type(self.simulator), RunsBatches)

    @property
    def is_program(self) -> bool:
        return isinstance(self.simulator, Program)

    def answer(self, jobs: Jobs, starting: Callable[[int], None] = lambda row: None) -> Answer:
        """Make the runs, or as many as are quickly made. `starting` is told of each row before it is run."""
        started = monotonic()
        if self.is_vectorised:
            starting(0)
            return Answer(self._together(jobs), [], monotonic() - started)
        outcomes: list[Outcome] = []
        make = self._in_folder if self.is_program else self._alone
        for row, (_, point, seed) in enumerate(jobs.rows()):
            starting(row)
            outcomes.append(make(jobs.ids[row : row + 1], point, seed))
            if monotonic() - started > BATCH_SECONDS:
                break
        left = [jobs[len(outcomes) :]] if len(outcomes) < len(jobs) else []
        return Answer(list(_screened(outcomes)), left, monotonic() - started)

    def _alone(self, ids: Ids, point: dict[str, float], seed: int) -> Outcome:
        started, limit = monotonic(), self.simulator.time_limit
        try:
            returned = self.simulator.run(point, seed)
            if limit and monotonic() - started > limit:
                raise RunFailed(over_time(limit))
            return collect(returned, ids, self.variables, is_batch=False)
        except (Exception, SystemExit) as error:
            return Failure(ids.item(), reason(error) + _place(error))

    def _in_folder(self, ids: Ids, point: dict[str, float], seed: int) -> Outcome:
        assert isinstance(self.simulator, Program)
        run = ids.item()
        try:
            self.folders.finish(self.simulator, run, point, seed)
            returned = self.folders.read(self.simulator, run, list(self.variables))
            return collect(returned, ids, self.variables, is_batch=False)
        except (Exception, SystemExit) as error:
            return Failure(run, f"{reason(error).removesuffix('.')}. {self.folders.evidence(run)}")

    def _together(self, jobs: Jobs) -> list[Outcome]:
        try:
            # Copies, because the points are needed again if the batch fails.
            points = {name: values.copy() for name, values in jobs.points.items()}
            returned = cast(RunsBatches, self.simulator).run_batch(points, jobs.seeds.copy())
            return list(without_non_finite(collect(returned, jobs.ids, self.variables, is_batch=True)))
        except (Exception, SystemExit) as error:
            if len(jobs) == 1:
                return [Failure(jobs.ids.item(), reason(error) + _place(error))]
        return [outcome for half in jobs.halves() for outcome in self._together(half)]


def _screened(outcomes: list[Outcome]) -> Iterator[Outcome]:
    yield from (outcome for outcome in outcomes if isinstance(outcome, Failure))
    for results in merged([outcome for outcome in outcomes if isinstance(outcome, Results)]):
        yield from without_non_finite(results)


def _place(error: BaseException) -> str:
    """The innermost line of the simulator's own code, leaving out the libraries that it calls."""
    place, own_package = "", None
    for frame, line in () if isinstance(error, _WORDED) else traceback.walk_tb(error.__traceback__):
        package, file = str(frame.f_globals.get("__name__")).partition(".")[0], Path(frame.f_code.co_filename)
        if package in ("ivcore", "ivcore_python") or package in sys.stdlib_module_names:
            continue
        own_package = own_package or package
        if package == own_package or (file.is_file() and not {"site-packages", "dist-packages"} & set(file.parts)):
            place = f" ({file.name}, line {line}, in {frame.f_code.co_name})"
    return place.encode(errors="replace").decode()


def reason(error: BaseException) -> str:
    text = str(error) if isinstance(error, _WORDED) else f"{type(error).__name__}: {error}".removesuffix(": ")
    if len(text) > _LONGEST_REASON:
        text = f"{text[: _LONGEST_REASON // 2]} ... {text[-_LONGEST_REASON // 2 :]}"
    return text.encode(errors="replace").decode()
