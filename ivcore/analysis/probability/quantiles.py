"""The distribution of elements when the inputs are uncertain: means, quantiles and histograms."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ivcore import progress
from ivcore.analysis.cautions import cautions
from ivcore.analysis.distribution import Distribution, Given, even
from ivcore.analysis.featured import elements_at, featured
from ivcore.analysis.outside import Outside
from ivcore.analysis.probability.answering import Answering, EmulatorsAt
from ivcore.analysis.probability.interval import LEVELS, Z
from ivcore.emulation.emulator import Elements, Emulator
from ivcore.emulation.routes import PointBatch
from ivcore.emulation.selection import Selection
from ivcore.readable import Glance, Readable
from ivcore.schema.elements import Element
from ivcore.schema.errors import UserError
from ivcore.schema.space import Array

if TYPE_CHECKING:
    from ivcore.analysis.matching import Region
    from ivcore.analysis.validation import Validation

QUANTILES = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
STATISTICS = ("mean", "sd", *(f"{level:.0%}" for level in QUANTILES))
MOST_ELEMENTS = 2000

_REPEATS, _POINTS = 8, 2**11
_REALISED_POINTS, _REALISATIONS, _ELEMENTS_AT_ONCE = 512, 200, 128
_RESAMPLES, _RESAMPLED_POINTS = 50, (60, 2000)
_BINS, _SHOWN = 48, (0.001, 0.999)
# A positive element whose values span this factor gets bins of equal ratio.
_WIDE = 100


@dataclass(frozen=True, repr=False)
class Outcomes(Readable):
    """Of a run with inputs from the distribution, in own units. Arrays are (elements, `STATISTICS`)."""

    elements: list[Element]
    distribution: str
    """In words."""
    values: Array
    lower: Array
    """With `upper`, a 95% interval for the emulator's uncertainty and the sampling error together."""
    upper: Array
    edges: Array
    """(elements, bins + 1) of a histogram of all but the last 0.1% on each side."""
    shares: Array
    """(elements, bins) the probability of each bin."""
    units: dict[str, str]
    outside: Outside
    cautions: tuple[str, ...]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each element and statistic: `variable,at,statistic,value,lower,upper`."""
        rows = [(element.variable, element.at, name) for element in self.elements for name in STATISTICS]
        table = pd.DataFrame(rows, columns=["variable", "at", "statistic"])
        return table.assign(value=self.values.ravel(), lower=self.lower.ravel(), upper=self.upper.ravel())

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each element, and a column for each statistic."""
        names = pd.DataFrame([(each.variable, each.at) for each in self.elements], columns=["variable", "at"])
        return names.join(pd.DataFrame(self.values, columns=STATISTICS))

    def _glance(self) -> Glance:
        return Glance("Means and quantiles", self.cautions, self.summary)


def outcomes(
    emulator: Emulator,
    elements: Elements = None,
    distribution: Given = None,
    *,
    validation: "Validation | None" = None,
    region: "Region | None" = None,
    emulators_at: EmulatorsAt | None = None,
) -> Outcomes:
    """The distribution of `elements`, by default the outputs' components. The rest is as for `probability`."""
    specification, answering = emulator.specification, Answering(emulator, emulators_at)
    if elements is None:
        elements = elements_at(emulator, {k: v for k, v in featured(emulator).items() if k in specification.outputs})
    named = list(dict.fromkeys(emulator.select(elements).elements))
    if len(named) > MOST_ELEMENTS:
        raise UserError(f"That is {len(named):,} elements, and the limit is {MOST_ELEMENTS:,}. Ask for fewer.")
    inputs = Distribution.of(specification, distribution)
    unit = even(len(inputs.space.names) + 1, _POINTS, np.random.default_rng([specification.seed, 5]), _REPEATS)
    points, starts, parts = inputs.from_unit(unit[:, :-1]), range(0, len(named), _ELEMENTS_AT_ONCE), []
    with progress.task("Finding the quantiles", len(starts)) as advance:
        for start in starts:
            selection = emulator.select(named[start : start + _ELEMENTS_AT_ONCE])
            parts.append(_described(answering, selection, points, unit[:, -1], inputs.rows))
            advance(1)
    units = {element.variable: specification.variables[element.variable].unit for element in named}
    outside = Outside.of(inputs, region)
    said = (*cautions(emulator, units, validation), *outside.cautions)
    if not answering.covaries(emulator.select(named)):
        said += ("The backend gives no joint realisations, so the intervals are for sampling alone.",)
    values, lower, upper, edges, shares = map(np.vstack, zip(*parts, strict=True))
    return Outcomes(named, str(inputs), values, lower, upper, edges, shares, units, outside, said)


def _statistics(values: Array) -> Array:
    """(..., statistics) over the last axis, which is sorted."""
    places = np.array(QUANTILES) * values.shape[-1] - 0.5
    below, share = places.astype(int), places % 1
    quantiles = values[..., below] + (values[..., below + 1] - values[..., below]) * share
    # Taken from the median, so that a constant is exact.
    middle = values[..., values.shape[-1] // 2, None]
    moments = middle + (values - middle).mean(axis=-1, keepdims=True), (values - middle).std(axis=-1, keepdims=True)
    return np.concatenate([*moments, quantiles], axis=-1)


def _sorted(values: Array) -> Array:
    """(..., elements, points) from (..., points, elements)."""
    return np.sort(np.ascontiguousarray(values.mT))


def _drawn(answering: Answering, selection: Selection, points: Array, levels: Array) -> Array:
    """(points, elements) one run at each point, with its errors at that point's level."""
    values = np.empty((len(points), selection.size))
    for emulator, rows, unit in answering.shares(points):
        batch = PointBatch(emulator, unit)
        for part in emulator.select(selection.elements).parts:
            predicted = batch.components(part.variable)
            errors = stdtrit(predicted.dof, levels[rows, None]) * np.sqrt(1 - 2 / predicted.dof)
            values[rows, part.columns] = part.own(part.decode(predicted.mean) + part.decode_sd(predicted) * errors)
    return values


def _described(answering: Answering, selection: Selection, points: Array, levels: Array, rows: int) -> list[Array]:
    drawn = _drawn(answering, selection, points, levels)
    ordered = _sorted(drawn)
    values = _statistics(ordered)
    sampling = _statistics(_sorted(drawn.reshape(_REPEATS, _POINTS, -1))).std(axis=0, ddof=1) / np.sqrt(_REPEATS)
    sampling *= stdtrit(_REPEATS - 1, LEVELS[1])
    if rows:
        # A table is itself a sample, whose error a bootstrap gives.
        size = int(np.clip(rows, *_RESAMPLED_POINTS))
        picks = np.random.default_rng(0).integers(len(drawn), size=(_RESAMPLES, size))
        sampling = np.hypot(sampling, Z * _statistics(_sorted(drawn[picks])).std(axis=0) * np.sqrt(size / rows))
    low = high = np.zeros_like(values)
    if answering.covaries(selection):
        seed = answering.emulator.specification.seed
        realised = _statistics(_sorted(answering.realise(selection, points[:_REALISED_POINTS], _REALISATIONS, seed)))
        low, high = np.quantile(realised - np.median(realised, axis=0), LEVELS, axis=0)
    lower, upper = values - np.hypot(low, sampling), values + np.hypot(high, sampling)
    lower[:, 1] = np.maximum(lower[:, 1], 0)
    edges, shares = map(np.array, zip(*map(_histogram, ordered), strict=True))
    return [values, lower, upper, edges, shares]


def _histogram(ordered: Array) -> tuple[Array, Array]:
    low, high = np.nan_to_num(ordered[(np.array(_SHOWN) * len(ordered)).astype(int)])
    if low == high:
        low, high = low - (abs(low) or 1) / 10, high + (abs(high) or 1) / 10
    is_wide = 0 < _WIDE * low < high and ordered[len(ordered) // 2] < high / 10
    edges = (np.geomspace if is_wide else np.linspace)(low, high, _BINS + 1)
    return edges, np.diff(np.searchsorted(ordered, edges)) / len(ordered)
