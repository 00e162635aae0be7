"""The need to know, at the points where the emulator cannot yet say, whether some bounds hold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ivcore.analysis.suggestion.choosing import Doubts, total
from ivcore.analysis.suggestion.needs import Need, distinct, largest, stuck_shares
from ivcore.emulation.emulator import Emulator
from ivcore.emulation.routes import PointBatch
from ivcore.emulation.selection import Part
from ivcore.schema.space import Array

# Keeps a chance's normal quantile finite.
_LEAST_CHANCE = 1e-15


@dataclass(frozen=True)
class Bounds:
    """An interval for each of some elements of one variable, on the emulated scale."""

    part: Part
    low: Array
    high: Array
    widening: Array | float = 1.0
    forgiven: int = 0
    """Where this is above 0, that many failures are forgiven among all such bounds."""


def chances_of(emulator: Emulator, bounds: Sequence[Bounds], unit: Array) -> tuple[Array, Array]:
    """(m, bounds) the chance that each holds, and the share of the variance behind it that no run can remove.

    A variable's elements err together, so the least likely decides.
    """
    from scipy.special import ndtr, stdtr

    batch, above, below, shares = PointBatch(emulator, unit), [], [], []
    for each in bounds:
        predicted = batch.components(each.part.variable)
        mean, sd = each.part.decode(predicted.mean), each.part.decode_sd(predicted) * each.widening + 1e-150
        shares.append(stuck_shares(each.part, sd / each.widening))
        above.append((mean - each.low) / sd)
        below.append((each.high - mean) / sd)
    margins = [np.minimum(*sides) for sides in zip(above, below, strict=True)]
    if soft := [k for k, each in enumerate(bounds) if each.forgiven]:
        cut = np.sort(np.hstack([margins[k] for k in soft]), axis=1)[:, [bounds[soft[0]].forgiven - 1]]
        for k in soft:
            is_forgiven = margins[k] <= cut
            margins[k][is_forgiven] = above[k][is_forgiven] = below[k][is_forgiven] = np.inf
    chances, stuck = np.empty((2, len(unit), len(bounds)))
    for k, each in enumerate(bounds):
        dof, worst = batch.components(each.part.variable).dof, (np.arange(len(unit)), margins[k].argmin(axis=1))
        far, stuck[:, k] = np.maximum(above[k][worst], below[k][worst]), shares[k][worst]
        sides = np.array([margins[k][worst], -far]) / np.sqrt(1 - 2 / dof)
        chances[:, k] = np.subtract(*(stdtr(dof, sides) if np.isfinite(dof) else ndtr(sides)))
    return np.clip(chances, _LEAST_CHANCE, 1 - _LEAST_CHANCE), stuck


def for_doubt(
    emulator: Emulator,
    bounds: Sequence[Bounds],
    sample: tuple[Array, Array, Array],
    count: int,
    precision: Callable[[], float],
    random: np.random.Generator,
) -> Need:
    """The average of p (1 - p), from a `sample` of points, their weights, and their chances p of meeting the bounds.

    Each variable answers for a point's doubt by its own odds of failing there.
    """
    unit, weights, chances = sample
    chances = np.clip(chances, _LEAST_CHANCE, 1 - _LEAST_CHANCE)
    # Drawing by the root of the doubt also keeps points that are nearly settled, in case they are not.
    pull = np.sqrt(chances * (1 - chances))
    rows, drawn = _resampled(weights * pull, count, random)
    first, weights, own = distinct(unit[rows], drawn / pull[rows])
    unit, chances = unit[rows[first]], chances[rows[first]]
    each_holds, stuck = chances_of(emulator, bounds, unit)
    odds, names = 1 / each_holds - 1, np.array([each.part.variable for each in bounds])
    blames, losses = odds * (weights / odds.sum(axis=1))[:, None], {}
    for name in (name for name in emulator.last_blocks if name in names):
        mine = blames[:, names == name]
        share = np.vecdot(mine, stuck[:, names == name]) / (mine.sum(axis=1) + 1e-300)
        losses[name] = Doubts(chances, mine.sum(axis=1), share)
    sizes = {name: total(loss, 1) for name, loss in losses.items()}
    floor = sum(total(loss, 0) for loss in losses.values()) / (sum(sizes.values()) + 1e-300)
    return Need(unit, own, {name: losses[name] for name in largest(sizes)}, precision, floor)


def _resampled(weights: Array, count: int, random: np.random.Generator) -> tuple[NDArray[np.intp], Array]:
    """`count` different rows, with new weights that leave any weighted sum unbiased (priority sampling)."""
    if len(weights) <= count:
        return np.arange(len(weights)), weights
    priorities = weights / (1 - random.random(len(weights)))
    order = np.argsort(-priorities)
    rows = random.permutation(order[:count])
    return rows, np.maximum(weights[rows], priorities[order[count]])
