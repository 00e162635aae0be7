"""A region seen along one or two inputs at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ivcore.analysis.matching.region import Region
from ivcore.schema.errors import UserError, suggestion
from ivcore.schema.space import Array

if TYPE_CHECKING:
    import pandas as pd

CELLS = 14
_USUAL_INPUTS, _MOST_INPUTS = 4, 8
_FIRST_POINTS, _SEARCHES = 1000, 8
_COARSE = 5
# On the very edge of the cube, an integer input would round to a value outside its range.
_INSIDE = 1e-6


@dataclass(frozen=True)
class Projection:
    """For k inputs, (k, k, cells, cells) arrays: `[i, j, a, b]` has input i in cell a and input j in cell b."""

    inputs: tuple[str, ...]
    edges: Array
    """(k, cells + 1) in own units. They span the input's range, or the part of it around a narrow region."""
    is_log: NDArray[np.bool_]
    least: Array
    """The least implausibility found over the other inputs."""
    depth: Array
    """The optical depth: the share of the other inputs' space that is left."""
    cutoff: float

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each cell of each pair. `x` and `y` are the cell's lower edges."""
        import pandas as pd

        i, j, a, b = np.indices(self.depth.shape).reshape(4, -1)
        names = np.array(self.inputs)
        cells = {"x_input": names[i], "y_input": names[j], "x": self.edges[i, a], "y": self.edges[j, b]}
        table = pd.DataFrame({**cells, "least": self.least.ravel(), "depth": self.depth.ravel()})
        return table[i < j].reset_index(drop=True)


def ranked_inputs(region: Region) -> list[str]:
    """First those along which, alone or in pairs, the region is least even. If it is empty, its near misses serve."""
    points, names = region.estimate.points, region.space.names
    if region.is_empty:
        points = np.random.default_rng(0).random((4 * _FIRST_POINTS, len(names)))
        points = points[np.argsort(region.implausibility_unit(points))[: len(points) // 10]]
    cells, unevenness = np.minimum(points * _COARSE, _COARSE - 1).astype(int), np.zeros(len(names))
    for i, j in combinations(range(len(names)), 2):
        shares = np.unique(cells[:, i] * _COARSE + cells[:, j], return_counts=True)[1] / len(cells)
        unevenness[[i, j]] += shares @ np.log(shares)
    return [names[k] for k in np.argsort(-unevenness, kind="stable")]


def project(region: Region, inputs: Sequence[str] | None = None) -> Projection:
    """Onto each pair of `inputs`: by default the four that shape the region most."""
    space = region.space
    if not region.waves:
        raise UserError("No wave has been made, so nothing is ruled out. Make one with `ivcore match`.")
    names = tuple(ranked_inputs(region)[:_USUAL_INPUTS] if inputs is None else dict.fromkeys(inputs))
    for name in set(names) - set(space.names):
        raise UserError(f"There is no varied input {name!r}. {suggestion(name, space.names)}")
    if not 1 <= len(names) <= _MOST_INPUTS:
        raise UserError(f"Cannot draw the pairs of {len(names)} inputs. Name 1 to {_MOST_INPUTS}.")
    columns, points = [space.names.index(name) for name in names], region.estimate.points
    low, high = np.zeros(len(columns)), np.ones(len(columns))
    if len(points) > 1:
        first, last = points[:, columns].min(axis=0), points[:, columns].max(axis=0)
        margin = np.where(space.is_integer[columns], 1, (last - first) / 2 + 1e-9)
        low, high = np.maximum(first - margin, 0), np.minimum(last + margin, 1)
    grid = _Cells(columns, low, high - low)
    depth, cells = np.zeros((len(names), len(names), CELLS, CELLS)), grid.of(points)
    for i, j in np.ndindex(depth.shape[:2]):
        area = grid.width[i] / CELLS * (1 if i == j else grid.width[j] / CELLS)
        np.add.at(depth[i, j], (cells[:, i], cells[:, j]), region.volume / max(len(points), 1) / area)
    is_log, margin = space.is_log[columns], 0.5 * space.is_integer[columns]
    starts, ends = space.low[columns] - margin, space.high[columns] + margin
    edges = [
        start * (end / start) ** unit if log else start + (end - start) * unit
        for start, end, log, unit in zip(starts, ends, is_log, np.linspace(low, high, CELLS + 1).T, strict=True)
    ]
    least = _least(region, grid)
    return Projection(names, np.array(edges), is_log, least, np.minimum(depth, 1), region.waves[-1].cutoff)


@dataclass(frozen=True)
class _Cells:
    """A grid over a window on some `columns` of the unit cube."""

    columns: list[int]
    low: Array
    width: Array

    def of(self, points: Array) -> NDArray[np.intp]:
        """(m, k), below 0 or from `CELLS` up outside the window."""
        return np.floor((points[:, self.columns] - self.low) / self.width * (CELLS - 1e-9)).astype(np.intp)

    def put(self, points: Array, place: int, cells: NDArray[np.intp]) -> None:
        """Move the points along one input, just far enough to lie in these cells."""
        low, high = self.low[place] + self.width[place] * np.add.outer([_INSIDE, 1 - _INSIDE], cells) / CELLS
        points[:, self.columns[place]] = np.clip(points[:, self.columns[place]], low, high)


def _least(region: Region, grid: _Cells) -> Array:
    """Each cell tries, again and again, its own or a neighbour's best point, shaken. Any point counts in every pair."""
    rng, count, dimensions = np.random.default_rng(0), len(grid.columns), len(region.space.names)
    pairs = list(combinations_with_replacement(range(count), 2))
    least = np.full((count, count, CELLS, CELLS), np.inf)
    best = rng.random((*least.shape, dimensions))

    def consider(points: Array) -> None:
        scores, cells = region.implausibility_unit(points), grid.of(points)
        order = np.argsort(scores)
        for i, j in pairs:
            rows = order[((cells[order][:, [i, j]] >= 0) & (cells[order][:, [i, j]] < CELLS)).all(axis=1)]
            rows = rows[np.unique(cells[rows, i] * CELLS + cells[rows, j], return_index=True)[1]]
            rows = rows[scores[rows] < least[i, j, cells[rows, i], cells[rows, j]]]
            place = i, j, cells[rows, i], cells[rows, j]
            least[place], best[place] = scores[rows], points[rows]

    estimate = region.estimate
    known = estimate.points[: 2 * _FIRST_POINTS] if estimate.nearest is None else estimate.nearest[None]
    consider(known)
    for search in range(_SEARCHES):
        tried = []
        for i, j in pairs:
            a, b = np.nonzero((least[i, j] > 0) & (np.eye(CELLS, dtype=bool) | (i != j)))
            steps = rng.integers(-1, 2, (2, len(a))) * (search % 2)
            near = np.clip([a + steps[0], b + steps[int(i != j)]], 0, CELLS - 1)
            points = best[i, j, near[0], near[1]] if search else known[rng.integers(len(known), size=len(a))]
            if search:
                sizes = 0.4 * np.exp(-3 * rng.random((len(a), 1)))
                points = np.clip(points + sizes * rng.normal(size=points.shape), _INSIDE, 1 - _INSIDE)
            grid.put(points, i, a)
            grid.put(points, j, b)
            tried.append(points)
        consider(np.vstack(tried))
    return np.asarray(np.minimum(least, least.transpose(1, 0, 3, 2)))
