"""The command that rules out input space, a wave at a time."""

from pathlib import Path
from typing import Annotated

import typer

from ivcore.cli.options import Out, Scheduler, StudyFolder, Workers, refuse_overwriting, table_file
from ivcore.cli.tables import show_table, write_table
from ivcore.cli.terminal import resumable, say
from ivcore.schema.errors import UserError


def match(
    study: StudyFolder,
    waves: Annotated[
        int | None, typer.Option(metavar="K", help="Run, fit and match until the study has K waves. Needs -n.")
    ] = None,
    n: Annotated[int | None, typer.Option("-n", "--runs", metavar="N", help="With --waves: runs in each wave.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the last wave. Its runs are kept.")] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    out: Out = None,
    ranges: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            callback=table_file,
            help="Write the range of each intermediate that agrees with the outputs, as .csv or .json.",
        ),
    ] = None,
) -> None:
    """Rule out the inputs that cannot meet the study's beliefs: one wave."""
    from ivcore.study import Study

    if undo and any(option is not None for option in (waves, n, workers, scheduler, out, ranges)):
        raise UserError("--undo takes no other option. Give it alone.")
    if waves is None and any(option is not None for option in (n, workers, scheduler)):
        raise UserError("One wave makes no runs. Give --waves K too, or leave out -n, --workers and --scheduler.")
    if waves is not None and n is None:
        raise UserError("--waves needs to know how many runs to make in each wave. Give -n N.")
    opened = Study.open(study)
    for option, path in {"--out": out, "--ranges": ranges}.items():
        refuse_overwriting(path, "observations", opened.root / opened.file.match.table, option=option)
    if undo:
        say(f"Wave {opened.undo_wave()} is undone.")
    else:
        with resumable():
            if waves is None or n is None:
                result = opened.match()
            else:
                result = opened.match_waves(waves, n, workers=workers, scheduler=scheduler)
        say(f"{result}\n")
        show_table(result.table.round({"removed": 3, "only": 3}).drop(columns=["variable", "at", "kind"]))
        say("\nremoved is the share of the region that fails a belief; only is what no other belief rules out.")
        write_table(result.table, out)
        if ranges is not None:
            write_table(result.compatible(), ranges)
    say(f"Next: {opened.status().next_step}")
