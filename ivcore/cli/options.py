"""Arguments and options that several commands share."""

import csv
import os
from pathlib import Path
from typing import Annotated

import typer

from ivcore.schema.errors import UserError


def writable(path: Path | None, *suffixes: str, option: str = "--out") -> Path | None:
    """Refuse a file that could not be written, before the work is done."""
    if path is None:
        return None
    if path.suffix.lower() not in suffixes:
        raise UserError(f"{option} {path}: end the name with {' or '.join(suffixes)}.")
    if path.is_dir():
        raise UserError(f"{option} {path}: that is a folder. Name a file.")
    if not path.parent.is_dir():
        raise UserError(f"{option} {path}: there is no folder {path.parent}. Create it, or name another.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise UserError(f"{option} {path}: you may not write there. Name another place.")
    return path


def table_file(parameter: typer.CallbackParam, path: Path | None) -> Path | None:
    return writable(path, ".csv", ".json", option=parameter.opts[0])


def refuse_overwriting(out: Path | None, what: str, *sources: Path | None, option: str = "--out") -> None:
    if out is not None and out.resolve() in [source.resolve() for source in sources if source]:
        raise UserError(f"{option} {out}: that would overwrite the {what}. Name another file.")


def names_in(text: str) -> list[str]:
    """From a list with commas. A name that has one goes in double quotes."""
    return [name.strip() for name in next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True), []) if name]


StudyFolder = Annotated[Path, typer.Argument(metavar="STUDY", help="The folder that holds study.toml.")]
Out = Annotated[
    Path | None,
    typer.Option("--out", metavar="FILE", callback=table_file, help="Write the whole table to a .csv or .json file."),
]
Workers = Annotated[
    int | None, typer.Option(metavar="K", help="Runs at once: one for each core by default, 0 for no worker.")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]
MoreElements = Annotated[
    list[str] | None,
    typer.Option("--elements", metavar="ELEMENT", help='Add an element, as in "pz[172]", or a variable. Repeatable.'),
]
