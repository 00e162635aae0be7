"""The figure of how elements are distributed when the inputs are uncertain."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ivcore.analysis.probability.quantiles import STATISTICS, Outcomes
from ivcore.report.style import BLUE, INK, ORANGE, PALE, label, legend, panels
from ivcore.schema.elements import Element, label_text
from ivcore.schema.events import Bound, Event, Events

MOST_PANELS = 12

_MOST_HISTOGRAMS = 6
# A bound further than this many widths from a histogram would squash it, and is not drawn.
_REACH = 2.0


def distributions(outcomes: Outcomes, events: Sequence[Events] | str = ()) -> Figure:
    """A histogram of each element, with the bounds of `events`. Many elements of a series make one fan of quantiles."""
    bounds = [bound for each in ([events] if isinstance(events, str) else events) for bound in Event.of(each).bounds]
    groups: list[list[int]] = []
    for _, group in groupby(range(len(outcomes.elements)), lambda row: outcomes.elements[row].variable):
        rows = [row for row in group if not np.isnan(outcomes.values[row, 0])]
        if len(rows) > _MOST_HISTOGRAMS and _positions(outcomes, rows):
            groups.append(rows)
        else:
            groups += [[row] for row in rows[:: -(-len(rows) // _MOST_HISTOGRAMS) or 1]]
    figure, found = panels(max(min(len(groups), MOST_PANELS), 1))
    for rows, axes in zip(groups, found, strict=False):
        elements = [outcomes.elements[row] for row in rows]
        own = [bound for bound in bounds if any(_names(bound, element) for element in elements)]
        (_fan if len(rows) > 1 else _histogram)(axes, outcomes, rows, own)
    legend(figure)
    return figure


def _names(bound: Bound, element: Element) -> bool:
    def labels(at: str) -> list[str]:
        return [label_text(part.rpartition("=")[2]) for part in at.split(",")]

    named = Element.from_text(bound.element, [element.variable])
    return named.variable == element.variable and (not named.at or labels(named.at) == labels(element.at))


def _positions(outcomes: Outcomes, rows: list[int]) -> list[float]:
    """Empty unless the elements' labels are numbers."""
    try:
        return [float(outcomes.elements[row].at) for row in rows]
    except ValueError:
        return []


def _histogram(axes: Axes, outcomes: Outcomes, rows: list[int], bounds: list[Bound]) -> None:
    (row,) = rows
    element, edges, shares = outcomes.elements[row], outcomes.edges[row], outcomes.shares[row]
    values = dict(zip(STATISTICS, outcomes.values[row], strict=True))
    axes.stairs(shares, edges, fill=True, color=PALE)
    is_log = edges[-1] - edges[-2] > 1.5 * (edges[1] - edges[0])
    if is_log:
        axes.set_xscale("log")
        axes.minorticks_off()
    else:
        axes.ticklabel_format(axis="x", scilimits=(-3, 4))
    height = -0.06 * shares.max()
    axes.plot([values["5%"], values["95%"]], [height] * 2, color=BLUE, linewidth=2, label="5% to 95%")
    axes.plot(values["50%"], height, "o", color=INK, markersize=4, label="median")
    scale = np.log if is_log else np.asarray
    for bound in bounds:
        within = np.clip(edges, *np.clip([bound.min, bound.max], edges[0], edges[-1]))
        axes.stairs(shares, within, fill=True, color=ORANGE, alpha=0.75, label="within the event's bounds")
        for end in (end for end in (bound.min, bound.max) if end > 0 or not is_log):
            low, high, place = scale([edges[0], edges[-1], end])
            if max(low - place, place - high) <= _REACH * (high - low):
                axes.axvline(end, color=ORANGE, linewidth=1)
    axes.set(yticks=[], ylim=(2 * height, None))
    axes.spines["left"].set_visible(False)
    label(axes, str(element), outcomes.units[element.variable])


def _fan(axes: Axes, outcomes: Outcomes, rows: list[int], bounds: list[Bound]) -> None:
    x, name = np.array(_positions(outcomes, rows)), outcomes.elements[rows[0]].variable
    values = dict(zip(STATISTICS, outcomes.values[rows][x.argsort()].T, strict=True))
    x.sort()
    axes.fill_between(x, values["5%"], values["95%"], color=PALE, linewidth=0, label="90% of runs")
    axes.fill_between(x, values["25%"], values["75%"], color=BLUE, alpha=0.6, linewidth=0, label="50% of runs")
    axes.plot(x, values["50%"], color=INK, linewidth=1)
    for bound in bounds:
        places = _positions(outcomes, [row for row in rows if _names(bound, outcomes.elements[row])])
        style = {"marker": "_" if len(places) == 1 else "", "markersize": 12, "markeredgewidth": 2, "clip_on": False}
        for end in filter(np.isfinite, (bound.min, bound.max)):
            axes.plot([min(places), max(places)], [end] * 2, color=ORANGE, label="the event's bound")[0].set(**style)
    axes.set_xlim(x[0], x[-1])
    label(axes, name, y=outcomes.units[name])
