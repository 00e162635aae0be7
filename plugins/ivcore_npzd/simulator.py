"""The simulator: its options, and the step from names to the kernel's arrays."""

from collections.abc import Mapping
from importlib.resources import files
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ivcore import Declaration, Simulator
from ivcore_npzd import forcing
from ivcore_npzd.declaration import DAYS, LEVELS, declaration, input_names


class Npzd(Simulator):
    """A year of nitrogen fluxes among nutrient, phytoplankton, zooplankton and detritus in an ocean column."""

    name: ClassVar[str] = "npzd"
    trusted: ClassVar[bool] = True

    latitude: float | None = Field(default=None, ge=-90, le=90)
    """Degrees north, for seasonal light and temperature. Without it, both are constant."""
    depth: bool = False
    """Keep the 57 levels as a dimension, instead of averaging over them."""
    grazing: Literal["holling-3", "holling-2"] = "holling-3"
    """How grazing rises with scarce prey: as its square, or in proportion, with the input `attack` for `epsilon`."""

    @property
    def _sigmoid(self) -> bool:
        return self.grazing == "holling-3"

    def declare(self) -> Declaration:
        return declaration(self.depth, self._sigmoid)

    def run(self, point: Mapping[str, float], seed: int) -> dict[str, NDArray[np.float64]]:
        batch = self.run_batch({name: np.array([value]) for name, value in point.items()}, np.array([seed]))
        return {name: values[0] for name, values in batch.items()}

    def run_batch(self, points: Mapping[str, NDArray[Any]], seeds: NDArray[np.int64]) -> dict[str, NDArray[np.float64]]:
        from ivcore_npzd import kernel  # numba is slow to import, and only running needs it

        records = np.empty(len(seeds), kernel.POINT)
        for field, name in input_names(self._sigmoid).items():
            records[field] = points[name]
        by_level = np.empty((len(kernel.BY_LEVEL), len(seeds), DAYS, LEVELS if self.depth else 1))
        lost = np.empty((len(seeds), DAYS))
        surface = forcing.constant() if self.latitude is None else forcing.seasonal(self.latitude)
        kernel.simulate(records, surface, self._sigmoid, by_level, lost)
        return dict(zip(kernel.BY_LEVEL, by_level if self.depth else by_level[..., 0], strict=True), ds=lost)

    @classmethod
    def example(cls) -> str:
        return files("ivcore_npzd").joinpath("example.toml").read_text(encoding="utf-8")
