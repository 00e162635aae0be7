"""The error for mistakes that the user can mend, and help with wording it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType

_MOST_LISTED = 12


class UserError(ValueError):
    """A mistake in what the user gave. The message names the cause and the cure; the CLI exits with 2."""


class NewerFormat(UserError):
    """What a later ivcore wrote. It must never be taken for damage, whose cure is to remove it."""


def check_version(place: object, version: int, readable: int) -> None:
    if version > readable:
        raise NewerFormat(
            f"{place} has format version {version}, newer than this ivcore reads ({readable}). Upgrade ivcore."
        )


@contextmanager
def blamed_on(place: object) -> Iterator[None]:
    """Start the message of any mistake with the file or key that holds it."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}") from None


def import_extra(module: str, extra: str) -> ModuleType:
    """A module that only one of ivcore's extras installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise UserError(
            f'This needs the {extra} extra ({error}). In a clone of ivcore, run: pip install ".[{extra}]"'
        ) from None


def listing(names: Iterable[object]) -> str:
    """Names joined with commas, cut short in the middle when there are many."""
    texts = [str(name) for name in names]
    if len(texts) > _MOST_LISTED:
        texts = [*texts[: _MOST_LISTED - 2], "...", texts[-1]]
    return ", ".join(texts)


def joined(names: Iterable[object]) -> str:
    """As `listing`, with "and" before the last."""
    texts = [str(name) for name in names]
    return f"{listing(texts[:-1])} and {texts[-1]}" if len(texts) > 1 else listing(texts)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest of the known names, or else lists them."""
    by_folded = {other.casefold(): other for other in known}
    if close := get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"Choose from: {listing(by_folded.values())}." if by_folded else "Remove it."


def one_line(text: str) -> str:
    """Without line breaks or other unprintable characters."""
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
