"""Whether known values meet a wave's beliefs, with no emulator's error to excuse them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ivcore.analysis.matching import Region, Wave
from ivcore.analysis.matching.targets import Bounded, Observed, Target
from ivcore.emulation.ensemble import Ensemble
from ivcore.emulation.routes import PointBatch
from ivcore.schema.space import Array

if TYPE_CHECKING:
    import xarray as xr

_POINTS = 2000


def allowed(target: Target) -> tuple[float, float]:
    """The interval that the belief allows, in own units."""
    if isinstance(target, Observed):
        return target.belief.value - target.cutoff * target.sd, target.belief.value + target.cutoff * target.sd
    assert isinstance(target, Bounded)
    low, high = target.belief.min, target.belief.max
    return -np.inf if low is None else low, np.inf if high is None else high


def run_values(wave: Wave, runs: "Mapping[Any, xr.DataArray]") -> Array:
    """(runs, targets) in own units."""
    ensemble = Ensemble.of(wave.emulator.specification, runs)
    parts = [target.scale.part for target in wave.targets]
    values = np.empty((len(ensemble), len(parts)))
    for name in {part.variable for part in parts}:
        columns = [k for k, part in enumerate(parts) if part.variable == name]
        values[:, columns] = ensemble.read(name)[:, [parts[k].positions[0] for k in columns]]
    return values


def meet(wave: Wave, values: Array, counted: NDArray[np.bool_] | bool = True) -> NDArray[np.bool_]:
    """Which rows of (rows, targets) values meet the `counted` targets. Correlated ones are judged one by one."""
    low, high = np.transpose([allowed(target) for target in wave.targets])
    nth = wave.beliefs.match.nth
    weights = [nth if isinstance(target, Bounded) else 1 for target in wave.targets]
    return np.asarray((~((low <= values) & (values <= high)) & counted) @ weights < nth)


def left_to_gain(region: Region) -> float:
    """The share of the region that a perfect emulator would be expected to rule out, by the last wave's."""
    wave, random = region.waves[-1], np.random.default_rng(0)
    batch, columns = PointBatch(wave.emulator, region.as_seen_by(wave, region.estimate.points[:_POINTS])), []
    for target, widening in wave.targets.items():
        marginal = batch.marginal(target.scale.part)
        errors = random.normal(size=marginal.mean.shape) * marginal.sd * (widening or 1)
        columns.append(target.scale.part.own(marginal.mean + errors))
    return float(np.mean(~meet(wave, np.hstack(columns))))
