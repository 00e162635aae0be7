"""The interface of a simulator."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ivcore.plugin.base import Plugin
from ivcore.schema.specification import Declaration


class Simulator(Plugin):
    """Runs a model at a point, and gives its intermediates and outputs.

    Runs made under different options are never mixed unasked. Give `Field(exclude=True)` to an option that
    cannot alter a result, such as a time limit. Validators find the study's folder in `info.context["folder"]`,
    and the inputs and variables that its file names in `info.context["names"]`.
    """

    kind: ClassVar[str] = "simulator"
    trusted: ClassVar[bool] = False
    """It can neither crash nor hang, so it may run in ivcore's own process. Others are pickled and sent to workers."""
    thread_safe: ClassVar[bool] = True
    """Whether a trusted `run_batch` may be called from several threads at once. `run` never is."""

    time_limit: float | None = Field(default=None, gt=0, exclude=True)
    """Seconds after which a run is stopped and counted as failed."""

    def declare(self) -> Declaration:
        """The inputs and variables. Whatever is left undeclared, the study file names."""
        return Declaration()

    @abstractmethod
    def run(self, point: Mapping[str, float], seed: int) -> Mapping[str, Any]:
        """One run. `point` has every input by name, the fixed ones too.

        Gives each variable by name: a number, an array laid out as its `coords` say, or an
        `xarray.DataArray`. An exception, an infinity, or a NaN that other runs do not have fails this run alone.
        """

    def ready(self) -> None:
        """Raise `UserError` if no run could work here. It is asked before runs are made, and never for a fit."""

    def fingerprint(self) -> str:
        """Text that changes whenever results might although the options did not: a version, or a hash of files."""
        return ""

    @classmethod
    def example(cls) -> str:
        """The text of a commented `study.toml` for `ivcore init`. If empty, one is made from the declaration."""
        return ""

    @classmethod
    def example_files(cls) -> dict[str, str]:
        """The text of other files that the example needs, by name. `ivcore init` writes those that are missing."""
        return {}


@runtime_checkable
class RunsBatches(Protocol):
    """A simulator that is quicker on many points at once."""

    def run_batch(self, points: Mapping[str, NDArray[Any]], seeds: NDArray[np.int64]) -> Mapping[str, Any]:
        """As `run`, with one more leading axis, over the runs, on everything.

        A run's result must not depend on the others. A batch that raises is halved until the run at fault is found.
        """
