"""The runs as the blocks saw them, with each block's leave-one-out predictions."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ivcore.emulation.blocks import Stage
from ivcore.plugin.backend import StudentT
from ivcore.schema.space import Array

# A wild run's error is beyond these multiples of the median error, and of the span of the middle 80% of the runs.
_WILD_ERRORS, _WILD_SPANS = 8.0, 0.5


@dataclass(frozen=True)
class FitRecord:
    """Of a stochastic simulator's replicates, it has two at each point."""

    ids: NDArray[np.int64]
    inputs: Array
    """(runs, d) on the unit cube."""
    components: Mapping[str, Array]
    """(runs, q) for each variable."""
    held_out: Mapping[Stage, Mapping[str, StudentT]]
    """Each block's prediction of each run without it. Transforms, components and hyperparameters did see it."""

    def last(self, variable: str) -> StudentT:
        """The held-out predictions by the default route."""
        return self.held_out["stage 1"].get(variable) or self.held_out["stacked"][variable]

    def wild_runs(self, variable: str) -> list[int]:
        """The ids of the few runs that lie far from the others, and from what those predict."""
        values = self.components[variable]
        errors = abs(values - self.last(variable).mean)
        span = np.ptp(np.quantile(values, [0.1, 0.9], axis=0), axis=0)
        is_far = abs(values - np.median(values, axis=0)) > span
        is_wild = is_far & (errors > _WILD_ERRORS * np.median(errors, axis=0)) & (errors > _WILD_SPANS * span)
        # One replicate that strays from its fellows shows the simulator's noise.
        point = np.unique(self.inputs, axis=0, return_inverse=True)[1]
        return sorted(self.ids[~np.isin(point, point[~is_wild.any(axis=1)])].tolist())
