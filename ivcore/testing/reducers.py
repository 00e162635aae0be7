"""The check of a reducer."""

import numpy as np

from ivcore.plugin.reducer import Reducer, Reduction
from ivcore.schema.space import Array
from ivcore.testing.promises import agree, check_plugin, require

_NEW = 500


def check_reducer(reducer: Reducer) -> None:
    """Reduce a scalar, a series and a wide field, and check shapes, kept elements and the variance left out."""
    check_plugin(reducer, Reducer)
    random = np.random.default_rng(0)
    for runs, count, keep, most in [(30, 1, [], 3), (60, 12, [7], 4), (40, 90, [3, 50, 89], 2), (40, 90, [5], 2)]:
        values = random.standard_normal((runs + _NEW, 3)) @ random.standard_normal((3, count))
        values += 0.2 * random.standard_normal(values.shape)
        values = (values - values[:runs].mean(axis=0)) / values[:runs].std(axis=0)
        given = values[:runs].copy()
        reduction = reducer.reduce(given, keep, most)
        require(agree(given, values[:runs], 0), "reduce must not alter the values")
        _check_arrays(reduction, count)
        require(set(keep) <= set(reduction.elements), "every element in keep must be a component")
        require(len(reduction.decode) <= max(most, len(keep)), "reduce must add no component beyond `most`")
        require(agree(reduction.encode, reducer.reduce(given, keep, most).encode), "reduce must give the same again")
        _check_errors(reduction, values[runs:], keep)


def _check_arrays(reduction: Reduction, count: int) -> None:
    require(isinstance(reduction, Reduction), "reduce must give an ivcore.Reduction")
    kept = len(reduction.decode)
    require(kept, "reduce must keep at least one component")
    shapes = {"offset": (count,), "encode": (count, kept), "decode": (kept, count), "left_out": (count,)}
    for name, shape in shapes.items():
        array = getattr(reduction, name)
        require(np.shape(array) == shape and np.isfinite(array).all(), f"{name} must be finite, of shape {shape}")
    require((reduction.left_out >= 0).all(), "left_out is a variance, and must not be negative")


def _check_errors(reduction: Reduction, unseen: Array, keep: list[int]) -> None:
    rebuilt = reduction.offset + (unseen - reduction.offset) @ reduction.encode @ reduction.decode
    require(agree(unseen[:, keep], rebuilt[:, keep]), "an element in keep must be rebuilt exactly")
    error, stated = np.mean((rebuilt - unseen) ** 2), reduction.left_out.mean()
    require(error < unseen.var(axis=0).mean(), "decode must rebuild new runs better than their mean does")
    require(
        error / 2 - 1e-9 <= stated <= 2 * error + 1e-9,
        f"left_out must be the variance of the error on new runs, which is {error:.2g} and not {stated:.2g}",
    )
