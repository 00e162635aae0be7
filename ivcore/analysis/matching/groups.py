"""The targets on one variable, which share one prediction of its components."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ivcore.analysis.matching.targets import Bounded, Observed, Target
from ivcore.emulation.routes import PointBatch
from ivcore.emulation.selection import Part
from ivcore.plugin.backend import StudentT
from ivcore.schema.beliefs import Correlated
from ivcore.schema.errors import UserError
from ivcore.schema.space import Array

Mask = NDArray[np.bool_]

MOST_CORRELATED = 400
# Keeps a verdict from a bound clear of rounding.
_MARGIN = 1 + 1e-9
# The emulator's correlations among elements are estimates, and an inverse would magnify their errors.
_SHRINKAGE = 0.02


class Group:
    """Each target gives one row of implausibilities."""

    def __init__(self, targets: Sequence[Target], widenings: Sequence[float]) -> None:
        self.targets, self.widenings = targets, np.array(widenings)
        parts = [target.scale.part for target in targets]
        self.part = Part(parts[0].prepared, np.concatenate([part.positions for part in parts]))
        self.variable = self.part.variable
        self.rows: list[Sequence[Target]] = [[target] for target in targets]
        self.values_a_point = len(targets) + 30

    @property
    def is_hard(self) -> Mask:
        """Which rows are constraints."""
        return np.array([isinstance(row[0], Bounded) for row in self.rows])

    def implausibilities(self, predicted: StudentT) -> Array:
        """(rows, m)"""
        means, sds = self.part.decode(predicted.mean).T, (self.part.decode_sd(predicted) * self.widenings).T
        return np.array([t.implausibility(means[k], sds[k], predicted.dof) for k, t in enumerate(self.targets)])

    def screen(self, batch: PointBatch, level: float) -> tuple[Mask, Mask]:
        """With no full variance: (rows, m) which surely exceed `level`, and (m,) the points where some row may."""
        components = batch.mean(self.variable)
        means = self.part.decode(components).T
        gaps = np.array([target.gap(means[k], level) for k, target in enumerate(self.targets)])
        fails: Mask = np.zeros(gaps.shape, dtype=bool)
        is_open = ~(gaps < 0).all(axis=0)
        rows = np.flatnonzero(is_open)
        if len(rows) and (widest := batch.widest(self.variable, rows)):
            reach = _MARGIN * self.widenings * [target.reach(level, widest.dof) for target in self.targets]
            fails[:, rows] = gaps[:, rows] > (self.part.decode_sd(widest) * reach).T
        return fails, np.asarray(is_open)


class JointGroup(Group):
    """Observations with correlated errors, which give one row together."""

    def __init__(self, targets: Sequence[Observed], widenings: Sequence[float], correlated: Correlated) -> None:
        from scipy.special import chdtri, ndtr

        super().__init__(targets, widenings)
        count, cutoff = len(targets), targets[0].cutoff
        if count > MOST_CORRELATED:
            raise UserError(
                f"match.correlated.{self.variable}: {count} observations are too many to judge together. "
                f"Thin them to {MOST_CORRELATED}."
            )
        self.rows, self._observed, self.values_a_point = [targets], targets, 3 * count**2 + 30
        self._correlation = self._with_allowances(self._of_errors(correlated))
        # The joint distance has the same chance of passing this as one observation has of passing the cutoff.
        self._factor = cutoff / np.sqrt(chdtri(count, 2 * ndtr(-cutoff)))

    def _of_errors(self, correlated: Correlated) -> Array:
        if correlated.length is None:
            matrix = np.full((len(self.targets),) * 2, correlated.correlation)
        else:
            try:
                (labels,) = self.part.prepared.grid.coords.values()
                times = np.array(labels, dtype=float)[self.part.positions]
            except ValueError:
                raise UserError(
                    f"match.correlated.{self.variable}: length needs a series with numbers as labels. Use correlation."
                ) from None
            matrix = (1 - 1e-6) * np.exp(-abs(times[:, None] - times) / correlated.length)
        np.fill_diagonal(matrix, 1.0)
        return matrix

    def _with_allowances(self, correlation: Array) -> Array:
        """Declared discrepancies bring correlations of their own."""
        own, roots = np.ones(len(correlation)), np.zeros((len(correlation), MOST_CORRELATED))
        for k, target in enumerate(self._observed):
            if any(target.allowance):
                own[k] = target.belief.total_sd / target.sd
                roots[k, : len(target.allowance)] = np.divide(target.allowance, target.sd)
        return np.asarray(np.outer(own, own) * correlation + (1 - 1e-6) * roots @ roots.T)

    def implausibilities(self, predicted: StudentT) -> Array:
        part, diagonal = self.part, np.arange(len(self.targets))
        means, sds = part.decode(predicted.mean), part.decode_sd(predicted)
        found = [t.distance(means[:, k], sds[:, k] * self.widenings[k]) for k, t in enumerate(self._observed)]
        distances, shares = np.transpose(found, (1, 2, 0))
        emulated, observed = np.sqrt(shares) / (sds + 1e-300), np.sqrt(1 - shares)
        matrix = (1 - _SHRINKAGE) * (part.weights.T @ predicted.covariance @ part.weights + part.modes.T @ part.modes)
        matrix *= emulated[:, :, None] * emulated[:, None]
        matrix += observed[:, :, None] * self._correlation * observed[:, None]
        matrix[:, diagonal, diagonal] = 1
        squares = np.vecdot(distances, np.linalg.solve(matrix, distances[..., None])[..., 0])
        return np.asarray(self._factor * np.sqrt(squares)[None])

    def screen(self, batch: PointBatch, level: float) -> tuple[Mask, Mask]:
        # The joint distance is at least that of any one observation.
        fails, is_open = super().screen(batch, level / self._factor)
        return np.atleast_2d(fails.any(axis=0)), np.ones_like(is_open)
