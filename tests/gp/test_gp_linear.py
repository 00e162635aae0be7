import numpy as np
import pytest

from ivcore import Training, UserError
from ivcore.testing import check_backend
from ivcore_gp import Linear, trend


@pytest.fixture
def training():
    random = np.random.default_rng(0)
    x, noise = random.random((80, 4)), random.uniform(0.2, 1.8, 80)
    y = np.column_stack([x[:, 0] + 2 * x[:, 0] * x[:, 1], x[:, 1] ** 2])
    return Training(x, y + 0.02 * np.sqrt(noise)[:, None] * random.normal(size=y.shape), noise=noise)


def textbook(x, y, noise, terms, new):
    """Weighted least squares: the means, the covariance of the surface over the noise's, and the noise's variance."""
    h, at = trend.basis(x, terms).T, trend.basis(new, terms).T
    inverse = np.linalg.inv(h.T @ (h / noise[:, None]))
    coefficients = inverse @ h.T @ (y / noise[:, None])
    variance = ((y - h @ coefficients) ** 2 / noise[:, None]).sum(axis=0) / (len(x) - len(terms) - 2)
    return at @ coefficients, at @ inverse @ at.T, variance


@pytest.mark.parametrize("order", ["linear", "quadratic"])
def test_conforms(order):
    check_backend(Linear(trend=order))


def test_predictions_are_those_of_weighted_least_squares(training):
    block, new = Linear().fit(training), np.random.default_rng(1).random((7, 4))
    mean, covariance, variance = textbook(training.x, training.y, training.noise, block.state()["terms"], new)
    predicted, factors = block.predict(new), 1 + covariance.diagonal()
    np.testing.assert_allclose(predicted.mean, mean)
    np.testing.assert_allclose(predicted.sd**2, np.outer(factors, variance))
    np.testing.assert_allclose(predicted.noise**2, variance)
    np.testing.assert_allclose(block.between(new, new), covariance / np.sqrt(np.outer(factors, factors)))


def test_leave_one_out_equals_refitting(training):
    block, (x, y, noise) = Linear().fit(training), (training.x, training.y, training.noise)
    held = block.leave_one_out()
    for run in (0, 41):
        rest = np.arange(len(x)) != run
        mean, covariance, variance = textbook(x[rest], y[rest], noise[rest], block.state()["terms"], x[[run]])
        np.testing.assert_allclose(held.mean[run], mean[0])
        np.testing.assert_allclose(held.sd[run] ** 2, (noise[run] + covariance[0, 0]) * variance)


def test_finds_the_terms_and_keeps_to_the_most(training):
    assert Linear().fit(training).describe() == "5-term regression on 2 of 4 arguments"
    assert Linear(terms=2).fit(training).describe().startswith("2-term")


def test_two_runs_give_a_finite_answer():
    block = Linear().fit(Training(np.array([[0.0], [1.0]]), np.array([[-1.0], [1.0]])))
    assert np.isfinite([block.predict(np.zeros((2, 1))).sd, block.leave_one_out().sd]).all()


def test_a_missing_array_is_damage(training):
    state = Linear().fit(training).state()
    for name in state:
        with pytest.raises(UserError, match=f"damaged: it lacks '{name}'"):
            Linear().restore({key: array for key, array in state.items() if key != name})
