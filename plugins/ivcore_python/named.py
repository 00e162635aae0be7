"""A function that `study.toml` names: in a file, or in an installed package."""

import importlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import find_spec, spec_from_file_location
from pathlib import Path
from types import CodeType
from typing import Any, Self

from ivcore import UserError
from ivcore_python.sources import Source, locate, read_modules


@dataclass(frozen=True)
class NamedFunction:
    """Local modules run as they were when the study was opened, so an edit in mid-study mixes no runs."""

    module: str
    attribute: str
    sources: dict[str, Source]
    root: Path | None
    """The folder that local modules are imported from; none for an installed package."""

    @classmethod
    def find(cls, reference: str, folder: Path) -> Self:
        module, _, attribute = reference.rpartition(":")
        if not (module and all(part.isidentifier() for part in attribute.split("."))):
            raise UserError(f'write it as "model.py:simulate" or "package.module:simulate", not {reference!r}.')
        if module.endswith(".py"):
            path = (folder / module).resolve()
            if not path.is_file():
                raise UserError(f"there is no file {path}. Give its path from the study's folder.")
            if "." in path.stem or path.stem in sys.stdlib_module_names:
                why = "of the extra dot" if "." in path.stem else "it has a module of that name itself"
                raise UserError(f"Python cannot import {path.name}, because {why}. Rename the file.")
            return cls(path.stem, attribute, read_modules(path.parent, path.stem), path.parent)
        if locate(folder, module):
            return cls(module, attribute, read_modules(folder, module), folder)
        package = module.partition(".")[0]
        if not package.isidentifier() or package == "__main__" or (spec := find_spec(package)) is None:
            raise UserError(f"there is no module {module!r}. Install it, or name a file that ends in .py.")
        site = Path(next(iter(spec.submodule_search_locations or []), spec.origin or "")).parent
        return cls(module, attribute, read_modules(site, module, within=package), None)

    @property
    def digest(self) -> str:
        return " ".join(self.sources[name].digest for name in sorted(self.sources))

    def prepare(self) -> None:
        """Let import statements find this study's modules, and no other study's."""
        _FINDER.switch_to(self)

    def load(self) -> Callable[..., Any]:
        function: Any = reduce(getattr, self.attribute.split("."), importlib.import_module(self.module))
        return function  # type: ignore[no-any-return]


class _Loader(SourceFileLoader):
    """Compiles given text. Cached bytecode would miss an edit made within a second of the last."""

    content: bytes

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.content, self.path, "exec", dont_inherit=True)


class _Finder(MetaPathFinder):
    """Serves the local modules of one function at a time."""

    def __init__(self) -> None:
        self.function: NamedFunction | None = None
        self.hidden: dict[str, Any] = {}

    def switch_to(self, function: NamedFunction | None) -> None:
        if function is not self.function and function != self.function:
            self._leave()
            if function and function.root:
                packages = {name.partition(".")[0] for name in function.sources}
                self.hidden = _take_modules(packages - sys.stdlib_module_names)
                sys.meta_path.insert(0, self)
                sys.path.insert(0, str(function.root))
        self.function = function

    def _leave(self) -> None:
        if self.function and self.function.root:
            _take_modules({name.partition(".")[0] for name in self.function.sources} - sys.stdlib_module_names)
            sys.modules.update(self.hidden)
            sys.meta_path.remove(self)
            if str(self.function.root) in sys.path:
                sys.path.remove(str(self.function.root))

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        source = self.function.sources.get(fullname) if self.function else None
        if source is None or source.path.suffix != ".py":
            return None
        loader = _Loader(fullname, str(source.path))
        loader.content = source.content
        return spec_from_file_location(fullname, source.path, loader=loader)


def _take_modules(packages: set[str]) -> dict[str, Any]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in packages}


_FINDER = _Finder()
