"""`suggested.json`: which runs were suggested, and for what. Whoever changes it holds the store's `write_lock`."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ivcore.runs.design import Ids
from ivcore.runs.group import write_durably
from ivcore.runs.store import RunStore
from ivcore.schema.errors import UserError
from ivcore.schema.space import Array


class Suggested:
    """Each entry has its point, since a number may come to name another run: after a restart, or a new wave."""

    def __init__(self, study_root: Path) -> None:
        self._path = study_root / "suggested.json"
        try:
            entries = json.loads(self._path.read_bytes()) if self._path.exists() else []
            self._entries = {int(each["run"]): (str(each["goal"]), dict(each["point"])) for each in entries}
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise UserError(
                f"{self._path} cannot be read ({error}). Restore it or delete it; no run is lost."
            ) from None

    def add(self, ids: Ids, points: Mapping[str, Array], goal: str) -> None:
        """Call it before the runs are stored, so that none is ever there without its entry."""
        for row, run in enumerate(ids.tolist()):
            self._entries[run] = goal, {name: float(values[row]) for name, values in points.items()}
        entries = [{"run": run, "goal": goal, "point": point} for run, (goal, point) in self._entries.items()]
        write_durably(self._path, ("[\n" + ",\n".join(map(json.dumps, entries)) + "\n]\n").encode())

    def ids(self, store: RunStore, goal: str | None = None) -> Ids:
        """The runs that were suggested for this goal, or for any."""
        listed = [run for run, entry in self._entries.items() if 0 <= run < len(store) and goal in (None, entry[0])]
        ids = np.array(sorted(listed), dtype=np.int64)
        for name in store.manifest.inputs:
            ids = ids[store.input(name, ids) == [self._entries[run][1].get(name) for run in ids.tolist()]]
        return ids
