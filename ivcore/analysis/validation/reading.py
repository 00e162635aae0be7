"""Runs to test on, from wherever an import would take them."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from ivcore.emulation.emulator import Emulator
from ivcore.emulation.ensemble import Ensemble
from ivcore.runs.batches import Reader, Source, absent
from ivcore.runs.files import held, is_dataset, open_dataset
from ivcore.runs.records import is_record
from ivcore.runs.tables import named, reading, table_in
from ivcore.schema.errors import UserError, blamed_on
from ivcore.schema.specification import Specification


def read_runs(emulator: Emulator, source: Source) -> Ensemble:
    """With every output, and those of the intermediates that the source has."""
    whole = emulator.specification
    offered = _offered(whole, source)
    intermediates = {name: entry for name, entry in whole.intermediates.items() if name in offered}
    specification = whole.model_copy(update={"intermediates": intermediates})
    is_file = not isinstance(source, xr.Dataset | pd.DataFrame)
    arrays = source if isinstance(source, xr.Dataset) else _arrays(emulator, specification, source)
    with blamed_on(source) if is_file else nullcontext():
        runs = Ensemble.of(specification, arrays)
        grids = {name: grid for name, grid in runs.grids.items() if name in emulator.variables}
        for name, grid in grids.items():
            if grid != emulator.variables[name].grid:
                raise UserError(f"{name}: these runs have other elements than the emulator. Give it the same labels.")
    return replace(runs, grids=grids)


def _offered(specification: Specification, source: Source) -> set[str]:
    names = [*specification.inputs, *specification.variables]
    if isinstance(source, xr.Dataset):
        return set(map(str, source.variables))
    if isinstance(source, pd.DataFrame):
        return set(held(named(source, names), specification.variables))
    with reading(path := Path(source)):
        if is_dataset(path):
            with open_dataset(path) as dataset:
                return {*map(str, dataset.variables), *(str(each.attrs.get("long_name")) for each in dataset.values())}
        if is_record(path) or path.is_dir():
            return set(names)
        return set(held(table_in(path, names), specification.variables))


def _arrays(emulator: Emulator, specification: Specification, source: Source) -> dict[str, xr.DataArray]:
    # An aggregated variable has a dimension more than the emulator knows of.
    layouts = {
        name: prepared.grid.coords
        for name, prepared in emulator.variables.items()
        if not emulator.specification.variables[name].aggregate
    }
    (batch,) = Reader(specification.inputs, specification.variables, layouts).read([source])
    with blamed_on(batch.source or source):
        for name in (name for name in specification.varied if name not in batch.inputs):
            raise absent(name, batch.offered)
        for name, value in specification.fixed.items():
            if not np.allclose(batch.inputs.get(name, value), value, 1e-3, 0):
                raise UserError(f"the emulator has {name} fixed at {value:g}. Leave out runs with other values.")
    arrays = {name: xr.DataArray(values, dims="run") for name, values in batch.inputs.items()}
    for name, values in batch.results.values.items():
        coords = {dimension: list(labels) for dimension, labels in batch.results.coords[name].items()}
        arrays[name] = xr.DataArray(values, dims=("run", *coords), coords=coords)
    return arrays
