"""Reads one run's results from whatever file its program wrote."""

import re
from collections.abc import Collection, Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ivcore.runs.records import is_record, read_records, wanted_from
from ivcore.runs.tables import MOST_BYTES, json_in, named, numbers_in, reading, table_in
from ivcore.runs.tables.headers import is_among
from ivcore.schema.columns import gather
from ivcore.schema.errors import UserError

_NETCDF_OPENINGS = (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")
_TIME = re.compile(r"(t|time\w*|date\w*|(step|second|minute|hour|day|week|month|year)s?)\b", re.IGNORECASE)


def read_results(path: str | PathLike[str], names: Iterable[str]) -> dict[str, Any]:
    """Those of the variables `names` that one run's file holds: numbers, DataArrays, or arrays if there are no labels.

    The file is a table, JSON, NetCDF, zarr or what `ivcore.record` wrote. A table of one row gives scalars, and
    series from columns such as `flux[10]`. A longer one gives series, labelled by its first column if that is
    a time or keeps rising, or else by a later time that keeps rising. None of `names` serves as labels.
    """
    path, names = Path(path), list(names)
    with reading(path):
        if is_record(path):
            return _from_record(path, names)
        if is_dataset(path):
            with open_dataset(path) as dataset:
                found = loaded(wanted_from({str(name): dataset[name] for name in dataset.variables}, names))
            return {name: values.item() if values.size == 1 else values for name, values in found.items()}
        if path.suffix.lower() == ".json":
            return _from_json(path, names)
        return _from_table(table_in(path, names), names)


def is_dataset(path: Path) -> bool:
    """Whether this is NetCDF or zarr."""
    if path.is_dir():
        return any((path / root).exists() for root in ("zarr.json", ".zgroup"))
    with path.open("rb") as file:
        return file.read(4) in _NETCDF_OPENINGS


def open_dataset(path: Path) -> xr.Dataset:
    """Times stay the numbers that the program wrote, whatever their units say."""
    options: dict[str, Any] = {"engine": "zarr", "consolidated": False} if path.is_dir() else {"engine": "netcdf4"}
    try:
        return xr.open_dataset(path, decode_times=False, decode_timedelta=False, **options)
    except (OSError, ValueError, LookupError) as error:
        raise UserError(f"not readable as NetCDF or zarr ({error}). Write it again.") from None


def loaded(arrays: dict[str, xr.DataArray]) -> dict[str, xr.DataArray]:
    """The arrays in memory, with NaN wherever their program wrote nothing."""
    if sum(8 * array.size for array in arrays.values()) > MOST_BYTES:
        raise UserError(f"the variables hold more than {MOST_BYTES >> 30} GB. Split the file, or aggregate them.")
    for name, array in arrays.items():
        if array.dtype.kind not in "biuf":
            raise UserError(f"{name} holds {array.dtype.name}, not numbers. Name another variable.")
    try:
        return {name: _without_default_fill(array.compute()) for name, array in arrays.items()}
    except (RuntimeError, ValueError) as error:
        raise UserError(f"the file is damaged ({error}). Write it again.") from None


def _without_default_fill(array: xr.DataArray) -> xr.DataArray:
    # NetCDF gives this for values never written, and xarray masks only a fill that the file declares.
    unwritten = array.values == np.float64(9.969209968386869e36)
    return array.where(~unwritten) if unwritten.any() else array


def from_columns(table: pd.DataFrame, name: str) -> xr.DataArray:
    """A variable from its column, or its columns such as `flux[10]`, with the rows along `run`."""
    headers = [header for header in table.columns if is_among(header, (name,))] or list(table.columns)
    grid, columns = gather(name, headers)
    absent = np.full(len(table), np.nan)
    values = np.column_stack([numbers_in(table, headers[k]) if k >= 0 else absent for k in columns.ravel()])
    coords = {dimension: list(labels) for dimension, labels in grid.coords.items()}
    return xr.DataArray(values.reshape(len(table), *grid.shape), dims=("run", *coords), coords=coords)


def held(table: pd.DataFrame, names: Iterable[str]) -> list[str]:
    """Those of `names` that have a column."""
    return [name for name in names if any(is_among(header, (name,)) for header in table.columns)]


def _from_table(table: pd.DataFrame, names: Collection[str]) -> dict[str, Any]:
    found = {name: from_columns(table, name) for name in held(table, names)}
    if len(table) == 1:
        return {name: values[0] if values.ndim > 1 else values.item() for name, values in found.items()}
    if (labels := _labels(table, names)) is None:
        return {name: values.values for name, values in found.items()}
    along = labels.name
    if len(faulty := labels[labels.duplicated() | labels.isna()]):
        raise UserError(f"line {faulty.index[0]}: {along} is empty or repeats. Write one row for each {along}.")
    axis = labels.to_numpy()
    if axis.dtype.kind == "f" and (axis == np.rint(axis)).all() and np.abs(axis).max() < 2**53:
        axis = axis.astype(np.int64)
    return {name: values.rename(run=along).assign_coords({along: axis}) for name, values in found.items()}


def _labels(table: pd.DataFrame, names: Collection[str]) -> pd.Series | None:
    """The column that labels the rows of a series, if any does."""
    first, *later = table.columns
    for header in (first, *filter(_TIME.match, later)):
        labels = table[header]
        if labels.dtype.kind == "O" and pd.to_numeric(labels[:1], errors="coerce").notna().all():
            # Text under numbers is a footer or a message, and must not pass for one more step.
            labels = pd.Series(numbers_in(table, header), table.index, name=header)
        rises = labels.is_monotonic_increasing and labels.is_unique
        if (rises or (header == first and _TIME.match(header))) and not is_among(header, names):
            return labels
    return None


def _from_record(path: Path, names: Collection[str]) -> dict[str, Any]:
    records, cut = read_records(path, names)
    if cut:
        raise UserError("the record was cut short. Check the free space, and run again.")
    if len(records) > 1:
        raise UserError(f"it holds {len(records)} recorded runs. Use ivcore.record once in each run.")
    if records[0].error:
        raise UserError(f"the run failed with {records[0].error}")
    return records[0].variables


def _from_json(path: Path, names: Collection[str]) -> dict[str, Any]:
    if isinstance(content := json_in(path), list):
        return _from_table(table_in(path, names), names)
    if not isinstance(content, dict):
        raise UserError('it should hold names with their values, as in {"peak": 3.2}. Mend what writes it.')
    found = {}
    for name, value in wanted_from(content, names).items():
        try:
            found[name] = np.array(value, dtype=float)[()]
        except (TypeError, ValueError, OverflowError):
            raise UserError(f"{name} is not a number or a regular array of them. Mend what writes it.") from None
    elements = {key: [value] for key, value in content.items() if key not in names and key.endswith("]")}
    return (_from_table(named(pd.DataFrame(elements), names), names) if elements else {}) | found
