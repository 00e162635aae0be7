"""Brings a study to a number of runs."""

from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from ivcore import progress
from ivcore.runs import planning
from ivcore.runs.execution import execute
from ivcore.runs.recording import record
from ivcore.runs.store import DONE, FAILED, PENDING, RunStore, write_lock
from ivcore.schema.errors import UserError, blamed_on
from ivcore.study.checks import check_fit_settings
from ivcore.study.summaries import RunSummary, Tally

if TYPE_CHECKING:
    from ivcore.study.folder import Study

OnChange = Literal["stop", "keep", "restart"]
MOST_RUNS = 1_000_000
_FAILURES_SHOWN = 3


def tally(store: RunStore) -> Tally:
    failed = store.ids(FAILED)
    shown = failed[:_FAILURES_SHOWN]
    reasons = tuple(zip(shown.tolist(), store.column("error", shown).tolist(), strict=True))
    return Tally(len(store.ids(DONE)), len(failed), len(store.ids(PENDING)), reasons)


def bring_to(study: "Study", n: int, retry_failed: bool, on_change: OnChange) -> RunSummary:
    specification = study.specification
    if not isinstance(n, Integral) or not 1 <= n <= MOST_RUNS:
        raise UserError(f"The number of runs should be a whole number from 1 to {MOST_RUNS:,}, not {n!r}.")
    if on_change not in ("stop", "keep", "restart"):
        raise UserError(f"on_change should be 'stop', 'keep' or 'restart', not {on_change!r}.")
    if study.simulator is None:
        raise UserError(f"{study.file_path}: simulator: there is none to run. Add a [simulator] table with a plugin.")
    with blamed_on(study.file_path):
        check_fit_settings(specification)
        study.simulator.ready()
    with write_lock(study.runs_path):
        store, set_aside = _store_to_extend(study, on_change)
        if n > len(store):
            planning.extend(store, specification, study.file.design, n - len(store))
        pending = store.ids(PENDING)
        ids = pending[: max(0, n - (len(store) - len(pending)))]
        if retry_failed:
            ids = np.union1d(ids, store.ids(FAILED))
        with progress.task("Running", len(ids)) as advance:
            record(store, execute(study.simulator, specification, planning.jobs(store, specification, ids)), advance)
    quality = planning.design_quality(store, specification)
    return RunSummary(**vars(tally(store)), attempted=len(ids), design=quality, set_aside=set_aside)


def _store_to_extend(study: "Study", on_change: OnChange) -> tuple[RunStore, Path | None]:
    """A store whose runs belong with those to come, and where any others were put."""
    provenance, set_aside = study.provenance, None
    if (store := study.store()) is not None:
        store.check()
        changes = study.changes(store)
        if not changes and store.manifest.provenance == provenance:
            return store, None
        if changes and on_change == "keep" and not changes.lacking:
            if store.manifest.provenance.inputs != provenance.inputs:
                planning.redesign_pending(store, study.specification, study.file.design)
            store.adopt(provenance)
            return store, None
        if changes and on_change != "restart":
            raise changes.error(study.file_path)
        # Either the user said so, or no run has succeeded and there is nothing to lose.
        set_aside = store.set_aside()
    return RunStore.create(study.runs_path, study.specification, provenance), set_aside
