"""A study's probabilities: which emulators answer, what is known of their worth, and where results are kept."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from ivcore.analysis import probability as analysis
from ivcore.analysis.cautions import cautions
from ivcore.analysis.distribution import Given
from ivcore.analysis.probability import Outcomes, Probability
from ivcore.emulation.emulator import Elements, Emulator
from ivcore.runs.store import FAILED
from ivcore.runs.suggested import Suggested
from ivcore.schema.elements import Element
from ivcore.schema.errors import UserError
from ivcore.schema.events import Event, Events
from ivcore.study.distributions import chosen, event_of, require_region
from ivcore.study.predicting import answerer
from ivcore.study.validating import known_validation

if TYPE_CHECKING:
    from ivcore.study.folder import Study

Result = TypeVar("Result", Probability, Outcomes)

_MOST_SHOWN = 400


def probability(study: "Study", events: Events, given: Given, region: bool, independent_runs: bool) -> Probability:
    event, emulator, runs = event_of(study, events), study.emulator, None
    variables = analysis.Limits(emulator, event).selection.variables
    if independent_runs:
        if study.waves.current > 1 and (region or len(study.box_runs["run"]) < len(study.runs["run"])):
            raise UserError("Waves make runs dependent, so there is no plain Monte Carlo estimate. Leave that out.")
        # Suggested runs were placed by what the others showed, so they are never independent draws.
        suggested = Suggested(study.root).ids(study.usable_store()).tolist()
        runs = study.runs.drop_sel(run=[*study.specification.exclude, *suggested], errors="ignore")
    compute = partial(analysis.probability, emulator, event, independent_runs=runs)
    return _kept(study, emulator, compute, ("probability", event.text, independent_runs), variables, given, region)


def outcomes(study: "Study", elements: Elements, given: Given, region: bool) -> Outcomes:
    emulator = study.emulator
    named = None if elements is None else emulator.select(elements).elements
    variables = emulator.select(named).variables
    key = "outcomes", named, [each.unit for each in study.specification.variables.values()]
    return _kept(study, emulator, partial(analysis.outcomes, emulator, named), key, variables, given, region)


def _kept(
    study: "Study",
    emulator: Emulator,
    compute: Callable[..., Result],
    key: tuple[Any, ...],
    variables: list[str],
    given: Given,
    region: bool,
) -> Result:
    distribution = chosen(study, given)
    if region:
        require_region(study)

    def fresh() -> Result:
        inputs = distribution.within(study.region) if region else distribution
        return compute(inputs, region=study.region, emulators_at=answerer(study, emulator))

    waves = [(saved.fingerprint, saved.beliefs, saved.volume) for saved in study.waves.saved]
    result = study.cache.get(key[0], (key, distribution.key, region, waves), fresh)
    # A later validation, or a failed run, changes what is said but not what was computed.
    unvalidated = cautions(emulator, variables)
    said = [*cautions(emulator, variables, known_validation(study))]
    said += [caution for caution in result.cautions if caution not in unvalidated]
    if failed := len(study.usable_store().ids(FAILED)):
        said.append(f"Failed runs: {failed:,}. The emulator answers as though the simulator worked there too.")
    return replace(result, cautions=tuple(said))


def shown_elements(emulator: Emulator, events: Sequence[Event], more: Sequence[str]) -> list[Element] | None:
    """Those of the events, thinned if they are very many, and `more`. None stands for the outputs' components."""
    found = [element for event in events for element in analysis.Limits(emulator, event).selection.elements]
    found = found[:: 1 + len(found) // _MOST_SHOWN] + (emulator.select(more).elements if more else [])
    return found or None
