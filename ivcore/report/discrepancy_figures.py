"""Figures of the perturbation experiment."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from ivcore.analysis.discrepancy import Discrepancies
from ivcore.analysis.discrepancy.result import Effect
from ivcore.analysis.featured import OWN_UNITS, percent
from ivcore.report.style import BLUE, INK, MUTED, ORANGE, PALE, RULE, TEXT, label, legend, panels, plain
from ivcore.schema.elements import Element
from ivcore.schema.errors import UserError, suggestion

MOST_PROCESSES = 12

_NOTE: dict[str, Any] = {"color": MUTED, "size": TEXT - 1, "va": "center"}
_MOST_ELEMENTS = 6
_COLUMNS, _BINS, _MOST_DECADES = 4, 30, 6


def ranking(result: Discrepancies) -> Figure:
    """For each element, the sd that each process induces in it, beside stage 2's own."""
    count = len(result.elements)
    places = np.unique(np.linspace(0, count - 1, min(count, _MOST_ELEMENTS)).round().astype(int))
    figure, found = panels(len(places), height=0.6 + 0.22 * min(len(result.effects), MOST_PROCESSES))
    for place, axes in zip(places, found, strict=True):
        element, table = result.elements[place], result.table
        rows = table[(table["variable"] == element.variable) & (table["at"] == element.at)].head(MOST_PROCESSES)
        sds, y = np.sqrt(rows[["variance", "low", "high", "emulator_variance"]]), np.arange(len(rows))
        axes.barh(y, sds["variance"], 0.7, color=np.where(rows["rank"] == 1, BLUE, PALE).tolist())
        axes.hlines(y, sds["low"], sds["high"], color=INK, linewidth=0.9, label="90% of the runs")
        axes.plot(sds["emulator_variance"], y, "|", color=ORANGE, ms=10, mew=1.8, label="stage 2's own sd")
        for height, (share, end) in enumerate(zip(rows["share"], sds.max(axis=1), strict=True)):
            axes.annotate(percent(share), (end, height), (4, 0), textcoords="offset points", **_NOTE)
        axes.set_yticks(y, map(plain, rows["process"]), color=INK)
        axes.set(xlim=(0, 1.25 * sds.max(axis=None) or 1), ylim=(len(rows) - 0.4, -0.6))
        axes.ticklabel_format(axis="x", scilimits=(-3, 4))
        label(axes, _scaled(result, element), "induced sd")
    legend(figure)
    return figure


def spreads(result: Discrepancies, element: str | None = None) -> Figure:
    """The paper's Figure 4.8: a box for each run, against one element of the perturbed process.

    Boxes are centred on their medians, since runs differ by far more than a box is tall.
    """
    place, effects = _chosen(result, element)
    figure, found = panels(len(effects), height=2.0, columns=_COLUMNS)
    for index, ((name, effect), axes) in enumerate(zip(effects.items(), found, strict=True)):
        least, low, _, high, most = (effect.quantiles[:, place] - effect.quantiles[:, place, 2:3]).T
        # One broken line is far quicker to draw, and smaller to keep, than a line for each run.
        x, gaps = effect.values.repeat(3), np.full(len(low), np.nan)
        axes.plot(x, np.c_[least, most, gaps].ravel(), color=PALE, linewidth=0.7, label="95% of perturbations")
        axes.plot(x, np.c_[low, high, gaps].ravel(), color=BLUE, linewidth=1.5, solid_capstyle="butt", label="50%")
        axes.axhline(0, color=RULE, linewidth=0.7, zorder=0)
        axes.sharey(found[0])
        axes.ticklabel_format(scilimits=(-2, 4))
        change = f"change in {_scaled(result, result.elements[place])}"
        label(axes, name, _scaled(result, effect.element), "" if index % _COLUMNS else change)
    found[0].autoscale_view()
    legend(figure)
    return figure


def variances(result: Discrepancies, element: str | None = None) -> Figure:
    """The paper's Figure 4.9: how the variance that each process induces differs among the runs."""
    place, effects = _chosen(result, element)
    every = np.array([effect.variance[:, place] for effect in effects.values()])
    most = every.max() or 1.0
    least = np.clip(every.min(), most / 10**_MOST_DECADES, most / 10)
    edges = np.geomspace(least / 1.2, most * 1.2, _BINS + 1)
    figure, found = panels(len(effects), height=1.7, columns=_COLUMNS)
    for index, (name, values, axes) in enumerate(zip(effects, every, found, strict=True)):
        axes.stairs(np.histogram(values.clip(least), edges)[0], edges, fill=True, color=BLUE)
        axes.set(xscale="log", xlim=edges[[0, -1]])
        axes.xaxis.set(major_locator=LogLocator(numticks=4), major_formatter="{x:.0e}")
        axes.minorticks_off()
        axes.sharey(found[0])
        label(axes, name, f"variance of {_scaled(result, result.elements[place])}", "" if index % _COLUMNS else "runs")
    found[0].autoscale_view(scalex=False)
    return figure


def shown_element(result: Discrepancies) -> Element:
    """The last element that some process moves."""
    is_moved = sum(effect.variance.sum(axis=0) for effect in result.effects.values()) > np.zeros(1)
    return result.elements[-1 - int(is_moved[::-1].argmax())]


def _chosen(result: Discrepancies, element: str | None) -> tuple[int, dict[str, Effect]]:
    """The element's place, and the processes that move it most."""
    names = [str(each) for each in result.elements]
    if element is not None and element not in names:
        raise UserError(f"{element} was not analysed. {suggestion(element, names)}")
    place = names.index(element or str(shown_element(result)))
    effects = sorted(result.effects.items(), key=lambda pair: -pair[1].variance[:, place].mean())
    return place, dict(effects[:MOST_PROCESSES])


def _scaled(result: Discrepancies, element: Element) -> str:
    scale = result.scales[element.variable]
    return str(element) if scale == OWN_UNITS else f"{scale} {element}"
