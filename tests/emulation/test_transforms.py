import numpy as np
import pytest
from scipy import integrate, stats

from ivcore import UserError
from ivcore.emulation.transforms import Transform, candidates

TRANSFORMS = [
    Transform(),
    Transform(name="log"),
    Transform(name="log", unit=-3),
    Transform(name="boxcox", unit=2, power=0.5),
    Transform(name="boxcox", unit=-2, power=0.5),
    Transform(name="boxcox", unit=2, power=-1),
    Transform(name="logit"),
    Transform(name="asinh", unit=0.2),
]


def inside(transform):
    return np.sign(transform.unit) * np.array([0.3, 0.5, 0.8])


@pytest.mark.parametrize("transform", TRANSFORMS, ids=str)
def test_inverse_and_slope_agree_with_forward(transform):
    values = inside(transform)
    assert np.allclose(transform.inverse(transform.forward(values)), values)
    slope = (transform.forward(values + 1e-6) - transform.forward(values - 1e-6)) / 2e-6
    assert np.allclose(np.exp(transform.log_slope(values)), slope)


@pytest.mark.parametrize("transform", TRANSFORMS, ids=str)
def test_moments_agree_with_quadrature(transform):
    centre, sd = transform.forward(inside(transform))[1], 0.15

    def expect(function):
        def integrand(z):
            return function(transform.inverse(np.array([z]))[0]) * stats.norm.pdf(z, centre, sd)

        return integrate.quad(integrand, centre - 7 * sd, centre + 7 * sd)[0]

    mean = expect(lambda value: value)
    found = transform.moments(np.array([centre]), np.array([sd]))
    assert np.allclose(np.ravel(found), [mean, np.sqrt(expect(lambda value: (value - mean) ** 2))], rtol=1e-6)


@pytest.mark.parametrize("transform", TRANSFORMS, ids=str)
def test_the_inverse_is_finite_and_never_falls_however_far_out(transform):
    values = transform.inverse(np.linspace(-1e4, 1e4, 2001))
    assert np.isfinite(values).all()
    assert (np.diff(values) >= 0).all()


def test_zeros_and_solver_noise_go_just_below_their_elements_least_value():
    values = np.array([[1e-30, 0.0], [1e-20, -1e-18], [1e-10, 0.2], [1.0, 0.8]])
    (transform,) = candidates("log", values)
    assert transform.moved(values) == 2
    assert np.allclose(np.exp(transform.forward(values)), np.where(values > 0, values, 0.1), atol=0)


@pytest.mark.parametrize(("name", "value"), [("log", -0.5), ("boxcox", -0.5), ("logit", 1.5)])
def test_values_outside_a_declared_transform_are_refused(name, value):
    with pytest.raises(UserError, match=f"one is {value}.*asinh"):
        candidates(name, np.array([[0.5], [value]]))
