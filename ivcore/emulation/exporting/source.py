"""The exported source, with its calling example, checked against the emulator before it is given out."""

import re
import shlex
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from ivcore.emulation.exporting.languages import LANGUAGES, Language, LanguageName, plain
from ivcore.emulation.exporting.schedule import Cell, Routine, Tables
from ivcore.emulation.exporting.tracing import Piece, trace
from ivcore.emulation.selection import Elements, Selection
from ivcore.plugin.expression import evaluate
from ivcore.schema.errors import UserError, suggestion
from ivcore.schema.space import Array

if TYPE_CHECKING:
    from ivcore.emulation.emulator import Emulator

MOST_ELEMENTS = 10_000
_MARK = "Written by ivcore export, which replaces this file each time."
_POINTS_CHECKED = 200
_AGREEMENT, _WORST_ROUNDING = 1e-6, 1e-2
_SHOWN_IN_EXAMPLE, _LONGEST_LABEL = 10, 60


@dataclass(frozen=True, repr=False)
class Export:
    """An emulator as source code."""

    language: LanguageName
    name: str
    source: str
    example: str
    """A program that calls it."""
    inputs: tuple[str, ...]
    """In the order of `x`."""
    elements: tuple[str, ...]
    """In the order of the results."""
    stack: int
    """About how many bytes of stack a call takes."""
    notes: tuple[str, ...]

    @property
    def file_name(self) -> str:
        return self.name + LANGUAGES[self.language].suffix

    def save(self, path: str | PathLike[str]) -> tuple[Path, Path]:
        """Write the source, and the example beside it, and give both paths. Only earlier exports are replaced."""
        path = Path(path)
        if path.suffix.lower() != (suffix := LANGUAGES[self.language].suffix):
            raise UserError(f"{path}: end the name with {suffix}.")
        texts = {path: self.source, (example := path.with_stem(f"{path.stem}_example")): self.example}
        try:
            for each in filter(Path.exists, texts):
                with each.open("rb") as file:
                    if (start := file.read(200)) and _MARK.encode() not in start:
                        raise UserError(f"{each} exists, and ivcore did not write it. Move it, or name another file.")
            for each, text in texts.items():
                each.write_text(text, encoding="ascii")
        except OSError as error:
            raise UserError(f"Cannot write {each} ({error.strerror}). Name another file.") from None
        return path, example

    def command(self, source: Path, example: Path) -> str:
        """What compiles the saved files."""
        quoted = {"source": shlex.quote(str(source)), "example": shlex.quote(str(example))}
        return LANGUAGES[self.language].compile.format(**quoted)

    def __repr__(self) -> str:
        return f"<Export of {len(self.elements)} elements from {len(self.inputs)} inputs; see .source or .save(path)>"


def export(
    emulator: "Emulator", language: LanguageName, elements: Elements, name: str, sd: bool, notes: Sequence[str] = ()
) -> Export:
    """See `Emulator.export`. The `notes` go at the top of the source."""
    if language not in LANGUAGES:
        raise UserError(f"There is no language {language!r}. {suggestion(str(language), LANGUAGES)}")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,29}", name):
        raise UserError(f"The name {name!r} starts the routines' names: give a letter, then up to 29 of A-Z, 0-9, _.")
    if (selection := emulator.select(elements)).size > MOST_ELEMENTS:
        raise UserError(f"That is {selection.size:,} elements, and an export holds {MOST_ELEMENTS:,}. Name fewer.")
    pieces = trace(emulator, selection, sd)
    notes = (*notes, *_rounding_notes(emulator, selection, pieces))
    table = (tables := Tables()).table
    bounds = {key: table.add(key, getattr(emulator.space, key)).start for key in ("low", "high")}
    # A log scale needs a value above zero.
    bounds["least"] = table.add("least", np.where(emulator.space.is_log, 0, -np.finfo(float).max)).start
    entries = ({"predict": ["mean", "sd"]} if sd else {}) | {"median": ["median"]}
    routines = {
        entry: Routine([(Cell(key, each.first), each.results[key]) for each in pieces for key in keys], tables)
        for entry, keys in entries.items()
    }
    stack = 8 * max(routine.work + routine.temporaries for routine in routines.values())
    labels, wording = [str(element) for element in selection.elements], LANGUAGES[language]
    templates = Environment(loader=PackageLoader(__package__), undefined=StrictUndefined, trim_blocks=True)
    templates.filters["label"] = lambda text: plain(text)[:_LONGEST_LABEL]
    context = {
        "mark": _MARK,
        "name": name,
        "language": wording,
        "legend": _legend(emulator, selection, wording, notes),
        "inputs": emulator.space.names,
        "middle": emulator.space.from_unit(np.full(len(emulator.space.names), 0.5)).tolist(),
        "elements": len(labels),
        "shown": labels[:_SHOWN_IN_EXAMPLE],
        "entries": entries,
        "routines": routines,
        "kilobytes": stack // 1000 + 1,
        **vars(tables),
        **bounds,
    }
    source, example = (
        templates.get_template(f"{kind}{wording.suffix}.j2").render(context) + "\n" for kind in ("source", "example")
    )
    return Export(language, name, source, example, emulator.space.names, tuple(labels), stack, notes)


def _legend(emulator: "Emulator", selection: Selection, language: Language, notes: Sequence[str]) -> list[str]:
    """Comment lines that say what stands where."""
    specification, first = emulator.specification, language.first
    lines = [f"The emulator was fitted to {emulator.runs:,} runs.", *notes, "", "Inputs, in their own units:"]
    for place, (name, entry) in enumerate(specification.varied.items(), start=first):
        low, high = emulator.space.low[place - first], emulator.space.high[place - first]
        lines.append(f"  {language.element.format('x', place)}  {name}: {low:.15g} to {high:.15g} {entry.unit}")
    fixed = {name: entry for name, entry in specification.inputs.items() if entry.value is not None}
    lines += [f"  held fixed  {name}: {entry.value:.15g} {entry.unit}" for name, entry in fixed.items()]
    lines += ["", "Results, in their own units:"]
    for place, element in enumerate(selection.elements, start=first):
        lines.append(
            f"  {language.element.format('', place)}  {element}  {specification.variables[element.variable].unit}"
        )
    return [row for line in lines for row in textwrap.wrap(plain(line), 110, subsequent_indent="    ") or [""]]


def _rounding_notes(emulator: "Emulator", selection: Selection, pieces: list[Piece]) -> list[str]:
    """Work the formulas out at some points. An ill-conditioned fit magnifies rounding, and a formula may be wrong."""
    # Crowded towards the edges, where rounding is worst.
    unit = np.random.default_rng(0).beta(0.3, 0.3, (_POINTS_CHECKED, len(emulator.space.names)))
    points = emulator.space.from_unit(unit)
    expected = {"median": emulator.median(points, selection.elements)}
    scale = np.hypot(_spread_of_runs(emulator, selection), 1e-7 * expected["median"])
    if "sd" in pieces[0].results:
        predicted = emulator.predict(points, selection.elements)
        expected |= {"mean": predicted.mean, "sd": predicted.sd}
        scale = np.maximum(scale, predicted.sd)
    errors = np.zeros(selection.size)
    asked = [(key, piece) for piece in pieces for key in expected]
    for (key, piece), found in zip(asked, evaluate([piece.results[key] for key, piece in asked], points), strict=True):
        columns = slice(piece.first, piece.first + found.shape[1])
        wanted = expected[key][:, columns]
        gaps = np.where(np.isnan(wanted), 0, abs(found - wanted) / np.fmax(scale[:, columns], 1e-300))
        errors[columns] = np.maximum(errors[columns], gaps.max(axis=0))
    worst, element = errors.max(), selection.elements[errors.argmax()]
    if not worst <= _WORST_ROUNDING:
        raise UserError(
            f"The formula for {element} misses the emulator by {worst:.1g} of its sd, so nothing was exported. "
            "Test its backend with ivcore.testing.check_backend, or fit with another."
        )
    note = f"Rounding in this fit makes results differ from Python's by about {worst:.1g} of the sd of {element}."
    # Other points, and another compiler, may be somewhat worse.
    return [note] if worst > _AGREEMENT / 2 else []


def _spread_of_runs(emulator: "Emulator", selection: Selection) -> Array:
    """Each element's sd over the runs, in own units, as far as the components carry it."""
    return np.concatenate(
        [
            part.own(part.decode(emulator.record.components[part.variable])).std(axis=0)
            if part.prepared.size
            else np.zeros(len(part.positions))
            for part in selection.parts
        ]
    )
