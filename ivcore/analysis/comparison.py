"""Two simulators of one system: where their variables' ranges differ, and whether they share a stage 2."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ivcore.analysis.cautions import cautions
from ivcore.analysis.transfer import COLUMNS, Side, shared_positions, transfer
from ivcore.emulation.blocks import varies
from ivcore.emulation.emulator import Emulator
from ivcore.readable import Glance, Readable
from ivcore.schema.errors import UserError, listing
from ivcore.schema.space import Array

if TYPE_CHECKING:
    import xarray as xr

    from ivcore.analysis.validation import Validation

QUANTILES = (0.05, 0.5, 0.95)

_MOST_ELEMENTS = 60
_FALSE_ALARMS = 0.01
_LEAST_DISTANCE = 0.1
_TIME = re.compile(r"(?i)(t|time.*|date|(second|minute|hour|day|week|month|year|step)s?)")


@dataclass(frozen=True, repr=False)
class Ranges:
    """One variable in both sets of runs, at up to 60 evenly spread elements that both have."""

    variable: str
    positions: list[int]
    """In the first emulator's grid."""
    quantiles: Array
    """(2, 3, elements) the `QUANTILES` over each simulator's runs, in own units."""
    distance: Array
    """(elements,) the largest gap between the two cumulative distributions: 0 if alike, 1 if they never overlap."""


@dataclass(frozen=True, repr=False)
class Comparison(Readable):
    names: tuple[str, str]
    emulators: tuple[Emulator, Emulator]
    ranges: Mapping[str, Ranges]
    threshold: float
    """The distance beyond which an element differs. Chance takes any element past it once in 100 comparisons."""
    stage_2: pd.DataFrame
    """Each one's stage 2 on the other's runs: `variable,stage_2_of,runs_of,nrmse,own_nrmse,outside,verdict`."""
    notes: tuple[str, ...]
    cautions: tuple[str, ...]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each shared variable, at the element where the two differ most. Those that differ lead."""
        rows = []
        for name, ranges in self.ranges.items():
            worst, grid = ranges.distance.argmax(), self.emulators[0].variables[name].grid
            differs = ranges.distance > self.threshold
            row = {"variable": name, "at": grid.at(ranges.positions[worst]), "distance": ranges.distance[worst]}
            row |= {"mean_distance": ranges.distance.mean(), "differs": bool(differs.any())}
            row["first_at"] = grid.at(ranges.positions[differs.argmax()]) if differs.any() else ""
            for side, values in zip("ab", ranges.quantiles[..., worst], strict=True):
                row |= dict(zip((f"low_{side}", f"median_{side}", f"high_{side}"), values, strict=True))
            rows.append(row)
        rows.sort(
            key=lambda row: (not row["differs"], self._onsets.get(row["variable"], np.inf), -row["mean_distance"])
        )
        return pd.DataFrame(rows)

    @cached_property
    def _onsets(self) -> dict[str, int]:
        """When each process first differs, if all share an axis of time: a cause precedes its effects."""
        emulator = self.emulators[0]
        onsets = {
            name: ranges.positions[differs.argmax()]
            for name, ranges in self.ranges.items()
            if name in emulator.specification.intermediates and (differs := ranges.distance > self.threshold).any()
        }
        axes = [emulator.variables[name].grid.coords for name in onsets]
        is_timed = all(len(axis) == 1 and axis == axes[0] and _TIME.fullmatch(min(axis)) for axis in axes)
        return onsets if is_timed else {}

    @property
    def differing(self) -> list[str]:
        """The variables whose ranges differ: processes in time by how soon, and otherwise by how much."""
        return list(self.table["variable"][self.table["differs"]])

    @cached_property
    def findings(self) -> list[str]:
        """What the comparison found, in sentences."""
        intermediates = self.emulators[0].specification.intermediates
        processes = [name for name in self.differing if name in intermediates]
        outputs = [name for name in self.differing if name not in intermediates]
        sentences = [] if self.differing else ["No shared variable's range differs by more than these runs can show."]
        if processes:
            description = intermediates[processes[0]].description
            lead = f"{processes[0]} ({description})" if description else processes[0]
            why = "no process differs sooner" if self._onsets else "no process differs more"
            sentences.append(f"The comparison points to {lead}: {why}.")
        if processes[1:]:
            sentences.append(f"These differ too, perhaps as a result: {listing(processes[1:])}.")
        if outputs:
            sentences.append(f"These outputs differ: {listing(outputs)}.")
        for (source, target, verdict), rows in self.stage_2.groupby(["stage_2_of", "runs_of", "verdict"], sort=False):
            meaning = _MEANINGS[str(verdict)].format(outputs=listing(rows["variable"]), source=source, target=target)
            sentences.append(f"Stage 2 of {source} {meaning}.")
        return sentences

    def _glance(self) -> Glance:
        return Glance(
            f"Comparison of {self.names[0]} and {self.names[1]}", [*self.findings, *self.cautions], self.table
        )


_MEANINGS = {
    "carries over": "predicts {outputs} in {target}",
    "too rough to tell": "predicts {outputs} too poorly in its own runs to be tested on {target}",
    "extrapolates": "misses {outputs} in {target}, but only where the processes are unlike any run of {source}",
    "differs": "misses {outputs} in {target}, even in runs like its own, so the components relate to them differently",
}


def compare(
    first: Emulator,
    first_runs: "Mapping[Any, xr.DataArray]",
    second: Emulator,
    second_runs: "Mapping[Any, xr.DataArray]",
    *,
    names: tuple[str, str] = ("the first", "the second"),
    validations: "tuple[Validation | None, Validation | None]" = (None, None),
) -> Comparison:
    """Compare two emulators on the runs that each was fitted to. Variables are matched by name, unit and labels."""
    from scipy.special import kolmogi

    a, b = Side.of(names[0], first, first_runs), Side.of(names[1], second, second_runs)
    shared, notes = shared_positions(a, b)
    ranges = {name: found for name, (mine, theirs) in shared.items() if (found := _ranges(name, a, mine, b, theirs))}
    if not ranges:
        raise UserError(
            f"{a.name} and {b.name} share no variable. Give a process that they have in common the same name, unit "
            f"and labels in both. {' '.join(notes)}".strip()
        )
    tests = sum(len(found.positions) for found in ranges.values())
    chance = kolmogi(_FALSE_ALARMS / tests) * np.sqrt(1 / len(a.runs) + 1 / len(b.runs))
    if chance > 0.5:
        notes.append("With so few runs, only a gross difference can show. Add runs to see smaller ones.")
    rows = []
    for source, target in (a, b), (b, a):
        found_rows, obstacles = transfer(source, target)
        rows += found_rows
        notes += obstacles
    stage_2 = pd.DataFrame(rows, columns=COLUMNS)
    threshold = max(float(chance), _LEAST_DISTANCE)
    said = tuple(
        f"{side.name}: {caution}"
        for side, validation in zip((a, b), validations, strict=True)
        for caution in cautions(side.emulator, ranges, validation)
    )
    return Comparison(names, (first, second), ranges, threshold, stage_2, (*_inputs(a, b, threshold), *notes), said)


def _ranges(name: str, a: Side, in_a: list[int], b: Side, in_b: list[int]) -> Ranges | None:
    first, second = a.runs.read(name)[:, in_a], b.runs.read(name)[:, in_b]
    present = np.flatnonzero(np.isfinite(first[0]) & np.isfinite(second[0]))
    if not len(present):
        return None
    chosen = present[np.linspace(0, len(present) - 1, min(len(present), _MOST_ELEMENTS)).round().astype(int)]
    first, second = first[:, chosen], second[:, chosen]
    distance = np.array([_distance(*pair) for pair in zip(first.T, second.T, strict=True)])
    quantiles = np.array([np.quantile(values, QUANTILES, axis=0) for values in (first, second)])
    return Ranges(name, [in_a[k] for k in chosen], quantiles, distance)


def _distance(first: Array, second: Array) -> float:
    """Kolmogorov and Smirnov's, but 0 for values that differ only by rounding."""
    both = np.concatenate([first, second])
    below = [np.searchsorted(np.sort(values), both, side="right") / len(values) for values in (first, second)]
    return float(abs(below[0] - below[1]).max()) if varies(both[:, None])[0] else 0.0


def _inputs(a: Side, b: Side, threshold: float) -> list[str]:
    """How the inputs differ, since that alone can move a process's range."""
    mine, theirs = a.emulator.specification.inputs, b.emulator.specification.inputs
    notes = [
        f"Inputs of {side.name} alone: {listing(own)}."
        for side, these, others in ((a, mine, theirs), (b, theirs, mine))
        if (own := [name for name in these if name not in others])
    ]
    in_a, in_b = (
        {name: np.full(1, entry.value) for name, entry in side.emulator.specification.inputs.items()}
        | dict(zip(side.emulator.space.names, side.runs.points.T, strict=True))
        for side in (a, b)
    )
    # The runs tell, since ranges that were read off a table always differ a little.
    if moved := [name for name in in_a if name in in_b and _distance(in_a[name], in_b[name]) > threshold]:
        notes.append(f"These inputs have other ranges in each, which alone can move the processes: {listing(moved)}.")
    return notes
