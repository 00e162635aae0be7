"""Events, such as `peak > 3`: text that is parsed, and never evaluated, into bounds on elements."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from ivcore.schema.errors import UserError

_COMPARISON = re.compile(r"(<=|>=|<|>|≤|≥)")
_AND = re.compile(r"(\s+and\s+|\s*&+\s*)", re.IGNORECASE)
_FORMS = 'Compare one element with numbers, as in "peak > 3", "1 < pz[172] <= 2" or "peak > 3 and low < 1".'


@dataclass(frozen=True)
class Bound:
    """An element lies from `min` to `max`, in its own units. Both ends count: `>` is the next number up."""

    element: str
    """The name of a series or field bounds each of its elements."""
    min: float = -math.inf
    max: float = math.inf


@dataclass(frozen=True)
class Event:
    """All of the bounds hold at once. No two name the same text."""

    text: str
    bounds: tuple[Bound, ...]

    @classmethod
    def of(cls, events: "Events") -> "Event":
        if isinstance(events, Event):
            return events
        return cls._parse([events] if isinstance(events, str) else list(events))

    @classmethod
    def _parse(cls, texts: list[str]) -> Self:
        if not texts:
            raise UserError(f"There is no event. {_FORMS}")
        whole = " and ".join(str(text).strip() for text in texts)
        merged: dict[str, Bound] = {}
        for bound in (bound for text in texts for clause in _clauses(str(text)) for bound in _bounds(clause)):
            earlier = merged.get(bound.element, bound)
            merged[bound.element] = Bound(bound.element, max(bound.min, earlier.min), min(bound.max, earlier.max))
        for bound in merged.values():
            if bound.min > bound.max:
                raise UserError(
                    f"The event {whole!r} cannot happen: all its parts must hold at once, and no value of "
                    f"{bound.element} meets them. For one part or another, ask for each alone."
                )
        return cls(whole, tuple(merged.values()))

    def __str__(self) -> str:
        return self.text


Events = str | Iterable[str] | Event


def _clauses(text: str) -> list[str]:
    """Split at each `and` between two comparisons. Any other is part of a name."""
    first, *rest = _AND.split(text)
    clauses = [first]
    for index in range(0, len(rest), 2):
        if _COMPARISON.search(clauses[-1]) and _COMPARISON.search("".join(rest[index:])):
            clauses.append(rest[index + 1])
        else:
            clauses[-1] += rest[index] + rest[index + 1]
    return clauses


def _number(text: str) -> float | None:
    try:
        number = float(text.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _bounds(clause: str) -> list[Bound]:
    pieces = [piece.strip() for piece in _COMPARISON.split(clause)]
    terms, signs = pieces[::2], pieces[1::2]
    names = [term for term in terms if _number(term) is None]
    if not signs or len(signs) > 2 or len(names) != 1 or not names[0] or (len(signs) == 2 and terms[1] != names[0]):
        hint = " There is no `or`: ask for the opposite event, and take it from 1." * (" or " in clause.lower())
        raise UserError(f"Cannot read the event {clause.strip()!r}. {_FORMS}{hint}")
    bounds = []
    for sign, (left, right) in zip(signs, pairwise(terms), strict=True):
        is_min = (sign[0] in ">≥") == (left == names[0])
        number = _number(right if left == names[0] else left)
        assert number is not None
        if sign in ("<", ">"):
            number = math.nextafter(number, math.inf if is_min else -math.inf)
        bounds.append(Bound(names[0], min=number) if is_min else Bound(names[0], max=number))
    return bounds
