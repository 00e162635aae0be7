"""The pools of a simulator and the fluxes between them: the paper's Figure 4.1. Lengths are inches."""

from collections import defaultdict

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from ivcore.report.style import BLUE, INK, MUTED, TEXT, plain
from ivcore.schema.errors import UserError
from ivcore.schema.specification import Specification

_BOX = {"boxstyle": "round,pad=0.7,rounding_size=0.5", "facecolor": "#e3f0f8", "edgecolor": BLUE, "linewidth": 1.0}
_BEND, _ROOM = 0.2, 0.6


def fluxes_of(specification: Specification) -> dict[tuple[str, str], list[str]]:
    """The intermediates by their source and sink. An end that is not named is empty."""
    fluxes = defaultdict(list)
    for name, entry in specification.intermediates.items():
        if entry.source != entry.sink:
            fluxes[entry.source, entry.sink].append(name)
    return dict(fluxes)


def pool_diagram(specification: Specification) -> Figure:
    """Pools on a ring, in the order in which the intermediates name them, and an arrow for each flux."""
    if not (fluxes := fluxes_of(specification)):
        raise UserError('No intermediate has a source or a sink. Give some, as in uptake = { source = "soil" }.')
    pools = list(dict.fromkeys(pool for ends in fluxes for pool in ends if pool))
    radius = max(1.5, 0.24 * len(pools))
    angles = np.pi * (0.5 + 1 / len(pools)) - 2 * np.pi * np.arange(len(pools)) / len(pools)
    places = dict(zip(pools, radius * np.column_stack([1.6 * np.cos(angles), np.sin(angles)]), strict=True))
    # A flux with one end comes from, or goes to, a point outside the ring.
    ends = {
        (a, b): [places[pool] if pool else 1.6 * places[a or b] + [0, side] for pool, side in ((a, 0.35), (b, -0.35))]
        for a, b in fluxes
    }
    points, margin = np.vstack(list(ends.values())), [0.5 + 0.05 * max(len(plain(pool)) for pool in pools), 0.55]
    low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
    figure = Figure(figsize=tuple(high - low))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    axes.set_axis_off()
    boxes = {
        pool: axes.text(x, y, plain(pool), ha="center", va="center", size=TEXT + 1, color=INK, bbox=_BOX)
        for pool, (x, y) in places.items()
    }
    for text in boxes.values():
        text.set_zorder(1)  # an arrow can stop at a box only once that has been drawn
    taken = list(places.values())
    for (source, sink), names in fluxes.items():
        (start, end), bend = ends[source, sink], -_BEND * ((sink, source) in fluxes and bool(source and sink))
        tail, head = (boxes[pool].get_bbox_patch() if pool else None for pool in (source, sink))
        arrow = FancyArrowPatch(
            tuple(start), tuple(end), arrowstyle="-|>", connectionstyle=f"arc3,rad={bend}", patchA=tail, patchB=head
        )
        arrow.set(mutation_scale=14, color=MUTED, linewidth=1.3, zorder=2)
        axes.add_patch(arrow)
        # Away from the pools and the other labels, since arrows may cross.
        step = end - start
        spots = start + np.array([[0.5]] if bend else [[0.5], [0.35], [0.65]]) * step
        spots += bend / 2 * np.array([step[1], -step[0]])
        room = np.linalg.norm(spots[:, None] - np.array(taken), axis=2).min(axis=1)
        x, y = spot = spots[np.minimum(room, _ROOM).argmax()]
        taken.append(spot)
        clear = {"facecolor": "white", "linewidth": 0, "pad": 2}
        axes.text(
            x, y, plain(", ".join(names)), ha="center", va="center", size=TEXT, color=BLUE, weight="bold", bbox=clear
        )
    return figure
