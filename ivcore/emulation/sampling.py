"""Joint realisations: whole functions drawn from the emulator, coherent across elements, variables and points."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ivcore.emulation.chaining import matrix_root
from ivcore.emulation.routes import PointBatch
from ivcore.emulation.selection import Part, Selection
from ivcore.parallel import thread_map
from ivcore.plugin.backend import StudentT
from ivcore.schema.errors import UserError
from ivcore.schema.space import Array

if TYPE_CHECKING:
    from ivcore.emulation.emulator import Emulator

MOST_VALUES = 1_000_000_000
_MOST_EXACT, _ANCHORS = 1500, 500
_POINTS_AT_ONCE = 2048
# Smaller eigenvalues of a correlation matrix are the rounding of a variance that was found by subtraction.
_LEAST_EIGENVALUE = 1e-7


def coupling(held_out: Sequence[StudentT], truths: Sequence[Array]) -> Array:
    """A root of the correlation among all components: each block's own within it, the held-out errors' between."""
    from scipy.linalg import block_diag

    if not held_out:
        return np.empty((0, 0))
    errors = [(truth - guess.mean) / (guess.sd + 1e-12) for guess, truth in zip(held_out, truths, strict=True)]
    white = np.hstack([error @ matrix_root(error.T @ error / len(error), -0.5) for error in errors])
    between = white.T @ white / len(white)
    between *= 1 - block_diag(*(np.ones_like(guess.correlation) for guess in held_out))
    # Shrunk by the sampling variance of the correlations, which vanishes as they near 1.
    noise = np.sum((1 - between[between != 0] ** 2) ** 2) / len(white)
    between *= max(1 - noise / max(np.sum(between**2), 1e-12), 0)
    own = block_diag(*(matrix_root(guess.correlation) for guess in held_out))
    return np.asarray(own @ matrix_root(np.eye(len(between)) + between))


def realise(
    emulator: "Emulator", unit: Array, selection: Selection, count: int, seed: int, *, noise: bool = True
) -> Array:
    """(count, points, elements) in own units: of new runs, or without `noise` of the mean response.

    Up to 1,500 distinct points the draws are exact. Beyond that they are exact at 500 anchors and conditioned on
    those elsewhere, and the variance that the anchors leave is drawn apart for each point.
    """
    if not 0 < count * len(unit) * selection.size <= MOST_VALUES:
        raise UserError(f"Samples, points and elements must multiply to between 1 and {MOST_VALUES:,}. Change one.")
    unit, place = np.unique(unit, axis=0, return_inverse=True)
    random = np.random.default_rng(seed)
    is_exact = len(unit) <= _MOST_EXACT
    anchors = PointBatch(emulator, unit if is_exact else random.choice(unit, _ANCHORS, replace=False))
    # The same normals serve every block, which is what makes their errors go together.
    shared, tails = (
        random.standard_normal((len(anchors.unit), count, len(emulator.coupling))),
        random.random((count, 1)),
    )
    names = dict.fromkeys(part.variable for part in selection.parts if part.prepared.size)
    fields = {name: _Field(emulator, name, selection, anchors, shared, random, is_exact, noise) for name in names}
    result = np.zeros((len(unit), count, selection.size))

    def fill(job: tuple[int, np.random.Generator]) -> None:
        rows, random = slice(job[0], job[0] + _POINTS_AT_ONCE), job[1]
        batch = anchors if is_exact else PointBatch(emulator, unit[rows])
        apart = None if is_exact else random.standard_normal((len(batch.unit), *shared.shape[1:]))
        drawn = {name: field.draw(batch, apart, tails, random) for name, field in fields.items()}
        for part in selection.parts:
            scaled = result[rows, :, part.columns]
            if part.variable in drawn:
                components, of_modes = drawn[part.variable]
                scaled = part.decode(components) + of_modes @ fields[part.variable].modes[part]
            result[rows, :, part.columns] = part.own(scaled)

    starts = range(0, len(unit), _POINTS_AT_ONCE)
    thread_map(fill, list(zip(starts, random.spawn(len(starts)), strict=True)))
    return result[place].swapaxes(0, 1)


def _fewest_modes(parts: Sequence[Part]) -> dict[Part, Array]:
    """For the parts of one variable, modes with the same covariance as its own but no more of them than elements."""
    modes = np.hstack([part.modes for part in parts])
    if modes.shape[1] < len(modes):
        modes = np.asarray(np.linalg.qr(modes, mode="r"))
    edges = np.cumsum([len(part.positions) for part in parts])[:-1]
    return dict(zip(parts, np.hsplit(modes, edges), strict=True))


class _Field:
    """One variable's standardised errors as a random function: of its components, then of its left-out modes."""

    def __init__(
        self,
        emulator: "Emulator",
        variable: str,
        selection: Selection,
        anchors: PointBatch,
        shared: Array,
        random: np.random.Generator,
        is_exact: bool,
        noise: bool,
    ) -> None:
        self._variable, self._block, self._noise = variable, emulator.last_blocks[variable], noise
        if not self._block.covaries:
            raise UserError(
                f"{variable}: its backend does not say how errors at two points go together, so there are no joint "
                "samples of it. Fit it with the gp or linear backend, on at most a few thousand runs."
            )
        owners = [name for name in emulator.last_blocks for _ in range(emulator.variables[name].size)]
        self._mixing = emulator.coupling[[name == variable for name in owners]]
        parts = [part for part in selection.parts if part.variable == variable]
        self.modes = _fewest_modes(parts)
        of_modes = random.standard_normal((*shared.shape[:2], len(self.modes[parts[0]])))
        self._normals = np.dstack([shared @ self._mixing.T, of_modes])
        self._anchors = anchors.arguments(variable)
        among = self._block.between(self._anchors, self._anchors)
        if is_exact:
            np.fill_diagonal(among, self._share(anchors.components(variable)))
        values, vectors = np.linalg.eigh(among)
        kept = values > (0 if is_exact else max(_LEAST_EIGENVALUE, -10 * values[0]))
        self._root = vectors[:, kept] * values[kept] ** (0.5 if is_exact else -0.5) @ vectors[:, kept].T

    def _share(self, predicted: StudentT) -> Array:
        """(m,) how much of each point's variance is to be drawn."""
        left_out = 0.0 if self._noise else predicted.noise
        return np.asarray(np.maximum(1 - np.mean((left_out / (predicted.sd + 1e-300)) ** 2, axis=1), 0))

    def draw(
        self, batch: PointBatch, apart: Array | None, tails: Array, random: np.random.Generator
    ) -> tuple[Array, Array]:
        """(m, count, q) components and (m, count, r) weights of the modes. Without `apart`, at the anchors."""
        from scipy.special import chdtri

        predicted, loadings = batch.components(self._variable), self._root
        if apart is not None:
            loadings = self._block.between(batch.arguments(self._variable), self._anchors) @ self._root
        explained, share = np.vecdot(loadings, loadings), self._share(predicted)
        field = np.tensordot(loadings / np.sqrt(np.maximum(explained, 1))[:, None], self._normals, 1)
        errors, of_modes = np.dsplit(field, [len(self._mixing)])
        if apart is not None:
            errors += np.sqrt(np.maximum(share - explained, 0))[:, None, None] * (apart @ self._mixing.T)
        of_modes += np.sqrt(np.maximum(1 - explained, 0))[:, None, None] * random.standard_normal(of_modes.shape)
        if np.isfinite(predicted.dof):
            errors *= np.sqrt((predicted.dof - 2) / chdtri(predicted.dof, tails))
        return predicted.mean[:, None] + predicted.sd[:, None] * errors, of_modes
