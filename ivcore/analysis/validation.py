"""How far an emulator can be trusted: its error and coverage on runs that the fit never saw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ivcore import progress
from ivcore.analysis.featured import declared_scale, elements_at, featured, scale_name
from ivcore.emulation.blocks import folds, standardised, varies
from ivcore.emulation.emulator import Elements, Emulator
from ivcore.emulation.ensemble import Ensemble
from ivcore.emulation.fitting import fit_ensemble
from ivcore.emulation.preparing import Positions
from ivcore.emulation.routes import Route
from ivcore.emulation.screening import usable_runs
from ivcore.emulation.transforms import Transform
from ivcore.parallel import thread_map
from ivcore.schema.errors import UserError
from ivcore.schema.space import Array

if TYPE_CHECKING:
    import xarray as xr

FAIR_ERROR, POOR_ERROR = 0.2, 0.5
LEAST_COVERAGE = 0.88

_SMALL_STUDY = 100
_ENOUGH_HELD_OUT = 300
_MOST_SPREAD_ELEMENTS = 400


@dataclass(frozen=True, repr=False)
class HeldOut:
    """One variable by one route, on runs that the fit never saw. Arrays are (runs, elements), on `scale`."""

    variable: str
    route: str
    """`stage 1` for an intermediate; `stacked` or `chained` for an output."""
    scale: Transform
    positions: Positions
    """The elements: all of them, or for a large variable the featured ones and an even spread of the rest."""
    truth: Array
    guess: Array
    lower: Array
    upper: Array

    @cached_property
    def nrmse(self) -> Array:
        """Each element's root mean square error over its sd in these runs; NaN where it is constant or masked."""
        moving, nrmse = varies(self.truth), np.full(len(self.positions), np.nan)
        sd = standardised(self.truth[:, moving])[2]
        nrmse[moving] = np.sqrt(np.mean(((self.guess - self.truth)[:, moving] / sd) ** 2, axis=0))
        return nrmse

    @cached_property
    def coverage(self) -> Array:
        """Each element's share of runs inside the 95% interval; NaN where it is masked."""
        rounding = 1e-12 * abs(self.truth)
        inside = (self.lower - rounding <= self.truth) & (self.truth <= self.upper + rounding)
        return np.where(np.isnan(self.truth[0]), np.nan, inside.mean(axis=0))

    def scores(self, columns: NDArray[np.bool_]) -> dict[str, Any]:
        """The error, coverage and verdict of some elements together. Constant ones count only if all are."""
        moving = columns & ~np.isnan(self.nrmse)
        nrmse = float(np.sqrt(np.mean(self.nrmse[moving] ** 2))) if moving.any() else np.nan
        coverage = float(np.mean(self.coverage[moving if moving.any() else columns]))
        runs = len(self.truth)
        scores = {"route": self.route, "nrmse": nrmse, "coverage": coverage}
        return scores | {"scale": scale_name(self.scale), "runs": runs, "verdict": verdict(nrmse, coverage, runs)}


@dataclass(frozen=True, repr=False)
class Validation:
    table: pd.DataFrame
    """A row for each featured element and route: `variable,at,route,nrmse,coverage,scale,runs,verdict`."""
    summary: pd.DataFrame
    """The same without `at`, for each variable as a whole: the elements that the reducer dropped count too."""
    method: str
    """What the emulator was tested on, as a phrase."""
    held_out: Mapping[tuple[str, str], HeldOut]
    """By variable and route."""

    def __repr__(self) -> str:
        return f"<Validation on {self.method}; see .table and .summary>"


def verdict(nrmse: float, coverage: float, runs: int) -> str:
    """Judged by the size of a fault. With few runs, coverage must also be lower than chance would explain."""
    if nrmse > POOR_ERROR:
        return "poor"
    if coverage < min(LEAST_COVERAGE, 0.95 - 3 * np.sqrt(0.95 * 0.05 / runs)):
        return "overconfident"
    if np.isnan(nrmse):
        return "constant"
    return "fair" if nrmse > FAIR_ERROR else "good"


def cross_validate(emulator: Emulator, runs: "Mapping[Any, xr.DataArray]", elements: Elements = None) -> Validation:
    """Test the way in which `emulator` was made from `runs`, by making it anew without each fold of them."""
    shown = featured(emulator, elements)
    specification = emulator.specification
    usable, _ = usable_runs(specification, Ensemble.of(specification, runs))
    masks = folds(usable.points, 10 if len(usable) <= _SMALL_STUDY else 5, specification.seed)
    used = masks[: 1 + np.searchsorted(np.cumsum([mask.sum() for mask in masks]), _ENOUGH_HELD_OUT)]

    with progress.task("Refitting without each fold", len(used)) as advance:

        def refit(mask: NDArray[np.bool_]) -> tuple[Emulator, Ensemble]:
            try:
                refitted = fit_ensemble(specification, usable.subset(~mask), emulator.function)
            except UserError as error:
                raise UserError(f"With {mask.sum()} of {len(usable)} runs held out for testing: {error}") from None
            advance(1)
            return refitted, usable.subset(mask)

        trials = thread_map(refit, used)
    tested = sum(len(held) for _, held in trials)
    method = f"{tested:,} runs, each held out of a new fit ({len(used)} of {len(masks)} folds)"
    return _score(emulator, trials, shown, method)


def validate(emulator: Emulator, other_runs: "Mapping[Any, xr.DataArray]", elements: Elements = None) -> Validation:
    """Test `emulator` itself, on runs that it was not fitted to. They need not have the intermediates."""
    shown = featured(emulator, elements)
    present = {name: entry for name, entry in emulator.specification.intermediates.items() if name in other_runs}
    specification = emulator.specification.model_copy(update={"intermediates": present})
    runs = Ensemble.of(specification, other_runs)
    if len(runs) < 2:
        raise UserError("A test needs at least 2 runs, since errors are set against their spread. Give more.")
    runs, _ = usable_runs(specification, runs)
    shown = {name: positions for name, positions in shown.items() if name in runs.grids}
    for name in shown:
        if runs.grids[name] != emulator.variables[name].grid:
            raise UserError(f"{name}: these runs have other elements than the emulator. Give it the same labels.")
    return _score(emulator, [(emulator, runs)], shown, f"{len(runs):,} other runs, which the fit never saw")


def _score(
    emulator: Emulator, trials: Sequence[tuple[Emulator, Ensemble]], shown: dict[str, Positions], method: str
) -> Validation:
    held_out, rows, summary = {}, [], []
    for name, positions in shown.items():
        routes: tuple[Route, ...] = ("stacked", "chained") if name in emulator.chained_outputs else ("stacked",)
        for route in routes:
            held = _hold_out(emulator, trials, name, positions, route)
            held_out[name, held.route] = held
            summary.append({"variable": name} | held.scores(np.ones(len(held.positions), dtype=bool)))
            for position in positions.tolist():
                at = emulator.variables[name].grid.at(position)
                rows.append({"variable": name, "at": at} | held.scores(held.positions == position))
    return Validation(pd.DataFrame(rows), pd.DataFrame(summary), method, held_out)


def _hold_out(
    emulator: Emulator, trials: Sequence[tuple[Emulator, Ensemble]], name: str, shown: Positions, route: Route
) -> HeldOut:
    size, scale = emulator.variables[name].grid.size, declared_scale(emulator, name)
    positions = np.union1d(shown, np.linspace(0, size - 1, min(size, _MOST_SPREAD_ELEMENTS)).round().astype(np.intp))
    elements = elements_at(emulator, {name: positions})
    parts = []
    for fitted, runs in trials:
        predicted = fitted.predict(runs.points, elements, route)
        # Each is the guess of least squared error on its scale.
        guess = predicted.mean if scale.name == "none" else predicted.median
        parts.append([runs.read(name)[:, positions], guess, predicted.lower, predicted.upper])
    label = route if name in emulator.specification.outputs else "stage 1"
    return HeldOut(name, label, scale, positions, *scale.forward(np.concatenate(parts, axis=1)))
