"""The compiled model. Every loop over levels is free of branches and calls, so that it becomes vector code.

numba refreshes its cache only when this file changes, so all compiled code stands here.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from ivcore_npzd.declaration import DAYS, INPUTS, LEVELS, THICKNESS
from ivcore_npzd.forcing import Forcing

Array = NDArray[np.float64]
Function = TypeVar("Function", bound=Callable[..., Any])

BY_LEVEL = ("np", "pn", "pz", "pd", "zn", "zd", "dn", "PON")
"""The variables that have a value in each level, in the order in which they are recorded."""
POINT = np.dtype([(name, float) for name in INPUTS])

_STEPS = 4  # a day
_TEMPERATURE_BASE = 1.066
_WATER_ATTENUATION = 0.04  # 1/m
_PIGMENT_ATTENUATION = 0.03 * 0.8  # m²/mmol N, if all pigment were chlorophyll
_CARBON_PER_CHLOROPHYLL = 50.0
_PHOTONS_PER_WATT = 0.397  # E/day/W

# Empty levels below the bottom fill the last vector. As fields of one record, the arrays lie at
# fixed offsets, which tells the compiler that they do not overlap.
_PADDED = 64
_RECORDED = len(BY_LEVEL)
_COLUMN = np.dtype(
    [(name, float, _PADDED) for name in ("N", "P", "Z", "D", "light_limit", "opacity")]
    + [(name, float, _PADDED + 8) for name in ("optical_depth", "light_integral", "sunk")]
    + [("recorded", float, (_RECORDED, _PADDED))]
)

_LN2 = math.log(2)
_EXP_SERIES = tuple(1 / math.factorial(power) for power in reversed(range(13)))
_ATANH_SERIES = tuple(1 / power for power in reversed(range(1, 21, 2)))


def _compiled(*liberties: str) -> Callable[[Function], Function]:
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", *liberties}}

    def decorate(function: Function) -> Function:
        try:
            return cast(Function, numba.njit(cache=True, **options)(function))
        except RuntimeError:  # no folder for the cache can be written
            return cast(Function, numba.njit(**options)(function))

    return decorate


_inlined = cast(
    Callable[[Function], Function], numba.njit(forceinline=True, error_model="numpy", fastmath={"contract"})
)


@_inlined
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    total = 0.0
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


@_inlined
def _exp_of_minus(x: float) -> float:
    x = min(x, 300.0)
    halvings = np.rint(x * (1 / _LN2))
    power_of_two = np.int64((1023 - np.int32(halvings)) << 52).view(np.float64)
    return float(_polynomial(_EXP_SERIES, halvings * _LN2 - x) * power_of_two)


@_inlined
def _log1p(x: float) -> float:
    exponent_bits = np.float64((1 + x) * math.sqrt(2)).view(np.int64) & (0x7FF << 52)
    power_of_two = np.int64(exponent_bits).view(np.float64)
    ratio = (x + (1 - power_of_two)) / (x + (1 + power_of_two))
    return float(np.int32((exponent_bits >> 52) - 1023) * _LN2 + 2 * ratio * _polynomial(_ATANH_SERIES, ratio * ratio))


@_compiled()
def _limit_by_light(column: Any, point: Any, growth: float, noon_light: float, lit_share: float) -> None:
    """The growth rate that light allows, averaged over the day and over each level (Evans and Parslow, 1985)."""
    surface = point.alpha / _CARBON_PER_CHLOROPHYLL * _PHOTONS_PER_WATT * point.P_AR * noon_light / growth
    shading = _PIGMENT_ATTENUATION / point.C_PP
    for k in range(_PADDED):
        column.opacity[k] = (_WATER_ATTENUATION + shading * column.P[k]) * THICKNESS
    above = 0.0
    for k in range(LEVELS):
        above += column.opacity[k]
        column.optical_depth[k + 1] = above
    for k in range(_PADDED):
        light = surface * _exp_of_minus(column.optical_depth[k])
        half_tanh = light / (1 + math.sqrt(1 + light * light))
        column.light_integral[k] = _log1p(light + light * half_tanh) - half_tanh
    for k in range(_PADDED):
        absorbed = column.light_integral[k] - column.light_integral[k + 1]
        column.light_limit[k] = growth * lit_share * absorbed / column.opacity[k]


@_inlined
def _affordable(content: float, leaving: float) -> float:
    return content / leaving if leaving > content else 1.0


@_inlined
def _step(column: Any, point: Any, growth: float, sigmoid: bool, guarded: bool) -> bool:
    """One Euler step. Gives whether more left a pool than it held, which only `guarded` scales back."""
    dt = 1 / _STEPS
    half_saturation, assimilated, most_grazing, capture = point.K_1, point.gamma_1, point.g, point.epsilon
    recycling, crowding, excretion, predation = point.mu_P * dt, point.mu_PP * dt, point.gamma_2 * dt, point.mu_ZZ * dt
    decay, sinking = point.mu_D * dt, point.w_s / THICKNESS * dt
    overdrawn = False
    for k in range(_PADDED):
        N, P, Z, D = column.N[k], column.P[k], column.Z[k], column.D[k]
        light_limit, nutrient_limit = column.light_limit[k], growth * N / (half_saturation + N)
        uptake = (light_limit if light_limit < nutrient_limit else nutrient_limit) * P * dt
        interest = P if sigmoid else 1.0
        grazing = most_grazing * capture * dt * P * interest * Z / (most_grazing + capture * P * interest)
        pn, pz, pd = recycling * P, assimilated * grazing, (1 - assimilated) * grazing + crowding * P * P
        zn, zd, dn, ds = excretion * Z, predation * Z * Z, decay * D, sinking * D
        from_P, from_Z, from_D = pn + pz + pd, zn + zd, dn + ds
        overdrawn |= (uptake > N) | (from_P > P) | (from_Z > Z) | (from_D > D)
        left_N, left_P, left_Z, left_D = N - uptake, P - from_P, Z - from_Z, D - from_D
        if guarded:
            of_P, of_Z, of_D = _affordable(P, from_P), _affordable(Z, from_Z), _affordable(D, from_D)
            uptake, pn, pz, pd = min(uptake, N), pn * of_P, pz * of_P, pd * of_P
            zn, zd, dn, ds = zn * of_Z, zd * of_Z, dn * of_D, ds * of_D
            left_N, left_P, left_Z, left_D = max(left_N, 0.0), max(left_P, 0.0), max(left_Z, 0.0), max(left_D, 0.0)
        column.N[k] = left_N + (pn + zn + dn)
        column.P[k] = left_P + uptake
        column.Z[k] = left_Z + pz
        column.D[k] = left_D + (pd + zd)
        column.sunk[k + 1] = ds
        for row, amount in enumerate((uptake, pn, pz, pd, zn, zd, dn)):
            column.recorded[row, k] += amount
    for k in range(_PADDED):
        column.D[k] += column.sunk[k] if k < LEVELS else 0.0
    return overdrawn


@_compiled("reassoc")
def _record(column: Any, by_level: Array, day: int) -> None:
    for k in range(_PADDED):
        column.recorded[_RECORDED - 1, k] = column.P[k] + column.Z[k] + column.D[k]
    for row in range(_RECORDED):
        if by_level.shape[2] == LEVELS:
            for k in range(LEVELS):
                by_level[row, day, k] = column.recorded[row, k]
        else:
            total = 0.0
            for k in range(_PADDED):
                total += column.recorded[row, k]
            by_level[row, day, 0] = total / LEVELS
        for k in range(_PADDED):
            column.recorded[row, k] = 0.0


@_compiled()
def _year(
    point: Any, forcing: Forcing, sigmoid: bool, zeroed: NDArray[np.void], by_level: Array, lost: Array, guarded: bool
) -> bool:
    """One run. Gives whether a pool was ever overdrawn."""
    # In numba a record does not keep its array alive, so the array must belong to the caller.
    column = zeroed[0]
    for k in range(LEVELS):
        column.N[k], column.P[k], column.Z[k], column.D[k] = 0.05, 0.15, 0.016, 0.002
    overdrawn = False
    for day in range(DAYS):
        growth = point.a * math.exp(math.log(_TEMPERATURE_BASE) * point.c * forcing.temperature[day])
        _limit_by_light(column, point, growth, forcing.noon_light[day], forcing.lit_share[day])
        sunk = 0.0
        for _ in range(_STEPS):
            # Constant flags let the compiler make a loop for each common case.
            if guarded:
                overdrawn |= _step(column, point, growth, sigmoid, True)
            elif sigmoid:
                overdrawn |= _step(column, point, growth, True, False)
            else:
                overdrawn |= _step(column, point, growth, False, False)
            sunk += column.sunk[LEVELS]
        lost[day] = sunk / LEVELS
        _record(column, by_level, day)
    return overdrawn


@_compiled()
def simulate(points: NDArray[np.void], forcing: Forcing, sigmoid: bool, by_level: Array, lost: Array) -> None:
    """Fill `by_level` (variables, runs, days, levels; or one level for their mean) and `lost` (runs, days).

    Grazing is of Holling's type III if `sigmoid`, else of type II, with the attack rate in the place of `epsilon`.
    """
    for run in range(len(points)):
        # The guard doubles the divisions and is seldom needed, so a run is first tried without it.
        for guarded in (False, True):
            if not _year(points[run], forcing, sigmoid, np.zeros(1, _COLUMN), by_level[:, run], lost[run], guarded):
                break
