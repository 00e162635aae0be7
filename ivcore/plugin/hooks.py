"""The pluggy hooks through which a package offers its plugins."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from ivcore.plugin.backend import Backend
    from ivcore.plugin.reducer import Reducer
    from ivcore.plugin.simulator import Simulator

PROJECT = "ivcore"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def ivcore_simulators() -> "Sequence[type[Simulator]]":  # type: ignore[empty-body]
    """The simulator classes that this package offers."""


@hookspec
def ivcore_backends() -> "Sequence[type[Backend]]":  # type: ignore[empty-body]
    """The backend classes that this package offers."""


@hookspec
def ivcore_reducers() -> "Sequence[type[Reducer]]":  # type: ignore[empty-body]
    """The reducer classes that this package offers."""
