"""Worker processes on this machine. A crash or a hang costs the run at fault and no other."""

import ctypes
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from queue import LifoQueue

import cloudpickle
from pebble import ProcessExpired, ProcessPool

from ivcore.parallel import cores
from ivcore.runs import worker_process
from ivcore.runs.dispatch import Executor
from ivcore.runs.execution import BATCH_SECONDS, Answer, Jobs, Runner, reason
from ivcore.runs.results import Failure
from ivcore.runs.supervisor import over_time, signal_name
from ivcore.schema.errors import UserError

_NOT_STARTED = -1


def pickled(runner: Runner) -> bytes:
    try:
        return bytes(cloudpickle.dumps(runner))
    except Exception as error:
        raise UserError(
            f"The simulator cannot be sent to a worker ({reason(error)}). Give `--workers 0` to run it in this process."
        ) from None


class Worker:
    """One process, started on first use. It has a pool to itself, so that its death can upset no other."""

    def __init__(self, runner: Runner, threads: int) -> None:
        self._runner, self._pickled = runner, pickled(runner)
        self._context = worker_process.Context(threads)
        # Shared with the process, so that the run at fault is known when a batch dies.
        self._row = self._context.RawValue(ctypes.c_int64)
        self._changing = threading.Lock()
        self._pool: ProcessPool | None = None
        self._current: tuple[Future[Answer], Jobs] | None = None
        self._is_closed = False

    def answer(self, jobs: Jobs) -> Answer:
        # A program's supervisor keeps its time, since waiting for it may begin at any point of its run.
        limit = None if self._runner.is_program else self._runner.simulator.time_limit
        try:
            return self._schedule(jobs, limit and limit + BATCH_SECONDS).result()
        except TimeoutError:
            cause = over_time(limit or 0)
        except ProcessExpired as death:
            worker_process.kill_group(death.pid)
            code = death.exitcode
            how = signal_name(-code) if code < 0 else f"exit code {code % worker_process.QUIET_EXIT}"
            cause = f"the simulator crashed with {how}"
        except BrokenProcessPool:
            # pebble says this of a process that dies before it is known to have taken the task.
            with self._changing:
                self._end_pool()
            cause = "the simulator crashed"
        return self._after_death(jobs, cause)

    def _schedule(self, jobs: Jobs, timeout: float | None) -> Future[Answer]:
        with self._changing:
            if self._is_closed:
                raise CancelledError
            self._row.value = _NOT_STARTED
            if self._pool is None:
                self._pool = ProcessPool(1, 0, worker_process.begin, (self._pickled, self._row), self._context)
            self._current = self._pool.schedule(worker_process.answer, (jobs,), timeout=timeout), jobs
            return self._current[0]

    def _after_death(self, jobs: Jobs, cause: str) -> Answer:
        if (row := self._row.value) == _NOT_STARTED:
            raise UserError("A worker died before it began a run. Give `--workers 0` to run in this process instead.")
        if self._runner.is_vectorised and len(jobs) > 1:
            return Answer([], jobs.halves())
        run = int(jobs.ids[row])
        if self._runner.is_program:
            self._runner.folders.stop([run])
        return Answer([Failure(run, cause)], [part for part in (jobs[:row], jobs[row + 1 :]) if len(part)])

    def close(self) -> None:
        """End the process and whatever it is running. Any thread may call this."""
        with self._changing:
            self._is_closed = True
            abandoned = self._current[1].ids.tolist() if self._current and self._current[0].cancel() else []
            self._end_pool()
        if self._runner.is_program:
            self._runner.folders.stop(abandoned)

    def _end_pool(self) -> None:
        if self._pool is not None:
            self._pool.stop()
            self._pool.join()
            self._pool = None


def close_all(workers: list[Worker]) -> None:
    with ThreadPoolExecutor(len(workers) or 1) as closing:
        list(closing.map(Worker.close, workers))


@contextmanager
def local_workers(runner: Runner, count: int) -> Iterator[Executor]:
    """The cores are divided among the workers, so that their BLAS and OpenMP threads do not compete."""
    workers = [Worker(runner, threads=max(1, cores() // count)) for _ in range(count)]
    idle: LifoQueue[Worker] = LifoQueue()
    for worker in workers:
        idle.put(worker)

    def answer(jobs: Jobs) -> Answer:
        worker = idle.get()
        try:
            return worker.answer(jobs)
        finally:
            idle.put(worker)

    with ThreadPoolExecutor(count) as threads:
        try:
            yield Executor(lambda jobs: threads.submit(answer, jobs), lambda: count)
        finally:
            close_all(workers)
