"""Elements that are NaN in every run, such as land in an ocean, are masked. Any other NaN fails its run.

The mask is what all runs so far lack, so it can only shrink, and the order of the runs does not matter.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ivcore.runs.results import Coords, Results, element_at
from ivcore.schema.space import Array

if TYPE_CHECKING:
    from ivcore.runs.design import Ids
    from ivcore.runs.store import RunStore

_BYTES_READ = 16 * 2**20


class Masks:
    def __init__(self, store: "RunStore") -> None:
        self._store = store
        self._masks: dict[str, NDArray[np.bool_]] = {}

    def faults(self, name: str, arriving: Sequence[Results], done: "Ids") -> dict[int, str]:
        """Reasons by run. A stored run is among them if an arriving one has an element that it lacks."""
        coords = arriving[0].coords[name]
        gaps = [_gaps(results.values[name]) for results in arriving]
        if name not in self._masks:
            first = next((rows[0] for _, rows in self._stored(name, done) if len(rows)), gaps[0][0])
            self._masks[name] = first.copy()
        earlier = self._masks[name]
        mask = self._masks[name] = np.logical_and.reduce([earlier, *(rows.all(axis=0) for rows in gaps)])
        faults: dict[int, str] = {}
        for results, rows in zip(arriving, gaps, strict=True):
            faults |= _beyond(mask, name, coords, results.ids, rows)
        if (mask != earlier).any():
            for ids, rows in self._stored(name, done):
                faults |= _beyond(mask, name, coords, ids, rows)
        return faults

    def _stored(self, name: str, done: "Ids") -> Iterator[tuple["Ids", NDArray[np.bool_]]]:
        """The gaps of stored runs, but for those made while the study did not ask for the variable."""
        start, step = 0, 1
        while len(ids := done[start : start + step]):
            values = self._store.variable(name, ids)
            gaps = _gaps(values)
            has_some = ~gaps.all(axis=1)
            yield ids[has_some], gaps[has_some]
            start, step = start + step, max(1, _BYTES_READ // values[0].nbytes)


def _gaps(values: Array) -> NDArray[np.bool_]:
    return np.isnan(values).reshape(len(values), -1)


def _beyond(mask: NDArray[np.bool_], name: str, coords: Coords, ids: "Ids", gaps: NDArray[np.bool_]) -> dict[int, str]:
    extra = gaps & ~mask
    rows = np.flatnonzero(extra.any(axis=1))
    return {int(ids[row]): f"{element_at(name, coords, int(extra[row].argmax()))} is NaN" for row in rows}
