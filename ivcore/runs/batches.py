"""Runs made elsewhere, read from files or from memory into one form."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ivcore.runs.design import MOST_RUNS
from ivcore.runs.files import from_columns, held, is_dataset, loaded, open_dataset
from ivcore.runs.records import Record, is_record, read_records, wanted_from
from ivcore.runs.results import BadResult, Coords, Results, collect, difference, element_at
from ivcore.runs.tables import named, numbers_in, reading, refuse_summaries, table_in
from ivcore.schema.errors import UserError, suggestion
from ivcore.schema.space import Array
from ivcore.schema.variables import Variable

Source = str | PathLike[str] | pd.DataFrame | xr.Dataset


@dataclass(frozen=True)
class Batch:
    """Rows that are each a run of their own, even if two are identical."""

    source: str
    places: pd.Index
    """Where each row stands in the source, for messages."""
    numbers: Array
    """What the `run` column says; NaN where it has no number."""
    inputs: dict[str, Array]
    """Those that the source has."""
    results: Results
    """Its ids count the rows. It lacks variables only if every row has a reason."""
    offered: Sequence[str] = ()
    """Every name in the source, for messages."""
    reasons: dict[int, str] = field(default_factory=dict)
    """Why rows failed, where the source says."""
    is_dataset: bool = False

    def __len__(self) -> int:
        return len(self.places)

    def place(self, row: int) -> str:
        return f"{self.source} {self.places.name or 'row'} {self.places[row]}" if self.source else self.places[row]

    def failures(self, masks: Mapping[str, NDArray[np.bool_]]) -> dict[int, str]:
        """Why rows failed. Only the elements in a variable's mask, such as the sea in a map of land, may be empty."""
        reasons = dict(self.reasons)
        for name in (name for name in self.results.values if name in masks):
            flat = self.results.values[name].reshape(len(self), -1)
            bad = np.isinf(flat) | (np.isnan(flat) & ~masks[name])
            for row in np.flatnonzero(bad.any(axis=1)).tolist():
                fault = "empty" if np.isnan(flat[row, first := int(bad[row].argmax())]) else "infinite"
                reasons.setdefault(row, f"{element_at(name, self.results.coords[name], first)} is {fault}")
        return reasons


class Reader:
    """Reads sources, and lays each variable out as the runs before it did."""

    def __init__(self, inputs: Iterable[str], variables: Mapping[str, Variable], layouts: Mapping[str, Coords]) -> None:
        self._inputs, self._variables, self._layouts = list(inputs), variables, dict(layouts)
        self._names = ["run", *self._inputs, *variables]
        self.notes: list[str] = []

    def read(self, sources: Iterable[Source]) -> list[Batch]:
        batches = []
        records: dict[str, tuple[str, Record]] = {}
        for source in sources:
            if isinstance(source, xr.Dataset):
                batches.append(self._from_dataset(source, "Dataset"))
            elif isinstance(source, pd.DataFrame):
                table = named(source, self._names)
                if str(table.index.name).casefold() == "run" and "run" not in table:
                    table = table.assign(run=table.index)
                batches.append(self._from_table(table, "DataFrame"))
            else:
                with reading(path := Path(source)):
                    if is_record(path):
                        found, cut = read_records(path, self._names)
                        records |= {one.token: (f"{path} line {one.line}", one) for one in found}
                        self.notes += [f"{path} line {line} was cut short, and is left out." for line in cut]
                    elif is_dataset(path):
                        with open_dataset(path) as dataset:
                            batches.append(self._from_dataset(dataset, str(path)))
                    elif path.is_dir():
                        raise UserError("this is a folder, and not a zarr store. Name the files in it.")
                    elif not path.stat().st_size:
                        self.notes.append(f"{path} is empty: its run may still be going, or was killed.")
                    else:
                        batches.append(self._from_table(table_in(path, self._names), str(path)))
        if records:
            batches.append(self._from_records(list(records.values())))
        if not batches:
            raise UserError(f"There are no runs to import. {' '.join(self.notes[:1]) or 'Name a file.'}")
        return batches

    def _from_table(self, table: pd.DataFrame, source: str) -> Batch:
        _check_count(len(table))
        refuse_summaries(table)
        present = held(table, self._variables)
        for name in (name for name in self._variables if name not in present):
            raise absent(name, table.columns)
        arrays = {name: from_columns(table, name) for name in self._variables}
        inputs = {name: numbers_in(table, name) for name in self._inputs if name in table}
        numbers = _run_numbers(table.get("run"), len(table))
        return Batch(source, table.index, numbers, inputs, self._whole(arrays, len(table)), list(table.columns))

    def _from_dataset(self, dataset: xr.Dataset, source: str) -> Batch:
        # A study's own store keeps the user's names in an attribute, and has rows for runs not yet made.
        is_store = dataset.attrs.get("format") == "ivcore-runs"
        if is_store:
            dataset = dataset.isel(run=np.flatnonzero(dataset["status"].values))
            arrays = {dataset[key].attrs.get("long_name"): dataset[key] for key in dataset.data_vars}
        else:
            arrays = {str(key): dataset[key] for key in dataset.variables}
        found = wanted_from({key: array for key, array in arrays.items() if key}, self._names[1:])
        for name in (name for name in self._variables if name not in found):
            raise absent(name, filter(None, arrays))
        along = list(dict.fromkeys(key for name in self._inputs if name in found for key in found[name].dims))
        along = along or [key for key in dataset.dims if key == "run"]
        if not along:
            raise UserError("no input varies along a dimension, and none is called run. Name the runs' dimension so.")
        sizes = {key: dataset.sizes[key] for key in along}
        _check_count(count := int(np.prod(list(sizes.values()))))
        for name in (name for name in self._variables if not set(along) <= set(found[name].dims)):
            raise UserError(f"{name} does not vary along {', '.join(map(str, along))}. Give it a value for each run.")
        columns = {name: _along_runs(array, sizes) for name, array in loaded(found).items()}
        inputs = {name: columns[name].values.astype(float) for name in self._inputs if name in columns}
        has_numbers = "run" in dataset.variables and list(dataset["run"].dims) == along and not is_store
        numbers = _run_numbers(dataset["run"].values.ravel() if has_numbers else None, count)
        places, results = pd.RangeIndex(count, name="position"), self._whole(columns, count)
        return Batch(source, places, numbers, inputs, results, list(filter(None, arrays)), is_dataset=True)

    def _whole(self, arrays: Mapping[str, xr.DataArray], count: int) -> Results:
        """The variables of a source whose runs share one layout."""
        try:
            results = self._collected(arrays, count)
        except BadResult as error:
            raise UserError(f"{error}. Give the same elements for every run.") from None
        self._layouts |= results.coords
        return results

    def _collected(self, arrays: Mapping[str, Any], count: int) -> Results:
        arrays = {name: self._aligned(name, array) for name, array in arrays.items() if name in self._variables}
        results = collect(arrays, np.arange(count), self._variables, is_batch=True)
        for name, coords in results.coords.items():
            if fault := difference(name, coords, self._layouts.get(name, coords)):
                raise BadResult(fault)
        return results

    def _aligned(self, name: str, array: Any) -> Any:
        """Dimensions named, and labels ordered, as the study has them, wherever they are plainly the same."""
        layout: Mapping[str, Any] = self._layouts.get(name) or self._variables[name].coords
        if not isinstance(array, xr.DataArray) or array.ndim != len(layout) + 1:
            return array
        pairs = zip(map(str, array.dims[1:]), layout, strict=True)
        unnamed = (f"{name}_at", f"{name}_index")
        array = array.rename({a: b for a, b in pairs if a != b and (a.startswith(unnamed) or b.startswith(unnamed))})
        if set(array.dims[1:]) != set(layout):
            return array
        for dimension, labels in layout.items():
            own = array[dimension].values.tolist() if dimension in array.coords else []
            if isinstance(labels, tuple) and own != list(labels) and Counter(own) == Counter(labels):
                array = array.sel({dimension: list(labels)})
        return array.transpose(..., *layout)

    def _from_records(self, placed: Sequence[tuple[str, Record]]) -> Batch:
        """One batch from all files, since each record's token shows that it is a run of its own."""
        _check_count(count := len(placed))
        reasons, rows = {}, {}
        for row, (_, record) in enumerate(placed):
            try:
                if record.error:
                    raise BadResult(record.error)
                rows[row] = self._collected({name: _as_row(value) for name, value in record.variables.items()}, 1)
            except BadResult as error:
                reasons[row] = str(error)
        # The first runs may be the odd ones, so a new layout is the commonest; of equals, the longest.
        layouts = {}
        for name in self._variables if rows else ():
            counts = Counter(tuple(one.coords[name].items()) for one in rows.values())
            layouts[name] = dict(max(counts, key=lambda key: (counts[key], sum(len(to) for _, to in key))))
        values = {name: np.full((count, *map(len, coords.values())), np.nan) for name, coords in layouts.items()}
        for row, one in rows.items():
            for name, coords in layouts.items():
                if fault := difference(name, one.coords[name], coords):
                    reasons[row] = fault
                else:
                    values[name][row] = one.values[name][0]
        inputs = {}
        for name in (name for name in self._inputs if any(name in record.inputs for _, record in placed)):
            for place, _ in (pair for pair in placed if isinstance(pair[1].inputs.get(name), list)):
                raise UserError(f"{place}: the input {name} is an array. Record one number for it.")
            inputs[name] = np.array([record.inputs.get(name) for _, record in placed], dtype=float)
        numbers = np.array([record.run for _, record in placed], dtype=float)
        results = Results(np.arange(count), values, layouts)
        return Batch(
            "", pd.Index([place for place, _ in placed]), numbers, inputs, results, [*inputs, *values], reasons
        )


def _along_runs(array: xr.DataArray, sizes: Mapping[Any, int]) -> xr.DataArray:
    """The runs on one first axis, although a grid of inputs spreads them over several."""
    own = [key for key in array.dims if key not in sizes]
    spread = array.variable + xr.Variable(tuple(sizes), np.zeros(tuple(sizes.values())))
    values = spread.transpose(*sizes, *own).values
    coords = {key: array[key].values for key in own if key in array.coords}
    return xr.DataArray(values.reshape(-1, *values.shape[len(sizes) :]), dims=("run", *own), coords=coords)


def _as_row(value: Any) -> Any:
    return value.expand_dims("run") if isinstance(value, xr.DataArray) else value[None]


def _run_numbers(column: Any, count: int) -> Array:
    if column is None:
        return np.full(count, np.nan)
    return np.asarray(pd.to_numeric(pd.Series(column), errors="coerce").to_numpy(dtype=float, na_value=np.nan))


def absent(name: str, headers: Iterable[str]) -> UserError:
    stems = dict.fromkeys(header.partition("[")[0] for header in headers)
    return UserError(f"there is no column {name!r}. Add it, or rename one. {suggestion(name, stems)}")


def _check_count(count: int) -> None:
    if not 1 <= count <= MOST_RUNS:
        raise UserError(f"there are {count:,} runs. Give from 1 to {MOST_RUNS:,}.")
