"""The `gp` backend. Its numerical modules load on first use, because numba is slow to import."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from numpy.typing import NDArray

from ivcore import Block, StudentT, Training
from ivcore_gp.options import Options
from ivcore_gp.saved import restoring


class GaussianProcess(Options):
    """A regression surface plus a Gaussian process, with Student-t predictions."""

    name: ClassVar[str] = "gp"

    def fit(self, training: Training) -> Block:
        from ivcore_gp.vecchia import fit

        return fit(self, training)

    def restore(self, state: Mapping[str, NDArray[Any]]) -> Block:
        from ivcore_gp.block import ProcessBlock

        with restoring(self.name):
            if not any(name.startswith("vecchia_") for name in state):
                return ProcessBlock.restore(state)
            from ivcore_gp.vecchia import VecchiaBlock

            return VecchiaBlock.restore(state)

    def rehearse(self, candidates: Sequence[Training]) -> list[StudentT]:
        from ivcore_gp.fitting import rehearse

        return rehearse(self, candidates)
