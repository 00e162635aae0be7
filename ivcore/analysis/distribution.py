"""A distribution of the inputs, as a map from the unit cube: uniform points go in, and draws come out."""

import hashlib
import math
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ivcore.emulation.ensemble import numbers
from ivcore.schema.distributions import Correlation, DistributionSettings, Marginal
from ivcore.schema.errors import UserError, blamed_on, listing, suggestion
from ivcore.schema.space import Array, InputSpace
from ivcore.schema.specification import Specification

if TYPE_CHECKING:
    from ivcore.analysis.matching import Region

EDGE = 2.0**-53
"""How far levels stay from 0 and 1, where a normal's quantiles are infinite."""
_LEAST_SAMPLES = 2
_WEIGHTS = re.compile(r"((log|importance|sample)[ _]?)?weights?", re.IGNORECASE)
_REGION_POINTS, _LEAST_REGION_POINTS, _DRAWS_AT_ONCE, _MOST_BATCHES = 20_000, 1000, 50_000, 40


def even(dimensions: int, count: int, random: np.random.Generator, repeats: int = 1) -> Array:
    """(repeats * count, dimensions) independent scramblings of Sobol points, one after another."""
    from scipy.stats import qmc

    points: Array = np.vstack([qmc.Sobol(dimensions, rng=random).random(count) for _ in range(repeats)])
    return np.maximum(points, EDGE)


class Distribution:
    """`inputs` maps names to distributions, and `samples` is a table with a column for each input that it covers.

    Any other input is uniform over its range, on its own scale. Points have the varied inputs as columns, in order.
    """

    def __init__(
        self,
        specification: Specification,
        inputs: Mapping[str, Marginal | Mapping[str, Any] | str] | None = None,
        correlations: Iterable[Correlation | Mapping[str, Any] | str] = (),
        samples: Any = None,
    ) -> None:
        self._specification, self.space = specification, InputSpace(specification.varied)
        settings = DistributionSettings.parse({"inputs": inputs or {}, "correlations": correlations}, "distribution")
        self.correlations = tuple(each for each in settings.correlations if each.value)
        self.samples = {} if samples is None else self._columns(samples)
        self._origin = ""
        self.marginals: dict[str, Marginal] = {}
        for name, marginal in settings.inputs.items():
            with blamed_on(f"distribution.inputs.{name}"):
                column = self._column(name)
                self.marginals[name] = marginal.within(self.space.low[column], self.space.high[column])
        with blamed_on("distribution.correlations"):
            self._root = self._correlation_root(settings.correlations)

    @classmethod
    def of(cls, specification: Specification, given: "Given") -> "Distribution":
        """From a mapping of names to distributions, or a DataFrame of samples. Nothing means uniform."""
        if isinstance(given, Distribution):
            if given._specification.inputs == specification.inputs and given.space.names == tuple(specification.varied):
                return given
            return cls(specification, given.marginals, given.correlations, given.samples or None)
        if isinstance(given, str):
            if given != "uniform":
                raise UserError(
                    f'Cannot use {given!r} as a distribution. Give one as {{"rate": "normal(mean=1, sd=2)"}}.'
                )
            return cls(specification)
        if hasattr(given, "columns"):
            return cls(specification, samples=given)
        return cls(specification, given)

    def _column(self, name: str) -> int:
        if name in self.samples:
            raise UserError(f"the table of samples already gives {name}. Keep one of the two.")
        if name in self.space.names:
            return self.space.names.index(name)
        if name in self._specification.inputs:
            raise UserError(f"{name} is fixed, so the emulator does not know its effect. Give it a range, and run.")
        raise UserError(f"no input {name!r}. {suggestion(name, self.space.names)}")

    def _columns(self, table: Any) -> dict[str, Array]:
        columns = {name: numbers(name, table[name]).ravel() for name in self.space.names if name in table}
        if not columns:
            raise UserError(f"The table of samples has no column for an input. Name some {listing(self.space.names)}.")
        if len(lengths := {len(values) for values in columns.values()}) > 1 or min(lengths) < _LEAST_SAMPLES:
            raise UserError(f"The samples need columns of one length, with {_LEAST_SAMPLES} rows or more.")
        for name, values in columns.items():
            if len(gaps := np.flatnonzero(~np.isfinite(values))):
                raise UserError(f"Sample {gaps[0] + 1} has no finite {name}. Fill it in, or remove the row.")
        known = {*self._specification.inputs, *self._specification.variables}
        for name in (name for name in table if name not in known and _WEIGHTS.fullmatch(str(name))):
            if len(set(table[name])) > 1:
                raise UserError(
                    f"The samples have a column {name!r}, but every row counts alike. Resample the rows by their "
                    "weights or, if it is something else, remove the column."
                )
        return columns

    def _correlation_root(self, correlations: Iterable[Correlation]) -> Array:
        matrix, seen = np.eye(len(self.space.names)), set()
        for each in correlations:
            first, second = sorted(map(self._column, each.inputs))
            if (first, second) in seen:
                raise UserError(f"{listing(each.inputs)} are paired twice. Keep one.")
            seen.add((first, second))
            matrix[first, second] = matrix[second, first] = each.value
        try:
            return np.linalg.cholesky(matrix).astype(float)
        except np.linalg.LinAlgError:
            raise UserError("these cannot all hold at once; pairs that are left out count as 0. Weaken some.") from None

    def __bool__(self) -> bool:
        """Whether it is anything but uniform over the box."""
        return bool(self.marginals or self.correlations or self.samples)

    @property
    def is_independent(self) -> bool:
        """If so, each column of the cube sets its own input alone, and in increasing order."""
        return not (self.correlations or self.samples)

    @property
    def is_table(self) -> bool:
        """Whether the samples give every input."""
        return len(self.samples) == len(self.space.names)

    @property
    def rows(self) -> int:
        """Of the table of samples; 0 without one."""
        return len(next(iter(self.samples.values()), ()))

    @property
    def key(self) -> str:
        """The same for equal distributions, for keeping results."""
        digests = {name: hashlib.sha256(values.tobytes()).hexdigest() for name, values in self.samples.items()}
        return repr((sorted(self.marginals.items()), self.correlations, digests))

    @cached_property
    def _laws(self) -> dict[int, Any]:
        return {self.space.names.index(name): _law(marginal) for name, marginal in self.marginals.items()}

    def from_unit(self, unit: Array) -> Array:
        """(m, d) points in the inputs' own units. They may lie beyond the ranges.

        An input on a log scale cannot be emulated at zero or below, so such a value becomes one just under its range.
        """
        from scipy.special import ndtr, ndtri

        levels = np.clip(unit, EDGE, 1 - EDGE)
        if self.correlations:
            levels = np.clip(ndtr(ndtri(levels) @ self._root.T), EDGE, 1 - EDGE)
        points, space = self.space.from_unit(levels), self.space
        for column, law in self._laws.items():
            marginal = self.marginals[space.names[column]]
            if law is None:
                points[:, column] = marginal.value
            elif marginal.kind == "uniform" and space.is_integer[column]:
                # The end values get their full share.
                low, high = np.rint(law.support())
                points[:, column] = low + np.floor(levels[:, column] * (high - low + 1))
            else:
                points[:, column] = law.ppf(levels[:, column])
        if self.samples:
            columns = [space.names.index(name) for name in self.samples]
            rows = np.minimum((unit[:, columns[0]] * self.rows).astype(int), self.rows - 1)
            for column, values in zip(columns, self.samples.values(), strict=True):
                points[:, column] = values[rows]
        np.rint(points, out=points, where=space.is_integer)
        return np.where(space.is_log & (points <= 0), np.nextafter(space.low, 0), points)

    def sample(self, count: int, seed: int = 0) -> Array:
        """(count, d) independent draws."""
        return self.from_unit(np.random.default_rng(seed).random((count, len(self.space.names))))

    def each_row(self, seed: int = 0) -> Array:
        """(rows, d) the samples in order, with draws of any inputs that they lack."""
        unit = np.random.default_rng(seed).random((self.rows, len(self.space.names)))
        unit[:, self.space.names.index(next(iter(self.samples)))] = (np.arange(self.rows) + 0.5) / self.rows
        return self.from_unit(unit)

    def spread(self, count: int) -> Array:
        """(count, d) evenly spread draws, for a power of two; or all the rows of a table that gives every input."""
        if self.is_table:
            return self.each_row()
        return self.from_unit(even(len(self.space.names), count, np.random.default_rng(0)))

    def within(self, region: "Region") -> "Distribution":
        """Given that the inputs lie in the region, as a table of samples."""
        seed = self._specification.seed
        if not self:
            points = region.sample(_REGION_POINTS, seed).to_numpy(dtype=float)
        elif self.is_table:
            points = (rows := self.each_row())[region.contains(rows)]
        else:
            points = np.empty((0, len(self.space.names)))
            for batch in range(_MOST_BATCHES):
                drawn = self.sample(_DRAWS_AT_ONCE, seed + batch)
                if len(points := np.vstack([points, drawn[region.contains(drawn)]])) >= _REGION_POINTS:
                    break
        if len(points) < (_LEAST_SAMPLES if self.is_table else _LEAST_REGION_POINTS):
            raise UserError("Almost none of the distribution lies in the region. Move it, or leave out the region.")
        inside = Distribution(self._specification, samples=dict(zip(self.space.names, points.T, strict=True)))
        inside._origin = f"{self}; only those in the region count"
        return inside

    def __str__(self) -> str:
        if self._origin:
            return self._origin
        parts = [f"{name} is {marginal}" for name, marginal in self.marginals.items()]
        parts += [f"{' and '.join(each.inputs)} have correlation {each.value:g}" for each in self.correlations]
        if self.samples:
            parts.append(f"{self.rows:,} samples give {listing(self.samples)}")
        if len(self.marginals) + len(self.samples) < len(self.space.names):
            parts.append(f"each {'other ' * bool(self.marginals or self.samples)}input is uniform over its range")
            parts[-1] += ", on its own scale" * bool(self.space.is_log.any())
        return "; ".join(parts)


Given = Distribution | Mapping[str, Any] | str | Any
"""A distribution, a mapping from input names to distributions, a DataFrame of samples, "uniform" or None."""


def _law(marginal: Marginal) -> Any:
    """The frozen distribution of scipy.stats; None for a fixed value."""
    from scipy import stats

    given = marginal.parameters
    low, high = given.get("min", 0.0), given.get("max", 1.0)
    mean, sd = given.get("mean", 1.0), given.get("sd", 1.0)
    match marginal.kind:
        case "uniform":
            return stats.uniform(low, high - low)
        case "log-uniform":
            return stats.loguniform(low, high)
        case "normal":
            return stats.norm(mean, sd)
        case "log-normal":
            growth = (sd / mean) ** 2
            median = given.get("median", mean / math.sqrt(1 + growth))
            return stats.lognorm(given.get("log_sd", math.sqrt(math.log1p(growth))), scale=median)
        case "truncated-normal":
            return stats.truncnorm((low - mean) / sd, (high - mean) / sd, mean, sd)
        case "triangular":
            return stats.triang((given["mode"] - low) / (high - low), low, high - low)
        case "beta":
            return stats.beta(given["alpha"], given["beta"], low, high - low)
        case "fixed":
            return None
