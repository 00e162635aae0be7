"""From a variable's values to its components and back: transform, then reduce."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ivcore.emulation.blocks import standardised, varies
from ivcore.emulation.choosing import best_transform
from ivcore.emulation.transforms import Transform
from ivcore.plugin.backend import Backend
from ivcore.plugin.reducer import Reducer, Reduction
from ivcore.schema.elements import Element, Grid
from ivcore.schema.space import Array
from ivcore.schema.variables import Variable

Positions = NDArray[np.intp]

_MOST_COMPONENTS = 20
_RUNS_A_COMPONENT = 4
_MOST_MODES = 12


@dataclass(frozen=True)
class Prepared:
    """How one variable is emulated. Components have mean 0 and sd 1 over the runs."""

    grid: Grid
    transform: Transform
    reduction: Reduction
    """Over all elements. Its offset is on the transformed scale, and the rest in units of `spread`."""
    spread: Array
    """(e,) each element's sd over the runs, on the transformed scale; 0 where it is constant or masked."""
    constant: Array
    """(e,) the value, in own units, where `spread` is 0; NaN where masked."""
    modes: Array
    """(r, e) patterns, in units of `spread`, whose squares add up to the variance that the reduction left out."""

    @property
    def size(self) -> int:
        """The number of components."""
        return len(self.reduction.decode)

    @cached_property
    def components(self) -> list[Element]:
        """The components' names, in order of selection. One that mixes elements is `variable[pc1]`."""
        elements = self.reduction.elements
        mixtures = np.cumsum(elements < 0)
        labels = [self.grid.at(at) if at >= 0 else f"pc{k}" for at, k in zip(elements, mixtures, strict=True)]
        return [Element(variable=self.grid.variable, at=label) for label in labels]

    @property
    def explained(self) -> float:
        """The mean, over the elements that vary, of the share of held-out variance that the components give."""
        moving = self.spread > 0
        return 1 - float(np.mean(self.reduction.left_out[moving])) if moving.any() else 1.0

    def encode(self, values: Array) -> Array:
        """(m, q) components of (m, e) values in own units."""
        used = self.reduction.encode.any(axis=1)
        centred = self.transform.forward(values[:, used]) - self.reduction.offset[used]
        return np.asarray(centred / self.spread[used] @ self.reduction.encode[used])


def prepare(
    variable: Variable, grid: Grid, values: Array, inputs: Array, backend: Backend, reducer: Reducer, seed: int
) -> tuple[Prepared, int]:
    """Choose the transform and components from (runs, e) `values`. Also counts the values put on a floor."""
    moving = varies(values)
    kept = [position for position in dict.fromkeys(map(grid.position, variable.keep)) if moving[position]]
    constant = np.where(moving, 0.0, values[0])
    offset, spread, left_out = np.zeros((3, grid.size))
    if not moving.any():
        nothing = Reduction(offset, np.zeros((grid.size, 0)), np.zeros((0, grid.size)), left_out)
        return Prepared(grid, Transform(), nothing, spread, constant, nothing.decode), 0

    values = values if moving.all() else values[:, moving]
    keep = (np.cumsum(moving) - 1)[kept].tolist()
    transform = best_transform(variable.transform, values, keep, inputs, backend, seed)
    floored = transform.moved(values)
    values = transform.forward(values)
    # Solver noise around zero is constant once it lies on the floor.
    if not (still := varies(values)).all():
        moving[moving] = still
        values, keep = values[:, still], (np.cumsum(moving) - 1)[[at for at in kept if moving[at]]].tolist()
    values, offset[moving], spread[moving] = standardised(values)
    most = max(1, min(_MOST_COMPONENTS, len(values) // _RUNS_A_COMPONENT))
    reduced = reducer.reduce(values, keep, most)
    sd = (values @ reduced.encode).std(axis=0)
    encode, decode = np.zeros((grid.size, len(sd))), np.zeros((len(sd), grid.size))
    encode[moving], decode[:, moving], left_out[moving] = (
        reduced.encode / sd,
        reduced.decode * sd[:, None],
        reduced.left_out,
    )
    patterns = _modes(values, reduced, seed)
    modes = np.zeros((len(patterns), grid.size))
    modes[:, moving] = patterns
    return Prepared(grid, transform, Reduction(offset, encode, decode, left_out), spread, constant, modes), floored


def _modes(values: Array, reduction: Reduction, seed: int) -> Array:
    """The leading patterns of what the reduction leaves out, by a randomised range finder, never forming it."""
    if not reduction.left_out.any():
        return np.empty((0, values.shape[1]))
    components = values @ reduction.encode
    patterns = np.random.default_rng(seed).normal(size=(min(_MOST_MODES, *values.shape), values.shape[1]))
    for _ in range(2):
        basis = np.linalg.qr(values @ patterns.T - components @ (reduction.decode @ patterns.T)).Q
        patterns = basis.T @ values - (basis.T @ components) @ reduction.decode
    return np.asarray(patterns * np.sqrt(reduction.left_out / (np.sum(patterns**2, axis=0) + 1e-300)))
