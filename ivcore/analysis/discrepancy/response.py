"""Stage 2's answer when processes are perturbed. Every point gets the same draws."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ivcore.analysis.discrepancy.cloud import Cloud
from ivcore.analysis.discrepancy.perturbations import Perturbation, base_normals
from ivcore.analysis.discrepancy.ridge import CENTRES
from ivcore.emulation.emulator import Emulator
from ivcore.emulation.preparing import Positions, Prepared
from ivcore.emulation.second_stage import KnownStage
from ivcore.emulation.selection import Part
from ivcore.schema.space import Array

_MOST_VALUES_A_CHUNK = 2_000_000


class _Unreduced(Prepared):
    """Lets a known stage 2 give every element as it computed it, on no scale that could cut a value off."""

    def encode(self, values: Array) -> Array:
        return np.where(np.isnan(self.constant), 0.0, values)


@dataclass(frozen=True)
class Response:
    """Takes (m, d) inputs on the unit cube and the (m, Q) components of stage 1."""

    emulator: Emulator
    cloud: Cloud
    perturbations: Mapping[str, Perturbation]
    """Of the processes that are perturbed together, independently of each other."""
    draws: int
    """An even number, since they come in mirrored pairs."""
    seed: int

    def values_a_point(self, elements: int) -> int:
        """For choosing the size of a chunk."""
        return self.draws * max(CENTRES, elements, *map(len, self._positions.values()))

    def chunks(self, count: int, elements: int) -> list[slice]:
        """Of `count` points, each small enough to answer for at once."""
        size = max(1, _MOST_VALUES_A_CHUNK // self.values_a_point(elements))
        return [slice(start, start + size) for start in range(0, count, size)]

    @cached_property
    def _positions(self) -> dict[str, Positions]:
        """The elements that stage 2 sees: all for a known one, and otherwise those that components are made of."""
        is_known, variables = bool(self.emulator.known_sd), self.emulator.variables
        return {
            name: np.flatnonzero(variables[name].reduction.encode.any(axis=1) | is_known) for name in self.perturbations
        }

    @cached_property
    def _normals(self) -> dict[str, Array]:
        sizes = [len(positions) for positions in self._positions.values()]
        normals = base_normals(self.draws, len(sizes) + sum(sizes), self.seed)
        shared, *own = np.hsplit(normals, np.cumsum([len(sizes), *sizes[:-1]]))
        return {
            name: perturbation.correlated(np.column_stack([shared[:, index], own[index]]))
            for index, (name, perturbation) in enumerate(self.perturbations.items())
        }

    def moves(self, arguments: Array, names: Iterable[str]) -> Array:
        """(m, draws, a) changes in the cloud's (m, a) arguments, when these processes are perturbed."""
        moves = np.zeros((len(arguments), self.draws, arguments.shape[1]))
        for name in self.cloud.columns.keys() & names:
            prepared, columns = self.emulator.variables[name], self.cloud.columns[name]
            used = prepared.reduction.encode[self._positions[name]].any(axis=1)
            part, transform = Part(prepared, self._positions[name][used]), prepared.transform
            before = part.own(part.decode(arguments[:, None, columns]))
            after = self.perturbations[name].applied(before, part.positions, self._normals[name][:, used])
            if transform.floor:
                # Just above zero, a log would throw the point farther than zero itself.
                least = np.minimum(before / transform.unit, transform.floor)
                after = np.maximum(after / transform.unit, least) * transform.unit
            change = (transform.forward(after) - transform.forward(before)) / prepared.spread[part.positions]
            moves[..., columns] = change @ prepared.reduction.encode[part.positions]
        return moves

    def __call__(self, part: Part, unit: Array, components: Array) -> tuple[Array, Array]:
        """These elements of an output, in own units: (m, 1, k) as they are, and (m, draws, k) once perturbed."""
        stage, cloud = self.emulator.second_stage(part.variable), self.cloud
        if isinstance(stage, KnownStage):
            values = np.stack([self._known(stage, draw, unit, components, part) for draw in range(-1, self.draws)], 1)
            return values[:, :1], values[:, 1:]
        arguments, shape = cloud.arguments(unit, components), (len(unit), self.draws, -1)
        collinear = {name for name in self.perturbations if cloud.collinear.get(name)}
        before = after = stage.mean(unit, components)[:, None]
        if separate := self.perturbations.keys() - collinear:
            moves = cloud.believed(self.moves(arguments, separate))[..., -components.shape[1] :]
            moved = (components[:, None] + moves).reshape(-1, components.shape[1])
            after = stage.mean(unit.repeat(self.draws, axis=0), moved).reshape(shape)
        if collinear:
            ridge, moved = cloud.regularised(part.variable), arguments[:, None] + self.moves(arguments, collinear)
            after = after + ridge(moved.reshape(-1, arguments.shape[1])).reshape(shape) - ridge(arguments)[:, None]
        return part.own(part.decode(before)), part.own(part.decode(after))

    def _known(self, stage: KnownStage, draw: int, unit: Array, components: Array, part: Part) -> Array:
        """The function itself, with every element perturbed by one draw; by none if that is -1."""

        def perturbed(**keywords: Array) -> Any:
            for name, perturbation in self.perturbations.items() if draw >= 0 else ():
                given = keywords[name]
                flat = given.reshape(len(given), -1)
                moved = perturbation.applied(flat, self._positions[name], self._normals[name][draw])
                keywords[name] = moved.reshape(given.shape)
            return stage.function(**keywords)

        prepared = part.prepared
        whole = _Unreduced(
            prepared.grid, prepared.transform, prepared.reduction, prepared.spread, prepared.constant, prepared.modes
        )
        changed = replace(stage, function=perturbed, variables={**stage.variables, part.variable: whole})
        return changed.mean(unit, components)[:, part.positions]
