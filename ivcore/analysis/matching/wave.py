"""One round of history matching: an emulator and beliefs, frozen together."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ivcore.analysis.matching.allowances import allowances
from ivcore.analysis.matching.checking import Adjustment, Runs, checks
from ivcore.analysis.matching.groups import Group, JointGroup, Mask
from ivcore.analysis.matching.targets import Allowances, Observed, Target, targets_of
from ivcore.emulation.emulator import Emulator
from ivcore.emulation.points import in_chunks
from ivcore.emulation.routes import PointBatch
from ivcore.schema.beliefs import Beliefs
from ivcore.schema.errors import UserError, suggestion
from ivcore.schema.space import Array


@dataclass(frozen=True, eq=False)
class Wave:
    """Its methods take (m, d) points on the unit cube, and know nothing of earlier waves."""

    emulator: Emulator
    beliefs: Beliefs
    adjustments: tuple[Adjustment, ...] = ()
    allowances: Allowances = field(default_factory=dict)

    @classmethod
    def checked(cls, emulator: Emulator, beliefs: Beliefs, runs: Runs = None) -> "Wave":
        """With the adjustments that held-out runs call for."""
        if not beliefs:
            raise UserError("There is nothing to match. Add [[constraints]] or [[observations]] to the study.")
        allowed = allowances(emulator, beliefs)
        targets = targets_of(emulator, beliefs, allowed)
        observed = [target.scale.part.variable for target in targets if isinstance(target, Observed)]
        correlated, nth = beliefs.match.correlated, beliefs.match.nth
        for name in correlated.keys() - set(observed):
            raise UserError(f"match.correlated.{name}: it has no observations. {suggestion(name, observed)}")
        count = len(correlated) + sum(name not in correlated for name in observed)
        if 0 < count < nth:
            raise UserError(f"match.nth: {nth} would forgive all of the observations. Lower it to at most {count}.")
        return cls(emulator, beliefs, checks(emulator, targets, runs), allowed)

    @property
    def cutoff(self) -> float:
        return self.beliefs.match.cutoff

    @cached_property
    def targets(self) -> dict[Target, float | None]:
        """Each with its widening; None if it is set aside."""
        widenings = {(each.index, each.element): each.widening for each in self.adjustments}
        targets = targets_of(self.emulator, self.beliefs, self.allowances)
        return {t: widenings.get((t.index, t.element), 1.0) for t in targets}

    @cached_property
    def groups(self) -> list[Group]:
        """Intermediates come first, since an output's prediction needs all of theirs."""
        used = {target: widening for target, widening in self.targets.items() if widening is not None}
        groups: list[Group] = []
        for name in self.emulator.last_blocks:
            own = [target for target in used if target.scale.part.variable == name]
            correlated = self.beliefs.match.correlated.get(name)
            joint = [target for target in own if correlated and isinstance(target, Observed)]
            if single := [target for target in own if not (correlated and isinstance(target, Observed))]:
                groups.append(Group(single, [used[target] for target in single]))
            if correlated and joint:
                groups.append(JointGroup(joint, [used[target] for target in joint], correlated))
        return groups

    @cached_property
    def is_hard(self) -> Mask:
        """Which rows of `implausibilities` are constraints."""
        return np.array([is_hard for group in self.groups for is_hard in group.is_hard], dtype=bool)

    @cached_property
    def rows(self) -> list[Sequence[Target]]:
        """The targets behind each row of `implausibilities`."""
        return [row for group in self.groups for row in group.rows]

    def without(self, targets: Iterable[Target]) -> "Wave":
        """With these set aside as well."""
        aside = [Adjustment(index=t.index, element=t.element, widening=None, reason="it was left out") for t in targets]
        return replace(self, adjustments=(*self.adjustments, *aside))

    def on_outputs(self) -> "Wave":
        """With the beliefs about intermediates set aside."""
        outputs = self.emulator.specification.outputs
        return self.without(target for target in self.targets if target.scale.part.variable not in outputs)

    def _in_chunks(self, fill: Callable[[slice], None], count: int) -> None:
        if self.groups:
            in_chunks(fill, count, max(group.values_a_point for group in self.groups), 40 * self.emulator.runs)

    def implausibilities(self, unit: Array) -> Array:
        """(rows, m), with the rows of each of the `groups` in turn. What cannot be predicted is infinite."""
        found = np.empty((len(self.is_hard), len(unit)))

        def fill(rows: slice) -> None:
            batch = PointBatch(self.emulator, unit[rows])
            found[:, rows] = np.vstack([g.implausibilities(batch.components(g.variable)) for g in self.groups])

        self._in_chunks(fill, len(unit))
        return np.where(np.isnan(found), np.inf, found)

    def combined(self, rows: Array) -> Array:
        """(m,) the largest among constraints, or the n-th largest among observations, whichever is more."""
        soft, nth = rows[~self.is_hard], self.beliefs.match.nth
        worst = rows[self.is_hard].max(axis=0, initial=0)
        if len(soft) >= nth:
            worst = np.maximum(worst, np.partition(soft, -nth, axis=0)[-nth])
        return np.where(np.isinf(rows).any(axis=0), np.inf, worst)

    def implausibility(self, unit: Array) -> Array:
        return self.combined(self.implausibilities(unit))

    def passes(self, unit: Array, level: float | None = None) -> Mask:
        """Whether `implausibility` is at most `level`, by default the cutoff, for a fraction of its cost."""
        passed = np.full(len(unit), not self.groups)

        def fill(rows: slice) -> None:
            passed[rows][self._survivors(unit[rows], self.cutoff if level is None else level)] = True

        self._in_chunks(fill, len(unit))
        return passed

    def _survivors(self, unit: Array, level: float) -> NDArray[np.intp]:
        """Drop points on means and bounds first; only those still in doubt need a full variance."""
        nth, batch, alive = self.beliefs.match.nth, PointBatch(self.emulator, unit), np.arange(len(unit))
        strikes, doubts = np.zeros((len(self.groups), len(unit))), np.zeros((len(self.groups), len(unit)), dtype=bool)
        for is_exact in (False, True):
            for k, group in enumerate(self.groups):
                weights = np.where(group.is_hard, float(nth), 1.0)
                if not is_exact:
                    fails, doubts[k, alive] = group.screen(batch, level)
                    strikes[k, alive] = weights @ fails
                elif (rows := doubts[k, alive]).any():
                    found = group.implausibilities(batch.subset(rows).components(group.variable))
                    strikes[k, alive[rows]] = weights @ (found > level) + nth * ~np.isfinite(found).all(axis=0)
                if not (stays := strikes.sum(axis=0)[alive] < nth).all():
                    alive, batch = alive[stays], batch.subset(stays)
                if not len(alive):
                    return alive
        return alive
