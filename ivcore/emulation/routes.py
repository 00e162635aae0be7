"""The two routes from inputs to outputs, for one chunk of points."""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from ivcore.emulation.selection import Part
from ivcore.plugin.backend import StudentT
from ivcore.schema.space import Array
from ivcore.schema.specification import Specification

if TYPE_CHECKING:
    from ivcore.emulation.emulator import Emulator

Route = Literal["stacked", "chained"]
ROUTES: tuple[Route, ...] = ("stacked", "chained")

_LEVELS = (0.025, 0.5, 0.975)
# Stage 2's variance costs far more than its mean and changes slowly, so fewer draws average it.
_DRAWS_FOR_VARIANCE = 16


def passed_through(specification: Specification) -> NDArray[np.bool_]:
    """Which varied inputs stage 2 takes beside the components."""
    return np.array([entry.through for entry in specification.varied.values()])


@cache
def sds_to(level: float, dof: float) -> float:
    """How many sds a Student-t's quantile lies above its mean."""
    from scipy.special import stdtrit

    return float(stdtrit(dof, level) * np.sqrt(1 - 2 / dof))


@dataclass(frozen=True)
class Marginal:
    """(points, elements) arrays on the emulated scale."""

    mean: Array
    sd: Array
    quantiles: tuple[Array, ...]
    """At 2.5, 50 and 97.5%."""


class Batch:
    """Points on the unit cube, with the stage-1 results that several variables share."""

    def __init__(self, emulator: "Emulator", unit: Array) -> None:
        self._emulator = emulator
        self._unit = unit
        self._means: dict[str, Array] = {}
        self._predictions: dict[str, StudentT] = {}

    @property
    def _stacked_arguments(self) -> Array:
        means = [self.mean(name) for name in self._emulator.blocks["stage 1"]]
        return np.concatenate([self._unit, *means], axis=1) if means else self._unit

    def mean(self, variable: str) -> Array:
        """(points, q) means of the components: by stage 1, or for an output by the stacked route."""
        if variable not in self._means:
            blocks = self._emulator.blocks
            if variable in blocks["stacked"]:
                self._means[variable] = blocks["stacked"][variable].mean(self._stacked_arguments)
            elif variable in blocks["stage 1"]:
                self._means[variable] = blocks["stage 1"][variable].mean(self._unit)
            else:
                self._means[variable] = self._unit[:, :0]
        return self._means[variable]

    def components(self, variable: str) -> StudentT:
        """As `mean`, with the whole distribution."""
        if variable not in self._predictions:
            blocks = self._emulator.blocks
            if variable in blocks["stacked"]:
                predicted = blocks["stacked"][variable].predict(self._stacked_arguments)
            elif variable in blocks["stage 1"]:
                predicted = blocks["stage 1"][variable].predict(self._unit)
            else:
                predicted = StudentT(self._unit[:, :0], self._unit[:, :0], np.eye(0), np.inf)
            self._predictions[variable], self._means[variable] = predicted, predicted.mean
        return self._predictions[variable]

    def marginal(self, part: Part, route: Route) -> Marginal:
        """The distribution of each of these elements."""
        if route == "chained" and part.variable in self._emulator.blocks["stage 2"]:
            return self._chained(part)
        predicted = self.components(part.variable)
        mean, sd = part.decode(predicted.mean), part.decode_sd(predicted)
        half_width = sd * sds_to(_LEVELS[-1], predicted.dof)
        return Marginal(mean, sd, (mean - half_width, mean, mean + half_width))

    @property
    def _drawn_arguments(self) -> Array:
        """(points, draws, arguments of stage 2)"""
        emulator = self._emulator
        stage_1 = [self.components(name) for name in emulator.blocks["stage 1"]]
        mean, sd = np.hstack([each.mean for each in stage_1]), np.hstack([each.sd for each in stage_1])
        through = self._unit[:, None, passed_through(emulator.specification)]
        drawn = mean[:, None] + sd[:, None] * emulator.draws[:, :-1]
        return np.concatenate([through.repeat(len(emulator.draws), axis=1), drawn], axis=2)

    def _chained(self, part: Part) -> Marginal:
        block = self._emulator.blocks["stage 2"][part.variable]
        arguments = self._drawn_arguments
        points, draws, count = arguments.shape
        means = part.decode(block.mean(arguments.reshape(-1, count)))
        means = means.reshape(points, draws, -1)
        few = block.predict(arguments[:, :_DRAWS_FOR_VARIANCE].reshape(-1, count))
        variance = (part.decode_sd(few) ** 2).reshape(points, _DRAWS_FOR_VARIANCE, -1).mean(axis=1)
        outcomes = (
            np.ascontiguousarray(means.transpose(0, 2, 1)) + np.sqrt(variance)[..., None] * self._emulator.draws[:, -1]
        )
        outcomes.sort(axis=2)
        # The draws are stratified, so the k-th of them stands at the level (k + 1/2) / draws.
        ranks, shares = np.divmod(np.array(_LEVELS) * draws - 0.5, 1)
        quantiles = tuple(
            outcomes[..., int(rank)] * (1 - share) + outcomes[..., int(rank) + 1] * share
            for rank, share in zip(ranks, shares, strict=True)
        )
        return Marginal(means.mean(axis=1), np.sqrt(variance + means.var(axis=1)), quantiles)
