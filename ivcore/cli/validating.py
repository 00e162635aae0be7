"""The command that says how far a study's emulator can be trusted."""

from pathlib import Path
from typing import Annotated

import typer

from ivcore.cli.options import MoreElements, Out, StudyFolder, refuse_overwriting
from ivcore.cli.tables import show_rounded, write_table
from ivcore.cli.terminal import say, say_findings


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

    refuse_overwriting(out, "runs", runs)
    opened = Study.open(study)
    result = opened.validate(runs, elements, loo=loo)
    say_findings(result.findings)
    say("Each variable as a whole:")
    show_rounded(result.summary.drop(columns=["runs", "cure"]), 4)
    if elements:
        asked = {(element.variable, element.at) for element in opened.emulator.select(elements).elements}
        table = result.table.drop(columns="runs")
        say("\nThe elements asked for:")
        show_rounded(table[[pair in asked for pair in zip(table["variable"], table["at"], strict=True)]], 4)
    say("\nnrmse and crps are errors over the sd between runs; coverage is that of the 95% intervals.")
    if out is None:
        say("--out FILE.csv writes a row for each component and route.")
    write_table(result.table, out)
