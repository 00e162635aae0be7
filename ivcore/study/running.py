"""Brings a study's current wave to a number of runs."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from numbers import Integral
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Literal

import numpy as np

from ivcore import progress
from ivcore.plugin.program import Program
from ivcore.runs import planning
from ivcore.runs.design import MOST_RUNS, Ids
from ivcore.runs.dispatch import dispatch
from ivcore.runs.execution import Runner
from ivcore.runs.executors import executor_for
from ivcore.runs.failures import where_failures_cluster
from ivcore.runs.folders import RunFolders
from ivcore.runs.handouts import Handouts
from ivcore.runs.recording import record
from ivcore.runs.refining import add_runs, current_runs
from ivcore.runs.results import Failure, Outcome
from ivcore.runs.store import DONE, FAILED, PENDING, RunStore, write_lock
from ivcore.schema.errors import UserError, blamed_on, listing
from ivcore.study.changes import Changes
from ivcore.study.checks import check_fit_settings
from ivcore.study.summaries import RunSummary, Tally
from ivcore.study.waves import new_store

if TYPE_CHECKING:
    from distributed import Client

    from ivcore.study.folder import Study

OnChange = Literal["stop", "keep", "restart"]
MOST_WORKERS = 1024
FAILURES_BEFORE_GIVING_UP = 10
SECONDS_BEFORE_GIVING_UP = 20.0
_FAILURES_SHOWN = 3


def tally(store: RunStore) -> Tally:
    failed = store.ids(FAILED)
    shown = failed[:_FAILURES_SHOWN]
    reasons = tuple(zip(shown.tolist(), store.column("error", shown).tolist(), strict=True))
    cluster = ""
    if len(failed):
        attempted = np.flatnonzero(store.status != PENDING)
        inputs = {name: store.input(name, attempted) for name in store.manifest.inputs}
        cluster = where_failures_cluster(inputs, store.status[attempted] == FAILED)
    handed_out = len(Handouts(store.path.parent).awaited(store))
    return Tally(len(store.ids(DONE)), len(failed), len(store.ids(PENDING)), reasons, cluster, handed_out)


class _Outlook:
    """Notices when nothing works, so that the user does not learn it after hours."""

    def __init__(self, has_succeeded: bool) -> None:
        self._has_succeeded, self._failures, self._started = has_succeeded, 0, monotonic()

    def watching(self, outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
        for outcome in outcomes:
            if not isinstance(outcome, Failure):
                self._has_succeeded = True
            elif not self._has_succeeded:
                self._failures += 1
                if self._failures == 1:
                    progress.notice(f"Run {outcome.id} failed, and none has succeeded yet: {outcome.reason}")
            yield outcome

    def is_hopeless(self) -> bool:
        is_enough = self._failures >= FAILURES_BEFORE_GIVING_UP
        return not self._has_succeeded and is_enough and monotonic() - self._started > SECONDS_BEFORE_GIVING_UP


def check_can_run(study: "Study") -> None:
    """Find, before anything is written, what would fail every run or the fit."""
    if study.simulator is None:
        raise UserError(f"{study.file_path}: simulator: there is none to run. Add a [simulator] table with a plugin.")
    with blamed_on(study.file_path):
        check_fit_settings(study.specification)
        study.simulator.ready()
        if isinstance(study.simulator, Program):
            study.simulator.check(study.specification)


def bring_to(
    study: "Study",
    n: int,
    retry_failed: bool,
    take_back: bool,
    on_change: OnChange,
    workers: int | None,
    scheduler: "str | Client | None",
    only: Ids | None = None,
) -> RunSummary:
    """With `only`, just those of the pending runs are made, whether or not they were handed out."""
    _check_request(n, on_change, workers, scheduler)
    check_can_run(study)
    assert study.simulator is not None
    specification = study.specification
    runner = Runner(study.simulator, specification.variables, RunFolders(study.root / "run-folders"))
    if workers == 0 and study.simulator.time_limit and not runner.is_program:
        raise UserError("Only a worker can be held to simulator.time_limit. Remove it, or give 1 worker or more.")
    with ExitStack() as stack:
        client = None
        if scheduler is not None:
            from ivcore.runs.cluster import connected

            client = stack.enter_context(connected(scheduler))
        stack.enter_context(write_lock(study.runs_path))
        handouts = Handouts(study.root)
        if on_change != "restart":
            study.waves.check_box()
        store, set_aside, again = _store_to_extend(study, runner, on_change, handouts, take_back)
        if take_back:
            handouts.take_back()
        own, again = _designed(study, store, runner, n, again, handouts.awaited(store))
        if retry_failed:
            again = np.union1d(again, failed := planning.runnable(store, store.ids(FAILED)))
            if runner.is_program:
                runner.folders.forget(failed.tolist())
            store.reopen(failed)
        if only is None:
            ids = _to_make(store, own, n, again, handouts.awaited(store))
        else:
            ids = np.union1d(again, np.intersect1d(only, store.ids(PENDING)))
        groups = planning.jobs(store, specification, ids) if runner.is_program else ()
        finished = [row[0] for jobs in groups for row in jobs.rows() if runner.folders.holds(*row)]
        outlook = _Outlook(has_succeeded=bool(len(store.ids(DONE))))
        try:
            with executor_for(runner, workers, client) as executor, progress.task("Running", len(ids)) as advance:
                outcomes = dispatch(runner, executor, planning.jobs(store, specification, ids), outlook.is_hopeless)
                record(store, outlook.watching(outcomes), advance)
        except KeyboardInterrupt:
            if runner.is_program:
                # Some may have been started by an earlier command that was killed.
                runner.folders.stop(ids[store.status[ids] == PENDING].tolist())
            raise
    attempted = int(np.sum(store.status[ids] != PENDING))
    return RunSummary(
        **vars(tally(store)),
        attempted=attempted,
        collected=int(np.sum(store.status[finished] != PENDING)),
        gave_up=attempted < len(ids),
        design=planning.design_quality(store, specification, own),
        set_aside=set_aside,
    )


def _designed(study: "Study", store: RunStore, runner: Runner, n: int, again: Ids, awaited: Ids) -> tuple[Ids, Ids]:
    """Give the current wave at least `n` runs. Returns them, and `again` with other waves' runs that await reading."""
    study.waves.check_not_empty()
    specification, within = study.specification, study.waves.within
    own = current_runs(store, specification, within, awaited)
    if runner.is_program:
        others = np.setdiff1d(store.ids(PENDING), own)
        again = np.union1d(again, others[[runner.folders.has_finished(run) for run in others.tolist()]])
    if n > len(own):
        started = np.union1d(awaited, again)
        add_runs(store, specification, study.file.design, n - len(own), within, started)
        own = current_runs(store, specification, within, started)
    return own, again


def _to_make(store: RunStore, own: Ids, n: int, again: Ids, awaited: Ids) -> Ids:
    """The runs to be made `again`, and enough of the wave's `own` to reach `n`, counting those made elsewhere."""
    is_chosen = np.zeros(len(store), dtype=bool)
    is_chosen[own] = store.status[own] == PENDING
    is_chosen[again] = is_chosen[awaited] = False
    if (surplus := len(own) - n) > 0:
        is_chosen[np.flatnonzero(is_chosen)[-surplus:]] = False
    is_chosen[again] = True
    return planning.runnable(store, np.flatnonzero(is_chosen))


def _check_request(n: int, on_change: OnChange, workers: int | None, scheduler: object) -> None:
    if not isinstance(n, Integral) or not 1 <= n <= MOST_RUNS:
        raise UserError(f"The number of runs should be a whole number from 1 to {MOST_RUNS:,}, not {n!r}.")
    if on_change not in ("stop", "keep", "restart"):
        raise UserError(f"on_change should be 'stop', 'keep' or 'restart', not {on_change!r}.")
    check_workers(workers, scheduler)


def check_workers(workers: int | None, scheduler: object) -> None:
    if workers is not None and not (isinstance(workers, Integral) and 0 <= workers <= MOST_WORKERS):
        raise UserError(f"The number of workers should be a whole number from 0 to {MOST_WORKERS:,}, not {workers!r}.")
    if workers is not None and scheduler is not None:
        raise UserError("A Dask cluster has workers of its own. Give a number of workers or a scheduler, not both.")


def _store_to_extend(
    study: "Study", runner: Runner, on_change: OnChange, handouts: Handouts, take_back: bool
) -> tuple[RunStore, Path | None, Ids]:
    """A store whose runs belong with those to come, where any others were put, and runs to be read again."""
    provenance, set_aside, again = study.provenance, None, np.empty(0, np.int64)
    if (store := study.store()) is not None:
        store.check()
        changes, earlier = study.changes(store), store.manifest.provenance
        awaited = np.empty(0, np.int64) if take_back else handouts.awaited(store)
        if take_back and not len(store.ids(DONE)):
            changes = Changes()
        is_kept = bool(changes) and on_change == "keep" and not changes.lacking
        if changes.stop_running and not is_kept and on_change != "restart":
            raise changes.error(study.file_path)
        if is_kept or (earlier.recipe == provenance.recipe and not (changes and on_change == "restart")):
            if unfit := planning.unfit_inputs(store, study.specification, awaited):
                raise UserError(
                    f"{study.file_path}: the points that were handed out have another {listing(unfit)}. Undo the "
                    "change until their results are imported, or give `--take-back` to design them afresh."
                )
            rereads = earlier.reading != provenance.reading and _can_read_again(study, store, runner, on_change)
            if runner.is_program:
                runner.folders.claim(provenance.recipe, keep=is_kept)
            if earlier.inputs != provenance.inputs:
                planning.redesign_pending(store, study.specification, study.file.design, spared=awaited)
            if rereads:
                again = np.flatnonzero(store.status != PENDING)
                store.empty()
            if earlier != provenance:
                store.adopt(provenance)
            return store, None, again
        # Either the user said so, or no run has succeeded and there is nothing to lose.
        if runner.is_program:
            runner.folders.set_aside()
        set_aside = store.set_aside()
        handouts.take_back()
    if runner.is_program:
        runner.folders.claim(provenance.recipe)
    return new_store(study), set_aside, again


def _can_read_again(study: "Study", store: RunStore, runner: Runner, on_change: OnChange) -> bool:
    if not runner.is_program:
        return False
    gone = [run for run in store.ids(DONE).tolist() if not runner.folders.has_finished(run)]
    can_keep = study.specification.variables.keys() <= store.manifest.variables.keys()
    if gone and not (can_keep and on_change == "keep"):
        keep = "`--on-change keep` if the stored values still hold true, or " * can_keep
        raise UserError(
            f"{study.file_path}: the results to be read have changed, but {runner.folders.root} has no finished "
            f"folder for run {listing(gone)}. Undo the change, or give `ivcore run` {keep}`--on-change restart`."
        )
    return not gone
