"""The probability of an event, with all that is uncertain in it."""

from dataclasses import dataclass

from ivcore.analysis.distribution import Distribution, Given
from ivcore.analysis.probability.answering import Answering
from ivcore.analysis.probability.averaging import average
from ivcore.analysis.probability.interval import interval
from ivcore.emulation.emulator import Emulator
from ivcore.schema.events import Event, Events


@dataclass(frozen=True)
class Probability:
    event: str
    probability: float
    lower: float
    upper: float
    emulator_sd: float
    sampling_sd: float


def probability(emulator: Emulator, events: Events, distribution: Given = None, *, seed: int = 0) -> Probability:
    """The chance that a run meets all the `events` when the inputs follow `distribution`, by default uniform."""
    event, answering = Event.of(events), Answering(emulator)
    inputs = Distribution.of(emulator.specification, distribution)
    found = average(answering, event, inputs, seed)
    spread = interval(answering, event, found, inputs.rows, seed)
    return Probability(event.text, found.value, spread.lower, spread.upper, spread.emulator_sd, spread.sampling_sd)
