"""The one place where numerical work is spread over cores. Backends stay serial and release the GIL."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_thread = threading.local()


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _blas() -> Any:
    # The controller sees only loaded libraries, and SciPy brings a BLAS of its own.
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _BlasLimit:
    """BLAS threads are set for the whole process, so callers on several threads share one limit."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._limiter: Any = None

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._limiter = _blas().limit(limits=1)
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limiter.restore_original_limits()


one_blas_thread = _BlasLimit().held


def _mark_as_worker() -> None:
    _thread.is_worker = True


def thread_map(function: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
    """Apply `function` to each item, on all cores with one BLAS thread each. Nested calls run serially."""
    workers = 1 if getattr(_thread, "is_worker", False) else min(cores(), len(items))
    with one_blas_thread():
        if workers <= 1:
            return [function(item) for item in items]
        pool = ThreadPoolExecutor(workers, initializer=_mark_as_worker)
        try:
            return list(pool.map(function, items))
        finally:
            pool.shutdown(cancel_futures=True)


def counted_map(
    function: Callable[[Item], Answer], items: Sequence[Item], advance: Callable[[int], None]
) -> list[Answer]:
    """As `thread_map`, with one step of progress for each item."""

    def counted(item: Item) -> Answer:
        answer = function(item)
        advance(1)
        return answer

    return thread_map(counted, items)
