"""A fitted regressor for each component."""

from collections.abc import Iterator
from contextlib import contextmanager
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ivcore import UserError

Array = NDArray[np.float64]


class Models:
    def __init__(self, regressor: Any, x: Array, y: Array, noise: Array) -> None:
        from sklearn.base import clone
        from sklearn.utils import get_tags
        from sklearn.utils.validation import has_fit_parameter

        self._name = type(regressor).__name__
        self.has_sd = "return_std" in signature(type(regressor).predict).parameters
        with self._blamed():
            is_weighted = np.ptp(noise) > 0 and has_fit_parameter(regressor, "sample_weight")
            weights = {"sample_weight": 1 / noise} if is_weighted else {}
            columns = y.T if get_tags(regressor).target_tags.single_output else y.T[:, :, None]
            self._fitted = [clone(regressor).fit(x, column, **weights) for column in columns]

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, AttributeError) as error:
            cause = str(error).strip().rstrip(".")
            raise UserError(f"{self._name} failed: {cause}. Change its options, or choose another regressor.") from None

    def _columns(self, columns: list[Array]) -> Array:
        values = np.column_stack(columns).astype(np.float64)
        if not np.isfinite(values).all():
            raise ValueError("it gave no number at some points")
        return values

    def mean(self, x: Array) -> Array:
        if not len(x):
            return np.empty((0, len(self._fitted)))
        with self._blamed():
            return self._columns([model.predict(x) for model in self._fitted])

    def predict(self, x: Array) -> tuple[Array, Array]:
        """(m, q) means and relative sds: the regressor's own, or else 1."""
        if not self.has_sd or not len(x):
            return (mean := self.mean(x)), np.ones_like(mean)
        with self._blamed():
            means, sds = zip(*(model.predict(x, return_std=True) for model in self._fitted), strict=True)
            return self._columns(list(means)), self._columns(list(sds))
