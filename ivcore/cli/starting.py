"""The commands that start a study, and those for runs that users make themselves."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ivcore.cli.options import Out, StudyFolder, names_in
from ivcore.cli.tables import show_points
from ivcore.cli.terminal import say, warn
from ivcore.schema.errors import UserError

_OnChange = Annotated[
    Literal["stop", "keep"],
    typer.Option(help="If the simulator or a fixed input has changed since earlier runs: stop, or keep those runs."),
]


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder for the new study.")],
    simulator: Annotated[str, typer.Option(metavar="NAME", help="A simulator that `ivcore plugins` lists.")] = "",
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A model from which the simulator writes the study.")
    ] = None,
    table: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Runs that already exist, in any file that `import` takes. Repeatable."),
    ] = None,
    inputs: Annotated[str, typer.Option(metavar="A,B", help="The table's inputs.")] = "",
    intermediates: Annotated[str, typer.Option(metavar="C,D", help="The table's intermediates.")] = "",
    outputs: Annotated[str, typer.Option(metavar="E,F", help="The table's outputs.")] = "",
) -> None:
    """Start a study, of a simulator or of runs that already exist."""
    from ivcore.study import Study
    from ivcore.study.summaries import command, suggested_runs
    from ivcore.study.template import STUDY_FILE, write_study_file

    if bool(simulator) == bool(table):
        raise UserError("Give either --simulator NAME, or --table FILE with --inputs and --outputs.")
    if table:
        if model or not (inputs and outputs):
            raise UserError("--table needs --inputs A,B and --outputs E, and takes no --model.")
        from ivcore.study.importing import create_from_runs

        summary = create_from_runs(folder, table, *map(names_in, (inputs, intermediates, outputs)))
        say(f"Wrote {folder / STUDY_FILE}\n{summary}")
    elif inputs or intermediates or outputs:
        raise UserError("--inputs, --intermediates and --outputs go with --table. Name a simulator's in study.toml.")
    else:
        say(f"Wrote {write_study_file(folder, simulator, model)}")
    try:
        varied = len(Study.open(folder).specification.varied)
    except UserError as error:
        say(f"Next: fill it in. {error}")
    else:
        say(f"Next: {command('fit', folder) if table else command('run', folder, '-n', suggested_runs(varied))}")


def design(
    study: StudyFolder,
    n: Annotated[int, typer.Option("-n", "--runs", metavar="N", help="How many points to give, pending ones first.")],
    out: Out = None,
    on_change: _OnChange = "stop",
) -> None:
    """Give points at which to run the simulator yourself."""
    from ivcore.study import Study
    from ivcore.study.summaries import command

    show_points(Study.open(study).design(n, on_change=on_change), out)
    warn(f"Next: make these runs, then {command('import', study, 'FILE')}")


def import_(
    study: StudyFolder,
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="CSV, TSV, xlsx, NetCDF, zarr, or from ivcore.record.")
    ],
    replace: Annotated[
        bool, typer.Option("--replace", help="Correct finished runs for which the files have other results.")
    ] = False,
    on_change: _OnChange = "stop",
) -> None:
    """Add runs that were made elsewhere. Those that the study has already are skipped."""
    from ivcore.study import Study

    opened = Study.open(study)
    say(str(opened.import_runs(*files, replace=replace, on_change=on_change)))
    say(f"Next: {opened.status().next_step}")
