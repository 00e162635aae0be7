"""The chained route: draws of the intermediates from stage 1, each put through stage 2."""

from collections.abc import Sequence

import numpy as np

from ivcore.plugin.backend import StudentT
from ivcore.schema.space import Array

DRAWS = 512


def _root(matrix: Array, power: float = 0.5) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * np.maximum(values, 1e-12) ** power @ vectors.T)


def coupled_draws(held_out: Sequence[StudentT], truths: Sequence[Array], seed: int) -> Array:
    """(DRAWS, Q + 1) standardised errors of all Q stage-1 components, then one independent column for stage 2.

    Blocks are fitted apart, but they err together. The draws have each block's own correlation within it, and
    that of the held-out errors between blocks. Every point uses these same draws, so its answer does not depend
    on its batch.
    """
    from scipy.linalg import block_diag
    from scipy.special import chdtri, ndtri

    errors = [(truth - guess.mean) / np.maximum(guess.sd, 1e-12) for guess, truth in zip(held_out, truths, strict=True)]
    white = np.hstack([error @ _root(error.T @ error / len(error), -0.5) for error in errors])
    runs, count = white.shape
    # Shrinks by the sampling variance of a correlation, which vanishes as it nears 1.
    between = white.T @ white / runs
    off_diagonal = between - np.diag(np.diag(between))
    noise = np.sum((1 - off_diagonal[abs(off_diagonal) > 1e-9] ** 2) ** 2) / runs
    weakest = max(float(np.linalg.eigvalsh(between)[0]), 0.0)
    shrinkage = min(noise / max(np.sum(off_diagonal**2), 1e-12), weakest, 1.0)
    values, vectors = np.linalg.eigh(np.eye(count) + (1 - shrinkage) * off_diagonal)
    mixing = block_diag(*(_root(guess.correlation) for guess in held_out)) @ (vectors * np.sqrt(np.maximum(values, 0)))

    random = np.random.default_rng(seed)
    half = DRAWS // 2
    strata = random.permuted(np.tile((np.arange(half) + 0.5) / half, (count + 2, 1)), axis=1).T
    base = ndtri(0.5 + strata[:, 1:] / 2) * random.choice([-1.0, 1.0], (half, count + 1))
    dof = min(guess.dof for guess in held_out)
    if np.isfinite(dof):
        base[:, :-1] /= np.sqrt(chdtri(dof, strata[:, :1]) / dof)
    # Mirrored and whitened draws make the mean and variance of a linear stage 2 exact.
    base = base @ _root(base.T @ base / half, -0.5) if count < half // 2 else base / base.std(axis=0)
    base[:, :-1] = base[:, :-1] @ mixing.T
    return np.stack([base, -base], axis=1).reshape(DRAWS, count + 1)
