"""Arguments and options that several commands share."""

import os
from pathlib import Path
from typing import Annotated

import typer

from ivcore.schema.errors import UserError


def writable(path: Path | None, *suffixes: str) -> Path | None:
    """Refuse an `--out` that could not be written, before the work is done."""
    if path is None:
        return None
    if path.suffix.lower() not in suffixes:
        raise UserError(f"--out {path}: end the name with {' or '.join(suffixes)}.")
    if path.is_dir():
        raise UserError(f"--out {path}: that is a folder. Name a file.")
    if not path.parent.is_dir():
        raise UserError(f"--out {path}: there is no folder {path.parent}. Create it, or name another.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise UserError(f"--out {path}: you may not write there. Name another place.")
    return path


def table_file(path: Path | None) -> Path | None:
    return writable(path, ".csv", ".json")


StudyFolder = Annotated[Path, typer.Argument(metavar="STUDY", help="The folder that holds study.toml.")]
Out = Annotated[
    Path | None,
    typer.Option("--out", metavar="FILE", callback=table_file, help="Write the whole table to a .csv or .json file."),
]
Workers = Annotated[
    int | None, typer.Option(metavar="K", help="Runs at once: one for each core by default, 0 for no worker.")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]
