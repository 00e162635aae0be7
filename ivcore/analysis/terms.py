"""A pool of regression terms for nonlinear responses: columns, curves of them, and products of those."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ivcore.emulation.blocks import standardised, varies
from ivcore.schema.space import Array

JITTER = 1e-10

_DEGREE, _DEGREE_IN_PRODUCTS = 10, 4
_MOST_TERMS, _POINTS_A_TERM = 320, 4
_ROUNDS = 4
_MOST_DIRECTIONS = 8
# A term must gain this share of some response's variance, and this many times what noise would gain.
_LEAST_GAIN, _BEYOND_NOISE = 3e-4, 14.0


@dataclass(frozen=True)
class Terms:
    values: Array
    """(points, terms), each with mean 0 and sd 1."""
    needs: NDArray[np.bool_]
    """(terms, groups) which groups each term is made from."""

    @classmethod
    def of(cls, points: Array, groups: Sequence[Sequence[int]], y: Array) -> "Terms":
        """Terms that explain standardised `y`: from each group alone, then from all together."""
        room = max(min(_MOST_TERMS, len(y) // _POINTS_A_TERM - sum(map(len, groups))), 0)
        alone, curves, factors = [], [], []
        for columns, needs in zip(groups, np.eye(len(groups), dtype=bool), strict=True):
            own = points[:, list(columns)]
            plain = _scaled(own, needs)
            bent = _curves(plain.values)
            curves.append(_scaled(np.hstack(bent), needs))
            factors.append(_scaled(np.hstack([plain.values, *bent[: 1 + _DEGREE_IN_PRODUCTS]]), needs))
            within = factors[-1] if len(columns) > 1 else plain[:0]
            alone.append(_grown(plain, curves[-1], within, y, room // (len(groups) + 1)))
        start = _joined(alone)
        return _grown(start, _joined(curves), _joined(factors), y, room + sum(map(len, groups)) - len(start))

    def __len__(self) -> int:
        return len(self.needs)

    def __getitem__(self, which: slice | NDArray[np.intp]) -> "Terms":
        return Terms(self.values[:, which], self.needs[which])


def _scaled(values: Array, needs: NDArray[np.bool_]) -> Terms:
    moving = varies(values)
    return Terms(standardised(values[:, moving])[0], np.broadcast_to(needs, (len(moving), needs.shape[-1]))[moving])


def _joined(parts: Sequence[Terms]) -> Terms:
    return Terms(np.hstack([part.values for part in parts]), np.vstack([part.needs for part in parts]))


def _curves(columns: Array) -> list[Array]:
    """Squares, then polynomials of the ranks, which stay bounded however long a column's tails are."""
    ranks = np.empty_like(columns)
    for index, column in enumerate(columns.T):
        _, place, ties = np.unique(column, return_inverse=True, return_counts=True)
        ranks[:, index] = ((2 * np.cumsum(ties) - ties) / len(column) - 1)[place]
    return [columns**2, *np.moveaxis(np.polynomial.legendre.legvander(ranks, _DEGREE), 2, 0)[1:]]


def _grown(terms: Terms, curves: Terms, factors: Terms, y: Array, room: int) -> Terms:
    """Add up to `room` of the `curves`, and of the products of a term with one of the `factors`.

    A round takes many at once, each on its own merit. So a term comes with its near copies from other groups, and
    none of those groups is favoured.
    """
    count = len(y)
    for left in range(_ROUNDS, 0, -1):
        if room <= 0 or not len(terms):
            break
        inverse = np.linalg.inv(np.linalg.cholesky(terms.values.T @ terms.values / count + JITTER * np.eye(len(terms))))
        basis = terms.values @ inverse.T / np.sqrt(count)
        residual = y - basis @ (basis.T @ y)
        least = np.maximum(_LEAST_GAIN, _BEYOND_NOISE * np.mean(residual**2, axis=0) / (count - len(terms)))
        residual /= np.sqrt(least * count)
        taken = -(-room // left)
        pool = _joined([curves, _products(terms, factors, residual, 3 * taken)])
        novelty = count - np.sum((basis.T @ pool.values) ** 2, axis=0)
        merit = np.max((residual.T @ pool.values) ** 2, axis=0) / np.maximum(novelty, 1e-6 * count)
        # Two routes to one product, and curves of a column with few values, give the same term twice.
        marks = np.column_stack([np.round(np.log(merit + 1e-300), 9), pool.needs])
        _, distinct = np.unique(marks, axis=0, return_index=True)
        best = distinct[merit[distinct] > 1][::-1][:taken]
        if not len(best):
            break
        terms, room = _joined([terms, pool[best]]), room - len(best)
    return terms


def _products(terms: Terms, factors: Terms, residual: Array, most: int) -> Terms:
    """The products that follow the residuals most closely."""
    if not len(factors):
        return factors
    if residual.shape[1] > _MOST_DIRECTIONS:
        sketch = residual @ np.random.default_rng(0).normal(size=(residual.shape[1], 2 * _MOST_DIRECTIONS))
        span = np.linalg.qr(residual @ (residual.T @ sketch)).Q
        directions, sizes, _ = np.linalg.svd(span.T @ residual, full_matrices=False)
        residual = (span @ directions * sizes)[:, :_MOST_DIRECTIONS]
    left, right, columns = (values.astype(np.float32) for values in (terms.values, factors.values, residual))
    scores = sum(((left * column[:, None]).T @ right) ** 2 for column in columns.T) / ((left**2).T @ right**2 + 1e-9)
    rows, others = np.unravel_index(np.argsort(-scores, axis=None)[:most], scores.shape)
    return _scaled(terms.values[:, rows] * factors.values[:, others], terms.needs[rows] | factors.needs[others])
