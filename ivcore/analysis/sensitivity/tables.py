"""The one layout of all tables of shares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ivcore.analysis.sensitivity.responses import Responses
from ivcore.readable import Glance, Readable
from ivcore.schema.space import Array


@dataclass(frozen=True, repr=False)
class Measures(Readable):
    """Measures of sensitivity other than Sobol indices, with a row for each element and input."""

    table: pd.DataFrame
    cautions: tuple[str, ...]
    """What to bear in mind beside the result, in sentences."""

    def _glance(self) -> Glance:
        return Glance(f"Sensitivity by {' and '.join(self.table.columns[3:5])}", self.cautions, self.table)


def labelled(responses: Responses, labels: Mapping[str, Sequence[str | float]]) -> pd.DataFrame:
    """`variable,at` and the `labels`, which repeat for each element."""
    count, elements = len(next(iter(labels.values()))), responses.elements
    table = pd.DataFrame([(each.variable, each.at) for each in elements], columns=["variable", "at"])
    table = table.loc[table.index.repeat(count)].reset_index(drop=True)
    return table.assign(**{name: list(values) * len(elements) for name, values in labels.items()})


def tabulated(
    responses: Responses,
    labels: Mapping[str, Sequence[str | float]],
    names: tuple[str, str],
    values: Array,
    errors: Array,
) -> pd.DataFrame:
    """From (elements, labels, 2) estimates of a narrower and a wider measure, and their errors."""
    table = labelled(responses, labels)
    values, errors = values.reshape(-1, 2), errors.reshape(-1, 2)
    table[list(names)], table[[f"{name}_error" for name in names]] = values, errors
    unclear = values <= errors
    notes = {
        "constant, so it has no shares": np.isnan(values[:, 1]),
        "not distinguishable from 0": unclear.all(axis=1),
        **{f"{name} not distinguishable from 0": column for name, column in zip(names, unclear.T, strict=True)},
    }
    note = np.select(list(notes.values()), list(notes), "")
    return table.assign(scale=table["variable"].map(responses.scales), note=note)
