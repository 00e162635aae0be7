"""The peers, set up as a careful user would: scaled data, a length for each input, a nugget where there is noise.

Each function fits, and gives `predict(x, with_sd)`, which returns the mean and the sd or None.
"""

import contextlib
import io
import warnings
from functools import partial

import numpy as np


def scikit_learn(x, y, kernel, is_noisy):
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    shape = kernels.RBF if kernel == "gauss" else partial(kernels.Matern, nu=2.5)
    covariance = kernels.ConstantKernel(1, (1e-3, 1e8)) * shape(np.ones(x.shape[1]), (1e-2, 1e4))
    covariance += kernels.WhiteKernel(1e-2 if is_noisy else 1e-4, (1e-10, 1))
    with warnings.catch_warnings(action="ignore"):
        model = GaussianProcessRegressor(covariance).fit(x, y)
    return lambda new, with_sd: model.predict(new, return_std=True) if with_sd else (model.predict(new), None)


def libkriging(x, y, kernel, is_noisy):
    import pylibkriging

    model = pylibkriging.Kriging({"gauss": "gauss", "matern": "matern5_2"}[kernel], "nugget" if is_noisy else "none")
    model.fit(y, x)

    def predict(new, with_sd):
        mean, sd = model.predict(new, with_sd, False, False)[:2]
        return mean.ravel(), sd.ravel() if with_sd else None

    return predict


def egobox(x, y, kernel, is_noisy):
    import egobox

    shapes = {"gauss": egobox.CorrelationSpec.SQUARED_EXPONENTIAL, "matern": egobox.CorrelationSpec.MATERN52}
    # Its default of ten starts takes many minutes on the larger problems.
    starts = 10 if len(x) <= 200 else 2 if len(x) <= 500 else 1
    model = egobox.Gpx.builder(corr_spec=shapes[kernel], theta_n_start=starts, seed=0).fit(x, y)
    return lambda new, with_sd: (
        model.predict(new).ravel(),
        np.sqrt(model.predict_var(new).ravel()) if with_sd else None,
    )


def dgpsi_model(x, y, kernel, is_noisy, **options):
    import dgpsi

    name = {"gauss": "sexp", "matern": "matern2.5"}[kernel]
    nugget = 1e-2 if is_noisy else 1e-8
    covariance = dgpsi.kernel(np.ones(x.shape[1]), nugget=nugget, name=name, scale_est=True, nugget_est=is_noisy)
    with contextlib.redirect_stdout(io.StringIO()):
        model = dgpsi.gp(x, y[:, None], covariance, **options)
        model.train()
    return model


def dgpsi(x, y, kernel, is_noisy, **options):
    model = dgpsi_model(x, y, kernel, is_noisy, **options)

    def predict(new, with_sd):
        mean, variance = model.predict(new)
        return mean.ravel(), np.sqrt(np.maximum(variance.ravel(), 0))

    return predict


PEERS = {"scikit-learn": scikit_learn, "pylibkriging": libkriging, "egobox": egobox, "dgpsi": dgpsi}
SETUPS = [(peer, kernel) for peer in PEERS for kernel in ("gauss", "matern")]


def fit(peer, kernel, x, y, is_noisy, **options):
    """As the functions above, for `y` in any units."""
    centre, spread = y.mean(), y.std()
    standard = PEERS[peer](x, (y - centre) / spread, kernel, is_noisy, **options)

    def predict(new, with_sd=True):
        mean, sd = standard(new, with_sd)
        return centre + spread * mean, None if sd is None else spread * sd

    return predict
