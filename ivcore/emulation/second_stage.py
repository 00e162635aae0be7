"""From the intermediates to one output: a fitted block, or a function that the user knows.

Both take (m, d) inputs on the unit cube and the (m, Q) components of stage 1, and give the output's components.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ivcore.emulation.blocks import ScaledBlock
from ivcore.emulation.chaining import Chain
from ivcore.emulation.preparing import Prepared
from ivcore.emulation.selection import Part
from ivcore.plugin.backend import StudentT
from ivcore.schema.errors import UserError, listing
from ivcore.schema.space import Array, InputSpace
from ivcore.schema.specification import Specification

KnownFunction = Callable[..., Any]
_MOST_VALUES_A_CALL = 4_000_000


def passed_through(specification: Specification) -> NDArray[np.bool_]:
    """Which varied inputs stage 2 takes beside the components."""
    return np.array([entry.through for entry in specification.varied.values()])


@dataclass(frozen=True)
class FittedStage:
    block: ScaledBlock
    through: NDArray[np.bool_]
    chain: Chain

    def arguments(self, unit: Array, components: Array) -> Array:
        return np.hstack([unit[:, self.through], self.chain.on_cloud(components)])

    def mean(self, unit: Array, components: Array) -> Array:
        return self.block.mean(self.arguments(unit, components))

    def predict(self, unit: Array, components: Array) -> StudentT:
        return self.block.predict(self.arguments(unit, components))


@dataclass(frozen=True)
class KnownStage:
    """The function gets arrays over points, by keyword: every intermediate, and the inputs marked `through`."""

    function: KnownFunction
    specification: Specification
    variables: Mapping[str, Prepared]
    output: str
    sd: Array
    """(q,) how far it misses the runs, as the reduction of its arguments can make it do."""

    def mean(self, unit: Array, components: Array) -> Array:
        size = max(1, _MOST_VALUES_A_CALL // sum(prepared.grid.size for prepared in self.variables.values()))
        starts = range(0, len(unit), size)
        return np.vstack([self._call(unit[start : start + size], components[start : start + size]) for start in starts])

    def predict(self, unit: Array, components: Array) -> StudentT:
        mean = self.mean(unit, components)
        return StudentT(mean, np.broadcast_to(self.sd, mean.shape), np.eye(len(self.sd)), np.inf)

    def _call(self, unit: Array, components: Array) -> Array:
        space, count = InputSpace(self.specification.varied), len(unit)
        own = dict(zip(space.names, space.from_unit(unit, clip=False).T, strict=True))
        keywords = {
            name: own.get(name, entry.value) for name, entry in self.specification.inputs.items() if entry.through
        }
        for name, prepared in self.variables.items():
            if name in self.specification.intermediates:
                part, (mine, components) = Part(prepared), np.hsplit(components, [prepared.size])
                keywords[name] = part.own(part.decode(mine)).reshape(count, *prepared.grid.shape)
        prepared = self.variables[self.output]
        try:
            returned = self.function(**keywords)
            given = returned[self.output] if isinstance(returned, Mapping) else returned
            values = np.asarray(given, dtype=float).reshape(count, prepared.grid.size)
        except Exception as error:
            raise UserError(
                f"stage_2: the function failed ({type(error).__name__}: {error}). It must take {listing(keywords)} as "
                f"arrays over points, and return a mapping that has an array over those points for {self.output}."
            ) from error
        if not np.isfinite(result := prepared.encode(values)).all():
            raise UserError(
                f"stage_2: the function gave NaN or infinity for {self.output}. If it needs an intermediate to stay "
                'positive, give that one transform = "log".'
            )
        return result
