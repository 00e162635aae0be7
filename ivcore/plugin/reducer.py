"""The interface of a reducer, which chooses the few numbers that stand for a variable."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from ivcore.plugin.base import Plugin
from ivcore.schema.space import Array

_CHUNK = 4096


@dataclass(frozen=True)
class Reduction:
    """A linear map between e elements and q components, as plain arrays.

    components = (values - offset) @ encode, and values = offset + components @ decode + an error.
    """

    offset: Array
    """(e,)"""
    encode: Array
    """(e, q). A column with one non-zero entry makes that element a component."""
    decode: Array
    """(q, e)"""
    left_out: Array
    """(e,) variance of the error on a run that the reducer has not seen."""

    @classmethod
    def by_regression(cls, values: Array, encode: Array) -> Self:
        """Decode by least squares on (n, e) `values`, with the error measured by leave-one-out."""
        offset = values.mean(axis=0)
        components = values @ encode - offset @ encode
        sd = components.std(axis=0)
        inverse = np.linalg.pinv(components / sd) / sd[:, None]
        leverage = np.einsum("nq,qn->n", components, inverse) + 1 / len(values)
        weights = 1 / np.maximum(1 - leverage, 1e-3) ** 2 / len(values)
        decode, left_out = np.empty(encode.T.shape), np.empty(len(offset))
        for start in range(0, len(offset), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            centred = values[:, chunk] - offset[chunk]
            decode[:, chunk] = inverse @ centred
            left_out[chunk] = weights @ (centred - components @ decode[:, chunk]) ** 2
        reduction = cls(offset, encode, decode, left_out)
        # An element that is a component comes back exactly, not to rounding.
        for component, element in enumerate(reduction.elements):
            if element >= 0:
                decode[:, element], left_out[element] = 0, 0
                decode[component, element] = 1 / encode[element, component]
        return reduction

    @property
    def elements(self) -> NDArray[np.intp]:
        """(q,) the element that each component is, or -1 where it mixes several."""
        used = self.encode != 0
        return np.where(used.sum(axis=0) == 1, used.argmax(axis=0), -1)


class Reducer(Plugin):
    """Chooses the components of a variable."""

    kind: ClassVar[str] = "reducer"

    @abstractmethod
    def reduce(self, values: Array, keep: Sequence[int], most: int) -> Reduction:
        """Reduce (n, e) transformed `values`, in which every column has mean 0 and sd 1.

        The columns in `keep` must be components. Add others only while there are fewer than `most`.
        """
