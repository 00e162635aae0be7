"""What the flow diagram shows, and in what order: no drawing here."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ivcore.analysis.processes import Processes
from ivcore.schema.space import Array

_MOST_PROCESSES, _MOST_OUTPUTS = 24, 6
_MOST_BANDS = 32
_LEAST_SHARES = (0.02, 0.03, 0.04, 0.05, 0.06, 0.08, 0.1, 0.15)
_LEAST_INTO = 0.04
_ALIKE = (0.1, 0.2, 0.3, 0.5, np.inf)
_STARTS, _SWEEPS = 30, 6

Order = NDArray[np.intp]


@dataclass(frozen=True)
class Flow:
    """Positions in the result's lists, from top to bottom, and the shares that are wide enough to draw."""

    inputs: Order
    processes: Order
    outputs: list[list[int]]
    """Neighbouring elements of one output share a node if their shares are alike."""
    into: Array
    """(inputs, processes)"""
    onward: Array
    """(processes, outputs)"""
    unclear: NDArray[np.bool_]
    """(processes, outputs) the shares that cannot be told from 0 at any element of the node."""
    least: tuple[float, float]
    """The least share that has a band, into the processes and onward from them."""

    @classmethod
    def of(cls, result: Processes) -> Self:
        shapley = result.shares.shapley
        nodes = _output_nodes(result)
        means = np.reshape([shapley[rows].mean(axis=0) for rows in nodes], (len(nodes), shapley.shape[1]))
        onward, least_onward = _wide(means.T, _LEAST_SHARES[0], min(means.shape[1], _MOST_PROCESSES))
        processes = np.sort(np.argsort(-means.sum(axis=0), kind="stable")[:_MOST_PROCESSES])
        if not result.intermediates:
            processes = np.flatnonzero(onward.any(axis=1))
        onward, (into, least_into) = onward[processes], _wide(result.drivers[processes].T, _LEAST_INTO, len(processes))
        inputs = np.flatnonzero(into.any(axis=1))
        # The elements of a series stay in the order of time.
        is_free = len({result.outputs[rows[0]].variable for rows in nodes}) == len(nodes)
        left, middle, right = untangled(into[inputs], onward, is_free)
        bands = into[inputs][left][:, middle], onward[middle][:, right]
        processes, nodes = processes[middle], [nodes[k] for k in right]
        unclear = np.array([result.unclear[rows].all(axis=0) for rows in nodes], bool).reshape(means.shape)
        return cls(inputs[left], processes, nodes, *bands, unclear.T[processes], (least_into, least_onward))


def _output_nodes(result: Processes) -> list[list[int]]:
    """Series are cut into ever fewer stretches until the nodes fit; then the study's first outputs are taken."""
    nodes: list[list[int]] = []
    for alike in (-1, *_ALIKE) if result.asked else _ALIKE:
        nodes = []
        for row in (row for row in result.shown if not np.isnan(result.shares.explained[row])):
            is_same = nodes and result.outputs[nodes[-1][0]].variable == result.outputs[row].variable
            if is_same and np.ptp(result.shares.shapley[[*nodes[-1], row]], axis=0).max() <= alike:
                nodes[-1].append(row)
            else:
                nodes.append([row])
        if len(nodes) <= _MOST_OUTPUTS:
            break
    return nodes[:_MOST_OUTPUTS]


def _wide(shares: Array, floor: float, processes: int) -> tuple[Array, float]:
    """As many of the largest shares as the eye can follow, and the least that such a share may be."""
    most = max(_MOST_BANDS, 2.5 * processes)
    fitting = (least for least in _LEAST_SHARES if least >= floor and np.sum(shares >= least) <= most)
    least = next(fitting, _LEAST_SHARES[-1])
    return np.where(shares >= least, shares, 0.0), least


def crossings(bands: Array) -> float:
    """The sum, over the pairs of bands that cross, of the product of their widths."""
    return float(np.tril(_costs(bands), -1).sum())


def _steepness(bands: Array) -> float:
    left, right = ((np.arange(count) + 0.5) / max(count, 1) for count in bands.shape)
    return float(np.sum(bands * abs(left[:, None] - right)))


def _costs(bands: Array) -> Array:
    """[j, i] is what crosses between the bands of rows i and j, if i stands above j."""
    return np.asarray(bands @ (bands.sum(axis=1, keepdims=True) - np.cumsum(bands, axis=1)).T)


def untangled(into: Array, onward: Array, outputs_may_move: bool) -> list[Order]:
    """Orders of the three columns with few crossings: each node in turn moves to its best place, from many starts."""
    # The root makes thin bands count too, since each crossing is something for the eye to follow.
    links, random = [np.sqrt(into), np.sqrt(onward)], np.random.default_rng(0)

    def total(orders: list[Order]) -> float:
        placed = [link[a][:, b] for link, (a, b) in zip(links, pairwise(orders), strict=True)]
        return sum(crossings(bands) + _steepness(bands) for bands in placed)

    def improved(middle: Order) -> list[Order]:
        left, right = np.arange(len(into)), np.arange(onward.shape[1])
        for _ in range(_SWEEPS):
            left = _sifted(left, _costs(links[0][:, middle]))
            right = _sifted(right, _costs(links[1].T[:, middle])) if outputs_may_move else right
            before, middle = middle, _sifted(middle, _costs(links[0].T[:, left]) + _costs(links[1][:, right]))
            if np.array_equal(before, middle):
                break
        return [left, middle, right]

    starts = [np.arange(len(onward)), *(random.permutation(len(onward)) for _ in range(_STARTS))]
    return min(map(improved, starts), key=total)


def _sifted(order: Order, costs: Array) -> Order:
    for node in order.tolist():
        rest = order[order != node]
        change = np.cumsum([0, *(costs[node, rest] - costs[rest, node])])
        if change.min() < change[order.tolist().index(node)] - 1e-12:
            order = np.insert(rest, change.argmin(), node)
    return order
