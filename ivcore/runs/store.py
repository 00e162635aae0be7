"""`runs.zarr`: a row for each designed run, whose number is its id.

A run's status is written after its values, so a run that is marked done is whole. Whoever writes holds
`write_lock`, and opens the store after taking it. Readers need no lock.
"""

import hashlib
import json
import math
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ivcore.runs.design import Ids
from ivcore.runs.group import ROOT, ZarrGroup, sync_folder, together
from ivcore.runs.manifest import Manifest, StoredVariable
from ivcore.runs.masks import Masks
from ivcore.runs.names import array_name
from ivcore.runs.provenance import Provenance
from ivcore.runs.results import Coords, Failure, Outcome, Results, declared_coords, difference
from ivcore.schema.errors import UserError
from ivcore.schema.space import Array
from ivcore.schema.specification import Specification
from ivcore.schema.variables import Label

PENDING, DONE, FAILED = range(3)
ROWS_IN_CHUNK = 4096
_CHUNK_BYTES = 2**20
_BOOKKEEPING = {"run": np.int64(-1), "status": np.int8(PENDING), "wave": np.int32(0), "seed": np.int64(-1), "error": ""}
_STATUS_FLAGS = {"flag_values": [PENDING, DONE, FAILED], "flag_meanings": "pending done failed"}


@contextmanager
def write_lock(path: Path) -> Iterator[None]:
    """Admit one writer. The system frees the lock when its process dies, so none is ever left behind."""
    from filelock import FileLock, Timeout

    try:
        with FileLock(path.with_name(f".{path.name}.lock"), blocking=False):
            yield
    except Timeout:
        raise UserError(f"Another process is writing {path}. Wait for it to finish, or stop it.") from None
    except OSError as error:
        raise UserError(
            f"Cannot write {path} ({error}). Check the free space and permissions, then run again to resume."
        ) from None


@contextmanager
def _damage_reported(path: Path) -> Iterator[None]:
    """Writes meet damage too, since they read the chunks that they fill in part."""
    try:
        yield
    except UserError:
        raise
    except (FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError, AttributeError) as error:
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise UserError(
            f"{path} is damaged or is not a store of runs ({cause}). Restore it, or move it away and run again."
        ) from None
    except PermissionError as error:
        raise UserError(f"{error.filename}: permission denied. Change its permissions, or work on a copy.") from None


class RunStore:
    def __init__(self, group: ZarrGroup, manifest: Manifest, specification: Specification) -> None:
        self._group = group
        self._specification = specification
        self.manifest = manifest
        self.path = group.path
        self._masks = Masks(self)
        self.status: NDArray[np.int8] = group.read("status", np.arange(group.arrays["status"].shape[0]))
        self._labels = {
            array: tuple(group.read(array, np.arange(group.arrays[array].shape[0])).tolist())
            for array in {array for stored in manifest.variables.values() for array in stored.dimensions.values()}
        }

    @classmethod
    def open(cls, path: Path, specification: Specification) -> Self:
        with _damage_reported(path):
            root = json.loads((path / ROOT).read_bytes())
            manifest = Manifest.from_attributes(root["attributes"], path)
            return cls(ZarrGroup(path, root["consolidated_metadata"]["metadata"]), manifest, specification)

    @classmethod
    def create(cls, path: Path, specification: Specification, provenance: Provenance) -> Self:
        """An empty store, which appears whole or not at all."""
        group = ZarrGroup(_cleared_scratch(path), {})
        inputs: dict[str, str] = {}
        for name in specification.inputs:
            inputs[name] = array_name(name, [*_BOOKKEEPING, *inputs.values()])
        create = partial(group.create, sizes={"run": 0}, rows_in_chunk=ROWS_IN_CHUNK)
        together(
            [
                partial(create, name, fill=fill, attributes=_STATUS_FLAGS if name == "status" else {})
                for name, fill in _BOOKKEEPING.items()
            ]
            + [
                partial(create, inputs[name], fill=np.nan, attributes=_attributes(name, entry.unit))
                for name, entry in specification.inputs.items()
            ]
        )
        group.commit(Manifest(provenance=provenance, inputs=inputs).attributes())
        group.path.rename(path)
        sync_folder(path.parent)
        return cls.open(path, specification)

    def set_aside(self) -> Path | None:
        """Move the store to a free name beside it, or delete it if no run succeeded."""
        if not len(self.ids(DONE)):
            shutil.rmtree(self.path.rename(_cleared_scratch(self.path)))
            return None
        stem = array_name(f"{self.path.stem}_old", (entry.stem for entry in self.path.parent.iterdir()))
        return self.path.rename(self.path.with_stem(stem))

    def __len__(self) -> int:
        return len(self.status)

    def ids(self, status: int) -> Ids:
        return np.flatnonzero(self.status == status)

    def column(self, name: str, ids: Ids) -> NDArray[Any]:
        """The `wave`, `seed` or `error` of the runs with these ascending ids."""
        with _damage_reported(self.path):
            return self._group.read(name, ids)

    def input(self, name: str, ids: Ids) -> Array:
        return self.column(self.manifest.inputs[name], ids)

    def variable(self, name: str, ids: Ids) -> Array:
        """(runs, ...) values of successful runs."""
        return self.column(self.manifest.variables[name].array, ids)

    def coords(self, name: str) -> Coords:
        return {key: self._labels[array] for key, array in self.manifest.variables[name].dimensions.items()}

    def labels(self, name: str) -> Coords:
        """As `coords`, but relabelled by what the variable now declares. Raises `BadResult` if that cannot fit."""
        variable, stored = self._specification.variables[name], self.coords(name)
        return declared_coords(name, variable, tuple(map(len, stored.values()))) if variable.coords else stored

    def check(self) -> None:
        """Find lost and cut chunks, and damage where new runs would go, without reading every value."""
        every = np.arange(len(self))
        written = dict.fromkeys([*_BOOKKEEPING, *self.manifest.inputs.values()], every)
        written |= {stored.array: self.ids(DONE) for stored in self.manifest.variables.values()}
        with _damage_reported(self.path):
            for name, ids in written.items():
                sizes = {file.stat().st_size for file in self._group.chunk_files(name, ids)}
                if len(sizes) > 1 and name != "error":
                    raise ValueError(f"a chunk of {name} is cut short")
                self._group.read(name, ids[-1:])

    def digest(self, inputs: Iterable[str], variables: Iterable[str]) -> str:
        """Changes when the successful runs do. It reads the checksum that ends each chunk, not the values."""
        done = self.ids(DONE)
        digest = hashlib.sha256(done.tobytes())
        for name in inputs:
            digest.update(self.input(name, done).tobytes())
        with _damage_reported(self.path):
            for name in variables:
                for path in self._group.chunk_files(self.manifest.variables[name].array, done):
                    with path.open("rb") as file:
                        file.seek(max(0, path.stat().st_size - 4))
                        digest.update(file.read())
        return digest.hexdigest()

    def append(self, points: Mapping[str, Array], seeds: Ids, wave: int) -> None:
        """Add pending runs, with the next ids. `points` has every input."""
        ids = np.arange(len(self), len(self) + len(seeds))
        columns = {"run": ids, "status": PENDING, "wave": wave, "seed": seeds, "error": np.full(len(ids), "", object)}
        columns |= {array: points[name] for name, array in self.manifest.inputs.items()}

        def extend(name: str) -> None:
            array = self._group.arrays[name]
            array.resize((len(self) + len(ids), *array.shape[1:]))
            if name in columns:
                self._group.write(name, ids, columns[name])

        with _damage_reported(self.path):
            together(partial(extend, name) for name in self._group.arrays if name not in self._labels)
        self._commit()
        self.status = np.concatenate([self.status, np.full(len(ids), PENDING, np.int8)])

    def replace_points(self, ids: Ids, points: Mapping[str, Array]) -> None:
        """Give other inputs to runs that are still pending."""
        inputs = self.manifest.inputs
        with _damage_reported(self.path):
            together(partial(self._group.write, array, ids, points[name]) for name, array in inputs.items())

    def move_to_wave(self, ids: Ids, wave: int) -> None:
        with _damage_reported(self.path):
            self._group.write("wave", ids, wave)

    def adopt(self, provenance: Provenance) -> None:
        """Count the stored runs as made under `provenance`, on the user's word."""
        self._commit(provenance=provenance)

    def reopen(self, ids: Ids) -> None:
        """Make attempted runs pending again."""
        if len(ids):
            with _damage_reported(self.path):
                self._group.write("status", ids, PENDING)
                self._group.write("error", ids, np.full(len(ids), "", object))
            self.status[ids] = PENDING

    def empty(self) -> None:
        """Keep the design and forget every result, so that the variables can be stored afresh in any layout."""
        self.reopen(np.flatnonzero(self.status != PENDING))
        arrays = [*self._labels, *(stored.array for stored in self.manifest.variables.values())]
        for array in arrays:
            del self._group.arrays[array]
        self._labels, self._masks = {}, Masks(self)
        self._commit(variables={})
        for array in arrays:
            shutil.rmtree(self.path / array)

    def write(self, outcomes: Sequence[Outcome]) -> None:
        """Store outcomes of one set of variables, in any order. A layout unlike the first success's fails its run."""
        reasons = {outcome.id: outcome.reason for outcome in outcomes if isinstance(outcome, Failure)}
        fitting = []
        layouts: dict[str, Coords] = {}
        for results in (outcome for outcome in outcomes if isinstance(outcome, Results)):
            if not layouts:
                self._add_variables(results.coords)
                layouts = {name: self.labels(name) for name in results.coords}
            faults = (difference(name, coords, layouts[name]) for name, coords in results.coords.items())
            if fault := next(filter(None, faults), ""):
                reasons |= dict.fromkeys(results.ids.tolist(), fault)
            else:
                fitting.append(results)
        for name in layouts if fitting else ():
            reasons = self._masks.faults(name, fitting, self.ids(DONE)) | reasons
        arrived = np.concatenate([np.empty(0, np.int64), *(results.ids for results in fitting)])
        order = np.argsort(arrived)
        order = order[~np.isin(arrived[order], list(reasons))]
        done = arrived[order]

        def write_variable(name: str) -> None:
            # A variable that the study has since dropped is NaN, whatever a crash may have left in its rows.
            values = np.concatenate([one.values[name] for one in fitting])[order] if name in layouts else np.nan
            self._group.write(self.manifest.variables[name].array, done, values)

        writes = [partial(write_variable, name) for name in self.manifest.variables if len(done)]
        if errors := dict.fromkeys(done[self.status[done] == FAILED].tolist(), "") | reasons:
            texts = np.array([errors[run] for run in sorted(errors)], dtype=object)
            writes.append(partial(self._group.write, "error", np.array(sorted(errors)), texts))
        ids = np.union1d(done, np.array(list(reasons), dtype=np.int64))
        status = np.where(np.isin(ids, done), DONE, FAILED).astype(np.int8)
        with _damage_reported(self.path):
            together(writes)
            self._group.write("status", ids, status)
        self.status[ids] = status

    def _add_variables(self, layouts: Mapping[str, Coords]) -> None:
        new = [name for name in layouts if name not in self.manifest.variables]
        if not new:
            return
        # Variables choose their names before dimensions do.
        arrays: dict[str, str] = {}
        for name in new:
            arrays[name] = array_name(name, [*self._group.arrays, *arrays.values()])
        variables = dict(self.manifest.variables)
        creations = []
        for name in new:
            dimensions = {}
            for dimension, labels in layouts[name].items():
                shared = (stored.dimensions.get(dimension) for stored in variables.values())
                array = next((array for array in shared if array and self._labels[array] == labels), None)
                dimensions[dimension] = array or self._add_labels(dimension, labels, arrays.values())
            variables[name] = StoredVariable(array=arrays[name], dimensions=dimensions)
            sizes = {array: len(self._labels[array]) for array in dimensions.values()}
            rows = 2 ** int(math.log2(np.clip(_CHUNK_BYTES / 8 / math.prod(sizes.values()), 1, ROWS_IN_CHUNK)))
            attributes = _attributes(name, self._specification.variables[name].unit)
            creations.append(
                partial(self._group.create, arrays[name], {"run": len(self), **sizes}, rows, np.nan, attributes)
            )
        together(creations)
        if len(done := self.ids(DONE)):
            # Every successful run needs its chunk, since a missing one means damage.
            together(partial(self._group.write, array, done, np.nan) for array in arrays.values())
        self._commit(variables=variables)

    def _add_labels(self, dimension: str, labels: tuple[Label, ...], reserved: Iterable[str]) -> str:
        array = array_name(dimension, [*self._group.arrays, *reserved])
        values = np.array(labels)
        is_text = values.dtype.kind == "U"
        fill = "" if is_text else values.dtype.type(0)
        self._group.create(array, {array: len(labels)}, len(labels), fill, {"long_name": dimension})
        self._group.write(array, np.arange(len(labels)), values.astype(object) if is_text else values)
        self._labels[array] = labels
        return array

    def _commit(self, **changes: object) -> None:
        self.manifest = self.manifest.model_copy(update=changes)
        self._group.commit(self.manifest.attributes())


def _attributes(name: str, unit: str) -> dict[str, str]:
    # Not `units`, which xarray interprets, failing on the likes of "days since sowing".
    return {"long_name": name, "unit": unit}


def _cleared_scratch(path: Path) -> Path:
    scratch = path.with_name(f".{path.name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)
    return scratch
