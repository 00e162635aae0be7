"""The runs of the current wave: which they are, and new ones from the region that earlier waves left."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ivcore.runs import design, planning, thinning
from ivcore.runs.design import RUNS_AT_ONCE, Ids
from ivcore.runs.store import DONE, FAILED, PENDING, RunStore
from ivcore.schema.space import Array, InputSpace
from ivcore.schema.specification import Specification
from ivcore.schema.study_file import DesignSettings

# Points are picked in batches, each beside so many of the latest runs, which keeps the cost linear in their number.
_POINTS_AT_ONCE, _MOST_BESIDE = 500, 4096
_CANDIDATES_A_POINT, _FEWEST_CANDIDATES = 6, 1000


@dataclass(frozen=True)
class Within:
    """What a design needs to know of a region. Points are (points, varied inputs), in the inputs' own units."""

    wave: int
    contains: Callable[[Array], NDArray[np.bool_]]
    sample: Callable[[int, int], Array]
    """Uniform points, from a count and a seed."""

    def holding(self, store: RunStore, specification: Specification, ids: Ids) -> Ids:
        """Those of the runs that lie in the region."""
        points = planning.varied(store, specification, ids)
        usable = InputSpace(specification.varied).usable(points).all(axis=1)
        return ids[usable][self.contains(points[usable])] if usable.any() else ids[:0]


def current_runs(store: RunStore, specification: Specification, within: Within | None, awaited: Ids) -> Ids:
    """The runs that count towards the current wave. Those of a wave that was undone do, unless yet to be started."""
    waves = store.column("wave", np.arange(len(store)))
    is_started = store.status != PENDING
    is_started[awaited] = True
    wave = within.wave if within else planning.FIRST_WAVE
    ids = np.flatnonzero((waves == wave) | (is_started & (waves > wave)))
    return within.holding(store, specification, ids) if within else ids


def add_runs(
    store: RunStore,
    specification: Specification,
    settings: DesignSettings,
    count: int,
    within: Within | None,
    awaited: Ids,
) -> None:
    """Give the current wave `count` more pending runs. Runs that another wave never started are used first."""
    own = current_runs(store, specification, within, awaited)
    spare = np.setdiff1d(store.ids(PENDING), np.union1d(own, awaited))[:count]
    if within is None:
        if len(spare):
            planning.redesign_pending(store, specification, settings, spared=np.setdiff1d(store.ids(PENDING), spare))
            store.move_to_wave(spare, planning.FIRST_WAVE)
        planning.extend(store, specification, settings, count - len(spare))
        return
    lacking = planning.lacking_replicates(store, specification, settings.replicates, own)[:count]
    beside = np.union1d(own, within.holding(store, specification, store.ids(DONE)))
    new = _new_points(store, specification, within, beside, -((len(lacking) - count) // settings.replicates))
    reused, added = np.split(np.vstack([lacking, np.repeat(new, settings.replicates, axis=0)])[:count], [len(spare)])
    if len(reused):
        store.replace_points(spare, planning.with_fixed(reused, specification))
        store.move_to_wave(spare, within.wave)
    if len(added):
        seeds = design.run_seeds(specification.seed, len(store) + np.arange(len(added)))
        store.append(planning.with_fixed(added, specification), seeds, within.wave)


def _new_points(store: RunStore, specification: Specification, within: Within, beside: Ids, count: int) -> Array:
    space, random = InputSpace(specification.varied), np.random.default_rng([specification.seed, len(store)])
    if not count:
        return np.empty((0, len(space.names)))
    batches = -(-count // _POINTS_AT_ONCE)
    drawn = within.sample(max(_FEWEST_CANDIDATES, _CANDIDATES_A_POINT * count), int(random.integers(2**31)))
    risk = _crash_risk(store, specification)
    taken, found = planning.unit_points(store, specification, beside[-_MOST_BESIDE:]), []
    for batch, part in enumerate(np.array_split(random.permutation(drawn), batches)):
        wanted, candidates = len(range(batch, count, batches)), space.to_unit(part)
        if risk:
            kept = thinning.safest(candidates, risk, wanted)
            part, candidates = part[kept], candidates[kept]
        chosen = thinning.spread(candidates, taken, wanted)
        taken = np.vstack([taken, candidates[chosen]])[-_MOST_BESIDE:]
        found.append(part[chosen])
    return np.vstack(found)


def _crash_risk(store: RunStore, specification: Specification) -> thinning.Risk | None:
    space, ids = InputSpace(specification.varied), np.flatnonzero(store.status != PENDING)[-RUNS_AT_ONCE:]
    points = planning.varied(store, specification, ids)
    usable = space.usable(points).all(axis=1)
    return thinning.crash_risk(space.to_unit(points[usable]), store.status[ids[usable]] == FAILED, specification.seed)
