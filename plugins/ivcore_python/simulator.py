"""The simulator: its options, and the call."""

import hashlib
import inspect
from collections.abc import Callable, Mapping
from contextlib import chdir
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, ModelWrapValidatorHandler, PrivateAttr, ValidationInfo, model_validator

from ivcore import Simulator, UserError
from ivcore_python.named import NamedFunction
from ivcore_python.objects import GivenFunction
from ivcore_python.sources import read


class _Call:
    """Calls the function in a given folder. It is loaded on first use, once in each process."""

    def __init__(self, origin: NamedFunction | GivenFunction, folder: Path) -> None:
        self.origin, self.folder = origin, folder

    def __reduce__(self) -> tuple[Any, ...]:
        return _Call, (self.origin, self.folder)

    @cached_property
    def loaded(self) -> tuple[Callable[..., Any], bool]:
        """The function, and whether it asks for a seed."""
        function = self.origin.load()
        return function, "seed" in inspect.signature(function).parameters

    def __call__(self, inputs: Mapping[str, Any], seed: object) -> Any:
        self.origin.prepare()
        # A worker on another machine may not have the folder.
        with chdir(self.folder if self.folder.is_dir() else "."):
            function, wants_seed = self.loaded
            return function(**({"seed": seed, **inputs} if wants_seed else inputs))


class PythonFunction(Simulator):
    """A Python function that takes the inputs as keywords and returns the variables by name."""

    name: ClassVar[str] = "python"

    function: str
    """As "model.py:simulate" or "package.module:simulate". It also gets `seed`, if it has such an argument."""
    vectorised: bool = Field(default=False, exclude=True)
    """The function takes an array for each input, and gives each variable with a first axis over the runs."""
    files: tuple[str, ...] = Field(default=(), exclude=True)
    """Data files that the function reads. Runs made before and after a change to one are not mixed unasked."""
    digest: str = Field(default="", exclude=True)
    """Written by `Study.from_function`, to stand for a function that is in no file."""

    _call: _Call | None = PrivateAttr(default=None)
    _fingerprint: str = PrivateAttr(default="")

    @model_validator(mode="wrap")
    @classmethod
    def _located(cls, data: Any, handler: ModelWrapValidatorHandler[Self], info: ValidationInfo) -> "PythonFunction":
        self = handler(data)
        if self.vectorised and not isinstance(self, VectorisedFunction):
            return VectorisedFunction.model_validate(data, context=info.context)
        context = info.context or {}
        folder = Path(context.get("folder", ".")).absolute()
        origin: NamedFunction | GivenFunction
        try:
            if "function" in context:
                # Its relative paths mean what they do in the notebook.
                origin, folder = GivenFunction.of(context["function"]), Path.cwd()
            elif self.digest:
                self._fingerprint = self.digest
                return self
            else:
                origin = NamedFunction.find(self.function, folder)
        except UserError as error:
            raise UserError(f"function: {error}") from None
        digest = hashlib.sha256(origin.digest.encode())
        for name in self.files:
            digest.update(hashlib.sha256(read(folder / name)).digest())
        self._call, self._fingerprint = _Call(origin, folder), digest.hexdigest()
        return self

    def ready(self) -> None:
        if self._call is None:
            raise UserError(
                f"{self.function} was given to Study.from_function and is in no file. Make the runs there, or save "
                f'it as model.py, write function = "model.py:{self.function}" and remove digest.'
            )

    def run(self, point: Mapping[str, float], seed: int) -> Any:
        return self._evaluate(point, seed)

    def _evaluate(self, inputs: Mapping[str, Any], seed: object) -> Any:
        # pydantic's own way to a private attribute takes longer than a cheap run.
        if (call := (self.__pydantic_private__ or {})["_call"]) is None:
            self.ready()
        return call(inputs, seed)

    def fingerprint(self) -> str:
        return self._fingerprint

    @classmethod
    def example(cls) -> str:
        return files("ivcore_python").joinpath("example/study.toml").read_text(encoding="utf-8")

    @classmethod
    def example_files(cls) -> dict[str, str]:
        return {"model.py": files("ivcore_python").joinpath("example/model.py").read_text(encoding="utf-8")}


class VectorisedFunction(PythonFunction):
    """What `vectorised = true` makes: the core gives batches to any class with `run_batch`."""

    def run(self, point: Mapping[str, float], seed: int) -> Any:
        batch = self.run_batch({name: np.array([value]) for name, value in point.items()}, np.array([seed]))
        return {name: values[0] for name, values in batch.items()}

    def run_batch(self, points: Mapping[str, NDArray[Any]], seeds: NDArray[np.int64]) -> Any:
        return self._evaluate(points, seeds)
