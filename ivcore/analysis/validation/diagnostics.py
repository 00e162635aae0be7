"""Bastos and O'Hagan's (2009) diagnostics, for one component of one block on its emulated scale."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ivcore.schema.elements import Element
from ivcore.schema.space import Array

# A point that the earlier ones settle this closely would add only rounding.
_LEAST_PIVOT = 1e-6


@dataclass(frozen=True, repr=False)
class Diagnostic:
    component: Element
    block: str
    """`stage 1`, `stage 2`, `stacked` or `direct`."""
    mean: Array
    """(m,) the predictions, in sds from the mean of the runs."""
    standardised: Array
    """(m,) each error over its predicted sd."""
    pivoted: Array
    """Uncorrelated errors, from the least certain point on. Empty if the correlation between points is unknown."""
    dof: float

    @classmethod
    def of(
        cls, component: Element, block: str, truth: Array, mean: Array, sd: Array, between: Array | None, dof: float
    ) -> Self:
        """`between` holds the (m, m) correlations of the errors of different runs."""
        from scipy.linalg import lapack, solve_triangular

        sd = sd + 1e-150
        pivoted = np.empty(0)
        if between is not None:
            correlation = np.where(np.eye(len(sd), dtype=bool), 1.0, between)
            factor, order, rank, _ = lapack.dpstrf(correlation * np.outer(sd, sd), tol=0.0, lower=True)
            order = order[:rank] - 1
            order = order[np.logical_and.accumulate(factor.diagonal()[:rank] ** 2 > _LEAST_PIVOT * sd[order] ** 2)]
            pivoted = solve_triangular(factor[: len(order), : len(order)], (truth - mean)[order], lower=True)
        return cls(component, block, mean, (truth - mean) / sd, pivoted, float(dof))

    @property
    def mahalanobis(self) -> float:
        """The squared distance of all the errors together. Its expectation is the number of `pivoted` errors."""
        return float(self.pivoted @ self.pivoted) if len(self.pivoted) else np.nan

    @property
    def _reference(self) -> tuple[int, float, float]:
        """The distance is this scale times an F variable with these degrees of freedom."""
        count, dof = len(self.pivoted), min(self.dof, 1e7)
        return count, dof, count * (dof - 2) / dof

    @property
    def expected(self) -> tuple[float, float]:
        """Where 95% of distances would lie if the block were right."""
        from scipy.special import fdtri

        count, dof, scale = self._reference
        return float(scale * fdtri(count, dof, 0.025)), float(scale * fdtri(count, dof, 0.975))

    @property
    def p_value(self) -> float:
        """Of both tails: intervals can be too wide as well as too narrow."""
        from scipy.special import fdtr

        count, dof, scale = self._reference
        below = float(fdtr(count, dof, self.mahalanobis / scale)) if count else np.nan
        return 2 * min(below, 1 - below)
