"""Functions whose shares of variance are known exactly."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
from scipy.stats import qmc

import ivcore


@dataclass(frozen=True)
class Known:
    name: str
    function: Callable
    reach: float
    """Each input is uniform between minus this and this."""
    first: np.ndarray
    total: np.ndarray

    def runs(self, count, seed=0):
        unit = qmc.LatinHypercube(len(self.first), rng=seed).random(count)
        data = pd.DataFrame((2 * unit - 1) * self.reach, columns=list("abcd"[: len(self.first)]))
        return data.assign(y=self.function(*data.to_numpy().T))

    def emulator(self, count, seed=0):
        data = self.runs(count, seed)
        inputs = {name: {"range": [-self.reach, self.reach]} for name in data.columns[:-1]}
        return ivcore.fit(data, inputs, outputs="y", seed=seed)


_OF_A, _OF_B, _OF_AC = (1 + np.pi**4 / 50) ** 2 / 2, 49 / 8, 8 * np.pi**8 / 22500
ISHIGAMI = Known(
    "Ishigami",
    lambda a, b, c: np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a),
    np.pi,
    *np.array([[_OF_A, _OF_B, 0], [_OF_A + _OF_AC, _OF_B, _OF_AC]]) / (_OF_A + _OF_B + _OF_AC),
)
# The three terms have variances 1/3, 4/3 and 1, and d does nothing.
LINEAR_PLUS_INTERACTION = Known(
    "linear plus interaction",
    lambda a, b, c, d: a + 2 * b + 3 * a * c,
    1.0,
    *np.array([[1, 4, 0, 0], [4, 4, 3, 0]]) / 8,
)


def exact_shapley(covariance, weights, groups):
    """For a linear response of Gaussian arguments, by going through every set of groups."""

    def worth(chosen):
        known = [column for group in chosen for column in groups[group]]
        cross = (covariance @ weights)[known]
        return cross @ np.linalg.solve(covariance[np.ix_(known, known)], cross) / (weights @ covariance @ weights)

    count = len(groups)
    return [
        sum(
            (worth([*others, group]) - worth(others)) / (count * comb(count - 1, size))
            for size in range(count)
            for others in combinations(set(range(count)) - {group}, size)
        )
        for group in range(count)
    ]
