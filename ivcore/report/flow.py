"""The flow diagram: from inputs through processes to outputs, in bands as wide as the shares. Lengths are inches."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, PathPatch, Rectangle
from matplotlib.path import Path
from numpy.typing import NDArray

from ivcore.analysis.featured import OWN_UNITS
from ivcore.analysis.processes import Processes
from ivcore.report.flow_layout import Flow
from ivcore.report.style import INK, MUTED, ORANGE, TEXT, WIDTH, plain
from ivcore.schema.errors import listing
from ivcore.schema.space import Array

# After Paul Tol's muted scheme, in the order that keeps neighbours furthest apart for colour-blind readers.
_COLOURS = ("#332288", "#cc6677", "#6cb8e0", "#999933", "#882255", "#44aa99", "#d4b949", "#aa4499", "#117733")
_REST: dict[str, Any] = {"facecolor": "#e1e5e9", "edgecolor": "white", "linewidth": 0.35}
_UNEXPLAINED: dict[str, Any] = {"facecolor": "white", "edgecolor": INK, "linewidth": 0.6}
_UNCLEAR: dict[str, Any] = {"facecolor": "#8f9aa5", "edgecolor": "white", "linewidth": 0, "hatch": "/////"}

_BAR, _MARGIN, _HEAD, _GAP = 0.075, 0.25, 0.72, 2.2
_LANDING = 0.33
_LETTER, _LINE = 0.083, 0.17
_LEAST_LABELLED = 0.1
_LEAST_REST = 0.005
_LUMA = (0.3, 0.59, 0.11)


@dataclass(frozen=True)
class _Column:
    """Nodes from the top down, spread over the diagram's height."""

    left: float
    right: float
    middles: Array

    @classmethod
    def of(cls, left: float, right: float, slots: Array, span: float, widest_gap: float) -> Self:
        gap = min((span - slots.sum()) / max(len(slots) - 1, 1), widest_gap)
        ends = np.cumsum(slots + gap) - gap
        return cls(left, right, ends - slots / 2 + (span - ends.max(initial=0)) / 2)


def flow_diagram(result: Processes) -> Figure:
    """Each band is as wide as its share of the variance of the node on its right."""
    flow = Flow.of(result)
    count, has_middle = len(flow.processes), bool(result.intermediates)
    names = [plain(result.processes[k]) for k in flow.processes]
    about = [plain(result.descriptions.get(result.processes[k], "passed through")) for k in flow.processes]
    sources = [plain(result.inputs[k]) for k in flow.inputs] if has_middle else names
    explained = np.clip([result.shares.explained[rows].mean() for rows in flow.outputs], 0, 1)
    outputs = [_output_labels(result, rows, share) for rows, share in zip(flow.outputs, explained, strict=True)]
    colours = [_COLOURS[k % len(_COLOURS)] for k in range(count)]

    # How tall the whole variance of a process is, and of an output.
    unit = float(np.clip(4.4 / max(count, 1), 0.38, 0.9))
    whole = float(np.clip(max(0.85 * unit * count, 2.7) / max(len(outputs), 1), 0.8, np.clip(0.9 * count, 0.9, 3.0)))
    into, onward = _fitted(flow.into, 1.0) * unit, _fitted(flow.onward, explained) * whole
    starts = (into if has_middle else onward).sum(axis=1)
    slots, cards, ends = np.maximum(starts, _LINE), np.maximum(unit, onward.sum(axis=1)), np.full(len(outputs), whole)
    span = max(np.sum(slots + 0.06), np.sum(cards + 0.11) * has_middle, np.sum(ends + 0.2) - 0.2, 0.6)

    start = _MARGIN + max(_room(sources), 0.6)
    card = max(1.15 * _room(names), 0.72 * _room(about), 0.9) + 0.25
    tail = _MARGIN + max([0.9, *(max(1.15 * _room(lines[:1]), 0.75 * _room(lines[1:])) for lines in outputs)])
    width = max(WIDTH, start + card + tail + 2 * _GAP) if has_middle else max(start + tail + 2 * _GAP, 0.75 * WIDTH)
    centre = (start + width - tail) / 2
    first = _Column.of(start, start + _BAR, slots, span, 0.45)
    middle = _Column.of(centre - card / 2, centre + card / 2, cards, span, 0.4) if has_middle else first
    last = _Column.of(width - tail - _BAR, width - tail, ends, span, 0.6)

    notes = [
        (mark if place == 0 else None, line, colour)
        for mark, text, colour in _notes(result, flow, explained)
        for place, line in enumerate(textwrap.wrap(text, int((width - 2 * _MARGIN - 0.2) / 0.06)))
    ]
    bottom = span + 0.45 + 0.16 * len(notes)
    figure = Figure(figsize=(width, _HEAD + bottom))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(bottom, -_HEAD))
    axes.set_axis_off()
    for y, (mark, line, colour) in zip(span + 0.36 + 0.16 * np.arange(len(notes)), notes, strict=True):
        if mark:
            axes.add_patch(Rectangle((_MARGIN, y - 0.05), 0.13, 0.1, **mark))
        _text(axes, _MARGIN + 0.2, y, line, TEXT - 1.5, colour)

    _text(axes, first.right, -0.36, "INPUTS", TEXT - 0.5, INK, ha="right", weight="bold")
    _text(axes, last.left, -0.36, "OUTPUTS", TEXT - 0.5, INK, weight="bold")
    _caption(axes, middle, last, "Shapley share of the output")
    if has_middle:
        _text(axes, centre, -0.36, "PROCESSES", TEXT - 0.5, INK, ha="center", weight="bold")
        _caption(axes, first, middle, "first-order share of the process")
        _bands(axes, first, middle, unit, into, flow.into, [colours] * len(sources), np.zeros(into.shape, bool))
        for k, (y, colour) in enumerate(zip(middle.middles, colours, strict=True)):
            _card(axes, middle, y, cards[k], names[k], about[k], colour)
            _bar(axes, middle.left, y, unit, colour)
            _bar(axes, middle.right - _BAR, y, onward[k].sum(), colour)
            _rest(axes, middle.left, y - unit / 2, unit, flow.into[:, k].sum(), 1.0)
    _bands(axes, middle, last, whole, onward, flow.onward, [[each] * len(outputs) for each in colours], flow.unclear)
    for k, name in enumerate(sources):
        _bar(axes, first.left, first.middles[k], starts[k], INK if has_middle else colours[k])
        _text(axes, first.left - 0.08, first.middles[k], name, TEXT + 0.5, INK, ha="right")
    for k, (y, lines) in enumerate(zip(last.middles, outputs, strict=True)):
        _rest(axes, last.left, y - whole / 2, whole, flow.onward[:, k].sum(), explained[k])
        _output(axes, last, y, whole, explained[k], lines)
    return figure


def _fitted(shares: Array, totals: Array | float) -> Array:
    """Noise can take the positive shares past their total, and their bands must still fit the node."""
    return np.asarray(shares * totals / np.maximum(shares.sum(axis=0), np.maximum(totals, 1e-9)))


def _output_labels(result: Processes, rows: list[int], explained: float) -> list[str]:
    """A name, then lines of detail."""
    first, last = result.outputs[rows[0]], result.outputs[rows[-1]]
    dimensions, lines = result.dimensions[first.variable], [first.variable]
    if first != last:
        stretch = f"{dimensions[0]} {first.at} to {last.at}"
        lines.append(stretch if len(dimensions) == 1 else f"{len(rows)} elements")
    elif dimensions:
        lines.append(f"{dimensions[0]} {first.at}" if len(dimensions) == 1 else first.at)
    if (scale := result.scales[first.variable]) != OWN_UNITS:
        lines.append(f"{scale} scale")
    return [*map(plain, lines), f"{explained:.0%} explained"]


def _room(labels: Sequence[str]) -> float:
    return _LETTER * max((len(text) + sum(map(str.isupper, text)) / 5 for text in labels), default=0) + 0.1


def _text(axes: Axes, x: float, y: float, text: str, size: float, colour: str, **style: Any) -> None:
    axes.text(x, y, text, size=size, color=colour, va="center_baseline", zorder=5, **style)


def _caption(axes: Axes, left: _Column, right: _Column, text: str) -> None:
    _text(axes, (left.right + right.left) / 2, -0.36, text, TEXT - 1.5, MUTED, ha="center", style="italic")


def _bar(axes: Axes, x: float, middle: float, height: float, colour: str) -> None:
    axes.add_patch(Rectangle((x, middle - height / 2), _BAR, height, facecolor=colour, linewidth=0, zorder=4))


def _number(axes: Axes, x: float, top: float, height: float, share: float, colour: str) -> None:
    if height >= _LEAST_LABELLED:
        _text(axes, x - 0.04, top + height / 2, f"{share:.0%}", TEXT - 2, colour, ha="right")


def _rest(axes: Axes, x: float, top: float, unit: float, drawn: float, total: float) -> None:
    """A stub for what the bands leave of a node's total."""
    if (share := total - drawn) >= _LEAST_REST:
        axes.add_patch(Rectangle((x - _LANDING, top + drawn * unit), _LANDING, share * unit, **_REST))
        _number(axes, x, top + drawn * unit, share * unit, share, MUTED)


def _tint(colour: str, strength: float) -> tuple[float, float, float]:
    red, green, blue = (1 - strength * (1 - channel) for channel in to_rgb(colour))
    return red, green, blue


def _card(axes: Axes, column: _Column, y: float, height: float, name: str, about: str, colour: str) -> None:
    width, style = column.right - column.left, "round,pad=0,rounding_size=0.04"
    corner, x = (column.left, y - height / 2), column.left + width / 2
    axes.add_patch(FancyBboxPatch(corner, width, height, boxstyle=style, fc=_tint(colour, 0.13), lw=0, zorder=3))
    _text(axes, x, y - 0.075 * bool(about), name, TEXT + 1, INK, ha="center", weight="bold")
    if about:
        _text(axes, x, y + 0.09, about, TEXT - 1.5, MUTED, ha="center")


def _output(axes: Axes, column: _Column, y: float, whole: float, explained: float, lines: list[str]) -> None:
    """A bar that is solid as far as the variance is explained, and hollow from there on."""
    top, left = y - whole / 2, 1 - explained
    axes.add_patch(Rectangle((column.left, top), _BAR, whole, zorder=3, **_UNEXPLAINED))
    _bar(axes, column.left, top + explained * whole / 2, explained * whole, INK)
    _number(axes, column.left, top + explained * whole, left * whole, left, MUTED)
    y -= 0.075 * (len(lines) - 1)
    _text(axes, column.right + 0.1, y, lines[0], TEXT + 1, INK, weight="bold")
    for place, line in enumerate(lines[1:]):
        _text(axes, column.right + 0.1, y + 0.18 + 0.14 * place, line, TEXT - 1.5, MUTED)


def _bands(
    axes: Axes,
    left: _Column,
    right: _Column,
    whole: float,
    widths: Array,
    shares: Array,
    colours: Sequence[Sequence[str]],
    unclear: NDArray[np.bool_],
) -> None:
    """Bands leave and arrive in the order of their far ends, so that those of one node never cross."""
    leaving = (left.middles - widths.sum(axis=1) / 2)[:, None] + np.cumsum(widths, axis=1) - widths
    arriving = right.middles - whole / 2 + np.cumsum(widths, axis=0) - widths
    # Bands level out before they arrive, which leaves their numbers a flat place to stand.
    x0, flat, x1 = left.right, right.left - _LANDING, right.left
    bend = (x0 + flat) / 2
    codes = [Path.MOVETO, *[Path.CURVE4] * 3, *[Path.LINETO] * 3, *[Path.CURVE4] * 3, Path.CLOSEPOLY]
    for i, j in sorted(np.argwhere(shares > 0).tolist(), key=lambda pair: shares[pair[0], pair[1]]):
        a, b, width = leaving[i, j], arriving[i, j], widths[i, j]
        upper = [(x0, a), (bend, a), (bend, b), (flat, b), (x1, b)]
        outline = Path([*upper, *((x, y + width) for x, y in reversed(upper)), (x0, a)], codes)
        strength = 0.34 + 0.3 * min(1, shares[i, j] / 0.3) * (not unclear[i, j])
        look = {"facecolor": (*to_rgb(colours[i][j]), strength), "hatch": _UNCLEAR["hatch"] if unclear[i, j] else None}
        axes.add_patch(PathPatch(outline, edgecolor="white", linewidth=0.35, **look))
        is_dark = np.dot(_tint(colours[i][j], strength), _LUMA) < 0.56
        _number(axes, x1, b, width, shares[i, j], "white" if is_dark else INK)


def _notes(result: Processes, flow: Flow, explained: Array) -> list[tuple[dict[str, Any] | None, str, str]]:
    """The key, what is left out, and the cautions: each with its mark and its colour."""
    rest = f"Shares under {flow.least[1]:.0%}, together."
    if result.intermediates:
        rest = (
            f"The rest. Of a process: shares under {flow.least[0]:.0%}, and inputs acting together. "
            f"Of an output: shares under {flow.least[1]:.0%}."
        )
    drawn = {result.outputs[rows[0]].variable for rows in flow.outputs}
    shown = {result.outputs[row].variable: row for row in result.shown if result.outputs[row].variable not in drawn}
    constant = [name for name, row in shown.items() if np.isnan(result.shares.explained[row])]
    inputs = flow.inputs if result.intermediates else flow.processes
    left_out = {
        "Inputs with no band": np.delete(result.inputs, inputs),
        "Lesser processes, not drawn": np.delete(result.processes, flow.processes) if result.intermediates else [],
        "Constant outputs, which have no shares": constant,
        "Outputs not drawn": [name for name in shown if name not in constant],
    }
    sentences = ["A band is as wide as its share of the variance of what it enters."]
    if any(result.dimensions.values()):
        sentences.append("A series has the mean of its components' shares.")
    sentences += [f"{why} ({len(of)}): {listing(map(plain, of))}." for why, of in left_out.items() if len(of)]
    rests = np.append(1 - flow.into.sum(axis=0), explained - flow.onward.sum(axis=0))
    kind = "processes" if result.intermediates else "inputs"
    key = [
        (_REST, rest, np.any(rests >= _LEAST_REST)),
        (_UNEXPLAINED, f"Variance that the {kind} do not explain.", np.any(1 - explained >= _LEAST_REST)),
        (_UNCLEAR, "A share that cannot be told from 0.", (flow.unclear & (flow.onward > 0)).any()),
        (None, " ".join(sentences), True),
    ]
    cautions = [(None, " ".join(map(plain, caution.split())), ORANGE) for caution in result.cautions]
    return [*((mark, text, MUTED) for mark, text, is_needed in key if is_needed), *cautions]
