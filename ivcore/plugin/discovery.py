"""Finds installed plugins. Entry points load one at a time, on use, so a broken one spoils nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, TypeVar

import pluggy

from ivcore.plugin import hooks
from ivcore.plugin.backend import Backend
from ivcore.plugin.base import Plugin
from ivcore.plugin.reducer import Reducer
from ivcore.plugin.simulator import Simulator
from ivcore.schema.base import Choice
from ivcore.schema.errors import UserError, suggestion

Interface = TypeVar("Interface", bound=Plugin)


@dataclass(frozen=True)
class Package:
    """What one entry point offers, or why it could not be loaded."""

    module: str
    plugins: tuple[type[Plugin], ...] = ()
    error: str = ""


@cache
def _entry_points() -> tuple[EntryPoint, ...]:
    return tuple(entry_points(group=hooks.PROJECT))


@cache
def _load(module: str) -> Package:
    manager = pluggy.PluginManager(hooks.PROJECT)
    manager.add_hookspecs(hooks)
    plugins: list[type[Plugin]] = []
    try:
        manager.register(EntryPoint(module, module, hooks.PROJECT).load())
        manager.check_pending()
        for interface in (Simulator, Backend, Reducer):
            for offered in getattr(manager.hook, f"ivcore_{interface.kind}s")():
                for plugin in offered:
                    if not (issubclass(plugin, interface) and hasattr(plugin, "name")):
                        raise TypeError(f"{plugin} must subclass ivcore.{interface.__name__} and have a name")
                    plugins.append(plugin)
    except (Exception, SystemExit) as error:
        return Package(module, error=f"{type(error).__name__}: {error}")
    return Package(module, tuple(plugins))


def installed() -> list[Package]:
    """Load every entry point."""
    return [_load(module) for module in dict.fromkeys(entry.value for entry in _entry_points())]


def find(interface: type[Interface], name: str, where: str) -> type[Interface]:
    """The plugin class of this name. `where` is the key that asked for it, for the error."""
    known, broken = [], []
    # An entry point is usually named after its plugin, and then no other is imported.
    for entry in sorted(_entry_points(), key=lambda entry: entry.name != name):
        package = _load(entry.value)
        if package.error and entry.name == name:
            raise UserError(f"{where}: the plugin {name!r} fails to load ({package.error}). Reinstall or mend it.")
        if package.error:
            broken.append(f" {package.module} may have it, but fails to load ({package.error}).")
        for plugin in package.plugins:
            if issubclass(plugin, interface):
                if plugin.name == name:
                    return plugin
                known.append(plugin.name)
    raise UserError(f"{where}: no {interface.kind} {name!r} is installed. {suggestion(name, known)}{''.join(broken)}")


def create(
    interface: type[Interface], choice: Choice, where: str, context: Mapping[str, Any] | None = None
) -> Interface:
    """The chosen plugin, with its options checked."""
    return find(interface, choice.plugin, where).parse(choice.options, where, context)
