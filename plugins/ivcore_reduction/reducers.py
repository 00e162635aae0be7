"""Principal variables, principal components, and chosen coordinates.

All work from the runs-by-elements matrix and its Gram matrix on the shorter side, so that a large field never
needs an elements-by-elements one.
"""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ivcore import Reducer, Reduction, UserError

Array = NDArray[np.float64]

_CHUNK = 4096
# An element with less of its variance left than this adds nothing but rounding.
_NOTHING_LEFT = 1e-10


def _selector(count: int, chosen: Sequence[int]) -> Array:
    encode = np.zeros((count, len(chosen)))
    encode[chosen, range(len(chosen))] = 1
    return encode


def _squared_correlations(values: Array) -> Array:
    """For each element, the sum of its squared correlations with all elements."""
    runs, count = values.shape
    if count <= runs:
        return np.asarray(np.sum((values.T @ values / runs) ** 2, axis=0))
    gram = values @ values.T / runs**2
    chunks = (values[:, start : start + _CHUNK] for start in range(0, count, _CHUNK))
    return np.concatenate([np.einsum("ne,ne->e", gram @ chunk, chunk) for chunk in chunks])


class PrincipalVariables(Reducer):
    """Keeps the few elements that best predict all the others (Cumming and Wooff, 2007)."""

    name: ClassVar[str] = "principal-variables"

    variance: float = Field(default=0.99, gt=0, le=1)
    """The share of the standardised elements' variance to explain."""

    def reduce(self, values: Array, keep: Sequence[int], most: int) -> Reduction:
        runs, count = values.shape
        scores, left = _squared_correlations(values), np.ones(count)
        basis = np.empty((runs, 0))
        chosen: list[int] = []
        while len(chosen) < len(keep) or (len(chosen) < most and left.mean() > max(1 - self.variance, _NOTHING_LEFT)):
            # Rounding must not break ties, as between two elements, differently from one machine to the next.
            open_scores = np.where(left > _NOTHING_LEFT, scores, -np.inf)
            best = int(np.argmax(open_scores >= open_scores.max() - 1e-11))
            element = keep[len(chosen)] if len(chosen) < len(keep) else best
            chosen.append(element)
            if left[element] <= _NOTHING_LEFT:
                continue
            # The partial covariance loses loading x loading', and the scores follow without forming it.
            direction = values[:, element] - basis @ (basis.T @ values[:, element])
            direction /= np.linalg.norm(direction)
            loading = direction @ values / np.sqrt(runs)
            spread = values @ loading
            overlap = (spread - basis @ (basis.T @ spread)) @ values / runs
            scores = scores - 2 * loading * overlap + loading**2 * (loading @ loading)
            left -= loading**2
            basis = np.column_stack([basis, direction])
        return Reduction.by_regression(values, _selector(count, chosen))


class PrincipalComponents(Reducer):
    """Keeps the leading principal components of what the `keep` elements leave unexplained."""

    name: ClassVar[str] = "pca"

    variance: float = Field(default=0.99, gt=0, le=1)
    """The share of the standardised elements' variance to explain."""

    def reduce(self, values: Array, keep: Sequence[int], most: int) -> Reduction:
        runs, count = values.shape
        kept = values[:, keep]
        slopes = np.linalg.pinv(kept) @ values
        rest = values - kept @ slopes if keep else values
        variances, vectors = np.linalg.eigh(rest.T @ rest if count <= runs else rest @ rest.T)
        left = np.cumsum(variances)[::-1] / values.size
        needed = min(int(np.sum(left > max(1 - self.variance, _NOTHING_LEFT))), max(most - len(keep), 0))
        vectors = vectors[:, ::-1][:, :needed]
        loadings = vectors if count <= runs else rest.T @ vectors
        loadings = loadings * np.where(loadings.sum(axis=0) < 0, -1, 1)
        selector = _selector(count, keep)
        return Reduction.by_regression(values, np.hstack([selector, loadings - selector @ (slopes @ loadings)]))


class Coordinates(Reducer):
    """Keeps exactly the elements named in `keep`."""

    name: ClassVar[str] = "coordinates"

    def reduce(self, values: Array, keep: Sequence[int], most: int) -> Reduction:
        count = values.shape[1]
        if not keep and count > 1:
            raise UserError("the reducer 'coordinates' needs elements that vary. Name them in keep = [...].")
        return Reduction.by_regression(values, _selector(count, keep or [0]))
