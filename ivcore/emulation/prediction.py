"""What an emulator says of some elements at some points."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ivcore.emulation.selection import Selection
from ivcore.schema.elements import Element
from ivcore.schema.space import Array

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Prediction:
    """Arrays are (points, elements), in the variables' own units, and describe a new run at each point."""

    selection: Selection
    mean: Array
    sd: Array
    noise_share: Array
    """How much of `sd` is the scatter of runs about their mean, from 0 to 1."""
    median: Array
    lower: Array
    """The 2.5% quantile."""
    upper: Array
    """The 97.5% quantile."""
    outside: NDArray[np.bool_]
    """(points,) true where an input lies beyond its range, so that the prediction is an extrapolation."""

    @property
    def elements(self) -> list[Element]:
        return self.selection.elements

    @property
    def sd_of_mean(self) -> Array:
        """The uncertainty of the mean response, which more runs would remove. `sd` adds the noise of one run."""
        return np.asarray(self.sd * np.sqrt(np.maximum(1 - self.noise_share**2, 0)))

    @cached_property
    def table(self) -> "pd.DataFrame":
        """A row for each point and element: `point,variable,at,mean,sd,lower,upper,sd_of_mean,outside`."""
        import pandas as pd

        points, count = self.mean.shape
        each = np.tile(np.arange(count), points)
        return pd.DataFrame(
            {"point": np.repeat(np.arange(points), count)}
            | {key: pd.array([getattr(e, key) for e in self.elements], "str").take(each) for key in ("variable", "at")}
            | {name: getattr(self, name).ravel() for name in ("mean", "sd", "lower", "upper", "sd_of_mean")}
            | {"outside": np.repeat(self.outside, count)},
            copy=False,
        )

    def __repr__(self) -> str:
        return f"<Prediction of {len(self.elements)} elements at {len(self.mean)} points; see .table>"
