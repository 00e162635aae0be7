"""One belief about one element, carried onto the scale on which the element is emulated."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ivcore.emulation.emulator import Emulator
from ivcore.emulation.routes import sds_to
from ivcore.emulation.selection import Part
from ivcore.schema.beliefs import Beliefs, Constraint, Observation
from ivcore.schema.errors import UserError
from ivcore.schema.space import Array

# In cutoffs from an observation: where the transform is evaluated. It is taken as straight in between.
_KNOTS = np.array([0.25, 0.5, 0.75, 0.9, 1, 1.5, 3, 10, 100, 1e4, 1e6])
# In sds from the edge of a transform's domain, where it bends fastest.
_EDGE_KNOTS = np.array([1e-9, 1e-3, 0.03, 0.2])
TINY = 1e-150

Allowances = Mapping[int, Sequence[float]]
"""By the index of an observation, the declared discrepancy's sd, or its row in a root of their covariance."""


@dataclass(frozen=True, eq=False)
class Scale:
    """One element's emulated scale, and its values in the runs."""

    part: Part
    runs: Array
    """(runs,) on that scale, as the components give them."""

    @cached_property
    def edges(self) -> tuple[float, float]:
        """The own values between which the transform is defined."""
        transform = self.part.transform
        if transform.name in ("log", "boxcox"):
            return (0.0, math.inf) if transform.unit > 0 else (-math.inf, 0.0)
        return (0.0, 1.0) if transform.name == "logit" else (-math.inf, math.inf)

    @cached_property
    def _limits(self) -> tuple[float, float]:
        """Where runs lie on the transform's floor, it stands for every value from there to the edge."""
        transform, limits = self.part.transform, [-math.inf, math.inf]
        for side, edge in enumerate(self.edges):
            if math.isfinite(edge):
                floor = transform.forward(np.array([edge]))[0]
                if (self.runs >= floor - 1e-6 if side else self.runs <= floor + 1e-6).any():
                    limits[side] = floor
        return limits[0], limits[1]

    def forward(self, values: Array) -> Array:
        low, high = self.edges
        inside = np.clip(values, low + TINY, np.nextafter(high, 0) if high else -TINY)
        return np.clip(self.part.transform.forward(inside), *self._limits)


@dataclass(frozen=True, eq=False)
class Target(ABC):
    """Implausibilities are in the units of the cutoff, and never rise with the emulator's sd."""

    index: int
    """Of its belief, counting the constraints and then the observations."""
    element: str
    scale: Scale
    cutoff: float

    @abstractmethod
    def implausibility(self, mean: Array, sd: Array, dof: float) -> Array: ...

    @abstractmethod
    def interval(self, level: float) -> tuple[float, float]:
        """The means whose implausibility is at most `level` whatever their sd."""

    @abstractmethod
    def reach(self, level: float, dof: float) -> float:
        """A mean more than this many of its sds outside that interval has an implausibility above `level`."""

    def gap(self, mean: Array, level: float) -> Array:
        """How far each mean lies outside the interval; at most 0 inside."""
        low, high = self.interval(level)
        return np.maximum(low - mean, mean - high)


@dataclass(frozen=True, eq=False)
class Bounded(Target):
    belief: Constraint

    @cached_property
    def _interval(self) -> tuple[float, float]:
        (least, most), low, high = self.scale.edges, self.belief.min, self.belief.max
        return (
            -math.inf if low is None or low <= least else self.scale.forward(np.array([low]))[0],
            math.inf if high is None or high >= most else self.scale.forward(np.array([high]))[0],
        )

    def interval(self, level: float) -> tuple[float, float]:
        return self._interval

    def reach(self, level: float, dof: float) -> float:
        return sds_to(0.5 + self.belief.level / 2, dof) * level / self.cutoff

    def implausibility(self, mean: Array, sd: Array, dof: float) -> Array:
        return np.asarray(np.maximum(self.gap(mean, 0), 0) / (self.reach(1, dof) * sd + TINY))

    def __str__(self) -> str:
        low, high = self.belief.min, self.belief.max
        if low is not None and high is not None:
            return f"{self.element} from {low:g} to {high:g}"
        return f"{self.element} at least {low:g}" if high is None else f"{self.element} at most {high:g}"


@dataclass(frozen=True, eq=False)
class Observed(Target):
    """The least distance, over all true values, from the observation in own units and the emulator on its scale."""

    belief: Observation
    allowance: Sequence[float] = ()

    @cached_property
    def sd(self) -> float:
        """Of everything but the emulator, in own units."""
        return math.hypot(self.belief.total_sd, *self.allowance)

    @cached_property
    def _curve(self) -> tuple[Array, Array]:
        """True values in sds from the observation, and the same on the emulated scale."""
        value, (low, high) = self.belief.value, self.scale.edges
        sd = max(self.sd, 1e-12 * abs(value), TINY)
        knots = self.cutoff * (_KNOTS[-1:] if self.scale.part.transform.name == "none" else _KNOTS)
        own = np.concatenate([value + sd * np.r_[-knots, 0, knots], low + sd * _EDGE_KNOTS, high - sd * _EDGE_KNOTS])
        own = np.unique(own[(low < own) & (own < high)])
        return np.clip((own - value) / sd, -1e100, 1e100), self.scale.forward(own)

    def _on_curve(self, mean: Array) -> Array:
        """Beyond the last knot before an edge, all means stand for the same own value."""
        (low, high), scaled = self.scale.edges, self._curve[1]
        return np.clip(mean, scaled[0] if low > -math.inf else low, scaled[-1] if high < math.inf else high)

    def interval(self, level: float) -> tuple[float, float]:
        (sds, scaled), (least, most) = self._curve, self.scale.edges
        if level < sds[0] or -level > sds[-1]:
            return math.inf, -math.inf
        low, high = np.interp([-level, level], sds, scaled)
        return (
            -math.inf if least > -math.inf and -level <= sds[0] else low,
            math.inf if most < math.inf and level >= sds[-1] else high,
        )

    def gap(self, mean: Array, level: float) -> Array:
        is_open = self.scale.edges == (-math.inf, math.inf)
        return super().gap(mean if is_open else self._on_curve(mean), level)

    def reach(self, level: float, dof: float) -> float:
        return level

    def distance(self, mean: Array, sd: Array) -> tuple[Array, Array]:
        """Implausibilities, negative below the observation, and the emulator's share of the variance behind each."""
        variance = sd * sd + TINY**2
        if self.scale.part.transform.name == "none":
            total = variance + self.sd**2
            return (mean - self.belief.value) / np.sqrt(total), variance / total
        sds, scaled = self._curve
        steps = np.diff(sds)[:, None]
        slopes, starts = np.diff(scaled)[:, None] / (steps + TINY), sds[:-1, None]
        gaps = self._on_curve(mean) - scaled[:-1, None]
        along = np.clip((slopes * gaps - starts * variance) / (variance + slopes**2), 0, steps)
        with np.errstate(over="ignore"):
            squares = (starts + along) ** 2 + (gaps - slopes * along) ** 2 / variance
        best = squares.argmin(axis=0), np.arange(len(mean))
        signs = np.where(mean < np.interp(0, sds, scaled), -1, 1) if sds[0] < 0 else 1
        return signs * np.sqrt(squares[best]), variance / (variance + slopes[best[0], 0] ** 2)

    def implausibility(self, mean: Array, sd: Array, dof: float) -> Array:
        return abs(self.distance(mean, sd)[0])

    def __str__(self) -> str:
        declared = f", with a declared discrepancy of {math.hypot(*self.allowance):.3g}" if any(self.allowance) else ""
        return f"{self.element} = {self.belief.value:g} (sd {self.sd:.3g}{declared})"


def targets_of(emulator: Emulator, beliefs: Beliefs, allowances: Allowances) -> list[Target]:
    """One for each element of each belief. An observation with a discrepancy of its own takes no allowance."""
    found: list[Target] = []
    listed: list[Constraint | Observation] = [*beliefs.constraints, *beliefs.observations]
    for index, belief in enumerate(listed):
        selection = emulator.select(belief.element)
        (whole,), elements = selection.parts, selection.elements
        if isinstance(belief, Observation) and len(elements) > 1:
            raise UserError(f"{belief.element}: an observation is of one element. Name it, as in {elements[0]}.")
        is_masked = np.isnan(whole.prepared.constant[whole.positions])
        if is_masked.all():
            raise UserError(f"{belief.element}: no run has a value of it. Remove this belief, or add runs that do.")
        components = emulator.record.components.get(whole.variable, emulator.record.inputs[:, :0])
        for place in np.flatnonzero(~is_masked):
            part = Part(whole.prepared, whole.positions[[place]])
            shared = index, str(elements[place]), Scale(part, part.decode(components)[:, 0]), beliefs.match.cutoff
            found.append(
                Bounded(*shared, belief)
                if isinstance(belief, Constraint)
                else Observed(*shared, belief, () if belief.has_discrepancy else allowances.get(index, ()))
            )
    return found
