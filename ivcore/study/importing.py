"""Runs that users make themselves: hands out points, and takes results in. Only the second loads xarray."""

import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ivcore.readable import Reported
from ivcore.runs import planning
from ivcore.runs.design import MOST_RUNS, Ids
from ivcore.runs.handouts import Handouts
from ivcore.runs.provenance import Provenance
from ivcore.runs.refining import Within, add_runs, current_runs
from ivcore.runs.results import BadResult, Failure
from ivcore.runs.store import PENDING, RunStore, write_lock
from ivcore.schema.errors import UserError, blamed_on, listing
from ivcore.schema.inputs import Input
from ivcore.schema.specification import Declaration, Specification
from ivcore.schema.variables import Intermediate, Output
from ivcore.study.checks import check_names
from ivcore.study.running import tally
from ivcore.study.summaries import Tally, counted_runs
from ivcore.study.template import STUDY_FILE, refuse_existing, text_for_runs, write_new
from ivcore.study.waves import new_store

if TYPE_CHECKING:
    from ivcore.runs.batches import Batch, Source
    from ivcore.runs.importing import Plan
    from ivcore.study.folder import Study


@dataclass(frozen=True, kw_only=True, repr=False)
class ImportSummary(Reported):
    """What an import did."""

    added: int
    """Runs stored by this import, whether they succeeded or failed."""
    known: int
    """Rows that the study had already."""
    runs: Tally
    """All the study's runs afterwards."""
    notes: tuple[str, ...]

    def __str__(self) -> str:
        known = f"; the study had {self.known:,} already" if self.known else ""
        return "\n".join([f"Imported {counted_runs(self.added)}{known}.", *self.notes, str(self.runs)])


def import_runs(study: "Study", sources: "Sequence[Source]", replace: bool, on_change: str) -> ImportSummary:
    from ivcore.runs.batches import Reader
    from ivcore.runs.importing import plan

    specification = study.specification
    with write_lock(study.runs_path):
        store, wave = store_to_add_to(study, on_change), study.waves.current
        try:
            stored = store.manifest.variables if store is not None else {}
            layouts = {name: store.labels(name) for name in specification.variables if store and name in stored}
        except BadResult as error:
            raise UserError(f"{study.file_path}: {error}. Undo that change.") from None
        reader = Reader(specification.inputs, specification.variables, layouts)
        batches, handouts = reader.read(sources), Handouts(study.root)
        if store is not None:
            _check_numbers(batches, handouts.reused(store), specification)
        planned = plan(batches, store, specification, replace)
        if store is None:
            store = new_store(study)
        planned.carry_out(store, specification, wave)
        _adopt(store, study.provenance)
        return _summary(planned, store, reader.notes)


def hand_out(study: "Study", n: int, on_change: str) -> pd.DataFrame:
    specification = study.specification
    if not isinstance(n, Integral) or n < 1:
        raise UserError(f"The number of points should be a whole number above zero, not {n!r}.")
    with write_lock(study.runs_path):
        store = store_to_add_to(study, on_change)
        handouts = Handouts(study.root)
        study.waves.check_not_empty()
        within = study.waves.within
        pending = 0 if store is None else len(pending_runs(store, specification, within, handouts))
        if n - pending + len(store or ()) > MOST_RUNS:
            raise UserError(f"The study would have more than {MOST_RUNS:,} runs. Ask for fewer points.")
        if store is None:
            store = new_store(study)
        _adopt(store, study.provenance)
        if n > pending:
            add_runs(store, specification, study.file.design, n - pending, within, handouts.awaited(store))
        ids = pending_runs(store, specification, within, handouts)[:n]
        handouts.add(store, ids)
        return pd.DataFrame({"run": ids} | planning.points_of(store, specification, ids))


def pending_runs(store: RunStore, specification: Specification, within: Within | None, handouts: Handouts) -> Ids:
    ids = current_runs(store, specification, within, handouts.awaited(store))
    return planning.runnable(store, ids[store.status[ids] == PENDING])


def create_from_runs(
    folder: Path,
    sources: "Sequence[Source]",
    inputs: Iterable[str],
    intermediates: Iterable[str],
    outputs: Iterable[str],
) -> ImportSummary:
    """Write a study of the runs in `sources`, and import them. On any fault nothing is left behind."""
    from ivcore.runs.batches import Reader
    from ivcore.runs.importing import plan

    refuse_existing(folder / STUDY_FILE, folder / "runs.zarr")
    variables = Declaration(
        intermediates={name: Intermediate() for name in _names(intermediates)},
        outputs={name: Output() for name in _names(outputs)},
    )
    inputs = _names(inputs)
    reader = Reader(inputs, variables.variables, {})
    batches = reader.read(sources)
    specification = Specification.parse(dict(variables) | {"inputs": _spanned(inputs, batches), "seed": 1})
    check_names(specification)
    planned = plan(batches, None, specification)
    if all(isinstance(outcome, Failure) for outcome in planned.outcomes):
        first = next(outcome for outcome in planned.outcomes if isinstance(outcome, Failure))
        raise UserError(f"No run is complete: in the first, {first.reason}. Fill that in, or leave the variable out.")
    with _undone_on_error(folder), write_lock(folder / "runs.zarr"):
        store = RunStore.create(folder / "runs.zarr", specification, Provenance.of(None, specification))
        planned.carry_out(store, specification)
        write_new(folder / STUDY_FILE, text_for_runs(specification), {})
    fixed = [name for name in inputs if name not in specification.varied]
    notes = [f"The same in every run, and so fixed: {listing(fixed)}."] if fixed else []
    whole = [name for name, entry in specification.inputs.items() if entry.integer]
    notes += [f"Whole in every run, and so marked as integers: {listing(whole)}."] if whole else []
    return _summary(planned, store, [*notes, *reader.notes])


def _check_numbers(batches: "Sequence[Batch]", reused: Ids, specification: Specification) -> None:
    for batch in batches:
        blank = np.full(len(batch), np.nan)
        is_bare = np.isnan([batch.inputs.get(name, blank) for name in specification.varied]).any(axis=0)
        for row in np.flatnonzero(is_bare & np.isin(batch.numbers, reused)).tolist():
            raise UserError(
                f"{batch.place(row)}: the number {batch.numbers[row]:.0f} has stood for more than one point, since the "
                "study was designed afresh. Give this row's inputs too, from the file that `ivcore design` wrote."
            )


def _names(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _spanned(names: Sequence[str], batches: "Sequence[Batch]") -> Mapping[str, Input]:
    from ivcore.runs.batches import absent

    inputs = {}
    for name in names:
        for batch in (batch for batch in batches if name not in batch.inputs):
            with blamed_on(batch.source or batch.place(0)):
                raise absent(name, batch.offered)
        values = np.concatenate([batch.inputs[name] for batch in batches])
        if not len(values := values[np.isfinite(values)]):
            raise UserError(f"The input {name} is empty in every run. Fill it in, or leave it out.")
        low, high = float(values.min()), float(values.max())
        # Whole numbers with wide gaps are more often round values of a continuous input.
        is_integer = bool((values == np.rint(values)).all() and (np.diff(np.unique(values)) == 1).any())
        inputs[name] = Input(value=low) if low == high else Input(range=(low, high), integer=is_integer)
    return inputs


@contextmanager
def _undone_on_error(folder: Path) -> Iterator[None]:
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot create {folder} ({error.strerror}). Name another folder.") from None
    before = set(folder.iterdir())
    try:
        yield
    except BaseException:
        with suppress(OSError):
            for path in set(folder.glob("*runs.zarr*")) - before:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            for path in made:
                path.rmdir()
        raise


def store_to_add_to(study: "Study", on_change: str) -> RunStore | None:
    """The store, if new runs belong in it. Its pending points may be running somewhere, so none is redesigned."""
    if on_change not in ("stop", "keep"):
        raise UserError(f"on_change should be 'stop' or 'keep', not {on_change!r}.")
    if (store := study.store()) is None:
        return None
    store.check()
    afresh = f"move {study.folder / study.runs_path.name} away to start again"
    if changed := set(store.manifest.inputs) ^ set(study.specification.inputs):
        raise UserError(
            f"{study.file_path}: the inputs are not those of its runs ({listing(sorted(changed))}). "
            f"Undo the change, or {afresh}."
        )
    if on_change == "stop" and (conflicts := study.changes(store).conflicts):
        raise UserError(
            f"{study.file_path}: the study has changed since its runs were made: {listing(conflicts)}. Undo the "
            f"change, give `--on-change keep` if the old runs still hold true, or {afresh}."
        )
    if unfit := planning.unfit_inputs(store, study.specification, store.ids(PENDING)):
        raise UserError(
            f"{study.file_path}: the pending runs have another {listing(unfit)}. Undo the change, or {afresh}."
        )
    return store


def _adopt(store: RunStore, provenance: Provenance) -> None:
    """Only `run` can read a program's folders again, so a change in how they are read stays on record."""
    earlier = store.manifest.provenance
    provenance = provenance.model_copy(update={"reading": earlier.reading or provenance.reading})
    if provenance != earlier:
        store.adopt(provenance)


def _summary(planned: "Plan", store: RunStore, notes: Sequence[str]) -> ImportSummary:
    sentences = {
        "mended": "Failed before, and now done: {}.",
        "replaced": "Given new results: {}.",
        "replicates": "At the inputs of another run, and kept as replicates: {}.",
        "outside": "Outside the inputs' ranges, and kept: {}. Widen the ranges if the analyses should cover them.",
    }
    counted = [text.format(counted_runs(planned.counts[key])) for key, text in sentences.items() if planned.counts[key]]
    if planned.masked:
        counted.append(f"Empty in every run, and so left out: {listing(planned.masked)}.")
    if planned.filled:
        counted.append(f"The earlier runs now have {listing(planned.filled)}.")
    return ImportSummary(
        added=planned.counts["added"], known=planned.counts["known"], runs=tally(store), notes=(*counted, *notes)
    )
