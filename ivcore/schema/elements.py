"""Elements: single numbers of a variable, named by coordinate label."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Self

from ivcore.schema.base import Model
from ivcore.schema.errors import UserError, listing, suggestion
from ivcore.schema.variables import Label


def label_text(label: Label) -> str:
    """The one spelling of a label: `10`, `10.0` and `"1e1"` all give `10`."""
    try:
        number = float(label)
    except ValueError:
        return str(label).strip()
    return str(int(number)) if number.is_integer() else f"{number:.12g}"


class Element(Model):
    """One number of a variable: `peak`, `pz[172]` or `pz[day=172,depth=6]`."""

    variable: str
    at: str = ""
    """What stands between the brackets; empty for a scalar, or to mean the whole variable."""

    @classmethod
    def from_text(cls, text: str, variables: Iterable[str] = ()) -> Self:
        """Split `pz[172]`. A name among `variables` is taken whole, even if it has brackets itself."""
        text = text.strip()
        variable, bracket, at = text.removesuffix("]").rpartition("[")
        if text in variables or not (bracket and text.endswith("]")):
            return cls(variable=text)
        return cls(variable=variable.strip(), at=at.strip())

    def __str__(self) -> str:
        return f"{self.variable}[{self.at}]" if self.at else self.variable


class Grid(Model):
    """The labelled elements of one variable. Their positions count in C order."""

    variable: str
    coords: dict[str, tuple[Label, ...]]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(labels) for labels in self.coords.values())

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def _texts(self) -> dict[str, list[str]]:
        return {dimension: [label_text(label) for label in labels] for dimension, labels in self.coords.items()}

    def at(self, position: int) -> str:
        """The label of an element: empty, `172`, or `day=172,depth=6`."""
        parts = []
        for dimension, texts in reversed(self._texts.items()):
            position, index = divmod(position, len(texts))
            parts.append(texts[index] if len(self.coords) == 1 else f"{dimension}={texts[index]}")
        return ",".join(reversed(parts))

    def position(self, at: Label) -> int:
        """Where the element with this label stands."""
        name = f"{self.variable}[{at}]"
        if not self.coords:
            raise UserError(f"{name}: {self.variable} is a scalar. Write it without a label.")
        parts = [str(at)] if len(self.coords) == 1 else str(at).split(",")
        if len(parts) != len(self.coords):
            raise UserError(f"{name}: give one label for each dimension, as in {self.variable}[{self.at(0)}].")
        labels = {}
        for dimension, part in zip(self.coords, parts, strict=True):
            named, equals, label = part.partition("=")
            if not equals or part.strip() in self._texts[dimension]:
                named, label = dimension, part
            if named.strip() not in self.coords:
                raise UserError(f"{name}: no dimension {named!r}. {suggestion(named, self.coords)}")
            labels[named.strip()] = label_text(label)
        position = 0
        for dimension, texts in self._texts.items():
            if labels.get(dimension) not in texts:
                raise UserError(f"{name}: no such element. Choose {dimension} from: {listing(texts)}.")
            position = position * len(texts) + texts.index(labels[dimension])
        return position
