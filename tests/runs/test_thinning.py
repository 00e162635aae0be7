import numpy as np
from scipy.spatial.distance import pdist
from scipy.stats import kstest

from ivcore.runs.thinning import crash_risk, safest, spread


def test_picks_are_further_apart_than_random_ones_and_still_uniform():
    candidates = np.random.default_rng(0).random((1000, 4))
    picked = candidates[spread(candidates, np.empty((0, 4)), 60)]
    assert pdist(picked).min() > 1.5 * np.median([pdist(part).min() for part in np.split(candidates[:960], 16)])
    assert all(kstest(column, "uniform").pvalue > 0.5 for column in picked.T)


def test_picks_go_where_there_are_no_runs_yet():
    random = np.random.default_rng(0)
    candidates, existing = random.random((1000, 2)), random.random((40, 2)) * [0.5, 1]
    assert np.mean(candidates[spread(candidates, existing, 30), 0] > 0.5) > 0.9


def test_crashes_are_avoided_only_where_place_explains_them():
    random = np.random.default_rng(0)
    points, candidates = random.random((200, 5)), random.random((1000, 5))
    assert crash_risk(points, random.random(200) < 0.5, 0) is None
    risk = crash_risk(points, points[:, 0] + points[:, 1] > 1.2, 0)
    kept = candidates[safest(candidates, risk, 10)]
    assert len(kept) > 600
    assert np.mean(kept[:, 0] + kept[:, 1] > 1.2) < 0.08
    assert len(safest(candidates, risk, 900)) == 900
