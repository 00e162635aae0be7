"""Turns what a simulator returned into labelled arrays, or into the reason why a run failed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from ivcore.runs.design import Ids
from ivcore.schema.columns import labels_of
from ivcore.schema.elements import Grid
from ivcore.schema.errors import listing
from ivcore.schema.space import Array
from ivcore.schema.variables import Label, Steps, Variable

Coords = dict[str, tuple[Label, ...]]
"""The dimensions of one run's variable, in order, with their labels."""


class BadResult(Exception):
    """The simulator returned something that cannot be stored. The message says what."""


@dataclass(frozen=True)
class Failure:
    id: int
    reason: str
    count = 1


@dataclass(frozen=True)
class Results:
    """Runs that gave every variable, in one layout."""

    ids: Ids
    values: dict[str, Array]
    """Each with a leading axis over the runs."""
    coords: dict[str, Coords]

    @property
    def count(self) -> int:
        return len(self.ids)

    @property
    def nbytes(self) -> int:
        return sum(values.nbytes for values in self.values.values())


Outcome = Results | Failure


def collect(returned: object, ids: Ids, variables: Mapping[str, Variable], *, is_batch: bool) -> Results:
    """Copy the variables out of what `run` or `run_batch` returned."""
    if not isinstance(returned, Mapping):
        raise BadResult(f"the simulator returned {type(returned).__name__}, not a mapping from names to values")
    values, coords = {}, {}
    for name, variable in variables.items():
        if name not in returned:
            raise BadResult(f"{name} is missing; the simulator returned: {listing(returned) or 'nothing'}")
        given = returned[name]
        own = None
        if hasattr(given, "dims"):
            given, own = _unlabel(given, variable, is_batch)
        values[name] = _numbers(name, given) if is_batch else _numbers(name, given)[None]
        if values[name].shape[:1] != (len(ids),):
            raise BadResult(f"{name} has shape {values[name].shape}; its first axis should count the runs")
        coords[name] = _coords(name, variable, values[name].shape[1:], own)
    return Results(ids, values, coords)


def merged(runs: Sequence[Results]) -> Iterator[Results]:
    """Join neighbours of one layout, which then travel and are stored as one."""
    for _, group in groupby(runs, key=lambda results: [list(coords.items()) for coords in results.coords.values()]):
        first, *others = alike = list(group)
        if not others:
            yield first
            continue
        values = {name: np.concatenate([one.values[name] for one in alike]) for name in first.values}
        yield Results(np.concatenate([one.ids for one in alike]), values, first.coords)


def element_at(name: str, coords: Coords, position: int) -> str:
    return f"{name}[{Grid(variable=name, coords=coords).at(position)}]" if coords else name


def without_non_finite(results: Results) -> Iterator[Outcome]:
    """A failure for each run with an infinity or a variable that is all NaN, and then the other runs.

    Only the store can tell whether any other NaN is a fault or a mask.
    """
    faults: dict[int, str] = {}
    for name, values in results.values.items():
        finite = np.isfinite(values).reshape(len(values), -1)
        if finite.all():
            continue
        bad = np.isinf(values).reshape(finite.shape) | ~finite.any(axis=1, keepdims=True)
        for row in np.flatnonzero(bad.any(axis=1)).tolist():
            first = int(bad[row].argmax())
            element = element_at(name, results.coords[name], first)
            faults.setdefault(row, f"{element} is {'NaN' if np.isnan(values[row].flat[first]) else 'infinite'}")
    if not faults:
        yield results
        return
    yield from (Failure(int(results.ids[row]), reason) for row, reason in faults.items())
    if len(faults) < len(results.ids):
        good = {name: np.delete(values, list(faults), axis=0) for name, values in results.values.items()}
        yield Results(np.delete(results.ids, list(faults)), good, results.coords)


def declared_coords(name: str, variable: Variable, shape: tuple[int, ...]) -> Coords:
    """The labels that the variable's `coords` give to a run of this shape."""
    coords = {
        dimension: _stepped(labels, size) if isinstance(labels, Steps) else labels
        for (dimension, labels), size in zip(variable.coords.items(), shape, strict=False)
    }
    if len(variable.coords) != len(shape) or tuple(map(len, coords.values())) != shape:
        sizes = [f"{key}: {'any' if isinstance(to, Steps) else len(to)}" for key, to in variable.coords.items()]
        raise BadResult(f"{name} has shape {shape}, but its coords say ({', '.join(sizes)})")
    return coords


def difference(name: str, coords: Coords, earlier: Coords) -> str:
    """How a variable's layout differs from that of earlier runs; empty if it does not."""
    if list(coords.items()) == list(earlier.items()):
        return ""
    if _layout(coords) != _layout(earlier):
        return f"{name} is {_layout(coords)}, but in earlier runs it is {_layout(earlier)}"
    dimension = next(dimension for dimension in coords if coords[dimension] != earlier[dimension])
    return f"the {dimension} labels of {name} differ from those of earlier runs"


def _layout(coords: Coords) -> str:
    return f"({', '.join(f'{key}: {len(labels)}' for key, labels in coords.items())})" if coords else "a scalar"


def _stepped(steps: Steps, size: int) -> tuple[Label, ...]:
    return tuple((steps.start + steps.step * np.arange(size)).tolist())


def _numbers(name: str, given: Any) -> Array:
    """Always a copy, since a simulator may reuse its arrays."""
    try:
        array = np.asanyarray(given)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"it holds {array.dtype.name}")
        numbers = np.array(array, dtype=float)
    except (TypeError, ValueError, OverflowError) as error:
        raise BadResult(f"{name} is not a real number or a regular array of them ({error})") from None
    if isinstance(array, np.ma.MaskedArray):
        numbers[np.ma.getmaskarray(array)] = np.nan
    return numbers


def _unlabel(given: Any, variable: Variable, is_batch: bool) -> tuple[Any, dict[str, tuple[Label, ...] | None]]:
    """The values of a DataArray, in the declared order of dimensions, and the labels that it has."""
    first = int(is_batch)
    if set(variable.coords) == set(given.dims[first:]):
        given = given.transpose(..., *variable.coords)
    own = {str(key): labels_of(given[key].values) if key in given.coords else None for key in given.dims[first:]}
    return given.values, own


def _coords(
    name: str, variable: Variable, shape: tuple[int, ...], own: Mapping[str, tuple[Label, ...] | None] | None
) -> Coords:
    if not (shape or variable.coords):
        return {}
    if 0 in shape:
        raise BadResult(f"{name} is empty")
    if variable.coords:
        coords = declared_coords(name, variable, shape)
        for dimension, labels in (own or {}).items():
            if dimension not in coords or labels not in (None, coords[dimension]):
                raise BadResult(f"the {dimension} labels of {name} are not those that its coords declare")
    else:
        own = own or dict.fromkeys(f"{name}_index{axis + 1 if len(shape) > 1 else ''}" for axis in range(len(shape)))
        coords = {key: labels or tuple(range(size)) for (key, labels), size in zip(own.items(), shape, strict=True)}
    for dimension, labels in coords.items():
        if len(set(labels)) < len(labels):
            raise BadResult(f"the {dimension} labels of {name} repeat")
    return coords
