"""A simulator that is a Python function."""

from ivcore import Simulator, hookimpl
from ivcore_python.simulator import PythonFunction


@hookimpl
def ivcore_simulators() -> list[type[Simulator]]:
    return [PythonFunction]
