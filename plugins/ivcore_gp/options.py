"""What a user can set."""

from typing import Literal

from ivcore import Backend

KERNELS = ("squared-exponential", "matern", "rational", "radial", "rough")
"""In the order of their codes in `loops` and in saved blocks."""


class Options(Backend):
    kernel: Literal["auto", "squared-exponential", "matern", "rational", "radial", "rough"] = "auto"
    """The shape of the correlation; by default whichever the runs favour."""
    trend: Literal["auto", "constant", "linear", "quadratic"] = "auto"
    """The highest order of the regression surface, whose terms are chosen stepwise by BIC.

    By default it is linear where that predicts better than a constant.
    """
    lengths: Literal["each", "one"] = "each"
    """A correlation length for each argument, or one for the block."""
    warp: bool = True
    """Learn a monotone warp of each argument."""
    nugget: bool = True
    """Estimate noise. Without it the emulator passes through every run."""
    search: bool = True
    """Without it there is one plain fit with no warp or automatic transform, squared-exponential by default."""

    @property
    def seeks_transforms(self) -> bool:
        return self.search
