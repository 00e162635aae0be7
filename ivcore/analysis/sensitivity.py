"""Which inputs drive which element: Sobol indices of the emulator's best guess, over the whole box of inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ivcore import progress
from ivcore.analysis.featured import declared_scale, elements_at, featured, scale_name
from ivcore.emulation.blocks import standardised, varies
from ivcore.emulation.emulator import Elements, Emulator
from ivcore.schema.elements import Element
from ivcore.schema.errors import UserError
from ivcore.schema.space import Array

NOTABLE = 0.05
"""The least share that is worth pointing out."""

_SCRAMBLES = 4
_POINTS_A_SCRAMBLE = 1024
_MOST_ELEMENTS = 25_000
_MOST_COLUMNS = 4096


@dataclass(frozen=True, repr=False)
class Sensitivity:
    """Arrays are (elements, inputs) shares of each element's variance; NaN where the element is constant."""

    elements: list[Element]
    inputs: tuple[str, ...]
    scales: dict[str, str]
    """For each variable, the scale on which its variance is shared out."""
    first: Array
    """The share that an input accounts for alone."""
    total: Array
    """The share in which it takes part, alone or with others."""
    first_error: Array
    """Half the width of a 95% interval for the sampling error. The emulator's own error is not in it."""
    total_error: Array

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each element and input: `variable,at,input,first,total,first_error,total_error,scale,note`."""
        rows = [(element.variable, element.at, name) for element in self.elements for name in self.inputs]
        table = pd.DataFrame(rows, columns=["variable", "at", "input"])
        for name in ("first", "total", "first_error", "total_error"):
            table[name] = getattr(self, name).ravel()
        notes = {
            "constant, so it has no shares": np.isnan(self.total),
            "not distinguishable from 0": self.total <= self.total_error,
            "first not distinguishable from 0": self.first <= self.first_error,
        }
        note = np.select(list(notes.values()), list(notes), "").ravel()
        return table.assign(scale=table["variable"].map(self.scales), note=note)

    def __repr__(self) -> str:
        return f"<Sensitivity of {len(self.elements)} elements to {len(self.inputs)} inputs; see .table>"


def sensitivity(emulator: Emulator, elements: Elements = None) -> Sensitivity:
    """First-order and total indices for every component, and for `elements` too.

    The inputs are taken as independent, and uniform over their ranges on their own scales.
    """
    from scipy.stats import qmc, t

    positions = featured(emulator, elements)
    named = elements_at(emulator, positions)
    if len(named) > _MOST_ELEMENTS:
        raise UserError(f"That is {len(named):,} elements, and the limit is {_MOST_ELEMENTS:,}. Ask for fewer.")
    scales = {name: declared_scale(emulator, name) for name in positions}
    edges = np.cumsum([len(found) for found in positions.values()])[:-1]
    count = len(emulator.space.names)

    def evaluate(unit: Array) -> Array:
        own = np.split(emulator.median(emulator.space.from_unit(unit), named), edges, axis=1)
        return np.hstack([scale.forward(values) for scale, values in zip(scales.values(), own, strict=True)])

    # SALib's bootstrap intervals are several times too wide for Sobol points, so ours come from new scrambles.
    estimates = []
    with progress.task("Sharing out the variance", _SCRAMBLES) as advance:
        for random in np.random.default_rng(emulator.specification.seed).spawn(_SCRAMBLES):
            a, b = np.hsplit(qmc.Sobol(2 * count, rng=random).random(_POINTS_A_SCRAMBLE), 2)
            estimates.append(_indices(evaluate, a, b))
            advance(1)
    first, total = np.mean(estimates, axis=0)
    errors = t.ppf(0.975, _SCRAMBLES - 1) * np.std(estimates, axis=0, ddof=1) / np.sqrt(_SCRAMBLES)
    names = {name: scale_name(scale) for name, scale in scales.items()}
    return Sensitivity(named, emulator.space.names, names, first, total, *errors)


def _indices(evaluate: Callable[[Array], Array], a: Array, b: Array) -> Array:
    """(2, elements, inputs) first-order and total indices, from two independent sets of points on the unit cube."""
    from SALib.analyze.sobol import first_order, total_order

    both = evaluate(np.vstack([a, b]))
    indices = np.full((2, both.shape[1], a.shape[1]), np.nan)
    # SALib would answer 0 for a masked element, and share out the rounding errors of a constant one.
    defined = varies(both)
    if not defined.any():
        return indices
    both, mean, sd = standardised(both[:, defined])
    at_a, at_b = np.vsplit(both, 2)
    # Each input in turn is taken from `b`; several go in one call, to keep every core busy.
    swapped = np.eye(a.shape[1], dtype=bool)[:, None]
    for inputs in np.array_split(np.arange(a.shape[1]), min(a.shape[1], 1 + indices[0].size // _MOST_COLUMNS)):
        values = evaluate(np.where(swapped[inputs], b, a).reshape(-1, a.shape[1]))
        for index, at_ab in zip(inputs, np.vsplit((values[:, defined] - mean) / sd, len(inputs)), strict=True):
            indices[:, defined, index] = first_order(at_a, at_ab, at_b), total_order(at_a, at_ab, at_b)
    return indices
