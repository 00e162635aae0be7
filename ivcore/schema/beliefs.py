"""What the user believes of the real system. Beliefs never affect runs or fits, only history matching."""

import math
from typing import Self

from pydantic import Field, model_validator

from ivcore.schema.base import Model
from ivcore.schema.discrepancy import Discrepancy


class Constraint(Model):
    """An interval that an element must lie in, in its own units."""

    element: str = Field(min_length=1)
    """As `pz[365]`. The name of a series or field constrains each of its elements."""
    min: float | None = None
    max: float | None = None
    level: float = Field(default=0.95, ge=0.5, lt=1)
    """A point is ruled out when the emulator's credible interval at this level lies wholly outside."""

    @model_validator(mode="after")
    def _is_an_interval(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError(f"the constraint on {self.element} has no bound. Give min, max or both.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"the constraint on {self.element} has min above max. Swap them.")
        return self


class Observation(Model):
    """A measurement of one element, in its own units. The sds that are given add in quadrature."""

    element: str = Field(min_length=1)
    value: float
    sd: float | None = Field(default=None, ge=0)
    """Of the measurement's error."""
    relative_sd: float | None = Field(default=None, ge=0)
    """The same as a share of the value: 0.1 is 10%."""
    discrepancy_sd: float = Field(default=0.0, ge=0)
    """How far the simulator, at its best inputs, may lie from the real system. It replaces those of variables."""
    relative_discrepancy_sd: float = Field(default=0.0, ge=0)
    """The same as a share of the value."""

    @model_validator(mode="after")
    def _has_an_error(self) -> Self:
        if self.sd is None and self.relative_sd is None:
            raise ValueError(f"the observation of {self.element} has no error. Give sd or relative_sd.")
        if self.sd is None and not self.value:
            raise ValueError(f"the observation of {self.element} is 0, so a relative error is none. Give sd.")
        return self

    @property
    def measurement_sd(self) -> float:
        return math.hypot(self.sd or 0, (self.relative_sd or 0) * self.value)

    @property
    def has_discrepancy(self) -> bool:
        return bool(self.discrepancy_sd or self.relative_discrepancy_sd)

    @property
    def total_sd(self) -> float:
        """Of measurement and discrepancy together."""
        return math.hypot(self.measurement_sd, self.discrepancy_sd, self.relative_discrepancy_sd * self.value)


class Correlated(Model):
    """How the errors of one variable's observations go together. Give one of the two keys."""

    correlation: float | None = Field(default=None, ge=0, lt=1)
    """The same between any two."""
    length: float | None = Field(default=None, gt=0)
    """For a series: the correlation is exp(-gap / length), with the gap between coordinate labels."""

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if (self.correlation is None) == (self.length is None):
            raise ValueError("give either correlation or length.")
        return self


class MatchSettings(Model):
    """How observations rule points out."""

    cutoff: float = Field(default=3.0, gt=0, le=30)
    """The largest implausibility that a point may have."""
    nth: int = Field(default=1, ge=1)
    """Which largest implausibility counts: 2 forgives a point its worst observation. No constraint is forgiven."""
    table: str = ""
    """A file of further observations, a row each, with the keys of an observation as its columns."""
    correlated: dict[str, Correlated] = Field(default_factory=dict)
    """The variables whose observations are judged together, as one, because their errors are correlated."""


class Beliefs(Model):
    """Everything that a wave matches to. The rows of `match.table` are already among the observations."""

    constraints: tuple[Constraint, ...] = ()
    observations: tuple[Observation, ...] = ()
    match: MatchSettings = MatchSettings()
    discrepancies: dict[str, Discrepancy] = Field(default_factory=dict)
    """By variable, over any that the emulator's specification declares."""

    def __bool__(self) -> bool:
        return bool(self.constraints or self.observations)
