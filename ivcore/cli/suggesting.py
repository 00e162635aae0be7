"""The `suggest` command."""

from typing import Annotated, Any

import typer

from ivcore.cli.distributions import Correlations, Marginals, Samples, distribution_of
from ivcore.cli.options import Out, Scheduler, StudyFolder, Workers
from ivcore.cli.tables import show_points, show_table
from ivcore.cli.terminal import resumable, say, warn
from ivcore.schema.errors import UserError


def suggest(
    study: StudyFolder,
    n: Annotated[int, typer.Option("-n", "--runs", metavar="N", help="How many runs a batch has.")],
    elements: Annotated[
        list[str] | None,
        typer.Option(metavar="ELEMENT", help='Aim to predict this, as in "pz[172]", not the outputs. Repeatable.'),
    ] = None,
    event: Annotated[
        list[str] | None,
        typer.Option("--event", metavar="EVENT", help='Aim to settle its probability, as in "peak > 3". Repeatable.'),
    ] = None,
    edge: Annotated[bool, typer.Option("--edge", help="Aim to settle which inputs meet the study's beliefs.")] = False,
    distribution: Marginals = None,
    correlation: Correlations = None,
    samples: Samples = None,
    run: Annotated[bool, typer.Option("--run", help="Make the runs here, and refit.")] = False,
    precision: Annotated[
        float | None, typer.Option(metavar="SHARE", help="With --run: repeat until the goal is met to, say, 0.1.")
    ] = None,
    budget: Annotated[
        int | None, typer.Option(metavar="RUNS", help="With --run: repeat until the study has this many runs.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    out: Out = None,
) -> None:
    """Choose the runs that would teach the most: for accuracy, an event, or the edge of the region."""
    from ivcore.study import Study
    from ivcore.study.summaries import command

    if not run and any(option is not None for option in (precision, budget, workers, scheduler)):
        raise UserError("--precision, --budget, --workers and --scheduler are for making the runs. Give --run too.")
    opened = Study.open(study)
    goal: dict[str, Any] = {"elements": elements or None, "event": event or None, "edge": edge}
    if event or distribution or correlation or samples:
        goal["distribution"] = distribution_of(opened, distribution, correlation, samples, out)
    if run:
        with resumable():
            made = opened.run_suggested(
                n, **goal, precision=precision, budget=budget, workers=workers, scheduler=scheduler
            )
        if len(made.table) or out:
            show_table(made.table, out)
            say()
        say(f"{made}\nNext: {opened.status().next_step}")
        if len(made.table) and not made.table["succeeded"].any():
            raise typer.Exit(1)
        return
    suggestion = opened.suggest(n, **goal)
    show_points(suggestion.table, out)
    say(f"\n{suggestion}")
    if len(suggestion.table):
        here = "give the same command with --run, or " * (opened.simulator is not None)
        warn(f"Next: {here}make these runs yourself and then {command('import', study, 'FILE')}")
