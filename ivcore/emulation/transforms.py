"""Increasing maps from a variable's own units to the scale on which it is emulated."""

import numpy as np

from ivcore.schema.base import Model
from ivcore.schema.errors import UserError
from ivcore.schema.space import Array
from ivcore.schema.variables import TransformName

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(12)
WEIGHTS = WEIGHTS / WEIGHTS.sum()
# Negative values this small beside the largest value are a solver's way of writing zero.
_SOLVER_NOISE = 1e-6
# A negative power has a pole; its inverse stops at this multiple of the largest value seen.
_CEILING = 1e3
# Keeps the moments of a very wide log distribution finite.
_LARGEST_EXPONENT = 300.0


class Transform(Model):
    """A named map with its fitted constants. All but `none` act on values / unit."""

    name: TransformName = "none"
    unit: float = 1.0
    """Negative for a variable that is below zero throughout, which is mirrored."""
    power: float = 1.0
    """Box-Cox's lambda."""
    floor: float = 0.0
    """What zeros become under a log, and how far from 0 and 1 a logit stays."""

    def __str__(self) -> str:
        return f"boxcox({self.power:g})" if self.name == "boxcox" else self.name

    def moved(self, values: Array) -> int:
        """How many values the floor replaces."""
        return int(np.count_nonzero(self._inside(values) != values / self.unit)) if self.floor else 0

    def _inside(self, values: Array) -> Array:
        ratio = values / self.unit
        if self.name == "asinh":
            return ratio
        np.copyto(ratio, self.floor, where=ratio <= 0)
        if self.name == "logit":
            np.copyto(ratio, 1 - self.floor, where=ratio >= 1)
        return ratio

    def forward(self, values: Array) -> Array:
        if self.name == "none":
            return values
        ratio = self._inside(values)
        with np.errstate(divide="ignore"):
            match self.name:
                case "log":
                    np.log(ratio, out=ratio)
                case "boxcox":
                    ratio = (ratio**self.power - 1) / self.power
                case "logit":
                    ratio = np.log(ratio / (1 - ratio))
                case "asinh":
                    np.arcsinh(ratio, out=ratio)
        return ratio if self.unit > 0 else -ratio

    def inverse(self, scaled: Array) -> Array:
        if self.name == "none":
            return scaled
        if self.unit < 0:
            scaled = -scaled
        match self.name:
            case "log":
                ratio = np.exp(np.minimum(scaled, _LARGEST_EXPONENT))
            case "boxcox":
                least = 0.0 if self.power > 0 else _CEILING**self.power
                ratio = np.maximum(1 + self.power * scaled, least) ** (1 / self.power)
            case "logit":
                ratio = np.exp(-np.logaddexp(0, -scaled))
            case "asinh":
                ratio = np.sinh(np.clip(scaled, -_LARGEST_EXPONENT, _LARGEST_EXPONENT))
        return ratio * self.unit

    def log_slope(self, values: Array) -> Array:
        """The log of the derivative of `forward`: the Jacobian that makes scores on two scales comparable."""
        if self.name == "none":
            return np.zeros_like(values)
        ratio = self._inside(values)
        match self.name:
            case "log":
                slope = 1 / ratio
            case "boxcox":
                slope = ratio ** (self.power - 1)
            case "logit":
                slope = 1 / (ratio * (1 - ratio))
            case "asinh":
                slope = 1 / np.hypot(1, ratio)
        return np.asarray(np.log(slope / abs(self.unit)))

    def moments(self, mean: Array, sd: Array) -> tuple[Array, Array]:
        """The mean and sd, in own units, of a normal distribution on the transformed scale.

        A normal stands in for the Student-t, whose exponential has no mean.
        """
        if closed := self.closed_moments(mean, sd):
            return closed
        values = self.inverse(mean + np.multiply.outer(NODES, sd))
        own_mean = np.einsum("k,k...->...", WEIGHTS, values)
        return own_mean, np.sqrt(np.einsum("k,k...->...", WEIGHTS, (values - own_mean) ** 2))

    def closed_moments(self, mean: Array, sd: Array) -> tuple[Array, Array] | None:
        """The `moments`, unless they need quadrature. An export puts expressions through this and `inverse`."""
        if self.name == "none":
            return mean, sd
        if self.name in ("log", "asinh"):
            variance = np.minimum(sd * sd, _LARGEST_EXPONENT)
            growth = np.expm1(variance)
            own_mean = self.inverse(mean) * np.sqrt(1 + growth)
            size = abs(own_mean) if self.name == "log" else np.hypot(own_mean, self.unit * np.sqrt(1 + growth / 2))
            return own_mean, size * np.sqrt(growth)
        if self.name == "boxcox" and self.power == 0.5:
            centre, variance = np.maximum(1 + mean * (np.sign(self.unit) / 2), 0) ** 2, sd * sd / 4
            return self.unit * (centre + variance), abs(self.unit) * np.sqrt(variance * (4 * centre + 2 * variance))
        return None


def candidates(asked: str, values: Array) -> list[Transform]:
    """The transforms to choose among for (runs, elements) `values`, simplest first."""
    low, high = float(values.min()), float(values.max())
    if asked == "none":
        return [Transform()]
    if asked == "asinh":
        return [_asinh(values)]
    if asked != "auto":
        _check_domain(asked, low, high)
    if asked == "log":
        return [Transform(name="log", floor=_floor(values))]
    if asked == "logit":
        return [_logit(values)]
    if asked == "boxcox":
        return [_power(values, high, power) for power in (1, 0.5, 0.25, 0, -0.5, -1)]
    found = [Transform()]
    if low > 0 or high < 0:
        found += [_power(values, high if low > 0 else low, power) for power in (0.5, 0)]
    else:
        # A log is left out: values piled on its floor would win the score and predict badly.
        found.append(_asinh(values))
    if low > 0 and 0.9 < high < 1:
        found.append(_logit(values))
    return found


def _check_domain(name: str, low: float, high: float) -> None:
    cure = 'Use transform = "asinh", "none" or "auto".'
    if low < -_SOLVER_NOISE * high:
        raise UserError(f"the transform {name} needs values of 0 or more, and one is {low:g}. {cure}")
    if name == "logit" and high > 1 + _SOLVER_NOISE:
        raise UserError(f"the transform logit needs values from 0 to 1, and one is {high:g}. {cure}")


def _floor(values: Array) -> float:
    """Half the least positive value of the elements that reach zero, so that the zeros are no outliers."""
    reaching = values[:, (values <= 0).any(axis=0)]
    positive = reaching[reaching > 0]
    return float((positive if positive.size else values[values > 0]).min()) / 2


def _power(values: Array, unit: float, power: float) -> Transform:
    floor = _floor(values / unit)
    return Transform(name="boxcox" if power else "log", unit=unit, power=power, floor=floor)


def _logit(values: Array) -> Transform:
    gaps = np.minimum(values, 1 - values)
    return Transform(name="logit", floor=max(float(gaps[gaps > 0].min(initial=0.5)) / 2, 1e-15))


def _asinh(values: Array) -> Transform:
    sizes = abs(values.ravel()[:: 1 + values.size // 1_000_000])
    return Transform(name="asinh", unit=float(np.quantile(sizes[sizes > 0], 0.25)) if sizes.any() else 1.0)
