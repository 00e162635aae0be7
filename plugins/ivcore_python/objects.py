"""A function given as an object, as from a notebook: closures and lambdas included."""

import copyreg
import dis
import hashlib
import sys
import sysconfig
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, Self

import numpy as np

from ivcore import UserError
from ivcore_python.sources import read_modules

_PROTOCOL = 4
_CLASS_CLUTTER = {"__dict__", "__doc__", "__weakref__", "__firstlineno__", "__slotnames__", "_abc_impl"}


@dataclass(frozen=True)
class GivenFunction:
    """A copy of the function and the values that it uses. It goes to workers, and never to disk."""

    pickled: bytes
    digest: str

    @classmethod
    def of(cls, function: object) -> Self:
        import cloudpickle

        if not callable(function):
            raise UserError(f"should be a function, not {type(function).__name__}.")
        try:
            pickled = cloudpickle.dumps(function)
        except Exception as error:
            raise UserError(
                f"it cannot be copied to workers ({error}). Open files and connections inside the function."
            ) from None
        return cls(pickled, _Digest().of(function))

    def prepare(self) -> None:
        """It needs nothing on the import path."""

    def load(self) -> Callable[..., Any]:
        import cloudpickle

        return cloudpickle.loads(self.pickled)  # type: ignore[no-any-return]


class _Digest:
    """Hashes code and the values that it reaches, alike in every process. A pickle holds line numbers and ids."""

    def __init__(self) -> None:
        # Each value is kept, so that its id cannot be reused.
        self.known: dict[int, tuple[object, str]] = {}

    def of(self, value: object) -> str:
        if value is None or isinstance(value, int | float | complex | str):
            return repr(value)
        if id(value) not in self.known:
            self.known[id(value)] = value, "cycle"
            content = value if isinstance(value, bytes) else repr([*map(self.of, self._parts(value))]).encode()
            self.known[id(value)] = value, hashlib.sha256(content).hexdigest()
        return self.known[id(value)][1]

    def _parts(self, value: Any) -> list[Any]:
        if type(value) in (list, tuple):
            return [type(value).__name__, *value]
        if type(value) is dict:
            return ["dict", *value.items()]
        if isinstance(value, set | frozenset):
            return ["set", *sorted(map(self.of, value))]
        if type(value) is np.ndarray:
            return [str(value.dtype), value.shape, value.tolist() if value.dtype.hasobject else value.tobytes()]
        if isinstance(value, ModuleType):
            return [value.__name__, *_local_sources(value)]
        if isinstance(value, CodeType):
            steps = [(step.opname, step.argval) for step in dis.get_instructions(value)]
            return [value.co_varnames, value.co_argcount, value.co_kwonlyargcount, steps]
        if isinstance(value, FunctionType | type):
            return _definition(value)
        if (wrapped := getattr(value, "__wrapped__", None)) is not None:
            # Compiled and cached functions carry ids and caches of their own.
            return [wrapped]
        if isinstance(value, property):
            return [value.fget]
        try:
            reducer = copyreg.dispatch_table.get(type(value))
            reduced = reducer(value) if reducer else value.__reduce_ex__(_PROTOCOL)
        except TypeError:
            return [type(value)]
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _definition(value: FunctionType | type) -> list[Any]:
    module = sys.modules.get(value.__module__)
    is_importable = value.__module__ != "__main__" and getattr(module, value.__qualname__, None) is value
    if is_importable and not hasattr(value, "__wrapped__"):
        return [value.__qualname__, module]
    if isinstance(value, type):
        if module and value.__module__.partition(".")[0] in sys.stdlib_module_names:
            return [value.__qualname__]
        return [value.__bases__, {key: item for key, item in vars(value).items() if key not in _CLASS_CLUTTER}]
    used = {name: value.__globals__[name] for name in _global_names(value.__code__) if name in value.__globals__}
    cells = [cell.cell_contents for cell in value.__closure__ or ()]
    return [value.__code__, value.__defaults__, value.__kwdefaults__, cells, used]


def _global_names(code: CodeType) -> Iterator[str]:
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield step.argval
        elif isinstance(step.argval, CodeType):
            yield from _global_names(step.argval)


def _local_sources(module: ModuleType) -> list[str]:
    """The digests of a module of the user's own. An installed library counts by its name alone."""
    path = Path(getattr(module, "__file__", None) or "")
    if not path.is_file() or "site-packages" in path.parts or path.is_relative_to(sysconfig.get_path("stdlib")):
        return []
    root = path.parents[module.__name__.count(".") + (path.stem == "__init__")]
    return sorted(source.digest for source in read_modules(root, module.__name__).values())
