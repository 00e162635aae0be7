"""The parts of the page. Each is a module with a `section` function, a template, and a line in `page.SECTIONS`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Section:
    template: str
    """A file in `templates`. It gets `values`, and also `report`, `emulator`, `specification` and `figures`."""
    values: Mapping[str, Any] = field(default_factory=dict)
    findings: Mapping[str, list[str]] = field(default_factory=dict)
    """Sentences for the top of the page and the terminal, by heading. Sections may share a heading."""
