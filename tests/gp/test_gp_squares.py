import numpy as np
import pytest

from ivcore_gp.squares import POINTS, Panels


@pytest.mark.parametrize("size", [1, 11, 24, 25, 100])
def test_squares_equal_the_plain_product(size):
    random = np.random.default_rng(size)
    rows = random.normal(size=(3 * POINTS, size + 5))
    triangle, wide = np.tril(random.normal(size=(size, size))), random.normal(size=(size, size + 5))
    assert np.allclose(Panels.of(triangle, is_lower=True).squares(rows), ((rows[:, :size] @ triangle.T) ** 2).sum(1))
    assert np.allclose(Panels.of(wide).squares(rows), ((rows @ wide.T) ** 2).sum(1))
