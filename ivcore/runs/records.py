"""Reads the files that `ivcore.record` writes: a line of JSON for each run."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ivcore.runs.recorder import OPENING, VERSION
from ivcore.runs.tables.headers import matched
from ivcore.schema.errors import UserError, check_version


@dataclass(frozen=True)
class Record:
    line: int
    token: str
    run: float | None
    inputs: dict[str, float]
    variables: dict[str, Any]
    """Numbers, plain arrays and DataArrays."""
    error: str


def is_record(path: Path) -> bool:
    """Told by its content, since the user chooses its name."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(OPENING) + 2).lstrip().startswith(OPENING.lstrip())


def read_records(path: Path, names: Collection[str]) -> tuple[list[Record], list[int]]:
    """The runs, with those of `names` that they have, and the numbers of any lines that were cut short."""
    records, cut = [], []
    with path.open("rb") as file:
        for line, text in enumerate(file, start=1):
            if not text.strip():
                continue
            try:
                entry = json.loads(text)
            except ValueError:
                cut.append(line)
                continue
            try:
                records.append(_record(line, entry, names))
            except (LookupError, TypeError, AttributeError):
                raise UserError(f"line {line} is not a recorded run. Remove it.") from None
    return records, cut


def wanted_from(entries: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    """The entries that `names` ask for, under those spellings."""
    spelt = zip(matched(list(entries), names), entries.values(), strict=True)
    return {name: value for name, value in spelt if name in names}


def _record(line: int, entry: dict[str, Any], names: Collection[str]) -> Record:
    check_version(f"line {line}", entry["version"], VERSION)
    error, variables = entry.get("error", ""), {}
    for name, stored in wanted_from(entry["variables"], names).items():
        try:
            variables[name] = _array(name, **stored)
        except ValueError:
            error = f"the values added to {name} differ in shape"
    return Record(line, entry["token"], entry["run"], wanted_from(entry["inputs"], names), variables, error)


def _array(name: str, dimensions: list[str], labels: list[list[Any]], values: list[Any]) -> Any:
    """Labels in ascending order; NaN where nothing was added."""
    given = np.array(values, dtype=float)
    if not dimensions:
        return given[0]
    axes = [np.unique(along, return_inverse=True) for along in labels]
    array = np.full((*(len(distinct) for distinct, _ in axes), *given.shape[1:]), np.nan)
    array[tuple(places for _, places in axes)] = given
    inner = [f"{name}_index{axis if given.ndim > 2 else ''}" for axis in range(1, given.ndim)]
    coords = {dimension: distinct for dimension, (distinct, _) in zip(dimensions, axes, strict=True)}
    return xr.DataArray(array, dims=[*dimensions, *inner], coords=coords)
