"""The command that says how far a study's emulator can be trusted."""

from pathlib import Path
from typing import Annotated

import typer

from ivcore.cli.analyses import MoreElements
from ivcore.cli.options import Out, StudyFolder
from ivcore.cli.tables import show_table, write_table
from ivcore.cli.terminal import say, say_findings, warn
from ivcore.schema.errors import UserError

_MOST_ROWS = 200


def validate(
    study: StudyFolder,
    runs: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Test on these other runs, instead of refitting in folds.")
    ] = None,
    loo: Annotated[
        bool, typer.Option("--loo", help="Score the fit's own leave-one-out: quick, but may flatter.")
    ] = False,
    elements: MoreElements = None,
    out: Out = None,
) -> None:
    """Say how far each variable can be trusted, and what to do."""
    from ivcore.study import Study

    if out is not None and runs is not None and out.resolve() == runs.resolve():
        raise UserError(f"--out {out}: that would overwrite the runs. Name another file.")
    opened = Study.open(study)
    result = opened.validate(runs, elements, loo=loo)
    say_findings(result.findings)
    say("Each variable as a whole:")
    show_table(result.summary.drop(columns=["runs", "cure"]).round(4), most_rows=_MOST_ROWS)
    if elements:
        asked = {(element.variable, element.at) for element in opened.emulator.select(elements).elements}
        table = result.table.drop(columns="runs").round(4)
        say("\nThe elements asked for:")
        show_table(
            table[[pair in asked for pair in zip(table["variable"], table["at"], strict=True)]], None, _MOST_ROWS
        )
    say("\nnrmse and crps are errors over the sd between runs; coverage is that of the 95% intervals.")
    if out is None:
        say("--out FILE.csv writes a row for each component and route.")
    else:
        write_table(result.table, out)
        warn(f"Wrote {out}")
