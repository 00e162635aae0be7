"""The successful runs of a store as an `xarray.Dataset`, under the user's own names."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from ivcore.runs.design import Ids
from ivcore.runs.names import distinct_dimensions
from ivcore.runs.store import DONE, RunStore
from ivcore.schema.errors import UserError
from ivcore.schema.specification import Specification

MOST_BYTES_LOADED = 2**28


class _StoredValues(BackendArray):
    """One variable, read from the store when it is indexed."""

    def __init__(self, store: RunStore, name: str, ids: Ids) -> None:
        self._store, self._name, self._ids = store, name, ids
        self._folder = store.path.stat().st_ino
        self.shape = (len(ids), *map(len, store.coords(name).values()))
        self.dtype = np.dtype(float)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER_1VECTOR, self._read)

    def _read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        if self._store.path.stat().st_ino != self._folder:
            raise UserError(f"{self._store.path} was replaced after these runs were opened. Ask the study again.")
        ids = self._ids[key[0]]
        values = self._store.variable(self._name, np.atleast_1d(ids))
        return np.asarray((values if np.ndim(ids) else values[0])[(..., *key[1:])])

    def __deepcopy__(self, memo: object) -> "_StoredValues":
        return self


def successful_runs(store: RunStore, specification: Specification, among: Ids | None = None) -> xr.Dataset:
    """Large ensembles stay on the disk, and each variable is read when it is used."""
    ids = store.ids(DONE) if among is None else np.intersect1d(store.ids(DONE), among)
    layouts = {name: store.labels(name) for name in specification.variables}
    layouts = distinct_dimensions(layouts, ["run", *specification.inputs, *specification.variables])
    data = {name: xr.Variable("run", store.input(name, ids)) for name in specification.inputs}
    for name, coords in layouts.items():
        data[name] = xr.Variable(("run", *coords), indexing.LazilyIndexedArray(_StoredValues(store, name, ids)))
    for name, entry in (specification.inputs | specification.variables).items():
        data[name].attrs = {key: text for key, text in [("unit", entry.unit), ("long_name", entry.description)] if text}
    labels = {dimension: np.array(labels) for coords in layouts.values() for dimension, labels in coords.items()}
    dataset = xr.Dataset(data, {"run": ids, **labels})
    return dataset.load() if dataset.nbytes <= MOST_BYTES_LOADED else dataset
