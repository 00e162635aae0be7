"""The flow diagram: from inputs through processes to outputs, in bands as wide as the shares. Lengths are inches."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, PathPatch, Rectangle
from matplotlib.path import Path

from ivcore.analysis.featured import OWN_UNITS
from ivcore.analysis.processes import Processes
from ivcore.report.flow_layout import LEAST_BAND, Flow
from ivcore.report.style import INK, MUTED, TEXT, WIDTH, plain
from ivcore.schema.errors import listing
from ivcore.schema.space import Array

# Paul Tol's muted scheme, which is safe for colour-blind readers, ordered so that neighbours differ in lightness.
COLOURS = ("#332288", "#6cb8e0", "#117733", "#44aa99", "#d4b949", "#cc6677", "#882255", "#999933", "#aa4499")

_BAR, _MARGIN, _HEAD = 0.075, 0.25, 0.62
_LETTER, _LINE = 0.083, 0.17
_LEAST_LABELLED = 0.105
_LUMA = (0.3, 0.59, 0.11)


@dataclass(frozen=True)
class _Column:
    """Nodes from the top down, spread over the diagram's height."""

    left: float
    right: float
    middles: Array
    heights: Array

    @classmethod
    def of(cls, left: float, right: float, heights: Array, least: float, span: float, widest_gap: float) -> "_Column":
        slots = np.maximum(heights, least)
        gap = min((span - slots.sum()) / max(len(slots) - 1, 1), widest_gap)
        ends = np.cumsum(slots + gap) - gap
        return cls(left, right, ends - slots / 2 + (span - ends.max(initial=0)) / 2, heights)


def flow_diagram(result: Processes) -> Figure:
    """Each band is as wide as its share of the variance of the node on its right."""
    flow = Flow.of(result)
    count, has_middle = len(flow.processes), bool(result.intermediates)
    names = [result.processes[k] for k in flow.processes]
    about = [result.descriptions.get(name, "passed through") for name in names]
    sources = [plain(result.inputs[k]) for k in flow.inputs] if has_middle else [plain(name) for name in names]
    outputs = [_output_labels(result, rows) for rows in flow.outputs]
    colours = [COLOURS[k % len(COLOURS)] for k in range(count)]

    unit = float(np.clip(4.0 / max(count, 1), 0.36, 0.9))
    output_unit = min(max(0.85 * unit * count, 2.7) / max(len(outputs), 1), 2.6 if count > 3 else 1.6)
    into, onward = flow.into * unit, flow.onward * output_unit
    starts = into.sum(axis=1) if has_middle else onward.sum(axis=1)
    cards, ends = np.maximum(unit, onward.sum(axis=1)), np.full(len(outputs), output_unit)
    span = max(np.sum(np.maximum(starts, _LINE) + 0.06), np.sum(cards + 0.11) * has_middle, np.sum(ends + 0.2), 1.0)

    start = _MARGIN + _room(sources, 0.6)
    card = (
        max(1.15 * _room([plain(name) for name in names], 0.8), 0.72 * _room([plain(text) for text in about], 0)) + 0.25
    )
    tail = _MARGIN + max([0.9, *(max(1.15 * _room(lines[:1], 0), 0.72 * _room(lines[1:], 0)) for lines in outputs)])
    width = max(WIDTH, start + card + tail + 4.4) if has_middle else start + tail + 4.4
    centre = (start + width - tail) / 2
    first = _Column.of(start, start + _BAR, starts, _LINE, span, 0.45)
    middle = _Column.of(centre - card / 2, centre + card / 2, cards, 0, span, 0.4) if has_middle else first
    last = _Column.of(width - tail - _BAR, width - tail, ends, 0, span, 0.6)

    footnote = textwrap.wrap(_footnote(result, flow), int((width - 2 * _MARGIN) / 0.06))
    foot = 0.4 + 0.15 * len(footnote)
    figure = Figure(figsize=(width, _HEAD + span + foot))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(span + foot, -_HEAD))
    axes.set_axis_off()
    _text(axes, _MARGIN, span + 0.25, "\n".join(footnote), TEXT - 1.5, MUTED, va="top", linespacing=1.4)
    _heading(axes, first.right, "INPUTS", "right")
    _heading(axes, last.left, "OUTPUTS", "left")

    if has_middle:
        _heading(axes, centre, "PROCESSES", "center")
        _bands(axes, first, middle, flow.into, unit, [colours] * len(sources))
        for k, name in enumerate(names):
            _card(axes, middle, k, unit, onward[k].sum(), name, about[k], colours[k])
    _bands(axes, middle, last, flow.onward, output_unit, [[colour] * len(outputs) for colour in colours])
    for k, name in enumerate(sources):
        _bar(axes, first.left, first.middles[k], starts[k], INK if has_middle else colours[k])
        _text(axes, first.left - 0.08, first.middles[k], name, TEXT + 0.5, INK, ha="right")
    for y, (name, *details) in zip(last.middles, outputs, strict=True):
        top = y - 0.075 * len(details)
        _bar(axes, last.left, y, output_unit, INK)
        _text(axes, last.right + 0.1, top, name, TEXT + 1, INK, weight="bold")
        for line, detail in enumerate(details):
            _text(axes, last.right + 0.1, top + 0.18 + 0.14 * line, detail, TEXT - 1.5, MUTED)
    return figure


def _output_labels(result: Processes, rows: list[int]) -> list[str]:
    """A name, then lines of detail."""
    first, last = result.outputs[rows[0]], result.outputs[rows[-1]]
    lines = [str(first)] if first == last else [first.variable, f"at {first.at} to {last.at}"]
    if (scale := result.scales[first.variable]) != OWN_UNITS:
        lines.append(f"{scale} scale")
    return [*map(plain, lines), f"{np.clip(result.shares.explained[rows].mean(), 0, 1):.0%} explained"]


def _room(labels: Sequence[str], least: float) -> float:
    return max(least, _LETTER * max(map(len, labels), default=0) + 0.1)


def _text(axes: Axes, x: float, y: float, text: str, size: float, colour: str, **style: Any) -> None:
    axes.text(x, y, text, size=size, color=colour, **{"va": "center_baseline", "zorder": 5, **style})


def _heading(axes: Axes, x: float, text: str, side: str) -> None:
    _text(axes, x, -_HEAD / 2, text, TEXT - 1, MUTED, ha=side, weight="bold")


def _bar(axes: Axes, x: float, middle: float, height: float, colour: str) -> None:
    axes.add_patch(Rectangle((x, middle - height / 2), _BAR, height, facecolor=colour, linewidth=0, zorder=4))


def tint(colour: str, strength: float) -> tuple[float, float, float]:
    red, green, blue = (1 - strength * (1 - channel) for channel in to_rgb(colour))
    return red, green, blue


def _card(axes: Axes, column: _Column, k: int, unit: float, leaving: float, name: str, about: str, colour: str) -> None:
    """A process: as tall at its left as all of its own variance, and at its right as the bands that leave it."""
    y, height, width = column.middles[k], column.heights[k], column.right - column.left
    corner, style = (column.left, y - height / 2), "round,pad=0,rounding_size=0.04"
    axes.add_patch(FancyBboxPatch(corner, width, height, boxstyle=style, fc=tint(colour, 0.13), lw=0, zorder=3))
    _bar(axes, column.left, y, unit, colour)
    _bar(axes, column.right - _BAR, y, leaving, colour)
    x = column.left + width / 2
    _text(axes, x, y - 0.075 * bool(about), plain(name), TEXT + 1, INK, ha="center", weight="bold")
    if about:
        _text(axes, x, y + 0.09, plain(about), TEXT - 1.5, MUTED, ha="center")


def _bands(
    axes: Axes, left: _Column, right: _Column, shares: Array, unit: float, colours: Sequence[Sequence[str]]
) -> None:
    """Bands leave and arrive in the order of their far ends, so that those of one node never cross."""
    widths = shares * unit
    leaving = (left.middles - widths.sum(axis=1) / 2)[:, None] + np.cumsum(widths, axis=1) - widths
    arriving = right.middles - widths.sum(axis=0) / 2 + np.cumsum(widths, axis=0) - widths
    x0, x1 = left.right, right.left
    # Bands level out before they arrive, which leaves their numbers a flat place to stand.
    flat = x1 - 0.3
    bend = (x0 + flat) / 2
    codes = [Path.MOVETO, *[Path.CURVE4] * 3, *[Path.LINETO] * 3, *[Path.CURVE4] * 3, Path.CLOSEPOLY]
    for i, j in sorted(np.argwhere(shares > 0).tolist(), key=lambda pair: shares[pair[0], pair[1]]):
        a, b, width = leaving[i, j], arriving[i, j], widths[i, j]
        upper = [(x0, a), (bend, a), (bend, b), (flat, b), (x1, b)]
        outline = Path([*upper, *((x, y + width) for x, y in reversed(upper)), (x0, a)], codes)
        fill = (*to_rgb(colours[i][j]), 0.3 + 0.3 * min(1, shares[i, j] / 0.3))
        axes.add_patch(PathPatch(outline, facecolor=fill, edgecolor="white", linewidth=0.35))
        if width >= _LEAST_LABELLED:
            ink = "white" if np.dot(tint(colours[i][j], fill[3]), _LUMA) < 0.53 else INK
            _text(axes, x1 - 0.04, b + width / 2, f"{shares[i, j]:.0%}", TEXT - 2, ink, ha="right")


def _footnote(result: Processes, flow: Flow) -> str:
    kinds = (
        "first-order indices of the inputs, Shapley shares of the processes"
        if result.intermediates
        else "Shapley shares"
    )
    sentences = [
        f"A band is as wide as its share of the variance of what it enters ({kinds}). "
        f"Shares under {LEAST_BAND:.0%} are not drawn."
    ]
    left_out = {
        "Inputs with no larger share": np.delete(result.inputs, flow.inputs),
        "Lesser processes, not drawn": np.delete(result.processes, flow.processes) if result.intermediates else [],
        "Outputs not drawn": np.delete(
            [str(element) for element in result.outputs], [row for rows in flow.outputs for row in rows]
        ),
    }
    sentences += [
        f"{why} ({len(names)}): {listing(map(plain, names))}." for why, names in left_out.items() if len(names)
    ]
    return " ".join([*sentences, *(" ".join(map(plain, caution.split())) for caution in result.cautions)])
