"""Jinja templates, for a program's input files and its arguments."""

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

from ivcore import UserError

if TYPE_CHECKING:
    from jinja2 import Environment, Template

OWN_NAMES = {"seed", "inputs"}


@cache
def _environment(newline: str = "\n") -> "Environment":
    from jinja2 import StrictUndefined
    from jinja2.sandbox import SandboxedEnvironment

    return SandboxedEnvironment(
        undefined=StrictUndefined, keep_trailing_newline=True, newline_sequence="\r\n" if newline == "\r\n" else "\n"
    )


@cache
def _compiled(source: str) -> "Template":
    return _environment("\r\n" if "\r\n" in source else "\n").from_string(source)


def names_in(source: str, where: str) -> set[str]:
    """The names that a template asks for."""
    from jinja2 import TemplateSyntaxError, meta

    try:
        return meta.find_undeclared_variables(_environment().parse(source))
    except TemplateSyntaxError as error:
        raise UserError(f"{where}, line {error.lineno}: {error.message} Mend the template.") from None


def render(source: str, point: Mapping[str, float], seed: int) -> str:
    """Python writes a float with the fewest digits that read back exactly, and an integer with no point."""
    return _compiled(source).render({"seed": seed, "inputs": point, **point})
