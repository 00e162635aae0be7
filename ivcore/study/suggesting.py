"""Suggests a study's next runs, and hands them out or makes them."""

import hashlib
import math
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ivcore import progress
from ivcore.analysis.distribution import Distribution, Given
from ivcore.analysis.featured import percent
from ivcore.analysis.suggestion import Suggestion, check_request, suggest
from ivcore.emulation.emulator import Elements, Emulator
from ivcore.emulation.screening import least_points
from ivcore.readable import Glance, Readable
from ivcore.runs import design, planning
from ivcore.runs.design import Ids
from ivcore.runs.handouts import Handouts
from ivcore.runs.store import DONE, FAILED, PENDING, RunStore, write_lock
from ivcore.runs.suggested import Suggested
from ivcore.schema.beliefs import Beliefs
from ivcore.schema.elements import Element
from ivcore.schema.errors import UserError
from ivcore.schema.events import Event, Events
from ivcore.schema.space import Array, InputSpace
from ivcore.study import emulators
from ivcore.study.distributions import chosen, event_of
from ivcore.study.importing import pending_runs, store_to_add_to
from ivcore.study.matching import beliefs_to_match
from ivcore.study.predicting import answerer
from ivcore.study.running import FAILURES_BEFORE_GIVING_UP, bring_to, check_can_run, check_workers
from ivcore.study.summaries import counted_runs
from ivcore.study.validating import known_validation

if TYPE_CHECKING:
    from ivcore.study.folder import Study

MOST_BATCHES = 30
"""In one call that has a precision to reach and no budget."""


@dataclass(frozen=True)
class Aim:
    """A goal, with what the study adds to it."""

    elements: Elements
    event: Event | None
    distribution: Distribution | None
    edge: Beliefs | None

    @classmethod
    def of(
        cls, study: "Study", n: int, elements: Elements, event: Events | None, distribution: Given, edge: bool
    ) -> "Aim":
        check_request(n, elements, event, distribution, edge)
        if event is not None:
            return cls(None, event_of(study, event), chosen(study, distribution), None)
        if elements is not None:
            elements = [elements] if isinstance(elements, str | Element) else list(elements)
        return cls(elements, None, None, beliefs_to_match(study)[0] if edge else None)

    @property
    def key(self) -> str:
        """The same whenever the same is asked."""
        inputs = None if self.distribution is None else self.distribution.key
        parts = self.elements, self.event and self.event.bounds, inputs, self.edge and self.edge.model_dump_json()
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@dataclass(frozen=True, eq=False, repr=False)
class SuggestedRuns(Readable):
    """Suggested runs that were made. `str()` gives the sentences that `ivcore suggest --run` prints."""

    table: pd.DataFrame
    """A row for each: `run`, the inputs, and whether it `succeeded`."""
    precision: float
    """How well the goal is met now, as a share; smaller is better."""
    reached: bool
    """Whether a precision was asked for, and has been reached."""
    sentences: tuple[str, ...] = field(repr=False)

    def __str__(self) -> str:
        return "\n".join(self.sentences)

    def _glance(self) -> Glance:
        return Glance("Suggested runs that were made", self.sentences, self.table)


def hand_out(study: "Study", n: int, aim: Aim) -> Suggestion:
    emulator = study.emulator
    with write_lock(study.runs_path):
        store = _store(study)
        ids = _unfinished(study, store, aim)[:n]
        found, again = _suggestion(study, store, emulator, aim, n - len(ids)), len(ids)
        ids = np.r_[ids, _stored(study, store, aim, found, n - again)]
        Handouts(study.root).add(store, ids)
    note = f"The first {again} of these were suggested before, and are still pending. For others, ask for more."
    return replace(found, table=_table(study, store, ids), notes=(*found.notes, *[note] * bool(again)))


def run_batches(
    study: "Study", n: int, aim: Aim, precision: float | None, budget: int | None, **running: Any
) -> SuggestedRuns:
    _check_limits(precision, budget)
    check_workers(**running)
    check_can_run(study)
    most_batches = math.inf if budget else MOST_BATCHES if precision else 1
    made, batches = np.empty(0, np.int64), 0
    while True:
        with write_lock(study.runs_path):
            store = _store(study)
            ids, awaited = _unfinished(study, store, aim), Handouts(study.root).awaited(store)
            room = (budget or math.inf) - np.sum(store.status != PENDING) - len(np.setdiff1d(awaited, ids))
            latest = store.status[made[-FAILURES_BEFORE_GIVING_UP:]]
            is_failing = np.sum(latest == FAILED) == FAILURES_BEFORE_GIVING_UP
            count = 0 if batches >= most_batches or is_failing else int(np.clip(room, 0, n))
            ids = ids[:count]
            # A batch that was interrupted is finished before anything is fitted to part of it.
            if not len(np.setdiff1d(ids, awaited)):
                found = _suggestion(study, store, _refitted(study, store), aim, count - len(ids))
                reached = precision is not None and found.precision <= precision
                is_stuck = precision is not None and found.is_out_of_reach(precision)
                if reached or is_stuck:
                    break
                if not len(ids := np.r_[ids, _stored(study, store, aim, found, count - len(ids))]):
                    break
                done = counted_runs(len(store.ids(DONE)))
                progress.notice(f"{done} done. {found.standing} Making {len(ids)} more.")
        bring_to(study, 1, False, False, "stop", only=ids, **running)
        made, batches = np.union1d(made, ids), batches + 1
    if reached:
        reason = "The precision has been reached."
    elif is_stuck:
        reason = "Stopped early, because more runs cannot reach the precision."
    elif is_failing:
        reason = f"Stopped early, because the last {FAILURES_BEFORE_GIVING_UP} runs all failed."
    elif count:
        reason = "Stopped early, because no point is left to run."
    else:
        reason = f"The budget of {counted_runs(budget)} is spent." if budget else ""
        if precision:
            reason += f" The precision of {percent(precision)} has not been reached. Give " + (
                "a larger budget." if budget else f"the same command for up to {MOST_BATCHES} more batches."
            )
    table = _table(study, store, made).assign(succeeded=store.status[made] == DONE)
    failed = f", of which {np.sum(~table.succeeded):,} failed" * (not table.succeeded.all())
    opening = f"Made {counted_runs(len(made))}{failed}." if len(made) else "Nothing to run."
    sentences = f"{opening} {reason.strip()}".strip(), found.standing, *found.cautions
    return SuggestedRuns(table, found.precision, reached, sentences)


def _check_limits(precision: float | None, budget: int | None) -> None:
    if precision is not None and not (isinstance(precision, Real) and 0 < precision < 1):
        raise UserError(f"The precision should be a share between 0 and 1, such as 0.1 for 10%, not {precision!r}.")
    if budget is not None and not (isinstance(budget, Integral) and 1 <= budget <= design.MOST_RUNS):
        raise UserError(f"The budget should be a whole number of runs from 1 to {design.MOST_RUNS:,}, not {budget!r}.")


def _store(study: "Study") -> RunStore:
    study.usable_store()
    study.waves.check_not_empty()
    store = store_to_add_to(study, "stop")
    assert store is not None
    return store


def _refitted(study: "Study", store: RunStore) -> Emulator:
    """After a wave, its own emulator serves until there are enough runs in the region for a new one."""
    if emulators.current(study, store):
        return study.emulator
    inside, waves = emulators.wanted(study, store).ids, len(study.waves.saved)
    if waves and len(inside) < least_points(len(study.specification.varied)):
        return emulators.of_wave(study, waves)
    return study.fit()


def _pending(study: "Study", store: RunStore) -> Ids:
    return pending_runs(store, study.specification, study.waves.within, Handouts(study.root))


def _unfinished(study: "Study", store: RunStore, aim: Aim) -> Ids:
    return np.intersect1d(_pending(study, store), Suggested(study.root).ids(store, aim.key))


def _suggestion(study: "Study", store: RunStore, emulator: Emulator, aim: Aim, runs: int) -> Suggestion:
    """With the points for so many runs. For none, it still says how well the goal is met."""
    specification, waves = study.specification, study.waves.saved

    def points(ids: Ids) -> Array:
        values = planning.varied(store, specification, ids)
        return np.unique(values[InputSpace(specification.varied).usable(values).all(axis=1)], axis=0)

    is_current = emulators.current(study, store) is not None
    # Runs that the last wave's emulator has not seen are as good as pending.
    unseen = store.ids(DONE)[:0] if is_current else np.setdiff1d(store.ids(DONE), waves[-1].runs)
    found = suggest(
        emulator,
        max(1, math.ceil(runs / study.file.design.replicates)),
        aim.elements,
        event=aim.event,
        distribution=aim.distribution,
        edge=aim.edge,
        region=study.region,
        pending=points(np.union1d(_pending(study, store), unseen)),
        failed=points(store.ids(FAILED)),
        emulators_at=answerer(study, emulator) if waves and is_current else None,
        validation=known_validation(study) if is_current else None,
        seed=specification.seed,
    )
    return found if runs else replace(found, table=found.table[:0], removed=found.removed[:0])


def _stored(study: "Study", store: RunStore, aim: Aim, found: Suggestion, runs: int) -> Ids:
    """Add the suggested points as pending runs, each with its replicates."""
    table = found.table.loc[found.table.index.repeat(study.file.design.replicates)][:runs].astype(float)
    ids = len(store) + np.arange(len(table))
    if len(store) + len(ids) > design.MOST_RUNS:
        raise UserError(f"The study would have more than {design.MOST_RUNS:,} runs. Ask for fewer.")
    if len(ids):
        columns = {name: table[name].to_numpy() for name in study.specification.inputs}
        Suggested(study.root).add(ids, columns, aim.key)
        store.append(columns, design.run_seeds(study.specification.seed, ids), study.waves.current)
    return ids


def _table(study: "Study", store: RunStore, ids: Ids) -> pd.DataFrame:
    return pd.DataFrame({"run": ids} | planning.points_of(store, study.specification, ids))
