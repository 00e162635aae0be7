"""A backend's block, with the scaling that the core promises it and the generic routes it may lack."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, cast

import numpy as np
from numpy.typing import NDArray

from ivcore.plugin.backend import (
    Backend,
    Block,
    BoundsSpread,
    CovariesPoints,
    LeavesOneOut,
    Rehearses,
    StudentT,
    Training,
)
from ivcore.schema.space import Array

Stage = Literal["stage 1", "stage 2", "stacked"]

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


def some_components(predicted: StudentT, columns: NDArray[np.intp]) -> StudentT:
    noise = predicted.noise[..., columns] if isinstance(predicted.noise, np.ndarray) else predicted.noise
    correlation = predicted.correlation[np.ix_(columns, columns)]
    return StudentT(predicted.mean[:, columns], predicted.sd[:, columns], correlation, predicted.dof, noise)


@dataclass(frozen=True)
class Scatter:
    """How the replicates of a stochastic simulator scatter about their mean."""

    logs: "ScaledBlock"
    """From the inputs to the logs of the components' variances."""
    gain: Array
    """(q,) factors on those variances."""
    of_means: Array
    """(q,) the average variance that this leaves in the means that the main block was fitted to."""
    correlation: Array

    def variance(self, arguments: Array) -> Array:
        """(m, q) from arguments that start with the inputs."""
        return self.gain * np.exp(np.minimum(self.logs.mean(arguments), 100))

    def added_to(self, predicted: StudentT, arguments: Array) -> StudentT:
        """From the main block's prediction of a mean of replicates to that of one run."""
        noise = self.variance(arguments)
        sd = self.sd_of_run(predicted.sd, predicted.noise, noise)
        return StudentT(predicted.mean, sd, self.correlation, predicted.dof, np.sqrt(noise))

    def sd_of_run(self, sd: Array, nugget_sd: Array | float, variance: Array) -> Array:
        """From the main block's sds and the scatter's `variance`. An export puts expressions through this."""
        # A nugget well beyond the known noise is lack of fit, and stays.
        latent = np.maximum(sd**2 - np.minimum(np.square(nugget_sd), 2 * self.of_means), 0)
        return cast(Array, np.sqrt(latent + variance))


@dataclass(frozen=True)
class ScaledBlock:
    """Takes arguments as the emulator has them: inputs on the unit cube, then components."""

    scaling: Scaling
    block: Block
    centre: Array
    spread: Array
    """With `centre`, undoes the standardising that the backend is promised; both are empty if none was needed."""
    columns: NDArray[np.intp] | None = None
    """This variable's components, in a block that it shares with others."""
    scatter: Scatter | None = None

    def unscaled(self, predicted: StudentT) -> StudentT:
        if len(self.spread):
            mean, sd = self.centre + self.spread * predicted.mean, self.spread * predicted.sd
            predicted = replace(predicted, mean=mean, sd=sd, noise=self.spread * predicted.noise)
        return predicted if self.columns is None else some_components(predicted, self.columns)

    def predict(self, arguments: Array) -> StudentT:
        predicted = self.unscaled(self.block.predict(self.scaling(arguments)))
        return self.scatter.added_to(predicted, arguments) if self.scatter else predicted

    def mean(self, arguments: Array) -> Array:
        mean = self.block.mean(self.scaling(arguments))
        if len(self.spread):
            mean = self.centre + self.spread * mean
        return mean if self.columns is None else mean[:, self.columns]

    def widest(self, arguments: Array) -> StudentT | None:
        """A quick bound on the sds of `predict`, if the block has one. Its means are not to be used."""
        if self.scatter or not isinstance(self.block, BoundsSpread):
            return None
        widest = self.block.widest(self.scaling(arguments))
        return widest and self.unscaled(widest)

    @property
    def covaries(self) -> bool:
        return isinstance(self.block, CovariesPoints)

    def between(self, arguments: Array, other: Array) -> Array:
        """(m, k) correlations of the errors of two different runs. Only for a block that `covaries`."""
        assert isinstance(self.block, CovariesPoints)
        correlation = self.block.between(self.scaling(arguments), self.scaling(other))
        if self.scatter:
            plain = replace(self, scatter=None)
            shares = [(plain.predict(at).sd / self.predict(at).sd).mean(axis=1) for at in (arguments, other)]
            correlation = correlation * np.outer(*shares)
        return correlation

    def describe(self) -> str:
        return "shared block: " * (self.columns is not None) + self.block.describe()


@dataclass(frozen=True)
class Fit:
    """A block with what it was fitted to, kept only while the emulator is being built."""

    backend: Backend
    training: Training
    scaled: ScaledBlock

    @classmethod
    def of(
        cls, backend: Backend, inputs: Array, others: Array, components: Array, seed: int, noise: Array | None = None
    ) -> "Fit":
        """Fit (runs, q) `components` to `inputs` and any `others` beside them."""
        arguments = np.hstack([inputs, others])
        scaling = Scaling.of(arguments)
        # Means of replicates can agree exactly, and a backend is promised no constant column.
        components = components + 1e-9 * np.outer(np.cos(np.arange(len(inputs))), ~varies(components))
        y, centre, spread = standardised(components)
        if np.allclose([centre, spread - 1], 0, atol=1e-9):
            y, centre, spread = components, centre[:0], spread[:0]
        training = Training(scaling(arguments), y, int((scaling.columns < inputs.shape[1]).sum()), seed, noise)
        return cls(backend, training, ScaledBlock(scaling, backend.fit(training), centre, spread))

    def held_out(self) -> StudentT:
        """Each run predicted without it."""
        return self.scaled.unscaled(_held_out(self.backend, self.scaled.block, self.training))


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
    return replace(block.predict(training.x[:1]), mean=mean, sd=sd, noise=0.0)


def rehearsals(backend: Backend, candidates: Sequence[Training]) -> list[StudentT]:
    """For each candidate, the prediction of each run from the others, as quickly as the backend can."""
    if isinstance(backend, Rehearses):
        return backend.rehearse(candidates)
    return [_held_out(backend, backend.fit(training), training) for training in candidates]
