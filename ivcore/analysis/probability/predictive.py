"""The predictive probability: the chance, at given inputs, that a run would meet an event."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.special import ndtri, stdtr

from ivcore.emulation.emulator import Emulator
from ivcore.emulation.points import in_chunks
from ivcore.emulation.routes import PointBatch
from ivcore.emulation.selection import Part
from ivcore.emulation.transforms import Transform
from ivcore.schema.elements import Element
from ivcore.schema.errors import UserError, blamed_on
from ivcore.schema.events import Event, Events
from ivcore.schema.space import Array

_DRAWS = 2048
_TYPICAL_POINTS = 256
_VALUES_AT_ONCE = 1_000_000
# The other elements are ignored where they can change the chance by less than this share of it.
_NEGLIGIBLE = 1e-4
# Beyond this many sds a chance is 0 or 1.
_FAR = 1e6


class Limits:
    """An event looked up in an emulator: (k,) bounds on the elements of `selection`, each named once.

    `low` and `high` are in own units, and `scaled_low` and `scaled_high` on the emulated scale.
    """

    def __init__(self, emulator: Emulator, events: Events) -> None:
        self.emulator, self.event = emulator, Event.of(events)
        ends: dict[Element, tuple[float, float]] = {}
        for bound in self.event.bounds:
            with blamed_on(f"The event {self.event.text!r}"):
                if bound.element in emulator.specification.inputs:
                    raise UserError(f"{bound.element} is an input. Name an output or an intermediate.")
                asked = emulator.select(bound.element)
                constant = asked.parts[0].prepared.constant[asked.parts[0].positions]
                if np.isnan(constant).all():
                    raise UserError(f"{bound.element} is masked in the runs. Name an element that has values.")
            for element in (each for each, value in zip(asked.elements, constant, strict=True) if not np.isnan(value)):
                low, high = ends.get(element, (-np.inf, np.inf))
                ends[element] = max(low, bound.min), min(high, bound.max)
        names = list(emulator.variables)
        self.selection = emulator.select(sorted(ends, key=lambda element: names.index(element.variable)))
        self.low, self.high = np.array([ends[element] for element in self.selection.elements]).T
        self.scaled_low, self.scaled_high = np.hstack([self._scaled(part) for part in self.selection.parts])

    def _scaled(self, part: Part) -> Array:
        low, high = self.low[part.columns], self.high[part.columns]
        ends = np.array([_on_scale(part.transform, low, -1), _on_scale(part.transform, high, 1)])
        constant = part.prepared.constant[part.positions]
        fixed = [np.where((low <= constant) & (constant <= high), -np.inf, np.inf), np.full(len(low), np.inf)]
        return np.where(part.prepared.spread[part.positions] > 0, ends, fixed)

    def holds(self, values: Array) -> NDArray[np.bool_]:
        """Whether (..., k) values in own units meet the event."""
        return np.asarray(((self.low <= values) & (values <= self.high)).all(axis=-1))

    def moments(self, batch: PointBatch) -> tuple[Array, Array, Array]:
        """(m, k) means and sds of a run on the emulated scale, and (k,) degrees of freedom."""
        pairs = [(part, batch.components(part.variable)) for part in self.selection.parts]
        return (
            np.hstack([part.decode(predicted.mean) for part, predicted in pairs]),
            np.hstack([part.decode_sd(predicted) for part, predicted in pairs]),
            np.hstack([np.full(len(part.positions), predicted.dof) for part, predicted in pairs]),
        )

    def rough_moments(self, batch: PointBatch) -> tuple[Array, Array, Array]:
        """As `moments`, but much quicker, with one typical sd for each element."""
        return np.hstack([part.decode(batch.mean(part.variable)) for part in self.selection.parts]), *self._typical

    @cached_property
    def _typical(self) -> tuple[Array, Array]:
        unit = np.random.default_rng(0).random((_TYPICAL_POINTS, len(self.emulator.space.names)))
        _, sd, dof = self.moments(PointBatch(self.emulator, unit))
        return np.quantile(sd, 0.9, axis=0), dof

    def chance(self, unit: Array, draws: int = _DRAWS) -> Array:
        """(m,) predictive probabilities at points on the emulator's unit cube.

        For one element it is exact. For several, the least likely is integrated exactly, and the others are
        counted over `draws` of their correlated errors, given that one.
        """
        result = np.empty(len(unit))

        def fill(rows: slice) -> None:
            result[rows] = self._chance(PointBatch(self.emulator, unit[rows]), draws, rows.start)

        in_chunks(fill, len(unit), max(self.selection.size, len(self.emulator.coupling)), self.emulator.runs**2)
        return result

    def _chance(self, batch: PointBatch, draws: int, seed: int) -> Array:
        mean, sd, dof = self.moments(batch)
        scale = sd * np.sqrt(1 - 2 / dof) + 1e-300
        with np.errstate(over="ignore"):
            low, high = (np.clip((end - mean) / scale, -_FAR, _FAR) for end in (self.scaled_low, self.scaled_high))
        # Small chances keep their digits in the lower tail, so intervals above the mean are mirrored.
        signs = np.where(low + high > 0, -1.0, 1.0)
        start, stop = _level(dof, np.where(signs < 0, -high, low)), _level(dof, np.where(signs < 0, -low, high))
        each = np.maximum(stop - start, 0)
        least = each.min(axis=1)
        unsure = np.flatnonzero(((1 - each).sum(axis=1) - (1 - least) > _NEGLIGIBLE * least + 1e-12) & (least > 1e-30))
        random = np.random.default_rng(seed)
        normals = len(self.emulator.coupling) + sum(len(part.modes) for part in self.selection.parts)
        step = max(1, _VALUES_AT_ONCE // ((self.selection.size + draws) * (normals + draws) - draws**2))
        for rows in (unsure[first : first + step] for first in range(0, len(unsure), step)):
            loadings = self._loadings(batch, rows) * signs[rows, :, None]
            least[rows] *= _share_given_least(loadings, start[rows], stop[rows], draws, random)
        return np.asarray(least)

    def _loadings(self, batch: PointBatch, rows: NDArray[np.intp]) -> Array:
        """(m, k, r) rows of length 1, whose products are the correlations of the elements' errors at each point."""
        emulator, parts = self.emulator, self.selection.parts
        owners = np.array([name for name in emulator.last_blocks for _ in range(emulator.variables[name].size)])
        shared = np.hstack(
            [
                (batch.components(part.variable).sd[rows, None] * part.weights.T)
                @ emulator.coupling[owners == part.variable]
                for part in parts
            ]
        )
        modes = block_diag(*(part.modes.T for part in parts))
        loadings = np.dstack([shared, np.broadcast_to(modes, (len(rows), *modes.shape))])
        return np.asarray(loadings / (np.linalg.norm(loadings, axis=2, keepdims=True) + 1e-300))


def predictive_probability(emulator: Emulator, events: Events, points: Any) -> Array:
    """(points,) the chance that a run at each of `points` would meet all the `events`."""
    given = emulator.points(points)
    return Limits(emulator, events).chance(given.unit(slice(0, given.count)))


def _level(dof: Array, sds: Array) -> Array:
    levels, near = (sds > 0).astype(float), abs(sds) < _FAR
    levels[near] = stdtr(np.broadcast_to(dof, sds.shape)[near], sds[near])
    return levels


def _on_scale(transform: Transform, bounds: Array, side: int) -> Array:
    """Lower (`side` -1) or upper bounds on the emulated scale; infinite beyond what the transform can give."""
    with np.errstate(all="ignore"):
        least, most = transform.inverse(np.array([-np.inf, np.inf]))
        scaled = transform.model_copy(update={"floor": 0.0}).forward(bounds)
    below, above = (bounds <= least, bounds > most) if side < 0 else (bounds < least, bounds >= most)
    return np.where(below, -np.inf, np.where(above, np.inf, scaled))


def _share_given_least(loadings: Array, start: Array, stop: Array, draws: int, random: np.random.Generator) -> Array:
    """(m,) the chance that every error's level lies from `start` to `stop`, given that the least likely does."""
    rows, lead = np.arange(len(start)), (stop - start).argmin(axis=1)
    strata = (np.arange(draws) + random.random((len(rows), 1))) / draws
    led = ndtri(np.minimum(start[rows, lead, None] + strata * (stop - start)[rows, lead, None], 1 - 1e-16))
    errors = loadings @ random.standard_normal((len(rows), loadings.shape[2], draws))
    errors += (loadings @ loadings[rows, lead, :, None]) * (led - errors[rows, lead])[:, None]
    inside = (ndtri(start)[..., None] <= errors) & (errors <= ndtri(stop)[..., None])
    inside[rows, lead] = True
    return np.asarray(inside.all(axis=1).mean(axis=1))
