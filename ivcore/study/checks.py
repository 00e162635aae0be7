"""Finds, before runs are spent, the mistakes in `study.toml` that only the fit would meet."""

from collections.abc import Mapping, Sequence

from ivcore.plugin.backend import Backend
from ivcore.plugin.discovery import create
from ivcore.plugin.reducer import Reducer
from ivcore.runs.names import distinct_dimensions
from ivcore.runs.results import Coords
from ivcore.schema.elements import Element, Grid
from ivcore.schema.errors import UserError, blamed_on, suggestion
from ivcore.schema.specification import Specification
from ivcore.schema.study_file import StudyFile
from ivcore.schema.variables import Variable


def check_names(specification: Specification) -> None:
    if "run" in specification.inputs or "run" in specification.variables:
        raise UserError("'run' names the dimension of runs. Give the input or variable another name.")


def check_fit_settings(specification: Specification) -> None:
    # The default plugins need no check, and a backend can be slow to import.
    if specification.backend != StudyFile().backend:
        create(Backend, specification.backend, "backend")
    declared = {
        name: {dimension: labels for dimension, labels in variable.coords.items() if isinstance(labels, tuple)}
        for name, variable in specification.variables.items()
    }
    for name, variable in specification.variables.items():
        key = specification.key_of(name)
        if variable.backend:
            create(Backend, variable.backend, f"{key}.backend")
        if variable.reduce != Variable().reduce:
            create(Reducer, variable.reduce, f"{key}.reduce")
    variables = specification.variables
    known = {name: coords for name, coords in declared.items() if 0 < len(coords) == len(variables[name].coords)}
    check_layouts(specification, known)


def check_layouts(specification: Specification, layouts: Mapping[str, Coords], believed: Sequence[str] = ()) -> None:
    """Check `keep`, `aggregate` and the `believed` elements, for the variables whose labels are known."""
    elements = [Element.from_text(text, specification.variables) for text in believed]
    taken = ["run", *specification.inputs, *specification.variables]
    for name, coords in distinct_dimensions(layouts, taken).items():
        grid = _checked_grid(name, specification.key_of(name), specification.variables[name], coords)
        with blamed_on("beliefs"):
            for element in elements:
                if element.variable == name and element.at:
                    grid.position(element.at)


def _checked_grid(name: str, key: str, variable: Variable, coords: Coords) -> Grid:
    over = variable.aggregate.over if variable.aggregate else None
    if over is not None and over not in coords:
        raise UserError(f"{key}.aggregate.over: no dimension {over!r}. {suggestion(over, coords)}")
    grid = Grid(variable=name, coords={dimension: coords[dimension] for dimension in coords if dimension != over})
    with blamed_on(f"{key}.keep"):
        for label in variable.keep:
            grid.position(label)
    return grid
