"""The `study.toml` of a study whose simulator is a function object."""

import os
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ivcore.plugin.discovery import create
from ivcore.plugin.options import toml_key, toml_value
from ivcore.plugin.simulator import Simulator
from ivcore.schema.base import Choice, Model
from ivcore.schema.errors import UserError
from ivcore.schema.specification import Declaration, Specification, specify
from ivcore.schema.study_file import StudyFile
from ivcore.study.checks import check_names
from ivcore.study.template import STUDY_FILE

Variables = Mapping[str, Any] | Iterable[str]
_KEPT_BELOW = "# Study.from_function rewrites everything above this line, and keeps what you add below it.\n"


def write_for_function(
    folder: Path, function: Callable[..., Any], options: Mapping[str, Any], settings: Mapping[str, Any]
) -> tuple[StudyFile, Specification, Simulator]:
    """Check the whole study, and only then write its file."""
    path = folder / STUDY_FILE
    earlier = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else _KEPT_BELOW
    if _KEPT_BELOW not in earlier:
        raise UserError(f"{path} was not made from a function. Use Study.open, or name another folder.")
    choice = {"plugin": "python", "function": getattr(function, "__name__", type(function).__name__), **options}
    simulator = create(Simulator, Choice.parse(choice), "", {"function": function})
    tables = {
        **settings,
        "simulator": choice | {"digest": simulator.fingerprint()},
        "inputs": {name: _input(entry) for name, entry in _named(settings["inputs"]).items()},
        "intermediates": _named(settings["intermediates"]),
        "outputs": _named(settings["outputs"]),
    }
    data = StudyFile.parse(tables).model_dump(mode="json", exclude_unset=True, exclude_none=True)
    text = "\n".join([*_lines(data), "", _KEPT_BELOW]) + earlier.partition(_KEPT_BELOW)[2]
    try:
        file = StudyFile.parse(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path}: what was added by hand is not valid TOML here ({error}). Mend it.") from None
    specification = specify(file, Declaration())
    check_names(specification)
    if text != earlier:
        draft = path.with_name(f".{STUDY_FILE}.{os.getpid()}")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            draft.write_text(text, encoding="utf-8")
            draft.replace(path)
        except OSError as error:
            raise UserError(f"Cannot write {path} ({error.strerror}). Name another folder.") from None
    return file, specification, simulator


def _named(entries: Variables) -> dict[str, Any]:
    if isinstance(entries, Mapping):
        return dict(entries)
    return {name: {} for name in ([entries] if isinstance(entries, str) else entries)}


def _input(entry: object) -> object:
    """A pair stands for a range, and a number for a fixed value."""
    if isinstance(entry, Mapping | Model):
        return entry
    return {"range" if isinstance(entry, Iterable) else "value": entry}


def _lines(data: Mapping[str, Any]) -> Iterator[str]:
    tables = {key: value for key, value in data.items() if isinstance(value, Mapping)}
    yield from (f"{key} = {toml_value(value)}" for key, value in data.items() if key not in tables)
    for key, table in tables.items():
        yield f"\n[{key}]"
        yield from (f"{toml_key(name)} = {toml_value(value)}" for name, value in table.items())
