"""What a goal needs to know better, as a loss at each of a sample of points."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ivcore.analysis.suggestion.choosing import Loss, Squares, total
from ivcore.emulation.emulator import Emulator
from ivcore.emulation.routes import PointBatch
from ivcore.emulation.selection import Part, Selection
from ivcore.schema.space import Array

MOST_VARIABLES = 12
"""A batch attends to this many, those with the largest losses. Each takes a matrix over the candidates."""
_MOST_ELEMENTS = 64
# A variable with a smaller error than this, over its sd, has nothing left to gain.
_EXACT = 1e-4


@dataclass(frozen=True)
class Need:
    unit: Array
    """(m, d) distinct points on the emulator's cube."""
    own: Array
    """(m,) the share of each one's weight that lies exactly on it, as it does for integer inputs."""
    losses: Mapping[str, Loss]
    """By variable."""
    precision: Callable[[], float]
    """How well the goal is met so far, as a share; smaller is better."""
    floor: float
    """The share of that figure which is down to what the reducers left out, so that no run can remove it."""
    worth: Callable[[Array], Array] = np.ones_like
    """What a fall in each loss is worth, from their sizes."""


def distinct(unit: Array, weights: Array) -> tuple[NDArray[np.intp], Array, Array]:
    """The first row of each distinct point, their weights, and the share of each that is not down to one draw."""
    _, first, place, counts = np.unique(unit, axis=0, return_index=True, return_inverse=True, return_counts=True)
    order = np.argsort(first)
    return first[order], np.bincount(place, weights).astype(float)[order], 1 - 1 / counts[order]


def largest(sizes: Mapping[str, float]) -> list[str]:
    return sorted(sizes, key=lambda name: -sizes[name])[:MOST_VARIABLES]


def stuck_shares(part: Part, sd: Array) -> Array:
    """(m, elements) the share of each variance that the reduction left out."""
    return np.asarray(np.minimum(part.left_out_sd / (sd + 1e-300), 1) ** 2)


def for_accuracy(emulator: Emulator, selection: Selection, unit: Array) -> Need:
    """Each variable's integrated variance over uniform points, as a share of its whole variance there.

    Its precision is the root of the largest share. Halving one share is worth as much as halving another.
    """
    unit = emulator.space.snapped(unit)
    first, weights, own = distinct(unit, np.full(len(unit), 1 / len(unit)))
    batch, shares, stuck = PointBatch(emulator, unit[first]), {}, {}
    for name in dict.fromkeys(part.variable for part in selection.parts if part.prepared.size):
        prepared = emulator.variables[name]
        positions = np.concatenate([part.positions for part in selection.parts if part.variable == name])
        if len(positions := positions[prepared.spread[positions] > 0]):
            part = Part(prepared, positions[:: -(-len(positions) // _MOST_ELEMENTS)])
            marginal = batch.marginal(part)
            means, variances = _on_users_scale(emulator, part, marginal.mean, marginal.sd)
            errors = weights * variances.sum(axis=1)
            stuck[name] = weights * np.vecdot(variances, stuck_shares(part, marginal.sd)) / (errors + 1e-300)
            shares[name] = errors / (errors.sum() + np.sum(weights @ (means - weights @ means) ** 2) + 1e-300)
    losses = {
        name: Squares(shares[name], stuck[name])
        for name in largest({name: each.sum() for name, each in shares.items()})
    }
    worst = float(np.sqrt(max((each.sum() for each in shares.values()), default=0)))
    floor = float(np.sqrt(max((total(loss, 0) for loss in losses.values()), default=0))) / (worst + 1e-300)
    return Need(batch.unit, own, losses, lambda: worst, floor, lambda sizes: 1 / (sizes + _EXACT**2))


def _on_users_scale(emulator: Emulator, part: Part, mean: Array, sd: Array) -> tuple[Array, Array]:
    """Means and variances on a declared transform's scale, or else in own units."""
    if emulator.specification.variables[part.variable].transform == "auto":
        mean, sd = part.own(mean), (part.own(mean + sd) - part.own(mean - sd)) / 2
    size = abs(mean).max() + 1e-300
    return mean / size, (sd / size) ** 2
