"""Works out all that an import will change, and only then changes the store."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ivcore.runs import planning, rounding
from ivcore.runs.batches import Batch
from ivcore.runs.design import MOST_RUNS, Ids, run_seeds
from ivcore.runs.ledger import Ledger, signatures
from ivcore.runs.results import Failure, Outcome, Results, element_at
from ivcore.runs.store import DONE, RunStore
from ivcore.schema.errors import UserError, listing
from ivcore.schema.space import Array, InputSpace
from ivcore.schema.specification import Specification

_VALUES_AT_ONCE = 2**23


@dataclass(frozen=True)
class Plan:
    new_points: Array
    outcomes: list[Outcome]
    counts: Counter[str]
    """Of rows: `added`, `known`, `mended`, `replaced`, `replicates` and `outside`."""
    filled: list[str]
    """Variables that earlier runs gain."""
    masked: list[str]
    """The first few elements that this import finds empty in every run."""
    replaced: Ids
    """Finished runs that get other results."""

    def carry_out(self, store: RunStore, specification: Specification, wave: int = planning.FIRST_WAVE) -> None:
        """If this is cut short, the new runs are left pending, and the same import finishes them."""
        if len(self.new_points):
            seeds = run_seeds(specification.seed, len(store) + np.arange(len(self.new_points)))
            store.append(planning.with_fixed(self.new_points, specification), seeds, wave)
        # Or a crash could leave a finished run with some old values and some new.
        store.reopen(self.replaced)
        if self.outcomes:
            store.write(self.outcomes)


def plan(batches: Sequence[Batch], store: RunStore | None, specification: Specification, replace: bool = False) -> Plan:
    ledger = _ledger(store, specification)
    was_done = ledger.status == DONE
    stored = len(ledger.status)
    filled = [name for name in specification.variables if name not in ledger.compared]
    lacking = set(np.flatnonzero(ledger.status == DONE).tolist() if filled else ())
    # The last word on each run, as a batch's number and a row of it.
    latest: dict[int, tuple[int, int]] = {}
    reasons = []
    masks, masked = _masks(batches, store, ledger)
    for number, batch in enumerate(batches):
        _check_fixed(batch, specification)
        if not ledger.compared and not set(specification.varied) <= set(batch.inputs):
            raise UserError(f"{batch.place(0)}: nothing here shows which runs these are. Give their inputs too.")
        runs, is_known, failures = ledger.enter(batch, batch.failures(masks), replace)
        reasons.append(failures)
        older = {name: masks[name] for name in ledger.compared if name in masks}
        failed_anyway = batch.failures(older) if filled else failures
        for row, (run, known) in enumerate(zip(runs.tolist(), is_known.tolist(), strict=True)):
            # A row that lacks only the new variables is the same run, which now fails.
            if not known or (run in lacking and row not in failed_anyway):
                latest[run] = number, row
                lacking.discard(run)
        ledger.counts.update(known=int(is_known.sum()), added=int((~is_known).sum()))
    if lacking:
        raise UserError(
            f"The study's runs do not have {listing(filled)} yet, and these files leave {len(lacking):,} of them "
            f"without (run {listing(sorted(lacking))}). Import the files of all its runs in one command."
        )
    if len(ledger.status) > MOST_RUNS:
        raise UserError(f"The study would have more than {MOST_RUNS:,} runs. Import fewer.")
    outcomes: list[Outcome] = []
    good: list[list[tuple[int, int]]] = [[] for _ in batches]
    for run, (number, row) in latest.items():
        if row in reasons[number]:
            outcomes.append(Failure(run, f"{reasons[number][row]} ({batches[number].place(row)})"))
        else:
            good[number].append((run, row))
    if filled and not any(good):
        raise UserError(f"No run has all of {listing(filled)}. Fill that in, or take it out of study.toml.")
    for batch, pairs in zip(batches, good, strict=True):
        if pairs:
            ids, rows = np.array(pairs).T
            values = {name: array[rows] for name, array in batch.results.values.items()}
            outcomes.append(Results(ids, values, batch.results.coords))
    replaced = np.array(sorted(run for run in ledger.replaced if run < stored and was_done[run]), dtype=np.int64)
    ledger.counts["replaced"] = len(replaced)
    return Plan(ledger.points[stored:], outcomes, ledger.counts, filled, masked, replaced)


def _masks(
    batches: Sequence[Batch], store: RunStore | None, ledger: Ledger
) -> tuple[dict[str, NDArray[np.bool_]], list[str]]:
    """The elements of each variable that no run has, and the names of some that are newly found."""
    masks, found = {}, []
    done = np.flatnonzero(ledger.status == DONE)
    for name, coords in {name: to for batch in batches for name, to in batch.results.coords.items()}.items():
        holders = [batch for batch in batches if name in batch.results.values]
        empty = np.concatenate([np.isnan(batch.results.values[name]).reshape(len(batch), -1) for batch in holders])
        masks[name] = np.asarray(empty.all(axis=0))
        if store is not None and len(done) and name in ledger.compared:
            masks[name] &= np.isnan(store.variable(name, done[:1])).ravel()
            continue
        # A gap in a table's only run is more likely a crash than a mask.
        masks[name] &= (~empty).any(axis=1).sum() > (0 if holders[0].is_dataset else 1)
        found += [element_at(name, coords, position) for position in np.flatnonzero(masks[name])[:20].tolist()]
    return masks, found


def _ledger(store: RunStore | None, specification: Specification) -> Ledger:
    space, names = InputSpace(specification.varied), list(specification.variables)
    if store is None:
        return Ledger(space, np.empty((0, len(space.names))), np.empty(0, np.int8), np.empty((0, len(names), 2)), names)
    done = store.ids(DONE)
    marks = np.full((len(store), len(names), 2), np.nan)
    for index, name in enumerate(names):
        if name in store.manifest.variables:
            step = max(1, _VALUES_AT_ONCE // int(np.prod([len(labels) for labels in store.coords(name).values()])))
            for start in range(0, len(done), step):
                ids = done[start : start + step]
                marks[ids, index] = signatures(store.variable(name, ids))
    is_whole = np.isfinite(marks[done]).all(axis=(0, 2))
    points = np.column_stack([store.input(name, np.arange(len(store))) for name in space.names])
    compared = [name for name, whole in zip(names, is_whole, strict=True) if whole]
    return Ledger(space, points, store.status.copy(), marks[:, is_whole], compared)


def _check_fixed(batch: Batch, specification: Specification) -> None:
    for name, values in batch.inputs.items():
        if (fixed := specification.inputs[name].value) is not None:
            allowed = np.minimum(rounding.column_slack(values), 1e-3 * abs(fixed))
            for row in np.flatnonzero(np.abs(values - fixed) > allowed).tolist():
                raise UserError(
                    f"{batch.place(row)}: {name} is {values[row]:g}, but the study fixes it at {fixed:g}. "
                    "Give it a range in study.toml, or leave such runs out."
                )
