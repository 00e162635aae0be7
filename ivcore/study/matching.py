"""Makes a study's waves, and takes them back."""

from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

from ivcore import progress
from ivcore.analysis.discrepancy import RealSystem
from ivcore.analysis.matching import Match, match
from ivcore.analysis.meeting import left_to_gain
from ivcore.readable import Glance
from ivcore.runs.store import DONE, write_lock
from ivcore.schema.beliefs import Beliefs
from ivcore.schema.errors import UserError, blamed_on, listing
from ivcore.study import emulators, waves
from ivcore.study.beliefs import read_beliefs
from ivcore.study.summaries import command

if TYPE_CHECKING:
    from ivcore.analysis.history import History
    from ivcore.study.folder import Study

MOST_WAVES = 100
LEAST_GAIN = 0.02
"""A wave that rules out less than this share of the region is not worth its runs."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class StudyMatch(Match):
    """A wave of a study. `str()` gives the sentences that `ivcore match` prints."""

    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "\n".join([*self.sentences, *self.notes])

    def _glance(self) -> Glance:
        return super()._glance()._replace(sentences=str(self).splitlines())


def saved_match(study: "Study", number: int, *notes: str) -> StudyMatch:
    return StudyMatch(study.waves.region_after(number - 1), study.waves.region_after(number), notes=notes)


def make_wave(study: "Study") -> StudyMatch:
    beliefs, notes = beliefs_to_match(study)
    study.usable_store()
    with write_lock(study.runs_path):
        training, saved = emulators.required(study), study.waves.saved
        number = len(saved) + 1
        if saved and saved[-1].fingerprint == training.fingerprint:
            number -= 1
            if saved[-1].beliefs == beliefs:
                notes.append(f"Nothing has changed since wave {number}, so no new wave was opened.")
                return saved_match(study, number, *notes)
            notes.append(f"The beliefs have changed and the emulator has not, so this replaces wave {number}.")
        if outdated := [each.number for each in saved[: number - 1] if not _implies(beliefs, each.beliefs)]:
            notes.append(
                f"Beliefs that have since changed still rule points out in wave {listing(outdated)}. "
                f"To lift them, give `{command('match', study.folder, '--undo')}` back to wave {outdated[0]}."
            )
        before, emulator = study.waves.region_after(number - 1), study.emulator
        with blamed_on(study.file_path):
            region = match(before, emulator, beliefs, study.fitted_runs).region
        waves.save_last(study, region, training.ids, training.fingerprint)
    wave = region.waves[-1]
    notes += RealSystem(emulator).notes(t.scale.part.variable for t in wave.targets if t.index in wave.allowances)
    return StudyMatch(before, region, notes=tuple(notes))


def history(study: "Study") -> "History":
    from ivcore.analysis.history import history

    if not (saved := study.waves.saved):
        raise UserError(f"The study {study.folder} has no wave yet. Make one with `{command('match', study.folder)}`.")
    study.waves.check_box()

    def compute() -> "History":
        return history([saved_match(study, each.number) for each in saved], study.runs)

    if emulators.saved_fingerprint(study) is None:
        return compute()
    runs = emulators.wanted(study, study.usable_store()).fingerprint, len(study.usable_store().ids(DONE))
    made = [(each.fingerprint, each.beliefs.model_dump_json(), each.volume, each.error) for each in saved]
    return study.cache.get("history", (made, runs), compute)


def undo_wave(study: "Study") -> int:
    if not (folders := waves.wave_folders(study.root)):
        raise UserError(f"The study {study.folder} has no wave to undo. Make one with `ivcore match`.")
    with write_lock(study.runs_path):
        # Its emulator is current again unless runs have been added. A damaged wave is removed all the same.
        with suppress(UserError):
            last = waves.SavedWave(folders[-1], study)
            emulators.save_current(study, last.wave.emulator, last.fingerprint)
        waves.remove(folders[-1])
    return len(folders)


def make_waves(study: "Study", count: int, n: int, **running: Any) -> StudyMatch:
    if not isinstance(count, Integral) or not 1 <= count <= MOST_WAVES:
        raise UserError(f"The number of waves should be a whole number from 1 to {MOST_WAVES}, not {count!r}.")
    beliefs, _ = beliefs_to_match(study)
    result = None
    if saved := study.waves.saved:
        training = emulators.current(study, study.usable_store())
        if training and training.fingerprint == saved[-1].fingerprint:
            result = make_wave(study)
        else:
            edited = f"The beliefs have changed since wave {len(saved)}, which keeps those that it was made with."
            result = saved_match(study, len(saved), *[edited] * (saved[-1].beliefs != beliefs))
    while result is None or len(result.region.waves) < count:
        if result is not None and result.wave.beliefs == beliefs and (reason := _reason_to_stop(result)):
            return replace(result, notes=(*result.notes, f"Stopped early: {reason}."))
        if result is not None:
            progress.notice("\n".join(result.sentences))
        number = study.waves.current
        progress.notice(f"Wave {number} of {count}: running, fitting and matching.")
        study.run(n, **running)
        study.fit()
        result = make_wave(study)
        if len(result.region.waves) < number:
            return replace(result, notes=(*result.notes, "Stopped early: no new run has succeeded."))
    return result


def _reason_to_stop(result: Match) -> str:
    if result.region.is_empty:
        return "the region is empty"
    if left_to_gain(result.region) < LEAST_GAIN:
        return f"even a perfect emulator would rule out less than {LEAST_GAIN:.0%} of what is left"
    # Early on, an emulator that rules out nothing may only lack runs.
    if result.before.volume < 1 - LEAST_GAIN and result.region.volume > (1 - LEAST_GAIN) * result.before.volume:
        return f"the last wave ruled out less than {LEAST_GAIN:.0%} of what was left"
    return ""


def beliefs_to_match(study: "Study") -> tuple[Beliefs, list[str]]:
    beliefs, notes = read_beliefs(study)
    if not beliefs:
        cause = " ".join(["there is nothing to match.", *notes])
        raise UserError(f"{study.file_path}: {cause} Add [[constraints]] or [[observations]].")
    return beliefs, notes


def _implies(beliefs: Beliefs, earlier: Beliefs) -> bool:
    """Whether all that was believed earlier still is."""
    now, then = beliefs.match, earlier.match
    is_as_strict = now.cutoff <= then.cutoff and now.nth <= then.nth and now.correlated == then.correlated
    if earlier.observations and not beliefs.discrepancies.items() <= earlier.discrepancies.items():
        return False
    kept = {*beliefs.constraints, *beliefs.observations}
    return is_as_strict and kept >= {*earlier.constraints, *earlier.observations}
