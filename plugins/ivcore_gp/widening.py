"""Honest variances. Hyperparameters fitted to the runs make the runs look more predictable than new points are."""

import numpy as np

from ivcore_gp.algebra import Array
from ivcore_gp.likelihood import Likelihood, Slopes

# This share of a standard normal's sizes lies below this value.
_SHARE, _NORMAL_SIZE = 0.93, 1.812
_QUANTILE_WEIGHT = 0.75
_DOUBT = 3.0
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
    squares = errors**2 * regression.precisions * regression.dof / regression.squares[:, None]
    # A few wild errors rule the mean square, whereas intervals depend on a quantile.
    by_quantile = np.quantile(np.sqrt(squares), _SHARE, axis=1) ** 2 / _NORMAL_SIZE**2
    ratios = np.maximum(by_quantile**_QUANTILE_WEIGHT * squares.mean(axis=1) ** (1 - _QUANTILE_WEIGHT), _NARROWEST)
    # Few runs are no ground for narrowing.
    ratios = np.maximum(ratios, np.minimum(ratios * np.exp(_DOUBT / np.sqrt(regression.dof)), 1))
    # One step falls short when the hyperparameters are many, so they also cost degrees of freedom.
    spent = float((covariance * slopes.information).sum())
    return 1 + leverages, ratios / max(1 - spent / regression.dof, 0.25) ** 1.5
