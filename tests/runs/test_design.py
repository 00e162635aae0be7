import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.stats import qmc
from threadpoolctl import threadpool_limits

from ivcore.runs import design


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """As a study has it: on a busy machine, BLAS threads make these small products many times slower."""
    with threadpool_limits(1):
        yield


def first(count, inputs, seed=0):
    return design.latin_hypercube(count, np.empty((0, inputs)), seed)


def is_latin(points):
    return (np.arange(len(points)) == np.sort((points * len(points)).astype(int), axis=0).T).all()


@pytest.mark.parametrize(("count", "inputs"), [(1, 3), (2, 2), (7, 1), (5, 16), (100, 4), (2500, 3)])
def test_every_stratum_holds_one_point(count, inputs):
    assert is_latin(first(count, inputs))


@pytest.mark.parametrize(("count", "inputs"), [(30, 3), (100, 16), (1000, 16)])
@pytest.mark.parametrize("seed", [0, 1])
def test_it_beats_the_best_of_twenty_random_hypercubes(count, inputs, seed):
    points = first(count, inputs, seed)
    rivals = [qmc.LatinHypercube(inputs, rng=rival).random(count) for rival in range(20)]
    assert pdist(points).min() > 1.2 * max(pdist(rival).min() for rival in rivals)
    assert np.abs(np.corrcoef(points.T) - np.eye(inputs)).max() < 0.05


def test_the_seed_decides_the_design():
    assert (first(20, 3, seed=0) == first(20, 3, seed=0)).all()
    assert (first(20, 3, seed=0) != first(20, 3, seed=1)).any()


def test_a_later_batch_fills_the_gaps():
    old = first(50, 3)
    new = design.latin_hypercube(50, old, 0)
    assert is_latin(np.vstack([old, new]))
    assert cdist(old, new).min() > 2 * np.median([cdist(old, first(50, 3, seed)).min() for seed in range(1, 6)])


def test_a_widened_range_gets_the_new_points():
    old = first(40, 2) * [0.5, 1]
    assert (design.latin_hypercube(40, old, 0)[:, 0] > 0.5).mean() > 0.75


def test_sobol_batches_continue_one_sequence():
    batches = np.vstack([design.sobol(np.arange(10), 3, 4), design.sobol(np.arange(10, 32), 3, 4)])
    assert (batches == qmc.Sobol(3, rng=4).random(32)).all()


def test_quality_equals_brute_force():
    points = np.random.default_rng(0).random((700, 5))
    quality = design.quality(np.column_stack([points, np.full(700, 0.3)]))
    assert quality.is_exact
    assert quality.spacing == pytest.approx(pdist(points).min())
    assert quality.correlation == pytest.approx(np.abs(np.corrcoef(points.T) - np.eye(5)).max())


def test_the_spacing_of_a_large_design_is_an_upper_bound():
    points = np.random.default_rng(0).random((5000, 3))
    quality = design.quality(points)
    assert not quality.is_exact
    assert pdist(points).min() <= quality.spacing * (1 + 1e-12) < 2 * pdist(points).min()


def test_seeds_are_distinct_fit_in_31_bits_and_follow_the_id():
    seeds = design.run_seeds(0, np.arange(200_000))
    assert len(np.unique(seeds)) == len(seeds)
    assert 0 <= seeds.min() <= seeds.max() < 2**31
    assert (design.run_seeds(0, np.array([7, 3])) == seeds[[7, 3]]).all()
    assert not set(design.run_seeds(1, np.arange(100))) & set(seeds[:100])
