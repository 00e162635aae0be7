"""Light and temperature at the surface, day by day."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ivcore_npzd.declaration import DAYS

_SOLAR_CONSTANT = 1361.0  # W/m²
_TRANSMITTED = 0.55  # share of sunlight that clouds and air let through
_TILT = np.radians(23.44)
_EQUINOX, _WARMEST_IN_NORTH = 80, 232  # days of the year


class Forcing(NamedTuple):
    """One value for each day."""

    noon_light: NDArray[np.float64]
    """W/m². Light rises and falls linearly, so this is twice the mean over the lit part of the day."""
    lit_share: NDArray[np.float64]
    temperature: NDArray[np.float64]
    """°C, at all depths."""


def constant() -> Forcing:
    """A daily mean of 200 W/m² over twelve lit hours, at 15 °C."""
    return Forcing(np.full(DAYS, 800.0), np.full(DAYS, 0.5), np.full(DAYS, 15.0))


def seasonal(latitude: float) -> Forcing:
    """Sunlight from a circular orbit, and an idealised cycle of temperature. Day 1 is 1 January."""
    days, place = np.arange(1, DAYS + 1), np.radians(latitude)
    declination = _TILT * np.sin(2 * np.pi * (days - _EQUINOX) / DAYS)
    sunset = np.arccos(np.clip(-np.tan(place) * np.tan(declination), -1, 1))
    sine_of_elevation = np.sin(place) * np.sin(declination)
    sine_of_elevation += np.cos(place) * np.cos(declination) * np.sinc(sunset / np.pi)
    noon_light = 2 * _TRANSMITTED * _SOLAR_CONSTANT * np.maximum(sine_of_elevation, 0)
    swing = 4 * np.sin(2 * place) * np.cos(2 * np.pi * (days - _WARMEST_IN_NORTH) / DAYS)
    return Forcing(noon_light, sunset / np.pi, 28 * np.cos(place) ** 2 + swing)
