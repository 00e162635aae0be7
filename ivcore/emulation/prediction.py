"""What an emulator says of some elements at some points."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ivcore.emulation.selection import Selection
from ivcore.readable import MOST_ROWS, Glance, Readable, counted
from ivcore.schema.elements import Element
from ivcore.schema.space import Array

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Prediction(Readable):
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

    def _glance(self) -> Glance:
        points, count = self.mean.shape
        # The whole table may be huge.
        arrays = {name: rows for name, rows in vars(self).items() if isinstance(rows, np.ndarray)}
        first: dict[str, Any] = {name: rows[:MOST_ROWS] for name, rows in arrays.items()}
        title = f"Prediction of {counted(count, 'element')} at {counted(points, 'point')}"
        return Glance(title, table=replace(self, **first).table, rows=points * count)
