"""The three tests: on other runs, by refitting in folds, and by the fit's own leave-one-out."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ivcore import progress
from ivcore.analysis.featured import featured
from ivcore.analysis.validation.result import Validation
from ivcore.analysis.validation.tested import Tested
from ivcore.analysis.validation.trials import Trial
from ivcore.emulation.blocks import folds
from ivcore.emulation.emulator import Elements, Emulator
from ivcore.emulation.ensemble import Ensemble
from ivcore.emulation.fitting import fit_ensemble
from ivcore.emulation.preparing import Positions
from ivcore.emulation.screening import usable_runs
from ivcore.parallel import counted_map, thread_map
from ivcore.schema.errors import UserError

if TYPE_CHECKING:
    from ivcore.runs.batches import Source

_TINY_STUDY = 30
_ENOUGH_HELD_OUT = 300
_MOST_SPREAD_ELEMENTS = 400
# Of the usual distance between runs: a point this close to one is that run, rounded in a file.
_SAME_POINT = 0.003


def validate(emulator: Emulator, runs: "Source", elements: Elements = None, *, loo: bool = False) -> Validation:
    """Test an emulator on `runs`: a DataFrame, a Dataset or a file.

    If they are the runs that it was fitted to, it is made anew without each fold of them; or with `loo`, the fit's
    own leave-one-out predictions are scored. Otherwise it is tested as it is, on those that it has not seen.
    """
    from ivcore.analysis.validation.reading import read_runs

    given = read_runs(emulator, runs)
    if given.grids.keys() >= emulator.variables.keys() and len(given) >= emulator.runs:
        own, _ = usable_runs(emulator.specification, given)
        if len(own) == emulator.runs and _seen(emulator, own).all():
            return (leave_one_out if loo else cross_validate)(emulator, own, elements)
    if loo:
        raise UserError("Leave-one-out needs the very runs that the emulator was fitted to. Give those, or drop loo.")
    return on_other_runs(emulator, given, elements)


def cross_validate(emulator: Emulator, runs: Ensemble, elements: Elements = None) -> Validation:
    """Test the way in which `emulator` was made from its usable `runs`, by making it anew without each fold."""
    emulator.select(elements)
    specification = emulator.specification
    # Replicates say little more of the emulator than their point does.
    distinct = np.unique(runs.points, axis=0, return_index=True)[1]
    masks = folds(runs.points, 10 if len(distinct) <= _TINY_STUDY else 5, specification.seed)
    used = masks[: 1 + np.searchsorted(np.cumsum([mask[distinct].sum() for mask in masks]), _ENOUGH_HELD_OUT)]

    def refit(mask: NDArray[np.bool_]) -> Trial:
        try:
            refitted = fit_ensemble(specification, runs.subset(~mask), emulator.function)
        except UserError as error:
            raise UserError(f"With {mask.sum()} of {len(runs)} runs held out for testing: {error}") from None
        return Trial.of(refitted, runs.subset(mask))

    with progress.task("Refitting without each fold", len(used)) as advance:
        trials = counted_map(refit, used, advance)
    tested = sum(len(trial.runs) for trial in trials)
    of_all = f" of {len(masks)}" * (len(used) < len(masks))
    method = f"{tested:,} runs, each held out of a new fit ({len(used)}{of_all} folds)"
    return _scored(emulator, trials, elements, method)


def leave_one_out(emulator: Emulator, runs: Ensemble, elements: Elements = None) -> Validation:
    """Score the predictions that the fit made of its own usable `runs`. Nothing is refitted."""
    trial = Trial.from_record(emulator, runs)
    note = "This is conditional on transforms, components and lengths chosen with all runs, so it may flatter."
    return _scored(emulator, [trial], elements, f"{len(trial.runs):,} runs, each left out in turn", [note])


def on_other_runs(emulator: Emulator, runs: Ensemble, elements: Elements = None) -> Validation:
    """Test `emulator` itself, on those of `runs` that it was not fitted to. They need not have the intermediates."""
    too_few = "A test needs at least 2 runs, since errors are set against their spread."
    if len(runs) < 2:
        raise UserError(f"{too_few} Give more.")
    count = len(runs)
    # The study's `exclude` numbers its own runs, not these.
    runs, _ = usable_runs(emulator.specification.model_copy(update={"exclude": ()}), runs)
    notes = [f"{count - len(runs):,} of the {count:,} runs given lack values, and were left out."] * (len(runs) < count)
    if (seen := _seen(emulator, runs)).any():
        notes.append(f"{seen.sum():,} of the {count:,} runs are at points that the fit has seen, and were left out.")
        if (~seen).sum() < 2:
            raise UserError(f"{notes[-1]} {too_few} Give runs at new points, or validate by folds instead.")
        runs = runs.subset(~seen)
    method = f"{len(runs):,} other runs, which the fit never saw"
    return _scored(emulator, [Trial.of(emulator, runs)], elements, method, notes)


def tested_positions(emulator: Emulator, elements: Elements) -> dict[str, Positions]:
    """Each variable's elements, or for a large one the featured ones and an even spread of the rest."""
    found = {}
    for name, shown in featured(emulator, elements).items():
        size = emulator.variables[name].grid.size
        found[name] = np.union1d(shown, np.linspace(0, size - 1, min(size, _MOST_SPREAD_ELEMENTS)).round().astype(int))
    return found


def _seen(emulator: Emulator, runs: Ensemble) -> NDArray[np.bool_]:
    from scipy.spatial import KDTree

    tree: Any = KDTree(np.unique(emulator.record.inputs, axis=0))
    near = _SAME_POINT * np.median(tree.query(tree.data[:: 1 + tree.n // 200], k=2)[0][:, 1])
    return np.asarray(tree.query(emulator.space.to_unit(runs.points), distance_upper_bound=near)[0] <= near)


def _scored(
    emulator: Emulator, trials: Sequence[Trial], elements: Elements, method: str, notes: Sequence[str] = ()
) -> Validation:
    positions = tested_positions(emulator, elements)
    names = list(trials[0].truths)

    def test(name: str) -> Tested:
        return Tested.of(emulator, trials, name, positions[name])

    # The chained route is most of the work, and spreads itself over the cores.
    quick = [name for name in names if name not in emulator.chained_outputs]
    done = dict(zip(quick, thread_map(test, quick), strict=True))
    tested = {name: done.get(name) or test(name) for name in names}
    blocks = list(trials[0].diagnostics())
    return Validation(method, tested, blocks, featured(emulator, elements), tuple(notes))
