"""The command that writes an emulator out as source code."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ivcore.cli.options import StudyFolder, writable
from ivcore.cli.terminal import say
from ivcore.schema.errors import listing


def export(
    study: StudyFolder,
    language: Annotated[Literal["c", "fortran"], typer.Option(case_sensitive=False, help="The language to write.")],
    elements: Annotated[
        list[str] | None,
        typer.Option(metavar="ELEMENT", help='Export this, as in "pz[172]", instead of the outputs. Repeatable.'),
    ] = None,
    name: Annotated[str, typer.Option(help="What the routines' names start with.")] = "emulator",
    sd: Annotated[bool, typer.Option(help="Without the sd, the source is small and gives best guesses only.")] = True,
    region: Annotated[bool, typer.Option("--region", help="Export the emulator of what the waves left.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The .c or .f90 file; by default in the study's folder.")
    ] = None,
) -> None:
    """Write the emulator as one C or Fortran file, with an example that calls it."""
    from ivcore.emulation.exporting.languages import LANGUAGES
    from ivcore.study import Study

    writable(out, LANGUAGES[language].suffix)
    opened = Study.open(study)
    exported = opened.export(language, elements, name=name, sd=sd, region=region)
    source, example = exported.save(out or opened.folder / exported.file_name)
    say(f"Wrote the emulator to {source} ({len(exported.source) // 1000 + 1:,} kB).")
    for note in exported.notes:
        say(note)
    say(f"Inputs, in order: {listing(exported.inputs)}")
    say(f"Results, in order: {listing(exported.elements)}")
    say(f"Try it: {exported.command(source, example)} && ./a.out")
