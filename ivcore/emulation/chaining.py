"""What links stage 1 to stage 2: draws of the intermediates that err together, and stay on the cloud of runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ivcore.plugin.backend import StudentT
from ivcore.schema.space import Array

DRAWS = 512
_STANDARD_ERRORS = 3.0
# Along a direction with a smaller sd than this, the runs cannot show what stage 2 does. Components have sd 1.
_THIN = 0.15
_MARGIN = 1.25


def sorted_quantiles(ordered: Array, levels: Sequence[float]) -> Array:
    """(levels, ...) from (..., draws) in rising order. Being stratified, the k-th stands at (k + 1/2) / draws."""
    below, beyond = np.divmod(np.array(levels) * ordered.shape[-1] - 0.5, 1)
    low, high = ordered[..., below.astype(int)], ordered[..., below.astype(int) + 1]
    return np.asarray(np.moveaxis(low + beyond * (high - low), -1, 0))


def matrix_root(matrix: Array, power: float = 0.5) -> Array:
    """The symmetric root of a covariance matrix, which may be singular."""
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * np.maximum(values, 1e-14 * values.max(initial=1e-200)) ** power @ vectors.T)


def _moments(values: Array) -> Array:
    return np.asarray(values.T @ values / len(values))


@dataclass(frozen=True)
class Chain:
    """Over all Q stage-1 components, side by side in the order of their blocks."""

    recentring: Array
    """(Q, Q) takes stage 1's means back toward the cloud, along directions in which they say nothing."""
    typical_sd: Array
    """(Q,) stage 1's root mean square sd."""
    draws: Array
    """(DRAWS, Q + 1) errors at a point of typical sd, then one standardised column for stage 2's own error.

    Every point uses these same draws, so its answer does not depend on its batch.
    """
    thin: Array
    """(Q, t) the directions in which the runs' components hardly vary."""
    reach: Array
    """(2, t) how far along each of them stage 2 is believed."""

    @classmethod
    def of(cls, held_out: Sequence[StudentT], truths: Sequence[Array], seed: int) -> Self:
        """From each block's held-out predictions of the runs, and the runs' components."""
        values, means = np.hstack(truths), np.hstack([guess.mean for guess in held_out])
        sd = np.hstack([guess.sd for guess in held_out]) + 1e-12
        recentring, typical_sd = _recentring(values, means), np.sqrt(np.mean(sd**2, axis=0))
        # Blocks may allow for more error than leave-one-out shows, and so must the draws.
        allowance = 1 / np.sqrt(np.mean(((values - means) / sd) ** 2) + 1e-12)
        errors = allowance * (values - means @ recentring) / _size(sd, typical_sd)
        draws = _base_draws(values.shape[1], min(guess.dof for guess in held_out), seed)
        variances, directions = np.linalg.eigh(_moments(errors))
        draws[:, :-1] = draws[:, :-1] @ (directions * np.sqrt(np.maximum(variances, 0))).T

        variances, directions = np.linalg.eigh(_moments(values))
        thin = directions[:, variances < _THIN**2]
        reach = _MARGIN * np.array([(values @ thin).min(axis=0), (values @ thin).max(axis=0)])
        return cls(recentring, typical_sd, draws, thin, reach)

    def drawn(self, mean: Array, sd: Array) -> Array:
        """(m, DRAWS, Q) components from stage 1's (m, Q) means and sds."""
        return np.asarray((mean @ self.recentring)[:, None] + _size(sd, self.typical_sd)[:, None] * self.draws[:, :-1])

    def on_cloud(self, components: Array) -> Array:
        """The nearest (m, Q) components at which stage 2 is not extrapolating across the cloud."""
        along = components @ self.thin
        return np.asarray(components + (np.clip(along, *self.reach) - along) @ self.thin.T)


def _size(sd: Array, typical_sd: Array) -> Array:
    """(m, 1) one factor for all components, since separate ones would undo the cancelling of their errors."""
    return np.asarray(np.sqrt(np.mean((sd / typical_sd) ** 2, axis=1, keepdims=True)))


def _recentring(values: Array, means: Array) -> Array:
    """Regress the error on the mean along each principal direction of the errors, where the slope is clear."""
    errors = values - means
    whitener = matrix_root(_moments(means) + _moments(errors), -0.5)
    basis = whitener @ np.linalg.eigh(_moments(errors @ whitener))[1]
    errors, means = errors @ basis, means @ basis
    squares = np.sum(means**2, axis=0) + 1e-300
    slopes = np.sum(errors * means, axis=0) / squares
    variances = np.mean((errors - slopes * means) ** 2, axis=0) / squares
    slopes = np.where(slopes**2 > _STANDARD_ERRORS**2 * variances, np.clip(slopes, -1, 0), 0)
    return np.asarray(np.eye(len(basis)) + basis * slopes @ np.linalg.inv(basis))


def _base_draws(count: int, dof: float, seed: int) -> Array:
    """(DRAWS, count + 1) stratified Student-t draws. Mirrored and whitened, they are exact for a linear stage 2."""
    from scipy.special import chdtri, ndtri

    random, half = np.random.default_rng(seed), DRAWS // 2
    strata = random.permuted(np.tile((np.arange(half) + 0.5) / half, (count + 2, 1)), axis=1).T
    base = ndtri(0.5 + strata[:, 1:] / 2) * random.choice([-1.0, 1.0], (half, count + 1))
    if np.isfinite(dof):
        base[:, :-1] /= np.sqrt(chdtri(dof, strata[:, :1]) / dof)
    base = base @ matrix_root(_moments(base), -0.5) if count < half // 2 else base / base.std(axis=0)
    return np.stack([base, -base], axis=1).reshape(DRAWS, count + 1)
