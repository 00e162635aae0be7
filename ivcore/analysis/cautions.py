"""What any analysis says beside its result when the emulator behind it failed its test."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from ivcore.emulation.emulator import Emulator
from ivcore.emulation.routes import Route, sds_to
from ivcore.schema.elements import Element
from ivcore.schema.errors import listing

if TYPE_CHECKING:
    from ivcore.analysis.validation import Validation

_FAULTS = {
    "poor": "it predicts {} poorly, so results for them may be wrong. Add runs, or declare a transform.",
    "overconfident": "its intervals for {} are too narrow, so results for them are less sure than they look.",
}


def cautions(
    emulator: Emulator,
    variables: Iterable[str] | None = None,
    validation: "Validation | None" = None,
    route: Route = "stacked",
) -> tuple[str, ...]:
    """A sentence for each way in which the emulator fails for `variables`, by default all; none if it passes.

    Without a `validation`, the leave-one-out check of the fit is the judge.
    """
    names = [name for name in (emulator.variables if variables is None else variables) if name in emulator.variables]
    if validation is None:
        opening = "The emulator has not been validated, and failed its leave-one-out check"
        verdicts = {name: _left_out(emulator, name, route) for name in names if emulator.variables[name].size}
    else:
        opening, verdicts = "The emulator failed validation", _validated(names, validation, route)
        if not any(verdicts.get(name) in _FAULTS for name in names):
            opening = "The emulator passed validation for whole variables, but not for every element"
    return tuple(
        f"{opening}: {sentence.format(listing(failed))}"
        for fault, sentence in _FAULTS.items()
        if (failed := [name for name, verdict in verdicts.items() if verdict == fault])
    )


def _left_out(emulator: Emulator, name: str, route: Route) -> str:
    from ivcore.analysis.validation import verdict

    record = emulator.record
    guess = record.held_out["stage 2"].get(name) if route == "chained" else None
    guess = guess or record.last(name)
    errors = abs(record.components[name] - guess.mean)
    coverage = float(np.mean(errors <= sds_to(0.975, guess.dof) * guess.sd + 1e-9))
    return verdict(float(np.sqrt(np.mean(errors**2))), coverage, len(errors))


def _validated(names: list[str], validation: "Validation", route: Route) -> dict[str, str]:
    """The verdict on each variable, and on the elements of those that pass as a whole."""
    routes = {
        name: route if route in tested.scores else tested.route
        for name, tested in validation.variables.items()
        if name in names
    }
    verdicts: dict[str, str] = {}
    for row in [*validation.summary.to_dict("records"), *validation.table.to_dict("records")]:
        if row["route"] == routes.get(row["variable"]) and verdicts.get(row["variable"]) not in _FAULTS:
            verdicts[str(Element(variable=row["variable"], at=row.get("at", "")))] = row["verdict"]
    return verdicts
