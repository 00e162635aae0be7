"""A study's distribution of inputs and its events: those in its file, under what a call gives."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ivcore.analysis.distribution import Distribution, Given
from ivcore.schema.distributions import Correlation
from ivcore.schema.elements import Element
from ivcore.schema.errors import UserError, blamed_on, suggestion
from ivcore.schema.events import Event, Events
from ivcore.study.summaries import command

if TYPE_CHECKING:
    from ivcore.study.folder import Study


def _table(study: "Study", samples: Any) -> Any:
    if not isinstance(samples, str | PathLike):
        return samples
    from ivcore.runs.tables import read_table

    table = read_table(Path(samples), study.specification.inputs)
    with blamed_on(samples):
        return Distribution(study.specification, samples=table).samples


def distribution(
    study: "Study", inputs: Mapping[str, Any] | None = None, correlations: Iterable[Any] = (), samples: Any = None
) -> Distribution:
    settings, specification = study.file.distribution, study.specification
    table = _table(study, study.root / settings.table) if settings.table and samples is None else None
    with blamed_on(study.file_path):
        declared = Distribution(specification, settings.inputs, settings.correlations, table)
    inputs, columns = inputs or {}, declared.samples
    if samples is not None:
        columns = Distribution(specification, samples=_table(study, samples)).samples
    elif inputs:
        columns = {name: values for name, values in columns.items() if name not in inputs}
    given = [Correlation.parse(each, "correlations") for each in correlations]
    pairs = [set(each.inputs) for each in given]
    kept = [each for each in declared.correlations if not (set(each.inputs) in pairs or columns.keys() & each.inputs)]
    marginals = {name: each for name, each in declared.marginals.items() if name not in columns} | dict(inputs)
    return Distribution(specification, marginals, [*kept, *given], columns or None)


def chosen(study: "Study", given: Given) -> Distribution:
    """From the `distribution` that an analysis was given."""
    if isinstance(given, Distribution) or (isinstance(given, str) and given == "uniform"):
        return Distribution.of(study.specification, given)
    if given is None or isinstance(given, Mapping):
        return distribution(study, given)
    return distribution(study, samples=given)


def require_region(study: "Study") -> None:
    if not study.waves.saved:
        cure = command("match", study.folder)
        raise UserError(f"No wave has been made, so there is no region. Make one with `{cure}`, or leave it out.")
    study.waves.check_not_empty()


def event_of(study: "Study", events: Events) -> Event:
    """A name among the file's `[events]` stands for that event."""
    if isinstance(events, Event):
        return events
    named = study.file.events
    return Event.of([named.get(text.strip(), text) for text in ([events] if isinstance(events, str) else events)])


def declared_elements(study: "Study") -> list[str]:
    """The elements of the file's events. It checks their variables, and the distribution too."""
    distribution(study)
    known, found = study.specification.variables, []
    for name, text in study.file.events.items():
        with blamed_on(f"{study.file_path}: events.{name}"):
            for bound in Event.of(text).bounds:
                if (variable := Element.from_text(bound.element, known).variable) not in known:
                    raise UserError(f"no variable {variable!r}. {suggestion(variable, known)}")
                found.append(bound.element)
    return found
