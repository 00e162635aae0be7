"""A worker's process: how it starts, what it does, and how it ends together with everything that it started."""

import ctypes
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.context import SpawnContext, SpawnProcess
from types import ModuleType
from typing import Any

from ivcore.runs.execution import Answer, Jobs, Runner, reason
from ivcore.schema.errors import UserError

QUIET_EXIT = 256
"""Stands for exit code 0, as from Fortran's `stop`, which pebble would not count as a death."""
_THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)
_starting = threading.Lock()
_runner: Runner | UserError
_row: ctypes.c_int64


class _Process(SpawnProcess):
    threads = 1

    def start(self) -> None:
        with _starting, _as_a_plain_parent(self.threads):
            super().start()

    def terminate(self) -> None:
        kill_group(self.pid)
        self.kill()

    @property
    def exitcode(self) -> int | None:
        return QUIET_EXIT if super().exitcode == 0 else super().exitcode


class Context(SpawnContext):
    """Starts fresh interpreters, which share no lock or thread with this one and never run the user's script."""

    def __init__(self, threads: int) -> None:
        self._threads = threads

    def Process(self, **arguments: Any) -> _Process:  # type: ignore[override]
        process = _Process(**arguments)
        process.threads = self._threads
        return process


@contextmanager
def _as_a_plain_parent(threads: int) -> Iterator[None]:
    """multiprocessing has no options for these: it imports `__main__` in the child, and forbids daemons children."""
    main, this = sys.modules["__main__"], vars(multiprocessing.current_process())["_config"]
    # A count that the user set stands, and the libraries all heed the first.
    unset = [] if _THREAD_COUNTS[0] in os.environ else [name for name in _THREAD_COUNTS if name not in os.environ]
    is_daemon = this.pop("daemon", False)
    sys.modules["__main__"] = ModuleType("__main__")
    os.environ.update(dict.fromkeys(unset, str(threads)))
    try:
        yield
    finally:
        sys.modules["__main__"], this["daemon"] = main, is_daemon
        for name in unset:
            del os.environ[name]


def kill_group(leader: int | None) -> None:
    if leader and os.name == "posix":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


def begin(pickled: bytes, row: ctypes.c_int64) -> None:
    global _runner, _row
    _row = row
    if os.name == "posix":
        os.setsid()
    _end_with_parent()
    try:
        _runner = pickle.loads(pickled)
    except Exception as error:
        _runner = UserError(
            f"The simulator cannot be loaded in a worker ({reason(error)}). "
            "Install what it needs there, or give `--workers 0` to run it in this process."
        )


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    if sys.platform == "linux":
        import fcntl

        # The kernel ends the group when the parent's pipe closes, even if a run never lets go of the GIL.
        fcntl.fcntl(parent.sentinel, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(parent.sentinel, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(parent.sentinel, fcntl.F_SETFL, os.O_ASYNC)

    def watch() -> None:
        parent.join()
        kill_group(os.getpid())
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def answer(jobs: Jobs) -> Answer:
    if isinstance(_runner, UserError):
        raise _runner
    try:
        return _runner.answer(jobs, partial(setattr, _row, "value"))
    finally:
        # A worker is ended without warning, and what the simulator printed would be lost.
        sys.stdout.flush()
