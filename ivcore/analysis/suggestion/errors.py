"""How an emulator's errors at different points go together, and so what a run at one tells of another."""

from collections.abc import Iterable

import numpy as np

from ivcore.emulation.emulator import Emulator
from ivcore.emulation.routes import PointBatch
from ivcore.parallel import thread_map
from ivcore.schema.errors import UserError, listing
from ivcore.schema.space import Array

_POINTS_FOR_BLAME = 128
# Of the unassuming process: how many inputs typically act together, its correlation lengths across the points,
# and a nugget that covers single precision.
_INPUTS_AT_ONCE, _LENGTHS_ACROSS, _NUGGET = 3, 4, 1e-3


def check_backends(emulator: Emulator, variables: Iterable[str]) -> None:
    if lacking := [name for name in variables if not emulator.last_blocks[name].covaries]:
        raise UserError(
            f"{listing(lacking)}: the backend does not say how errors at two points go together, so it cannot tell "
            "what a run would teach. Fit with the gp or linear backend, or add space-filling runs with `ivcore run` "
            "or `ivcore design`."
        )


def correlations(emulator: Emulator, batch: PointBatch, variables: list[str]) -> list[Array]:
    """For each variable, the (m, m) correlations of the errors of different runs at the points.

    What a stacked block takes for noise is mostly stage 1's error, which a run does lessen nearby. So that part
    is given the correlations of the intermediates, each by how far its error moves the output.
    """

    def own(name: str) -> Array:
        arguments = batch.arguments(name)
        return emulator.last_blocks[name].between(arguments, arguments)

    found = dict(zip(variables, thread_map(own, variables), strict=True))
    blames = {name: _blame(emulator, batch, name) for name in variables if name in emulator.blocks["stacked"]}
    noises = {}
    for name in blames:
        predicted = batch.components(name)
        noises[name] = np.sqrt(np.mean((predicted.noise / (predicted.sd + 1e-300)) ** 2, axis=1))
    for intermediate, block in emulator.blocks["stage 1"].items():
        if block.covaries and (blamed := [name for name in blames if blames[name].get(intermediate, 0) > 0.01]):
            correlation = found[intermediate] if intermediate in found else own(intermediate)
            for name in blamed:
                found[name] += correlation * np.outer(blames[name][intermediate] * noises[name], noises[name])
    return list(found.values())


def _blame(emulator: Emulator, batch: PointBatch, output: str) -> dict[str, float]:
    """Each intermediate's share of the variance that stage 1's errors bring to the output."""
    block, stage_1 = emulator.last_blocks[output], emulator.blocks["stage 1"]
    if block.scatter or not stage_1:
        return {}
    few = batch.subset(np.arange(min(_POINTS_FOR_BLAME, len(batch.unit))))
    arguments, first, moves = few.arguments(output), few.unit.shape[1], {}
    for name in stage_1:
        errors = emulator.record.components[name] - emulator.record.last(name).mean
        moved = arguments.copy()
        moved[:, first : first + errors.shape[1]] += np.resize(errors, (len(moved), errors.shape[1]))
        moves[name] = float(np.mean((block.mean(moved) - few.mean(output)) ** 2))
        first += errors.shape[1]
    return {name: move / (sum(moves.values()) + 1e-300) for name, move in moves.items()}


def unassuming(runs: Array, unit: Array) -> tuple[Array, Array]:
    """The (m, m) correlations and (m,) variances that the runs leave, in a process that was fitted to nothing.

    It is rough and acts through every subset of the inputs, so it sees the gaps that a fit may be wrong to ignore.
    """
    from scipy.linalg import cholesky, solve_triangular

    points = (np.vstack([runs, unit]) / np.maximum(np.ptp(unit, axis=0), 1e-9)).astype(np.float32)
    covariance, share = np.ones((len(points),) * 2, np.float32), np.float32(min(1, _INPUTS_AT_ONCE / unit.shape[1]))
    for column in points.T:
        gaps = abs(column[:, None] - column) * _LENGTHS_ACROSS
        covariance *= 1 - share + share * (1 + gaps) * np.exp(-gaps)
    whole, n = covariance.astype(float), len(runs)
    whole.flat[:: len(whole) + 1] += _NUGGET
    explained = solve_triangular(cholesky(whole[:n, :n], lower=True), whole[:n, n:], lower=True)
    left = whole[n:, n:] - explained.T @ explained
    variances = left.diagonal().copy()
    return left / np.sqrt(np.outer(variances, variances)), variances
