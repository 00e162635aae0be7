"""Whether one simulator's stage 2 predicts another's outputs from that other's own intermediates."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from ivcore.analysis.validation.scores import FAIR_ERROR, POOR_ERROR
from ivcore.emulation.chaining import matrix_root
from ivcore.emulation.emulator import Emulator
from ivcore.emulation.ensemble import Ensemble
from ivcore.emulation.screening import usable_runs
from ivcore.emulation.second_stage import passed_through
from ivcore.schema.elements import Grid
from ivcore.schema.errors import listing
from ivcore.schema.space import Array

if TYPE_CHECKING:
    import xarray as xr

COLUMNS = ["variable", "stage_2_of", "runs_of", "nrmse", "own_nrmse", "outside", "verdict"]

# Leave-one-out flatters a stage 2 a little, so only an error this many times larger is a difference.
_ALLOWANCE = 3.0
_CLOUD = 0.95
_LEAST_INSIDE = 10


@dataclass(frozen=True)
class Side:
    """One of the two simulators."""

    name: str
    emulator: Emulator
    runs: Ensemble
    """One at each point of the fit: replicates are not independent evidence."""

    @classmethod
    def of(cls, name: str, emulator: Emulator, runs: "Mapping[Any, xr.DataArray]") -> Self:
        given = Ensemble.of(emulator.specification, runs)
        usable, _ = usable_runs(emulator.specification, given.subset(np.isin(given.ids, emulator.record.ids)))
        return cls(name, emulator, usable.subset(np.unique(usable.points, axis=0, return_index=True)[1]))


def shared_positions(a: Side, b: Side) -> tuple[dict[str, tuple[list[int], list[int]]], list[str]]:
    """For each shared variable, where the elements of the same label stand in each; and notes on the others."""
    shared, notes = {}, []
    for side, other in (a, b), (b, a):
        if own := [name for name in side.runs.grids if name not in other.runs.grids]:
            notes.append(f"Variables of {side.name} alone: {listing(own)}.")
    for name in (name for name in a.runs.grids if name in b.runs.grids):
        units = [side.emulator.specification.variables[name].unit for side in (a, b)]
        mine, theirs = a.runs.grids[name], b.runs.grids[name]
        in_a, in_b = _matched(mine, theirs)
        if all(units) and units[0] != units[1]:
            notes.append(f"{name} is not compared, as its units differ: {units[0]} and {units[1]}.")
        elif not in_a:
            notes.append(f"{name} is not compared, as none of its labels is in both.")
        else:
            shared[name] = in_a, in_b
    return shared, notes


def _matched(mine: Grid, theirs: Grid) -> tuple[list[int], list[int]]:
    """The positions in each of the elements that both have. Two series match whatever their axes are called."""
    if list(mine.coords.items()) == list(theirs.coords.items()):
        return list(range(mine.size)), list(range(mine.size))
    where = {theirs.at(position): position for position in range(theirs.size)}
    pairs = {position: where[at] for position in range(mine.size) if (at := mine.at(position)) in where}
    return list(pairs), list(pairs.values())


def transfer(source: Side, target: Side) -> tuple[list[dict[str, Any]], list[str]]:
    """A row of `COLUMNS` for each output that can be tested, and notes on those that cannot."""
    emulator, (shared, _) = source.emulator, shared_positions(source, target)
    if not emulator.chained_outputs:
        return [], [f"{source.name} has no stage 2 to test, as it has no intermediates that vary."]
    processes, through = list(emulator.blocks["stage 1"]), passed_through(emulator.specification)
    encoded = {name: _encoded(name, source, target, shared) for name in (*processes, *emulator.chained_outputs)}
    found = {name: values for name, values in encoded.items() if values is not None}
    theirs = dict(zip(target.emulator.space.names, target.runs.points.T, strict=True))
    lacking = [name for name in encoded if name not in found]
    lacking += [name for name, used in zip(emulator.space.names, through, strict=True) if used and name not in theirs]
    notes = [f"Stage 2 of {source.name} needs what {target.name} lacks: {listing(lacking)}."] * bool(lacking)
    if set(lacking) - set(emulator.chained_outputs):
        return [], notes

    points = np.tile(source.runs.points[0], (len(target.runs), 1))
    for column in np.flatnonzero(through):
        points[:, column] = theirs[emulator.space.names[column]]
    unit, components = emulator.space.to_unit(points), np.hstack([found[name] for name in processes])
    known = np.hstack([emulator.record.inputs[:, through], *(emulator.record.components[name] for name in processes)])
    inside = _in_cloud(np.hstack([unit[:, through], components]), known)

    rows = []
    for name in (name for name in emulator.chained_outputs if name in found):
        errors = emulator.second_stage(name).mean(unit, components) - found[name]
        if name in emulator.known_sd:
            own = _size(emulator.known_sd[name])
        else:
            own = _size(emulator.record.held_out["stage 2"][name].mean - emulator.record.components[name])
        values = name, source.name, target.name, _size(errors), own, 1 - inside.mean(), _verdict(errors, own, inside)
        rows.append(dict(zip(COLUMNS, values, strict=True)))
    return rows, notes


def _encoded(name: str, source: Side, target: Side, shared: Mapping[str, tuple[list[int], list[int]]]) -> Array | None:
    """The target's runs of a variable as the source's components, if it has every element that they are made of."""
    if name not in shared:
        return None
    prepared, (mine, theirs) = source.emulator.variables[name], shared[name]
    values = np.full((len(target.runs), prepared.grid.size), np.nan)
    values[:, mine] = target.runs.read(name)[:, theirs]
    components = prepared.encode(values)
    return components if np.isfinite(components).all() else None


def _in_cloud(given: Array, known: Array) -> NDArray[np.bool_]:
    """Which points lie as near the centre of the `known` ones, by Mahalanobis distance, as nearly all of those do."""
    centre, whitener = known.mean(axis=0), matrix_root(np.atleast_2d(np.cov(known.T)), -0.5)
    far, usual = (np.linalg.norm((points - centre) @ whitener, axis=1) for points in (given, known))
    return np.asarray(far <= np.quantile(usual, _CLOUD))


def _size(errors: Array) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def _verdict(errors: Array, own: float, inside: NDArray[np.bool_]) -> str:
    allowed = max(FAIR_ERROR, _ALLOWANCE * own)
    if _size(errors) <= allowed:
        return "carries over" if max(own, _size(errors)) <= POOR_ERROR else "too rough to tell"
    return "differs" if inside.sum() >= _LEAST_INSIDE and _size(errors[inside]) > allowed else "extrapolates"
