"""A direct emulator as a scikit-learn regressor."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ivcore.emulation.ensemble import Ensemble
from ivcore.emulation.fitting import fit_ensemble
from ivcore.emulation.points import in_chunks
from ivcore.emulation.routes import PointBatch
from ivcore.schema.elements import Grid
from ivcore.schema.space import Array, range_of
from ivcore.schema.specification import Specification


class EmulatorRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Emulates each column of `y` from the columns of `X`, choosing its transform as a study would.

    `backend` names a backend and `options` holds its options. `output_transform` is as `transform` in
    `study.toml`. After `fit`, `emulator_` is the `ivcore.Emulator`.
    """

    def __init__(
        self,
        backend: str = "gp",
        options: Mapping[str, Any] | None = None,
        output_transform: str = "auto",
        seed: int = 0,
    ) -> None:
        self.backend = backend
        self.options = options
        self.output_transform = output_transform
        self.seed = seed

    def fit(self, X: Any, y: Any) -> Self:
        points, values = validate_data(self, X, y, multi_output=True, y_numeric=True, dtype=float, ensure_min_samples=2)
        self._is_flat = values.ndim == 1
        columns = {f"y{k}": v[:, None] for k, v in enumerate(values.astype(float).reshape(len(values), -1).T)}
        names = getattr(self, "feature_names_in_", [])
        if not len(names) or columns.keys() & set(names):
            names = [f"x{k}" for k in range(points.shape[1])]
        specification = Specification.parse(
            {
                "inputs": {name: {"range": range_of(v)} for name, v in zip(names, points.T, strict=True)},
                "outputs": {name: {"transform": self.output_transform} for name in columns},
                "backend": {**(self.options or {}), "plugin": self.backend},
                "seed": self.seed,
            }
        )
        grids = {name: Grid(variable=name, coords={}) for name in columns}
        self.emulator_ = fit_ensemble(
            specification, Ensemble(points, grids, columns.__getitem__, np.arange(len(points)))
        )
        return self

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The predictive median in the shape of `y`, which is the mean unless a transform was chosen.

        With `return_std`, also the sd of a new run, noise included.
        """
        points = X if self._is_plain(X) else self._validated(X)
        columns = 0 if self._is_flat else slice(None)
        if not return_std:
            return self.emulator_.median(points)[:, columns]
        median, sd = self._with_sd(points)
        return median[:, columns], sd[:, columns]

    def _with_sd(self, points: Array) -> Array:
        """Without the intervals and flags of `Emulator.predict`, which cost much of a small fit's time."""
        emulator = self.emulator_
        selection, given = emulator.select(), emulator.points(points)
        median, sd = both = np.empty((2, given.count, selection.size))

        def fill(rows: slice) -> None:
            batch = PointBatch(emulator, given.unit(rows))
            for part in selection.parts:
                predicted, where = batch.components(part.variable), (rows, part.columns)
                mean = part.decode(predicted.mean)
                median[where], sd[where] = part.own(mean), part.transform.moments(mean, part.decode_sd(predicted))[1]

        in_chunks(fill, given.count, selection.size, emulator.runs**2)
        return both

    def _is_plain(self, X: Any) -> bool:
        """Whether scikit-learn's checks, which cost several predictions, have nothing to do."""
        return (
            type(X) is np.ndarray
            and X.dtype == np.float64
            and X.shape[1:] == (getattr(self, "n_features_in_", None),)
            and len(X) > 0
            and not hasattr(self, "feature_names_in_")
        )

    def _validated(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, dtype=np.float64)
