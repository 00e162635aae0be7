"""A study's emulators: the saved one, whether it is current, and those of its waves."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ivcore.runs.design import Ids
from ivcore.runs.store import DONE, RunStore
from ivcore.schema.errors import UserError, blamed_on
from ivcore.study.changes import fit_fingerprint, reworded
from ivcore.study.checks import check_fit_settings
from ivcore.study.summaries import EmulatorState, command, suggested_runs

if TYPE_CHECKING:
    from ivcore.emulation.emulator import Emulator
    from ivcore.study.folder import Study


@dataclass(frozen=True)
class FitRuns:
    """The runs that an emulator is fitted to, and the fingerprint of that fit."""

    ids: Ids
    fingerprint: str


def wanted(study: "Study", store: RunStore) -> FitRuns:
    """What a fit would use now: the successful runs inside the region."""
    ids = store.ids(DONE)
    if within := study.waves.within:
        ids = within.holding(store, study.specification, ids)
    return FitRuns(ids, fit_fingerprint(store, study.specification, ids))


def current(study: "Study", store: RunStore) -> FitRuns | None:
    """What the saved emulator was fitted to, unless it is missing or stale. Making a wave does not make it stale."""
    if (saved := saved_fingerprint(study)) is None:
        return None
    for last in study.waves.saved[-1:]:
        if saved == last.fingerprint == fit_fingerprint(store, study.specification, last.runs):
            return FitRuns(last.runs, saved)
    training = wanted(study, store)
    return training if training.fingerprint == saved else None


def state(study: "Study") -> EmulatorState:
    if saved_fingerprint(study) is None:
        return "missing"
    store = study.store()
    if store is None or not len(store.ids(DONE)) or study.changes(store).spoil_runs or study.waves.conflict:
        return "stale"
    return "current" if current(study, store) else "stale"


def required(study: "Study") -> FitRuns:
    """As `current`, but an error says what to do."""
    if training := current(study, study.usable_store()):
        return training
    is_missing = saved_fingerprint(study) is None
    why = "has no emulator yet" if is_missing else "has changed since its emulator was fitted, which is stale"
    raise UserError(f"The study {study.folder} {why}. Run `{command('fit', study.folder)}`.")


def saved_fingerprint(study: "Study") -> str | None:
    if not study.emulator_path.exists():
        return None
    from ivcore.emulation.saving import stored_fingerprint

    return stored_fingerprint(study.emulator_path)


def load_saved(study: "Study", read: "dict[object, Emulator]") -> "Emulator":
    """The one in `read` serves while the files stay as they are, and keeps what its blocks have factorised."""
    from ivcore.emulation.saving import load

    key = _stamp(path := study.emulator_path)
    if not key or (emulator := read.get(key)) is None:
        # Units and descriptions may have been edited since the fit.
        emulator = replace(load(path, study.stage_2), specification=study.specification)
        read.clear()
        read[key] = emulator
    return emulator


def _stamp(folder: Path) -> tuple[object, ...]:
    """Changes with any file in the folder. It is empty if they cannot be listed, as while they are replaced."""
    try:
        files = {path: path.stat() for path in folder.rglob("*")}
        return (folder / "zarr.json").read_bytes(), *((path, at.st_size, at.st_ctime_ns) for path, at in files.items())
    except OSError:
        return ()


def of_wave(study: "Study", number: int) -> "Emulator":
    emulator = study.waves.region_after(number).waves[-1].emulator
    return replace(emulator, specification=reworded(emulator.specification, study.specification))


def save_current(study: "Study", emulator: "Emulator", fingerprint: str) -> None:
    from ivcore.emulation.saving import save

    try:
        save(emulator, study.emulator_path, fingerprint)
    except OSError as error:
        raise UserError(f"Cannot write {study.emulator_path} ({error}). Check space and permissions.") from None


def fit(study: "Study") -> "Emulator":
    with blamed_on(study.file_path):
        check_fit_settings(study.specification)
    store = study.usable_store()
    training = wanted(study, store)
    if saved_fingerprint(study) == training.fingerprint:
        with suppress(UserError):  # a damaged emulator is fitted again
            return study.emulator
    from ivcore.emulation.fitting import fit_emulator
    from ivcore.runs.dataset import successful_runs

    notes = [_survivors(study, store, training.ids)] if study.waves.saved else []
    runs = successful_runs(store, study.specification, training.ids)
    with blamed_on(study.file_path):
        emulator = fit_emulator(study.specification, runs, study.stage_2)
    if changes := study.changes(store):
        notes.append(f"{changes} They may not cover the new ranges.")
    emulator = replace(emulator, notes=(*notes, *emulator.notes))
    save_current(study, emulator, training.fingerprint)
    return emulator


def _survivors(study: "Study", store: RunStore, ids: Ids) -> str:
    """A sentence on the runs inside the region, which is an error if they are too few."""
    from ivcore.emulation.screening import least_points

    study.waves.check_not_empty()
    inputs, done = len(study.specification.varied), len(store.ids(DONE))
    count = f"{len(ids):,} of the {done:,} successful runs lie in the region that wave {len(study.waves.saved)} left"
    if len(ids) < least_points(inputs):
        cure = command("run" if study.simulator else "design", study.folder, "-n", suggested_runs(inputs))
        raise UserError(f"Too few runs: {count}, and a fit needs {least_points(inputs)}. Add some with `{cure}`.")
    return f"{count}. This emulator is fitted to those, and holds only there."
