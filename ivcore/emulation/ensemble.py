"""Runs as plain arrays: names are matched and dimensions aggregated here, once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ivcore.schema.columns import labels_of
from ivcore.schema.elements import Grid
from ivcore.schema.errors import UserError, suggestion
from ivcore.schema.space import Array
from ivcore.schema.specification import Specification
from ivcore.schema.variables import Aggregate

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Ensemble:
    """The runs that an emulator is fitted to or tested on."""

    points: Array
    """(runs, varied inputs), in the inputs' own units."""
    grids: Mapping[str, Grid]
    """Each variable's elements, after aggregation."""
    read: Callable[[str], Array]
    """Gives a variable's (runs, elements) values. Large fields are read one at a time, and not kept."""
    ids: NDArray[np.int64]
    """What the user calls each run: its id in a study, or else its row, from 0."""

    def __len__(self) -> int:
        return len(self.points)

    def subset(self, rows: NDArray[Any]) -> "Ensemble":
        return Ensemble(self.points[rows], self.grids, lambda name: self.read(name)[rows], self.ids[rows])

    @classmethod
    def of(cls, specification: Specification, runs: "Mapping[Any, xr.DataArray]") -> "Ensemble":
        """From a dataset with the inputs and variables along one dimension of runs."""
        names = list(specification.varied)
        columns = [column(runs, name) for name in names]
        for name, values in zip(names, columns, strict=True):
            if values.ndim != 1 or values.dims != columns[0].dims:
                raise UserError(f"The input {name!r} has dimensions {values.dims}. Give one number for each run.")
        along = columns[0].dims[0]
        arrays, grids = {}, {}
        for name, variable in specification.variables.items():
            array = column(runs, name)
            if along not in array.dims:
                raise UserError(f"{name!r} lacks the dimension {along!r}. Give its value for each run.")
            arrays[name] = array = array.transpose(along, ...)
            coords = {str(dimension): labels_of(array[dimension].to_numpy()) for dimension in array.dims[1:]}
            if variable.aggregate:
                _check(name, variable.aggregate, coords)
                del coords[variable.aggregate.over]
            grids[name] = Grid(variable=name, coords=coords)

        def read(name: str) -> Array:
            # Indexing first stops xarray from caching the whole of a lazily opened field.
            values = numbers(name, arrays[name][:].to_numpy())
            if aggregate := specification.variables[name].aggregate:
                values = _aggregated(values, arrays[name].dims.index(aggregate.over), aggregate)
            return values.reshape(len(values), grids[name].size)

        points = np.column_stack([numbers(name, values) for name, values in zip(names, columns, strict=True)])
        labels = columns[0][along].to_numpy()
        ids = labels.astype(np.int64) if labels.dtype.kind in "iu" else np.arange(len(points))
        return cls(points, grids, read, ids)


def column(table: Any, name: str) -> Any:
    """One entry of a DataFrame, dataset or mapping."""
    if name not in table:
        raise UserError(f"There is no column {name!r}. Add it, or rename one. {suggestion(name, map(str, table))}")
    return table[name]


def numbers(name: str, values: Any) -> Array:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise UserError(f"{name!r} holds something that is not a number ({error}). Mend that value.") from None


def _check(name: str, aggregate: Aggregate, coords: Mapping[str, tuple[Any, ...]]) -> None:
    if aggregate.over not in coords:
        raise UserError(f"{name}: aggregate: no dimension {aggregate.over!r}. {suggestion(aggregate.over, coords)}")
    count = len(coords[aggregate.over])
    if aggregate.weights and (
        len(aggregate.weights) != count or (aggregate.how == "mean" and sum(aggregate.weights) <= 0)
    ):
        raise UserError(f"{name}: aggregate: give {count} weights, one for each {aggregate.over}, with a positive sum.")


def _aggregated(values: Array, axis: int, aggregate: Aggregate) -> Array:
    values = np.moveaxis(values, axis, -1)
    masked = np.isnan(values).all(axis=0)
    weights = np.where(masked, 0.0, aggregate.weights or 1.0)
    total = np.einsum("n...k,...k->n...", np.where(masked, 0.0, values) if masked.any() else values, weights)
    divisor = weights.sum(axis=-1) if aggregate.how == "mean" else 1.0
    return np.asarray(total / np.where(masked.all(axis=-1), np.nan, divisor))
