"""The `discrepancy` command."""

from typing import Annotated

import typer

from ivcore.cli.options import Out, StudyFolder
from ivcore.cli.tables import show_rounded, write_table
from ivcore.cli.terminal import say

_MEANING = """
variance is what the perturbations of one process induce, averaged over the runs; low to high holds 90% of the runs.
emulator is stage 2's own variance. outside is the share of perturbed points that leave the cloud of runs.
Processes whose order cannot be told share a rank."""


def discrepancy(
    study: StudyFolder,
    elements: Annotated[
        list[str] | None,
        typer.Option(metavar="ELEMENT", help='Analyse this, as in "PON[365]", instead of the components. Repeatable.'),
    ] = None,
    runs: Annotated[int, typer.Option(metavar="N", help="How many runs to perturb.")] = 100,
    share: Annotated[
        float | None,
        typer.Option(metavar="S", help="Perturb all processes by this share of their range: 0.1 if none is declared."),
    ] = None,
    correlation: Annotated[
        float | None, typer.Option(metavar="R", help="The same, with this correlation between elements: 0.9.")
    ] = None,
    out: Out = None,
) -> None:
    """Rank the processes by what an error in each would do to the outputs."""
    from ivcore.study import Study

    result = Study.open(study).discrepancy(elements, runs=runs, share=share, correlation=correlation)
    table = result.table.drop(columns="inseparable_from").rename(columns={"emulator_variance": "emulator"})
    for column in ("variance", "low", "high", "emulator"):
        table[column] = [float(f"{value:.3g}") for value in table[column]]
    say(f"Each process in turn is perturbed by {result.method}.\n")
    show_rounded(table, {"share": 2, "outside": 2})
    say(f"{_MEANING}\n")
    for sentence in (*result.findings, *result.notes):
        say(sentence)
    write_table(result.table, out)
