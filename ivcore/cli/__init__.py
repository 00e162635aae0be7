"""The `ivcore` command. A command imports the library inside its function, so that `--help` loads none of it."""

import atexit
import gc
from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperGroup

from ivcore.cli import (
    checking,
    discrepancy,
    exporting,
    matching,
    plugins,
    predicting,
    probability,
    processes,
    reports,
    sensitivity,
    starting,
    studies,
    suggesting,
    validating,
)
from ivcore.cli.terminal import progress_bar, warn
from ivcore.progress import shown_by
from ivcore.schema.errors import UserError

_OBJECTS_BETWEEN_COLLECTIONS = 50_000

# In the order that `--help` shows them. A function's name and docstring are the command's.
COMMANDS: list[Callable[..., None]] = [
    reports.demo,
    starting.init,
    checking.check,
    studies.run,
    starting.design,
    starting.import_,
    studies.status,
    studies.fit,
    predicting.predict,
    validating.validate,
    sensitivity.sensitivity,
    processes.processes,
    processes.compare,
    discrepancy.discrepancy,
    matching.match,
    probability.probability,
    suggesting.suggest,
    reports.report,
    exporting.export,
]


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            with shown_by(progress_bar):
                return super().invoke(ctx)
        except UserError as error:
            warn(f"Error: {error}")
            raise typer.Exit(2) from None


app = typer.Typer(
    cls=_Commands,
    help="Emulate a slow simulator, and the processes inside it.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _command in COMMANDS:
    app.command(_command.__name__.removesuffix("_"))(_command)
app.add_typer(plugins.group)


def main() -> None:
    # The libraries' objects last as long as the process, and searching them for garbage took a fifth of a command.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    app(prog_name="ivcore")
