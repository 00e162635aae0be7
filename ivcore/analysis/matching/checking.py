"""The check, on held-out runs, that an emulator may be trusted to rule points out."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from ivcore.analysis.matching.targets import TINY, Bounded, Target
from ivcore.emulation.emulator import Emulator
from ivcore.emulation.ensemble import Ensemble
from ivcore.schema.base import Model
from ivcore.schema.errors import UserError
from ivcore.schema.space import Array

Runs = Mapping[Any, Any] | None
"""The dataset that an emulator was fitted to."""

_WIDENINGS = 1.1 ** np.arange(74)
# The share of the runs that meet a belief which it may rule out.
_TOLERATED = 0.005
_LEAST_NEAR, _SHARE_NEAR = 50, 0.25
# A run meets an observation when it lies within this share of the cutoff.
_WELL_WITHIN = 2 / 3
_SUSPECT_WIDENING = 5.0


class Adjustment(Model):
    """What the check did to one element of one belief."""

    index: int
    """Of the belief, counting the constraints and then the observations."""
    element: str
    widening: float | None
    """The factor on the emulator's sd. None sets the element aside for this wave."""
    reason: str

    def __str__(self) -> str:
        if self.widening is None:
            return f"{self.element} is set aside in this wave: {self.reason}."
        return f"The emulator's sd of {self.element} is widened {self.widening:,.1f} times: {self.reason}."


def checks(emulator: Emulator, targets: Sequence[Target], runs: Runs) -> tuple[Adjustment, ...]:
    """Without `runs`, an element that the reducer dropped is checked only as far as the components give it."""
    if runs is None:
        return tuple(filter(None, (_check(emulator, target, target.scale.runs) for target in targets)))
    ensemble, found = Ensemble.of(emulator.specification, runs), []
    places = {run: place for place, run in enumerate(ensemble.ids.tolist())}
    if not places.keys() >= set(emulator.record.ids.tolist()):
        raise UserError("Some of the runs that the emulator was fitted to are missing. Give them all, or fit again.")
    rows = [places[run] for run in emulator.record.ids.tolist()]
    for variable, group in groupby(targets, key=lambda target: target.scale.part.variable):
        values = ensemble.read(variable)
        for target in group:
            part = target.scale.part
            found.append(_check(emulator, target, part.transform.forward(values[rows, part.positions[0]])))
    return tuple(filter(None, found))


def _check(emulator: Emulator, target: Target, truth: Array) -> Adjustment | None:
    """None where the emulator can be used as it is."""

    def adjusted(widening: float | None, reason: str) -> Adjustment:
        return Adjustment(index=target.index, element=target.element, widening=widening, reason=reason)

    part = target.scale.part
    if not part.prepared.spread[part.positions].any():
        value = part.prepared.constant[part.positions][0]
        return adjusted(None, f"it is {value:g} in every run, so nothing shows where it would differ")
    held = emulator.record.last(part.variable)
    mean, sd = part.decode(held.mean)[:, 0], part.decode_sd(held)[:, 0]
    gaps = target.gap(truth, _WELL_WITHIN * target.cutoff)
    is_good = gaps <= 0

    def lost(widening: float) -> int:
        found = target.implausibility(mean[is_good], widening * sd[is_good], held.dof)
        return int(np.count_nonzero(~(found <= target.cutoff)))

    tolerated = math.floor(_TOLERATED * is_good.sum())
    for_good_runs = next((float(factor) for factor in _WIDENINGS if lost(factor) <= tolerated), math.inf)
    near = np.argsort(abs(target.gap(mean, 0)))[: max(_LEAST_NEAR, int(_SHARE_NEAR * len(mean)))]
    # Where many runs meet a constraint, they test it directly.
    is_tested = isinstance(target, Bounded) and tolerated > 0
    for_errors = 1.0 if is_tested else _understatement(abs(truth - mean)[near] / (sd[near] + TINY), target.cutoff)
    widening = max(for_good_runs, for_errors)
    if widening < _WIDENINGS[1]:
        return None
    if for_good_runs >= for_errors:
        reason = f"it would have ruled out {lost(1)} of the {is_good.sum()} held-out runs that meet the belief"
    else:
        reason = "held-out runs near the belief missed by more than it allowed"
    is_useless = widening > _SUSPECT_WIDENING and widening * np.median(sd) > truth.std()
    return adjusted(None if is_useless or not math.isfinite(widening) else widening, reason)


def _understatement(errors: Array, cutoff: float) -> float:
    """The factor that brings standardised errors within a normal's 95% interval, and 99% of them within the cutoff."""
    body, tail = np.quantile(errors, [0.95, 0.99])
    return float(max(body / 1.96, tail / max(cutoff, 2.58)))
