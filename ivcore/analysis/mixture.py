"""A mixture of normal distributions that roughly covers a cloud of points, for proposing new ones."""

from dataclasses import dataclass

import numpy as np

from ivcore.schema.space import Array

_MOST_CLUSTERS, _POINTS_A_DIMENSION, _PASSES = 8, 20, 5
# Normal tails fall off inside the edges of a uniform cloud, so they are stretched.
_STRETCH = 1.1


@dataclass(frozen=True)
class Mixture:
    weights: Array
    centres: Array
    """(k, d)"""
    roots: Array
    """(k, d, d) lower triangular roots of the covariances."""
    width: Array
    """(d,) the sds of the whole cloud."""

    @classmethod
    def of(cls, points: Array, rng: np.random.Generator) -> "Mixture":
        count, dimensions = points.shape
        width = points.std(axis=0) + (1e-12 if count > 1 else 1e-3)
        labels = _clusters(points - points.mean(axis=0), count // (_POINTS_A_DIMENSION * dimensions), rng)
        groups = [points[labels == label] for label in np.unique(labels)]
        roots = []
        for group in groups:
            centred = group - group.mean(axis=0)
            covariance = centred.T @ centred / len(group)
            ridge = 1e-10 * width**2 + (len(group) <= 2 * dimensions) * (covariance.diagonal() + 1e-4 * width**2)
            roots.append(_STRETCH * np.linalg.cholesky(covariance + np.diag(ridge)))
        weights = np.array([len(group) / count for group in groups])
        return cls(weights, np.array([group.mean(axis=0) for group in groups]), np.array(roots), width)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        labels = rng.choice(len(self.weights), count, p=self.weights)
        points = rng.normal(size=(count, self.centres.shape[1]))
        for label, (centre, root) in enumerate(zip(self.centres, self.roots, strict=True)):
            points[labels == label] = centre + points[labels == label] @ root.T
        return points

    def log_density(self, points: Array) -> Array:
        """Up to a constant."""
        logs = []
        for weight, centre, root in zip(self.weights, self.centres, self.roots, strict=True):
            whitened = (points - centre) @ np.linalg.inv(root).T
            logs.append(np.log(weight) - np.log(root.diagonal()).sum() - np.einsum("md,md->m", whitened, whitened) / 2)
        top = np.max(logs, axis=0)
        return np.asarray(top + np.log(np.exp(logs - top).sum(axis=0)))


def _clusters(points: Array, count: int, rng: np.random.Generator) -> Array:
    """Labels by k-means. It starts from points far apart, so that a small piece gets a cluster of its own."""
    centres = [points[rng.integers(len(points))]]
    gaps = np.full(len(points), np.inf)
    for _ in range(min(max(count, 2), _MOST_CLUSTERS) - 1):
        gaps = np.minimum(gaps, np.sum((points - centres[-1]) ** 2, axis=1))
        centres.append(points[gaps.argmax()])
    at = np.array(centres)
    for _ in range(_PASSES):
        labels = (np.sum(at**2, axis=1) - 2 * points @ at.T).argmin(axis=1)
        at = np.array([points[labels == label].mean(axis=0) for label in np.unique(labels)])
    return np.asarray(labels)
