"""Figures of how the processes go with one another and with the outputs."""

from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from ivcore.analysis.correlations import Correlations
from ivcore.analysis.processes import Processes
from ivcore.report.style import BLUE, INK, MUTED, ORANGE, RULE, TEXT, WIDTH, label, plain
from ivcore.schema.space import Array

MOST_OUTPUTS = 3

_SIGNED = LinearSegmentedColormap.from_list(
    "signed", ["#7a3300", ORANGE, "#f4c7a1", "#fafafa", "#a6d0ea", BLUE, "#08304f"]
)
_MOST_NAMED = 48


def component_correlations(result: Processes) -> Figure:
    """A heat map of the correlations among the processes' components: the paper's Figure 4.2."""
    found = result.correlations.required()
    side = float(np.clip(2.2 + 0.2 * len(found.components), 4, WIDTH - 1))
    figure = Figure(figsize=(side + 0.9, side), layout="constrained")
    axes = figure.add_subplot()
    mesh = _heat_map(axes, found, found.among, by_element=len(found.components) <= _MOST_NAMED)
    _colour_bar(figure, mesh, [axes], "correlation over the runs")
    return figure


def output_correlations(result: Processes, raw: bool = False) -> Figure:
    """Correlations of the components (above) and their products (below) with outputs: the paper's Figure 4.7.

    Products are centred and rid of their factors' own effects, unless `raw`. Up to three output elements are drawn.
    """
    found = result.correlations.required()
    rows = result.shown
    shown = [rows[round(k)] for k in np.linspace(0, len(rows) - 1, min(len(rows), MOST_OUTPUTS))]
    figure = Figure(figsize=(1.6 + (WIDTH - 1.6) * max(len(shown), 1.4) / MOST_OUTPUTS, 5.2), layout="constrained")
    spacing = {"height_ratios": [1, 1.6], "wspace": 0.06}
    grid = figure.subplots(2, len(shown), squeeze=False, sharex=True, sharey="row", gridspec_kw=spacing)
    for row, products, above, below in zip(shown, found.products(shown, raw), *grid, strict=True):
        values = found.with_outputs[row]
        above.bar(np.arange(len(values)) + 0.5, values, 0.8, color=[ORANGE if value < 0 else BLUE for value in values])
        for edge in _edges(found)[1][1:-1]:
            above.axvline(edge, color=RULE, linewidth=0.6)
        above.axhline(0, color=MUTED, linewidth=0.6)
        above.set(ylim=(-1, 1), yticks=[-1, 0, 1])
        above.spines[:].set_visible(False)
        above.tick_params(length=0, labelsize=TEXT - 1, labelcolor=MUTED)
        label(above, str(found.outputs[row]), y="correlation of a component" * bool(row == shown[0]))
        mesh = _heat_map(below, found, products, by_element=False)
    _colour_bar(figure, mesh, list(grid[1]), f"correlation of a {'raw' if raw else 'centred'} product")
    return figure


def _edges(found: Correlations) -> tuple[list[str], Array]:
    """The variables, and where the components of each start and end."""
    sizes = {name: len(list(group)) for name, group in groupby(element.variable for element in found.components)}
    return list(sizes), np.cumsum([0.0, *sizes.values()])


def _heat_map(axes: Axes, found: Correlations, values: Array, by_element: bool) -> QuadMesh:
    mesh = axes.pcolormesh(np.ma.masked_invalid(values), cmap=_SIGNED, vmin=-1, vmax=1, rasterized=True)
    names, edges = _edges(found)
    for edge in edges[1:-1]:
        axes.axhline(edge, color="white", linewidth=1.5)
        axes.axvline(edge, color="white", linewidth=1.5)
    ticks = (edges[1:] + edges[:-1]) / 2
    if by_element:
        names, ticks = list(map(str, found.components)), np.arange(0.5, len(values), dtype=np.float64)
    names = [plain(name) for name in names]
    axes.set_xticks(ticks, names, rotation=90 if sum(map(len, names)) > 24 else 0)
    axes.set_yticks(ticks, names)
    axes.set_ylim(len(values), 0)
    axes.tick_params(length=0, labelsize=TEXT - 1, labelcolor=INK)
    axes.spines[:].set_visible(False)
    return mesh


def _colour_bar(figure: Figure, mesh: QuadMesh, beside: list[Axes], text: str) -> None:
    bar = figure.colorbar(mesh, ax=beside, shrink=0.7, aspect=25, pad=0.02, ticks=[-1, 0, 1])
    bar.set_label(text, size=TEXT - 1, color=MUTED)
    bar.ax.tick_params(length=0, labelsize=TEXT - 1, labelcolor=MUTED)
    bar.ax.spines[:].set_visible(False)
