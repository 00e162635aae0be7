"""What the trials showed of one variable."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ivcore.analysis.featured import declared_scale, featured
from ivcore.analysis.validation.scores import Scores
from ivcore.analysis.validation.sufficiency import Sufficiency, sufficiency
from ivcore.analysis.validation.trials import Trial, default_route
from ivcore.emulation.emulator import Emulator
from ivcore.emulation.preparing import Positions
from ivcore.emulation.transforms import Transform
from ivcore.schema.elements import Grid
from ivcore.schema.space import Array

ROUTES = ("reduction", "stage 1", "stage 2", "chained", "stacked", "direct")

# A variable whose largest values are this many times its median is hard to follow without a log.
_SKEWED = 10.0


@dataclass(frozen=True, repr=False)
class Tested:
    """Values are on `scale`, and arrays over elements follow `positions`."""

    grid: Grid
    scale: Transform
    route: str
    """The one that predictions take by default."""
    positions: Positions
    scores: dict[str, Scores]
    """By route."""
    at_components: Array
    """(4, runs, featured elements) the truth, then the default route's lower limit, median and upper limit."""
    examples: Array
    """(3, elements) the runs that the default route predicts best, middling and worst."""
    boxes: dict[str, Array]
    """For each route, the (5, 3, elements) quantiles of those runs at 2.5, 25, 50, 75 and 97.5%."""
    noise: float
    """The share of the squared error that is the scatter of replicates, which no emulator can predict."""
    points: int
    """How many distinct points the tested runs lie at."""
    wants_log: bool
    wild_runs: list[int]
    sufficiency: Sufficiency | None
    """For an output that has intermediates."""

    @classmethod
    def of(cls, emulator: Emulator, trials: Sequence[Trial], name: str, positions: Positions) -> Self:
        prepared, scale, route = emulator.variables[name], declared_scale(emulator, name), default_route(emulator, name)
        truth = scale.forward(np.vstack([trial.runs.read(name)[:, positions] for trial in trials]))
        routes = {route, *(each for trial in trials for each in trial.guesses[name] if prepared.size)}
        if prepared.size and prepared.grid.size > 1:
            routes.add("reduction")
        if name in emulator.chained_outputs and trials[0].chains:
            routes.add("chained")

        def predicted(by: str) -> Array:
            return scale.forward(np.concatenate([trial.quantiles(name, positions, by) for trial in trials], axis=1))

        default = predicted(route)
        order = np.argsort(np.nansum((default[2] - truth) ** 2, axis=1))
        examples, scores, boxes = order[[0, len(order) // 2, -1]], {}, {}
        for each in sorted(routes, key=ROUTES.index):
            quantiles = default if each == route else predicted(each)
            scores[each], boxes[each] = Scores.of(truth, quantiles), quantiles[:5, examples]
        columns = np.isin(positions, featured(emulator)[name])
        shown = truth[:, columns]
        is_skewed = bool(shown.min() >= 0 and (shown.max(axis=0) > _SKEWED * np.median(shown, axis=0)).any())
        separates = sufficiency(emulator, name) if name in emulator.chained_outputs else Sufficiency()
        return cls(
            prepared.grid,
            scale,
            route,
            positions,
            scores,
            at_components=np.array([shown, *default[0:5:2][..., columns]]),
            examples=truth[examples],
            boxes=boxes,
            noise=_noise(emulator, name, trials),
            points=sum(len(np.unique(trial.runs.points, axis=0)) for trial in trials),
            wants_log=is_skewed and scale.name == "none" and prepared.transform.name != "log",
            wild_runs=emulator.record.wild_runs(name) if prepared.size else [],
            sufficiency=separates if route == "stacked" else None,
        )

    @property
    def runs(self) -> int:
        return int(self.at_components.shape[1])


def _noise(emulator: Emulator, name: str, trials: Sequence[Trial]) -> float:
    """Set against the errors as measured, so that a claim of noise cannot excuse more than replicates show."""
    if not (block := emulator.last_blocks.get(name)) or not block.scatter:
        return 0.0
    noise, squares = 0.0, 1e-300
    for trial in (trial for trial in trials if trial.truths[name].size):
        noise += block.scatter.variance(emulator.space.to_unit(trial.runs.points)).mean(axis=1).sum()
        guess = trial.guesses[name][default_route(trial.emulator, name)].predicted
        squares += np.mean((trial.truths[name] - guess.mean) ** 2, axis=1).sum()
    return float(min(noise / squares, 1.0))
