"""Do the intermediates separate the inputs from an output? They do not if the inputs predict what stage 2 misses."""

from dataclasses import dataclass

import numpy as np

from ivcore.emulation.blocks import Fit, ScaledBlock, standardised
from ivcore.emulation.emulator import Emulator
from ivcore.emulation.fitting import backend_of
from ivcore.emulation.second_stage import passed_through
from ivcore.schema.space import Array

LEAST_EFFECT = 0.03
"""In sds of the output. Even an exact stage 2 leaves a small error that the inputs can predict."""

_LEAST_SHARE = 0.2
_STANDARD_ERRORS = 3.0
_NAMED_SHARE = 0.25
_MOST_RUNS, _MOST_COMPONENTS = 300, 3


@dataclass(frozen=True)
class Sufficiency:
    inputs: tuple[str, ...] = ()
    """Those that reach the output by some other way than the intermediates' components, strongest first."""
    effect: float = 0.0
    """The sd of what they add, over that of the output's component."""

    @property
    def sufficient(self) -> bool:
        return not self.inputs


def sufficiency(emulator: Emulator, output: str) -> Sufficiency:
    """Fit the inputs to stage 2's leave-one-out errors, and see whether that predicts each error from the others."""
    record, specification = emulator.record, emulator.specification
    if output in record.held_out["stage 2"]:
        guess = record.held_out["stage 2"][output].mean
    else:
        components = np.hstack([record.components[name] for name in emulator.blocks["stage 1"]])
        guess = emulator.second_stage(output).mean(record.inputs, components)
    random = np.random.default_rng(specification.seed)
    rows = random.permutation(np.unique(record.inputs, axis=0, return_index=True)[1])[:_MOST_RUNS]
    inputs, errors = record.inputs[rows], (record.components[output] - guess)[rows]
    sizes = errors.std(axis=0)
    for column in np.argsort(-sizes)[: min(_MOST_COMPONENTS, np.sum(sizes > LEAST_EFFECT))]:
        error = errors[:, [column]]
        fit = Fit.of(backend_of(specification, output), inputs, inputs[:, :0], error, specification.seed)
        # Clipping and ranks keep a few extreme runs from making or hiding a finding.
        predicted = fit.held_out().mean.clip(error.min(), error.max())
        gain = float(error.var() - np.mean((error - predicted) ** 2))
        is_large = gain > max(LEAST_EFFECT**2, _LEAST_SHARE * error.var())
        if is_large and _rank_correlation(error, predicted) > _STANDARD_ERRORS / np.sqrt(len(error)):
            effects = _total_effects(fit.scaled, inputs, random.permutation(inputs))
            named = (effects >= _NAMED_SHARE * effects.max()) & ~passed_through(specification)
            if named.any():
                return Sufficiency(tuple(emulator.space.names[k] for k in np.argsort(-effects) if named[k]), gain**0.5)
    return Sufficiency()


def _rank_correlation(one: Array, other: Array) -> float:
    ranks = standardised(np.hstack([one, other]).argsort(axis=0).argsort(axis=0).astype(float))[0]
    return float(ranks.prod(axis=1).mean())


def _total_effects(block: ScaledBlock, points: Array, others: Array) -> Array:
    """How much the block's mean moves when each input in turn is taken from another run."""
    base, swaps = block.mean(points), np.eye(points.shape[1], dtype=bool)
    return np.array([np.mean((block.mean(np.where(swap, others, points)) - base) ** 2) for swap in swaps])
