"""A zarr group that a crash or a power cut at any moment leaves whole.

Each file reaches the disk before it replaces the old one. The root document lists every array with its shape,
as consolidated metadata, so new arrays and new sizes appear together, in the one write of `commit`.
"""

import asyncio
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.codecs import Crc32cCodec
from zarr.core.buffer import Buffer
from zarr.storage import LocalStore, StorePath

ROOT = "zarr.json"
_WRITES_AT_ONCE = 8
# Chunks of fill values are written too, so that a missing one means damage.
_CONFIG: Any = {"write_empty_chunks": True}


def write_durably(path: Path, data: Any) -> None:
    new_folders = [folder for folder in path.parents if not folder.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    # There is one writer, so the name can be fixed, and what a crash leaves is later overwritten.
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
    for entry in (path, *new_folders):
        sync_folder(entry.parent)


def sync_folder(folder: Path) -> None:
    """Make the folder's list of names durable. Windows has no way to ask for this."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def together(writes: Iterable[Callable[[], object]]) -> None:
    """Make independent writes side by side, since each mostly waits for the disk."""
    with ThreadPoolExecutor(_WRITES_AT_ONCE) as pool:
        list(pool.map(lambda write: write(), writes))


class _DurableStore(LocalStore):
    async def set(self, key: str, value: Buffer) -> None:
        await asyncio.to_thread(self.set_sync, key, value)

    def set_sync(self, key: str, value: Buffer) -> None:
        write_durably(self.root / key, value.as_buffer_like())

    async def set_if_not_exists(self, key: str, value: Buffer) -> None:
        """zarr calls this to add a root document with each array; only `commit` may write that."""


class ZarrGroup:
    def __init__(self, path: Path, metadata: Mapping[str, Any]) -> None:
        """`metadata` is each array's, as the root document has it."""
        self.path = path
        self._store = _DurableStore(path)
        self.arrays = {
            name: zarr.Array(zarr.AsyncArray(stored, StorePath(self._store, name), config=_CONFIG))
            for name, stored in metadata.items()
        }

    def create(
        self, name: str, sizes: Mapping[str, int], rows_in_chunk: int, fill: object, attributes: Mapping[str, Any]
    ) -> None:
        """An array of the type of `fill`. It replaces any that a crash left uncommitted."""
        shape = tuple(sizes.values())
        self.arrays[name] = zarr.create_array(
            self._store,
            name=name,
            shape=shape,
            chunks=(rows_in_chunk, *shape[1:]),
            dtype=str if isinstance(fill, str) else np.asarray(fill).dtype,
            fill_value=fill,
            compressors=[Crc32cCodec()],
            dimension_names=list(sizes),
            attributes=dict(attributes),
            chunk_key_encoding={"name": "default", "separator": "."},
            overwrite=True,
            config=_CONFIG,
        )

    def commit(self, attributes: Mapping[str, Any]) -> None:
        metadata = {name: array.metadata.to_dict() for name, array in sorted(self.arrays.items())}
        root = {
            "zarr_format": 3,
            "node_type": "group",
            "attributes": attributes,
            "consolidated_metadata": {"kind": "inline", "must_understand": False, "metadata": metadata},
        }
        write_durably(self.path / ROOT, json.dumps(root).encode())

    def write(self, name: str, rows: NDArray[np.int64], values: Any) -> None:
        """Set ascending `rows`."""
        self.arrays[name].oindex[_selection(rows)] = values

    def read(self, name: str, rows: NDArray[np.int64]) -> NDArray[Any]:
        """Ascending `rows`, all of which have been written."""
        if not len(rows):
            return np.empty((0, *self.arrays[name].shape[1:]), self.arrays[name].dtype)
        for file in self.chunk_files(name, rows):
            file.stat()
        return np.asarray(self.arrays[name].oindex[_selection(rows)])

    def chunk_files(self, name: str, rows: NDArray[np.int64]) -> Sequence[Path]:
        array = self.arrays[name]
        chunks = np.unique(rows // array.chunks[0])
        return [self.path / name / f"c.{chunk}{'.0' * (array.ndim - 1)}" for chunk in chunks]


def _selection(rows: NDArray[np.int64]) -> Any:
    """A slice where it can be, which zarr copies far more quickly."""
    return slice(int(rows[0]), int(rows[-1]) + 1) if rows[-1] - rows[0] == len(rows) - 1 else rows
