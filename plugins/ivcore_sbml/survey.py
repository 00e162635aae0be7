"""Trial runs that choose the duration, the inputs and the ranges of a model's first study."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ivcore import UserError
from ivcore_sbml.network import Network
from ivcore_sbml.solver import Solver

Array = NDArray[np.float64]

MOST_INPUTS = 8
MOST_VARIABLES = 20
_MOST_SCREENED = 500
_DURATIONS = [float(f"{digit}e{power}") for power in range(-4, 8) for digit in (1, 2, 5)]
_UNSETTLED_DURATION = 100.0
_FACTORS = (2.0, 1.5, 1.25, 1.1)
_STEPS = 50
_TRIALS = 40
_NUDGE = 1.01
_NOISE = 1e-6


@dataclass(frozen=True)
class Survey:
    duration: float
    inputs: list[str]
    factor: float
    """Each input ranges from its value divided by this to its value times this."""
    reactions: list[str]
    outputs: list[str]

    @classmethod
    def of(cls, network: Network) -> Self:
        if not network.outputs:
            raise UserError("nothing in the model changes with time, so it has no output. Check the file.")
        trials = _Trials(Solver(network), [*network.outputs, *network.reactions])
        duration = _duration(trials, len(network.outputs))
        usual = trials.run({}, duration)
        size = np.abs(usual).max(axis=1, keepdims=True) + np.finfo(float).tiny
        values = {name: entry.value for name, entry in network.inputs.items() if entry.value}
        # Starting values come last: they are more often the conditions of an experiment than unknowns.
        candidates = [name for name in values if not name.startswith("init(")] or list(values)
        effects = {
            name: np.nan_to_num(np.abs(trials.run({name: values[name] * _NUDGE}, duration) - usual) / size).mean(axis=1)
            for name in candidates[:_MOST_SCREENED]
        }
        ranked = sorted(effects, key=lambda name: -effects[name].sum())
        varied = {name: values[name] for name in ranked[:MOST_INPUTS] if effects[name].max() > _NOISE}
        response = dict(zip(trials.variables, sum((effects[name] for name in varied), 0 * size[:, 0]), strict=True))
        if not (outputs := _most_responsive(network.outputs, response)):
            raise UserError("no parameter of the model affects its species. Check that it has kinetic laws.")
        factor = next((to for to in _FACTORS if _stays_alike(trials, varied, to, duration, size)), _FACTORS[-1])
        return cls(duration, list(varied), factor, _most_responsive(network.reactions, response), outputs)


@dataclass(frozen=True)
class _Trials:
    solver: Solver
    variables: list[str]

    def run(self, point: Mapping[str, float], duration: float) -> Array:
        """(variables, times); all NaN if the solver gives up."""
        try:
            values = self.solver.solve(point, self.variables, duration, _STEPS)
        except RuntimeError:
            values = np.full((len(self.variables), _STEPS + 1), np.nan)
        return values if np.isfinite(values).all() else np.full_like(values, np.nan)


def _duration(trials: _Trials, outputs: int) -> float:
    """The first round duration by which nine in ten outputs have settled, or one has swung to and fro twice."""
    longest = None
    for duration in _DURATIONS:
        values = trials.run({}, duration)[:outputs]
        if np.isnan(values).any():
            break
        longest = min(duration, _UNSETTLED_DURATION)
        spans = np.ptp(values, axis=1)
        moving = spans > 1e-3 * np.abs(values).max(axis=1)
        if moving.any():
            shapes = values[moving] / spans[moving, None]
            is_settled = np.ptp(shapes[:, -_STEPS // 5 :], axis=1) < 0.05
            travel = np.abs(np.diff(shapes, axis=1)).sum(axis=1)
            # A fast start can settle while most of the model has yet to move.
            if travel.max() > 3.5 or (is_settled.mean() >= 0.9 and _has_moved(trials, duration, values)):
                return duration
    if longest is None:
        raise UserError("the model cannot be integrated from its own starting values. Check its kinetic laws.")
    return longest


def _has_moved(trials: _Trials, duration: float, values: Array) -> bool:
    """Whether most outputs have already spanned half of what they do in a run a hundred times as long."""
    later = np.ptp(trials.run({}, 100 * duration)[: len(values)], axis=1)
    return bool(np.mean(np.ptp(values, axis=1) < later / 2) <= 0.5)


def _stays_alike(trials: _Trials, varied: Mapping[str, float], factor: float, duration: float, size: Array) -> bool:
    """Whether trial runs all finish, with nothing ten times its usual size. More suggests a change of regime."""
    for powers in np.random.default_rng(0).uniform(-1, 1, (_TRIALS, len(varied))):
        point = {name: value * factor**power for (name, value), power in zip(varied.items(), powers, strict=True)}
        if not (np.abs(trials.run(point, duration)) <= 10 * size + _NOISE * np.median(size)).all():
            return False
    return True


def _most_responsive(entries: Mapping[str, object], response: Mapping[str, float]) -> list[str]:
    kept = sorted(entries, key=lambda name: -response[name])[:MOST_VARIABLES]
    return [name for name in entries if name in kept and response[name] > _NOISE]
