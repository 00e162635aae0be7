"""The emulator: every block, with the transforms and reductions around them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from ivcore import progress
from ivcore.emulation.blocks import ScaledBlock
from ivcore.emulation.points import Points
from ivcore.emulation.prediction import Prediction
from ivcore.emulation.preparing import Positions, Prepared
from ivcore.emulation.routes import Batch, Route
from ivcore.parallel import thread_map
from ivcore.schema.elements import Element
from ivcore.schema.errors import UserError, suggestion
from ivcore.schema.space import Array, InputSpace
from ivcore.schema.specification import Specification

if TYPE_CHECKING:
    import pandas as pd

Elements = str | Element | Iterable[str | Element] | None
Stage = Literal["stage 1", "stage 2", "stacked"]

_MOST_POINTS_A_CHUNK = 4096
_MOST_VALUES_A_CHUNK = 500_000


@dataclass(frozen=True)
class Part:
    """Some elements of one variable, and the columns that they fill in a result."""

    variable: str
    positions: Positions
    columns: slice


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
    def _outputs(self) -> list[Part]:
        return self.select([name for name in self.specification.outputs if name in self.variables])

    def select(self, elements: Elements = None) -> list[Part]:
        """Look elements up. A variable's name stands for all of its elements; by default, all outputs."""
        if elements is None:
            return self._outputs
        known = self.specification.variables
        found = []
        for asked in [elements] if isinstance(elements, str | Element) else elements:
            element = Element.from_text(asked, known) if isinstance(asked, str) else asked
            if element.variable not in known:
                raise UserError(f"{asked}: no variable {element.variable!r}. {suggestion(element.variable, known)}")
            if element.variable not in self.variables:
                raise UserError(f"{asked}: no run had a value of it, so it was not fitted. Add runs that do.")
            grid = self.variables[element.variable].grid
            found.append((element.variable, [grid.position(element.at)] if element.at else np.arange(grid.size)))
        parts, start = [], 0
        for variable, group in groupby(found, key=lambda pair: pair[0]):
            positions = np.concatenate([positions for _, positions in group])
            parts.append(Part(variable, positions, slice(start, start + len(positions))))
            start += len(positions)
        if not parts:
            raise UserError("The list of elements is empty. Name at least one, or leave it out for the outputs.")
        return parts

    def elements(self, elements: Elements = None) -> list[Element]:
        """The single elements that `elements` stands for, in the order of a result's columns."""
        return self._named(self.select(elements))

    def _named(self, parts: list[Part]) -> list[Element]:
        return [
            Element(variable=part.variable, at=self.variables[part.variable].grid.at(position))
            for part in parts
            for position in part.positions.tolist()
        ]

    def predict(self, points: Any, elements: Elements = None, route: Route = "stacked") -> Prediction:
        """Means, sds and 95% intervals at `points`: a DataFrame, or a mapping from input names to values."""
        if route not in get_args(Route):
            raise UserError(f"There is no route {route!r}. {suggestion(route, get_args(Route))}")
        parts, given = self.select(elements), Points(points, self.space, self._fixed)
        named = self._named(parts)
        mean, sd, median, lower, upper = np.empty((5, given.count, len(named)))
        outside = np.empty(given.count, dtype=bool)

        def fill(rows: slice) -> None:
            batch = Batch(self, given.unit(rows))
            outside[rows] = given.outside(rows)
            for part in parts:
                prepared, where = self.variables[part.variable], (rows, part.columns)
                marginal = batch.marginal(part.variable, part.positions, route)
                own_mean, own_sd = prepared.transform.moments(marginal.mean, marginal.sd)
                mean[where], sd[where] = prepared.with_constants(own_mean, part.positions), own_sd
                for result, quantile in zip((lower, median, upper), marginal.quantiles, strict=True):
                    result[where] = prepared.with_constants(prepared.transform.inverse(quantile), part.positions)

        self.in_chunks(fill, given.count, len(named) * (len(self.draws) if route == "chained" else 1))
        return Prediction(named, mean, sd, median, lower, upper, outside)

    def median(self, points: Any, elements: Elements = None) -> Array:
        """(points, elements) best guesses, much quicker than `predict` since no variance is needed.

        It is the stacked route's mean on the emulated scale, put back into own units.
        """
        parts, given = self.select(elements), Points(points, self.space, self._fixed)
        result = np.empty((given.count, parts[-1].columns.stop))

        def fill(rows: slice) -> None:
            batch = Batch(self, given.unit(rows))
            for part in parts:
                prepared = self.variables[part.variable]
                own = prepared.transform.inverse(prepared.decode(batch.mean(part.variable), part.positions))
                result[rows, part.columns] = prepared.with_constants(own, part.positions)

        self.in_chunks(fill, *result.shape)
        return result

    @staticmethod
    def in_chunks(fill: Callable[[slice], None], points: int, values_a_point: int) -> None:
        """Call `fill` on slices of the points, small enough to stay in cache, on all cores."""
        size = max(1, min(_MOST_POINTS_A_CHUNK, _MOST_VALUES_A_CHUNK // values_a_point))
        if points == 1:
            return fill(slice(0, 1))
        starts = range(0, points, size)
        with progress.task("Predicting", len(starts)) as advance:

            def fill_from(start: int) -> None:
                fill(slice(start, start + size))
                advance(1)

            thread_map(fill_from, starts)
        return None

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
