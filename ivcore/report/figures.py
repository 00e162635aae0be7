"""One function a figure. Each gives a matplotlib `Figure` that pyplot does not know of."""

from collections.abc import Mapping
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ivcore.analysis.featured import declared_scale, featured
from ivcore.analysis.sensitivity import NOTABLE, Sensitivity
from ivcore.emulation.emulator import Emulator
from ivcore.emulation.ensemble import Ensemble
from ivcore.emulation.screening import usable_runs
from ivcore.emulation.transforms import Transform
from ivcore.report.style import BLUE, INK, MUTED, ORANGE, SHARES, TEXT, WIDTH, label, legend, panels, plain
from ivcore.schema.elements import Grid

if TYPE_CHECKING:
    import xarray as xr

MOST_PANELS = 24
MOST_ROWS = 120


def series_of(emulator: Emulator) -> list[str]:
    """The variables that vary from run to run and lie along one dimension."""
    return [
        name
        for name, prepared in emulator.variables.items()
        if len(prepared.grid.shape) == 1 and prepared.grid.size > 1 and prepared.size
    ]


def principal_variables(emulator: Emulator, runs: "Mapping[Any, xr.DataArray]") -> Figure:
    """The spread of each series over the runs, with the elements that stand for it."""
    usable, _ = usable_runs(emulator.specification, Ensemble.of(emulator.specification, runs))
    names, kept = series_of(emulator)[-MOST_PANELS:], featured(emulator)
    figure, found = panels(len(names))
    for name, axes in zip(names, found, strict=True):
        scale = declared_scale(emulator, name)
        dimension, x = along(emulator.variables[name].grid)
        low, middle, high = np.quantile(scale.forward(usable.read(name)), [0.05, 0.5, 0.95], axis=0)
        axes.fill_between(x, low, high, color=BLUE, alpha=0.18, linewidth=0, label="middle 90% of the runs")
        axes.plot(x, middle, color=BLUE, linewidth=1.4, label="median")
        axes.plot(x[kept[name]], middle[kept[name]], "o", color=ORANGE, mec="white", ms=6.5, label="component")
        axes.ticklabel_format(axis="y", scilimits=(-2, 4))
        label(axes, title_of(emulator, name), dimension, quantity(emulator, name, scale))
    legend(figure)
    return figure


def variance_shares(sensitivity: Sensitivity) -> Figure:
    """The paper's Table 4.4: first-order indices by element and input, in brackets where they could be 0."""
    elements, shares = sensitivity.elements[-MOST_ROWS:], sensitivity.first[-MOST_ROWS:]
    errors, (rows, columns) = sensitivity.first_error[-MOST_ROWS:], shares.shape
    inputs = [plain(name) for name in sensitivity.inputs]
    longest = max(len(plain(str(element))) for element in elements), max(map(len, inputs))
    cell = min(0.8, max(0.3, (WIDTH - 1.2) / columns))
    upright = longest[1] * 0.078 > cell
    size = 0.6 + 0.08 * longest[0] + cell * columns, 0.5 + upright * 0.075 * longest[1] + 0.21 * rows
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.add_subplot()
    axes.pcolormesh(np.ma.masked_invalid(shares), cmap=SHARES, vmin=0, vmax=1, edgecolor="white", linewidth=0.6)
    for row, column in np.argwhere(shares >= NOTABLE):
        share = shares[row, column]
        colour = "white" if share > 0.5 else INK
        text = f"{100 * share:.0f}" if share > errors[row, column] else f"({100 * share:.0f})"
        axes.text(column + 0.5, row + 0.54, text, ha="center", va="center", color=colour, size=TEXT - 1)
    for row in np.flatnonzero(np.isnan(shares).all(axis=1)):
        axes.text(0.1, row + 0.54, "constant", va="center", color=MUTED, size=TEXT - 1)
    for edge in np.cumsum([len(list(group)) for _, group in groupby(element.variable for element in elements)])[:-1]:
        axes.axhline(edge, color=MUTED, linewidth=0.6)
    axes.set_xticks(np.arange(columns) + 0.5, inputs, rotation=90 if upright else 0)
    axes.set_yticks(np.arange(rows) + 0.5, [plain(str(element)) for element in elements])
    axes.tick_params(length=0, labeltop=True, labelbottom=rows > 30, labelsize=TEXT - 1, labelcolor=INK)
    axes.spines[:].set_visible(False)
    axes.invert_yaxis()
    return figure


def along(grid: Grid) -> tuple[str, NDArray[np.float64]]:
    """The name of a series' dimension, and where its elements stand on an axis."""
    ((dimension, labels),) = grid.coords.items()
    if any(isinstance(each, str) for each in labels):
        return f"position along {dimension}", np.arange(1.0, grid.size + 1)
    return dimension, np.array(labels, dtype=float)


def title_of(emulator: Emulator, name: str) -> str:
    description = emulator.specification.variables[name].description
    return f"{name}: {description}" if description else name


def quantity(emulator: Emulator, name: str, scale: Transform) -> str:
    unit = emulator.specification.variables[name].unit
    return unit if scale.name == "none" else f"{scale} of {unit or name}"
