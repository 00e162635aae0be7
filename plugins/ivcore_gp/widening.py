"""Honest variances. Hyperparameters fitted to the runs make the runs look more predictable than new points are."""

import numpy as np

from ivcore_gp.algebra import Array
from ivcore_gp.likelihood import Likelihood, Slopes

_RUNS_TO_NARROW = 100
_NARROWEST = 1e-4
# Stands in for a prior where there is none, as on the nugget.
_LEAST_INFORMATION = 0.05


def allowances(fitted: Likelihood, slopes: Slopes) -> tuple[Array, Array]:
    """(q, n) factors on leave-one-out errors for refitting the hyperparameters, and (q,) on variances to match them.

    The refit is one Newton step on a model linear in them, which enlarges each error by its run's leverage.
    """
    regression, (h, q, n) = fitted.regression, slopes.shifts.shape
    covariance = np.linalg.inv(slopes.information + np.diag(slopes.prior + _LEAST_INFORMATION))
    shifts = regression.unwhiten(slopes.shifts.reshape(h * q, n)).reshape(h, q * n)
    leverages = (shifts * (covariance @ shifts)).sum(axis=0).reshape(q, n) / (q * regression.precisions)
    errors = regression.errors * (1 + leverages)
    ratios = (errors**2 * regression.precisions).mean(axis=1) * regression.dof / regression.squares
    # Few runs are no ground for narrowing.
    trust = regression.dof / (regression.dof + _RUNS_TO_NARROW)
    ratios = np.where(ratios < 1, np.maximum(ratios, _NARROWEST) ** trust, ratios)
    # One step falls short when the hyperparameters are many, so they also cost degrees of freedom.
    spent = float((covariance * slopes.information).sum())
    return 1 + leverages, ratios / max(1 - spent / regression.dof, 0.25)
