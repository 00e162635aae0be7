"""Figures of how inputs act: main effects, and shares along a series."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.lib.stride_tricks import sliding_window_view

from ivcore.analysis.featured import declared_scale, featured
from ivcore.analysis.sensitivity import NOTABLE, Sensitivity
from ivcore.report.figures import MOST_PANELS, along, quantity, series_of, title_of
from ivcore.report.style import BLUE, INK, MUTED, ORANGE, RULE, TEXT, label, legend, panels, plain
from ivcore.schema.elements import Element
from ivcore.schema.errors import UserError
from ivcore.schema.space import Array

_COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#999933", "#882255", "#8c6d4f")
_MOST_CURVES = 4
_LEAST_NAMED_BAND, _LETTERS_ACROSS = 0.09, 36


def main_effects(sensitivity: Sensitivity, elements: list[str] | None = None) -> Figure:
    """The paper's Figure 4.3: each element's mean as one input crosses its range, less its overall mean.

    By default it shows one component of each variable. Other `elements` must be among those analysed.
    """
    emulator, colours = sensitivity.responses.emulator, _colours(sensitivity)
    shown = _representatives(sensitivity) if elements is None else emulator.select(elements).elements
    for element in (element for element in shown if element not in sensitivity.elements):
        raise UserError(f"{element} was not analysed. Add it to the `elements` of the sensitivity analysis.")
    shown, curves = shown[-MOST_PANELS:], sensitivity.main_effects.groupby(["variable", "at"])
    figure, found = panels(len(shown))
    for element, axes in zip(shown, found, strict=True):
        shares = sensitivity.first[sensitivity.elements.index(element)]
        leaders = [sensitivity.inputs[k] for k in np.argsort(-shares)[:_MOST_CURVES] if shares[k] >= NOTABLE]
        ends = {}
        for name, curve in curves.get_group((element.variable, element.at)).groupby("input"):
            leads = name in leaders
            colour = colours.get(str(name), MUTED) if leads else RULE
            axes.plot(curve["quantile"], curve["effect"], color=colour, linewidth=1 + 0.8 * leads, zorder=2 + leads)
            if leads:
                ends[str(name)] = float(curve["effect"].iloc[-1])
        axes.axhline(0, color=INK, linewidth=0.7, dashes=(4, 3), zorder=2.5)
        height, gap = -np.inf, 0.09 * float(np.ptp(axes.get_ylim()))
        for name in sorted(ends, key=ends.__getitem__):
            height = max(ends[name], height + gap)
            axes.text(1, height, plain(name), color=colours.get(name, MUTED), size=TEXT - 1, va="center")
        axes.set_xlim(0, 1)
        axes.set_xticks([0, 0.5, 1], ["low", "middle", "high"])
        axes.ticklabel_format(axis="y", scilimits=(-2, 4))
        unit = quantity(emulator, element.variable, declared_scale(emulator, element.variable))
        label(axes, str(element), "each input across its range", unit or "main effect")
    return figure


def shares_along_series(sensitivity: Sensitivity) -> Figure:
    """First-order indices stacked along each series, to show control passing from one input to another."""
    emulator = sensitivity.responses.emulator
    if not (names := series_of(emulator)[-MOST_PANELS:]):
        raise UserError("No variable is a series that varies between runs. Draw the heat map of shares instead.")
    table, colours = sensitivity.along_series, _colours(sensitivity)
    colours = {
        name: colour for name, colour in colours.items() if (table["first"][table["input"] == name] >= NOTABLE).any()
    }
    figure, found = panels(len(names))
    for name, axes in zip(names, found, strict=True):
        grid, rows = emulator.variables[name].grid, table[table["variable"] == name]
        labels = rows["at"].unique()
        dimension, x = along(grid)
        x = x[[grid.position(at) for at in labels]]
        first = pd.DataFrame(rows["first"].to_numpy().reshape(len(labels), -1), columns=sensitivity.inputs).clip(0)
        bands = np.vstack([first[list(colours)].T, first.drop(columns=list(colours)).sum(axis=1)])
        axes.stackplot(x, bands, colors=[*colours.values(), RULE], edgecolor="white", linewidth=0.3)
        bands = np.nan_to_num(bands)
        for input_name, band, top in zip(colours, bands, bands.cumsum(axis=0), strict=False):
            _name_band(axes, input_name, x, top - band, top)
        axes.set(xlim=(x.min(), x.max()), ylim=(0, 1))
        axes.set_yticks([0, 0.5, 1], ["0", "50%", "100%"])
        scale = sensitivity.scales[name]
        label(axes, title_of(emulator, name), dimension, f"share of variance, {scale}")
    keys = {plain(name): colour for name, colour in colours.items()} | {"other inputs": RULE}
    legend(figure, {name: Line2D([], [], color=colour, linewidth=6) for name, colour in keys.items()})
    return figure


def _name_band(axes: Axes, name: str, x: Array, bottom: Array, top: Array) -> None:
    """Writes the name where the band has most room for it, if it has enough anywhere."""
    order, places = np.argsort(x), np.linspace(x.min(), x.max(), _LETTERS_ACROSS)
    if (width := len(name) + 3) > len(places):
        return
    low, high = (sliding_window_view(np.interp(places, x[order], edge[order]), width) for edge in (bottom, top))
    low, high = low.max(axis=1), high.min(axis=1)
    if (high - low)[best := (high - low).argmax()] >= _LEAST_NAMED_BAND:
        middle = places[best : best + width].mean(), (low[best] + high[best]) / 2
        axes.text(*middle, plain(name), color="white", size=TEXT - 1, ha="center", va="center")


def _colours(sensitivity: Sensitivity) -> dict[str, str]:
    """The inputs that matter most each have one colour, in both figures."""
    weights = sensitivity.greatest.groupby("input", sort=False)["total"].sum().sort_values(ascending=False)
    return dict(zip(weights.index[weights >= NOTABLE], _COLOURS, strict=False))


def _representatives(sensitivity: Sensitivity) -> list[Element]:
    """The middle one of each variable's components."""
    emulator = sensitivity.responses.emulator
    return [
        Element(variable=name, at=emulator.variables[name].grid.at(int(positions[len(positions) // 2])))
        for name, positions in featured(emulator).items()
    ]
