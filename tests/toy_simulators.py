"""Simulators for tests. `conftest.py` installs them as a stranger's package would be."""

from typing import ClassVar

import numpy as np
from pydantic import Field

import ivcore

DAYS = np.array([10, 20, 30])


def model(point, seed=0):
    flux = np.multiply.outer(point["a"], DAYS) + np.expand_dims(point["b"], -1)
    return {"flux": flux, "y": np.sin(point["a"]) * point["b"]}


class Toy(ivcore.Simulator):
    """A series and a scalar."""

    name: ClassVar[str] = "toy"
    trusted: ClassVar[bool] = True
    gain: float = 1.0
    """Multiplies [bold]nothing[/bold]."""
    patience: float = Field(default=1.0, exclude=True)

    def declare(self):
        return ivcore.Declaration(
            inputs={
                "a": ivcore.Input(range=(0, 1), unit="1/day", description="a rate\nin two lines"),
                "b": ivcore.Input(range=(0.1, 10), scale="log"),
                "layers": ivcore.Input(value=3, integer=True),
            },
            intermediates={"flux": ivcore.Intermediate(coords={"day": tuple(DAYS.tolist())}, unit="days since sowing")},
            outputs={"y": ivcore.Output()},
        )

    def run(self, point, seed):
        return model(point, seed)


class Batched(Toy):
    name: ClassVar[str] = "batched"

    def run_batch(self, points, seeds):
        return model(points, seeds)


class Undeclared(ivcore.Simulator):
    name: ClassVar[str] = "undeclared"
    trusted: ClassVar[bool] = True

    def run(self, point, seed):
        return model(point, seed)


class Demanding(Toy):
    name: ClassVar[str] = "demanding"
    path: str


@ivcore.hookimpl
def ivcore_simulators():
    return [Toy, Batched, Undeclared, Demanding]
