"""The plain Monte Carlo estimate, which holds only if the runs are independent draws from the distribution."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ivcore.analysis.distribution import Distribution
from ivcore.analysis.probability.interval import wilson
from ivcore.analysis.probability.predictive import Limits
from ivcore.emulation.ensemble import Ensemble
from ivcore.schema.errors import UserError

_REFERENCE = 2**14
# Cramér and von Mises's statistic of independent draws is beyond each of these about once in 10,000 times.
_TOO_EVEN, _TOO_FAR = 0.013, 1.6
_LEAST_VALUES = 20


@dataclass(frozen=True)
class MonteCarlo:
    """The share of the runs that met the event, with Wilson's 95% interval."""

    hits: int
    runs: int
    lower: float
    upper: float

    @property
    def estimate(self) -> float:
        return self.hits / self.runs

    @classmethod
    def of(cls, limits: Limits, runs: Ensemble, distribution: Distribution) -> Self:
        _check(runs, distribution)
        values = np.hstack([runs.read(part.variable)[:, part.positions] for part in limits.selection.parts])
        hits = int(limits.holds(values).sum())
        return cls(hits, len(runs), *wilson(hits / len(runs), len(runs)))


def _check(runs: Ensemble, distribution: Distribution) -> None:
    """Independence cannot be proved, but a design, or another distribution, shows in the inputs' values."""
    names, cure = distribution.space.names, "so there is no plain Monte Carlo estimate. Ask for the emulator's alone."
    reference = np.sort(distribution.spread(_REFERENCE), axis=0)
    gaps, smooth = {}, []
    for name, drawn, made in zip(names, reference.T, np.sort(runs.points, axis=0).T, strict=True):
        shares = [np.searchsorted(values, drawn, "right") / len(values) for values in (made, drawn)]
        gaps[name] = len(runs) * np.mean((shares[0] - shares[1]) ** 2)
        if len(np.unique(drawn)) > _LEAST_VALUES:
            smooth.append(gaps[name])
    for name in (name for name in names if gaps[name] > _TOO_FAR):
        raise UserError(f"The runs' values of {name} do not follow this distribution, {cure}")
    if smooth and np.mean(smooth) < _TOO_EVEN and not distribution.rows:
        raise UserError(f"The runs are spread more evenly than independent draws, as a design is, {cure}")
