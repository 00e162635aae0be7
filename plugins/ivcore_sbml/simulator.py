"""The simulator: its options, and which of the model's names a study takes."""

import hashlib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PrivateAttr, ValidationInfo, model_validator

from ivcore import Declaration, Simulator, UserError
from ivcore_sbml.network import Network
from ivcore_sbml.solver import Solver

Entry = TypeVar("Entry")


class Sbml(Simulator):
    """An SBML model: parameters are inputs, reaction rates are intermediates and species are outputs."""

    name: ClassVar[str] = "sbml"

    model: str = Field(exclude=True)
    """The SBML file. `ivcore init DIR --simulator sbml --model FILE` writes a whole study of it."""
    duration: float = Field(gt=0)
    """How long a run lasts, in the model's unit of time."""
    steps: int = Field(default=50, ge=1, le=100_000)
    """Each variable is given at time 0 and after each of this many equal steps."""

    _solver: Solver = PrivateAttr()
    _declaration: Declaration = PrivateAttr()

    @model_validator(mode="after")
    def _read(self, info: ValidationInfo) -> Self:
        context = info.context or {}
        try:
            network = Network.read(Path(context.get("folder", ".")) / self.model)
        except UserError as error:
            raise UserError(f"model: {error}") from None
        self._solver = Solver(network)
        self._declaration = self._narrowed(network, context.get("names", ()))
        return self

    def _narrowed(self, network: Network, names: Collection[str]) -> Declaration:
        """Only what the study file names, since a model may have hundreds of each kind."""
        # With everything declared, a misspelt name gets the right suggestion.
        wanted = set(names) if names and set(names) <= set(network.selectors) else set(network.selectors)

        def chosen(entries: Mapping[str, Entry]) -> dict[str, Entry]:
            return {name: entry for name, entry in entries.items() if name in wanted}

        times = [float(f"{time:.12g}") for time in np.linspace(0, self.duration, self.steps + 1)]
        timed = {"coords": {"time": tuple(int(time) if time.is_integer() else time for time in times)}}
        return Declaration(
            inputs=chosen(network.inputs),
            intermediates={
                name: rate.model_copy(update=timed | {"driven_by": tuple(filter(wanted.__contains__, rate.driven_by))})
                for name, rate in chosen(network.reactions).items()
            },
            outputs={name: output.model_copy(update=timed) for name, output in chosen(network.outputs).items()},
        )

    def declare(self) -> Declaration:
        return self._declaration

    def ready(self) -> None:
        _ = self._solver.runner

    def run(self, point: Mapping[str, float], seed: int) -> dict[str, NDArray[np.float64]]:
        names = list(self._declaration.variables)
        return dict(zip(names, self._solver.solve(point, names, self.duration, self.steps), strict=True))

    def fingerprint(self) -> str:
        return hashlib.sha256(self._solver.network.text.encode()).hexdigest()

    @classmethod
    def study_for(cls, model: Path, folder: Path) -> str:
        from ivcore_sbml.first_study import study_text

        network, copy = Network.read(model), folder / model.name
        text = study_text(network, copy.name)
        if not copy.exists():
            folder.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(model.read_bytes())
        elif copy.read_bytes() != model.read_bytes():
            raise UserError(f"{copy} already exists, and differs from {model}. Name another folder.")
        return text
