"""The result of a validation: tables with a verdict and a cure in each row."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ivcore.analysis.featured import scale_name
from ivcore.analysis.validation.diagnostics import Diagnostic
from ivcore.analysis.validation.scores import verdict
from ivcore.analysis.validation.tested import Tested
from ivcore.emulation.preparing import Positions
from ivcore.readable import Glance, Readable
from ivcore.schema.errors import listing

MOSTLY = 0.7
"""A step whose own error is this share of the whole accounts for half of its square."""


@dataclass(frozen=True, repr=False)
class Validation(Readable):
    method: str
    """What the emulator was tested on, as a phrase."""
    variables: Mapping[str, Tested]
    blocks: list[Diagnostic]
    shown: Mapping[str, Positions] = field(default_factory=dict)
    """The elements that have rows in `table`."""
    notes: tuple[str, ...] = ()

    @cached_property
    def table(self) -> pd.DataFrame:
        """`variable,at,route,nrmse,coverage,crps,scale,runs,sufficient,verdict,cure` for each featured element."""
        return pd.DataFrame(
            {"variable": name, "at": tested.grid.at(position)} | row
            for name, tested in self.variables.items()
            for position in self.shown[name].tolist()
            for row in _rows(tested, tested.positions == position)
        )

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The same without `at`, for each variable as a whole: the elements that the reducer dropped count too."""
        return pd.DataFrame(
            {"variable": name} | row
            for name, tested in self.variables.items()
            for row in _rows(tested, tested.positions >= 0)
        )

    @cached_property
    def diagnostics(self) -> pd.DataFrame:
        """A row for each component of each block, with the Mahalanobis distance and its 95% reference interval."""
        columns = ["variable", "at", "block", "beyond_2", "points", "mahalanobis", "lower", "upper", "p_value"]
        rows = [
            (
                *(each.component.variable, each.component.at, each.block, np.mean(abs(each.standardised) > 2)),
                *(len(each.pivoted), each.mahalanobis, *each.expected, each.p_value),
            )
            for each in self.blocks
        ]
        return pd.DataFrame(rows, columns=columns)

    @cached_property
    def findings(self) -> dict[str, list[str]]:
        """Plain sentences under their headings."""
        from ivcore.analysis.validation.wording import findings

        return findings(self)

    def by_default(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows of `table` or `summary` for the route that predictions take."""
        return table[table["route"] == [self.variables[name].route for name in table["variable"]]]

    def _glance(self) -> Glance:
        said = [sentence for sentences in self.findings.values() for sentence in sentences]
        columns = ["variable", "nrmse", "coverage", "scale", "verdict"]
        return Glance("Validation", said, self.by_default(self.summary)[columns])


def _rows(tested: Tested, columns: NDArray[np.bool_]) -> Iterator[dict[str, Any]]:
    for route, scores in tested.scores.items():
        pooled = scores.pooled(columns)
        if route == "reduction":
            pooled["coverage"] = np.nan
        noise = 0.0 if route in ("reduction", "stage 2") else tested.noise
        judged = verdict(pooled["nrmse"], pooled["coverage"], tested.points, noise)
        yield {
            "route": route,
            **pooled,
            "scale": scale_name(tested.scale),
            "runs": tested.runs,
            "sufficient": tested.sufficiency and tested.sufficiency.sufficient,
            "verdict": judged,
            "cure": "" if judged in ("good", "constant") else _cure(tested, route, columns, pooled["nrmse"]),
        }


def _cure(tested: Tested, route: str, columns: NDArray[np.bool_], error: float) -> str:
    cures = []
    if tested.wild_runs:
        cures.append(f"check the wild runs and, if they are faulty, set exclude = [{listing(tested.wild_runs)}]")
    if (reduction := tested.scores.get("reduction")) and reduction.pooled(columns)["nrmse"] >= MOSTLY * error:
        worst = tested.positions[np.nanargmax(np.where(columns, reduction.nrmse, np.nan))]
        dimension = f"{next(iter(tested.grid.coords))} " * (len(tested.grid.coords) == 1)
        cures.append(f"keep {dimension}{tested.grid.at(int(worst))}")
    elif route in ("stage 2", "chained") and tested.sufficiency and tested.sufficiency.inputs:
        cures.append(f"set through = true for {listing(tested.sufficiency.inputs)}")
    else:
        cures.append('try transform = "log", or add runs' if tested.wants_log else "add runs")
    return "; otherwise ".join(cures)
