"""How much of a distribution lies where the emulator is not to be trusted."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from ivcore.analysis.distribution import Distribution
from ivcore.analysis.featured import percent
from ivcore.schema.errors import listing

if TYPE_CHECKING:
    from ivcore.analysis.matching import Region

_POINTS = 2**15


@dataclass(frozen=True)
class Outside:
    """Shares of the distribution's mass."""

    ranges: float
    """Beyond the range of some input."""
    by_input: dict[str, float]
    """Of the inputs that have any."""
    region: float
    """Beyond the ranges or ruled out by a wave; NaN before any wave."""

    @classmethod
    def of(cls, distribution: Distribution, region: "Region | None" = None) -> Self:
        points = distribution.spread(_POINTS)
        beyond = distribution.space.outside(points)
        shares = dict(zip(distribution.space.names, beyond.mean(axis=0).tolist(), strict=True))
        by_input = {name: shares[name] for name in sorted(shares, key=lambda name: -shares[name]) if shares[name]}
        ruled_out = float(np.mean(~region.contains(points))) if region and region.waves else np.nan
        return cls(float(beyond.any(axis=1).mean()), by_input, ruled_out)

    @property
    def cautions(self) -> tuple[str, ...]:
        said = []
        if self.ranges:
            inputs = listing(f"{name} {percent(share)}" for name, share in self.by_input.items())
            said.append(
                f"Of the distribution, {percent(self.ranges)} lies beyond the inputs' ranges ({inputs}), where the "
                "emulator extrapolates. Widen the ranges and add runs, or truncate the distribution."
            )
        if self.region > self.ranges:
            said.append(
                f"The waves have ruled out {percent(self.region - self.ranges)} of the distribution. It still counts; "
                "to leave it out, ask for the region."
            )
        return tuple(said)
