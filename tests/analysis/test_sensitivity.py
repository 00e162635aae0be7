import numpy as np
import pandas as pd
import pytest
import xarray as xr
from closed_forms import ISHIGAMI, LINEAR_PLUS_INTERACTION
from scipy.stats import qmc

import ivcore
from ivcore import UserError
from ivcore.analysis.sensitivity import sensitivity
from ivcore.emulation.emulator import Emulator
from ivcore.report import effects

UNIT = {name: {"range": [0, 1]} for name in "abc"}


def uniform(runs):
    return pd.DataFrame(np.random.default_rng(0).random((runs, 3)), columns=list("abc"))


@pytest.fixture(scope="module")
def interacting():
    return sensitivity(LINEAR_PLUS_INTERACTION.emulator(60))


def test_ishigami_has_its_closed_form_indices_and_keeps_an_estimate_that_could_be_zero():
    table = sensitivity(ISHIGAMI.emulator(300)).table
    assert list(table.columns[:5]) == ["variable", "at", "input", "first", "total"]
    np.testing.assert_allclose(table[["first", "total"]].T, [ISHIGAMI.first, ISHIGAMI.total], atol=0.02)
    assert table["note"].tolist() == ["", "", "first not distinguishable from 0"]
    assert 0 < abs(table["first"][2]) < table["first_error"][2] < 0.02


def test_inputs_pairs_and_groups_have_their_closed_forms(interacting):
    known = LINEAR_PLUS_INTERACTION
    np.testing.assert_allclose([interacting.first[0], interacting.total[0]], [known.first, known.total], atol=0.01)
    assert interacting.inactive == ["d"]
    pairs = interacting.pairs
    assert (pairs["input"] + pairs["other"]).tolist() == ["ab", "ac", "ad", "bc", "bd", "cd"]
    expected = np.array([[0, 3, 0, 0, 0, 0], [5, 4, 1, 4, 4, 0]]) / 8
    np.testing.assert_allclose(pairs[["interaction", "closed"]].T, expected, atol=0.01)
    groups = interacting.groups({"both": ["a", "c"], "split": ["b", "c"]})
    np.testing.assert_allclose(groups[["first", "total"]], np.array([[4, 4], [4, 7]]) / 8, atol=0.01)


@pytest.mark.parametrize("groups", [{}, {"g": []}, {"g": "ab"}, {"g": ["a", "z"]}])
def test_bad_groups_are_refused(interacting, groups):
    with pytest.raises(UserError, match=r"[Gg]roup"):
        interacting.groups(groups)


def test_main_effects_average_over_the_other_inputs():
    curves = sensitivity(ivcore.fit(uniform(40).eval("y = a * b**2"), UNIT, outputs="y")).main_effects
    curve = curves.query("input == 'a'")
    # With b held at its middle, the slope would be 1/4.
    np.testing.assert_allclose(curve["effect"], (curve["value"] - 0.5) / 3, atol=0.003)


def test_fast_and_morris_agree_with_closed_forms(interacting):
    emulator, known = interacting.responses.emulator, LINEAR_PLUS_INTERACTION
    fast = sensitivity(emulator, method="fast").table
    np.testing.assert_allclose(fast[["first", "total"]].T, [known.first, known.total], atol=0.03)
    morris = sensitivity(emulator, method="morris").table.set_index("input")
    # Across its range b adds 4, and the sd of y is √(8/3).
    np.testing.assert_allclose(morris.loc[["b", "d"], "mu_star"], [4 / np.sqrt(8 / 3), 0], atol=0.15)
    assert morris.loc["b", "sigma"] < 0.05 < 1 < morris.loc["c", "sigma"]
    with pytest.raises(UserError, match="morris"):
        sensitivity(emulator, method="moris")


def test_errors_match_the_spread_of_indices_over_whole_realisations():
    data = uniform(25).eval("y = abs(a - 0.4) + abs(b - 0.6)")
    emulator = ivcore.fit(data, {name: UNIT[name] for name in "ab"}, outputs="y")
    result, levels = sensitivity(emulator), (np.arange(24) + 0.5) / 24
    points = {"a": levels.repeat(24), "b": np.tile(levels, 24)}
    surfaces = emulator.sample(points, 400).to_numpy().reshape(400, 24, 24)
    first = surfaces.mean(axis=2).var(axis=1) / surfaces.var(axis=(1, 2))
    stray = np.quantile(abs(first - result.first[0, 0]), 0.95)
    assert stray > 0.01
    assert 0.7 * stray < result.first_error[0, 0] < 2 * stray


def test_a_poor_emulator_says_so_and_calls_nothing_inactive():
    data = uniform(30)
    result = sensitivity(ivcore.fit(data.assign(y=data.a + np.sin(300 * data.b) / 2), UNIT, outputs="y"))
    assert "predicts y poorly" in repr(result)
    assert (result.too_vague, result.inactive) == (["y"], [])
    assert (result.total_error > 0.05).all()


def test_control_passes_along_a_series_and_surprises_go_both_ways():
    data = xr.Dataset({name: ("run", values) for name, values in uniform(30).items()}, coords={"t": np.arange(101)})
    data["flux"], data["y"] = (100 - data.t) * data.a + data.t * data.b, data.a + data.c
    inputs = UNIT | {"c": {"range": [0, 1], "through": True}}
    result = sensitivity(ivcore.fit(data, inputs, {"flux": {"driven_by": ["a", "c"], "transform": "none"}}, "y"))
    of_b = result.along_series.query("input == 'b'")
    t = of_b["at"].astype(int)
    assert len(t) >= 60
    np.testing.assert_allclose(of_b["first"], t**2 / (t**2 + (100 - t) ** 2), atol=0.01)
    surprises = result.surprises[["input", "surprise"]].to_numpy().tolist()
    assert surprises == [["b", "acts, but is not meant to"], ["c", "meant to act, but does not"]]
    assert (result.inactive, result.inactive_for(["flux", "y"])) == (["c"], [])
    names = [text.get_text() for text in effects.shares_along_series(result).axes[0].texts]
    assert sorted(names) == ["a", "b"]
    assert sorted(text.get_text() for text in effects.main_effects(result, ["y"]).axes[0].texts) == ["a", "c"]


def test_a_region_has_shapley_shares_from_its_own_points():
    class Triangle:
        def sample(self, n, seed=0):
            points = uniform(n)
            points[["a", "b"]] = np.sort(points[["a", "b"]], axis=1)
            return points

    emulator = ivcore.fit(uniform(20).eval("y = 2 * a"), UNIT, outputs="y")
    table = sensitivity(emulator, region=Triangle()).table
    # Where a < b, the mean of a is b / 2, which has a quarter of its variance.
    np.testing.assert_allclose(table[["first", "shapley"]].T, [[1, 1 / 4, 0], [7 / 8, 1 / 8, 0]], atol=0.03)
    assert "total" not in table
    with pytest.raises(UserError, match="whole box"):
        sensitivity(emulator, method="fast", region=Triangle())


def test_one_input_has_all_the_variance_and_no_pairs():
    result = sensitivity(ivcore.fit(uniform(12).eval("y = a**2"), {"a": UNIT["a"]}, outputs="y"))
    np.testing.assert_allclose([result.first, result.total], 1, atol=1e-3)
    with pytest.raises(UserError, match="no pairs"):
        _ = result.pairs


def test_an_integer_input_takes_each_value_equally_often():
    data = uniform(30).assign(a=np.arange(30) % 3).eval("y = a + 2 * b")
    emulator = ivcore.fit(data, UNIT | {"a": {"range": [0, 2], "integer": True}}, outputs="y")
    np.testing.assert_allclose(sensitivity(emulator).first, [[2 / 3, 1 / 3, 0]], atol=0.01)


@pytest.mark.parametrize("method", ["sobol", "morris", "fast"])
def test_predictions_that_are_not_finite_are_counted_and_refused(interacting, monkeypatch, method):
    median = Emulator.median

    def spoilt(*arguments):
        values = median(*arguments)
        values[5] = np.nan
        return values

    monkeypatch.setattr(Emulator, "median", spoilt)
    with pytest.raises(UserError, match=r"y: 1 of [\d,]+ predictions are not finite"):
        sensitivity(interacting.responses.emulator, method=method)


def test_runs_are_never_read_as_a_saltelli_sample_and_their_order_does_not_matter():
    # 448 runs in 6 inputs have the very size of such a sample.
    data = pd.DataFrame(qmc.LatinHypercube(6, rng=0).random(448), columns=list("abcdef")).eval("y = a + 2 * b")
    inputs = {name: {"range": [0, 1]} for name in "abcdef"}
    one, other = (sensitivity(ivcore.fit(runs, inputs, outputs="y", backend="linear")) for runs in (data, data[::-1]))
    np.testing.assert_allclose(one.first, [[0.2, 0.8, 0, 0, 0, 0]], atol=0.002)
    np.testing.assert_allclose([one.first, one.total], [other.first, other.total], atol=1e-6)


def test_shares_are_on_a_declared_scale_but_never_on_an_automatic_one():
    data = uniform(60)
    data["declared"] = data["automatic"] = np.exp(4 * data.a + 2 * data.b)
    emulator = ivcore.fit(data, UNIT, outputs={"declared": {"transform": "log"}, "automatic": {}})
    assert emulator.variables["automatic"].transform.name == "log"
    result = sensitivity(emulator)
    assert result.scales == {"declared": "log", "automatic": "own units"}
    # For a product, each share follows from its factor's squared coefficient of variation.
    spread = np.array([k / 2 / np.tanh(k / 2) - 1 for k in (4, 2)])
    np.testing.assert_allclose(result.first[:, :2], [[0.8, 0.2], spread / (np.prod(1 + spread) - 1)], atol=0.01)


def test_an_input_on_a_log_scale_is_uniform_in_its_log():
    data = uniform(40)
    data["y"], data["a"] = data.a + data.b, 1000**data.a
    emulator = ivcore.fit(data, UNIT | {"a": {"range": [1, 1000], "scale": "log"}}, outputs="y")
    np.testing.assert_allclose(sensitivity(emulator).first, [[0.5, 0.5, 0]], atol=0.01)


@pytest.mark.parametrize("reducer", ["principal-variables", "pca"])
def test_any_element_can_be_asked_for_and_constant_or_masked_ones_have_no_shares(reducer):
    data = xr.Dataset({name: ("run", values) for name, values in uniform(40).items()}, coords={"t": np.arange(7)})
    data["y"] = (1e-30 * data.t * (data.a + data.t / 3 * data.b)).where(data.t != 6)
    emulator = ivcore.fit(data, UNIT, outputs={"y": {"transform": "none", "reduce": reducer}})
    assert 1 <= len(sensitivity(emulator).elements) <= 2
    table = sensitivity(emulator, ["y[3]", "y[0]", "y[6]", "y[3]"]).table.set_index("at")
    np.testing.assert_allclose(table.loc["3", "first"], [0.5, 0.5, 0], atol=0.01)
    assert table.loc[["0", "6"], "first"].isna().all()
    assert table.loc["0", "note"].str.startswith("constant").all()


def test_a_constant_output_has_no_shares_and_a_repeat_gives_the_same():
    assert np.isnan(sensitivity(ivcore.fit(uniform(20).assign(y=0.1), UNIT, outputs="y")).total).all()
    emulator = ivcore.fit(uniform(20).eval("y = a * b"), UNIT, outputs="y", seed=0)
    pd.testing.assert_frame_equal(sensitivity(emulator).table, sensitivity(emulator).table)


def test_a_backend_without_joint_realisations_gives_shares_and_says_what_its_errors_lack():
    result = sensitivity(ivcore.fit(uniform(60).eval("y = a + 2 * b"), UNIT, outputs="y", backend="sklearn"))
    np.testing.assert_allclose(result.first, [[0.2, 0.8, 0]], atol=0.1)
    assert "no joint realisations" in result.cautions[-1]
