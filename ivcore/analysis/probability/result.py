"""The probability of an event, with all that is uncertain in it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ivcore.analysis.cautions import cautions
from ivcore.analysis.distribution import Distribution, Given
from ivcore.analysis.featured import percent
from ivcore.analysis.outside import Outside
from ivcore.analysis.probability.answering import Answering, EmulatorsAt
from ivcore.analysis.probability.averaging import RARE, Average, average
from ivcore.analysis.probability.interval import Z, interval
from ivcore.analysis.probability.monte_carlo import MonteCarlo
from ivcore.analysis.probability.predictive import Limits
from ivcore.emulation.emulator import Emulator
from ivcore.emulation.ensemble import Ensemble
from ivcore.readable import Glance, Readable
from ivcore.schema.events import Event, Events

if TYPE_CHECKING:
    import xarray as xr

    from ivcore.analysis.matching import Region
    from ivcore.analysis.validation import Validation

_NOTABLE = 0.05


@dataclass(frozen=True, repr=False)
class Probability(Readable):
    event: str
    distribution: str
    """In words."""
    probability: float
    lower: float
    """With `upper`, a 95% interval for the emulator's uncertainty and the sampling error together."""
    upper: float
    emulator_sd: float
    """The part that more runs would remove."""
    sampling_sd: float
    outside: Outside
    monte_carlo: MonteCarlo | None
    cautions: tuple[str, ...]

    @property
    def equivalent_runs(self) -> float:
        """How many plain Monte Carlo runs would give an interval as narrow; NaN for a probability of 0 or 1."""
        variance, sd = self.probability * (1 - self.probability), (self.upper - self.lower) / (2 * Z)
        return float(np.ceil(variance / sd / sd)) if variance and sd else math.nan

    @property
    def table(self) -> pd.DataFrame:
        """One row: `probability,lower,upper,emulator_sd,sampling_sd,equivalent_runs`, the mass outside, the event."""
        names = "probability", "lower", "upper", "emulator_sd", "sampling_sd", "equivalent_runs"
        row = {name: getattr(self, name) for name in names}
        row |= {"outside_ranges": self.outside.ranges, "outside_region": self.outside.region}
        if plain := self.monte_carlo:
            row |= {"monte_carlo": plain.estimate, "monte_carlo_lower": plain.lower, "monte_carlo_upper": plain.upper}
        return pd.DataFrame([row | {"event": self.event}])

    @property
    def findings(self) -> list[str]:
        value, lower, upper = _readable(self.probability, self.lower, self.upper)
        said = [f"The probability of {self.event} is {value}, with a 95% interval from {lower} to {upper}."]
        if not self.probability:
            said = [f"No inputs were found that give {self.event}. Its probability is under about {self.upper:.1g}."]
        if self.equivalent_runs < math.inf:
            count = f"{float(f'{self.equivalent_runs:.2g}'):,.0f}" if self.equivalent_runs < 1e12 else "over 1e12"
            said.append(f"Plain Monte Carlo would need {count} runs for that precision.")
        if plain := self.monte_carlo:
            value, lower, upper = _readable(plain.estimate, plain.lower, plain.upper)
            said.append(f"Of the {plain.runs:,} runs, {plain.hits:,} met it: {value}, from {lower} to {upper}.")
        return said

    def _glance(self) -> Glance:
        return Glance("Probability", [*self.findings, *self.cautions])


def _readable(*shares: float) -> list[str]:
    """Three digits, and near 1 enough to show how far off it is."""
    nines = [0 if share >= 1 else min(int(-math.log10(1 - share)), 9) for share in shares]
    return [f"{share:.{max(3, 2 + count)}g}" for share, count in zip(shares, nines, strict=True)]


def probability(
    emulator: Emulator,
    events: Events,
    distribution: Given = None,
    *,
    seed: int | None = None,
    independent_runs: "Mapping[Any, xr.DataArray] | pd.DataFrame | None" = None,
    validation: "Validation | None" = None,
    region: "Region | None" = None,
    emulators_at: EmulatorsAt | None = None,
) -> Probability:
    """The chance that a run meets all the `events` when the inputs follow `distribution`, by default uniform.

    `independent_runs`, drawn from that distribution, add the plain Monte Carlo estimate. A `validation` decides the
    `cautions`. After waves, the mass outside `region` is reported, and `emulators_at` says which emulator answers.
    """
    event, answering = Event.of(events), Answering(emulator, emulators_at)
    limits, inputs = answering.limits(event, emulator), Distribution.of(emulator.specification, distribution)
    plain = None if independent_runs is None else MonteCarlo.of(limits, _read(emulator, independent_runs), inputs)
    seed = emulator.specification.seed if seed is None else seed
    found = average(answering, event, inputs, seed)
    spread, outside = interval(answering, event, found, inputs.rows, seed), Outside.of(inputs, region)
    said = [
        *cautions(emulator, limits.selection.variables, validation),
        *outside.cautions,
        *_extrapolated(answering, event, found),
    ]
    if found.value > 1 - RARE:
        said.append("This is nearly certain. Ask for the opposite event to measure how often it fails.")
    if not answering.covaries(limits.selection):
        said.append("The backend gives no joint realisations, so the emulator's part is an upper bound, and is wide.")
    ends = spread.lower, spread.upper, spread.emulator_sd, spread.sampling_sd
    return Probability(event.text, str(inputs), found.value, *ends, outside, plain, tuple(said))


def _read(emulator: Emulator, runs: Any) -> Ensemble:
    from ivcore.analysis.validation.reading import read_runs

    return read_runs(emulator, runs)


def _met(limits: Limits) -> bool:
    """Whether a run of the fit met the event, as far as its components show."""
    record = limits.emulator.record
    none = record.inputs[:, :0]
    values = [part.own(part.decode(record.components.get(part.variable, none))) for part in limits.selection.parts]
    return bool(limits.holds(np.hstack(values)).any())


def _extrapolated(answering: Answering, event: Event, found: Average) -> list[str]:
    if not found.value:
        return []
    said, beyond = [], answering.emulator.space.outside(found.points).any(axis=1)
    if (share := float(found.weights[beyond] @ found.chances[beyond]) / found.value) >= _NOTABLE:
        said.append(f"Inputs beyond their ranges give {percent(share)} of this probability.")
    if not any(map(_met, answering.used(event))):
        said.append("No run has met the event, so this is an extrapolation. `ivcore suggest` finds runs near it.")
    return said
