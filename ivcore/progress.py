"""Long work announces itself here. The library never prints: whoever owns the terminal sets a display."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], None]
Display = Callable[[str, int], AbstractContextManager[Advance]]


def _silent(label: str, total: int) -> AbstractContextManager[Advance]:
    return nullcontext(lambda steps: None)


_display: ContextVar[Display] = ContextVar("display", default=_silent)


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
