"""Correlations over the runs: among the processes' components, and of them and their products with the outputs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ivcore.emulation.blocks import standardised, varies
from ivcore.schema.elements import Element
from ivcore.schema.errors import UserError
from ivcore.schema.space import Array


@dataclass(frozen=True, repr=False)
class Correlations:
    """Pearson's, on the declared scales; NaN for anything constant."""

    components: list[Element]
    """By variable, and in the order of their labels within each."""
    outputs: list[Element]
    among: Array
    """(components, components)"""
    with_outputs: Array
    """(outputs, components)"""
    products: Array
    """(outputs, components, components) of each centred product with the output, once the two components' own
    linear effects are taken out of the product. The diagonal holds the squares."""
    raw_products: Array
    """The same for plain products, as in the paper. They mostly repeat `with_outputs`."""

    @cached_property
    def table(self) -> pd.DataFrame:
        """`kind,first,second,output,correlation`, where the kind is `pair`, `output`, `product` or `raw product`."""
        names = [str(element) for element in self.components]
        pairs = list(zip(*np.triu_indices(len(names)), strict=True))
        rows = [("pair", names[i], names[j], "", self.among[i, j]) for i, j in pairs if i < j]
        for k, output in enumerate(map(str, self.outputs)):
            rows += [("output", name, "", output, self.with_outputs[k, i]) for i, name in enumerate(names)]
            for kind, values in ("product", self.products[k]), ("raw product", self.raw_products[k]):
                rows += [(kind, names[i], names[j], output, values[i, j]) for i, j in pairs]
        return pd.DataFrame(rows, columns=["kind", "first", "second", "output", "correlation"])

    def required(self) -> Self:
        """These correlations, or an error if there are none."""
        if not self.components:
            raise UserError(
                "No intermediate varies, so there is nothing to correlate. Add some to the study."
            )
        return self

    def __repr__(self) -> str:
        return f"<Correlations of {len(self.components)} components and {len(self.outputs)} outputs; see .table>"


def correlations(components: list[Element], values: Array, outputs: list[Element], responses: Array) -> Correlations:
    """From the (runs, components) `values` and the (runs, outputs) `responses`."""
    x, y, count = _scores(values), _scores(responses), len(values)
    among, sized = x.T @ x / count, values / (abs(values).max(axis=0) + 1e-300)
    products, raw = np.empty((2, len(outputs), len(components), len(components)))
    for i in range(len(components)):
        mine = x[:, [i]]
        product, others = mine * x - among[i], x - mine * among[i]
        product -= mine * np.mean(product * mine, axis=0)
        product -= others * np.mean(product * others, axis=0) / (np.mean(others**2, axis=0) + 1e-12)
        products[:, i] = y.T @ _scores(product) / count
        raw[:, i] = y.T @ _scores(sized[:, [i]] * sized) / count
    return Correlations(components, outputs, among, y.T @ x / count, products, raw)


def _scores(values: Array) -> Array:
    scores, moving = np.full(values.shape, np.nan), varies(values)
    scores[:, moving] = standardised(values[:, moving])[0]
    return scores
