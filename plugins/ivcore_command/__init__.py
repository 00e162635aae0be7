"""A simulator that is any program with input and output files."""

from ivcore import Simulator, hookimpl
from ivcore_command.simulator import Command


@hookimpl
def ivcore_simulators() -> list[type[Simulator]]:
    return [Command]
