"""The figures of a validation."""

from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ivcore.analysis.featured import featured
from ivcore.analysis.validation import Validation
from ivcore.analysis.validation.diagnostics import Diagnostic
from ivcore.analysis.validation.scores import FAIR_ERROR
from ivcore.emulation.emulator import Emulator
from ivcore.report.figures import MOST_PANELS, along, quantity, title_of
from ivcore.report.style import BLUE, INK, MUTED, ORANGE, RULE, TEXT, label, legend, panels, plain

_MOST_POINTS, _MOST_BOXES = 1500, 8
_EXAMPLES = "Best run", "Median run", "Worst run"
_MARKS: dict[str, Any] = {"linestyle": "", "markersize": 3.5}
_DOTS: dict[str, Any] = _MARKS | {"marker": "o", "color": BLUE, "alpha": 0.6, "mew": 0}


def predicted_series(emulator: Emulator, validation: Validation, output: str) -> Figure:
    """The best, the median and the worst held-out run of a series: the prediction on the truth, and its error."""
    tested = validation.variables[output]
    dimension, x = along(tested.grid)
    x = x[tested.positions]
    figure, found = panels(2 * len(_EXAMPLES), height=2.1)
    for column, (title, truth) in enumerate(zip(_EXAMPLES, tested.examples, strict=True)):
        lower, _, guess, _, upper = tested.boxes[tested.route][:, column]
        above, below = found[column], found[column + len(_EXAMPLES)]
        for axes, base in ((above, 0), (below, guess)):
            axes.fill_between(x, lower - base, upper - base, color=BLUE, alpha=0.18, linewidth=0, label="95% interval")
            axes.plot(x, guess - base, color=BLUE, linewidth=1.6, label="emulator")
            axes.plot(x, truth - base, color=ORANGE, linewidth=1.4, dashes=(3, 2), label="simulator")
        label(above, title, y="" if column else quantity(emulator, output, tested.scale))
        label(below, "", dimension, "" if column else "difference from emulator")
    legend(figure)
    return figure


def chained_and_direct(emulator: Emulator, validation: Validation, output: str) -> Figure:
    """The paper's Figure 4.10: box plots of both emulators at a series' components, on the true series."""
    tested = validation.variables[output]
    dimension, x = along(tested.grid)
    x = x[tested.positions]
    columns = np.flatnonzero(np.isin(tested.positions, featured(emulator)[output]))
    columns = columns[:: 1 + (len(columns) - 1) // _MOST_BOXES]
    figure, found = panels(2 * len(_EXAMPLES), height=2.1)
    for run, (title, truth) in enumerate(zip(_EXAMPLES, tested.examples, strict=True)):
        above, below, places = found[run], found[run + len(_EXAMPLES)], np.arange(len(columns))
        above.plot(x, truth, color=INK, linewidth=1, label="simulator")
        below.axhline(0, color=INK, linewidth=1)
        for route, colour, side in (("chained", BLUE, -1), ("direct", ORANGE, 1)):
            boxes = tested.boxes[route][:, run, columns]
            for axes, at, (lower, first, median, third, upper) in (
                (above, x[columns] + side * np.ptp(x) / 70, boxes),
                (below, places + side * 0.16, boxes - truth[columns]),
            ):
                axes.vlines(at, lower, upper, colour, linewidth=1)
                axes.vlines(at, first, third, colour, linewidth=5, alpha=0.6, label=route)
                axes.plot(at, median, "_", color=colour, markersize=7)
        below.set_xticks(places, [f"{value:.4g}" for value in x[columns]])
        label(above, title, y="" if run else quantity(emulator, output, tested.scale))
        label(below, "", dimension, "" if run else "difference from simulator")
    legend(figure)
    return figure


def predicted_against_true(emulator: Emulator, validation: Validation) -> Figure:
    """For each variable, held-out predictions of its featured elements against the simulator's values."""
    results = list(validation.variables.items())[-MOST_PANELS:]
    figure, found = panels(len(results), height=2.6)
    for (name, tested), axes in zip(results, found, strict=True):
        step = 1 + tested.at_components[0].size // _MOST_POINTS
        truth, lower, guess, upper = tested.at_components[:, ::step].reshape(4, -1)
        missed = (truth < lower) | (truth > upper)
        axes.plot(truth[~missed], guess[~missed], label="inside its 95% interval", **_DOTS)
        axes.plot(truth[missed], guess[missed], marker="x", color=ORANGE, mew=0.9, label="outside it", **_MARKS)
        axes.plot(np.sort(truth), np.sort(truth), color=RULE, linewidth=1, zorder=0)
        axes.ticklabel_format(scilimits=(-2, 4))
        unit = quantity(emulator, name, tested.scale)
        label(axes, title_of(emulator, name), f"simulator, {unit}".rstrip(", "), "emulator")
    legend(figure)
    return figure


def errors_by_route(validation: Validation) -> Figure:
    """For each output, a bar for the error of each route."""
    names = [name for name, tested in validation.variables.items() if tested.route != "stage 1"][-MOST_PANELS:]
    figure, found = panels(len(names), height=1.6)
    for name, axes in zip(names, found, strict=True):
        rows = validation.summary[validation.summary["variable"] == name]
        colours = [BLUE if route == validation.variables[name].route else RULE for route in rows["route"]]
        bars = axes.barh(rows["route"], 100 * rows["nrmse"].fillna(0), color=colours)
        axes.bar_label(bars, fmt="%.3g", padding=3, color=INK, size=TEXT - 1)
        axes.set_yticks(range(len(rows)), list(rows["route"]))
        axes.set_xlim(0, 120 * rows["nrmse"].fillna(FAIR_ERROR).max() + 1e-9)
        axes.invert_yaxis()
        label(axes, name, "error, % of the spread between runs")
    return figure


def standardised_errors(validation: Validation) -> Figure:
    """For each block, the errors over their predicted sds against the predictions."""
    blocks = _by_block(validation)
    figure, found = panels(len(blocks), height=1.9)
    for (title, components), axes in zip(blocks.items(), found, strict=True):
        axes.axhspan(-2, 2, color=RULE, alpha=0.5, linewidth=0)
        means, errors = np.hstack([(each.mean, each.standardised) for each in components])
        axes.plot(means, errors, **_DOTS)
        label(axes, title, "prediction, standardised", "error / sd")
    return figure


def mahalanobis_distances(validation: Validation) -> Figure:
    """Each component's distance over its expectation, on the interval in which 95% should lie."""
    blocks = _by_block(validation, joint=True)
    figure, (axes,) = panels(1, height=0.5 + 0.22 * len(blocks))
    figure.set_figwidth(7)
    for row, components in enumerate(blocks.values()):
        band = np.divide(components[0].expected, len(components[0].pivoted))
        axes.hlines(row, band[0], band[1], RULE, linewidth=9, label="" if row else "95% range if correct")
        ratios = [each.mahalanobis / len(each.pivoted) for each in components]
        axes.plot(ratios, [row] * len(ratios), "o", color=BLUE, ms=4, label=None if row else "a component")
    axes.set_xscale("log", base=2)
    axes.update_datalim([(0.5, 0), (2, 0)])
    axes.autoscale_view()
    axes.xaxis.set_major_formatter("{x:.3g}")
    axes.set_yticks(range(len(blocks)), [plain(title) for title in blocks])
    axes.set_ylim(len(blocks) - 0.5, -0.5)
    label(axes, "", "distance over its expectation")
    legend(figure)
    return figure


def pivoted_errors(validation: Validation) -> Figure:
    """For each block, the pivoted Cholesky errors in their order, with their QQ plot beside them."""
    from scipy.special import stdtrit

    blocks = _by_block(validation, joint=True)
    figure, found = panels(2 * len(blocks), height=1.7, columns=4)
    for (title, components), ordered, qq in zip(blocks.items(), found[::2], found[1::2], strict=True):
        errors, dof = np.hstack([each.pivoted for each in components]), components[0].dof
        ordered.axhspan(-2, 2, color=RULE, alpha=0.5, linewidth=0)
        ordered.plot(np.hstack([1 + np.arange(len(each.pivoted)) for each in components]), errors, **_DOTS)
        expected = stdtrit(dof, (np.arange(len(errors)) + 0.5) / len(errors)) * np.sqrt(1 - 2 / dof)
        qq.plot(expected, expected, color=MUTED, linewidth=0.8)
        qq.plot(expected, np.sort(errors), **_DOTS)
        label(ordered, title, "pivoting order", "error")
        label(qq, "", "Student-t quantile")
    return figure


def _by_block(validation: Validation, joint: bool = False) -> dict[str, list[Diagnostic]]:
    blocks = defaultdict(list)
    for each in validation.blocks:
        if len(each.pivoted) or not joint:
            blocks[f"{each.component.variable}, {each.block}"].append(each)
    return dict(list(blocks.items())[-MOST_PANELS:])
