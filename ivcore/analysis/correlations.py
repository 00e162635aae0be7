"""Correlations over the runs: among the processes' components, and of them and their products with the outputs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ivcore.emulation.blocks import standardised, varies
from ivcore.readable import Glance, Readable
from ivcore.schema.elements import Element
from ivcore.schema.errors import UserError
from ivcore.schema.space import Array

_MOST_ROWS = 2_000_000
_ROUNDING = 1e-9


@dataclass(frozen=True, repr=False)
class Correlations(Readable):
    """Pearson's, on the declared scales; NaN for anything constant. Each is computed when it is asked for."""

    components: list[Element]
    """By variable, and in the order of their labels within each."""
    values: Array
    """(runs, components)"""
    outputs: list[Element]
    responses: Array
    """(runs, outputs)"""

    def required(self) -> Self:
        """These correlations, or an error if there are none."""
        if not self.components:
            raise UserError("No intermediate varies, so there is nothing to correlate. Add some to the study.")
        return self

    @cached_property
    def among(self) -> Array:
        """(components, components)"""
        return _correlated(self.values, self.values)

    @cached_property
    def with_outputs(self) -> Array:
        """(outputs, components)"""
        return _correlated(self.responses, self.values)

    def products(self, outputs: list[int], raw: bool = False) -> Array:
        """(outputs, components, components) of each centred product with these outputs, once its two factors' linear
        effects are taken out of it. `raw` gives the paper's plain products, which mostly repeat `with_outputs`.
        """
        x = self.values / (abs(self.values).max(axis=0) + 1e-300) if raw else _scores(self.values)
        found = np.empty((len(outputs), len(self.components), len(self.components)))
        for i, mine in enumerate(x.T[:, :, None]):
            product = mine * x
            if not raw:
                others = x - mine * self.among[i]
                product -= self.among[i] + mine * np.mean(product * mine, axis=0)
                product -= others * np.mean(product * others, axis=0) / (np.mean(others**2, axis=0) + _ROUNDING**2)
                # Of a component with two values, the square is linear and leaves only rounding.
                product[:, abs(product).max(axis=0) < _ROUNDING] = 0
            found[:, i] = _correlated(self.responses[:, outputs], product)
        return found

    @cached_property
    def table(self) -> pd.DataFrame:
        """`kind,first,second,output,correlation`, where the kind is `pair`, `output`, `product` or `raw product`."""
        names, outputs = (np.array(list(map(str, each)), object) for each in (self.components, self.outputs))
        if (rows := len(outputs) * len(names) * (len(names) + 2)) > _MOST_ROWS:
            raise UserError(f"That is {rows:,} correlations, and the limit is {_MOST_ROWS:,}. Use fewer elements.")
        (i, j), every = np.triu_indices(len(names)), list(range(len(outputs)))
        parts: list[tuple[object, ...]] = [("pair", names[i[i < j]], names[j[i < j]], "", self.among[i, j][i < j])]
        parts += [("output", names, "", name, row) for name, row in zip(outputs, self.with_outputs, strict=True)]
        for kind, values in ("product", self.products(every)), ("raw product", self.products(every, raw=True)):
            parts += [(kind, names[i], names[j], outputs[k], values[k, i, j]) for k in every]
        columns = "kind", "first", "second", "output", "correlation"
        return pd.concat([pd.DataFrame(dict(zip(columns, part, strict=True))) for part in parts], ignore_index=True)

    def _glance(self) -> Glance:
        return Glance("Correlations over the runs", table=self.table)


def _correlated(first: Array, second: Array) -> Array:
    return np.asarray(_scores(first).T @ _scores(second) / len(first))


def _scores(values: Array) -> Array:
    scores, moving = np.full(values.shape, np.nan), varies(values)
    scores[:, moving] = standardised(values[:, moving])[0]
    return scores
