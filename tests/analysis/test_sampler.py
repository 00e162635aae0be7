import math

import numpy as np
import pytest
from scipy.stats import kstest

from ivcore.analysis.sampler import Estimate, explore


def test_two_tiny_balls_in_ten_inputs():
    radius = (0.5e-8 * math.factorial(5) / math.pi**5) ** 0.1

    def score(points):
        return np.minimum(*(np.linalg.norm(points - centre, axis=1) for centre in (0.25, 0.7))) / radius

    found = explore(score, 1, Estimate.of_cube(10))
    assert 0.5e-8 < found.volume < 2e-8
    assert abs(found.volume - 1e-8) < 4 * found.error
    assert 0.35 < np.mean(found.points.mean(axis=1) < 0.5) < 0.65
    assert kstest(score(found.points) ** 10, "uniform").statistic < 0.05


def test_unequal_pieces_keep_their_proportions_at_a_billionth():
    def score(points):
        return np.minimum(abs(points - 0.2).max(axis=1), abs(points - 0.7).max(axis=1) / 4 ** (1 / 4))

    found = explore(score, 0.2e-9**0.25 / 2, Estimate.of_cube(4))
    assert found.volume == pytest.approx(1e-9, rel=0.5)
    assert np.mean(found.points[:, 0] < 0.5) == pytest.approx(0.2, abs=0.05)


def test_a_thin_curved_shell():
    found = explore(lambda points: abs(np.linalg.norm(points - 0.5, axis=1) - 0.4), 1e-5, Estimate.of_cube(3))
    assert found.volume == pytest.approx(4 * math.pi * 0.4**2 * 2e-5, rel=0.35)
    assert kstest((found.points[:, 0] - 0.1) / 0.8, "uniform").statistic < 0.15


def test_nan_is_never_inside():
    found = explore(lambda points: np.where(points[:, 0] < 0.9, np.nan, points[:, 1]), 1e-3, Estimate.of_cube(2))
    assert found.volume == pytest.approx(1e-4, rel=0.35)
    assert (found.points[:, 0] >= 0.9).all()


@pytest.mark.parametrize("constant", [np.nan, 2.0])
def test_a_flat_score_stops_at_once(constant):
    found = explore(lambda points: np.full(len(points), constant), 1, Estimate.of_cube(2))
    assert (found.volume, len(found.points)) == (0, 0)
    assert found.error > 0


def test_an_empty_set_gives_the_lowest_point_and_a_bound():
    found = explore(lambda points: 2 + abs(points - 0.3).sum(axis=1), 1, Estimate.of_cube(2))
    assert found.volume == 0
    assert 0 < found.error < 1e-9
    assert found.nearest == pytest.approx([0.3, 0.3], abs=1e-3)
