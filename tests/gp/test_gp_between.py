import numpy as np

from ivcore import Training
from ivcore_gp import trend
from ivcore_gp.backend import GaussianProcess
from ivcore_gp.correlation import jitter


def test_the_correlation_between_points_is_that_of_universal_kriging():
    random = np.random.default_rng(0)
    x, new = random.random((25, 2)), random.random((6, 2))
    y = np.sin(7 * x[:, :1]) + 3 * x[:, 1:] + 0.1 * random.normal(size=(25, 1))
    block = GaussianProcess(search=False).fit(Training(x, (y - y.mean()) / y.std()))
    points = np.vstack([block.x, new])
    sites, terms = block.correlation.place(points), trend.basis(points, block.terms).T
    # A flat prior on the coefficients is the limit of a very wide one.
    prior = np.exp(-((sites[:, None] - sites) ** 2).sum(axis=2) / 6) + 1e6 * terms @ terms.T
    prior += (block.correlation.nugget + jitter(25)) * np.eye(31)
    posterior = prior[25:, 25:] - prior[25:, :25] @ np.linalg.solve(prior[:25, :25], prior[:25, 25:])
    sd = np.sqrt(posterior.diagonal())
    assert np.allclose(block.between(new[:2], new[2:]), (posterior / np.outer(sd, sd))[:2, 2:], atol=1e-4)
    predicted = block.predict(new)
    assert np.allclose(block.between(new, new).diagonal(), 1 - (predicted.noise / predicted.sd[:, 0]) ** 2)
