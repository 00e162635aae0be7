"""Which elements an analysis reports on, and on what scale."""

import numpy as np

from ivcore.emulation.emulator import Elements, Emulator
from ivcore.emulation.preparing import Positions
from ivcore.emulation.transforms import Transform
from ivcore.schema.elements import Element

OWN_UNITS = "own units"


def featured(emulator: Emulator, asked: Elements = None) -> dict[str, Positions]:
    """For each variable, in order, the elements that are components or are asked for.

    A component that mixes elements has no units of its own, so the element that follows it most closely stands in.
    """
    positions = {}
    for name, prepared in emulator.variables.items():
        elements, closest = prepared.reduction.elements, abs(prepared.reduction.decode).argmax(axis=1)
        positions[name] = np.where(elements >= 0, elements, closest) if prepared.size else np.zeros(1, np.intp)
    for part in [] if asked is None else emulator.select(asked).parts:
        positions[part.variable] = np.append(positions[part.variable], part.positions)
    return {name: np.unique(found) for name, found in positions.items()}


def elements_at(emulator: Emulator, positions: dict[str, Positions]) -> list[Element]:
    return [
        Element(variable=name, at=emulator.variables[name].grid.at(position))
        for name, found in positions.items()
        for position in found.tolist()
    ]


def declared_scale(emulator: Emulator, variable: str) -> Transform:
    """The transform that the study declares, if any. An automatic one could change from one fit to the next."""
    is_automatic = emulator.specification.variables[variable].transform == "auto"
    return Transform() if is_automatic else emulator.variables[variable].transform


def scale_name(scale: Transform) -> str:
    return OWN_UNITS if scale.name == "none" else str(scale)


def percent(share: float) -> str:
    """Two digits or so, and no more room than a table can give."""
    if np.isnan(share):
        return "n/a"
    if share >= 10 or 0 < share < 1e-4:
        return "over 1000%" if share >= 10 else "under 0.01%"
    return f"{100 * share:.2g}%" if abs(share) < 0.1 else f"{share:.0%}"
