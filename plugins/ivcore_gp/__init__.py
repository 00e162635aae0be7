"""The `gp` backend: a regression surface plus a Gaussian process."""

from ivcore import Backend, hookimpl
from ivcore_gp.backend import GaussianProcess


@hookimpl
def ivcore_backends() -> list[type[Backend]]:
    return [GaussianProcess]
