"""Integrates a network with libroadrunner."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ivcore import UserError, import_extra
from ivcore_sbml.network import Network

# An emulator can be accurate enough to see the noise that the default of 1e-6 leaves.
RELATIVE_TOLERANCE = 1e-8


class Solver:
    """The model is compiled on first use, once in each process."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._changed: set[str] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return Solver, (self.network,)

    @cached_property
    def runner(self) -> Any:
        roadrunner = import_extra("roadrunner", "sbml")
        # Its failures also come as exceptions, which become the reasons of failed runs.
        roadrunner.Logger.setLevel(roadrunner.Logger.LOG_FATAL)
        try:
            runner = roadrunner.RoadRunner(roadrunner.RoadRunner.getParamPromotedSBML(self.network.text))
        except Exception as error:
            raise UserError(f"libroadrunner cannot load the model: {str(error).strip()} Mend the model.") from None
        runner.integrator.relative_tolerance = RELATIVE_TOLERANCE
        return runner

    def solve(
        self, point: Mapping[str, float], variables: Sequence[str], duration: float, steps: int
    ) -> NDArray[np.float64]:
        """(variables, steps + 1) values from time 0. An input that `point` leaves out has its value in the file."""
        runner, selectors = self.runner, self.network.selectors
        restored = {name: self.network.inputs[name].value for name in self._changed}
        self._changed = set(point)
        for name, value in {**restored, **point}.items():
            runner.model[selectors[name]] = value
        runner.resetAll()
        return np.array(runner.simulate(0, duration, steps + 1, [selectors[name] for name in variables])).T
