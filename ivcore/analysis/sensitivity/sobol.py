"""Sobol's scheme: two sets of points, and copies of the first with some inputs taken from the second.

SALib's bootstrap intervals are several times too wide for Sobol points, so ours come from new scrambles.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ivcore import progress
from ivcore.analysis.sensitivity.responses import REPEATS, Responses, Statistic, changes_in
from ivcore.schema.space import Array

_LEAST_ROWS, _MOST_ROWS = 512, 4096
_REALISED_ROWS, _LEAST_REALISED_ROWS = 256, 8
_OPERATIONS = 100_000_000
_ACCURATE = 0.1
_DEGREE = 3
_NOTHING = 1e-12


@dataclass(frozen=True)
class Scheme:
    swaps: NDArray[np.bool_]
    """(copies, inputs) which inputs each copy takes from the second set."""
    estimator: Callable[[Array, Array], Array]
    """From the (2, rows, inputs) sets on the unit cube and (2 + copies, rows, columns) values to (columns, ..., 2)."""

    def rows(self, responses: Responses) -> int:
        """The size of each set: a power of two, and larger where the emulator is cheap."""
        emulator = responses.emulator
        cost = (emulator.runs * len(emulator.last_blocks) + 20 * len(responses.elements)) * (len(self.swaps) + 2)
        return int(np.clip(_power_of_two(_OPERATIONS / cost), _LEAST_ROWS, _MOST_ROWS))

    def scrambles(self, responses: Responses, rows: int) -> Iterator[tuple[Statistic, Array]]:
        """Independent designs in own units, the two sets and then the copies, each with its statistic."""
        from scipy.stats import qmc

        for random in responses.random().spawn(REPEATS):
            a, b = sets = np.array(np.hsplit(qmc.Sobol(2 * len(responses.inputs), rng=random).random(rows), 2))
            points = responses.from_unit(np.vstack([a, b, *np.where(self.swaps[:, None], b, a)]))
            yield partial(self._estimate, sets), points

    def repeated(self, responses: Responses) -> list[Array]:
        repeats = []
        with progress.task("Sharing out the variance", REPEATS) as advance:
            for design in self.scrambles(responses, self.rows(responses)):
                repeats.append(responses.measure(*design))
                advance(1)
        return repeats

    def emulator_error(self, responses: Responses) -> Array:
        """Realisations are dear, so they are taken at the two sets, and at only a few rows of each copy."""
        # The sampling noise that widens this error is in proportion to it, so an accurate emulator needs fewer.
        is_accurate = max(responses.emulator.errors.values()) < _ACCURATE
        rows, copies = _REALISED_ROWS // 2 if is_accurate else _REALISED_ROWS, len(self.swaps)
        few = max(rows // 2 // copies, _LEAST_REALISED_ROWS)
        _, points = next(self.scrambles(responses, rows))
        in_copies = points[2 * rows :].reshape(copies, rows, -1)
        points = np.vstack([points[: 2 * rows], *in_copies[:, :few], *in_copies[:, few:]])

        def changes(medians: Array, drawn: Array) -> Array:
            def parted(values: Array) -> tuple[Array, Array, Array]:
                a, b, swapped = np.split(values, [rows, 2 * rows], axis=1)
                return a[:, None], b[:, None], swapped.reshape(len(values), copies, few, -1)

            realised = drawn.shape[1]
            a, b, ab = parted(medians[None, :realised])
            ab = np.concatenate([ab, medians[realised:].reshape(1, copies, rows - few, a.shape[-1])], axis=2)
            errors = drawn - medians[:realised]
            of_a, of_b, of_ab = parted(errors - errors[:, : 2 * rows].mean(axis=1, keepdims=True))
            # A partial variance gains twice the error's covariance with the medians, and the error's own part.
            steps, own = ab - a, of_ab - of_a[:, :, :few]
            first = 2 * _mean_product(of_b, steps) + _mean_product(of_b[:, :, :few], own)
            total = -2 * _mean_product(of_a, steps) + _mean_product(own, own) / 2
            found = []
            for gain, before, whole, error in [(first, b * steps, b, of_b), (total, steps**2 / 2, a, of_a)]:
                partial_variance = before.mean(axis=2)
                after = (partial_variance + gain) / (whole + error).var(axis=2)
                found.append(after - partial_variance / whole.var(axis=2))
            return np.stack(found, axis=3).swapaxes(1, 2)

        return responses.emulator_error(changes, points, 2 * rows + copies * few)

    def _estimate(self, sets: Array, values: Array) -> Array:
        return self.estimator(sets, values.reshape(len(self.swaps) + 2, sets.shape[1], -1))


class _OfPairs(Scheme):
    def emulator_error(self, responses: Responses) -> Array:
        """An interaction needs every copy realised, so the rows are few, and the error is on the wide side."""
        rows = max(_power_of_two(responses.realisable_points / (len(self.swaps) + 2)), 2 * _LEAST_REALISED_ROWS)
        statistic, points = next(self.scrambles(responses, rows))
        return responses.emulator_error(changes_in(statistic), points, len(points))


def of_inputs(count: int) -> Scheme:
    """Gives (columns, inputs, 2): first-order and total indices.

    A cubic in each input, whose variance is known exactly, is taken out first. Sampling only what the cubics
    leave halves the error of the first-order indices.
    """

    def estimator(sets: Array, values: Array) -> Array:
        # (2, inputs, rows, degree) polynomials with mean 0 and variance 1, and uncorrelated.
        basis = np.polynomial.legendre.legvander(2 * sets.swapaxes(1, 2) - 1, _DEGREE)[..., 1:]
        basis *= np.sqrt(2 * np.arange(1, _DEGREE + 1) + 1)
        steps, changes = basis[1] - basis[0], values[2:] - values[0]
        # Least squares on the changes leaves no covariance between an input's cubic and what remains.
        coefficients = np.linalg.pinv(steps) @ changes
        changes -= steps @ coefficients
        remains = values[:2] - np.tensordot(basis, coefficients, ([1, 3], [0, 1]))
        a, b = remains - remains.mean(axis=(0, 1))
        known, unknown = np.sum(coefficients**2, axis=1).T, remains.var(axis=(0, 1))
        variances = known[..., None] + unknown[:, None, None] * _first_and_total(a, b, a + changes)
        return np.asarray(variances / (known.sum(axis=1) + unknown)[:, None, None])

    return Scheme(np.eye(count, dtype=bool), estimator)


def of_groups(members: NDArray[np.bool_]) -> Scheme:
    """Gives (columns, groups, 2): the closed first-order index, and the total index, of each group."""
    return Scheme(members, lambda _, values: _first_and_total(values[0], values[1], values[2:]))


def of_pairs(count: int) -> Scheme:
    """Gives (columns, pairs, 2): what each pair adds to its two first-order indices, and the sum of all three."""
    (one, other), singly = np.triu_indices(count, 1), of_inputs(count)

    def estimator(sets: Array, values: Array) -> Array:
        first = singly.estimator(sets, values[: 2 + count])[..., 0]
        from_a, from_b = values[2 : 2 + count] - values[0], values[2 + count :] - values[1]
        # A product of two differences has the expectation of SALib's estimator, without its noise for idle inputs.
        both = from_a.transpose(2, 0, 1).copy() @ from_b.T.copy() / values.shape[1]
        interaction = (both[:, one, other] + both[:, other, one]) / 2
        return np.stack([interaction, interaction + first[:, one] + first[:, other]], axis=2)

    return _OfPairs(np.vstack([singly.swaps, ~singly.swaps]), estimator)


def _first_and_total(a: Array, b: Array, copies: Array) -> Array:
    from SALib.analyze.sobol import first_order, total_order

    if not np.ptp([a, b]) > _NOTHING:  # SALib would warn of it
        return np.zeros((a.shape[1], len(copies), 2))
    return np.moveaxis(np.array([[first_order(a, ab, b), total_order(a, ab, b)] for ab in copies]), -1, 0)


def _mean_product(one: Array, other: Array) -> Array:
    """Over the rows, which are the last axis but one."""
    return np.asarray(np.vecdot(one.mT, other.mT) / one.shape[-2])


def _power_of_two(most: float) -> int:
    return int(2 ** max(np.floor(np.log2(most)), 0))
