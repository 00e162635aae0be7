"""The emulator: every block, with the transforms and reductions around them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ivcore.emulation.blocks import ScaledBlock
from ivcore.emulation.points import Points, in_chunks
from ivcore.emulation.prediction import Prediction
from ivcore.emulation.preparing import Prepared
from ivcore.emulation.routes import ROUTES, Batch, Route
from ivcore.emulation.selection import Elements as Elements
from ivcore.emulation.selection import Selection
from ivcore.schema.elements import Element
from ivcore.schema.errors import UserError, suggestion
from ivcore.schema.space import Array, InputSpace
from ivcore.schema.specification import Specification

if TYPE_CHECKING:
    import pandas as pd

Stage = Literal["stage 1", "stage 2", "stacked"]

_MOST_SELECTIONS_KEPT = 256


@dataclass(frozen=True, repr=False)
class Emulator:
    """A fast stand-in for a simulator's intermediates and outputs. Make one with `ivcore.fit` or `Study.fit`."""

    specification: Specification
    variables: Mapping[str, Prepared]
    """Each variable's grid, transform and components. One that had no usable value is absent."""
    blocks: Mapping[Stage, Mapping[str, ScaledBlock]]
    """By stage, then by variable. A constant variable has none, and a direct emulator has only stacked ones."""
    draws: Array
    """The standardised stage-1 errors that the chained route uses at every point."""
    runs: int
    """How many runs it was fitted to."""
    errors: Mapping[str, float]
    """For each variable, the root mean square leave-one-out error of its components over their sd."""
    notes: tuple[str, ...] = ()
    """What the user should know of the fit, in sentences."""

    @cached_property
    def space(self) -> InputSpace:
        return InputSpace(self.specification.varied)

    @cached_property
    def _fixed(self) -> dict[str, float]:
        return {name: entry.value for name, entry in self.specification.inputs.items() if entry.value is not None}

    @cached_property
    def _selections(self) -> dict[object, Selection]:
        return {}

    def select(self, elements: Elements = None) -> Selection:
        """Look elements up. A variable's name stands for all of its elements; by default, all outputs."""
        key = None if elements is None else (elements,) if isinstance(elements, str | Element) else tuple(elements)
        if (selection := self._selections.get(key)) is None:
            asked = [name for name in self.specification.outputs if name in self.variables] if key is None else key
            if len(self._selections) >= _MOST_SELECTIONS_KEPT:
                self._selections.clear()
            selection = self._selections[key] = Selection.of(asked, self.variables, self.specification.variables)
        return selection

    def points(self, given: Any) -> Points:
        return Points(given, self.space, self._fixed)

    def predict(self, points: Any, elements: Elements = None, route: Route = "stacked") -> Prediction:
        """Means, sds and 95% intervals at `points`: a DataFrame, or a mapping from input names to values."""
        if route not in ROUTES:
            raise UserError(f"There is no route {route!r}. {suggestion(route, ROUTES)}")
        selection, given = self.select(elements), self.points(points)
        mean, sd, median, lower, upper = np.empty((5, given.count, selection.size))
        outside = np.empty(given.count, dtype=bool)

        def fill(rows: slice) -> None:
            batch = Batch(self, given.unit(rows))
            outside[rows] = given.outside(rows)
            for part in selection.parts:
                marginal, where = batch.marginal(part, route), (rows, part.columns)
                own_mean, sd[where] = part.transform.moments(marginal.mean, marginal.sd)
                mean[where] = part.with_constants(own_mean)
                lower[where], median[where], upper[where] = map(part.own, marginal.quantiles)

        draws = len(self.draws) if route == "chained" else 1
        in_chunks(fill, given.count, selection.size * draws, self.runs**2 * draws)
        return Prediction(selection, mean, sd, median, lower, upper, outside)

    def median(self, points: Any, elements: Elements = None) -> Array:
        """(points, elements) best guesses, much quicker than `predict` since no variance is needed.

        It is the stacked route's mean on the emulated scale, put back into own units.
        """
        selection, given = self.select(elements), self.points(points)
        result = np.empty((given.count, selection.size))

        def fill(rows: slice) -> None:
            batch = Batch(self, given.unit(rows))
            for part in selection.parts:
                result[rows, part.columns] = part.own(part.decode(batch.mean(part.variable)))

        in_chunks(fill, given.count, selection.size, 40 * self.runs)
        return result

    @property
    def summary(self) -> "pd.DataFrame":
        """A row for each variable: how it is emulated, and its leave-one-out error over its sd."""
        import pandas as pd

        last = {**self.blocks["stage 1"], **self.blocks["stacked"]}
        return pd.DataFrame(
            {
                "variable": name,
                "transform": str(prepared.transform),
                "components": "; ".join(component.at or name for component in prepared.components),
                "explained": prepared.explained,
                "loo_error": self.errors[name],
                "model": last[name].block.describe() if name in last else "constant",
            }
            for name, prepared in self.variables.items()
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write arrays and JSON to a zarr folder, which `ivcore.load` reads."""
        from ivcore.emulation.saving import save

        save(self, path)

    def __repr__(self) -> str:
        counts = len(self.space.names), len(self.specification.intermediates), len(self.specification.outputs)
        return "<Emulator: {} inputs, {} intermediates, {} outputs; fitted to {} runs>".format(*counts, self.runs)
