"""Results of analyses, kept beside the emulator that they came from, as arrays and JSON.

A result may be built of ivcore's own dataclasses and models, DataFrames, arrays, mappings, sequences and plain values.
It may also hold the emulator, which is not stored again.
"""

import hashlib
import json
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

Result = TypeVar("Result")

_MOST_KEPT = 8


@dataclass(frozen=True)
class Cache:
    """Anything stale, damaged or impossible to write is passed over, and so computed again."""

    folder: Path
    stamp: str
    """Changes whenever the emulator does."""
    shared: Sequence[object] = ()
    """What a result may refer to without its being stored, such as the emulator."""

    @classmethod
    def of(cls, folder: Path, emulator_path: Path) -> "Cache":
        # The emulator's attributes hold its fingerprint and the checksum of its arrays.
        return cls(folder, _digest((emulator_path / "zarr.json").read_bytes() + version("ivcore").encode()))

    def get(self, name: str, arguments: object, compute: Callable[[], Result]) -> Result:
        """What `compute` gave for these arguments before, or else what it gives now."""
        arrays: list[NDArray[Any]] = []
        key = json.dumps([_encoded(arguments, arrays, self.shared), [(each.dtype.str, each.shape) for each in arrays]])
        digest = _digest(b"".join([key.encode(), *(each.tobytes() for each in arrays)]))
        path = self.folder / f"{self.stamp}-{name}-{digest}.npz"
        if (result := _read(path, self.shared)) is None:
            result = compute()
            with suppress(OSError):
                self._write(path, result)
                for old in self._paths(name)[_MOST_KEPT:]:
                    old.unlink()
        return cast(Result, result)

    def every(self, name: str) -> list[Any]:
        """The results under this name, whatever their arguments, newest first."""
        return [result for path in self._paths(name) if (result := _read(path, self.shared)) is not None]

    def _paths(self, name: str) -> list[Path]:
        return sorted(self.folder.glob(f"{self.stamp}-{name}-*.npz"), key=lambda path: -path.stat().st_mtime_ns)

    def _write(self, path: Path, result: object) -> None:
        arrays: list[NDArray[Any]] = []
        contents = np.frombuffer(json.dumps(_encoded(result, arrays, self.shared)).encode(), np.uint8)
        self.folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            np.savez(new := Path(folder, "new.npz"), *arrays, contents=contents, allow_pickle=False)
            new.replace(path)
        for other in self.folder.glob(f"{'[0-9a-f]' * len(self.stamp)}-*.npz"):
            if not other.name.startswith(self.stamp):
                other.unlink()


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _read(path: Path, shared: Sequence[object]) -> Any:
    # A zip file checks its own contents, and damage shows as many kinds of error.
    with suppress(Exception), path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        return _decoded(json.loads(stored["contents"].tobytes()), stored, shared)
    return None


def _encoded(value: Any, arrays: list[NDArray[Any]], shared: Sequence[object]) -> Any:
    """A plain value, or a list that starts with a kind. Arrays go to `arrays`."""
    for place, each in enumerate(shared):
        if value is each or (callable(value) and value == each):
            return ["shared", place]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return ["array", len(arrays) - 1]
    if isinstance(value, pd.DataFrame):
        columns = {
            name: (str(each.dtype), each.astype(object).where(each.notna(), None).tolist())
            for name, each in value.items()
        }
        return ["table", _encoded(columns, arrays, shared)]
    if isinstance(value, Mapping):
        return ["dict", *(_encoded(pair, arrays, shared) for pair in value.items())]
    if isinstance(value, list | tuple):
        return ["list" if isinstance(value, list) else "tuple", *(_encoded(each, arrays, shared) for each in value)]
    given = dict(value) if isinstance(value, BaseModel) else {f.name: getattr(value, f.name) for f in fields(value)}
    return ["object", type(value).__module__, type(value).__name__, _encoded(given, arrays, shared)]


def _decoded(value: Any, stored: Mapping[str, NDArray[Any]], shared: Sequence[object]) -> Any:
    if not isinstance(value, list):
        return value
    kind, *parts = (_decoded(each, stored, shared) for each in value)
    if kind == "shared":
        return shared[parts[0]]
    if kind == "array":
        return stored[f"arr_{parts[0]}"]
    if kind == "table":
        return pd.DataFrame({name: pd.Series(cells, dtype=dtype) for name, (dtype, cells) in parts[0].items()})
    if kind != "object":
        return {"dict": dict, "list": list, "tuple": tuple}[kind](parts)
    # A study may come from a stranger, so its files can name only ivcore's own records.
    made: Any = getattr(sys.modules[parts[0]], parts[1])
    if not (made.__module__.startswith("ivcore.") and (issubclass(made, BaseModel) or is_dataclass(made))):
        raise TypeError(f"{made} is not a result")
    return made(**parts[2])
