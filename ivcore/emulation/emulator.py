"""The emulator: every block, with the transforms and reductions around them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from ivcore.emulation.blocks import ScaledBlock, Stage
from ivcore.emulation.chaining import Chain
from ivcore.emulation.points import Points, in_chunks
from ivcore.emulation.prediction import Prediction
from ivcore.emulation.preparing import Prepared
from ivcore.emulation.record import FitRecord
from ivcore.emulation.routes import ROUTES, PointBatch, Route
from ivcore.emulation.sampling import realise
from ivcore.emulation.second_stage import FittedStage, KnownFunction, KnownStage, passed_through
from ivcore.emulation.selection import Elements as Elements
from ivcore.emulation.selection import Selection
from ivcore.readable import Glance, Readable, counted, outline
from ivcore.schema.elements import Element
from ivcore.schema.errors import UserError, suggestion
from ivcore.schema.space import Array, InputSpace
from ivcore.schema.specification import Specification

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from ivcore.emulation.exporting.languages import LanguageName
    from ivcore.emulation.exporting.source import Export

_MOST_SELECTIONS_KEPT = 256


@dataclass(frozen=True, repr=False)
class Emulator(Readable):
    """A fast stand-in for a simulator's intermediates and outputs. Make one with `ivcore.fit` or `Study.fit`."""

    specification: Specification
    variables: Mapping[str, Prepared]
    """Each variable's grid, transform and components. One that had no usable value is absent."""
    blocks: Mapping[Stage, Mapping[str, ScaledBlock]]
    """By stage, then by variable. A constant variable has none, and a direct emulator has only stacked ones."""
    chain: Chain | None
    """What links stage 1 to stage 2; a direct emulator has none."""
    coupling: Array
    """A root of the correlation among the errors of all components, in the order of `last_blocks`."""
    record: FitRecord
    runs: int
    """How many runs it was fitted to."""
    errors: Mapping[str, float]
    """For each variable, the root mean square leave-one-out error of its components over their sd."""
    known_sd: Mapping[str, Array]
    """For each output of a known stage 2, how far the function misses the runs' components."""
    function: KnownFunction | None = None
    """The known stage 2. It is never saved, and must be given again on loading."""
    notes: tuple[str, ...] = ()
    """What the user should know of the fit, in sentences."""

    @cached_property
    def space(self) -> InputSpace:
        return InputSpace(self.specification.varied)

    @cached_property
    def last_blocks(self) -> dict[str, ScaledBlock]:
        """The block that predicts each variable by default: stage 1's, or an output's stacked one."""
        return {**self.blocks["stage 1"], **self.blocks["stacked"]}

    @property
    def chained_outputs(self) -> list[str]:
        """The outputs that have a stage 2."""
        return [*self.blocks["stage 2"], *self.known_sd]

    def second_stage(self, output: str) -> FittedStage | KnownStage:
        """The map from the components of the intermediates to those of one of the `chained_outputs`."""
        if output not in self.known_sd:
            assert self.chain is not None
            return FittedStage(self.blocks["stage 2"][output], passed_through(self.specification), self.chain)
        if self.function is None:
            raise UserError(
                f"Stage 2 is the function {self.specification.stage_2}, which a saved emulator does not hold. "
                "Give it again: ivcore.load(path, stage_2=function)."
            )
        return KnownStage(self.function, self.specification, self.variables, output, self.known_sd[output])

    @cached_property
    def _fixed(self) -> dict[str, float]:
        return self.specification.fixed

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
        mean, sd, noise_share, median, lower, upper = np.empty((6, given.count, selection.size))
        outside = np.empty(given.count, dtype=bool)

        def fill(rows: slice) -> None:
            batch = PointBatch(self, given.unit(rows))
            outside[rows] = given.outside(rows)
            for part in selection.parts:
                marginal, where = batch.marginal(part, route), (rows, part.columns)
                own_mean, sd[where] = part.transform.moments(marginal.mean, marginal.sd)
                mean[where] = part.with_constants(own_mean)
                noise_share[where] = marginal.noise / (marginal.sd + 1e-300)
                lower[where], median[where], upper[where] = map(part.own, marginal.quantiles)

        draws = len(self.chain.draws) if self.chain and route == "chained" else 1
        in_chunks(fill, given.count, max(selection.size, len(self.coupling)) * draws, self.runs**2 * draws)
        return Prediction(selection, mean, sd, noise_share, median, lower, upper, outside)

    def median(self, points: Any, elements: Elements = None) -> Array:
        """(points, elements) best guesses, much quicker than `predict` since no variance is needed.

        It is the stacked route's mean on the emulated scale, put back into own units.
        """
        selection, given = self.select(elements), self.points(points)
        result = np.empty((given.count, selection.size))

        def fill(rows: slice) -> None:
            batch = PointBatch(self, given.unit(rows))
            for part in selection.parts:
                result[rows, part.columns] = part.own(part.decode(batch.mean(part.variable)))

        in_chunks(fill, given.count, selection.size, 40 * self.runs)
        return result

    def sample(self, points: Any, n: int, seed: int = 0, elements: Elements = None) -> "xr.DataArray":
        """`n` joint realisations of new runs at `points`, with dimensions (sample, point, element).

        Each is one coherent guess at the simulator: errors go together across elements, variables and points.
        """
        import xarray as xr

        selection, given = self.select(elements), self.points(points)
        values = realise(self, given.unit(slice(0, given.count)), selection, n, seed)
        names = [str(element) for element in selection.elements]
        return xr.DataArray(values, dims=("sample", "point", "element"), coords={"element": names})

    @property
    def summary(self) -> "pd.DataFrame":
        """A row for each variable: how it is emulated, and its leave-one-out error over its sd."""
        import pandas as pd

        return pd.DataFrame(
            {
                "variable": name,
                "transform": str(prepared.transform),
                "components": "; ".join(component.at or name for component in prepared.components),
                "explained": prepared.explained,
                "loo_error": self.errors[name],
                "model": self.last_blocks[name].describe() if prepared.size else "constant",
            }
            for name, prepared in self.variables.items()
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write arrays and JSON to a zarr folder, which `ivcore.load` reads."""
        from ivcore.emulation.saving import save

        save(self, path)

    def export(
        self, language: "LanguageName", elements: Elements = None, *, name: str = "emulator", sd: bool = True
    ) -> "Export":
        """Source code in `"c"` or `"fortran"` that gives what `predict` and `median` do, for one point a call.

        `name` starts the names of its routines. Without `sd` it has only the median, and is far smaller.
        """
        from ivcore.emulation.exporting.source import export

        return export(self, language, elements, name, sd)

    def _glance(self) -> Glance:
        title = f"Emulator of {outline(self.specification)}, fitted to {counted(self.runs, 'run')}"
        return Glance(title, self.notes, self.summary)
