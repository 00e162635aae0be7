"""Long work announces itself here. The library never prints: whoever owns the terminal sets a display."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], None]
Display = Callable[[str, int], AbstractContextManager[Advance]]


def _silent(label: str, total: int) -> AbstractContextManager[Advance]:
    return nullcontext(lambda steps: None)


_display: ContextVar[Display] = ContextVar("display", default=_silent)
_listener: ContextVar[Callable[[str], None]] = ContextVar("listener", default=lambda text: None)


def notice(text: str) -> None:
    """Say what the user should not wait for the end of the work to hear."""
    _listener.get()(text)


@contextmanager
def heard_by(listener: Callable[[str], None]) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def shown_by(display: Display) -> Iterator[None]:
    """Send the progress of work inside this context to `display`."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def task(label: str, total: int) -> Iterator[Advance]:
    """Announce `total` steps of work and give the function that counts them. Tasks inside it stay silent."""
    with _display.get()(label, total) as advance, shown_by(_silent):
        yield advance
