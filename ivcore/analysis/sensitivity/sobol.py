"""Sobol's scheme: two sets of points, and copies of the first with some inputs taken from the second.

SALib's bootstrap intervals are several times too wide for Sobol points, so ours come from new scrambles.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ivcore import progress
from ivcore.analysis.sensitivity.responses import REPEATS, Responses, Statistic
from ivcore.schema.space import Array

Swaps = NDArray[np.bool_]
"""(copies, inputs) which inputs each copy takes from the second set."""

_LEAST_ROWS, _MOST_ROWS = 1024, 4096
_LEAST_REALISED_ROWS = 16
_OPERATIONS = 100_000_000


def rows_for(responses: Responses) -> int:
    """The size of each set: a power of two, and larger where the emulator is cheap."""
    emulator = responses.emulator
    cost = (emulator.runs * len(emulator.last_blocks) + 20 * len(responses.elements)) * (len(responses.inputs) + 2)
    return int(np.clip(_power_of_two(_OPERATIONS / cost), _LEAST_ROWS, _MOST_ROWS))


def scrambles(responses: Responses, rows: int, swaps: Swaps) -> Iterator[Array]:
    """Independent designs in own units, each the two sets and then the copies, one below another."""
    from scipy.stats import qmc

    count = len(responses.inputs)
    for random in responses.random().spawn(REPEATS):
        a, b = np.hsplit(qmc.Sobol(2 * count, rng=random).random(rows), 2)
        yield responses.from_unit(np.vstack([a, b, *np.where(swaps[:, None], b, a)]))


def repeated(responses: Responses, swaps: Swaps, statistic: Statistic, rows: int) -> list[Array]:
    repeats = []
    with progress.task("Sharing out the variance", REPEATS) as advance:
        for points in scrambles(responses, rows, swaps):
            repeats.append(responses.measure(statistic, points))
            advance(1)
    return repeats


def emulator_error(responses: Responses, swaps: Swaps, statistic: Statistic) -> Array:
    rows = max(_power_of_two(responses.realisable_points / (len(swaps) + 2)), _LEAST_REALISED_ROWS)
    return responses.emulator_error(statistic, next(scrambles(responses, rows, swaps)))


def first_and_total(copies: int) -> Statistic:
    """Gives (columns, copies, 2): the closed first-order index, and the total index, of each copy's inputs."""
    from SALib.analyze.sobol import first_order, total_order

    def statistic(values: Array) -> Array:
        a, b, *swapped = np.vsplit(values, copies + 2)
        return np.moveaxis(np.array([[first_order(a, ab, b), total_order(a, ab, b)] for ab in swapped]), -1, 0)

    return statistic


def of_pairs(count: int) -> tuple[Swaps, Statistic]:
    """Gives (columns, pairs, 2): what each pair adds to its two first-order indices, and the sum of all three."""
    one, other = np.triu_indices(count, 1)

    def statistic(values: Array) -> Array:
        sets = values.T.reshape(values.shape[1], 2 * count + 2, -1)
        a, b = sets[:, :1], sets[:, 1:2]
        from_a, from_b = sets[:, 2 : 2 + count] - a, sets[:, 2 + count :] - b
        # A product of two differences has the expectation of SALib's estimator, without its noise for idle inputs.
        both = from_a @ from_b.swapaxes(1, 2) / sets.shape[2]
        interaction = (both[:, one, other] + both[:, other, one]) / 2
        first = np.mean(b * from_a + a * from_b, axis=2) / 2
        return np.stack([interaction, interaction + first[:, one] + first[:, other]], axis=2)

    single = np.eye(count, dtype=bool)
    return np.vstack([single, ~single]), statistic


def _power_of_two(most: float) -> int:
    return int(2 ** max(np.floor(np.log2(most)), 0))
