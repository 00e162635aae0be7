"""`handed-out.npy`: which point each number from `ivcore design` stood for.

It lies beside the store, so that it outlives a restart, after which the same numbers name other points.
Whoever changes it holds the store's `write_lock`.
"""

import hashlib
import io
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ivcore.runs.design import Ids
from ivcore.runs.group import write_durably
from ivcore.runs.store import PENDING, RunStore
from ivcore.schema.errors import UserError

_ENTRY = np.dtype([("run", "<i8"), ("point", "<u8"), ("is_awaited", "?")])


class Handouts:
    """An entry for each pair of a number and a point that was ever handed out."""

    def __init__(self, study_root: Path) -> None:
        self._path = study_root / "handed-out.npy"
        try:
            self._entries = np.load(self._path) if self._path.exists() else np.empty(0, _ENTRY)
            if self._entries.dtype != _ENTRY:
                raise ValueError("it holds something else")
        except (OSError, ValueError, EOFError) as error:
            raise UserError(
                f"{self._path} cannot be read ({error}). Restore it or, if no results are still to come, delete it."
            ) from None

    def add(self, store: RunStore, ids: Ids) -> None:
        new = np.empty(len(ids), _ENTRY)
        new["run"], new["point"], new["is_awaited"] = ids, _hashes(store, ids), True
        is_repeated = np.isin(self._entries["run"], ids) & self._still_hold(store)
        self._save(np.sort(np.concatenate([self._entries[~is_repeated], new]), order="run"))

    def take_back(self) -> None:
        """Wait for none of them any longer."""
        if self._entries["is_awaited"].any():
            self._entries["is_awaited"] = False
            self._save(self._entries)

    def awaited(self, store: RunStore) -> Ids:
        """The pending runs that may be running somewhere."""
        ids = self._entries["run"][self._entries["is_awaited"] & self._still_hold(store)]
        return np.asarray(ids[store.status[ids] == PENDING])

    def reused(self, store: RunStore) -> Ids:
        """Numbers that were handed out with a point other than the one that they now name."""
        return np.asarray(self._entries["run"][~self._still_hold(store)])

    def _still_hold(self, store: RunStore) -> NDArray[np.bool_]:
        holds = self._entries["run"] < len(store)
        ids, places = np.unique(self._entries["run"][holds], return_inverse=True)
        holds[holds.copy()] = self._entries["point"][holds] == _hashes(store, ids)[places]
        return np.asarray(holds)

    def _save(self, entries: NDArray[np.void]) -> None:
        np.save(buffer := io.BytesIO(), entries)
        write_durably(self._path, buffer.getbuffer())
        self._entries = entries


def _hashes(store: RunStore, ids: Ids) -> NDArray[np.uint64]:
    names = sorted(store.manifest.inputs)
    points = np.column_stack([store.input(name, ids) for name in names]).astype("<f8")
    prefix = repr(names).encode()
    return np.frombuffer(b"".join(hashlib.sha256(prefix + point.tobytes()).digest()[:8] for point in points), "<u8")
