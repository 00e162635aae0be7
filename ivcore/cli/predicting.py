"""The `predict` command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ivcore.cli.options import Out, StudyFolder, refuse_overwriting
from ivcore.cli.tables import show_table
from ivcore.cli.terminal import warn
from ivcore.schema.errors import blamed_on, listing


def predict(
    study: StudyFolder,
    points: Annotated[Path, typer.Argument(metavar="POINTS", help="A table with a column for each input.")],
    elements: Annotated[
        list[str] | None,
        typer.Option(metavar="ELEMENT", help='Predict this, as in "pz[172]", instead of the outputs. Repeatable.'),
    ] = None,
    route: Annotated[Literal["stacked", "chained"], typer.Option(help="The way from inputs to outputs.")] = "stacked",
    real: Annotated[bool, typer.Option("--real", help="Predict the real system: add declared discrepancies.")] = False,
    out: Out = None,
) -> None:
    """Predict the outputs at new points, with 95% intervals."""
    from ivcore.runs.tables import read_table
    from ivcore.study import Study
    from ivcore.study.predicting import prediction_notes

    refuse_overwriting(out, "points", points)
    opened = Study.open(study)
    notes = prediction_notes(opened, elements, route, real)  # first, since a fault in these is not the file's
    table = read_table(points, opened.specification.inputs)
    with blamed_on(points):
        prediction = opened.predict(table, elements, route, real=real)
    show_table(prediction.table, out)
    for note in notes:
        warn(note)
    if len(outside := prediction.outside.nonzero()[0]):
        warn(
            f"Outside the inputs' ranges, where the emulator extrapolates: {len(outside):,} of {len(table):,} "
            f"points ({listing(outside)})."
        )
