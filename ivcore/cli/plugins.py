"""The commands that list plugins and start new ones."""

import shlex
import textwrap
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ivcore.cli.terminal import say, warn

if TYPE_CHECKING:
    from ivcore.plugin.base import Plugin


class _Kind(StrEnum):
    SIMULATOR = "simulator"
    BACKEND = "backend"


group = typer.Typer(name="plugins", rich_markup_mode=None)


@group.command()
def new(
    folder: Annotated[Path, typer.Argument(metavar="NAME", help="The plugin's name, and the folder to create.")],
    kind: Annotated[_Kind, typer.Option(help="What the plugin is.")] = _Kind.SIMULATOR,
) -> None:
    """Write an installable package with a working plugin and its test."""
    from ivcore.plugin.scaffold import write_package

    write_package(folder, kind.value)
    # A bare name would send pip to a registry.
    place = shlex.quote(str(folder) if folder.is_absolute() else f"./{folder}")
    say(f"Wrote the {kind} {folder.name} in {folder}")
    say(f"Next: pip install -e {place} pytest && pytest {place}")


@group.callback(invoke_without_command=True)
def plugins(context: typer.Context) -> None:
    """List the installed plugins with their options, or start a new one."""
    if context.invoked_subcommand:
        return
    from ivcore.plugin.discovery import installed

    packages = installed()
    for kind in ("simulator", "backend", "reducer"):
        say(f"{kind.capitalize()}s")
        for package in packages:
            for plugin in package.plugins:
                if plugin.kind == kind:
                    _describe(plugin)
        say()
    for package in packages:
        if package.error:
            warn(f"{package.module} fails to load ({package.error}). Reinstall, mend or remove it.")


def _describe(plugin: "type[Plugin]") -> None:
    from ivcore.plugin.options import describe_options, headline

    say(textwrap.fill(f"{plugin.name}: {headline(plugin)}", 100, initial_indent="  ", subsequent_indent="    "))
    for option in describe_options(plugin):
        say(f"      {option.name}" + (f" = {option.default}" if option.default else f" ({option.need})"))
        if option.help:
            say(textwrap.indent(textwrap.fill(option.help, 90), " " * 10))
