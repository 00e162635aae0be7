"""A backend's block, with the scaling that the core promises it and the generic routes it may lack."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ivcore.plugin.backend import Backend, Block, LeavesOneOut, Scores, StudentT, Training
from ivcore.schema.space import Array

_FOLDS = 10
# A spread this small beside the values is rounding.
_ROUNDING = 1e-12


def varies(values: Array) -> NDArray[np.bool_]:
    """Which columns differ between runs by more than rounding."""
    low, high = values.min(axis=0), values.max(axis=0)
    return np.asarray(high - low > _ROUNDING * np.maximum(-low, high))


def standardised(values: Array) -> tuple[Array, Array, Array]:
    """Columns with mean 0 and sd 1, then the means and sds."""
    mean = values.mean(axis=0)
    centred = values - mean
    # Squares of values near 1e-200, as of a dying population, would underflow.
    size = np.maximum(centred.max(axis=0), -centred.min(axis=0))
    centred /= size
    sd = np.sqrt(np.einsum("ne,ne->e", centred, centred) / len(values))
    centred /= sd
    return centred, mean, sd * size


def folds(points: Array, count: int, seed: int) -> list[NDArray[np.bool_]]:
    """Masks of held-out runs, with the runs at one point kept together."""
    _, point = np.unique(points, axis=0, return_inverse=True)
    fold = np.random.default_rng(seed).permutation(point.max() + 1)[point] % count
    return [fold == number for number in range(fold.max() + 1)]


@dataclass(frozen=True)
class Scaling:
    """Drops the constant arguments, and maps the others onto 0 to 1."""

    columns: NDArray[np.intp]
    low: Array
    width: Array

    @classmethod
    def of(cls, arguments: Array) -> "Scaling":
        columns = np.flatnonzero(varies(arguments))
        return cls(columns, arguments.min(axis=0)[columns], np.ptp(arguments, axis=0)[columns])

    @cached_property
    def _is_unit(self) -> bool:
        return not self.low.any() and bool((self.width == 1).all())

    def __call__(self, arguments: Array) -> Array:
        if len(self.columns) < arguments.shape[1]:
            arguments = arguments.take(self.columns, axis=1)
        return arguments if self._is_unit else (arguments - self.low) / self.width


@dataclass(frozen=True)
class ScaledBlock:
    """Takes arguments as the emulator has them: inputs on the unit cube, then components."""

    scaling: Scaling
    block: Block

    def predict(self, arguments: Array) -> StudentT:
        return self.block.predict(self.scaling(arguments))

    def mean(self, arguments: Array) -> Array:
        return self.block.mean(self.scaling(arguments))


@dataclass(frozen=True)
class Fit:
    """A block with what it was fitted to, kept only while the emulator is being built."""

    backend: Backend
    training: Training
    scaled: ScaledBlock

    @classmethod
    def of(cls, backend: Backend, inputs: Array, others: Array, components: Array, seed: int) -> "Fit":
        """Fit (runs, q) standardised `components` to `inputs` and any `others` beside them."""
        arguments = np.hstack([inputs, others])
        scaling = Scaling.of(arguments)
        training = Training(scaling(arguments), components, int((scaling.columns < inputs.shape[1]).sum()), seed)
        return cls(backend, training, ScaledBlock(scaling, backend.fit(training)))

    def held_out(self) -> StudentT:
        """Each run predicted without it."""
        return _held_out(self.backend, self.scaled.block, self.training)


def _held_out(backend: Backend, block: Block, training: Training) -> StudentT:
    if isinstance(block, LeavesOneOut):
        return block.leave_one_out()
    mean, sd = np.zeros_like(training.y), np.ones_like(training.y)
    for held in folds(training.x, _FOLDS, training.seed):
        moving = varies(training.y[~held])
        if moving.any() and varies(training.x[~held]).any():
            y, centre, spread = standardised(training.y[~held][:, moving])
            scaling = Scaling.of(training.x[~held])
            inputs = None if training.inputs is None else int((scaling.columns < training.inputs).sum())
            refit = backend.fit(Training(scaling(training.x[~held]), y, inputs, training.seed))
            predicted = refit.predict(scaling(training.x[held]))
            mean[np.ix_(held, moving)] = centre + spread * predicted.mean
            sd[np.ix_(held, moving)] = spread * predicted.sd
    return replace(block.predict(training.x[:1]), mean=mean, sd=sd)


def scores(backend: Backend, candidates: Sequence[Training]) -> Array:
    """The log density of each candidate's `y`, summed over the runs."""
    if isinstance(backend, Scores):
        return backend.score(candidates)
    totals = []
    for training in candidates:
        predicted = _held_out(backend, backend.fit(training), training)
        sd = np.maximum(predicted.sd, _ROUNDING)
        totals.append(-np.sum(np.log(sd) + 0.5 * ((training.y - predicted.mean) / sd) ** 2))
    return np.array(totals)
