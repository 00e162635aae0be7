"""The regression surface. A term is a pair of columns whose centred values are multiplied; -1 stands for none."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ivcore import Expression
from ivcore_gp.algebra import Array

Terms = NDArray[np.int64]

CONSTANT: Terms = np.array([[-1, -1]])
# A term is collinear with those before it when they leave less than this share of its sum of squares.
_COLLINEAR = 1e-6
_EXACT = 1e-20


def basis(x: Array, terms: Terms) -> Array:
    """(p, m) values of the terms at the points."""
    factors = np.ones((x.shape[1] + 1, len(x)))
    factors[:-1] = x.T - 0.5
    return factors[terms[:, 0]] * factors[terms[:, 1]]


def formula(x: Expression, terms: Terms) -> Any:
    """(p,) the `basis` at one point, for export."""
    factors = np.concatenate([x - 0.5, [1.0]])
    return factors[terms[:, 0]] * factors[terms[:, 1]]


def independent(x: Array, terms: Terms) -> Terms:
    """The terms that are not collinear with earlier ones at these points."""
    values = basis(x, terms)
    left = np.linalg.qr(values.T).R.diagonal() ** 2
    return np.asarray(terms[left > _COLLINEAR * (values**2).sum(axis=1)])


def select(x: Array, y: Array, most: int, second_order: bool) -> Terms:
    """Add terms one at a time while the least-squares BIC, summed over the components, falls.

    A square or a product is on offer once its columns are in. Collinear terms are passed over.
    """
    n, d = x.shape
    chosen = [CONSTANT[0]]
    directions = np.full((1, n), n**-0.5)
    residuals = y.T - y.mean(axis=0)[:, None]
    offered, remainders, sizes = np.empty((0, 2), np.int64), np.empty((0, n)), np.empty(0)
    new = np.column_stack([np.arange(d), np.full(d, -1)])
    while len(chosen) < most:
        values = basis(x, new)
        offered = np.vstack([offered, new])
        sizes = np.append(sizes, (values**2).sum(axis=1))
        remainders = np.vstack([remainders, values - values @ directions.T @ directions])
        left = np.einsum("tn,tn->t", remainders, remainders)
        left[left <= _COLLINEAR * sizes] = np.inf
        squares = (residuals**2).sum(axis=1)
        after = np.maximum(squares - (remainders @ residuals.T) ** 2 / left[:, None], 0)
        gains = np.log((squares + _EXACT * n) / (after + _EXACT * n)).mean(axis=1)
        best = gains.argmax()
        if n * gains[best] <= np.log(n):
            break
        direction = remainders[best] / np.sqrt(left[best])
        directions = np.vstack([directions, direction])
        residuals -= np.outer(residuals @ direction, direction)
        remainders -= np.outer(remainders @ direction, direction)
        chosen.append(offered[best])
        column, other = offered[best]
        partners = [first for first, second in chosen[1:] if second < 0] if second_order and other < 0 else []
        new = np.array([(column, partner) for partner in partners], np.int64).reshape(-1, 2)
    return np.array(chosen)
