import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from ivcore import EmulatorRegressor


@parametrize_with_checks([EmulatorRegressor()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("shape", [(), (1,), (2,), (10,)])
@pytest.mark.parametrize("points", [1, 2, 10])
def test_results_follow_the_shape_of_y(shape, points):
    x = np.linspace(0, 1, 10)
    factors = 1 + np.arange(np.prod(shape)).reshape(shape)
    regressor = EmulatorRegressor().fit(x[:, None], np.multiply.outer(np.sin(x), factors))
    new = np.linspace(0.2, 0.8, points)
    mean, sd = regressor.predict(new[:, None], return_std=True)
    assert mean.shape == sd.shape == (points, *shape)
    assert np.allclose(mean, np.multiply.outer(np.sin(new), factors), rtol=1e-2)
    assert np.allclose(mean, regressor.predict(new[:, None]))


def test_its_median_and_sd_are_the_emulators():
    x, new = np.random.default_rng(0).random((2, 40, 2))
    regressor = EmulatorRegressor().fit(x, np.column_stack([np.exp(8 * x[:, 0] * x[:, 1]), np.sin(4 * x[:, 0])]))
    predicted = regressor.emulator_.predict(new)
    assert regressor.emulator_.variables["y0"].transform.name != "none"
    np.testing.assert_array_equal(regressor.predict(new, return_std=True), [predicted.median, predicted.sd])
