"""The parts of the page. Each is a module with a `section` function, a template, and a line in `page.SECTIONS`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

TRUST, DRIVERS = "How far to trust the emulator", "What drives what"
RULED_OUT, NEXT = "What was ruled out", "What to do next"


@dataclass(frozen=True)
class Section:
    template: str
    """A file in `templates`. It gets `values`, and also `report`, `emulator`, `specification` and `figures`."""
    values: Mapping[str, Any] = field(default_factory=dict)
    findings: Mapping[str, list[str]] = field(default_factory=dict)
    """A few sentences for the top of the page and the terminal, by heading. The details go in the template."""
    title: str = ""
    """Without one, the section is not in the contents."""
    basis: object = None
    """What its figures show, beyond the emulators. They are drawn again only when this changes."""

    @property
    def name(self) -> str:
        return self.template.removesuffix(".html")
