"""What a user can set."""

from typing import Literal

from ivcore import Backend

KERNELS = ("squared-exponential", "matern", "rational")
"""In the order of their codes in `loops` and in saved blocks."""


class Options(Backend):
    kernel: Literal["auto", "squared-exponential", "matern", "rational"] = "auto"
    """For smooth, rough (Matérn 5/2) or nearly additive responses; by default whichever the runs favour."""
    trend: Literal["constant", "linear", "quadratic"] = "linear"
    """The highest order of the regression surface, whose terms are chosen stepwise by BIC."""
    lengths: Literal["each", "one"] = "each"
    """A correlation length for each argument, or one for the block."""
    warp: bool = True
    """Learn a monotone warp of each argument."""
    nugget: bool = True
    """Estimate noise. Without it the emulator passes through every run."""
    search: bool = True
    """Without it there is one plain fit with no warp, squared-exponential unless `kernel` is set."""
