"""The simulator: its options, what goes into a run's folder, and what is read from it."""

import hashlib
import json
import os
import shutil
from collections.abc import Mapping, Sequence
from importlib.resources import files as package_files
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, PrivateAttr, ValidationInfo, field_validator, model_validator

from ivcore import Declaration, Program, RunFailed, UserError
from ivcore_command import namelists, sources, templates
from ivcore_command.patterns import Pattern, complaint, read_report


class Command(Program):
    """A program that reads input files or arguments, and writes its results to files."""

    name: ClassVar[str] = "command"

    command: tuple[str, ...] = Field(min_length=1)
    """The program and its arguments, each a template. It is run in the run's own folder, with no shell."""
    templates: dict[str, str] = Field(default_factory=dict)
    """Each file to write, with its Jinja template, in which {{ rate }} is an input and {{ seed }} the run's seed."""
    namelists: dict[str, str] = Field(default_factory=dict)
    """Each Fortran namelist to write, with its original. Inputs replace the entries that have their names."""
    files: tuple[str, ...] = ()
    """Files and folders to copy into each run's folder."""
    links: tuple[str, ...] = ()
    """Files and folders too large to copy, which the program only reads."""
    results: tuple[str, ...] = Field(default=(), exclude=True)
    """Tables, JSON, NetCDF or record files that the program writes. Variables are found in them by name."""
    patterns: dict[str, Pattern] = Field(default_factory=dict, exclude=True)
    """Variables in a text report, each as { file = "report.txt", pattern = 'Peak = (\\S+)' }."""

    _root: Path = PrivateAttr()
    _texts: dict[str, str] = PrivateAttr()
    """Templates and namelists as they were when the study was opened."""
    _stamps: sources.Stamps = PrivateAttr()
    _fingerprint: str = PrivateAttr(default="")

    @field_validator("command", "files", "links", "results", mode="before")
    @classmethod
    def _is_a_list(cls, value: object) -> object:
        if isinstance(value, str):
            raise ValueError(f"should be a list, as {json.dumps(value.split(), ensure_ascii=False)}.")
        return value

    @model_validator(mode="after")
    def _located(self, info: ValidationInfo) -> Self:
        self._root = Path((info.context or {}).get("folder", ".")).absolute()
        written = [*self.templates, *self.namelists]
        for name in [*written, *self.results, *(pattern.file for pattern in self.patterns.values())]:
            if Path(name).is_absolute() or ".." in Path(name).parts or not Path(name).name:
                raise UserError(f'{name!r} is outside the run\'s folder. Give a path inside it, as "out.csv".')
        for name in (*self.files, *self.links):
            if self._root.resolve().is_relative_to((self._root / name).resolve()):
                raise UserError(f"{name!r} holds the study itself. List the files in it that the program needs.")
        for name in [*written, *map(sources.place, self.files), *self.results]:
            if any(Path(name).is_relative_to(sources.place(link)) for link in self.links):
                raise UserError(f"{name} is under a link, so all runs would share it. Move the link to `files`.")
        if shared := set(self.templates) & set(self.namelists):
            raise UserError(f"{shared.pop()} is among both templates and namelists. Keep one.")
        originals = [*self.templates.values(), *self.namelists.values()]
        self._texts = {name: sources.read_text(self._root / name) for name in originals}
        self._stamps = sources.stamps(self._root, self._watched)
        return self

    @property
    def _outside_program(self) -> str | None:
        """The program, if the command gives its path and the run's folder has no copy."""
        program = self.command[0]
        inside = [*self.templates, *map(sources.place, (*self.files, *self.links))]
        is_inside = any(Path(program).is_relative_to(name) for name in inside)
        return program if os.sep in program and not is_inside else None

    @property
    def _watched(self) -> list[str]:
        return [*self.files, *self.links, *filter(None, [self._outside_program])]

    def fingerprint(self) -> str:
        if not self._fingerprint:
            linked = sources.stamps(self._root, self.links)
            contents = {name: linked.get(name) or sources.digest(self._root / name) for name in self._stamps}
            text = json.dumps([self._texts, contents], sort_keys=True)
            self._fingerprint = hashlib.sha256(text.encode()).hexdigest()
        return self._fingerprint

    def reading(self) -> str:
        return json.dumps([self.results, {name: self.patterns[name].model_dump() for name in sorted(self.patterns)}])

    def ready(self) -> None:
        for name in (*self.files, *self.links):
            if not (self._root / name).exists():
                raise UserError(f"simulator: there is no {self._root / name}. Give its path from the study's folder.")
        program = self._outside_program
        if program and not shutil.which(self._root / program):
            cure = "Make it executable" if (self._root / program).is_file() else "Build it, or correct its path"
            raise UserError(f"simulator.command: {self._root / program} cannot be run. {cure}.")
        if os.sep not in self.command[0] and not shutil.which(self.command[0]):
            raise UserError(
                f"simulator.command: there is no program {self.command[0]!r} on the PATH. Give its path, "
                'as "./model", with each argument as an item of its own.'
            )
        if not (self.results or self.patterns):
            raise UserError('simulator: nothing says where the results are. Add results = ["out.csv"], or patterns.')

    def check(self, study: Declaration) -> None:
        used: set[str] = set()
        texts = [(name, self._texts[name]) for name in self.templates.values()]
        for where, text in [*texts, *(("simulator.command", argument) for argument in self.command)]:
            used |= (names := templates.names_in(text, where))
            for name in sorted(names - study.inputs.keys() - templates.OWN_NAMES):
                raise UserError(f"{where} asks for {name}, which is not an input. Add it to [inputs], or mend it.")
        for original in self.namelists.values():
            namelist = namelists.parse(self._texts[original], original)
            used |= {name for name in study.inputs if namelists.place_of(name, namelist)}
        for name, entry in study.inputs.items():
            if entry.value is None and not used & {name, "inputs"}:
                raise UserError(
                    f"inputs.{name}: it never reaches the program. Put {{{{ inputs[{name!r}] }}}} in a template or "
                    "an argument, or name it after an entry of a namelist."
                )
        for name in study.variables:
            if not self.results and name not in self.patterns:
                raise UserError(f"{study.key_of(name)}: nothing says where it is. Give it a pattern, or add results.")

    def prepare(self, point: Mapping[str, float], seed: int, folder: Path) -> list[str]:
        for name in self.files:
            sources.copy(self._root / name, folder / sources.place(name))
        sources.check_unchanged(self._stamps, sources.stamps(self._root, self._watched))
        for name in self.links:
            (link := folder / sources.place(name)).parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(self._root / name)
        for name, original in self.templates.items():
            sources.write_text(folder / name, templates.render(self._texts[original], point, seed))
            if Path(name) == Path(self.command[0]):
                (folder / name).chmod(0o755)
        for name, original in self.namelists.items():
            sources.write_text(folder / name, namelists.patched(self._texts[original], point))
        for name in [*self.results, *(pattern.file for pattern in self.patterns.values())]:
            # A result that came with a copied folder would pass for this run's.
            if name not in self.templates and (folder / name).resolve().is_relative_to(folder.resolve()):
                (folder / name).unlink(missing_ok=True)
        program, *arguments = (templates.render(argument, point, seed) for argument in self.command)
        return [str(self._root / program) if self._outside_program else program, *arguments]

    def read(self, folder: Path, names: Sequence[str]) -> dict[str, Any]:
        patterns = {name: self.patterns[name] for name in names if name in self.patterns}
        paths = {pattern.file: folder / pattern.file for pattern in patterns.values()}
        reports = {file: read_report(path) for file, path in paths.items() if path.is_file()}
        try:
            for file in [*paths, *self.results]:
                if not (folder / file).exists():
                    raise RunFailed(f"the program wrote no {file}")
            values = {name: pattern.value(name, reports[pattern.file]) for name, pattern in patterns.items()}
            return values | self._from_results(folder, [name for name in names if name not in patterns])
        except RunFailed as error:
            # The program's own logs are quoted for every kind of program, so not here.
            quotes = (complaint(file, text) for file, text in reports.items() if file != "stdout.txt")
            raise RunFailed(". ".join(filter(None, [str(error), *quotes]))) from None

    def _from_results(self, folder: Path, names: list[str]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        homes: dict[str, str] = {}
        for file in self.results if names else ():
            from ivcore import read_results

            for name, value in read_results(folder / file, names).items():
                if homes.setdefault(name, file) != file:
                    raise RunFailed(f"{name} is in both {homes[name]} and {file}. Keep one among the results")
                values[name] = value
        for name in names:
            if name not in values:
                raise RunFailed(f"{name} is missing from {' and '.join(self.results)}")
        return values

    @classmethod
    def example(cls) -> str:
        return _example("study.toml")

    @classmethod
    def example_files(cls) -> dict[str, str]:
        return {name: _example(name) for name in ("model.py", "params.txt.j2")}


def _example(name: str) -> str:
    return package_files("ivcore_command").joinpath("example", name).read_text(encoding="utf-8")
