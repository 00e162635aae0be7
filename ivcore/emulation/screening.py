"""Which runs and variables a fit can use, and what the user is told of the rest."""

from dataclasses import replace

import numpy as np

from ivcore.emulation.blocks import varies
from ivcore.emulation.ensemble import Ensemble
from ivcore.schema.errors import UserError, listing
from ivcore.schema.space import Array, InputSpace
from ivcore.schema.specification import Specification


def least_points(inputs: int) -> int:
    """The fewest distinct points that a fit takes."""
    return max(3, inputs // 2 + 2)


def check_enough(points: Array) -> None:
    distinct, inputs = len(np.unique(points, axis=0)), points.shape[1]
    if distinct < least_points(inputs):
        raise UserError(
            f"Too few runs: there are {distinct} at distinct points, and a fit in {inputs} inputs needs at least "
            f"{least_points(inputs)}. Add runs; {10 * inputs} is a good start."
        )


def usable_runs(specification: Specification, runs: Ensemble) -> tuple[Ensemble, list[str]]:
    """The complete runs in a canonical order, so that the order given cannot matter, with notes on the others."""
    space = InputSpace(specification.varied)
    notes, grids = [], {}
    if (excluded := np.isin(runs.ids, specification.exclude)).any():
        notes.append(f"These runs are excluded, as the study asks: {listing(runs.ids[excluded])}.")
        runs = runs.subset(~excluded)
    if len(runs) < 2:
        check_enough(runs.points)
    lacking = dict(zip(space.names, ~space.usable(runs.points).T, strict=True))
    totals = []
    for name, grid in runs.grids.items():
        values = runs.read(name)
        finite = np.isfinite(values)
        # A cell that no run has, such as land in an ocean field, is masked and spoils no run.
        present = finite.any(axis=0)
        if not present.any():
            notes.append(f"{name} has no value in any run. It was not fitted, and cannot be predicted.")
            continue
        if not present.all():
            notes.append(f"{name}: {np.sum(~present)} of its elements have no value in any run, and are masked.")
        grids[name], lacking[name] = grid, (finite != present).any(axis=1)
        totals.append(values[:, present.argmax()].copy())
    if not grids.keys() & specification.outputs.keys():
        raise UserError(f"No run has a value of {listing(specification.outputs)}. Check the simulator or the table.")

    rows = np.flatnonzero(~np.any(list(lacking.values()), axis=0))
    if len(rows) < len(runs):
        causes = listing(f"{name} ({missing.sum()})" for name, missing in lacking.items() if missing.any())
        notes.append(
            f"{len(runs) - len(rows)} of {len(runs)} runs were left out for missing or unusable values of {causes}."
        )
        if len(rows) < least_points(len(space.names)):
            raise UserError(f"Too few runs: {notes[-1]} Mend those values, or add runs.")
    rows = rows[np.lexsort([key[rows] for key in (*totals, *runs.points.T)])]
    runs = replace(runs, grids=grids).subset(rows)

    if still := [name for name, moves in zip(space.names, varies(runs.points), strict=True) if not moves]:
        notes.append(f"The runs all have the same value of {listing(still)}, so the emulator ignores it.")
    if repeats := len(runs) - len(np.unique(runs.points, axis=0)):
        notes.append(f"{repeats} runs are replicates or duplicates of another run's point.")
    return runs, notes
