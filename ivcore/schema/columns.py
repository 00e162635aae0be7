"""Labels from users' data: coordinates, and a table's columns, where `flux[10]` and `flux[20]` form a series."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ivcore.schema.elements import Element, Grid, label_text
from ivcore.schema.errors import UserError, suggestion
from ivcore.schema.variables import Label


def labels_of(values: NDArray[Any]) -> tuple[Label, ...]:
    """The labels in a coordinate's array."""
    if values.dtype.kind == "M":
        values = np.datetime_as_string(values, unit="auto")
    if values.dtype == np.float32:
        # Through text, 0.1 stays 0.1 and does not become 0.10000000149.
        values = values.astype(str).astype(float)
    return tuple((values if values.dtype.kind in "iuf" else values.astype(str)).tolist())


def _label(text: str) -> Label:
    text = label_text(text)
    try:
        number = float(text)
    except ValueError:
        return text
    return int(number) if number.is_integer() else number if np.isfinite(number) else text


def gather(variable: str, headers: Iterable[object]) -> tuple[Grid, NDArray[np.intp]]:
    """The grid of a variable, and the column that holds each of its elements; -1 where none does.

    A dimension that the headers do not name is called after the variable: `flux_at`.
    """
    names = [str(header) for header in headers]
    elements = [Element.from_text(name, [variable]) for name in names]
    found = {index: element.at for index, element in enumerate(elements) if element.variable == variable}
    if not found:
        known = dict.fromkeys(element.variable for element in elements)
        raise UserError(f"There is no column {variable!r}. Add it, or rename one. {suggestion(variable, known)}")
    places: dict[int, dict[str, Label]] = {}
    for index, at in found.items():
        parts = [part.rpartition("=") for part in at.split(",")] if at else []
        places[index] = {
            named.strip() or f"{variable}_at{axis + 1 if len(parts) > 1 else ''}": _label(label)
            for axis, (named, _, label) in enumerate(parts)
        }
    first = next(iter(places))
    for index, place in places.items():
        if place.keys() != places[first].keys():
            raise UserError(
                f"The columns {names[first]!r} and {names[index]!r} have other dimensions. Label them alike."
            )
    coords = {}
    for dimension in places[first]:
        labels = list(dict.fromkeys(place[dimension] for place in places.values()))
        coords[dimension] = tuple(labels if any(isinstance(label, str) for label in labels) else sorted(labels))
    grid = Grid(variable=variable, coords=coords)
    order = {dimension: {label: k for k, label in enumerate(labels)} for dimension, labels in coords.items()}
    columns = np.full(grid.shape, -1, dtype=np.intp)
    for index, place in places.items():
        cell = tuple(order[dimension][place[dimension]] for dimension in coords)
        if columns[cell] >= 0:
            raise UserError(
                f"The columns {names[columns[cell]]!r} and {names[index]!r} are the same element. Keep one."
            )
        columns[cell] = index
    return grid, columns
