"""Making one wave, and saying what it did."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ivcore.analysis.matching.checking import Runs
from ivcore.analysis.matching.conflict import Conflict
from ivcore.analysis.matching.region import Region
from ivcore.analysis.matching.targets import Bounded, Target
from ivcore.analysis.matching.wave import Wave
from ivcore.emulation.emulator import Elements, Emulator
from ivcore.emulation.routes import PointBatch
from ivcore.readable import Glance, Readable
from ivcore.schema.beliefs import Beliefs
from ivcore.schema.elements import Element
from ivcore.schema.errors import UserError
from ivcore.schema.space import Array

if TYPE_CHECKING:
    import pandas as pd

_RANGE = (0.005, 0.995)
_POINTS_FOR_RANGES = 2000


def volume_share(share: float) -> str:
    """As a percentage, until it is too small to read as one."""
    return f"{100 * share:.3g}%" if share >= 1e-5 or not share else f"{share:.2g}"


@dataclass(frozen=True, eq=False, repr=False)
class Match(Readable):
    """One wave: the region `before` it, and the `region` that it leaves."""

    before: Region
    region: Region

    @property
    def wave(self) -> Wave:
        return self.region.waves[-1]

    @cached_property
    def outputs_alone(self) -> Region:
        """What this wave would have left with no belief about an intermediate."""
        wave = self.wave.on_outputs()
        return self.region if len(wave.groups) == len(self.wave.groups) else self.before.refined(wave)

    @cached_property
    def conflict(self) -> Conflict | None:
        """What was found, if the region is empty."""
        return Conflict.of(self.before, self.region) if self.region.is_empty else None

    @cached_property
    def table(self) -> "pd.DataFrame":
        """A row for each element of each belief. Shares are of the region before the wave.

        `removed` fails this belief, and `only` is ruled out but would stay without it. Observations that are
        judged together share their figures.
        """
        import pandas as pd

        wave = self.wave
        found = wave.implausibilities(self.before.as_seen_by(wave, self.before.estimate.points))
        fails, nth = found > wave.cutoff, wave.beliefs.match.nth
        weights = np.where(wave.is_hard, nth, 1)
        strikes = weights @ fails
        shares: dict[Target, tuple[float, float]] = {}
        for row, failed, weight in zip(wave.rows, fails, weights, strict=True):
            only = failed & (strikes >= nth) & (strikes - weight < nth)
            shares |= dict.fromkeys(row, (float(failed.mean()), float(only.mean())))
        return pd.DataFrame(
            {
                "variable": (name := target.scale.part.variable),
                "at": Element.from_text(target.element, [name]).at,
                "kind": "constraint" if isinstance(target, Bounded) else "observation",
                "belief": str(target),
                "removed": shares.get(target, (0.0, 0.0))[0],
                "only": shares.get(target, (0.0, 0.0))[1],
                "widening": widening or np.nan,
                "check": "set aside" if widening is None else "widened" if widening > 1 else "passed",
            }
            for target, widening in wave.targets.items()
        )

    @cached_property
    def sentences(self) -> tuple[str, ...]:
        said, region = [str(adjustment) for adjustment in self.wave.adjustments], self.region
        if self.conflict:
            return (*said, *self.conflict.sentences)
        error = volume_share(float(f"{region.volume_error:.1g}"))
        share = f"{volume_share(region.volume)} of the original space (standard error {error})"
        kept = f", which is {volume_share(min(region.volume / self.before.volume, 1))} of the region before it"
        said.append(f"Wave {len(region.waves)} leaves {share}{kept if self.before.waves else ''}.")
        alone = self.outputs_alone
        # The two volumes are estimated apart, so a small difference between them means nothing.
        if alone.volume - region.volume > 2 * np.hypot(alone.volume_error, region.volume_error):
            said.append(
                f"{'In this wave, outputs' if self.before.waves else 'Outputs'} alone would have left "
                f"{volume_share(alone.volume)}. The beliefs about intermediates rule out "
                f"{volume_share(1 - region.volume / alone.volume)} of that."
            )
        elif alone is not region:
            said.append("In this wave, the beliefs about intermediates rule out little that the outputs do not.")
        return tuple(said)

    def compatible(self, elements: Elements = None) -> "pd.DataFrame":
        """The range of each element of the intermediates that agrees with the beliefs about outputs alone.

        `lower` to `upper` holds 99% of the values where those beliefs are met, with the emulator's uncertainty;
        `lower_before` to `upper_before` is the same over the whole box; `share` is the ratio of the two widths.
        """
        import pandas as pd

        emulator = self.wave.emulator
        if elements is None:
            elements = [name for name in emulator.specification.intermediates if name in emulator.variables]
            if not elements:
                raise UserError("The emulator has no intermediates. Declare some, or name the elements to describe.")
        named = emulator.select(elements).elements
        low, high = _ranges(self.outputs_alone, self.wave, named)
        was_low, was_high = _ranges(Region(self.region.space), self.region.waves[0], named)
        share = np.divide(high - low, was_high - was_low, out=np.ones_like(low), where=was_high > was_low)
        names = {"variable": [element.variable for element in named], "at": [element.at for element in named]}
        return pd.DataFrame(
            {**names, "lower": low, "upper": high, "lower_before": was_low, "upper_before": was_high, "share": share}
        )

    def _glance(self) -> Glance:
        return Glance("History matching", self.sentences, self.table[["belief", "removed", "only", "check"]])


def _ranges(region: Region, wave: Wave, elements: Elements) -> Array:
    emulator = wave.emulator
    selection = emulator.select(elements)
    if region.is_empty:
        return np.full((2, selection.size), np.nan)
    batch = PointBatch(emulator, region.as_seen_by(wave, region.estimate.points[:_POINTS_FOR_RANGES]))
    normal, ranges = np.random.default_rng(0).normal(size=(len(batch.unit), 1)), []
    for part in selection.parts:
        marginal = batch.marginal(part)
        ranges.append(part.own(np.quantile(marginal.mean + normal * marginal.sd, _RANGE, axis=0)))
    return np.hstack(ranges)


def match(region: Region, emulator: Emulator, beliefs: Beliefs, runs: Runs = None) -> Match:
    """Check the emulator on held-out runs, then rule out the points of `region` that cannot meet the beliefs.

    `runs` is the dataset that the emulator was fitted to. With it, the check also sees what the reducer left out.
    """
    if region.is_empty:
        raise UserError("The region is already empty. Undo the last wave and revise the beliefs.")
    return Match(region, region.refined(Wave.checked(emulator, beliefs, runs)))
