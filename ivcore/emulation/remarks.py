"""What the user should know of a fit, in sentences."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from ivcore.schema.errors import listing

if TYPE_CHECKING:
    from ivcore.emulation.emulator import Emulator

_POOR_ERROR = 0.7
_POOR_REDUCTION = 0.9
_POOR_FUNCTION = 0.1


def remarks(emulator: "Emulator", floored: Mapping[str, int]) -> Iterator[str]:
    # One note for them all, since every series of a model may start from a fixed value.
    constants = {
        name: int(np.sum((prepared.spread == 0) & ~np.isnan(prepared.constant)))
        for name, prepared in emulator.variables.items()
        if prepared.size
    }
    if names := listing(f"{name} ({count})" for name, count in constants.items() if count):
        yield f"Some elements are constant over the runs, and are predicted as such: {names}."
    if names := listing(name for name, block in emulator.last_blocks.items() if block.scatter):
        yield f"Replicates differ in {names}, so their means are emulated, with a noise that depends on the inputs."
    noted: dict[str, dict[str, None]] = {}
    for blocks in emulator.blocks.values():
        for name, scaled in blocks.items():
            for note in scaled.block.notes():
                noted.setdefault(note, {})[name] = None
    for note, owners in noted.items():
        yield f"{listing(owners)}: {note}"
    for name in emulator.variables:
        yield from _on_variable(emulator, name, floored[name])


def _on_variable(emulator: "Emulator", name: str, floored: int) -> Iterator[str]:
    prepared = emulator.variables[name]
    if not prepared.size:
        yield f"{name} is constant over the runs, and is predicted as that constant."
        return
    if floored:
        yield (
            f"{name}: {floored} values lie on the edge of what the {prepared.transform} transform takes, "
            f"as zeros do, and were moved in by {prepared.transform.floor * prepared.transform.unit:.3g}."
        )
    if prepared.explained < _POOR_REDUCTION:
        yield (
            f"{name}: its components explain only {max(prepared.explained, 0):.0%} of its variance. "
            "Name the elements that matter in keep, or aggregate it."
        )
    if wild := emulator.record.wild_runs(name):
        yield (
            f"{name}: these runs lie far from what the others predict, and may spoil the fit: {listing(wild)}. "
            f"Check them; if they are faulty, add them to exclude = [...]."
        )
    if emulator.errors[name] > _POOR_ERROR:
        yield (
            f"{name}: the leave-one-out error is {emulator.errors[name]:.2f} of its sd, little better than a flat "
            "guess. Add runs, narrow the ranges, or try another transform."
        )
    if name in emulator.known_sd and (miss := emulator.known_sd[name].max()) > _POOR_FUNCTION:
        yield (
            f"{name}: the stage_2 function misses the runs by {miss:.2f} of their sd. Check the function, or keep "
            "more elements of the intermediates."
        )
