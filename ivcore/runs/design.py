"""Chooses the points of new runs. Everything here is in the unit cube, with shape (points, inputs)."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ivcore.schema.space import Array

Ids = NDArray[np.int64]
MOST_RUNS = 1_000_000
RUNS_AT_ONCE = 16_384
"""Larger designs are made in parts of this size, so that memory does not grow with the count."""

# Neighbours are sought within cells of so many points, which keeps the cost about linear in their number.
_CELL_WHILE_IMPROVING = 1024
_CELL_WHILE_MEASURING = 4096
_PAIRS_AT_ONCE = 2**17


@dataclass(frozen=True)
class Quality:
    """How well a design fills the unit cube."""

    spacing: float
    """The smallest distance between two points; NaN for a single point."""
    correlation: float
    """The largest absolute correlation between two inputs."""
    is_exact: bool
    """In a large design only points of one cell are compared, and `spacing` is an upper bound."""


def run_seeds(study_seed: int, ids: Ids) -> Ids:
    """A seed for each run. Each step is one-to-one, so no two runs share one; 31 bits suit any program."""
    mask = np.uint64(2**31 - 1)
    seeds = ids.astype(np.uint64)
    for key in np.random.SeedSequence(study_seed).generate_state(3).astype(np.uint64):
        seeds = ((seeds ^ key) * np.uint64(0x2C1B3C6D)) & mask
        seeds ^= seeds >> np.uint64(15)
    return seeds.astype(np.int64)


def sobol(ids: Ids, inputs: int, seed: int) -> Array:
    """The points at these ascending places in one scrambled sequence, so a later batch continues it."""
    from scipy.stats import qmc

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The balance properties")
        sequence, first = qmc.Sobol(inputs, rng=seed), int(ids[0])
        if first:
            sequence.fast_forward(first)
        return np.asarray(sequence.random(int(ids[-1]) + 1 - first)[ids - first])


def latin_hypercube(count: int, existing: Array, seed: int) -> Array:
    """New points in the strata that `existing` leaves empty, far from all others and nearly uncorrelated.

    Each round pushes close neighbours apart and takes out correlation, then gives each input its levels
    back in the order that the points have reached.
    """
    rng = np.random.default_rng([seed, len(existing)])
    levels = np.array([_empty_levels(column, count, rng) for column in existing.T])
    points = np.vstack([existing, rng.permuted(levels, axis=1).T])
    new = points[len(existing) :]
    if count == 1 or len(levels) == 1:
        return new
    rounds = int(np.clip(20_000 // len(points), 4, 100))
    # With few points for the inputs correlations are large, and a full correction would overshoot.
    damping = min(0.5, len(points) / len(levels) / 3)
    # Pushes need not be kept within a stratum's width to add up: `drift` remembers what ranking discards.
    drift = np.zeros_like(new)
    best, best_score = new.copy(), -np.inf
    for step in np.linspace(1.0, 0.2, rounds):
        away = (points - points[_nearest(points, _CELL_WHILE_IMPROVING, rng)])[len(existing) :]
        distance = np.linalg.norm(away, axis=1, keepdims=True)
        score = distance.min() * (1 - _largest_correlation(points) / 2)
        if score > best_score:
            best, best_score = new.copy(), score
        shortfall = np.maximum(1.15 * np.median(distance) - distance, 0)
        moved = new + drift / 2 + step * shortfall * away / distance
        moved -= step * damping * (moved - 0.5) @ _cross_correlation(np.vstack([existing, moved]))
        np.put_along_axis(new.T, np.argsort(np.ascontiguousarray(moved.T), axis=1), levels, axis=1)
        drift = moved - new
    return best


def quality(points: Array) -> Quality:
    if len(points) < 2:
        return Quality(np.nan, 0.0, is_exact=True)
    away = points - points[_nearest(points, _CELL_WHILE_MEASURING, np.random.default_rng(0))]
    spacing = float(np.linalg.norm(away, axis=1).min())
    return Quality(spacing, _largest_correlation(points), is_exact=len(points) <= _CELL_WHILE_MEASURING)


def _empty_levels(taken: Array, count: int, rng: np.random.Generator) -> Array:
    """Ascending values, one in each of `count` strata that hold no value yet."""
    strata = len(taken) + count
    is_empty = np.ones(strata, dtype=bool)
    is_empty[np.minimum((taken * strata).astype(int), strata - 1)] = False
    empty = np.flatnonzero(is_empty)
    chosen = empty[(np.arange(count) * len(empty) + rng.integers(len(empty))) // count]
    return np.asarray((chosen + rng.uniform(0.01, 0.99, count)) / strata)


def _cross_correlation(points: Array) -> Array:
    """Correlations between inputs, with zeros on the diagonal and for a constant input."""
    centred = points - points.mean(axis=0)
    products = centred.T @ centred
    norms = np.sqrt(np.where(np.ptp(points, axis=0) > 0, products.diagonal(), np.inf))
    np.fill_diagonal(products, 0)
    return np.asarray(products / norms / norms[:, None])


def _largest_correlation(points: Array) -> float:
    return float(np.abs(_cross_correlation(points)).max())


def _cells(points: Array, members: Ids, most: int, rng: np.random.Generator) -> Iterator[Ids]:
    """Split the members along random inputs, at random places so that no pair is parted every time."""
    if len(members) <= most:
        yield members
        return
    cut = int(len(members) * rng.uniform(0.4, 0.6))
    members = members[np.argpartition(points[members, rng.integers(points.shape[1])], cut)]
    yield from _cells(points, members[:cut], most, rng)
    yield from _cells(points, members[cut:], most, rng)


def _nearest(points: Array, cell_size: int, rng: np.random.Generator) -> Ids:
    """For each point, the nearest other one in its cell."""
    nearest = np.empty(len(points), dtype=np.int64)
    for members in _cells(points, np.arange(len(points)), cell_size, rng):
        cell = points[members] - points[members].mean(axis=0)
        # One product gives |b|^2 - 2 a.b, which ranks the distances from a.
        left = np.column_stack([cell, np.ones(len(cell))])
        right = np.vstack([-2 * cell.T, (cell**2).sum(axis=1)])
        step = _PAIRS_AT_ONCE // len(cell)
        for start in range(0, len(cell), step):
            rows = slice(start, start + step)
            ranking = left[rows] @ right
            np.fill_diagonal(ranking[:, start:], np.inf)
            nearest[members[rows]] = members[ranking.argmin(axis=1)]
    return nearest
