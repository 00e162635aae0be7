"""Joint realisations: whole functions drawn from the emulator, coherent across elements, variables and points."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ivcore.emulation.blocks import ScaledBlock
from ivcore.emulation.chaining import matrix_root
from ivcore.emulation.routes import Batch
from ivcore.emulation.selection import Selection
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
    from scipy.special import chdtri

    if not 0 < count * len(unit) * selection.size <= MOST_VALUES:
        raise UserError(f"Samples, points and elements must multiply to between 1 and {MOST_VALUES:,}. Change one.")
    unit, place = np.unique(unit, axis=0, return_inverse=True)
    random = np.random.default_rng(seed)
    anchors = Batch(emulator, unit if len(unit) <= _MOST_EXACT else random.choice(unit, _ANCHORS, replace=False))
    blocks = {part.variable: emulator.last_blocks[part.variable] for part in selection.parts if part.prepared.size}
    roots = {name: _inverse_root(name, block, anchors.arguments(name)) for name, block in blocks.items()}
    edges = np.cumsum([emulator.variables[name].size for name in emulator.last_blocks])[:-1]
    mixing = dict(zip(emulator.last_blocks, np.vsplit(emulator.coupling, edges), strict=False))
    # The same normals serve every block, which is what makes their errors go together.
    shared = random.standard_normal((len(anchors.unit), count, len(emulator.coupling)))
    modes = {name: random.standard_normal((*shared.shape[:2], len(emulator.variables[name].modes))) for name in blocks}
    at_anchors = {name: np.dstack([shared @ mixing[name].T, modes[name]]) for name in blocks}
    tails = random.random((count, 1))
    result = np.empty((len(unit), count, selection.size))

    def fill(job: tuple[int, np.random.Generator]) -> None:
        rows, random = slice(job[0], job[0] + _POINTS_AT_ONCE), job[1]
        batch = Batch(emulator, unit[rows])
        size = len(batch.unit), count
        apart = random.standard_normal((*size, len(emulator.coupling)))
        components, left_out = {}, {}
        for name, block in blocks.items():
            predicted = batch.components(name)
            loadings = block.between(batch.arguments(name), anchors.arguments(name)) @ roots[name]
            explained = np.vecdot(loadings, loadings)[:, None]
            field = np.tensordot(loadings / np.sqrt(np.maximum(explained, 1)), at_anchors[name], 1)
            errors, of_modes = np.dsplit(field, [len(mixing[name])])
            rest = 1 - explained - (0 if noise else (predicted.noise / (predicted.sd + 1e-300)) ** 2)
            errors += np.sqrt(np.maximum(rest, 0))[:, None] * (apart @ mixing[name].T)
            if np.isfinite(dof := predicted.dof):
                errors *= np.sqrt((dof - 2) / chdtri(dof, tails))
            components[name] = predicted.mean[:, None] + predicted.sd[:, None] * errors
            left_out[name] = of_modes + np.sqrt(np.maximum(1 - explained, 0))[:, None] * random.standard_normal(
                of_modes.shape
            )
        for part in selection.parts:
            scaled = np.zeros((*size, len(part.positions)))
            if part.variable in blocks:
                scaled = part.decode(components[part.variable]) + left_out[part.variable] @ part.modes
            result[rows, :, part.columns] = part.own(scaled)

    starts = range(0, len(unit), _POINTS_AT_ONCE)
    thread_map(fill, list(zip(starts, random.spawn(len(starts)), strict=True)))
    return result[place].swapaxes(0, 1)


def _inverse_root(variable: str, block: ScaledBlock, anchors: Array) -> Array:
    if not block.covaries:
        raise UserError(
            f"{variable}: its backend does not say how errors at two points go together, so there are no joint "
            "samples of it. Fit it with the gp or linear backend."
        )
    values, vectors = np.linalg.eigh(block.between(anchors, anchors))
    kept = values > max(_LEAST_EIGENVALUE, -10 * values[0])
    return np.asarray(vectors[:, kept] / np.sqrt(values[kept]) @ vectors[:, kept].T)
