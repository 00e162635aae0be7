"""Names for arrays and dimensions: the user's own, unless taken or unsafe."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import count

from ivcore.runs.results import Coords
from ivcore.schema.variables import Label

_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]|^[. ]|[. ]$|^_(?=_)')
_RESERVED_FILES = re.compile(r"zarr\.json$|(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_MOST_BYTES = 120


def unused(name: str, taken: Iterable[str], key: Callable[[str], str] = str) -> str:
    """`name`, or else the first of `name_2`, `name_3`, ... that is free."""
    keys = set(map(key, taken))
    candidates = (f"{name}_{number}" if number > 1 else name for number in count(1))
    return next(candidate for candidate in candidates if key(candidate) not in keys)


def distinct_dimensions(layouts: Mapping[str, Coords], taken: Collection[str]) -> dict[str, Coords]:
    """Rename the dimensions that one dataset could not hold: a name that is `taken`, or that has two sets of labels."""
    names: dict[tuple[str, tuple[Label, ...]], str] = {}
    for coords in layouts.values():
        for dimension, labels in coords.items():
            if (dimension, labels) not in names:
                names[dimension, labels] = unused(dimension, [*taken, *names.values()])
    return {name: {names[pair]: pair[1] for pair in coords.items()} for name, coords in layouts.items()}


def array_name(name: str, taken: Iterable[str]) -> str:
    """A name that is a folder of its own on any file system, including those that ignore case."""
    safe = _UNSAFE.sub("_", name.encode(errors="replace")[:_MOST_BYTES].decode(errors="ignore"))
    if not safe or _RESERVED_FILES.match(safe):
        safe = f"x_{safe}"
    return unused(safe, taken, key=lambda text: unicodedata.normalize("NFC", text).casefold())
