"""A study's predictions: which emulator answers where after waves, and what must be said beside them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ivcore.emulation.emulator import Elements, Emulator
from ivcore.emulation.prediction import Prediction
from ivcore.emulation.routes import Route
from ivcore.schema.errors import blamed_on
from ivcore.study.emulators import of_wave, saved_fingerprint

if TYPE_CHECKING:
    from ivcore.study.folder import Study

Shares = list[tuple[Emulator, NDArray[np.intp]]]
"""Each emulator, with the rows that it answers for."""


def emulators_at(study: "Study", points: Any) -> Shares:
    return answerer(study, study.emulator)(points)


def answerer(study: "Study", latest: Emulator) -> Callable[[Any], Shares]:
    """`emulators_at` with everything read once, for asking many times."""
    waves = study.waves
    emulators = [of_wave(study, saved.number) for saved in waves.saved]
    if not waves.saved or saved_fingerprint(study) != waves.saved[-1].fingerprint:
        emulators.append(latest)
    regions = [waves.region_after(number) for number in range(1, len(emulators))]

    def at(points: Any) -> Shares:
        given = latest.points(points)
        rows, shares = np.arange(given.count), []
        for emulator, region in zip(emulators, regions, strict=False):
            goes_on = region.contains(given.own(slice(0, given.count))[rows])
            shares.append((emulator, rows[~goes_on]))
            rows = rows[goes_on]
        shares.append((emulators[-1], rows))
        return [(emulator, rows) for emulator, rows in shares if len(rows)] or shares[:1]

    return at


def predict(study: "Study", points: Any, elements: Elements, route: Route, real: bool) -> Prediction:
    from ivcore.analysis.discrepancy import RealSystem

    shares = emulators_at(study, points)
    first = shares[0][0]
    if len(shares) == 1:
        return (RealSystem(first) if real else first).predict(points, elements, route)
    given, selection = first.points(points), first.select(elements)
    own = given.own(slice(0, given.count))
    parts = [
        (RealSystem(each) if real else each).predict(own[rows], selection.elements, route) for each, rows in shares
    ]
    order = np.argsort(np.concatenate([rows for _, rows in shares]))
    names = ("mean", "sd", "noise_share", "median", "lower", "upper")
    arrays = {name: np.vstack([getattr(part, name) for part in parts])[order] for name in names}
    return Prediction(selection, outside=given.outside(slice(0, given.count)), **arrays)


def prediction_notes(study: "Study", elements: Elements, route: Route, real: bool) -> tuple[str, ...]:
    from ivcore.analysis.cautions import cautions
    from ivcore.analysis.discrepancy import RealSystem
    from ivcore.study.validating import known_validation

    emulator = study.emulator
    variables = emulator.select(elements).variables
    notes = cautions(emulator, variables, known_validation(study), route)
    if not real:
        return notes
    system = RealSystem(emulator)
    with blamed_on(study.file_path):
        system.check_declared()
    return notes + system.notes(variables)
