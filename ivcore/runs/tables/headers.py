"""Finds the line that names a table's columns, and matches those names to the ones that are wanted."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ivcore.schema.errors import UserError

LINES_SEARCHED = 200
_ROWS_COMPARED = 3
_NUMBER = re.compile(r"[+\-\u2212]?((\d+([.,]\d*)?|[.,]\d+)([ed]?[+-]\d+|[ed]\d+)?|nan|inf)", re.IGNORECASE)


class Likeness(NamedTuple):
    """How much a row looks like the header. Earlier fields count for more."""

    wanted_names: int
    heads_numbers: bool
    is_delimited: bool
    words: int


def folded(name: str) -> str:
    """A name without its letter case, its spacing, or the apostrophe that guards it from a spreadsheet."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).strip().removeprefix("'")).casefold()


def _split(header: str) -> tuple[str, str]:
    """`flux[10]` as `flux` and `[10]`."""
    stem, bracket, rest = header.rpartition("[")
    return (stem.strip(), bracket + rest) if stem and rest.endswith("]") else (header, "")


def candidates(
    rows: Sequence[Sequence[str]], names: Collection[str], is_delimited: bool = True
) -> Iterator[tuple[Likeness, int]]:
    """Each row that could be the header, by its index."""
    wanted = set(map(folded, names))
    filled = [(index, row) for index, row in enumerate(rows) if any(row)]
    numbers_seen = 0
    for place, (index, row) in enumerate(filled):
        words = [cell for cell in row if cell and not _NUMBER.fullmatch(cell)]
        # Once the rows are mostly numbers, the header is behind us.
        numbers_seen = numbers_seen + 1 if 2 * len(words) < sum(map(bool, row)) else 0
        if numbers_seen > _ROWS_COMPARED:
            return
        if words:
            below = [other for _, other in filled[place + 1 : place + 1 + _ROWS_COMPARED]]
            heads = any(len(other) == len(row) and any(map(_NUMBER.fullmatch, other)) for other in below)
            found = wanted & {folded(text) for word in words for text in (word, _split(word)[0])}
            yield Likeness(len(found), heads, is_delimited and len(row) > 1, len(words)), index


def matched(headers: Sequence[str], names: Collection[str]) -> list[str]:
    """The headers, respelt as `names` where only case or spacing differs. An exact spelling comes first."""
    parts = [(header, "") if header in names else _split(header) for header in headers]
    spellings: dict[str, dict[str, None]] = {}
    for header, (stem, _) in zip(headers, parts, strict=True):
        if stem not in names:
            spellings.setdefault(folded(stem), {})[stem] = None
            spellings.setdefault(folded(header), {})[header] = None
    present = {stem for stem, _ in parts}
    respelt: dict[str, str] = {}
    for name in (name for name in names if name not in present):
        near = list(spellings.get(folded(name), ()))
        if len(near) > 1:
            raise UserError(f"both {near[0]!r} and {near[1]!r} could be {name!r}. Spell the right one exactly so.")
        if near and respelt.setdefault(near[0], name) != name:
            raise UserError(f"{near[0]!r} could be {respelt[near[0]]!r} or {name!r}. Spell it exactly as one of them.")
    return [
        respelt.get(header) or respelt.get(stem, stem) + at for header, (stem, at) in zip(headers, parts, strict=True)
    ]


def is_among(header: str, names: Collection[str]) -> bool:
    """Whether this column is one of `names`, or an element of one."""
    return header in names or _split(header)[0] in names
