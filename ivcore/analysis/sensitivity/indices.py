"""Sobol indices of independent inputs, and the further questions that can be put to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ivcore.analysis.featured import elements_at, featured
from ivcore.analysis.sensitivity import sobol
from ivcore.analysis.sensitivity.responses import Responses, pooled
from ivcore.analysis.sensitivity.tables import labelled, tabulated
from ivcore.readable import Glance, Readable, counted
from ivcore.schema.elements import Element
from ivcore.schema.errors import UserError, suggestion
from ivcore.schema.space import Array

NOTABLE = 0.05
"""The least share that is worth pointing out."""
IDLE = 0.01
"""An input with a smaller total index is taken to have no effect."""

_SPREAD, _SPREAD_ALONG_SERIES = 12, 60
_LEVELS = 21
_MOST_PAIR_ROWS = 2_000_000


@dataclass(frozen=True, repr=False)
class Sensitivity(Readable):
    """Arrays are (elements, inputs) shares of each element's variance; NaN where the element is constant.

    The tables of pairs, groups, main effects and series are computed when they are asked for.
    """

    responses: Responses
    first: Array
    """The share that an input accounts for alone."""
    total: Array
    """The share in which it takes part, alone or with others."""
    first_error: Array
    """Half the width of a 95% interval, for the sampling error and the emulator's uncertainty together."""
    total_error: Array
    greatest: pd.DataFrame
    """`variable,at,input,total`: each input's greatest total index anywhere in each variable that varies."""
    cautions: tuple[str, ...]
    """What to bear in mind beside the result, in sentences."""

    @classmethod
    def of(cls, responses: Responses, cautions: tuple[str, ...]) -> Self:
        values, errors, greatest = responses.kept("indices", lambda: _indices(responses))
        return cls(responses, values[..., 0], values[..., 1], errors[..., 0], errors[..., 1], greatest, cautions)

    @property
    def elements(self) -> list[Element]:
        return self.responses.elements

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.responses.inputs

    @property
    def scales(self) -> dict[str, str]:
        """For each variable, the scale on which its variance is shared out."""
        return self.responses.scales

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each element and input: `variable,at,input,first,total,first_error,total_error,scale,note`."""
        values, errors = np.dstack([self.first, self.total]), np.dstack([self.first_error, self.total_error])
        return tabulated(self.responses, {"input": self.inputs}, ("first", "total"), values, errors)

    @property
    def too_vague(self) -> list[str]:
        """The variables that are predicted so loosely that an input which seems idle may not be."""
        return [name for name in self.scales if self.responses.unattributed(name) >= NOTABLE]

    @property
    def inactive(self) -> list[str]:
        """The inputs that act on no intermediate or, if there are none, on no output."""
        specification = self.responses.emulator.specification
        return self.inactive_for(list(specification.intermediates or specification.outputs))

    def inactive_for(self, variables: Sequence[str]) -> list[str]:
        """The inputs whose total index is under 1% throughout these variables.

        There are none if all of those are constant, or if one is `too_vague`.
        """
        if set(variables) & set(self.too_vague):
            return []
        totals = self.greatest[self.greatest["variable"].isin(variables)].groupby("input", sort=False)["total"].max()
        return list(totals.index[totals < IDLE])

    @cached_property
    def surprises(self) -> pd.DataFrame:
        """`variable,at,input,total,surprise`, where an intermediate departs from its `driven_by`."""
        intermediates = self.responses.emulator.specification.intermediates
        meant = {name: entry.driven_by for name, entry in intermediates.items() if entry.driven_by}
        table = self.greatest[self.greatest["variable"].isin(list(meant))]
        is_meant = np.array([row["input"] in meant[row["variable"]] for row in table.to_dict("records")], dtype=bool)
        table = table.assign(surprise=np.where(is_meant, "meant to act, but does not", "acts, but is not meant to"))
        is_idle = (table["total"] < IDLE) & ~table["variable"].isin(self.too_vague)
        return table[np.where(is_meant, is_idle, table["total"] >= NOTABLE)].reset_index(drop=True)

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """A row for each element and pair: `variable,at,input,other,interaction,closed`, and errors as in `table`."""
        one, other = np.array(self.inputs)[np.array(np.triu_indices(len(self.inputs), 1))].tolist()
        if not one:
            raise UserError("Only one input varies, so there are no pairs. Give another input a range.")
        if (rows := len(one) * len(self.elements)) > _MOST_PAIR_ROWS:
            raise UserError(f"That is {rows:,} rows of pairs, and the limit is {_MOST_PAIR_ROWS:,}. Ask for fewer.")
        estimates = self.responses.kept("pairs", lambda: self._estimated(sobol.of_pairs(len(self.inputs))))
        return tabulated(self.responses, {"input": one, "other": other}, ("interaction", "closed"), *estimates)

    def groups(self, groups: Mapping[str, Sequence[str]]) -> pd.DataFrame:
        """As `table`, with a `group` of inputs in place of each input. Groups may overlap, and leave inputs out."""
        if not groups or not all(groups.values()) or any(isinstance(members, str) for members in groups.values()):
            raise UserError("Give at least one group, and give each group a list of at least one input.")
        for name, members in groups.items():
            for member in (member for member in members if member not in self.inputs):
                raise UserError(f"Group {name}: no varied input {member!r}. {suggestion(member, self.inputs)}")
        swaps = np.array([np.isin(self.inputs, members) for members in groups.values()])
        estimates = self._estimated(sobol.of_groups(swaps))
        return tabulated(self.responses, {"group": list(groups)}, ("first", "total"), *estimates)

    @cached_property
    def main_effects(self) -> pd.DataFrame:
        """`variable,at,input,quantile,value,effect,scale`: an element's mean given one input, less its overall mean."""
        responses, count = self.responses, len(self.inputs)
        levels = (np.arange(_LEVELS) + 0.5) / _LEVELS
        effects = responses.kept("main_effects", lambda: _main_effects(responses, levels))
        values = responses.from_unit(np.tile(levels[:, None], count)).T.ravel()
        labels = {"input": np.repeat(self.inputs, _LEVELS), "quantile": np.tile(levels, count), "value": values}
        table = labelled(responses, {name: column.tolist() for name, column in labels.items()})
        return table.assign(effect=effects.ravel(), scale=table["variable"].map(self.scales))

    @cached_property
    def along_series(self) -> pd.DataFrame:
        """`variable,at,input,first,total` at some 60 elements of each series: rough estimates, for drawing."""
        grids = {name: prepared.grid for name, prepared in self.responses.emulator.variables.items()}
        series = {name: _SPREAD_ALONG_SERIES for name, grid in grids.items() if len(grid.shape) == 1 and grid.size > 1}
        wider = _with_spread(self.responses, series)
        scheme = sobol.of_inputs(len(self.inputs))
        values = wider.kept("along_series", lambda: wider.measure(*next(scheme.scrambles(wider, scheme.rows(wider)))))
        table = labelled(wider, {"input": self.inputs})
        table[["first", "total"]] = values.reshape(-1, 2)
        return table[table["variable"].isin(list(series))].reset_index(drop=True)

    def _estimated(self, scheme: sobol.Scheme) -> tuple[Array, Array]:
        return pooled(scheme.repeated(self.responses), scheme.emulator_error(self.responses))

    def _glance(self) -> Glance:
        title = f"Sensitivity of {counted(len(self.elements), 'element')} to {counted(len(self.inputs), 'input')}"
        leaders = self.table.sort_values("total", ascending=False).drop_duplicates(["variable", "at"]).sort_index()
        columns = ["variable", "at", "input", "first", "total"]
        return Glance(f"{title}: the leading input of each", self.cautions, leaders[columns])


def _indices(responses: Responses) -> tuple[Array, Array, pd.DataFrame]:
    """(elements, inputs, 2) indices, their errors, and the table of greatest totals."""
    scheme = sobol.of_inputs(len(responses.inputs))
    wider = _with_spread(responses, dict.fromkeys(responses.emulator.variables, _SPREAD))
    repeats = np.array(scheme.repeated(wider))
    places = {element: place for place, element in enumerate(wider.elements)}
    own = list(repeats[:, [places[element] for element in responses.elements]])
    totals = labelled(wider, {"input": wider.inputs}).assign(total=repeats[..., 1].mean(axis=0).ravel()).dropna()
    greatest = totals.loc[totals.groupby(["variable", "input"], sort=False)["total"].idxmax()]
    return *pooled(own, scheme.emulator_error(responses)), greatest.reset_index(drop=True)


def _main_effects(responses: Responses, levels: Array) -> Array:
    """(elements, inputs, levels), averaged over the same values of the other inputs at every level."""
    from scipy.stats import qmc

    count, curves = len(responses.inputs), []
    others = qmc.Sobol(count, rng=responses.random()).random(sobol.of_inputs(count).rows(responses) // 8)
    for varied in np.eye(count, dtype=bool):
        points = responses.from_unit(np.where(varied, levels[:, None, None], others).reshape(-1, count))
        parts = responses.parts(len(points))
        means = np.hstack([part.at(points).reshape(len(levels), len(others), -1).mean(axis=1) for part in parts])
        curves.append(means - means.mean(axis=0))
    return np.moveaxis(np.array(curves), 2, 0)


def _with_spread(responses: Responses, counts: Mapping[str, int]) -> Responses:
    """With so many evenly spread elements of each of these variables too."""
    emulator = responses.emulator
    positions = featured(emulator, responses.elements)
    for name, count in counts.items():
        spread = np.linspace(0, emulator.variables[name].grid.size - 1, count).round().astype(np.intp)
        positions[name] = np.union1d(positions[name], spread)
    return replace(responses, elements=elements_at(emulator, positions))
