"""Stores outcomes as they come, on a thread of its own, so that none waits for the next run to end."""

import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from time import monotonic

from ivcore.progress import Advance
from ivcore.runs.results import Failure, Outcome
from ivcore.runs.store import RunStore

_MOST_WAITING_BYTES = 16 * 2**20
_BYTES_OF_AN_OUTCOME = 4096
# Charged generously, so that quick runs are written some thousands at a time.
_BYTES_OF_A_RUN = 1024
_LONGEST_PAUSE = 1.0
_PAUSE_OVER_WRITING = 10


class _Waiting:
    """Outcomes on their way to the store. Adding blocks while too many wait, which bounds the memory."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._outcomes: list[Outcome] = []
        self._bytes = 0
        self._is_closed = False

    def _is_full(self) -> bool:
        return self._bytes >= _MOST_WAITING_BYTES

    def add(self, outcome: Outcome) -> bool:
        """Whether more are wanted."""
        with self._changed:
            self._outcomes.append(outcome)
            self._bytes += _BYTES_OF_AN_OUTCOME + (0 if isinstance(outcome, Failure) else outcome.nbytes)
            self._bytes += _BYTES_OF_A_RUN * outcome.count
            if len(self._outcomes) == 1 or self._is_full():
                self._changed.notify()
                self._changed.wait_for(lambda: self._is_closed or not self._is_full())
            return not self._is_closed

    def take(self, pause: float) -> list[Outcome]:
        """All that have gathered after `pause`, or else the next to come; nothing once closed and empty."""
        with self._changed:
            self._changed.wait_for(lambda: self._is_closed or self._is_full(), pause)
            self._changed.wait_for(lambda: self._is_closed or self._outcomes)
            taken, self._outcomes, self._bytes = self._outcomes, [], 0
            self._changed.notify()
            return taken

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()


def record(store: RunStore, outcomes: Iterable[Outcome], advance: Advance) -> None:
    """Write slow runs at once and quick ones within a second. A run is counted only when it is on the disk.

    If `outcomes` raises, as on Ctrl-C, what it has given is stored first.
    """
    waiting = _Waiting()

    def write() -> None:
        pause = 0.0
        try:
            while taken := waiting.take(pause):
                started = monotonic()
                store.write(taken)
                advance(sum(outcome.count for outcome in taken))
                pause = min(_LONGEST_PAUSE, _PAUSE_OVER_WRITING * (monotonic() - started))
        finally:
            waiting.close()

    with ThreadPoolExecutor(1) as pool:
        try:
            writer = pool.submit(write)
            for outcome in outcomes:
                if not waiting.add(outcome):
                    break
        finally:
            waiting.close()
    writer.result()
