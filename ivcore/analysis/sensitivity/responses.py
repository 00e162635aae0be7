"""The elements under study as functions on the unit cube, and how sure a statistic of them is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any, TypeVar, cast

import numpy as np

from ivcore.analysis.distribution import Distribution
from ivcore.analysis.featured import declared_scale, scale_name
from ivcore.emulation.blocks import standardised, varies
from ivcore.emulation.emulator import Emulator
from ivcore.emulation.sampling import realise
from ivcore.parallel import thread_map
from ivcore.schema.elements import Element
from ivcore.schema.errors import UserError
from ivcore.schema.space import Array

Statistic = Callable[[Array], Array]
"""From (points, columns) values, each column with mean 0 and sd 1, to (columns, ...) results."""

Changes = Callable[[Array, Array], Array]
"""From (points, columns) medians and (realisations, points, columns) values to (realisations, columns, ...) changes."""

Keep = Callable[[str, object, Callable[[], Any]], Any]
"""Given a result's name, its arguments and the way to compute it, gives the result: perhaps one kept from before."""

Result = TypeVar("Result")

REPEATS = 4
"""How many independent samples give a sampling error."""

_REALISATIONS = 100
_MOST_VALUES = 20_000_000
_MOST_EXACT_POINTS, _LEAST_EXACT_POINTS = 1000, 600
_ROUNDING = 1e-6


@dataclass(frozen=True, repr=False)
class Responses:
    emulator: Emulator
    elements: list[Element]
    distribution: Distribution
    keep: Keep | None = None

    def kept(self, name: str, compute: Callable[[], Result]) -> Result:
        return compute() if self.keep is None else cast(Result, self.keep(name, self.elements, compute))

    def from_unit(self, unit: Array) -> Array:
        return self.distribution.from_unit(unit)

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.emulator.space.names

    @property
    def scales(self) -> dict[str, str]:
        return {name: scale_name(declared_scale(self.emulator, name)) for name in self._variables}

    @cached_property
    def _variables(self) -> dict[str, list[Element]]:
        return {name: list(group) for name, group in groupby(self.elements, lambda element: element.variable)}

    @property
    def unrealised(self) -> list[str]:
        """The variables whose backend gives no joint realisations."""
        blocks = self.emulator.last_blocks
        return [name for name in self._variables if name in blocks and not blocks[name].covaries]

    def unattributed(self, variable: str) -> float:
        """A 95% bound on the share of the variance that the fit may have put down to the wrong inputs.

        Realisations take the fitted model as right, even in dropping an input. But the share that it cannot
        predict could belong to any input, and the runs measure a variance only to within √(2 / runs) of itself.
        """
        return float(1.96 * np.sqrt(2 / self.emulator.runs) * min(self.emulator.errors[variable], 1) ** 2)

    @property
    def realisable_points(self) -> int:
        """How many points to realise at. The cost is their cube, for each block."""
        return max(int(_MOST_EXACT_POINTS / max(len(self.emulator.last_blocks), 1) ** (1 / 3)), _LEAST_EXACT_POINTS)

    def random(self) -> np.random.Generator:
        return np.random.default_rng(self.emulator.specification.seed)

    def at(self, points: Array) -> Array:
        """(points, elements) medians on the declared scales, at points in own units."""
        values = self.emulator.median(points, self.elements)
        edges = np.cumsum([len(elements) for elements in self._variables.values()])[:-1]
        for name, columns in zip(self._variables, np.hsplit(values, edges), strict=True):
            columns[:] = declared_scale(self.emulator, name).forward(columns)
        return values

    def measure(self, statistic: Statistic, points: Array) -> Array:
        """(elements, ...) a statistic of the medians; NaN for an element that is constant or masked."""
        return np.concatenate([part._apply(statistic, part.at(points)) for part in self.parts(len(points))])

    def emulator_error(self, changes: Changes, points: Array, realised: int) -> Array:
        """(elements, ...) the size that `changes` stays under, in 95% of joint realisations at the first points."""
        emulator, unrealised = self.emulator, self.unrealised
        unit, seed = emulator.space.to_unit(points[:realised]), emulator.specification.seed

        def strays(part: Responses) -> Array:
            name, medians = part.elements[0].variable, part.at(points)
            drawn = medians[None, :realised]
            if name not in unrealised:
                drawn = realise(emulator, unit, emulator.select(part.elements), _REALISATIONS, seed, noise=False)
                drawn = declared_scale(emulator, name).forward(drawn)
            with np.errstate(all="ignore"):
                values, mean, sd = standardised(medians)
                gaps = abs(changes(values, (drawn - mean) / sd))
            # A realisation can leave the domain of a declared scale. It then counts as the largest stray there is.
            stray = np.quantile(np.fmin(gaps, 1), 0.95, axis=0, method="higher")
            return np.asarray(np.hypot(stray, self.unattributed(name)))

        singly = [replace(self, elements=elements) for elements in self._variables.values()]
        parts = [part for each in singly for part in each.parts(len(points) + realised * _REALISATIONS)]
        return np.concatenate(thread_map(strays, parts))

    def parts(self, values_an_element: int) -> Iterator["Responses"]:
        """The same elements, a few at a time, to keep memory flat."""
        size = max(_MOST_VALUES // values_an_element, 1)
        for start in range(0, len(self.elements), size):
            yield replace(self, elements=self.elements[start : start + size])

    def _apply(self, statistic: Statistic, values: Array) -> Array:
        finite = np.isfinite(values).sum(axis=0)
        for index in np.flatnonzero((finite > 0) & (finite < len(values)))[:1]:
            raise UserError(
                f"{self.elements[index]}: {len(values) - finite[index]:,} of {len(values):,} predictions are not "
                "finite, so it has no shares. Narrow the inputs' ranges, or declare another transform."
            )
        return _where_defined(statistic, values)


def changes_in(statistic: Statistic) -> Changes:
    """Both are taken at the same points, so much of the sampling error cancels. What remains widens the result."""

    def changes(medians: Array, drawn: Array) -> Array:
        results = _where_defined(statistic, np.hstack([medians, *drawn]))
        results = results.reshape(1 + len(drawn), medians.shape[1], *results.shape[1:])
        return np.asarray(results[1:] - results[0])

    return changes


def _where_defined(statistic: Statistic, values: Array) -> Array:
    """SALib would answer 0 for a masked element, and share out the rounding errors of a constant one."""
    with np.errstate(invalid="ignore"):
        defined = varies(values)
    if defined.all():
        return statistic(standardised(values)[0])
    # The statistic is asked of something in any case, to learn its shape.
    stand_in: Array = np.sqrt(np.arange(len(values), dtype=np.float64))[:, None]
    found = statistic(standardised(values[:, defined] if defined.any() else stand_in)[0])
    results = np.full((len(defined), *found.shape[1:]), np.nan)
    results[defined] = found[: defined.sum()]
    return results


def pooled(repeats: Sequence[Array], emulator_error: Array | float = 0.0) -> tuple[Array, Array]:
    """The mean of independent estimates, and half the width of its 95% interval."""
    from scipy.special import stdtrit

    sampling = stdtrit(len(repeats) - 1, 0.975) * np.std(repeats, axis=0, ddof=1) / np.sqrt(len(repeats))
    return np.mean(repeats, axis=0), np.maximum(np.hypot(sampling, emulator_error), _ROUNDING)
