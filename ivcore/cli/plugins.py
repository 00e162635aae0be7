"""The command that lists plugins."""

import textwrap
from typing import TYPE_CHECKING

from ivcore.cli.terminal import say, warn

if TYPE_CHECKING:
    from ivcore.plugin.base import Plugin


def plugins() -> None:
    """List the installed simulators, backends and reducers, with their options."""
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
