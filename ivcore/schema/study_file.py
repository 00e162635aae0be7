"""`study.toml`, as the user wrote it."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from ivcore.schema.base import Choice, Model
from ivcore.schema.beliefs import Beliefs, Constraint, MatchSettings, Observation
from ivcore.schema.distributions import DistributionSettings
from ivcore.schema.errors import UserError
from ivcore.schema.inputs import Input
from ivcore.schema.variables import Intermediate, Output


class DesignSettings(Model):
    """How the input points of new runs are chosen."""

    method: Literal["latin-hypercube", "sobol"] = "latin-hypercube"
    replicates: int = Field(default=1, ge=1, le=1000)
    """How many times each point is run, with different seeds. For a stochastic simulator."""


class StudyFile(Model):
    """A study: its simulator, and what it adds to or overrides in the simulator's declaration."""

    title: str = ""
    seed: int = Field(default=0, ge=0)
    """Designs, the seeds of runs and every fit follow from it."""
    stage_2: str = ""
    """A known function from the intermediates to the outputs, as "model.py:outputs", in place of a fitted one."""
    exclude: tuple[int, ...] = ()
    """The ids of faulty runs, which fits leave out."""
    simulator: Choice | None = None
    """The simulator plugin, with its options. A study of imported runs has none."""
    inputs: dict[str, Input] = Field(default_factory=dict)
    intermediates: dict[str, Intermediate] = Field(default_factory=dict)
    outputs: dict[str, Output] = Field(default_factory=dict)
    design: DesignSettings = DesignSettings()
    backend: Choice = Choice(plugin="gp")
    """The statistical model of every block, with its options."""
    constraints: tuple[Constraint, ...] = ()
    observations: tuple[Observation, ...] = ()
    match: MatchSettings = MatchSettings()
    distribution: DistributionSettings = DistributionSettings()
    events: dict[str, str] = Field(default_factory=dict)
    """Named events, as flood = "peak > 3", whose probabilities the report gives."""

    def beliefs(self, from_table: tuple[Observation, ...] = ()) -> Beliefs:
        """With the observations that the caller has read from `match.table`."""
        return Beliefs(constraints=self.constraints, observations=self.observations + from_table, match=self.match)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Errors name the key; the caller adds the file, since later steps can fault it too."""
        try:
            text = path.read_text(encoding="utf-8-sig")
            return cls.parse(tomllib.loads(text))
        except UnicodeDecodeError:
            raise UserError("the file is not UTF-8 text. Save it as UTF-8.") from None
        except tomllib.TOMLDecodeError as error:
            raise UserError(f"not valid TOML: {error}. {_cure(text, error)}") from None


def _cure(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Two common causes are hard to see: a character from a word processor, and a Windows path."""
    place = re.search(r"at line (\d+), column (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1] if place else ""
    if place and not (character := line[int(place[2]) - 1 :][:1]).isascii():
        name = unicodedata.name(character, "an invisible character").lower()
        return f"That is {character!r} ({name}). Type it again with plain characters, or put it inside quotes."
    if re.search(r'"[^"]*\\', line):
        return "Put text that has a backslash in 'single quotes', or write a path with /."
    return "Mend that line."
