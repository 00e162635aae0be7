"""Hands batches of jobs to an executor, each as large as the earlier ones show to be wise."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

from ivcore.parallel import one_blas_thread
from ivcore.runs.execution import BATCH_SECONDS, Answer, Jobs, Runner
from ivcore.runs.results import Outcome, Results

_FIRST_VECTORISED_BATCH = 16
_VECTORISED_SECONDS = 30.0
_BATCH_BYTES = 16 * 2**20
_LARGEST_BATCH = 2**16
_GROWTH = 4


@dataclass(frozen=True)
class Executor:
    """Somewhere that runs are made."""

    submit: Callable[[Jobs], Any]
    """Gives a future of an `Answer`."""
    slots: Callable[[], int]
    """How many batches it should have at once."""
    largest_batch: int = _LARGEST_BATCH


@contextmanager
def in_process(runner: Runner, threads: int) -> Iterator[Executor]:
    """In this process, where a crash or a hang stops everything. Only batches are spread over threads."""

    def at_once(jobs: Jobs) -> Future[Answer]:
        future: Future[Answer] = Future()
        future.set_result(runner.answer(jobs))
        return future

    if not runner.is_vectorised:
        # Singly, so that an interrupt loses no run that has finished.
        yield Executor(at_once, lambda: 1, largest_batch=1)
    elif threads == 1 or not runner.simulator.thread_safe:
        yield Executor(at_once, lambda: 1)
    else:
        with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
            yield Executor(lambda jobs: pool.submit(runner.answer, jobs), lambda: threads)


def dispatch(
    runner: Runner, executor: Executor, groups: Iterable[Jobs], is_hopeless: Callable[[], bool] = lambda: False
) -> Iterator[Outcome]:
    """Give an outcome for every job, as soon as it is known. While `is_hopeless`, no more are started."""
    groups, waiting = iter(groups), deque[Jobs]()
    running: set[Any] = set()
    finished: SimpleQueue[Any] = SimpleQueue()
    size = _FIRST_VECTORISED_BATCH if runner.is_vectorised else 1
    while True:
        slots = executor.slots()
        while len(running) < slots and not is_hopeless():
            jobs = waiting.popleft() if waiting else next(groups, None)
            if jobs is None:
                break
            # The last jobs are shared out, so that no slot idles while another has many.
            step = min(size, executor.largest_batch, -(-len(jobs) // (slots - len(running))))
            if step < len(jobs):
                waiting.appendleft(jobs[step:])
            running.add(future := executor.submit(jobs[:step]))
            future.add_done_callback(lambda _, future=future: finished.put(future))
        if not running:
            return
        running.remove(future := finished.get())
        answer = future.result()
        waiting.extendleft(reversed(answer.left))
        size = _next_size(runner, size, answer)
        yield from answer.outcomes


def _next_size(runner: Runner, size: int, answer: Answer) -> int:
    """Batches grow until they cost too much memory, or too much time to lose."""
    if not answer.seconds:
        return size
    made = sum(outcome.count for outcome in answer.outcomes)
    if runner.is_vectorised:
        # Slow batches stop growing but do not shrink: a smaller one might take just as long.
        seconds = min(_VECTORISED_SECONDS, (runner.simulator.time_limit or float("inf")) / _GROWTH)
        wanted = max(size, made * min(_GROWTH, seconds / answer.seconds))
    else:
        wanted = min(_GROWTH * size, made * BATCH_SECONDS / answer.seconds)
    run_bytes = max((one.nbytes // one.count for one in answer.outcomes if isinstance(one, Results)), default=1)
    return max(1, min(int(wanted), _LARGEST_BATCH, _BATCH_BYTES // run_bytes))
