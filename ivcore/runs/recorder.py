"""`ivcore.record`: keeps a run from inside the user's own program. It loads no other library."""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ivcore.schema.errors import UserError

FORMAT = "ivcore-record"
VERSION = 1
OPENING = b'\n{"format":"ivcore-record"'


class Recorder:
    """Gathers the variables of one run."""

    def __init__(self) -> None:
        self._variables: dict[str, tuple[tuple[str, ...], dict[tuple[Any, ...], Any]]] = {}

    def add(self, name: str, value: Any, /, **labels: Any) -> None:
        """Keep a number, or a copy of an array. Labels say where it stands in a series or field: `day=t`."""
        if (known := self._variables.get(name)) is None:
            known = self._variables[name] = (tuple(labels), {})
        dimensions, values = known
        if tuple(labels) != dimensions:
            if labels.keys() != set(dimensions):
                raise UserError(f"{name} was labelled by {list(dimensions)}, not {list(labels)}. Label it alike.")
            labels = {dimension: labels[dimension] for dimension in dimensions}
        place = tuple(labels.values())
        if place in values:
            raise UserError(f"{name} was already added at {labels}. Give each value its own label, such as day=t.")
        values[place] = value if isinstance(value, float) else _copied(name, value)

    def _contents(self) -> dict[str, Any]:
        return {
            name: {"dimensions": dimensions, "labels": list(zip(*values, strict=True)), "values": [*values.values()]}
            for name, (dimensions, values) in self._variables.items()
        }


@contextmanager
def record(
    path: str | os.PathLike[str], inputs: Mapping[str, Any] | None = None, *, run: int | None = None
) -> Iterator[Recorder]:
    """Add one run to the file at `path` when the block ends, as failed if it raises.

    `run` is the number that `ivcore design` gave to the point, if it did. Processes may share a file.
    """
    given = {name: _copied(name, value) for name, value in dict({} if inputs is None else inputs).items()}
    entry: dict[str, Any] = {"format": FORMAT, "version": VERSION, "inputs": given}
    entry["run"] = given.pop("run", None) if run is None else int(run)
    # It tells a true replicate from a run that was imported before.
    entry["token"] = os.urandom(16).hex()
    # Find out now, not after hours of running, that the file cannot be written.
    path = Path(path).absolute()
    _append(path, b"")
    recorder = Recorder()
    try:
        yield recorder
    except BaseException as error:
        # Even sys.exit(0) may have cut the time loop short.
        entry["error"] = f"{type(error).__name__}: {error}".removesuffix(": ")
        raise
    finally:
        entry["variables"] = {} if "error" in entry else recorder._contents()
        # The first newline parts this run from any that a crash cut short.
        _append(path, f"\n{json.dumps(entry, default=_for_json, separators=(',', ':'))}\n".encode())


def _copied(name: str, value: Any) -> Any:
    if hasattr(value, "to_numpy"):
        value = value.to_numpy()
    try:
        if getattr(value, "ndim", 0):
            return value.astype(float, casting="same_kind")
        return [_copied(name, part) for part in value] if isinstance(value, list | tuple) else float(value)
    except (TypeError, ValueError):
        raise UserError(f"{name} is {value!r}. Give a real number, or an array of them.") from None


def _for_json(value: Any) -> Any:
    """NumPy's arrays become lists, and its numbers stay numbers. Dates, and any other labels, become text."""
    if getattr(value, "ndim", 0):
        return value.tolist()
    kind = getattr(getattr(value, "dtype", None), "kind", "O")
    return float(str(value)) if kind == "f" else int(value) if kind in "iub" else str(value)


def _append(path: Path, data: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            if sys.platform != "win32":
                import fcntl

                # Some cluster file systems have no locks. There, as on a local disk, appends are whole without one.
                with suppress(OSError):
                    fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            if (start := file.read(len(OPENING))) and not OPENING.startswith(start):
                raise UserError(f"{path} holds something other than recorded runs. Name another file.")
            if data:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
    except OSError as error:
        raise UserError(f"Cannot write {path} ({error.strerror}). Check the path and the free space.") from None
