"""The compiled loops. Each works along a row of correlations, which stays in the cache and vectorises.

`sites` is (d, n): the runs' arguments, warped and scaled. Both kernels are products over arguments of a function
of the gap t between two sites: exp(-t^2 / 6), or the Matern (1 + |t| + t^2 / 3) exp(-|t|), which agree near 0.
"""

import math
from collections.abc import Callable
from typing import TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from ivcore_gp.algebra import Array

Function = TypeVar("Function", bound=Callable[..., object])

# Not full fastmath, which would assume that nothing overflows.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}, "no_cfunc_wrapper": True}
_EXP2_SERIES = tuple(math.log(2) ** k / math.factorial(k) for k in range(12, -1, -1))
_LOG2_E = 1 / math.log(2)
# Smaller correlations are set to zero, because subnormal numbers slow the algebra.
_LONGEST_DECAY = 200.0


def _compiled(function: Function) -> Function:
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No folder can be written to.
        return cast(Function, numba.njit(**_OPTIONS)(function))


def _helper(function: Function) -> Function:
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


@_helper
def _decay(distance: float) -> float:
    """exp(-distance), as a polynomial, because calls to the C library do not vectorise."""
    power = -distance * _LOG2_E
    whole = np.rint(power)
    part = power - whole
    series = 0.0
    for coefficient in _EXP2_SERIES:
        series = series * part + coefficient
    return series * np.int64((np.int32(whole) + 1023) << 52).view(np.float64)  # type: ignore[no-any-return]


@_helper
def _fill_row(site: Array, sites: Array, matern: bool, count: int, row: Array, distance: Array) -> None:
    """The correlations of one site with the first `count` of the `sites`."""
    for j in range(count):
        row[j] = 1.0
        distance[j] = 0.0
    for k in range(len(sites)):
        here = site[k]
        if matern:
            for j in range(count):
                gap = abs(here - sites[k, j])
                distance[j] += gap
                row[j] *= 1.0 + gap * (1.0 + gap * (1 / 3))
        else:
            for j in range(count):
                gap = here - sites[k, j]
                distance[j] += gap * gap * (1 / 6)
    for j in range(count):
        value = row[j] * _decay(distance[j])
        row[j] = 0.0 if distance[j] > _LONGEST_DECAY else value


@_helper
def _dot(left: Array, right: Array, count: int) -> float:
    total = 0.0
    for j in range(count):
        total += left[j] * right[j]
    return total


@_compiled
def place(x: Array, columns: NDArray[np.int64], scales: Array, warps: Array, points: Array) -> None:
    """Fill the (m, d) `points` with the chosen columns of `x`, warped and scaled.

    The warp is log(1 + (e^w - 1) x) / w from 0 to 1, and goes on along its tangents.
    """
    for k in range(len(columns)):
        warp = warps[k]
        growth = math.expm1(warp)
        for i in range(len(x)):
            value = x[i, columns[k]]
            if warp != 0.0:
                inside = 0.0 if value < 0.0 else 1.0 if value > 1.0 else value
                rise = growth * inside
                value = (math.log1p(rise) + (value - inside) * growth / (1.0 + rise)) / warp
            points[i, k] = value * scales[k]


@_compiled
def correlate(points: Array, sites: Array, matern: bool, lower: bool, rows: Array, scratch: Array) -> None:
    """Fill the (m, n) `rows` with correlations, or only their `lower` triangle."""
    for i in range(len(points)):
        _fill_row(points[i], sites, matern, i + 1 if lower else sites.shape[1], rows[i], scratch)


@_compiled
def expect(
    x: Array,
    terms: NDArray[np.int64],
    coefficients: Array,
    points: Array,
    sites: Array,
    matern: bool,
    weights: Array,
    means: Array,
    rows: Array,
    scratch: Array,
) -> None:
    """Fill the (m, q) `means`. Correlations go to the `rows` in turn, so one row is enough if they are not wanted."""
    n = sites.shape[1]
    for i in range(len(points)):
        row = rows[i % len(rows)]
        _fill_row(points[i], sites, matern, n, row, scratch)
        for c in range(len(weights)):
            means[i, c] = _dot(row, weights[c], n)
        for t in range(len(terms)):
            term = 1.0
            for side in range(2):
                if terms[t, side] >= 0:
                    term *= x[i, terms[t, side]] - 0.5
            for c in range(len(weights)):
                means[i, c] += term * coefficients[t, c]


@_compiled
def differentiate(
    points: Array,
    sites: Array,
    matern: bool,
    motions: Array,
    precision: Array,
    weights: Array,
    traces: Array,
    products: Array,
    scratch: Array,
) -> None:
    """For the derivative D of the correlation matrix by each parameter: add tr(Q D) to `traces`; set D `weights`.

    `motions` (kinds, d, n) holds the derivatives of the sites by each kind of parameter of their own argument.
    `traces` is (kinds, d), `products` (kinds, d, q, n) and `scratch` (3, n). Q is the lower triangle of `precision`.
    """
    d, n = sites.shape
    row, slope, change = scratch[0], scratch[1], scratch[2]
    for i in range(n):
        _fill_row(points[i], sites, matern, n, row, slope)
        for k in range(d):
            here = sites[k, i]
            if matern:
                for j in range(n):
                    gap = sites[k, j] - here
                    near = 1.0 + abs(gap)
                    slope[j] = row[j] * gap * near / (3.0 * near + gap * gap)
            else:
                for j in range(n):
                    slope[j] = row[j] * (sites[k, j] - here) * (1 / 3)
            for kind in range(len(motions)):
                moved = motions[kind, k, i]
                for j in range(n):
                    change[j] = slope[j] * (moved - motions[kind, k, j])
                traces[kind, k] += 2.0 * _dot(change, precision[i], i)
                for c in range(len(weights)):
                    products[kind, k, c, i] = _dot(change, weights[c], n)
