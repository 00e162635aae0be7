"""How far a study has come, and what to do next."""

from typing import TYPE_CHECKING

import numpy as np

from ivcore.runs.handouts import Handouts
from ivcore.runs.refining import current_runs
from ivcore.runs.store import PENDING, RunStore
from ivcore.study import emulators
from ivcore.study.running import tally
from ivcore.study.summaries import EmulatorState, Status, Tally, command, suggested_runs

if TYPE_CHECKING:
    from ivcore.study.folder import Study


def status(study: "Study") -> Status:
    counts, changes = Tally(), None
    if (store := study.store()) is not None:
        store.check()
        counts, changes = tally(store), study.changes(store)
    emulator, waves = emulators.state(study), study.waves
    lines = [f"Wave {saved.number} left {100 * saved.volume:.3g}% of the space." for saved in waves.saved]
    if changes and changes.spoil_runs:
        next_step = changes.cure
    elif waves.conflict:
        next_step = waves.conflict
    elif waves.is_empty:
        again, undo = command("match", study.folder), command("match", study.folder, "--undo")
        next_step = f"revise the beliefs and give {again}, or {undo}"
    else:
        designed, pending = _in_current_wave(study, store)
        lines += [f"Wave {waves.current} has {designed:,} runs, {pending:,} of them pending."] * bool(waves.saved)
        next_step = _next_step(study, counts, designed, pending, emulator)
    return Status(
        **vars(counts),
        emulator=emulator,
        changes=str(changes or ""),
        waves=len(waves.saved),
        matching="\n".join(lines),
        next_step=next_step,
    )


def _in_current_wave(study: "Study", store: RunStore | None) -> tuple[int, int]:
    if store is None:
        return 0, 0
    ids = current_runs(store, study.specification, study.waves.within, Handouts(study.root).awaited(store))
    return len(ids), int(np.sum(store.status[ids] == PENDING))


def _next_step(study: "Study", counts: Tally, designed: int, pending: int, emulator: EmulatorState) -> str:
    folder, waves = study.folder, study.waves.saved
    suggested = suggested_runs(len(study.specification.varied)) * study.file.design.replicates
    is_matched = bool(waves) and emulator == "current" and emulators.saved_fingerprint(study) == waves[-1].fingerprint
    if counts.handed_out and counts.handed_out >= pending:
        return command("import", folder, "FILE")
    if study.simulator is None and (pending or not counts.done):
        return command("import", folder, "FILE") if designed else command("design", folder, "-n", suggested)
    if study.simulator is None and is_matched:
        return f"{command('design', folder, '-n', suggested)} or, with no more runs, {command('fit', folder)}"
    if (pending and (counts.done or not counts.failed)) or is_matched or not (designed or counts.done):
        return command("run", folder, "-n", designed if pending else designed + suggested)
    if not counts.done:
        return f"mend the simulator, then {command('run', folder, '-n', designed, '--retry-failed')}"
    if emulator != "current":
        return command("fit", folder)
    return command("match" if study.file.beliefs() or study.file.match.table else "validate", folder)
