"""What the checks share."""

import numpy as np
from numpy.typing import ArrayLike

from ivcore.plugin.base import Plugin


def require(is_kept: object, promise: str) -> None:
    """Unlike `assert`, this survives `python -O`."""
    if not is_kept:
        raise AssertionError(promise)


def agree(first: ArrayLike, second: ArrayLike, tolerance: float = 1e-6) -> bool:
    """Whether arrays have one shape, and differ by no more than this share of their largest value."""
    one, other = np.asarray(first), np.asarray(second)
    return one.shape == other.shape and bool(np.all(abs(one - other) <= tolerance * abs(one).max(initial=0)))


def check_plugin(plugin: object, interface: type[Plugin]) -> None:
    require(isinstance(plugin, interface), f"give an instance of a subclass of ivcore.{interface.__name__}")
    assert isinstance(plugin, Plugin)
    name = getattr(type(plugin), "name", None)
    require(name and isinstance(name, str), 'the class needs a name: `name: ClassVar[str] = "..."`')
    plugin.model_dump(mode="json")
