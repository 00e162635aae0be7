import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.special import ndtr
from scipy.stats import qmc

import ivcore
from ivcore.analysis.distribution import Distribution
from ivcore.analysis.matching import Region, match
from ivcore.analysis.probability.answering import Answering
from ivcore.analysis.probability.rough import rough_average
from ivcore.analysis.suggestion import errors, suggest
from ivcore.analysis.suggestion.choosing import Doubts, Outlook, Squares, choose
from ivcore.analysis.suggestion.doubt import _resampled
from ivcore.emulation.routes import PointBatch
from ivcore.schema.beliefs import Beliefs
from ivcore.schema.events import Event

UNIT = {"a": {"range": (0, 1)}, "b": {"range": (0, 1)}}


@pytest.fixture(autouse=True)
def few_candidates(monkeypatch):
    monkeypatch.setattr("ivcore.analysis.suggestion.batch._FEWEST_POINTS", 256)


def waves(a, b):
    return np.sin(5 * a) * np.cos(3 * b) + a


def runs(count, seed=0):
    return pd.DataFrame(qmc.LatinHypercube(2, rng=seed).random(count), columns=["a", "b"])


def fitted(points, function=waves, **options):
    return ivcore.fit(points.assign(y=function(points.a, points.b)), UNIT, outputs="y", **options)


@pytest.fixture(scope="module")
def emulator():
    return fitted(runs(14))


@pytest.fixture
def process():
    """40 points on a line, with the correlations of different runs: a tenth of each one's variance is noise."""
    points = np.random.default_rng(0).random((40, 1))
    return points, 0.9 * np.exp(-cdist(points, points, "sqeuclidean") / 0.03)


def variances_given(correlation, taken):
    among = correlation[np.ix_(taken, taken)] + 0.1 * np.eye(len(taken))
    return 1 - np.sum(correlation[taken] * np.linalg.solve(among, correlation[taken]), axis=0)


def test_each_pick_is_the_one_that_trying_them_all_finds(process):
    points, correlation = process
    weights, taken = np.random.default_rng(1).random(25), [38, 39]
    outlook = Outlook(correlation.copy(), Squares(weights), np.ones(25))
    is_free = np.arange(40) < 38
    chosen, losses = choose([outlook], np.ones_like, points, is_free, np.array(taken), 8)
    for pick, loss in zip(chosen, losses[1:, 0], strict=True):
        left = {k: weights @ variances_given(correlation, [*taken, k])[:25] for k in range(38) if k not in taken}
        assert pick == min(left, key=left.get)
        assert loss == pytest.approx(left[pick], rel=1e-4)
        taken.append(pick)


def test_expected_doubt_is_that_of_sampled_pseudo_data(process):
    points, correlation = process
    means, random = 5 * (points[:, 0] - 0.4), np.random.default_rng(2)
    outlook = Outlook(correlation.copy(), Doubts(ndtr(means), np.ones(40)), np.ones(40))
    outlook.take(np.array([3]))
    expected = outlook.loss - outlook.falls()
    for candidate in (0, 7, 21):
        taken = [3, candidate]
        among = correlation[np.ix_(taken, taken)] + 0.1 * np.eye(2)
        pseudo = qmc.MultivariateNormalQMC(np.zeros(2), among, rng=random).random(2**13)
        moved = means + pseudo @ np.linalg.solve(among, correlation[taken])
        chances = ndtr(moved / np.sqrt(variances_given(correlation, taken)))
        assert expected[candidate] == pytest.approx(np.mean(chances * (1 - chances), axis=0).sum(), rel=2e-3)


def test_resampling_keeps_weighted_sums():
    random = np.random.default_rng(0)
    weights, values = random.lognormal(0, 2, 300), random.random(300)
    sums = [drawn @ values[rows] for rows, drawn in (_resampled(weights, 30, random) for _ in range(1000))]
    assert np.mean(sums) == pytest.approx(weights @ values, rel=0.015)


def test_accuracy_fills_a_gap_and_lessens_the_error():
    first = runs(30).query("a < 0.6")
    before = fitted(first)
    found = suggest(before, 8)
    assert (found.table.a > 0.6).sum() >= 6
    assert (np.diff(found.removed) > 0).all()
    tests = runs(500, 1)
    misses = [
        np.sqrt(np.mean((each.median(tests)[:, 0] - waves(tests.a, tests.b)) ** 2))
        for each in (before, fitted(pd.concat([first, found.table])))
    ]
    assert misses[1] < misses[0] / 4


@pytest.mark.parametrize("backend", ["gp", "linear"])
def test_batches_do_not_cluster_and_allow_for_pending_runs(backend):
    emulator = fitted(runs(14), backend=backend)
    first = suggest(emulator, 6).table
    second = suggest(emulator, 6, pending=first).table
    assert pdist(pd.concat([first, second])).min() > 0.07
    pd.testing.assert_frame_equal(first, suggest(emulator, 6).table)


def test_event_runs_go_where_the_threshold_meets_the_distribution():
    emulator = fitted(runs(25))
    found = suggest(emulator, 4, event="y > 1", distribution={"b": "uniform(min=0, max=0.3)"})
    assert abs(waves(found.table.a, found.table.b) - 1).max() < 0.3
    assert found.table.b.max() < 0.4
    chance = ivcore.probability(emulator, "y > 1", {"b": "uniform(min=0, max=0.3)"})
    assert found.precision == pytest.approx((chance.upper - chance.lower) / 2 / chance.probability, rel=0.3)


def test_an_event_out_of_sight_is_never_called_precise(emulator):
    assert suggest(emulator, 2, event="y > 500").precision > 1


def test_edge_runs_go_to_both_ends_of_an_observation():
    beliefs = Beliefs.parse({"observations": [{"element": "y", "value": 0.6, "sd": 0.1}]})
    table = suggest(fitted(runs(30)), 8, edge=beliefs).table
    gaps = waves(table.a, table.b) - 0.6
    assert np.median(abs(abs(gaps) - 0.3)) < 0.05
    assert gaps.min() < 0 < gaps.max()


def test_a_forgiven_observation_has_no_edge_of_its_own():
    points = runs(30)
    data = points.assign(y=waves(points.a, points.b), z=waves(points.b, points.a))
    emulator = ivcore.fit(data, UNIT, outputs=["y", "z"])
    observations = [{"element": "y", "value": 0.6, "sd": 0.1}, {"element": "z", "value": 50, "sd": 0.1}]
    table = suggest(emulator, 6, edge=Beliefs.parse({"observations": observations, "match": {"nth": 2}})).table
    assert np.median(abs(abs(waves(table.a, table.b) - 0.6) - 0.3)) < 0.05


def test_runs_stay_in_the_region():
    emulator = fitted(runs(30))
    beliefs = Beliefs.parse({"constraints": [{"element": "y", "min": 1}]})
    region = match(Region(emulator.space), emulator, beliefs).region
    assert region.volume < 0.4
    for goal in ({}, {"event": "y > 1.05"}, {"edge": beliefs}):
        assert region.contains(suggest(emulator, 6, region=region, **goal).table).all()


def test_runs_keep_away_from_crashes():
    points = runs(50)
    emulator = fitted(points.query("a < 0.7"))
    assert (suggest(emulator, 8).table.a > 0.72).sum() >= 3
    found = suggest(emulator, 8, failed=points.query("a >= 0.7"))
    assert found.table.a.max() < 0.72
    assert "keeps away" in str(found)


def test_integer_and_log_inputs_until_no_point_is_left():
    grid = pd.DataFrame([(k, m) for k in range(1, 5) for m in range(1, 5)], columns=["k", "m"])
    made = grid.sample(11, random_state=0)
    inputs = {"k": {"range": (1, 4), "integer": True}, "m": {"range": (1, 4), "integer": True, "scale": "log"}}
    emulator = ivcore.fit(made.assign(y=np.sin(made.k * made.m), c=2.5), inputs | {"c": {"value": 2.5}}, outputs="y")
    found = suggest(emulator, 8)
    assert found.table.dtypes.map(lambda each: each.kind).tolist() == ["i", "i", "f"]
    assert sorted(found.table.to_numpy().tolist()) == grid.drop(made.index).assign(c=2.5).to_numpy().tolist()
    assert "5 were found" in str(found)


def test_a_stacked_blocks_noise_takes_the_correlations_of_stage_1():
    points = runs(40)
    flux = np.sin(9 * points.a) * np.cos(7 * points.b)
    emulator = ivcore.fit(points.assign(flux=flux, y=flux + 0.3 * flux**2), UNIT, "flux", "y")
    batch = PointBatch(emulator, runs(30, 1).to_numpy())
    (found,) = errors.correlations(emulator, batch, ["y"])
    alone = emulator.last_blocks["y"].between(batch.arguments("y"), batch.arguments("y"))
    # The simulator is deterministic, so a run settles its own point, which the stacked block alone does not see.
    assert alone.diagonal().mean() < 0.7
    assert found.diagonal().mean() > 0.9
    assert np.linalg.eigvalsh(found).min() > -1e-6


def test_rough_points_weigh_a_rare_event_and_crowd_at_its_edge():
    emulator = fitted(runs(20), lambda a, b: a + b + 1e-3 * waves(a, b) * (a + b - 1.95))
    for text, truth in [("y > 1.95", 0.05**2 / 2), ("y < 1.95", 1 - 0.05**2 / 2)]:
        found = rough_average(Answering(emulator), Event.of(text), Distribution(emulator.specification), 0)
        assert found.value == pytest.approx(truth, abs=1e-4)
        assert np.mean(abs(found.points.sum(axis=1) - 1.95) < 0.01) > 0.05


def test_correlations_that_are_part_rounding_stay_finite(process):
    points, correlation = process
    rounded = correlation / 0.9 + 0.01 * np.cos(50 * cdist(points, points) ** 0.5)
    outlook = Outlook(rounded, Squares(np.ones(40)), np.ones(40))
    chosen, losses = choose([outlook], np.ones_like, points, np.ones(40, bool), np.empty(0, int), 40)
    assert len(set(chosen)) == 40
    assert (np.diff(losses[:, 0]) <= 0).all()


def test_a_backend_without_covariances_says_so():
    emulator = fitted(runs(30), backend="sklearn", options={"regressor": "KNeighborsRegressor"})
    with pytest.raises(ivcore.UserError, match=r"y: the backend does not say.*gp or linear"):
        suggest(emulator, 3)


@pytest.mark.parametrize(
    ("n", "arguments", "message"),
    [
        (0, {}, "from 1 to 500"),
        (501, {}, "from 1 to 500"),
        (2, {"elements": "y", "event": "y > 1"}, "one goal"),
        (2, {"distribution": {"a": "uniform"}}, "Give an event"),
        (2, {"elements": "z"}, "no variable 'z'"),
    ],
)
def test_bad_requests(emulator, n, arguments, message):
    with pytest.raises(ivcore.UserError, match=message):
        suggest(emulator, n, **arguments)
