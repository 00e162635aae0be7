import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ivcore
from ivcore.analysis.probability.interval import wilson
from ivcore.emulation.blocks import ScaledBlock

NORMALS = dict.fromkeys("ab", "normal(mean=0, sd=1)")
RANGES = {name: {"range": (-6, 6)} for name in "ab"}


def table_at(points):
    a, b = points.T
    return pd.DataFrame({"a": a, "b": b, "y": np.exp((a + b) / 2), "z": a + 0.3 * np.sin(a / 2), "still": 2.0})


@pytest.fixture(scope="module")
def exact():
    table = table_at(12 * stats.qmc.LatinHypercube(2, rng=0).random(40) - 6)
    return ivcore.fit(table, RANGES, outputs={"y": {"transform": "log"}, "z": {}, "still": {}})


@pytest.fixture(scope="module")
def vague():
    """Two outputs whose errors are large, and go together."""
    a, b = stats.qmc.LatinHypercube(2, rng=1).random(16).T
    rough = np.sin(7 * a) * np.cos(5 * b)
    table = pd.DataFrame({"a": a, "b": b, "y": rough + a, "z": rough + a - 0.4 * b})
    return ivcore.fit(table, {name: {"range": (0, 1)} for name in "ab"}, outputs=["y", "z"])


@pytest.mark.parametrize(("truth", "many_runs"), [(0.3, 300), (1e-5, 300), (1e-4, 0)])
def test_a_tail_matches_its_closed_form(exact, truth, many_runs, monkeypatch):
    monkeypatch.setattr("ivcore.analysis.probability.answering._MANY_RUNS", many_runs)
    result = ivcore.probability(exact, f"y > {np.exp(stats.norm.isf(truth) / 2**0.5)}", NORMALS)
    assert result.probability == pytest.approx(truth, rel=0.02)
    assert 0.95 * truth < result.lower < result.probability < result.upper < 1.05 * truth
    half = (result.upper - result.lower) / 2
    assert 1.96 * np.sqrt(truth * (1 - truth) / result.equivalent_runs) == pytest.approx(half, rel=0.02)


def test_a_joint_event_of_correlated_inputs_matches_the_chance_of_a_quadrant(exact):
    inputs = ivcore.Distribution(exact.specification, NORMALS, ["a, b = -0.5"])
    result = ivcore.probability(exact, ["y > 1", "z > 0 and still >= 2"], inputs)
    assert result.probability == pytest.approx(1 / 4 + np.arcsin(0.5) / (2 * np.pi), abs=0.004)


@pytest.mark.parametrize(("event", "truth"), [("y > 0", 1), ("y <= -1", 0), ("still > 2", 0), ("still <= 2", 1)])
def test_certain_and_impossible_events(exact, event, truth):
    result = ivcore.probability(exact, event)
    assert result.probability == pytest.approx(truth, abs=1e-12)
    assert 0 < result.upper - result.lower < 0.002


def test_the_joint_chance_at_a_point_counts_correlated_errors(vague):
    points = np.random.default_rng(0).random((30, 2))
    drawn = np.hstack([vague.sample(point, 10_000) for point in points])
    counted = ((drawn[..., 0] > 0.5) & (drawn[..., 1] < 0)).mean(axis=0)
    joint, *each = (ivcore.predictive_probability(vague, e, points) for e in ("y > 0.5 and z < 0", "y > 0.5", "z < 0"))
    assert abs(joint - counted).max() < 0.035 < abs(each[0] * each[1] - counted).max()


def test_the_interval_is_that_of_whole_realisations(vague, monkeypatch):
    shares = (vague.sample(stats.qmc.Sobol(2, rng=0).random(512), 2000, elements="y") > 0.5).mean(["point", "element"])
    result = ivcore.probability(vague, "y > 0.5")
    assert result.probability == pytest.approx(float(shares.mean()), abs=0.01)
    assert result.emulator_sd == pytest.approx(float(shares.std()), rel=0.15)
    assert [result.lower, result.upper] == pytest.approx(np.quantile(shares, [0.025, 0.975]), abs=0.02)
    assert result.emulator_sd > 10 * result.sampling_sd
    monkeypatch.setattr(ScaledBlock, "covaries", False)
    bounded = ivcore.probability(vague, "y > 0.5")
    assert bounded.emulator_sd > result.emulator_sd
    assert "no joint realisations" in bounded.cautions[-1]


def test_a_table_of_samples_counts_as_so_many_draws(exact):
    samples = table_at(np.random.default_rng(0).normal(size=(200, 2)))
    result = ivcore.probability(exact, "y > 3", samples)
    known = stats.binomtest(int((samples["y"] > 3).sum()), 200)
    ends = known.proportion_ci(method="wilson")
    assert [result.probability, result.lower, result.upper] == pytest.approx([known.statistic, *ends], abs=1e-3)
    assert wilson(0, 400) == pytest.approx(stats.binomtest(0, 400).proportion_ci(method="wilson"))


def test_mass_beyond_the_ranges_is_reported(exact):
    result = ivcore.probability(exact, "z > 6", {"a": "normal(mean=4, sd=2)"})
    assert result.outside.by_input == pytest.approx({"a": stats.norm.sf(1)}, abs=1e-3)
    assert "beyond the inputs' ranges (a 16%)" in result.cautions[0]


def test_plain_monte_carlo_is_given_for_independent_draws_only(exact):
    runs = table_at(np.random.default_rng(0).normal(size=(100, 2)))
    row = ivcore.probability(exact, "y > 1", NORMALS, independent_runs=runs).table.iloc[0]
    assert row["monte_carlo_lower"] < row["monte_carlo"] == (runs["y"] > 1).mean() < row["monte_carlo_upper"]
    with pytest.raises(ivcore.UserError, match="do not follow"):
        ivcore.probability(exact, "y > 1", independent_runs=runs)
    designed = table_at(stats.norm.ppf(stats.qmc.LatinHypercube(2, rng=0).random(100)))
    with pytest.raises(ivcore.UserError, match="more evenly"):
        ivcore.probability(exact, "y > 1", NORMALS, independent_runs=designed)


def test_means_and_quantiles_match_a_log_normal(exact):
    result, law = ivcore.outcomes(exact, ["y", "still"], NORMALS), stats.lognorm(0.5**0.5)
    truth = [law.mean(), law.std(), *law.ppf([0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99])]
    assert result.values[0] == pytest.approx(truth, rel=0.03)
    assert np.mean((result.lower[0] <= truth) & (truth <= result.upper[0])) > 0.7
    assert result.shares[0] == pytest.approx(np.diff(law.cdf(result.edges[0])), abs=0.004)
    assert result.values[1].tolist() == [2, 0, *[2] * 7]


def test_sensitivity_follows_the_distribution():
    a, b = 12 * stats.qmc.LatinHypercube(2, rng=0).random(20).T - 6
    emulator = ivcore.fit({"a": a, "b": b, "y": a + b}, RANGES, outputs=["y"])
    unequal = {"a": "normal(mean=0, sd=1)", "b": "normal(mean=0, sd=0.5)"}
    assert ivcore.sensitivity(emulator, distribution=unequal).first[0] == pytest.approx([0.8, 0.2], abs=0.01)
    # With correlation 0.6 the variance is 1.85, and each input's covariance with the sum gives what it tells alone.
    first = np.array([1.3**2, 0.55**2 / 0.25]) / 1.85
    inputs = ivcore.Distribution(emulator.specification, unequal, ["a, b = 0.6"])
    for given in (inputs, pd.DataFrame(inputs.sample(4000), columns=["a", "b"])):
        table = ivcore.sensitivity(emulator, distribution=given).table
        assert table["first"].tolist() == pytest.approx(first, abs=0.03)
        assert table["shapley"].tolist() == pytest.approx((first + 1 - first[::-1]) / 2, abs=0.02)
