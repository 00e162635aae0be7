"""The backends `gp`, a regression surface plus a Gaussian process, and `linear`, the surface alone."""

from ivcore import Backend, hookimpl
from ivcore_gp.backend import GaussianProcess
from ivcore_gp.linear import Linear


@hookimpl
def ivcore_backends() -> list[type[Backend]]:
    return [GaussianProcess, Linear]
