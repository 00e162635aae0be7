"""Suggests a batch of runs."""

from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ivcore.analysis.cautions import cautions
from ivcore.analysis.distribution import Distribution, Given
from ivcore.analysis.featured import percent
from ivcore.analysis.matching import Region
from ivcore.analysis.probability.answering import Answering, EmulatorsAt
from ivcore.analysis.suggestion import errors, goals
from ivcore.analysis.suggestion.choosing import Mask, Outlook, Squares, choose, total
from ivcore.analysis.suggestion.ground import Ground
from ivcore.analysis.suggestion.needs import Need, for_accuracy
from ivcore.emulation.emulator import Elements, Emulator
from ivcore.emulation.routes import PointBatch
from ivcore.parallel import one_blas_thread
from ivcore.readable import Glance, Readable, counted
from ivcore.runs.planning import with_fixed
from ivcore.schema.beliefs import Beliefs
from ivcore.schema.errors import UserError, listing
from ivcore.schema.events import Event, Events
from ivcore.schema.space import Array

if TYPE_CHECKING:
    import pandas as pd

    from ivcore.analysis.validation import Validation

Goal = Literal["accuracy", "event", "edge"]

MOST_SUGGESTED = 500
# Above this share of a precision, what the reducers left out matters more than what runs can teach.
_MOSTLY = 0.7
_MOST_PENDING = 1000
_FEWEST_POINTS, _POINTS_A_RUN = 1024, 4
# Some candidates lie this much further out than the points that matter, but none quite on a face of the box.
_STRETCH, _MARGIN = 1.25, 0.002
# With more runs than this, a fit is trusted to know where it is weak.
_MOST_RUNS_HEDGED = 2000
_PRECISIONS = {
    "accuracy": "The emulator's typical error is {} of the sd of what it predicts.",
    "event": "The emulator leaves the event's probability uncertain by {} of itself, at 95%.",
    "edge": "The emulator is expected to misjudge {} of the points that a wave would now leave.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Suggestion(Readable):
    """Runs to make next, the most useful first. `str()` gives the sentences that `ivcore suggest` prints."""

    goal: Goal
    table: "pd.DataFrame"
    """A row for each run, and a column for each input."""
    removed: Array
    """The share of the goal's loss that is expected to be gone after each of the new runs, with any pending."""
    notes: tuple[str, ...]
    cautions: tuple[str, ...]
    need: Need = field(repr=False)

    @cached_property
    def precision(self) -> float:
        """How well the goal is met before these runs, as a share; smaller is better."""
        return self.need.precision()

    @property
    def standing(self) -> str:
        """A sentence on the `precision`."""
        if not np.isfinite(self.precision):
            return "The emulator finds the event all but impossible, or all but certain. Check its threshold."
        return _PRECISIONS[self.goal].format(percent(self.precision))

    def is_out_of_reach(self, precision: float) -> bool:
        """Whether runs have done most of what they can, and cannot bring the goal to this precision."""
        return self.need.floor > _MOSTLY and self.need.floor * self.precision > precision

    def __str__(self) -> str:
        loss = "the variance of its errors" if self.goal == "accuracy" else "the doubt"
        gain = [f"These runs should remove about {min(share, 0.99):.0%} of {loss}." for share in self.removed[-1:]]
        return "\n".join([" ".join([self.standing, *gain]), *self.notes, *self.cautions])

    def _glance(self) -> Glance:
        return Glance("Suggested runs", str(self).splitlines(), self.table)


def check_request(n: int, elements: Elements, event: Events | None, distribution: Given, is_edge: bool) -> Goal:
    """The goal that these arguments name."""
    if not isinstance(n, Integral) or not 1 <= n <= MOST_SUGGESTED:
        raise UserError(
            f"The number of runs to suggest should be a whole number from 1 to {MOST_SUGGESTED}, not {n!r}. "
            "For more, refit between batches."
        )
    if (elements is not None) + (event is not None) + is_edge > 1:
        raise UserError("A batch has one goal. Give elements to predict better, an event or the edge, but only one.")
    if distribution is not None and event is None:
        raise UserError("Only an event's probability depends on the inputs' distribution. Give an event too.")
    return "edge" if is_edge else "accuracy" if event is None else "event"


def suggest(
    emulator: Emulator,
    n: int,
    elements: Elements = None,
    *,
    event: Events | None = None,
    distribution: Given = None,
    edge: Beliefs | None = None,
    region: Region | None = None,
    pending: Any = None,
    failed: Any = None,
    emulators_at: EmulatorsAt | None = None,
    validation: "Validation | None" = None,
    seed: int = 0,
) -> Suggestion:
    """The `n` runs that would do most for one goal.

    By default that is the accuracy of `elements`, or of the outputs. With `event` it is the event's probability under
    the inputs' `distribution`, and with beliefs as `edge` it is the edge of the set that meets them.
    Runs stay in the `region`, allow for the `pending` points, and keep away from the `failed` ones.
    """
    import pandas as pd

    goal = check_request(n, elements, event, distribution, edge is not None)
    random = np.random.default_rng([seed, emulator.runs])
    ground = Ground(emulator, region, failed, int(random.integers(2**31)))
    waiting, count = ground.given(pending), max(_FEWEST_POINTS, _POINTS_A_RUN * n)
    with one_blas_thread():
        if event is not None:
            inputs = Distribution.of(emulator.specification, distribution)
            need = goals.for_event(Answering(emulator, emulators_at), Event.of(event), inputs, ground, count, random)
        elif edge is not None:
            need = goals.for_edge(emulator, edge, ground, count, random)
        else:
            need = for_accuracy(emulator, emulator.select(elements), ground.uniform(count))
        if not need.losses:
            raise UserError("What was asked about is the same in every run, so no run can tell more. Name another.")
        errors.check_backends(emulator, need.losses)
        # A failed run is allowed for as if it had worked, so that the next batch does not go back to it.
        unit, removed = _chosen(emulator, need, ground, np.vstack([ground.failed, waiting]), n, goal == "accuracy")
    notes = []
    if allowed := min(len(waiting), _MOST_PENDING):
        notes.append(f"The batch allows for {counted(allowed, 'pending run')}.")
    if ground.avoids_crashes:
        notes.append("The batch keeps away from where runs have failed.")
    if len(unit) < n:
        notes.append(f"Of the {n} points asked for, {len(unit)} were found that are neither run nor pending.")
    warnings = cautions(emulator, need.losses, validation)
    if need.floor > _MOSTLY:
        names = [name for name, loss in need.losses.items() if total(loss, 0) > _MOSTLY**2 * total(loss, 1)]
        warnings += (
            f"About {need.floor:.0%} of that is down to the elements that were left out of {listing(names)}, and no "
            "run can remove it. In study.toml, `keep` the elements that matter, or raise `reduce.variance`.",
        )
    columns, entries = with_fixed(emulator.space.from_unit(unit), emulator.specification), emulator.specification.inputs
    table = pd.DataFrame({name: columns[name].astype(int if each.integer else float) for name, each in entries.items()})
    return Suggestion(goal, table, removed, tuple(notes), warnings, need)


def _chosen(emulator: Emulator, need: Need, ground: Ground, taken: Array, n: int, hedges: bool) -> tuple[Array, Array]:
    """Up to `n` points, and the share of the loss that is gone after each."""
    unit, is_free = _candidates(emulator, need, ground, taken)
    unit = np.vstack([unit, taken[-_MOST_PENDING:]])
    found = errors.correlations(emulator, PointBatch(emulator, unit), list(need.losses))
    outlooks = [Outlook(each, loss, need.own) for each, loss in zip(found, need.losses.values(), strict=True)]
    before, count = np.array([outlook.loss for outlook in outlooks]), len(outlooks)
    # Half the say goes to a process that was fitted to nothing, since a fit to few runs may be blind to its gaps.
    if hedges and emulator.runs <= _MOST_RUNS_HEDGED:
        correlation, variances = errors.unassuming(emulator.record.inputs, unit)
        outlooks.append(Outlook(correlation, Squares(variances[: len(need.unit)]), need.own))

    def worth(losses: Array) -> Array:
        return np.concatenate([need.worth(losses[:count]) / count, 1 / (losses[count:] + 1e-300)])

    places = np.arange(len(is_free), len(unit))
    chosen, losses = choose(outlooks, worth, unit, np.pad(is_free, (0, len(places))), places, n)
    return unit[chosen], 1 - losses[1:, :count] @ need.worth(before) / (before @ need.worth(before) + 1e-300)


def _candidates(emulator: Emulator, need: Need, ground: Ground, taken: Array) -> tuple[Array, Mask]:
    """The need's points and then some others, and which of them all may be run."""
    space, count = emulator.space, max(len(need.unit), _FEWEST_POINTS) // 4
    centre = need.unit.mean(axis=0)
    stretched = np.clip(centre + _STRETCH * (need.unit[-count:] - centre), _MARGIN, 1 - _MARGIN)
    others = space.snapped(np.vstack([stretched, ground.uniform(5 * count)[-count:]]))
    unit = np.vstack([need.unit, others[ground.holds(others)]])
    # A stochastic simulator may be run again at a point; any other would only repeat itself.
    is_stochastic = any(block.scatter for block in emulator.last_blocks.values())
    known = np.vstack([taken, emulator.record.inputs[: 0 if is_stochastic else None]])
    is_first = np.zeros(len(known) + len(unit), dtype=bool)
    is_first[np.unique(np.vstack([known, unit]).round(9), axis=0, return_index=True)[1]] = True
    return unit, is_first[len(known) :] & ((unit >= 0) & (unit <= 1)).all(axis=1)
