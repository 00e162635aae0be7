"""The look that all figures share. Nothing here touches matplotlib's global state."""

import math
import warnings
from pathlib import Path
from typing import IO

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

# Blue and orange stay distinct under every common kind of colour blindness, and in grey.
BLUE, ORANGE = "#0072b2", "#d55e00"
INK, MUTED, RULE = "#1c2733", "#5b6875", "#d5dbe1"
SHARES = LinearSegmentedColormap.from_list("shares", ["#f6f8fa", "#9ccbe8", BLUE, "#08304f"])

WIDTH = 9.6  # inches
TEXT = 9.0  # points
PIXELS_AN_INCH = 100
_COLUMNS = 3
_LONGEST_LABEL = 44


def plain(text: str) -> str:
    """Users' text as a label: on one line, short enough to leave room, and never read as a formula."""
    text = " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
    if len(text) > _LONGEST_LABEL:
        text = f"{text[: _LONGEST_LABEL // 2]}…{text[-(_LONGEST_LABEL // 2 - 1) :]}"
    return text.replace("$", r"\$")


def save(figure: Figure, target: Path | IO[bytes], kind: str) -> None:
    """Write a figure as `svg`, `png` or `pdf`."""
    with warnings.catch_warnings():
        # A letter that the font lacks shows as a box, and the tables beside the figure still have it.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(target, format=kind, dpi=2 * PIXELS_AN_INCH, metadata={"Date": None} if kind == "svg" else None)


def panels(count: int, height: float = 2.3, columns: int = _COLUMNS) -> tuple[Figure, list[Axes]]:
    """A figure of `count` small panels in rows, each `height` inches tall."""
    most, columns = columns, min(count, columns)
    rows = math.ceil(count / columns)
    width = WIDTH * max(columns, 1.5) / most
    figure = Figure(figsize=(width, height * rows + 0.6), layout=ConstrainedLayoutEngine(hspace=0.07, wspace=0.05))
    found: list[Axes] = []
    for index in range(count):
        axes = figure.add_subplot(rows, columns, index + 1)
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(RULE)
        axes.tick_params(which="both", color=RULE, labelcolor=MUTED, labelsize=TEXT - 1)
        axes.locator_params(nbins=4, steps=[1, 2, 5, 10], min_n_ticks=3)
        for axis in (axes.xaxis, axes.yaxis):
            axis.get_offset_text().set(color=MUTED, fontsize=TEXT - 1)
        found.append(axes)
    return figure, found


def label(axes: Axes, title: str, x: str = "", y: str = "") -> None:
    axes.set_title(plain(title), loc="left", fontsize=TEXT, color=INK)
    axes.set_xlabel(plain(x), fontsize=TEXT - 1, color=MUTED)
    axes.set_ylabel(plain(y), fontsize=TEXT - 1, color=MUTED)


def legend(figure: Figure) -> None:
    """One legend above all panels, from the labelled artists of the first."""
    handles, names = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, names, loc="outside upper left", ncols=3, frameon=False, fontsize=TEXT - 1, labelcolor=INK)
