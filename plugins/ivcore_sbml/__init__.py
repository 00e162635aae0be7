"""A simulator that is an SBML file, integrated by libroadrunner."""

from ivcore import Simulator, hookimpl
from ivcore_sbml.simulator import Sbml


@hookimpl
def ivcore_simulators() -> list[type[Simulator]]:
    return [Sbml]
