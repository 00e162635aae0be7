"""Rows of panels, placed from the lengths of their labels. Lengths are inches.

Matplotlib's own layouts measure every artist several times over, which takes far longer than drawing them.
"""

from collections.abc import Sequence
from unicodedata import east_asian_width

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.layout_engine import LayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

INK, TEXT = "#1c2733", 9.0
"""The colour of text, and its size in points."""

_EDGE, _GAP, _LINE, _TICK, _LEGEND_LINE = 0.06, 0.16, 0.17, 0.1, 0.175
_TITLE, _SMALLEST = {"fontsize": TEXT, "color": INK}, 7.0
_KEY, _KEY_ROOM = 0.1, 0.62
_EMS = dict.fromkeys("fijlrtI .,:;'()[]-", 0.36) | dict.fromkeys("mwMW%…", 0.96)


def width_of(text: str, points: float) -> float:
    """Near enough for any sans-serif font."""
    ems = (1.0 if east_asian_width(each) in "WF" else _EMS.get(each, 0.7 if each.isupper() else 0.63) for each in text)
    return sum(ems) * points / 72


class Rows(LayoutEngine):
    """`panels` of equal size under the figure's legend. Any other axes are colour bars, and share a row below."""

    _adjust_compatible = _colorbar_gridspec = False

    def __init__(self, panels: Sequence[Axes], columns: int) -> None:
        super().__init__()
        self._panels, self._columns = panels, columns

    def execute(self, fig: Figure) -> None:
        (width, height), panels, columns = fig.get_size_inches(), self._panels, self._columns
        rows = [panels[start : start + columns] for start in range(0, len(panels), columns)]
        keys = [axes for axes in fig.axes if axes not in panels]
        ticks = {axes: max(_tick_widths(axes.yaxis), default=0) + _TICK for axes in panels}
        ticks = {axes: max(ticks[each] for each in panels[k % columns :: columns]) for k, axes in enumerate(panels)}
        lefts = [ticks[axes] + _LINE for axes in rows[0]]
        rights = [max(map(_overhang, panels[k::columns])) for k in range(columns)]
        lifts = [_LINE * any(axes.yaxis.get_major_formatter().get_offset() for axes in row) for row in rows]
        tops = [
            lift + 0.06 + _LINE * any(axes.get_title("left") for axes in row)
            for row, lift in zip(rows, lifts, strict=True)
        ]
        across = max((width - 2 * _EDGE - sum(lefts) - sum(rights)) / columns, 0.5)
        for axes in panels:
            _thin_ticks(axes.xaxis, across)
        drops = [_TICK + _LINE * max(_lines_below(axes, across) for axes in row) for row in rows]
        y = height - _EDGE - _legend_height(fig)
        tall = (y - _KEY_ROOM * bool(keys) - sum(tops) - sum(drops) - _GAP * (len(rows) - 1)) / len(rows)
        for row, lift, top, drop in zip(rows, lifts, tops, drops, strict=True):
            x, y = _EDGE, y - top - tall
            for axes, left, right in zip(row, lefts, rights, strict=False):
                axes.set_position(((x + left) / width, y / height, across / width, tall / height))
                axes.yaxis.set_label_coords(-(ticks[axes] + 0.02) / across, 0.5)
                axes.xaxis.set_label_coords(0.5, -(drop - _LINE - 0.02) / tall)
                x += left + across + right
                title = axes.set_title(axes.get_title("left"), _TITLE, loc="left", y=1 + lift / tall)
                _fit(title, across + right)
                _fit(axes.xaxis.label, across + 2 * min(left, right))
                _fit(axes.yaxis.label, tall + 2 * _LINE)
            y -= drop + _GAP
        for place, axes in enumerate(keys):
            axes.set_position(((place + 0.12) / len(keys), (_KEY_ROOM - 0.2) / height, 0.8 / len(keys), _KEY / height))


def _width(text: Text) -> float:
    return width_of(text.get_text(), float(text.get_fontsize()))


def _tick_widths(axis: Axis) -> list[float]:
    low, high = sorted(axis.get_view_interval())
    slack, places = 1e-9 * (high - low), axis.get_majorticklocs()
    pairs = zip(places, axis.get_major_formatter().format_ticks(list(places)), strict=True)
    return [width_of(label, TEXT - 1) for place, label in pairs if low - slack <= place <= high + slack]


def _thin_ticks(axis: Axis, room: float) -> None:
    if isinstance(locator := axis.get_major_locator(), MaxNLocator):
        for bins in (3, 2):
            if sum(width + 0.08 for width in _tick_widths(axis)) <= room:
                return
            locator.set_params(nbins=bins, min_n_ticks=2)


def _lines_below(axes: Axes, across: float) -> int:
    """For the ticks' labels, then for the axis's label and a factor such as 1e6, which share a line if they can."""
    _tick_widths(axes.xaxis)  # the factor is known only once the ticks have been formatted
    name, factor = axes.get_xlabel(), axes.xaxis.get_major_formatter().get_offset()
    collide = name and factor and width_of(name + 2 * factor, TEXT - 1) + 0.1 > across
    return 1 + bool(name or factor) + bool(collide)


def _overhang(axes: Axes) -> float:
    """Room for the last tick's label, and for names that start at the panel's right edge."""
    names = [text for text in axes.texts if text.get_position()[0] == axes.get_xlim()[1]]
    return max([0.14, *map(_width, names)]) + 0.08


def _legend_height(figure: Figure) -> float:
    return sum(
        0.14 + _LEGEND_LINE * -(-len(each.texts) // legend_columns(figure, each.texts)) for each in figure.legends
    )


def legend_columns(figure: Figure, texts: Sequence[Text | str]) -> int:
    """As many as the figure has room for."""
    longest = max((width_of(each if isinstance(each, str) else each.get_text(), TEXT - 1) for each in texts), default=0)
    return max(1, min(len(texts), int(figure.get_figwidth() / (longest + 0.5))))


def _fit(text: Text, room: float) -> None:
    """In smaller letters, and failing that cut short."""
    if (width := _width(text)) > room:
        text.set_fontsize(max(float(text.get_fontsize()) * room / width, _SMALLEST))
    if (width := _width(text)) > 1.01 * room:
        whole = text.get_text()
        text.set_text(whole[: int(len(whole) * room / width) - 2].rstrip("\\ ") + "…")
