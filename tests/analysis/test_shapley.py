import numpy as np
import pytest
from closed_forms import exact_shapley

from ivcore import UserError
from ivcore.analysis.shapley import shares


def singly(count):
    return [[index] for index in range(count)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("groups", [singly(3), [[0, 1], [2], [3, 4, 5], *singly(11)[6:]]])
def test_correlated_gaussian_arguments_have_their_closed_form_shares(groups, seed):
    random, columns = np.random.default_rng(seed), groups[-1][-1] + 1
    root = random.normal(size=(columns, columns)) + random.normal(size=columns)
    weights = random.normal(size=(columns, 2))
    points = random.normal(size=(8000, columns)) @ root.T
    result = shares(points, groups, points @ weights)
    expected = [exact_shapley(root @ root.T, each, groups) for each in weights.T]
    np.testing.assert_allclose(result.shapley, expected, atol=0.03)
    np.testing.assert_allclose(result.shapley.sum(axis=1), 1, atol=1e-5)


def test_ishigami_splits_its_interaction_evenly():
    a, b, c = points = np.random.default_rng(0).uniform(-np.pi, np.pi, (3, 8000))
    result = shares(points.T, singly(3), (np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a))[:, None])
    np.testing.assert_allclose(result.first, [[0.3139, 0.4424, 0]], atol=0.03)
    np.testing.assert_allclose(result.shapley, [[0.4357, 0.4424, 0.1218]], atol=0.03)
    np.testing.assert_allclose(result.last, [[0.5576, 0.4424, 0.2437]], atol=0.03)


@pytest.mark.parametrize("gap", [0, 1e-7, 1e-2])
def test_near_copies_share_alike_even_inside_a_product(gap):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 4000))
    result = shares(np.column_stack([a, a + gap * noise, b]), singly(3), np.column_stack([a**2, a * b]))
    np.testing.assert_allclose(result.shapley, [[1 / 2, 1 / 2, 0], [1 / 6, 1 / 6, 2 / 3]], atol=0.03)
    np.testing.assert_allclose(result.last[:, :2], 0, atol=0.01)


def test_noise_is_left_unexplained():
    random = np.random.default_rng(0)
    points, noise = random.normal(size=(1000, 16)), random.normal(size=1000)
    result = shares(points, singly(16), np.column_stack([noise, noise + points[:, 0]]))
    np.testing.assert_allclose(result.explained, [0, 0.5], atol=0.05)


def test_constants_have_no_shares_and_bad_points_are_refused():
    points = np.random.default_rng(0).random((50, 2)) * [1, 0]
    responses = np.column_stack([points[:, 0], np.full(50, 0.1), np.full(50, np.inf)])
    result = shares(points, [[0], [1], []], responses)
    np.testing.assert_allclose(result.shapley, [[1, 0, 0], [np.nan] * 3, [np.nan] * 3], atol=1e-6)
    with pytest.raises(UserError, match="need 7 points"):
        shares(points[:6], singly(2), responses[:6])
    points[5, 0] = np.nan
    with pytest.raises(UserError, match="1 of the arguments' values"):
        shares(points, singly(2), responses)
