"""Everything that reaches the terminal goes through here, as plain text."""

import re
import sys
import textwrap
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from ivcore.progress import Advance, heard_by

if TYPE_CHECKING:
    from rich.progress import Progress

SECONDS_BEFORE_PROGRESS = 1.0
SECONDS_BETWEEN_LOG_LINES = 30.0
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot drive the terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def say(text: str = "") -> None:
    """Print a result, on stdout."""
    typer.echo(printable(text))


def say_findings(findings: Mapping[str, list[str]]) -> None:
    """Print sentences under their headings."""
    for heading, sentences in findings.items():
        say(heading)
        for sentence in sentences:
            say(textwrap.fill(sentence, 110, initial_indent="  ", subsequent_indent="    "))
        say()


def warn(text: str) -> None:
    """Print something that is not a result, on stderr."""
    typer.echo(printable(text), err=True)


@contextmanager
def resumable() -> Iterator[None]:
    """Pass on the notices of long work, and say how to go on if it is interrupted."""
    try:
        with heard_by(warn):
            yield
    except KeyboardInterrupt:
        warn("Interrupted. The finished runs are stored; give the same command to resume.")
        raise


@contextmanager
def progress_bar(label: str, total: int) -> Iterator[Advance]:
    """Once work has lasted, show a bar on stderr or, where that is not a terminal, a line now and then."""
    steps_done = 0
    counting = threading.Lock()
    finished = threading.Event()
    started = time.monotonic()

    def advance(steps: int) -> None:
        nonlocal steps_done
        with counting:
            steps_done += steps

    def watch() -> None:
        if not sys.stderr.isatty():
            while not finished.wait(SECONDS_BETWEEN_LOG_LINES):
                warn(f"{label}: {steps_done} of {total} after {time.monotonic() - started:.0f} s")
        elif not finished.wait(SECONDS_BEFORE_PROGRESS):
            with _bar() as bar:
                task = bar.add_task(printable(label), total=total, completed=steps_done)
                while not finished.wait(0.1):
                    bar.update(task, completed=steps_done, refresh=True)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield advance
    finally:
        finished.set()
        watcher.join()


def _bar() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        # Runs may take hours each, and the default of half a minute would then give no estimate.
        speed_estimate_period=86_400,
    )
