"""The compiled loops. Each works along a row of correlations, which stays in the cache and vectorises.

`sites` is (d, n): the runs' arguments, warped and scaled. Three kernels are products over arguments of a function
of the gap t between two sites. With g = t^2 / 6, all are 1 - g near 0:

    squared exponential   exp(-g)
    Matern 5/2            (1 + |t| + t^2 / 3) exp(-|t|)
    rational              (1 + a g) / (1 + (a + 1) g), which levels off at a / (a + 1); a is the argument's plateau

Two more depend only on the distance r between the sites:

    radial, Matern 5/2    (1 + r + r^2 / 3) exp(-r), where r^2 is the sum of the t^2
    rough, Matern 3/2     (1 + r) exp(-r), where r^2 is a third of that
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from ivcore_gp.algebra import Array

Function = TypeVar("Function", bound=Callable[..., object])

SQUARED_EXPONENTIAL, MATERN, RATIONAL, RADIAL, ROUGH = range(5)

# Not full fastmath, which would assume that nothing overflows. The loops allocate nothing, so they count no references.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz"},
    "_nrt": False,
}
_NO_WRAPPERS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_EXP2_SERIES = tuple(math.log(2) ** k / math.factorial(k) for k in range(12, -1, -1))
_ATANH_SERIES = tuple(1 / k for k in range(21, 0, -2))
_ROOT_HALF_BITS = int(np.float64(0.5**0.5).view(np.int64))
_LOG2_E = 1 / math.log(2)
# Smaller correlations are set to zero, because subnormal numbers slow the algebra.
LONGEST_DECAY = 200.0
FARTHEST = 1e12


def compiled(function: Function) -> Function:
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No folder can be written to.
        return cast(Function, numba.njit(**_OPTIONS)(function))


def _helper(function: Function) -> Function:
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS, **_NO_WRAPPERS)(function))


@_helper
def _decay(distance: float) -> float:
    """exp(-distance), as a polynomial, because calls to the C library do not vectorise."""
    power = -distance * _LOG2_E
    whole = np.rint(power)
    part = power - whole
    series = 0.0
    for coefficient in _EXP2_SERIES:
        series = series * part + coefficient
    return series * np.int64((np.int32(whole) + 1023) << 52).view(np.float64)


@_helper
def _log1p(rise: float) -> float:
    """log(1 + rise), from the exponent's bits and a series, for the same reason."""
    bits = np.float64(1.0 + rise).view(np.int64)
    whole = (bits - _ROOT_HALF_BITS) >> 52
    part = rise if whole == 0 else np.int64(bits - (whole << 52)).view(np.float64) - 1.0
    ratio = part / (2.0 + part)
    square, series = ratio * ratio, 0.0
    for coefficient in _ATANH_SERIES:
        series = series * square + coefficient
    return float(2.0 * ratio * series + np.int32(whole) * (1 / _LOG2_E))


@_helper
def _absorb(
    site: Array, sites: Array, kernel: int, plateaus: Array, first: int, width: int, count: int, row: Array, rest: Array
) -> None:
    """Take `width` arguments into a row of correlations, which is held as `row` times exp(-`rest`)."""
    if kernel == SQUARED_EXPONENTIAL or kernel >= RADIAL:
        for j in range(count):
            total = 0.0
            for k in range(width):
                gap = site[np.uint64(first + k)] - sites[np.uint64(first + k), j]
                total += gap * gap
            rest[j] += total * (1 / 6)
    elif kernel == MATERN:
        for j in range(count):
            product, total = row[j], rest[j]
            for k in range(width):
                gap = abs(site[np.uint64(first + k)] - sites[np.uint64(first + k), j])
                product *= 1.0 + gap * (1.0 + gap * (1 / 3))
                total += gap
            row[j], rest[j] = product, total
    else:
        for j in range(count):
            above, below = row[j], 1.0
            for k in range(width):
                gap = site[np.uint64(first + k)] - sites[np.uint64(first + k), j]
                part = gap * gap * (1 / 6)
                factor = 1.0 + plateaus[np.uint64(first + k)] * part
                above *= factor
                below *= factor + part
            row[j] = above / below


@compiled
def _fill_row(site: Array, sites: Array, kernel: int, plateaus: Array, count: int, row: Array, rest: Array) -> None:
    """The correlations of one site with the first `count` of the `sites`."""
    for j in range(count):
        row[j] = 1.0
        rest[j] = 0.0
    # Several arguments a pass save loads and stores. A constant width lets the compiler unroll them.
    whole = len(sites) // 4 * 4
    for first in range(0, whole, 4):
        _absorb(site, sites, kernel, plateaus, first, 4, count, row, rest)
    for first in range(whole, len(sites)):
        _absorb(site, sites, kernel, plateaus, first, 1, count, row, rest)
    if kernel >= RADIAL:
        stretch, bend = (6.0, 1 / 3) if kernel == RADIAL else (2.0, 0.0)
        for j in range(count):
            rest[j] = math.sqrt(stretch * rest[j])
            row[j] = 1.0 + rest[j] * (1.0 + bend * rest[j])
    if kernel != RATIONAL:
        for j in range(count):
            value = row[j] * _decay(rest[j])
            row[j] = 0.0 if rest[j] > LONGEST_DECAY else value


@_helper
def _dot(left: Array, right: Array, count: int) -> float:
    total = 0.0
    for j in range(count):
        total += left[j] * right[j]
    return total


@_helper
def _dot_from_one(row: Array, weights: Array, count: int) -> float:
    """Huge weights come with correlations near 1, whose differences from 1 add up with far less rounding."""
    total = 0.0
    for j in range(count):
        total += (row[j] - 1.0) * weights[j]
    return total


@compiled
def place(x: Array, columns: NDArray[np.int64], scales: Array, warps: Array, points: Array, scratch: Array) -> None:
    """Fill the (m, d) `points` with the chosen columns of `x`, warped and scaled.

    The warp is log(1 + (e^w - 1) x) / w from 0 to 1, and goes on along its tangents.
    """
    for first in range(0, len(x), len(scratch)):
        source, target = x[first:], points[first:]
        count = len(scratch) if len(scratch) < len(source) else len(source)
        for k in range(len(columns)):
            column, scale, warp = np.uint64(columns[k]), scales[k], warps[k]
            # Side by side in `scratch`, the values are warped several at a time.
            for i in range(count):
                scratch[i] = source[i, column]
            if warp != 0.0:
                growth = math.expm1(warp)
                above, scale = growth / (1.0 + growth), scale / warp
                for i in range(count):
                    value = scratch[i]
                    inside = 0.0 if value < 0.0 else 1.0 if value > 1.0 else value
                    scratch[i] = _log1p(growth * inside) + (value - inside) * (growth if value < 0.0 else above)
            for i in range(count):
                value = scratch[i] * scale
                target[i, k] = -FARTHEST if value < -FARTHEST else FARTHEST if value > FARTHEST else value


@compiled
def correlate(
    points: Array, sites: Array, kernel: int, plateaus: Array, is_lower: bool, matrix: Array, scratch: Array
) -> None:
    """Fill the `matrix` of correlations of the points with the sites, or only its lower triangle."""
    for i in range(len(points)):
        _fill_row(points[i], sites, kernel, plateaus, i + 1 if is_lower else sites.shape[1], matrix[i], scratch)


@compiled
def expect(
    x: Array,
    terms: NDArray[np.int64],
    coefficients: Array,
    points: Array,
    tiles: Array,
    kernel: int,
    plateaus: Array,
    weights: Array,
    means: Array,
    rows: Array,
    is_relative: bool,
    scratch: Array,
) -> None:
    """Add to the (m, q) `means`, and fill the (m, n + p) `rows`, if any, with the correlations and the terms.

    The means must start from the sums of the weights.
    If `is_relative`, each row's first correlation is subtracted from its others.
    `tiles` is (tiles, d, width): the sites in groups that fit the fastest cache. `scratch` holds 2 width + 8.
    """
    n, width = weights.shape[1], tiles.shape[2]
    scratch = scratch[(64 - np.int64(scratch.ctypes.data) % 64) // 8 :]
    for tile in range(len(tiles)):
        first = tile * width
        count = width if first + width < n else n - first
        for i in range(len(points)):
            # The whole tile, padding and all, so that no loop ends in slow single steps.
            _fill_row(points[i], tiles[tile], kernel, plateaus, width, scratch, scratch[width:])
            for c in range(len(weights)):
                means[i, c] += _dot_from_one(scratch, weights[c, first:], count)
            if len(rows):
                row, lead = rows[i, first:], rows[i, 0] if tile else scratch[0]
                base = lead if is_relative else 0.0
                for j in range(count):
                    row[j] = scratch[j] - base
                rows[i, 0] = lead
    for i in range(len(points)):
        for t in range(len(terms)):
            term = 1.0
            for side in range(2):
                if terms[t, side] >= 0:
                    term *= x[i, terms[t, side]] - 0.5
            if len(rows):
                rows[i, n + t] = term
            for c in range(len(weights)):
                means[i, c] += term * coefficients[t, c]


@compiled
def differentiate(
    points: Array,
    sites: Array,
    kernel: int,
    plateaus: Array,
    motions: Array,
    precision: Array,
    weights: Array,
    traces: Array,
    products: Array,
    scratch: Array,
) -> None:
    """For the derivative D of the correlation matrix by each parameter: add tr(Q D) to `traces`; set D `weights`.

    `motions` (kinds, d, n) holds the derivatives of the sites by each kind of parameter of their own argument.
    One further kind in `traces` stands for the log plateaus.
    `traces` is (kinds, d), `products` (kinds, d, q, n) and `scratch` (3, n). Q is the lower triangle of `precision`.
    """
    d, n = sites.shape
    row, slope, change = scratch[0], scratch[1], scratch[2]
    for i in range(n):
        _fill_row(points[i], sites, kernel, plateaus, n, row, slope)
        # With the row made minus the derivative by the sum of the g, the squared exponential's slopes serve.
        # `slope` was left holding r.
        if kernel == RADIAL:
            for j in range(n):
                row[j] *= (1.0 + slope[j]) / (1.0 + slope[j] * (1.0 + slope[j] * (1 / 3)))
        elif kernel == ROUGH:
            for j in range(n):
                row[j] /= 1.0 + slope[j]
        for k in range(d):
            here = sites[k, i]
            if kernel == MATERN:
                for j in range(n):
                    gap = sites[k, j] - here
                    near = 1.0 + abs(gap)
                    slope[j] = row[j] * gap * near / (3.0 * near + gap * gap)
            elif kernel == RATIONAL:
                above, below = plateaus[k] / 6, (plateaus[k] + 1) / 6
                for j in range(n):
                    gap = sites[k, j] - here
                    slope[j] = row[j] * gap / (3.0 * (1.0 + above * gap * gap) * (1.0 + below * gap * gap))
            else:
                for j in range(n):
                    slope[j] = row[j] * (sites[k, j] - here) * (1 / 3)
            for kind in range(len(traces)):
                if kind < len(motions):
                    moved = motions[kind, k, i]
                    for j in range(n):
                        change[j] = slope[j] * (moved - motions[kind, k, j])
                else:
                    factor = plateaus[k] / 12
                    for j in range(n):
                        gap = sites[k, j] - here
                        change[j] = slope[j] * factor * gap * gap * gap
                traces[kind, k] += 2.0 * _dot(change, precision[i], i)
                for c in range(len(weights)):
                    products[kind, k, c, i] = _dot(change, weights[c], n)
