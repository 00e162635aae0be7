"""One fit of the `sklearn` backend. Regressors cannot be saved without pickle, so restoring fits them again."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ivcore import Block, StudentT, Training, UserError
from ivcore_sklearn.models import Array, Models

_PROBES = 64
# How far a restored prediction may move, as a share of the cross-validated error: machines round differently.
_DRIFT = 0.01
_TINY = 1e-14


@dataclass(frozen=True)
class SavedBlock:
    """All that is saved."""

    x: Array
    y: Array
    noise: Array
    seed: NDArray[np.int64]
    held_mean: Array
    """(n, q) each run predicted without its fold."""
    held_sd: Array
    """(n, q) relative."""
    probes: Array
    """Points between runs, where even regressors that pass through the runs differ."""
    probed: Array
    """The means there."""

    @classmethod
    def read(cls, state: Mapping[str, NDArray[Any]]) -> "SavedBlock":
        names = [field.name for field in fields(cls)]
        if missing := [name for name in names if name not in state]:
            raise UserError(f"A saved sklearn block is damaged: it lacks {missing[0]!r}. Fit the emulator again.")
        n, d, q, m = state["noise"].size, state["x"].shape[-1:], state["y"].shape[-1:], state["probes"].shape[:1]
        shapes = [(n, *d), (n, *q), (n,), (), (n, *q), (n, *q), m + d, m + q]
        if [state[name].shape for name in names] != shapes:
            raise UserError(
                "A saved sklearn block is damaged: its arrays do not match each other. Fit the emulator again."
            )
        return cls(**{name: state[name] for name in names})


@dataclass(frozen=True, eq=False)
class RegressorBlock(Block):
    name: str
    models: Models
    record: SavedBlock

    @classmethod
    def fit(cls, regressor: Any, training: Training, folds: int) -> "RegressorBlock":
        x, y, random = training.x, training.y, np.random.default_rng(training.seed)
        noise = np.ones(len(x)) if training.noise is None else training.noise
        models = Models(regressor, x, y, noise)
        # Runs at one point stay together, or each would give the other away.
        point = np.unique(x, axis=0, return_inverse=True)[1].ravel()
        fold = random.permutation(point.max() + 1)[point] % folds
        mean, sd = np.empty_like(y), np.empty_like(y)
        for number in range(fold.max() + 1):
            held = fold == number
            mean[held], sd[held] = Models(regressor, x[~held], y[~held], noise[~held]).predict(x[held])
        probes = x[random.integers(len(x), size=(2, _PROBES))].mean(axis=0)
        record = SavedBlock(x, y, noise, np.array(training.seed), mean, sd, probes, models.mean(probes))
        return cls(type(regressor).__name__, models, record)

    @classmethod
    def refit(cls, regressor: Any, record: SavedBlock) -> "RegressorBlock":
        block = cls(type(regressor).__name__, Models(regressor, record.x, record.y, record.noise), record)
        if (np.abs(block.mean(record.probes) - record.probed) > _DRIFT * block._error + 1e-8).any():
            raise UserError(
                f"{block.name} no longer predicts as it did when this emulator was saved. "
                "Install the version of scikit-learn that fitted it, or fit the emulator again."
            )
        return block

    def state(self) -> dict[str, NDArray[Any]]:
        return dict(vars(self.record))

    @cached_property
    def _error(self) -> Array:
        """(q,) cross-validated."""
        return np.asarray(np.sqrt(np.mean((self.record.held_mean - self.record.y) ** 2, axis=0)) + _TINY)

    @cached_property
    def _spread(self) -> tuple[Array, Array]:
        """What matches the relative sds to the cross-validated errors, and those errors' correlation."""
        unit = (self.record.held_mean - self.record.y) / self._error
        correlation = unit.T @ unit / len(unit)
        np.fill_diagonal(correlation, 1.0)
        return self._error / np.sqrt(np.mean(self.record.held_sd**2, axis=0) + _TINY**2), correlation

    def _distribution(self, mean: Array, sd: Array) -> StudentT:
        scale, correlation = self._spread
        return StudentT(mean, sd * scale, correlation, max(len(self.record.x) - 1, 3))

    def mean(self, x: Array) -> Array:
        return self.models.mean(x)

    def predict(self, x: Array) -> StudentT:
        return self._distribution(*self.models.predict(x))

    def leave_one_out(self) -> StudentT:
        """From the folds, which saves the core from fitting them again."""
        return self._distribution(self.record.held_mean, self.record.held_sd)

    def describe(self) -> str:
        return f"{self.name}, with {'its own sd scaled by' if self.models.has_sd else 'one sd from'} cross-validation"
