"""The `linear` backend."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ivcore import Backend, Block, Training
from ivcore_gp import trend as surface
from ivcore_gp.least_squares import LinearBlock
from ivcore_gp.saved import restoring

_RUNS_A_TERM = 3


class Linear(Backend):
    """A regression surface alone, with stepwise terms and Student-t predictions. Quick for any number of runs."""

    name: ClassVar[str] = "linear"

    trend: Literal["linear", "quadratic"] = "quadratic"
    """The highest order of the surface, whose terms are chosen stepwise by BIC."""
    terms: int = Field(100, ge=1)
    """The most terms, counting the constant."""

    def fit(self, training: Training) -> Block:
        x, y = training.x, training.y
        # With no process to carry them, intermediates can act only through the surface.
        terms = surface.select(x, y, min(self.terms, len(x) // _RUNS_A_TERM), second_order=self.trend == "quadratic")
        return LinearBlock(x, y, np.ones(len(x)) if training.noise is None else training.noise, terms)

    def restore(self, state: Mapping[str, NDArray[Any]]) -> Block:
        with restoring(self.name):
            return LinearBlock.restore(state)
