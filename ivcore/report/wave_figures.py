"""Figures of history matching. Each gives a matplotlib `Figure` that pyplot does not know of."""

from collections.abc import Mapping
from itertools import combinations, product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from ivcore.analysis.history import History
from ivcore.analysis.matching.projection import Projection
from ivcore.analysis.matching.result import volume_share
from ivcore.report.figures import along
from ivcore.report.style import BLUE, INK, MUTED, ORANGE, PALE, RULE, SHARES, TEXT, label, legend, panels
from ivcore.schema.errors import UserError
from ivcore.schema.space import Array

MOST_ELEMENTS = 12
_MOST_DOTS, _DOTS_A_WAVE = 1500, 300
# Blues are within the cutoff and oranges beyond it.
_IMPLAUSIBILITY = ListedColormap([BLUE, "#5ba6d3", "#b9dbef", "#fbe5d6", "#eda673", ORANGE])
_NEAR_MISSES = ListedColormap(["#fdf3ea", "#fad9c0", "#f3b78b", "#e68c4c", ORANGE, "#8f3f00"])
_LEVELS = np.array([0, 1 / 3, 2 / 3, 1, 2, 5])
_SHARE = FuncFormatter(lambda share, _: volume_share(share))


def implausibility_and_depth(projection: Projection, units: Mapping[str, str] | None = None) -> Figure:
    """The least implausibility below the diagonal, the optical depth above it, and each input alone on it."""
    names, edges, count = projection.inputs, projection.edges, len(projection.inputs)
    figure, found = panels(count**2, height=min(2.6, 7.4 / count), columns=count)
    if count == 1:
        figure.set_figwidth(4.8)
    levels = BoundaryNorm([*(projection.cutoff * _LEVELS)], _IMPLAUSIBILITY.N, extend="max")
    colours, least = _IMPLAUSIBILITY, np.minimum(projection.least, 1e9)
    if least.min() > projection.cutoff:  # all would be one colour, which would hide where the near misses are
        colours = _NEAR_MISSES
        levels = BoundaryNorm(least.min() * np.array([1, 1.1, 1.25, 1.5, 2, 4]), colours.N, extend="max")
    depths = Normalize(0, projection.depth[~np.eye(count, dtype=bool)].max(initial=0) or 1)
    for (row, column), axes in zip(product(range(count), repeat=2), found, strict=True):
        x, y = edges[column], edges[row]
        if row == column:
            axes.stairs(projection.depth[row, row].diagonal(), x, fill=True, color=PALE)
            axes.set_ylim(0, None if projection.depth.any() else 1)
            axes.yaxis.set_major_formatter(_SHARE)
        elif row > column:
            axes.pcolormesh(x, y, least[row, column], cmap=colours, norm=levels, rasterized=True)
        else:
            depth = np.ma.masked_equal(projection.depth[row, column], 0)
            axes.pcolormesh(x, y, depth, cmap=SHARES, norm=depths, rasterized=True)
            axes.set_facecolor("#e4e1dc")
        _span(axes, "x", x, projection.is_log[column])
        if row != column:
            _span(axes, "y", y, projection.is_log[row])
        label(axes, "", _named(names[column], units), "share left" if row == column else names[row])
    if count > 1:
        bars = {
            "least implausibility (below the diagonal)": (ScalarMappable(levels, colours), "%.3g"),
            "optical depth (above the diagonal); grey is none": (ScalarMappable(depths, SHARES), _SHARE),
        }
        for name, (key, form) in bars.items():
            bar = figure.colorbar(key, figure.add_axes((0, 0, 1, 1)), orientation="horizontal", format=form)
            bar.set_label(name, fontsize=TEXT - 1, color=INK)
            bar.ax.tick_params(color=RULE, labelcolor=MUTED, labelsize=TEXT - 1)
            bar.ax.spines[:].set_visible(False)
    return figure


def runs_by_belief(history: History) -> Figure:
    """The first wave's runs along pairs of inputs, by whether they meet the beliefs: the paper's Figure 4.4a."""
    runs = history.runs
    figure, pairs = _pairs(history)
    rows = np.flatnonzero(runs.stages[0])[:_MOST_DOTS]
    for axes, x, y in pairs:
        for meets, colour, name in ((False, ORANGE, "fails a belief"), (True, BLUE, "meets every belief")):
            shown = rows[runs.meets[rows] == meets]
            _dots(axes, runs.points[x][shown], _heights(runs.points, x, y)[shown], colour, name, len(rows))
    legend(figure)
    return figure


def series_by_belief(history: History) -> Figure:
    """Output series, by whether their runs meet the beliefs about intermediates: the paper's Figure 4.4b."""
    runs = history.runs
    if not runs.series:
        raise UserError("No output is a series. Draw `runs_against_targets` instead.")
    meets = (runs.meets if runs.meets_processes is None else runs.meets_processes)[runs.stages[0]]
    about = "" if runs.meets_processes is None else " about intermediates"
    kinds = (False, ORANGE, f"fails a belief{about}"), (True, BLUE, f"meets the beliefs{about}")
    figure, found = panels(len(runs.series), height=3, columns=2)
    for (grid, values), axes in zip(runs.series, found, strict=True):
        dimension, x = along(grid)
        for kind, colour, name in kinds:
            axes.plot([], [], color=colour, label=name)
            if len(shown := values[meets[: len(values)] == kind]):
                axes.plot(x, shown.T, color=colour, linewidth=0.7, alpha=0.55)
        if _is_wide(values):
            _log(axes, "y")
        label(axes, grid.variable, dimension, history.units[grid.variable])
    legend(figure)
    return figure


def region_left(history: History) -> Figure:
    """Points of the region, and the runs inside it, on the original axes: the paper's Figure 4.5."""
    figure, pairs = _pairs(history)
    runs, rows = history.runs, np.flatnonzero(history.runs.stages[-1])[-_MOST_DOTS:]
    sample = {name: values[:_MOST_DOTS] for name, values in history.sample.items()}
    for axes, x, y in pairs:
        _dots(axes, sample[x], _heights(sample, x, y), PALE, "the region", 300)
        _dots(axes, runs.points[x][rows], _heights(runs.points, x, y)[rows], INK, "runs inside it", _MOST_DOTS)
    legend(figure)
    return figure


def before_and_after(history: History) -> Figure:
    """Each element in the first wave's runs and in the region's, in the same bins: the paper's Figure 4.6."""
    runs = history.runs
    figure, found = _elements(history, "x")
    for axes, values, is_log in found:
        finite = values[np.isfinite(values)]
        bins = np.histogram_bin_edges(np.log(finite) if is_log else finite, 30)
        bins = np.exp(bins + 1e-9 * np.linspace(-1, 1, len(bins))) if is_log else bins
        before, after = (np.histogram(values[rows], bins)[0] / max(rows.sum(), 1) for rows in runs.stages[[0, -1]])
        axes.stairs(before, bins, color=INK, linewidth=1.1, zorder=3, label="runs of the first wave")
        axes.stairs(after, bins, color=BLUE, alpha=0.6, fill=True, label="runs in the region")
        axes.yaxis.set_major_formatter(_SHARE)
        axes.set_ylabel("share of the runs", fontsize=TEXT - 1, color=MUTED)
    legend(figure)
    return figure


def runs_against_targets(history: History) -> Figure:
    """Each element in the runs of each wave, and lastly in those inside the region."""
    runs, random = history.runs, np.random.default_rng(0)
    figure, found = _elements(history, "y")
    drawn = [random.permutation(np.flatnonzero(rows))[:_DOTS_A_WAVE] for rows in runs.stages]
    rows = np.concatenate(drawn)
    places = np.repeat(np.arange(len(drawn)), list(map(len, drawn))) + random.uniform(-0.28, 0.28, len(rows))
    step = -(-len(drawn) // 8)
    for axes, values, _ in found:
        for meets, colour, name in ((False, ORANGE, "fails a belief"), (True, BLUE, "meets every belief")):
            shown = runs.meets[rows] == meets
            _dots(axes, places[shown], values[rows[shown]], colour, name, len(rows))
        ticks = range(0, len(drawn) - step, step)
        axes.set_xticks([*ticks, len(drawn) - 1], [*(str(tick + 1) for tick in ticks), "left"])
        axes.set_xlim(-0.5, len(drawn) - 0.5)
        axes.set_xlabel("wave", fontsize=TEXT - 1, color=MUTED)
    legend(figure)
    return figure


def volume_by_wave(history: History) -> Figure:
    """With two standard errors each way. An empty region is drawn at its upper bound."""
    figure, (axes,) = panels(1, height=2.4, columns=2)
    volumes, errors = np.r_[1, history.table["volume"]], np.r_[0, history.table["error"]]
    waves, heights = np.arange(len(volumes)), np.asarray(np.where(volumes > 0, volumes, errors))
    left = volumes > 0
    bars = np.minimum(2 * errors, 0.9 * volumes)[left], 2 * errors[left]
    axes.errorbar(waves[left], volumes[left], bars, color=BLUE, marker="o", markersize=5, linewidth=1.4)
    axes.plot(waves[~left], heights[~left], "v", color=ORANGE)
    for wave in waves[1:] if len(waves) < 9 else waves[-1:]:
        text = volume_share(volumes[wave]) if left[wave] else "empty"
        axes.annotate(text, (wave, heights[wave]), (5, 5), textcoords="offset points", size=TEXT - 1, color=INK)
    if heights.min() < 0.05:
        _log(axes, "y")
    else:
        axes.set_ylim(0, 1.1)
    axes.yaxis.set_major_formatter(_SHARE)
    axes.set_xticks(waves[:: -(-len(waves) // 10)])
    axes.set_xlim(-0.1 * waves[-1], 1.2 * waves[-1])
    label(axes, "Share of the original space that is left", "after wave")
    return figure


def _pairs(history: History) -> tuple[Figure, list[tuple[Axes, str, str]]]:
    """A panel for each pair of the three inputs that matter most. A single input has a strip to itself."""
    projection, ranges = history.projection, history.inputs[["low", "high"]].to_numpy()
    names = projection.inputs[:3]
    pairs = list(combinations(names, 2)) or [(names[0], names[0])]
    figure, found = panels(len(pairs), height=2.7 if len(names) > 1 else 0.9)
    for axes, pair in zip(found, pairs, strict=True):
        for which, name in zip("xy", pair, strict=True):
            _span(axes, which, ranges[names.index(name)], projection.is_log[names.index(name)])
        label(axes, "", *(_named(name, history.units) for name in pair))
        if len(names) == 1:
            axes.set(yscale="linear", ylim=(-1, 1), yticks=[], ylabel="")
            axes.spines["left"].set_visible(False)
    return figure, [(axes, x, y) for axes, (x, y) in zip(found, pairs, strict=True)]


def _heights(points: dict[str, Array], x: str, y: str) -> Array:
    return points[y] if x != y else np.zeros(len(points[x]))


def _elements(history: History, which: str) -> tuple[Figure, list[tuple[Axes, Array, bool]]]:
    """A panel for each of the elements that most runs fail, with what its belief allows marked along one axis."""
    runs = history.runs
    is_allowed = (runs.allowed[:, 0] <= runs.values) & (runs.values <= runs.allowed[:, 1])
    shown = np.sort(np.argsort(is_allowed[runs.stages[0]].sum(axis=0), kind="stable")[:MOST_ELEMENTS])
    figure, found = panels(len(shown))
    made = []
    for k, axes in zip(shown, found, strict=True):
        values, bounds = runs.values[:, k], runs.allowed[k]
        if is_log := _is_wide(values) and bounds[1] > 0:
            _log(axes, which)
        line = axes.axvline if which == "x" else axes.axhline
        for count, bound in enumerate(bounds[np.isfinite(bounds) & ((bounds > 0) | (not is_log))]):
            line(bound, color=MUTED, linestyle="--", linewidth=1, zorder=4, label=None if count else "allowed limit")
        label(axes, runs.elements[k], **{which: history.units[runs.elements[k]]})
        made.append((axes, values, bool(is_log)))
    return figure, made


def _named(name: str, units: Mapping[str, str] | None) -> str:
    return f"{name} ({units[name]})" if units and units[name] else name


def _is_wide(values: Array) -> bool:
    finite = values[np.isfinite(values)]
    return bool(finite.size and finite.min() > 0 and 30 * np.quantile(finite, 0.1) < finite.max())


def _dots(axes: Axes, x: Array, y: Array, colour: str, name: str, crowd: int) -> None:
    size = float(np.clip(110 / np.sqrt(crowd + 1), 3, 5.5))
    axes.plot(x, y, "o", color=colour, ms=size, mew=0, alpha=0.8, label=name, clip_on=False)


def _log(axes: Axes, which: str) -> None:
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_major_locator(LogLocator(numticks=5))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())


def _span(axes: Axes, which: str, edges: Array, is_log: bool) -> None:
    axis = axes.xaxis if which == "x" else axes.yaxis
    if is_log:
        _log(axes, which)
        # Within a decade or so, a log axis would crowd its labels or have none.
        if edges[-1] < 30 * edges[0]:
            ticks = np.geomspace(edges[0], edges[-1], 3)
            axis.set_ticks(ticks, [f"{tick:.{3 if edges[-1] > 1.1 * edges[0] else 6}g}" for tick in ticks])
    axes.set(**{f"{which}lim": (edges[0], edges[-1])})
