"""What runs were made with, so that runs of different simulators or inputs are never mixed unasked."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field

from ivcore.plugin.program import Program
from ivcore.plugin.simulator import Simulator
from ivcore.schema.base import Model
from ivcore.schema.specification import Specification


class Provenance(Model):
    simulator: str = ""
    """Empty for a study of imported runs."""
    options: dict[str, str] = Field(default_factory=dict)
    """Each as JSON."""
    fingerprint: str = ""
    reading: str = ""
    """For a program, a hash of what is read from its folders, and how."""
    fixed: dict[str, float] = Field(default_factory=dict)
    varied: dict[str, str] = Field(default_factory=dict)
    """Each varied input's range, in words."""

    @classmethod
    def of(cls, simulator: Simulator | None, specification: Specification) -> Self:
        options = simulator.model_dump(mode="json") if simulator else {}
        return cls(
            simulator=simulator.name if simulator else "",
            options={name: json.dumps(value, sort_keys=True) for name, value in options.items()},
            fingerprint=simulator.fingerprint() if simulator else "",
            reading=_reading(simulator, specification) if isinstance(simulator, Program) else "",
            fixed=specification.fixed,
            varied={
                name: f"{list(entry.range or ())}{', log' * (entry.scale == 'log')}{', integer' * entry.integer}"
                for name, entry in specification.varied.items()
            },
        )

    @property
    def recipe(self) -> str:
        """All that decides what a run does, as text."""
        return json.dumps(self.model_dump(exclude={"reading"}), sort_keys=True)

    @property
    def inputs(self) -> dict[str, str]:
        return {name: f"fixed at {value}" for name, value in self.fixed.items()} | self.varied

    def conflicts(self, earlier: Self) -> list[str]:
        """Changes after which the earlier runs may no longer show what the simulator does."""
        if self.simulator != earlier.simulator:
            return [f"the simulator was {earlier.simulator or 'absent'} and is now {self.simulator or 'absent'}"]
        changes = _changes("simulator", earlier.options, self.options)
        if self.fingerprint != earlier.fingerprint:
            changes["fingerprint"] = "the simulator's code or files have changed"
        inputs = _changes("inputs", earlier.inputs, self.inputs)
        return [*changes.values(), *(text for name, text in inputs.items() if not self._has_moved(name, earlier))]

    def moved_ranges(self, earlier: Self) -> list[str]:
        """Changes that leave the earlier runs true, although they were spread over another box."""
        inputs = _changes("inputs", earlier.inputs, self.inputs)
        return [text for name, text in inputs.items() if self._has_moved(name, earlier)]

    def _has_moved(self, name: str, earlier: Self) -> bool:
        return name in self.varied and name in earlier.inputs


def _reading(program: Program, specification: Specification) -> str:
    layouts = {name: variable.model_dump(include={"coords"}) for name, variable in specification.variables.items()}
    return hashlib.sha256(json.dumps([program.reading(), sorted(layouts.items())]).encode()).hexdigest()


def _changes(section: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, str]:
    texts = {name: [side.get(name, "null") for side in (old, new)] for name in {**old, **new}}
    return {
        name: "{}.{} was {} and is now {}".format(section, name, *("absent" if t == "null" else t for t in pair))
        for name, pair in texts.items()
        if pair[0] != pair[1]
    }
