"""Elements looked up by name once, with what it takes to rebuild them from components."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from ivcore.emulation.preparing import Positions, Prepared
from ivcore.plugin.backend import StudentT
from ivcore.schema.elements import Element
from ivcore.schema.errors import UserError, suggestion
from ivcore.schema.space import Array

Elements = str | Element | Iterable[str | Element] | None


class Part:
    """k elements of one variable with q components, and the columns that they fill in a result."""

    def __init__(self, prepared: Prepared, positions: Positions | None = None, first_column: int = 0) -> None:
        positions = np.arange(prepared.grid.size) if positions is None else positions
        self.variable, self.prepared, self.positions = prepared.grid.variable, prepared, positions
        self.columns = slice(first_column, first_column + len(positions))
        self.transform = prepared.transform
        spread = prepared.spread[positions]
        self.offset = prepared.reduction.offset[positions]
        self.weights = prepared.reduction.decode[:, positions] * spread
        self.left_out_sd = np.sqrt(prepared.reduction.left_out[positions]) * spread
        self.modes = prepared.modes[:, positions] * spread
        self._spread = spread
        self._moving = None if spread.all() else spread > 0
        # Each element is its own component, as a scalar is.
        self._is_plain = np.array_equal(prepared.reduction.elements, positions) and not self.left_out_sd.any()
        self._diagonal = self.weights.diagonal().copy()

    def decode(self, components: Array) -> Array:
        """(..., k) elements on the emulated scale, from (..., q) components."""
        return np.asarray(self.offset + (components * self._diagonal if self._is_plain else components @ self.weights))

    def decode_sd(self, predicted: StudentT) -> Array:
        """(m, k) sds on the emulated scale, with the variance that the reduction left out."""
        return self._decode_sd(predicted.sd, predicted.correlation, self.prepared.reduction.left_out[self.positions])

    def decode_noise(self, predicted: StudentT) -> Array:
        """The part of those sds by which runs scatter, in a shape that broadcasts to theirs."""
        noise = np.atleast_2d(predicted.noise + np.zeros(len(self.weights)))
        return self._decode_sd(noise, predicted.correlation, 0.0)

    def _decode_sd(self, sd: Array, correlation: Array, left_out: Array | float) -> Array:
        if self._is_plain:
            return np.asarray(sd * abs(self._diagonal))
        covariance = (sd[:, :, None] * correlation * sd[:, None]).reshape(len(sd), -1)
        return np.asarray(np.sqrt(np.maximum(covariance @ self._pairs, 0) + left_out) * self._spread)

    @cached_property
    def _pairs(self) -> Array:
        decode = self.prepared.reduction.decode[:, self.positions]
        return np.asarray((decode[:, None] * decode).reshape(-1, len(self.positions)))

    def with_constants(self, values: Array) -> Array:
        """Put the constant elements, exactly, into (..., k) values in own units."""
        if self._moving is None:
            return values
        return np.where(self._moving, values, self.prepared.constant[self.positions])

    def own(self, scaled: Array) -> Array:
        """(..., k) values in own units, from the emulated scale."""
        return self.with_constants(self.transform.inverse(scaled))


@dataclass(frozen=True)
class Selection:
    """Elements in the order asked, in runs of one variable."""

    parts: tuple[Part, ...]

    @classmethod
    def of(cls, asked: Iterable[str | Element], fitted: Mapping[str, Prepared], known: Iterable[str]) -> "Selection":
        """A variable's name stands for all of its elements."""
        found = []
        for text in asked:
            element = Element.from_text(text, known) if isinstance(text, str) else text
            if element.variable not in known:
                raise UserError(f"{text}: no variable {element.variable!r}. {suggestion(element.variable, known)}")
            if element.variable not in fitted:
                raise UserError(f"{text}: no run had a value of it, so it was not fitted. Add runs that do.")
            grid = fitted[element.variable].grid
            found.append((element.variable, [grid.position(element.at)] if element.at else np.arange(grid.size)))
        if not found:
            raise UserError("The list of elements is empty. Name at least one, or leave it out for the outputs.")
        parts: list[Part] = []
        for variable, group in groupby(found, key=lambda pair: pair[0]):
            positions = np.concatenate([positions for _, positions in group])
            parts.append(Part(fitted[variable], positions, parts[-1].columns.stop if parts else 0))
        return cls(tuple(parts))

    @cached_property
    def size(self) -> int:
        return self.parts[-1].columns.stop

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(part.variable for part in self.parts))

    @cached_property
    def elements(self) -> list[Element]:
        return [
            Element(variable=part.variable, at=part.prepared.grid.at(position))
            for part in self.parts
            for position in part.positions.tolist()
        ]
