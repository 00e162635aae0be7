"""The two routes from inputs to outputs, for one chunk of points."""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from ivcore.emulation.chaining import sorted_quantiles
from ivcore.emulation.selection import Part
from ivcore.plugin.backend import StudentT
from ivcore.schema.space import Array

if TYPE_CHECKING:
    from ivcore.emulation.emulator import Emulator

Route = Literal["stacked", "chained"]
ROUTES: tuple[Route, ...] = ("stacked", "chained")

_LEVELS = (0.025, 0.5, 0.975)
# Stage 2's variance costs far more than its mean and changes slowly, so fewer draws average it.
_DRAWS_FOR_VARIANCE = 16


@cache
def sds_to(level: float, dof: float) -> float:
    """How many sds a Student-t's quantile lies above its mean."""
    from scipy.special import stdtrit

    return float(stdtrit(dof, level) * np.sqrt(1 - 2 / dof))


@dataclass(frozen=True)
class MarginalPrediction:
    """(points, elements) arrays on the emulated scale."""

    mean: Array
    sd: Array
    """Of a new run."""
    noise: Array
    """The part of `sd` by which runs scatter about the mean response."""
    quantiles: tuple[Array, ...]
    """At 2.5, 50 and 97.5%, unless other levels were asked for."""


class PointBatch:
    """Points on the unit cube, with the stage-1 results that several variables share."""

    def __init__(self, emulator: "Emulator", unit: Array, levels: tuple[float, ...] = _LEVELS) -> None:
        self._emulator, self._levels = emulator, levels
        self.unit = unit
        self._means: dict[str, Array] = {}
        self._predictions: dict[str, StudentT] = {}

    def subset(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> "PointBatch":
        """Some of the points, with the means found so far."""
        places = np.flatnonzero(rows) if rows.dtype == bool else rows
        batch = PointBatch(self._emulator, self.unit.take(places, axis=0))
        batch._means = {name: means.take(places, axis=0) for name, means in self._means.items()}
        return batch

    def widest(self, variable: str, rows: NDArray[np.intp]) -> StudentT | None:
        """A quick bound on the sds of `components` at some of the points, if the block has one."""
        return self._emulator.last_blocks[variable].widest(self.arguments(variable).take(rows, axis=0))

    def arguments(self, variable: str) -> Array:
        """What the variable's last block takes: the inputs, and for a stacked block stage 1's means too."""
        stage_1 = self._emulator.blocks["stage 1"]
        if not stage_1 or variable in stage_1:
            return self.unit
        return np.concatenate([self.unit, *map(self.mean, stage_1)], axis=1)

    def mean(self, variable: str) -> Array:
        """(points, q) means of the components: by stage 1, or for an output by the stacked route."""
        if variable not in self._means:
            block = self._emulator.last_blocks.get(variable)
            self._means[variable] = block.mean(self.arguments(variable)) if block else self.unit[:, :0]
        return self._means[variable]

    def components(self, variable: str) -> StudentT:
        """As `mean`, with the whole distribution."""
        if variable not in self._predictions:
            if block := self._emulator.last_blocks.get(variable):
                predicted = block.predict(self.arguments(variable))
            else:
                predicted = StudentT(self.unit[:, :0], self.unit[:, :0], np.eye(0), np.inf)
            self._predictions[variable], self._means[variable] = predicted, predicted.mean
        return self._predictions[variable]

    def marginal(self, part: Part, route: Route = "stacked") -> MarginalPrediction:
        """The distribution of each of these elements."""
        if route == "chained" and part.variable in self._emulator.chained_outputs:
            return self._chained(part)
        return student_marginal(part, self.components(part.variable), self._levels)

    def _chained(self, part: Part) -> MarginalPrediction:
        chain, stage_2 = self._emulator.chain, self._emulator.second_stage(part.variable)
        assert chain is not None
        stage_1 = [self.components(name) for name in self._emulator.blocks["stage 1"]]
        drawn = chain.drawn(np.hstack([each.mean for each in stage_1]), np.hstack([each.sd for each in stage_1]))
        (points, draws, count), few = drawn.shape, _DRAWS_FOR_VARIANCE
        components = stage_2.mean(self.unit.repeat(draws, axis=0), drawn.reshape(-1, count)).reshape(points, draws, -1)
        centre = components.mean(axis=1)
        # Elements are linear in the components, so their moments need not be taken over every draw of every element.
        strays = (components - centre[:, None]).mT
        between = np.sum(part.weights * (strays @ strays.mT / draws @ part.weights), axis=1)
        predicted = stage_2.predict(self.unit.repeat(few, axis=0), drawn[:, :few].reshape(-1, count))
        variance = (part.decode_sd(predicted) ** 2).reshape(points, few, -1).mean(axis=1)
        loadings = np.dstack([np.broadcast_to(part.weights.T, (points, *part.weights.T.shape)), np.sqrt(variance)])
        outcomes = loadings @ np.hstack([strays, np.broadcast_to(chain.draws[:, -1], (points, 1, draws))])
        outcomes.sort(axis=2)
        mean = part.decode(centre)
        quantiles = tuple(mean + sorted_quantiles(outcomes, self._levels))
        sd = np.sqrt(variance + np.maximum(between, 0))
        # Only the stacked block sees how runs at one point scatter.
        noise = np.minimum(part.decode_noise(self.components(part.variable)), sd)
        return MarginalPrediction(mean, sd, noise, quantiles)


def student_marginal(part: Part, predicted: StudentT, levels: tuple[float, ...] = _LEVELS) -> MarginalPrediction:
    """The distribution of elements, from that of their variable's components."""
    mean, sd = part.decode(predicted.mean), part.decode_sd(predicted)
    quantiles = tuple(mean if level == 0.5 else mean + sd * sds_to(level, predicted.dof) for level in levels)
    return MarginalPrediction(mean, sd, part.decode_noise(predicted), quantiles)
