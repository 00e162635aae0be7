"""An emulator on disk: arrays and JSON in a zarr group, with no pickle."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ivcore.emulation.blocks import ScaledBlock, Scaling, Scatter
from ivcore.emulation.chaining import Chain
from ivcore.emulation.emulator import Emulator
from ivcore.emulation.fitting import backend_of
from ivcore.emulation.preparing import Prepared
from ivcore.emulation.record import FitRecord
from ivcore.emulation.second_stage import KnownFunction
from ivcore.emulation.transforms import Transform
from ivcore.plugin.backend import StudentT
from ivcore.plugin.reducer import Reduction
from ivcore.schema.elements import Grid
from ivcore.schema.errors import NewerFormat, UserError, check_version
from ivcore.schema.specification import Specification

FORMAT = "ivcore-emulator"
VERSION = 1


class _Pack:
    """Hundreds of small arrays as one stored array for each dtype, since zarr spends milliseconds on each."""

    def __init__(self) -> None:
        self._pieces: dict[str, list[NDArray[Any]]] = {}

    def add(self, arrays: Mapping[str, Any]) -> dict[str, Any]:
        """Take the arrays, and give for each its dtype, start and shape."""
        places = {}
        for name, given in arrays.items():
            array = np.asarray(given)
            if array.dtype.kind not in "biuf":
                raise TypeError(f"A block's state must be numeric, and {name!r} has dtype {array.dtype}")
            pieces = self._pieces.setdefault(array.dtype.name, [])
            places[name] = [array.dtype.name, sum(map(len, pieces)), list(array.shape)]
            pieces.append(array.ravel())
        return places

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {dtype: np.concatenate(pieces) for dtype, pieces in self._pieces.items()}


def _by_block(nested: Mapping[Any, Mapping[str, Any]], change: Callable[[str, Any], Any]) -> dict[Any, dict[str, Any]]:
    return {stage: {name: change(name, entry) for name, entry in entries.items()} for stage, entries in nested.items()}


def _packed(scaled: ScaledBlock, pack: _Pack) -> dict[str, Any]:
    arrays = {"centre": scaled.centre, "spread": scaled.spread, "columns": scaled.columns}
    stored = {
        "scaling": pack.add(asdict(scaled.scaling)),
        "state": pack.add(scaled.block.state()),
        "arrays": pack.add({name: array for name, array in arrays.items() if array is not None}),
    }
    if scaled.scatter:
        stored["logs"] = _packed(scaled.scatter.logs, pack)
        stored["scatter"] = pack.add({name: array for name, array in vars(scaled.scatter).items() if name != "logs"})
    return stored


def _digest(contents: Any, arrays: Mapping[str, NDArray[Any]]) -> str:
    """zarr reads a lost chunk as fill values, so the whole is checked."""
    digest = hashlib.sha256(json.dumps(contents, sort_keys=True).encode())
    for _, array in sorted(arrays.items()):
        digest.update(array.astype(array.dtype.newbyteorder("<"), copy=False).data)
    return digest.hexdigest()


def save(emulator: Emulator, path: str | PathLike[str], fingerprint: str = "") -> None:
    """Write beside `path` and then rename, so that no reader sees half an emulator."""
    import zarr

    path = Path(path)
    if path.exists() and not _is_replaceable(path):
        raise UserError(f"{path} exists and is not an emulator. Choose another path, or remove it.")
    pack, record = _Pack(), emulator.record
    contents = {
        "specification": emulator.specification.model_dump(mode="json"),
        "runs": emulator.runs,
        "errors": dict(emulator.errors),
        "notes": list(emulator.notes),
        "arrays": pack.add({"coupling": emulator.coupling}),
        "chain": emulator.chain and pack.add(vars(emulator.chain)),
        "known_sd": pack.add(emulator.known_sd),
        "record": {
            "arrays": pack.add({"ids": record.ids, "inputs": record.inputs}),
            "components": pack.add(record.components),
            "held_out": _by_block(record.held_out, lambda _, guess: pack.add(vars(guess))),
        },
        "variables": {
            name: {
                "grid": prepared.grid.model_dump(mode="json"),
                "transform": prepared.transform.model_dump(),
                "reduction": pack.add(vars(prepared.reduction)),
                "arrays": pack.add({"spread": prepared.spread, "constant": prepared.constant, "modes": prepared.modes}),
            }
            for name, prepared in emulator.variables.items()
        },
        "blocks": _by_block(emulator.blocks, lambda _, block: _packed(block, pack)),
    }
    arrays = pack.arrays()
    attributes = {"format": FORMAT, "version": VERSION, "fingerprint": fingerprint}
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}-") as folder:
        new = Path(folder, "new")
        group = zarr.create_group(
            new, attributes={**attributes, "sha256": _digest(contents, arrays), "contents": contents}
        )
        for dtype, array in arrays.items():
            group.create_array(dtype, data=array, chunks=(max(1, min(len(array), 2**22)),), compressors=None)
        if path.exists():
            shutil.move(path, Path(folder, "old"))
        new.rename(path)


def _is_replaceable(path: Path) -> bool:
    """An empty folder, or an emulator even if damaged."""
    names = {entry.name for entry in path.iterdir()} if path.is_dir() else {path.name}
    return not names or ("float64" in names and names <= {"zarr.json", *np.sctypeDict})


def _attributes(path: Path) -> dict[str, Any]:
    if not path.exists():
        raise UserError(f"There is no emulator at {path}. Check the path, or fit one first.")
    try:
        attributes: dict[str, Any] = json.loads((path / "zarr.json").read_bytes())["attributes"]
        if attributes["format"] != FORMAT:
            raise ValueError("it holds something else")
        check_version(path, attributes["version"], VERSION)
    except NewerFormat:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _damaged(path, error) from None
    return attributes


def _damaged(path: Path, cause: object) -> UserError:
    return UserError(f"{path} is damaged or is not an emulator ({cause}). Restore it, or delete it and fit again.")


def stored_fingerprint(path: str | PathLike[str]) -> str:
    """What was given to `save`. Reads only the JSON."""
    return str(_attributes(Path(path)).get("fingerprint", ""))


def load(path: str | PathLike[str], stage_2: KnownFunction | None = None) -> Emulator:
    """Read a saved emulator. It needs its backend installed, but not its simulator or reducers.

    No code is saved, so if it was fitted with a known `stage_2`, the chained route needs that function again.
    """
    import zarr

    path = Path(path)
    attributes = _attributes(path)
    try:
        contents = attributes["contents"]
        arrays = {dtype: np.asarray(array[:]) for dtype, array in zarr.open_group(path, mode="r").arrays()}
        if _digest(contents, arrays) != attributes["sha256"]:
            raise ValueError("its checksum does not match")
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _damaged(path, error) from None

    def unpack(places: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: arrays[dtype][start : start + int(np.prod(shape))].reshape(shape)
            for name, (dtype, start, shape) in places.items()
        }

    def block(variable: str, stored: Mapping[str, Any]) -> ScaledBlock:
        restored = backend_of(specification, variable).restore(unpack(stored["state"]))
        scatter = Scatter(block(variable, stored["logs"]), **unpack(stored["scatter"])) if "logs" in stored else None
        return ScaledBlock(Scaling(**unpack(stored["scaling"])), restored, scatter=scatter, **unpack(stored["arrays"]))

    def guess(variable: str, stored: Mapping[str, Any]) -> StudentT:
        return StudentT(**{name: array if array.ndim else array.item() for name, array in unpack(stored).items()})

    specification, record = Specification.parse(contents["specification"]), contents["record"]
    return Emulator(
        specification,
        variables={
            name: Prepared(
                Grid.parse(stored["grid"]),
                Transform.parse(stored["transform"]),
                Reduction(**unpack(stored["reduction"])),
                **unpack(stored["arrays"]),
            )
            for name, stored in contents["variables"].items()
        },
        blocks=_by_block(contents["blocks"], block),
        chain=Chain(**unpack(contents["chain"])) if contents["chain"] else None,
        record=FitRecord(
            components=unpack(record["components"]),
            held_out=_by_block(record["held_out"], guess),
            **unpack(record["arrays"]),
        ),
        known_sd=unpack(contents["known_sd"]),
        function=stage_2,
        runs=contents["runs"],
        errors=contents["errors"],
        notes=tuple(contents["notes"]),
        **unpack(contents["arrays"]),
    )
