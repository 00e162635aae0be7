"""The interface of a statistical model, and of one fit of it: a block.

Shapes: n runs, m new points, d arguments, q components. Backends work on one thread and should release
the GIL, because the core fits blocks and predicts chunks of points side by side.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, runtime_checkable

from numpy.typing import NDArray

from ivcore.plugin.base import Plugin
from ivcore.plugin.expression import Expression
from ivcore.schema.space import Array


@dataclass(frozen=True)
class Training:
    """What a block is fitted to. Everything is finite, and no column is constant."""

    x: Array
    """(n, d) arguments, each spanning about 0 to 1. Rows may repeat; new points may lie outside."""
    y: Array
    """(n, q) components, each with mean 0 and sd 1. They may be strongly correlated."""
    inputs: int | None = None
    """How many leading columns of `x` are inputs; by default all.

    The others are components of intermediates, which are correlated and may be nearly collinear. Where
    there are inputs, a regression surface should use them alone.
    """
    seed: int = 0
    noise: Array | None = None
    """(n,) relative variances of `y`'s noise, with mean 1, where it holds means of replicates. It may be ignored."""


@dataclass(frozen=True)
class StudentT:
    """At each point, a multivariate Student-t distribution of a new run's components."""

    mean: Array
    """(m, q)"""
    sd: Array
    """(m, q) standard deviations, not t scales, with any nugget included."""
    correlation: Array
    """(q, q) among the components at one point."""
    dof: float
    """Degrees of freedom, above 2; infinite for a normal distribution."""
    noise: Array | float = 0.0
    """(q,) or (m, q) the sd of a run about the mean response, such as a nugget's. `sd` includes it."""

    @property
    def covariance(self) -> Array:
        """(m, q, q)"""
        return self.sd[:, :, None] * self.correlation * self.sd[:, None, :]


class Block(ABC):
    """One fit of a backend. It never changes, and may be used from several threads at once."""

    @abstractmethod
    def predict(self, x: Array) -> StudentT:
        """The distribution at (m, d) points."""

    @abstractmethod
    def state(self) -> dict[str, NDArray[Any]]:
        """Numeric arrays, named by identifiers, from which `Backend.restore` rebuilds this block."""

    def mean(self, x: Array) -> Array:
        """(m, q) means. Override it if they cost less alone."""
        return self.predict(x).mean

    def describe(self) -> str:
        """A few words on the model that was fitted, for the user."""
        return ""

    def notes(self) -> list[str]:
        """What the user should know of this fit. Each goes in the emulator's notes, after the variable's name."""
        return []


@runtime_checkable
class LeavesOneOut(Protocol):
    """A block with a quick leave-one-out. For any other, the core refits in folds."""

    def leave_one_out(self) -> StudentT:
        """The prediction of each training run from the others, in their order."""


@runtime_checkable
class CovariesPoints(Protocol):
    """A block that knows how its errors at two points go together. Joint samples and suggested runs need it."""

    def between(self, x: Array, other: Array) -> Array:
        """(m, k) covariances of a component at `x` and at `other`, over the product of the two sds.

        It is the same for all components. The runs are different ones, so noise keeps it below 1 even at one point.
        """


@runtime_checkable
class BoundsSpread(Protocol):
    """A block with a quick upper bound on its uncertainty, which settles most points of a history match."""

    def widest(self, x: Array) -> StudentT | None:
        """As `predict`, but each point's sds may all be larger by one factor, and the means are not used.

        None if this fit has no bound that is quicker than `predict`.
        """


@runtime_checkable
class HasMeanFormula(Protocol):
    """A block whose means can be exported as source code."""

    def mean_formula(self, x: Expression) -> Expression | Array:
        """(q,) the means at one point, calculated from its (d,) arguments."""


@runtime_checkable
class HasSdFormula(Protocol):
    """A block whose sds can be exported too. Its correlation and its noise must be the same at every point."""

    def sd_formula(self, x: Expression) -> Expression | Array:
        """(q,) the sds of `predict` at one point. Steps that `mean_formula` also takes are done once."""


class Backend(Plugin):
    """A statistical model from arguments to components."""

    kind: ClassVar[str] = "backend"

    @property
    def seeks_transforms(self) -> bool:
        """Whether `transform = "auto"` is worth several trial fits. If not, it means none."""
        return True

    @abstractmethod
    def fit(self, training: Training) -> Block:
        """The same training data and seed give the same block."""

    @abstractmethod
    def restore(self, state: Mapping[str, NDArray[Any]]) -> Block:
        """The block that gave this `state`."""


@runtime_checkable
class Rehearses(Protocol):
    """A backend with a quick, rough fit by which to rank transforms. For any other, the core fits each in full."""

    def rehearse(self, candidates: Sequence[Training]) -> list[StudentT]:
        """For each candidate, the prediction of each run from the others.

        Candidates differ only in the transform behind `y`, and neighbours are alike. They hold a few hundred
        runs at most.
        """
