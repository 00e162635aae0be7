"""The figure of two simulators side by side."""

import numpy as np
from matplotlib.figure import Figure

from ivcore.analysis.comparison import Comparison
from ivcore.report.style import BLUE, INK, MUTED, ORANGE, TEXT, label, legend, panels, plain

_MOST_PANELS = 24
_LOUD, _QUIET = {"color": INK, "weight": "bold"}, {"color": MUTED}


def compared_ranges(comparison: Comparison) -> Figure:
    """The middle 90% and the median of each shared variable in both, in the order of the comparison's table."""
    names, emulator = list(comparison.table["variable"])[:_MOST_PANELS], comparison.emulators[0]
    figure, found = panels(len(names))
    for name, axes in zip(names, found, strict=True):
        ranges, variable = comparison.ranges[name], emulator.specification.variables[name]
        coords, differs = emulator.variables[name].grid.coords, ranges.distance > comparison.threshold
        labels = next(iter(coords.values())) if len(coords) == 1 else ("",)
        is_numbered = not any(isinstance(each, str) for each in labels)
        x = np.array([labels[k] for k in ranges.positions] if is_numbered else ranges.positions, dtype=float)
        for side, colour in enumerate((BLUE, ORANGE)):
            low, median, high = ranges.quantiles[side]
            text = f"median and middle 90% of {plain(comparison.names[side])}"
            if len(x) > 1:
                axes.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)
                axes.plot(x, median, color=colour, linewidth=1.5, linestyle=("-", "--")[side], label=text)
            else:
                axes.vlines(side, low, high, color=colour, alpha=0.3, linewidth=16)
                axes.plot(side, median, "os"[side], color=colour, label=text)
                axes.set(xlim=(-1, 2), xticks=[])
        if len(x) > 1 and differs.any():
            foot = axes.get_xaxis_transform()
            axes.plot(x[differs], 0 * x[differs] + 0.015, "s", transform=foot, c=INK, ms=2, label="where they differ")
        if variable.transform == "log" and 0 < 30 * ranges.quantiles.min() < ranges.quantiles.max():
            axes.set_yscale("log")
        else:
            axes.ticklabel_format(axis="y", scilimits=(-2, 4))
        axes.margins(y=0.14)
        dimension = next(iter(coords)) if is_numbered else "position"
        label(axes, f"{name}: {variable.description}".removesuffix(": "), dimension * (len(x) > 1), variable.unit)
        verdict, look = ("differs", _LOUD) if differs.any() else ("no clear difference", _QUIET)
        axes.text(1, 0.97, verdict, look, transform=axes.transAxes, ha="right", va="top", size=TEXT - 1)
    legend(figure)
    return figure
