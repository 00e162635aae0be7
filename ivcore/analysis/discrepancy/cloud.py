"""The cloud that the runs make among stage 2's arguments, and what its thin directions hide."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ivcore.analysis.discrepancy.ridge import Ridge
from ivcore.emulation.emulator import Emulator
from ivcore.emulation.second_stage import passed_through
from ivcore.schema.space import Array

# Along a direction with less variance than this, where each argument has 1, stage 2's slope is not believed.
# It is also the penalty of the regularised stage 2.
_THIN = 0.1
_LINKED = 0.05
_SLIGHT_PENALTY = 1e-3
_MOST_RUNS_FOR_SURFACES, _LEAST_SPARE_RUNS = 500, 5


class Cloud:
    """Its arguments are the inputs marked `through`, then the components, all standardised."""

    def __init__(self, emulator: Emulator) -> None:
        self._record, processes = emulator.record, list(emulator.blocks["stage 1"])
        self._through = passed_through(emulator.specification)
        inputs = self._record.inputs[:, self._through]
        self._centre, self._spread = inputs.mean(axis=0), np.maximum(inputs.std(axis=0), 1e-12)
        sizes = {name: 1 for name, entry in emulator.specification.varied.items() if entry.through}
        sizes |= {name: emulator.variables[name].size for name in processes}
        edges = np.cumsum([0, *sizes.values()]).tolist()
        self.columns: Mapping[str, slice] = {name: slice(*edges[at : at + 2]) for at, name in enumerate(sizes)}
        self.components = np.hstack([self._record.components[name] for name in processes])
        self.runs = self.arguments(self._record.inputs, self.components)
        variances, self._directions = np.linalg.eigh(np.atleast_2d(np.cov(self.runs.T, bias=True)))
        self._variances = np.maximum(variances, 1e-12)
        # Shrinks a move along each thin direction, and leaves the others whole.
        self._filter = self._directions * np.minimum(self._variances / _THIN, 1) @ self._directions.T
        self._regularised: dict[str, Ridge] = {}

    def arguments(self, unit: Array, components: Array) -> Array:
        return np.hstack([(unit[:, self._through] - self._centre) / self._spread, components])

    def believed(self, moves: Array) -> Array:
        """Moves shrunk along the thin directions within each process. None spills into another process."""
        return np.concatenate([moves[..., own] @ self._filter[own, own] for own in self.columns.values()], axis=-1)

    def is_outside(self, arguments: Array) -> NDArray[np.bool_]:
        """Which points lie farther from the centre than any run, by Mahalanobis distance or in one argument."""
        mine, runs = (((each @ self._directions) ** 2 / self._variances).sum(-1) for each in (arguments, self.runs))
        is_beyond = (arguments < self.runs.min(axis=0) - 1e-9) | (arguments > self.runs.max(axis=0) + 1e-9)
        return np.asarray((mine > runs.max()) | is_beyond.any(axis=-1))

    def regularised(self, output: str) -> Ridge:
        """A stage 2 that shares an effect among collinear arguments."""
        if output not in self._regularised:
            self._regularised[output] = Ridge.fit(self.runs, self._record.components[output], _THIN)
        return self._regularised[output]

    @cached_property
    def collinear(self) -> dict[str, list[str]]:
        """For each argument, the others that the runs cannot tell it from, the closest first."""
        found = {}
        curves = {name: self._fixed_by(self.runs[:, its], degree=3) for name, its in self.columns.items()}
        for name, mine in self.columns.items():
            others = {other: its for other, its in self.columns.items() if other != name}
            shared = {other: float(np.linalg.norm(self._filter[mine, its], 2)) for other, its in others.items()}
            closest = sorted(shared, key=lambda other: -shared[other])
            found[name] = [other for other in closest if shared[other] > _LINKED or curves[other][mine].any()]
            if others and not found[name] and self._follows_the_rest(mine):
                found[name] = closest
        for name, linked in found.items():
            for other in linked:
                found[other] += [name] * (name not in found[other])
        return found

    def _fixed_by(self, given: Array, degree: int) -> NDArray[np.bool_]:
        """Which arguments all but follow from a sum of polynomials in the columns of `given`."""
        terms = np.hstack([given[:, :1] ** 0, *(given**power for power in range(1, degree + 1))])
        errors, spare = self.runs - terms @ np.linalg.lstsq(terms, self.runs)[0], len(terms) - terms.shape[1]
        return np.asarray((np.sum(errors**2, axis=0) < _THIN * spare) & (spare >= _LEAST_SPARE_RUNS))

    def _follows_the_rest(self, mine: slice) -> bool:
        """Whether the others together fix one of these components, by a small difference or along a surface."""
        rest, few = np.delete(self.runs, mine, axis=1), slice(None, None, -(-len(self.runs) // _MOST_RUNS_FOR_SURFACES))
        if self._fixed_by(rest, degree=1)[mine].any():
            return True
        return bool(Ridge.fit(rest[few], self.runs[few, mine], _SLIGHT_PENALTY).unexplained.min() < _THIN)
