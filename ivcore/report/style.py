"""The look that all figures share. Nothing here leaves a change in matplotlib's global state."""

import math
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from ivcore.report.layout import INK as INK
from ivcore.report.layout import TEXT as TEXT
from ivcore.report.layout import Rows, legend_columns
from ivcore.schema.errors import one_line

# Blue and orange stay distinct under every common kind of colour blindness, and in grey.
BLUE, ORANGE = "#0072b2", "#d55e00"
MUTED, RULE, PALE = "#5b6875", "#d5dbe1", "#9ccbe8"
SHARES = LinearSegmentedColormap.from_list("shares", ["#f6f8fa", PALE, BLUE, "#08304f"])

WIDTH = 9.6  # inches
PIXELS_AN_INCH = 100
_COLUMNS = 3
_LONGEST_LABEL = 44


def plain(text: str) -> str:
    """Users' text as a label: on one line, short enough to leave room, and never read as a formula."""
    text = one_line(text)
    if len(text) > _LONGEST_LABEL:
        text = f"{text[: _LONGEST_LABEL // 2]}…{text[-(_LONGEST_LABEL // 2 - 1) :]}"
    return text.replace("$", r"\$")


def save(figure: Figure, target: Path | IO[bytes], kind: str) -> None:
    """Write a figure as `svg`, `png` or `pdf`. In an SVG text stays text, so the reader's fonts draw any script."""
    layout, metadata = figure.get_layout_engine(), {"Date": None} if kind == "svg" else None
    with warnings.catch_warnings(), rc_context({"svg.fonttype": "none", "svg.hashsalt": "ivcore"}):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        # A figure that has a layout is drawn twice to be saved once.
        if layout:
            layout.execute(figure)
            figure.set_layout_engine(None)
        try:
            figure.savefig(target, format=kind, dpi=2 * PIXELS_AN_INCH, metadata=metadata)
        finally:
            figure.set_layout_engine(layout)


def panels(count: int, height: float = 2.3, columns: int = _COLUMNS) -> tuple[Figure, list[Axes]]:
    """A figure of `count` small panels in rows, each `height` inches tall."""
    most, columns = columns, min(count, columns)
    rows = math.ceil(count / columns)
    width = WIDTH * max(columns, 1.5) / most
    found: list[Axes] = []
    figure = Figure(figsize=(width, height * rows + 0.6), layout=Rows(found, columns))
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


def legend(figure: Figure, keys: Mapping[str, Artist] | None = None) -> None:
    """One legend above all panels, by default of their labelled artists."""
    if keys is None:
        keys = {name: key for axes in figure.axes for key, name in zip(*axes.get_legend_handles_labels(), strict=True)}
    look = {"frameon": False, "fontsize": TEXT - 1, "labelcolor": INK, "columnspacing": 1.2, "handlelength": 1.6}
    figure.legend(keys.values(), keys, loc="upper left", ncols=legend_columns(figure, list(keys)), **look)
