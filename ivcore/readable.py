"""How a result shows itself, at a prompt and in a notebook."""

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pandas as pd

    from ivcore.schema.specification import Specification

MOST_ROWS = 12
_CELLS: dict[str, Any] = {"index": False, "na_rep": "", "float_format": "{:.4g}".format}


class Glance(NamedTuple):
    title: str
    sentences: Sequence[str] = ()
    table: "pd.DataFrame | None" = None
    """Only its first rows are shown."""
    rows: int = 0
    """How many rows there are in all, if `table` has only the first."""


class Readable:
    """Gives `repr` and a notebook's display from `_glance`. A dataclass needs `repr=False` to inherit them."""

    def _glance(self) -> Glance:
        raise NotImplementedError

    def __repr__(self) -> str:
        glance = self._glance()
        rows = [] if glance.table is None or glance.table.empty else [glance.table.head(MOST_ROWS).to_string(**_CELLS)]
        return "\n".join([glance.title, *glance.sentences, *rows, *_rest(glance)])

    def _repr_html_(self) -> str:
        glance = self._glance()
        rows = "" if glance.table is None or glance.table.empty else glance.table.head(MOST_ROWS).to_html(**_CELLS)
        body = f"<p><b>{escape(glance.title)}</b></p>{_paragraphs(glance.sentences)}{rows}{_paragraphs(_rest(glance))}"
        # These classes keep MathJax from reading the dollars in users' names as formulas.
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


class Reported(Readable):
    """Shows the lines of its own `str`."""

    def _glance(self) -> Glance:
        title, *lines = str(self).splitlines()
        return Glance(title, lines)


def _paragraphs(texts: Sequence[str]) -> str:
    return "".join(f"<p>{escape(text)}</p>" for text in texts)


def _rest(glance: Glance) -> list[str]:
    rows = glance.rows or (0 if glance.table is None else len(glance.table))
    return [f"... and {rows - MOST_ROWS:,} more rows."] if rows > MOST_ROWS else []


def outline(specification: "Specification") -> str:
    counts = len(specification.varied), len(specification.intermediates), len(specification.outputs)
    kinds = zip(counts, ("input", "intermediate", "output"), strict=True)
    return ", ".join(counted(count, kind) for count, kind in kinds if count)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
