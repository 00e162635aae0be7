"""At fixed hyperparameters, the backend against a dense textbook calculation."""

from dataclasses import replace

import numpy as np
import pytest

from ivcore_gp import algebra, loops, trend
from ivcore_gp.block import ProcessBlock
from ivcore_gp.correlation import Correlation, jitter
from ivcore_gp.likelihood import Freedom, Likelihood, Problem
from ivcore_gp.options import KERNELS

TERMS = np.array([[-1, -1], [0, -1], [2, -1], [0, 2], [2, 2]])
pytestmark = pytest.mark.parametrize("kernel", range(len(KERNELS)))


def example(kernel, n=41):
    rng = np.random.default_rng(kernel)
    x = rng.random((n, 7))
    y = np.column_stack([np.sin(4 * x[:, 0]) + x[:, 3] * x[:, 4], np.exp(x[:, 1] - x[:, 6])])
    warps = np.array([0.0, 1.5, -2.0, 0.3, 0.0, -0.7])
    return (
        x,
        y,
        Correlation(kernel, np.array([0, 1, 3, 4, 5, 6]), rng.uniform(1, 4, 6), warps, rng.uniform(0.2, 3, 6), 1e-4),
    )


def warped(x, warp):
    if warp == 0:
        return x
    inside = np.log(1 + (np.exp(warp) - 1) * np.clip(x, 0, 1)) / warp
    return inside + np.minimum(x, 0) * (np.exp(warp) - 1) / warp + np.maximum(x - 1, 0) * (1 - np.exp(-warp)) / warp


def correlations(correlation, left, right):
    matrix, squares = np.ones((len(left), len(right))), 0
    for k, scale, warp, a in zip(
        correlation.columns, correlation.scales, correlation.warps, correlation.plateaus, strict=True
    ):
        t = scale * np.abs(warped(left[:, k], warp)[:, None] - warped(right[:, k], warp))
        matrix *= [np.exp(-(t**2) / 6), (1 + t + t**2 / 3) * np.exp(-t), (a + 1 / (1 + (a + 1) * t**2 / 6)) / (a + 1)][
            correlation.kernel % 3
        ]
        squares += t**2
    r = np.sqrt(squares)
    radial = {loops.RADIAL: (1 + r + r**2 / 3) * np.exp(-r), loops.ROUGH: (1 + r / 3**0.5) * np.exp(-r / 3**0.5)}
    return radial.get(correlation.kernel, matrix)


def terms_at(x):
    a, b = x[:, 0] - 0.5, x[:, 2] - 0.5
    return np.column_stack([np.ones(len(x)), a, b, a * b, b * b])


def textbook(correlation, x, y, new, noise=1.0, new_noise=1.0):
    """The mean, the (m, q, q) covariance, the degrees of freedom and the restricted log likelihoods."""
    diagonal = correlation.nugget * new_noise + jitter(len(x))
    matrix = correlations(correlation, x, x) + (correlation.nugget * noise + jitter(len(x))) * np.eye(len(x))
    inverse, h, cross = np.linalg.inv(matrix), terms_at(x), correlations(correlation, new, x)
    gram = h.T @ inverse @ h
    coefficients = np.linalg.solve(gram, h.T @ inverse @ y)
    residuals = y - h @ coefficients
    squares, dof = residuals.T @ inverse @ residuals, len(x) - h.shape[1]
    left = terms_at(new) - cross @ inverse @ h
    factors = np.diag(1 + diagonal - cross @ inverse @ cross.T + left @ np.linalg.solve(gram, left.T))
    likelihoods = -0.5 * (np.linalg.slogdet(matrix)[1] + np.linalg.slogdet(gram)[1] + dof * np.log(np.diag(squares)))
    mean = terms_at(new) @ coefficients + cross @ inverse @ residuals
    return mean, factors[:, None, None] * squares / (dof - 2), dof, likelihoods


def block_at(correlation, x, y, noise=1.0):
    noise = noise * np.ones(len(x))
    regression = Likelihood(Problem(x, y, TERMS, Freedom(True, True, True), noise), correlation).regression
    return ProcessBlock(
        correlation,
        x,
        y,
        np.arange(len(x)),
        TERMS,
        regression.coefficients,
        regression.weights,
        np.ones(2),
        noise,
        np.ones(y.T.shape),
    )


@pytest.mark.parametrize(("n", "nugget"), [(41, 1e-4), (603, 1e-2)])
def test_predictions_match_the_textbook_inside_and_outside_the_cube(kernel, n, nugget):
    x, y, correlation = example(kernel, n)
    correlation = replace(correlation, nugget=nugget)
    new = np.random.default_rng(9).uniform(-0.3, 1.3, (251, 7))
    noise = np.linspace(0.5, 1.5, n)
    mean, covariance, dof, _ = textbook(correlation, x, y, new, noise)
    block = block_at(correlation, x, y, noise)
    predicted = block.predict(new)
    np.testing.assert_allclose(predicted.mean, mean, rtol=0, atol=1e-9)
    np.testing.assert_allclose(predicted.covariance, covariance, rtol=1e-8)
    np.testing.assert_array_equal(block.mean(new), predicted.mean)
    assert predicted.dof == dof


def test_leave_one_out_matches_refits(kernel):
    x, y, correlation = example(kernel)
    noise = np.geomspace(0.1, 100, len(x))
    left_out = block_at(correlation, x, y, noise).leave_one_out()
    for run in range(len(x)):
        rest = np.arange(len(x)) != run
        mean, covariance, dof, _ = textbook(correlation, x[rest], y[rest], x[[run]], noise[rest], noise[run])
        np.testing.assert_allclose(left_out.mean[run], mean[0], rtol=0, atol=1e-9)
        np.testing.assert_allclose(left_out.sd[run] ** 2, np.diag(covariance[0]), rtol=1e-8)
        assert left_out.dof == dof


def test_misfit_of_one_component_is_the_restricted_likelihood(kernel):
    x, y, correlation = example(kernel)
    fitted = Likelihood(Problem(x, y[:, :1], TERMS, Freedom(True, True, True)), correlation)
    assert fitted.misfit == pytest.approx(-textbook(correlation, x, y, x)[3][0], abs=1e-8)


@pytest.mark.parametrize(
    "freedom", [Freedom(True, True, True), Freedom(False, True, False), Freedom(True, False, True)]
)
def test_gradient_matches_differences(kernel, freedom):
    x, y, correlation = example(kernel)
    vector, problem = freedom.vector(correlation), Problem(x, y, TERMS, freedom, np.geomspace(0.1, 10, len(x)))

    def at(step):
        return Likelihood(problem, freedom.moved(correlation, vector + step))

    differences = [(at(step).loss - at(-step).loss) / 2e-5 for step in 1e-5 * np.eye(len(vector))]
    np.testing.assert_allclose(at(0).slopes().gradient, differences, atol=1e-5)


def test_far_points_fall_back_on_the_trend(kernel):
    x, y, correlation = example(kernel)
    block = block_at(replace(correlation, plateaus=np.full(6, 1e-3)), x, y)
    far = np.full((2, 7), 1e300) * [[1], [-1]]
    far[:, [0, 2]] = 40.0
    predicted = block.predict(far)
    np.testing.assert_allclose(predicted.mean, trend.basis(far, TERMS).T @ block.coefficients, atol=1e-6)
    assert np.isfinite(predicted.sd).all()


def test_an_indefinite_matrix_is_not_factorised_silently(kernel):
    x, _, correlation = example(kernel)
    with pytest.raises(np.linalg.LinAlgError):
        algebra.invert_factor(replace(correlation, nugget=-0.999).among(correlation.place(x)))
