"""The one resolved description of a problem, which runs, fits and analyses all work from."""

from collections import Counter
from collections.abc import Mapping
from typing import Self, TypeVar

from pydantic import Field, model_validator

from ivcore.schema.base import Choice, Model
from ivcore.schema.discrepancy import Discrepancy
from ivcore.schema.errors import UserError, suggestion
from ivcore.schema.inputs import Input
from ivcore.schema.study_file import StudyFile
from ivcore.schema.variables import Intermediate, Output, Variable

Entry = TypeVar("Entry", bound=Model)


class Declaration(Model):
    """What a simulator says of itself. If it declares no inputs, or no variables, the study file names them."""

    inputs: dict[str, Input] = Field(default_factory=dict)
    intermediates: dict[str, Intermediate] = Field(default_factory=dict)
    outputs: dict[str, Output] = Field(default_factory=dict)

    @property
    def variables(self) -> dict[str, Variable]:
        """The intermediates, then the outputs."""
        return {**self.intermediates, **self.outputs}

    @property
    def discrepancies(self) -> dict[str, Discrepancy]:
        """Of the variables that declare one."""
        return {name: variable.discrepancy for name, variable in self.variables.items() if variable.discrepancy}

    def key_of(self, variable: str) -> str:
        """Where the variable stands in `study.toml`."""
        return f"{'outputs' if variable in self.outputs else 'intermediates'}.{variable}"


class Specification(Declaration):
    """A simulator's declaration merged with a study's overrides, complete and checked."""

    seed: int = Field(default=0, ge=0)
    backend: Choice = Choice(plugin="gp")
    stage_2: str = ""
    stage_2_digest: str = ""
    """Of that function's code, so that editing it makes a fit stale."""
    exclude: tuple[int, ...] = ()

    @property
    def varied(self) -> dict[str, Input]:
        """The inputs that are not fixed."""
        return {name: entry for name, entry in self.inputs.items() if entry.value is None}

    @property
    def fixed(self) -> dict[str, float]:
        """The value of each input that does not vary."""
        return {name: entry.value for name, entry in self.inputs.items() if entry.value is not None}

    @model_validator(mode="after")
    def _complete(self) -> Self:
        for name, count in Counter([*self.inputs, *self.intermediates, *self.outputs]).items():
            if count > 1:
                raise ValueError(f"{name!r} is named twice among inputs, intermediates and outputs. Keep one.")
        for name, entry in self.varied.items():
            if entry.range is None:
                raise ValueError(f"inputs.{name}: give it range = [low, high], or fix it with a value.")
        if not self.varied:
            raise ValueError("inputs: none varies. Give at least one a range.")
        if not self.outputs:
            raise ValueError("outputs: there are none. Name at least one.")
        for name, intermediate in self.intermediates.items():
            for driver in set(intermediate.driven_by) - set(self.inputs):
                cure = suggestion(driver, self.inputs)
                raise ValueError(f"intermediates.{name}.driven_by: no input {driver!r}. {cure}")
        return self


def specify(file: StudyFile, declared: Declaration) -> Specification:
    """Lay the keys that the file sets over those that the simulator declares."""
    inputs = _merge(Input, "inputs", file.inputs, declared.inputs)
    intermediates = _merge(Intermediate, "intermediates", file.intermediates, declared.variables)
    outputs = _merge(Output, "outputs", file.outputs, declared.variables)
    # The file may move a declared variable to the other role.
    return Specification.parse(
        {
            "inputs": declared.inputs | inputs,
            "intermediates": {k: v for k, v in declared.intermediates.items() if k not in outputs} | intermediates,
            "outputs": {k: v for k, v in declared.outputs.items() if k not in intermediates} | outputs,
            "seed": file.seed,
            "backend": file.backend,
            "stage_2": file.stage_2,
            "exclude": file.exclude,
        }
    )


def _merge(
    kind: type[Entry], section: str, written: Mapping[str, Entry], declared: Mapping[str, Model]
) -> dict[str, Entry]:
    merged = {}
    for name, entry in written.items():
        if declared and name not in declared:
            raise UserError(f"{section}.{name}: the simulator has no such name. {suggestion(name, declared)}")
        keys = {key: value for key, value in declared.get(name, ()) if key in kind.model_fields}
        if "range" in entry.model_fields_set:
            keys.pop("value", None)
        keys |= {key: getattr(entry, key) for key in entry.model_fields_set}
        merged[name] = kind.parse(keys, f"{section}.{name}")
    return merged
