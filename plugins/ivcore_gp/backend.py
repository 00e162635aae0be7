"""The options of the `gp` backend. Its numerical modules load on first use, because numba is slow to import."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from ivcore import Backend, Block, Training


class GaussianProcess(Backend):
    """A regression surface plus a Gaussian process, with Student-t predictions."""

    name: ClassVar[str] = "gp"

    kernel: Literal["auto", "matern", "squared-exponential"] = "auto"
    """Matérn 5/2, squared exponential, or whichever the runs favour."""
    trend: Literal["constant", "linear", "quadratic"] = "linear"
    """The highest order of the regression surface, whose terms are chosen stepwise by BIC."""
    lengths: Literal["each", "one"] = "each"
    """A correlation length for each argument, or one for the block."""
    warp: bool = True
    """Learn a monotone warp of each argument."""
    nugget: bool = True
    """Estimate noise. Without it the emulator passes through every run."""
    search: bool = True
    """Try several starts. Without it there is one fit with no warp, squared-exponential unless `kernel` is set."""

    def fit(self, training: Training) -> Block:
        from ivcore_gp.fitting import fit

        return fit(self, training)

    def restore(self, state: Mapping[str, NDArray[Any]]) -> Block:
        from ivcore_gp.block import ProcessBlock

        return ProcessBlock.restore(state)

    def score(self, candidates: Sequence[Training]) -> NDArray[np.float64]:
        from ivcore_gp.fitting import score

        return np.array([score(self, candidate) for candidate in candidates])
