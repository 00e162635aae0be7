"""Runs on Dask distributed. Each Dask thread drives a worker process, so a crash or a hang never reaches Dask."""

import pickle
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ivcore.runs.dispatch import Executor
from ivcore.runs.execution import Answer, Jobs, Runner
from ivcore.runs.workers import Worker, close_all, pickled
from ivcore.schema.errors import UserError, import_extra

if TYPE_CHECKING:
    from distributed import Client

_SECONDS_TO_CONNECT = 10
_IDLE_SECONDS = 10.0
_BATCHES_FOR_A_THREAD = 2
# A cluster that scales with its load grows only if tasks are queued.
_LEAST_SLOTS = 16


@dataclass
class _Crew:
    """The worker processes that one call of `run` has on one Dask worker."""

    workers: list[Worker] = field(default_factory=list)
    idle: dict[Worker, threading.Timer] = field(default_factory=dict)
    is_dismissed: bool = False


_crews: dict[str, _Crew] = {}
_changing = threading.Lock()


def _answer(token: str, runner_bytes: bytes, jobs: Jobs) -> Answer:
    with _changing:
        crew = _crews.setdefault(token, _Crew())
        if crew.is_dismissed:
            return Answer([], [jobs])
        if crew.idle:
            worker, timer = crew.idle.popitem()
            timer.cancel()
        else:
            crew.workers.append(worker := Worker(pickle.loads(runner_bytes), threads=1))
    try:
        return worker.answer(jobs)
    finally:
        with _changing:
            # A client that was killed dismisses nobody.
            timer = crew.idle[worker] = threading.Timer(_IDLE_SECONDS, _retire, (crew, worker))
            timer.daemon = True
            timer.start()


def _retire(crew: _Crew, worker: Worker) -> None:
    with _changing:
        if crew.idle.pop(worker, None) is None:
            return
        crew.workers.remove(worker)
    worker.close()


def _dismiss(token: str) -> None:
    with _changing:
        crew = _crews.setdefault(token, _Crew())
        crew.is_dismissed, workers = True, list(crew.workers)
    close_all(workers)


@contextmanager
def connected(scheduler: "str | Client") -> Iterator["Client"]:
    """The user's own client, which is left open, or a new one for an address."""
    distributed = import_extra("distributed", "dask")
    if not isinstance(scheduler, str):
        if not isinstance(scheduler, distributed.Client):
            raise UserError(f"scheduler should be a Dask Client or an address, not {type(scheduler).__name__}.")
        yield scheduler
        return
    with ExitStack() as stack:
        try:
            client = stack.enter_context(
                distributed.Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
            )
        except (OSError, ValueError, TypeError) as error:
            raise UserError(
                f"No Dask scheduler answers at {scheduler!r} ({error}). Give its address, as tcp://HOST:8786."
            ) from None
        yield client


@contextmanager
def dask_workers(runner: Runner, client: "Client") -> Iterator[Executor]:
    token = uuid.uuid4().hex
    # One task holds the simulator, so that it travels once to each Dask worker and survives the loss of any.
    shared = client.submit(bytes, pickled(runner), key=f"ivcore-simulator-{token}")

    def submit(jobs: Jobs) -> Any:
        return client.submit(_answer, token, shared, jobs, key=f"ivcore-runs-{uuid.uuid4().hex}")

    def slots() -> int:
        return max(_LEAST_SLOTS, _BATCHES_FOR_A_THREAD * sum(client.nthreads().values()))

    from distributed import KilledWorker
    from distributed.client import FutureCancelledError

    try:
        yield Executor(submit, slots)
    except (KilledWorker, FutureCancelledError) as error:
        raise UserError(
            f"The cluster lost its work ({error}). The finished runs are stored. Check the workers' memory and "
            "walltime, then run again to resume."
        ) from None
    finally:
        with suppress(OSError, RuntimeError):  # the cluster may have gone
            client.run(_dismiss, token, on_error="ignore")
