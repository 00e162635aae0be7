"""Variables: the intermediates and outputs that a run gives, and how each is prepared for emulation."""

from typing import Literal

from pydantic import Field

from ivcore.schema.base import Choice, Model
from ivcore.schema.discrepancy import Discrepancy

Label = int | float | str
TransformName = Literal["none", "log", "boxcox", "logit", "asinh"]


class Steps(Model):
    """Evenly spaced labels, as many as the simulator returns values."""

    start: int | float = 0
    step: int | float = Field(default=1, gt=0)


class Aggregate(Model):
    """Collapse one dimension before anything else is done to the variable."""

    over: str
    """The dimension to collapse."""
    how: Literal["mean", "sum"] = "mean"
    weights: tuple[float, ...] | None = None
    """One weight for each label, such as layer thicknesses. Equal by default."""


class Variable(Model):
    """A scalar, series or field that each run gives."""

    coords: dict[str, tuple[Label, ...] | Steps] = Field(default_factory=dict)
    """The dimensions of a plain array, in order, each with its labels. By default labels count from 0."""
    aggregate: Aggregate | None = None
    transform: TransformName | Literal["auto"] = "auto"
    """The scale on which the variable is emulated; `auto` chooses it from the runs."""
    reduce: Choice = Choice(plugin="principal-variables")
    """The reducer that chooses the components, with its options."""
    keep: tuple[Label, ...] = ()
    """Elements that are components whatever the reducer chooses: `365`, or `"day=365,depth=6"`."""
    backend: Choice | None = None
    """A backend for this variable in place of the study's."""
    discrepancy: Discrepancy | None = None
    """How far the real system may lie from the simulator. No fit depends on it."""
    unit: str = ""
    description: str = ""


class Intermediate(Variable):
    """What an internal process does during a run: a flux or a rate."""

    source: str = ""
    """The pool that a flux leaves."""
    sink: str = ""
    """The pool that a flux enters."""
    driven_by: tuple[str, ...] = ()
    """The inputs that are meant to act on this process."""


class Output(Variable):
    """What the user finally cares about."""
