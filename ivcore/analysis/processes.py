"""The view inside the simulator: which inputs drive each process, and which processes drive each output."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ivcore import progress
from ivcore.analysis.cautions import cautions
from ivcore.analysis.correlations import Correlations
from ivcore.analysis.featured import declared_scale, elements_at, featured, scale_name
from ivcore.analysis.sensitivity import NOTABLE, Sensitivity, sensitivity
from ivcore.analysis.shapley import Shares, shares
from ivcore.emulation.blocks import folds, standardised
from ivcore.emulation.emulator import Elements, Emulator
from ivcore.emulation.preparing import Positions
from ivcore.emulation.routes import PointBatch
from ivcore.emulation.second_stage import passed_through
from ivcore.emulation.selection import Part
from ivcore.readable import Glance, Readable
from ivcore.schema.elements import Element
from ivcore.schema.errors import UserError, listing
from ivcore.schema.space import Array

if TYPE_CHECKING:
    from ivcore.analysis.validation import Validation

_FOLDS = 6
_MOST_ELEMENTS = 5000
_WELL_EXPLAINED = 0.8
_RUNS_A_COLUMN, _MOST_COLUMNS = 3, 150
_MOST_SENTENCES = 6
_EMULATED_POINTS, _ACCURATE = 2000, 0.1


@dataclass(frozen=True, repr=False)
class Processes(Readable):
    """Shares of variance over the runs of the fit, on the scales that the study declares."""

    inputs: tuple[str, ...]
    processes: list[str]
    """The intermediates that vary, then the inputs that are passed through: in a direct emulator, all of them."""
    outputs: list[Element]
    asked: frozenset[Element]
    """Those of `outputs` that were asked for by name. If there are any, the figures show them alone."""
    dimensions: dict[str, tuple[str, ...]]
    descriptions: dict[str, str]
    scales: dict[str, str]
    drivers: Array
    """(processes, inputs) first-order Sobol indices, averaged over each process's components."""
    shares: Shares
    """Of each output among the processes."""
    error: Array
    """(outputs, processes) half the width of a 95% interval for each Shapley share; NaN with too few runs."""
    correlations: Correlations
    cautions: tuple[str, ...]

    @property
    def intermediates(self) -> list[str]:
        return [name for name in self.processes if name not in self.inputs]

    @property
    def shown(self) -> list[int]:
        """The rows of `outputs` to speak of: those asked for, or else all."""
        return [row for row, element in enumerate(self.outputs) if element in self.asked or not self.asked]

    @property
    def unclear(self) -> NDArray[np.bool_]:
        """(outputs, processes) where a share cannot be told from 0."""
        return ~(self.shares.shapley > self.error)

    @property
    def replaceable(self) -> NDArray[np.bool_]:
        """(outputs, processes) where a process has a notable share, yet adds little to what the others tell."""
        return (self.shares.shapley >= NOTABLE) & (self.shares.last < self.shares.shapley / 10)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each output element and process: `variable,at,process,shapley,error,first,last,scale,note`."""
        rows = [(element.variable, element.at, name) for element in self.outputs for name in self.processes]
        shapley = self.shares.shapley
        columns = {"shapley": shapley, "error": self.error, "first": self.shares.first, "last": self.shares.last}
        table = pd.DataFrame(rows, columns=["variable", "at", "process"])
        table = table.assign(**{name: values.ravel() for name, values in columns.items()})
        notes = {
            "constant, so it has no shares": np.isnan(shapley),
            "not distinguishable from 0": self.unclear,
            "others can stand in for it": self.replaceable,
        }
        note = np.select(list(notes.values()), list(notes), "").ravel()
        return table.assign(scale=table["variable"].map(self.scales), note=note)

    @cached_property
    def findings(self) -> list[str]:
        """The leaders for the ends of each output, and what to bear in mind, in sentences."""
        series = [list(rows) for _, rows in groupby(self.shown, lambda row: self.outputs[row].variable)]
        ends = (0, -1) if 2 * len(series) <= _MOST_SENTENCES else (-1,)
        rows = sorted({rows[end] for rows in series[:_MOST_SENTENCES] for end in ends})
        sentences = [self._leaders(row) for row in rows]
        if len(series) > _MOST_SENTENCES:
            sentences.append(f"The table of `ivcore processes` has the other outputs too, {len(series)} in all.")
        if self.intermediates and self.replaceable[rows].any():
            sentences.append(
                "Some processes move together, and divide the credit for what they share. A share says how much a "
                "process tells of an output, not how far a fault in that process would move it."
            )
        poorly = [str(self.outputs[row]) for row in np.flatnonzero(self.shares.explained < _WELL_EXPLAINED)]
        if poorly and self.intermediates:
            sentences.append(
                f"The processes explain under {_WELL_EXPLAINED:.0%} of {listing(poorly)}. A process may be missing, "
                "an input may need `through = true`, or the runs may be too few or too noisy."
            )
        return sentences

    def _leaders(self, row: int) -> str:
        shapley, output = self.shares.shapley[row], self.outputs[row]
        if np.isnan(shapley).all():
            return f"{output} is constant, so it has no shares."
        clear = [k for k in np.argsort(-shapley)[:3] if shapley[k] >= NOTABLE and not self.unclear[row, k]]
        if not clear:
            return f"No share of {output} stands out."
        return f"{output} owes most to {', '.join(f'{self.processes[k]} ({shapley[k]:.0%})' for k in clear)}."

    def _glance(self) -> Glance:
        return Glance("Shares of the outputs among the processes", [*self.findings, *self.cautions], self.table)


def processes(
    emulator: Emulator,
    elements: Elements = None,
    *,
    indices: Sensitivity | None = None,
    validation: "Validation | None" = None,
) -> Processes:
    """Each process's Shapley share of the outputs' components, and of `elements` too, and each input's of it.

    `indices` spares computing `sensitivity(emulator)` again, and a study's also keeps this result in its cache.
    A `validation` decides the result's `cautions`.
    """
    asked = [] if elements is None else emulator.select(elements).elements
    positions, record, inputs = featured(emulator, asked or None), emulator.record, emulator.space.names
    if (count := sum(map(len, positions.values()))) > _MOST_ELEMENTS:
        raise UserError(f"That is {count:,} elements, and the limit is {_MOST_ELEMENTS:,}. Ask for fewer.")
    varying = [name for name in emulator.variables if name in emulator.blocks["stage 1"]]
    inside = {name: positions[name] for name in varying}
    outside = {name: found for name, found in positions.items() if name in emulator.specification.outputs}
    through = np.flatnonzero(passed_through(emulator.specification) | (not varying))

    def shared(unit: Array, components: Mapping[str, Array]) -> tuple[Shares, Array]:
        blocks = _affordable([*(components[name] for name in varying), *(unit[:, [k]] for k in through)])
        return _with_errors(unit, blocks, _values(emulator, outside, components), emulator.specification.seed)

    def best() -> tuple[Shares, Array]:
        """Few runs can be too few for a regression, and yet enough for the emulator."""
        found, error = shared(record.inputs, record.components)
        if emulator.runs < _EMULATED_POINTS and (found.explained < _WELL_EXPLAINED).any():
            miss = _worst_error(emulator)
            if miss < _ACCURATE:
                found, error = shared(*_emulated(emulator))
                error = np.hypot(error, miss)
        return found, error

    outputs, responses = elements_at(emulator, outside), _values(emulator, outside, record.components)
    indices = indices or sensitivity(emulator)
    found, error = replace(indices.responses, elements=outputs).kept("processes", best)
    fluxes = _values(emulator, inside, record.components)
    return Processes(
        inputs=inputs,
        processes=[*varying, *(inputs[k] for k in through)],
        outputs=outputs,
        asked=frozenset(asked).intersection(outputs),
        dimensions={name: tuple(emulator.variables[name].grid.coords) for name in positions},
        descriptions={name: emulator.specification.variables[name].description for name in positions},
        scales={name: scale_name(declared_scale(emulator, name)) for name in positions},
        drivers=np.vstack([*(_drivers(indices, name) for name in varying), np.eye(len(inputs))[through]]),
        shares=found,
        error=error,
        correlations=Correlations(elements_at(emulator, inside), fluxes, outputs, responses),
        cautions=(*cautions(emulator, validation=validation), *_rough(emulator, outside)),
    )


def _worst_error(emulator: Emulator) -> float:
    """The largest leave-one-out error of any variable. Unlike `emulator.errors`, it counts the replicates' scatter."""
    record = emulator.record
    squares = [np.mean((record.components[name] - record.last(name).mean) ** 2) for name in emulator.last_blocks]
    return float(np.sqrt(max(squares)))


def _emulated(emulator: Emulator) -> tuple[Array, dict[str, Array]]:
    """Points all over the box, and the components that the emulator expects there."""
    space, random = emulator.space, np.random.default_rng(emulator.specification.seed)
    batch = PointBatch(emulator, space.snapped(random.random((_EMULATED_POINTS, len(space.names)))))
    return batch.unit, {name: batch.mean(name) for name in emulator.last_blocks}


def _values(emulator: Emulator, positions: dict[str, Positions], components: Mapping[str, Array]) -> Array:
    """(points, elements) on the declared scales."""
    columns = [np.empty((len(next(iter(components.values()), emulator.record.ids)), 0))]
    for name, found in positions.items():
        part = Part(emulator.variables[name], found)
        columns.append(declared_scale(emulator, name).forward(part.own(part.decode(components.get(name, columns[0])))))
    return np.hstack(columns)


def _rough(emulator: Emulator, positions: dict[str, Positions]) -> list[str]:
    """A caution on the elements that their components rebuild poorly."""
    missed = {name: at[emulator.variables[name].reduction.left_out[at] > NOTABLE] for name, at in positions.items()}
    if not (rough := elements_at(emulator, missed)):
        return []
    return [
        f"The components miss over {NOTABLE:.0%} of the variance of {listing(rough)}, and the shares are of the rest. "
        "Add those labels to `keep`."
    ]


def _drivers(indices: Sensitivity, name: str) -> Array:
    first = indices.first[[element.variable == name for element in indices.elements]]
    first = first[~np.isnan(first[:, 0])]
    return np.asarray(first.sum(axis=0) / max(len(first), 1))


def _affordable(blocks: list[Array]) -> list[Array]:
    """Where the components are too many, the largest processes keep their leading principal directions."""
    sizes = np.array([block.shape[1] for block in blocks])
    most = sizes.max()
    while most > 1 and np.minimum(sizes, most).sum() > min(len(blocks[0]) / _RUNS_A_COLUMN, _MOST_COLUMNS):
        most -= 1
    return [
        np.linalg.svd(standardised(block)[0], full_matrices=False).U[:, :most] if block.shape[1] > most else block
        for block in blocks
    ]


def _with_errors(unit: Array, blocks: list[Array], responses: Array, seed: int) -> tuple[Shares, Array]:
    """The shares, and a jackknife's errors: each sixth of the runs is left out in turn."""
    from scipy.special import stdtrit

    points = np.hstack(blocks)
    groups = [range(*ends) for ends in pairwise(np.cumsum([0, *(block.shape[1] for block in blocks)]))]
    masks = folds(unit, _FOLDS, seed)
    with progress.task("Sharing the outputs among the processes", 1 + len(masks)) as advance:
        found, estimates = shares(points, groups, responses, seed), []
        for mask in masks:
            advance(1)
            try:
                estimates.append(shares(points[~mask], groups, responses[~mask], seed).shapley)
            except UserError:  # too few runs are left
                return found, np.full_like(found.shapley, np.nan)
    return found, stdtrit(len(masks) - 1, 0.975) * np.sqrt(len(masks) - 1) * np.std(estimates, axis=0)
