"""What has changed in a study since its runs were made, or since its emulator was fitted."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ivcore.runs.design import Ids
from ivcore.runs.handouts import Handouts
from ivcore.runs.provenance import Provenance
from ivcore.runs.results import BadResult
from ivcore.runs.store import DONE, RunStore
from ivcore.schema.errors import UserError, listing
from ivcore.schema.specification import Specification

_SECTIONS = ("inputs", "intermediates", "outputs")
_WORDS_ONLY = {"unit", "description", "source", "sink", "driven_by", "discrepancy"}


@dataclass(frozen=True)
class Changes:
    """How a study differs from the one that made its successful or awaited runs. Each entry is a clause."""

    lacking: tuple[str, ...] = ()
    """The runs do not hold what the study now needs."""
    conflicts: tuple[str, ...] = ()
    """Only the user can say whether the runs still hold true."""
    ranges: tuple[str, ...] = ()
    """The runs hold true, but were spread over another box."""
    reading: tuple[str, ...] = ()
    """A program's folders must be read again, which `run` does unasked."""
    has_simulator: bool = True

    @classmethod
    def since(cls, store: RunStore, specification: Specification, provenance: Provenance) -> Self:
        has_results = bool(len(store.ids(DONE)))
        if not (has_results or len(Handouts(store.path.parent).awaited(store))):
            return cls()
        stored = store.manifest
        lacking = [f"the runs have no input {name}" for name in specification.inputs if name not in stored.inputs]
        lacking += [f"the input {name} is gone" for name in stored.inputs if name not in specification.inputs]
        earlier = stored.provenance
        rereads = has_results and bool(earlier.reading and provenance.reading) and earlier.reading != provenance.reading
        for name in specification.variables if has_results and not rereads else ():
            if name not in stored.variables:
                lacking.append(f"the runs have no variable {name}")
                continue
            try:
                store.labels(name)
            except BadResult as error:
                lacking.append(str(error))
        reading = ("its variables, or the way that they are read, are different",) * rereads
        conflicts, ranges = provenance.conflicts(earlier), provenance.moved_ranges(earlier)
        return cls(tuple(lacking), tuple(conflicts), tuple(ranges), reading, bool(provenance.simulator))

    @property
    def spoil_runs(self) -> bool:
        return bool(self.lacking or self.conflicts or self.reading)

    @property
    def stop_running(self) -> bool:
        return bool(self.lacking or self.conflicts or self.ranges)

    def __bool__(self) -> bool:
        return self.spoil_runs or bool(self.ranges)

    def __str__(self) -> str:
        clauses = self.lacking or self.conflicts + self.ranges + self.reading
        return f"The study has changed since its runs were made: {listing(clauses)}."

    @property
    def cure(self) -> str:
        if not self.has_simulator:
            how = "all their files again" if self.lacking else "a file of them, with `--on-change keep`"
            return f"Undo the change, or give `ivcore import` {how}."
        if not self.stop_running:
            return "Give `ivcore run` again: it reads the finished folders afresh, and repeats no run."
        keep = "" if self.lacking else "`--on-change keep` if the old runs still hold true, or "
        return f"Undo the change, or give `ivcore run` {keep}`--on-change restart` to set the old runs aside."

    def error(self, file: Path) -> UserError:
        return UserError(f"{file}: {self} {self.cure}")


def fit_fingerprint(store: RunStore, specification: Specification, ids: Ids) -> str:
    """A hash of everything that a fit to the runs `ids` depends on, and of nothing else."""
    sections = {section: {"__all__": _WORDS_ONLY} for section in _SECTIONS}
    settings = specification.model_dump(mode="json", exclude=sections)
    order = [*specification.inputs, *specification.variables]
    runs = store.digest(specification.varied, specification.variables)
    labels = {name: list(store.labels(name).items()) for name in specification.variables}
    text = json.dumps([settings, order, runs, labels], sort_keys=True)
    return hashlib.sha256(text.encode() + ids.tobytes()).hexdigest()


def reworded(frozen: Specification, now: Specification) -> Specification:
    """An earlier specification, with the keys that no fit depends on as they are `now`."""
    sections = {}
    for section in _SECTIONS:
        entries, edited = dict(getattr(frozen, section)), getattr(now, section)
        for name in entries.keys() & edited.keys():
            entries[name] = entries[name].model_copy(update={k: v for k, v in edited[name] if k in _WORDS_ONLY})
        sections[section] = entries
    return frozen.model_copy(update=sections)
