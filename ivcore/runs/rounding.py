"""Recognises a study's points after users' programs have rounded them."""

import numpy as np
from numpy.typing import NDArray

from ivcore.runs.design import Ids
from ivcore.schema.space import Array, InputSpace

_MOST_DIGITS = 13
# How likely it may be that a point of the user's own choosing rounds like one of the study's.
_CHANCE_OF_COINCIDENCE = 1e-3


def slack(points: Array, space: InputSpace) -> Array:
    """How far rounding may have moved each value, judging by the digits that its column shows."""
    widths = np.column_stack([column_slack(column) for column in points.T])
    return np.where(space.is_integer, 0.0, widths)


def column_slack(values: Array) -> Array:
    sizes = np.abs(np.where(np.isfinite(values), values, 0.0))
    shown = sizes[sizes > 1e-290]
    least = sizes * 10.0**-_MOST_DIGITS
    with np.errstate(over="ignore"):
        if (shown.astype(np.float32) == shown).all():
            least = sizes * 2.0**-24
    if not len(shown):
        return least
    leading = 10.0 ** np.floor(np.log10(shown))
    # The unit of each value's last digit; the finest shows the column's decimals, and the longest its digits.
    unit = leading * 10.0**-_MOST_DIGITS
    for digits in reversed(range(_MOST_DIGITS)):
        steps = shown / (finer := leading * 10.0**-digits)
        unit = np.where(np.abs(steps - np.rint(steps)) <= 1e-15 * steps, finer, unit)
    widths = np.full(len(sizes), min(unit.min(), 1.0))
    widths[sizes > 1e-290] = np.maximum(widths[0], leading * (unit / leading).min())
    return np.asarray(widths / 2 + least)


def originals(rounded: Array, widths: Array, known: Array, space: InputSpace) -> Ids:
    """For each point, the one row of the distinct points `known` that it surely came from, or else -1."""
    found = np.full(len(rounded), -1)
    chance = _chance(rounded, widths, space) * len(known)
    rows = np.flatnonzero(chance < 1)
    if not len(rows) or not len(known):
        return found
    from scipy.spatial import KDTree

    scale = np.maximum(widths[rows].max(axis=0), 1e-12 * (space.high - space.low))
    near = KDTree(known / scale).query_ball_point(rounded[rows] / scale, 1.1, p=np.inf)
    for row, places in zip(rows, near, strict=True):
        if places and (fits := (np.abs(known[places] - rounded[row]) <= widths[row]).all(axis=1)).sum() == 1:
            found[row] = places[fits.argmax()]
    # Matches that are each in doubt confirm one another, if no row is without one.
    if (found >= 0).all() and chance[np.unique(found, return_index=True)[1]].prod() < _CHANCE_OF_COINCIDENCE:
        return found
    return np.where(chance < _CHANCE_OF_COINCIDENCE, found, -1)


def _chance(points: Array, widths: Array, space: InputSpace) -> NDArray[np.float64]:
    """The share of the box that rounds to each point. NaN for one with an empty cell."""
    widths = np.where(space.is_integer, 0.5, widths)
    margin = 0.5 * space.is_integer
    low, high = (np.clip(points + step, space.low - margin, space.high + margin) for step in (-widths, widths))
    shares = space.to_unit(high) - space.to_unit(low)
    # Beyond a range nothing is known of how densely the points lie.
    return np.asarray(np.where(space.outside(points) & (shares == 0), 1.0, shares).prod(axis=1))
