"""The commands that take a study from its file to its emulator."""

from typing import Annotated, Literal

import typer

from ivcore.cli.options import Out, Scheduler, StudyFolder, Workers
from ivcore.cli.tables import show_table
from ivcore.cli.terminal import resumable, say


def run(
    study: StudyFolder,
    n: Annotated[int, typer.Option("-n", "--runs", metavar="N", help="How many runs the current wave should have.")],
    workers: Workers = None,
    scheduler: Scheduler = None,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Also try the failed runs again.")] = False,
    take_back: Annotated[
        bool, typer.Option("--take-back", help="Stop waiting for the points that `design` handed out, and run them.")
    ] = False,
    on_change: Annotated[
        Literal["stop", "keep", "restart"],
        typer.Option(
            help="If the simulator or the inputs have changed since earlier runs: stop, keep those runs "
            "because they still hold true, or set them aside and restart."
        ),
    ] = "stop",
) -> None:
    """Design runs, make them and store them. Running again resumes."""
    from ivcore.study import Study

    opened = Study.open(study)
    with resumable():
        summary = opened.run(
            n, workers=workers, scheduler=scheduler, retry_failed=retry_failed, take_back=take_back, on_change=on_change
        )
    say(f"{summary}\nNext: {opened.status().next_step}")
    if not summary.done and (summary.failed or not summary.handed_out):
        raise typer.Exit(1)


def status(study: StudyFolder) -> None:
    """Show how far a study has come, and what to do next."""
    from ivcore.study import Study

    say(str(Study.open(study).status()))


def fit(study: StudyFolder, out: Out = None) -> None:
    """Fit the emulator to the successful runs in the region, and save it."""
    from ivcore.study import Study

    opened = Study.open(study)
    emulator = opened.fit()
    status = opened.status()
    unused = [f"{count:,} {word}" for word, count in [("failed", status.failed), ("pending", status.pending)] if count]
    total = status.done + status.failed + status.pending
    say(f"Fitted to {emulator.runs:,} of {total:,} runs" + (f" ({', '.join(unused)})." if unused else "."))
    show_table(emulator.summary, out)
    for note in emulator.notes:
        say(f"Note: {note}")
    say(f"Next: {status.next_step}")
