"""The commands that take a study from its file to its emulator."""

from pathlib import Path
from typing import Annotated

import typer

from ivcore.cli.options import Out, StudyFolder
from ivcore.cli.tables import show_table
from ivcore.cli.terminal import say


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder for the new study.")],
    simulator: Annotated[str, typer.Option(metavar="NAME", help="A simulator that `ivcore plugins` lists.")],
) -> None:
    """Start a study: write a commented study.toml."""
    from ivcore.study import Study

    Study.create(folder, simulator=simulator)


def run(
    study: StudyFolder,
    n: Annotated[int, typer.Option("-n", "--runs", metavar="N", help="How many runs there should be in all.")],
) -> None:
    """Design runs, make them and store them. Running again resumes."""
    from ivcore.study import Study

    say(str(Study.open(study).run(n)))


def status(study: StudyFolder) -> None:
    """Show how far a study has come, and what to do next."""
    from ivcore.study import Study

    say(str(Study.open(study).status()))


def fit(study: StudyFolder, out: Out = None) -> None:
    """Fit the emulator to the successful runs, and save it."""
    from ivcore.study import Study

    show_table(Study.open(study).fit().summary, out)
