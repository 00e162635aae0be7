"""Where in the input space the failed runs lie."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ivcore.schema.space import Array

_MOST_CONDITIONS = 3
_FALSE_ALARMS = 0.05


@dataclass(frozen=True)
class _Cut:
    evidence: float
    """The log likelihood of the failures, given one rate inside the cut and another outside."""
    condition: str
    inside: NDArray[np.bool_]


def where_failures_cluster(inputs: Mapping[str, Array], failed: NDArray[np.bool_]) -> str:
    """A sentence that names a box with more than its share of failures; empty if chance could explain them."""
    if failed.all() or not failed.any():
        return ""
    inside, conditions = np.ones(len(failed), bool), []
    evidence = float(_log_likelihood(failed.sum(), len(failed)))
    # Every threshold of every input is tried, so the best must beat that many chances.
    needed = np.log(len(inputs) * len(failed) / _FALSE_ALARMS)
    for _ in range(_MOST_CONDITIONS):
        cuts = [_best_cut(name, values, sign, failed, inside) for name, values in inputs.items() for sign in (1, -1)]
        best = max(cuts, key=lambda cut: cut.evidence)
        if best.evidence - evidence < needed:
            break
        evidence, inside = best.evidence, best.inside
        conditions.append(best.condition)
    if not conditions:
        return ""
    return (
        f"Failures cluster where {' and '.join(conditions)}: {failed[inside].sum():,} of {inside.sum():,} runs "
        f"failed there, and {failed[~inside].sum():,} of {(~inside).sum():,} elsewhere."
    )


def _best_cut(name: str, values: Array, sign: int, failed: NDArray[np.bool_], inside: NDArray[np.bool_]) -> _Cut:
    """Keep those of the runs `inside` that have the lowest `sign * values`."""
    rows = np.flatnonzero(inside & np.isfinite(values))
    rows = rows[np.argsort(sign * values[rows])]
    runs, failures = np.arange(1, len(rows)), np.cumsum(failed[rows].astype(np.int64))[:-1]
    evidence = _log_likelihood(failures, runs) + _log_likelihood(failed.sum() - failures, len(failed) - runs)
    allowed = (np.diff(values[rows]) != 0) & (failures / runs > failed[inside].mean())
    if not allowed.any():
        return _Cut(-np.inf, "", inside)
    last = int(np.where(allowed, evidence, -np.inf).argmax())
    edge = _short_number_between(*sorted(values[rows[last : last + 2]]))
    return _Cut(
        evidence[last], f"{name} {'<' if sign > 0 else '>'} {edge:.15g}", inside & (sign * values < sign * edge)
    )


def _log_likelihood(failures: NDArray[np.int64] | np.integer, runs: NDArray[np.int64] | int) -> Array:
    return np.asarray(sum(count * np.log(np.maximum(count, 1) / runs) for count in (failures, runs - failures)))


def _short_number_between(low: float, high: float) -> float:
    rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
    return next((number for number in rounded if low < number < high), high)
