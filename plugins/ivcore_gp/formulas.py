"""The kernels at one point, as expressions that can be exported. `loops` defines them."""

from typing import Any

import numpy as np

from ivcore import Expression
from ivcore_gp import loops
from ivcore_gp.algebra import Array
from ivcore_gp.correlation import Correlation

# Rational factors that share one division. More could overflow far from the runs.
_FACTORS_A_DIVISION = 4


def correlations(x: Expression, correlation: Correlation, runs: Array) -> Any:
    """(n,) correlations with the runs."""
    if not len(correlation.columns):
        return np.ones(len(runs))
    site, kernel = _placed(x, correlation), correlation.kernel
    gaps = [site[k] - sites for k, sites in enumerate(correlation.place(runs).T)]
    if kernel == loops.RATIONAL:
        return _rational(gaps, correlation.plateaus)
    factor: Any = 1.0
    if kernel == loops.MATERN:
        decay = sum(map(abs, gaps))
        for gap in map(abs, gaps):
            factor *= 1 + gap * (1 + gap * (1 / 3))
    elif kernel == loops.SQUARED_EXPONENTIAL:
        decay = sum(gap**2 for gap in gaps) * (1 / 6)
    else:
        stretch, bend = (1.0, 1 / 3) if kernel == loops.RADIAL else (1 / 3, 0.0)
        decay = np.sqrt(stretch * sum(gap**2 for gap in gaps))
        factor = 1 + decay * (1 + bend * decay)
    return np.where(decay > loops.LONGEST_DECAY, 0, factor * np.exp(-np.minimum(decay, loops.LONGEST_DECAY)))


def _placed(x: Expression, correlation: Correlation) -> Any:
    value, is_warped = x[correlation.columns], correlation.warps != 0
    if is_warped.any():
        warps = np.where(is_warped, correlation.warps, 1)
        growth, inside = np.expm1(warps), np.clip(value, 0, 1)
        slope = np.where(value < 0, growth, growth / (1 + growth))
        value = np.where(is_warped, (np.log1p(growth * inside) + (value - inside) * slope) / warps, value)
    return np.clip(value * correlation.scales, -loops.FARTHEST, loops.FARTHEST)


def _rational(gaps: list[Any], plateaus: Array) -> Any:
    """In the groups and the order of `loops`, so that it rounds alike."""
    above: Any = 1.0
    below: Any = 1.0
    for count, (gap, plateau) in enumerate(zip(gaps, plateaus, strict=True), start=1):
        part = gap**2 * (1 / 6)
        factor = 1 + plateau * part
        above, below = above * factor, below * (factor + part)
        if count % _FACTORS_A_DIVISION == 0 or count > len(gaps) - len(gaps) % _FACTORS_A_DIVISION:
            above, below = above / below, 1.0
    return above
