"""Error, coverage and CRPS of one variable by one route."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ivcore.emulation.blocks import standardised, varies
from ivcore.schema.space import Array

_STRATA = (np.arange(20) + 0.5) / 20
LEVELS: tuple[float, ...] = (0.025, 0.25, 0.5, 0.75, 0.975, *_STRATA.tolist())
"""The quantiles asked of a route: five for a box plot, then an even spread for the CRPS."""

FAIR_ERROR, POOR_ERROR = 0.2, 0.5
LEAST_COVERAGE = 0.88
HARMLESS_ERROR = 0.001
"""An error this small misleads nobody, whatever the intervals claim."""


@dataclass(frozen=True, repr=False)
class Scores:
    """Arrays over a variable's tested elements."""

    nrmse: Array
    """The root mean square error of the median over the sd between runs; NaN where constant or masked."""
    coverage: Array
    """The share of runs inside the 95% interval; NaN where masked."""
    crps: Array
    """Over the sd between runs."""

    @classmethod
    def of(cls, truth: Array, quantiles: Array) -> Self:
        """From (runs, elements) values and the (LEVELS, runs, elements) quantiles of their predictions."""
        moving, (nrmse, crps) = varies(truth), np.full((2, truth.shape[1]), np.nan)
        sd = standardised(truth[:, moving])[2]

        def errors(level: int) -> Array:
            """A level at a time stays in the cache."""
            return np.asarray((truth - quantiles[level])[:, moving] / sd)

        # The median, since one wide prediction on a log scale has a mean far beyond any run.
        nrmse[moving] = np.sqrt(np.mean(errors(2) ** 2, axis=0))
        # The CRPS is twice the pinball loss, averaged over the levels.
        strata = zip(_STRATA, map(errors, range(5, len(LEVELS))), strict=True)
        crps[moving] = 2 * np.mean([np.mean(each * (level - (each < 0)), axis=0) for level, each in strata], axis=0)
        rounding = 1e-12 * abs(truth)
        inside = (quantiles[0] - rounding <= truth) & (truth <= quantiles[4] + rounding)
        return cls(nrmse, np.where(np.isnan(truth[0]), np.nan, inside.mean(axis=0)), crps)

    def pooled(self, columns: NDArray[np.bool_]) -> dict[str, float]:
        """Of some elements together. Constant ones count only if all are."""
        moving = columns & ~np.isnan(self.nrmse)
        if not moving.any():
            present = self.coverage[columns & ~np.isnan(self.coverage)]
            return {"nrmse": np.nan, "coverage": float(present.mean()) if len(present) else np.nan, "crps": np.nan}
        return {
            "nrmse": float(np.sqrt(np.mean(self.nrmse[moving] ** 2))),
            "coverage": float(self.coverage[moving].mean()),
            "crps": float(self.crps[moving].mean()),
        }


def verdict(nrmse: float, coverage: float, points: int, noise: float = 0.0) -> str:
    """Judged by the size of a fault. With few points, coverage must also be lower than chance would explain.

    `noise` is the share of the squared error that no emulator could remove.
    """
    if nrmse < HARMLESS_ERROR:
        return "good"
    nrmse *= np.sqrt(1 - noise)
    if nrmse > POOR_ERROR:
        return "poor"
    if coverage < min(LEAST_COVERAGE, 0.95 - 3 * np.sqrt(0.95 * 0.05 / points)):
        return "overconfident"
    if np.isnan(nrmse):
        return "constant"
    return "fair" if nrmse > FAIR_ERROR else "good"
