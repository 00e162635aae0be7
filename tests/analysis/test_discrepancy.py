import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2, lognorm, norm, qmc

import ivcore
from ivcore import RealSystem, UserError
from ivcore.analysis.matching import Wave
from ivcore.report import discrepancy_figures
from ivcore.schema.beliefs import Beliefs

INPUTS = {name: {"range": (0, 1)} for name in "uvw"}
PLAIN = {"transform": "none"}
CENTRE = {"u": [0.5], "v": [0.5], "w": [0.5]}
U, V, W = qmc.LatinHypercube(3, rng=0).random(60).T


def fitted(processes, outputs, settings=None, **more):
    runs = pd.DataFrame({"u": U, "v": V, "w": W, **processes, **outputs})
    names = [
        {name: PLAIN | (settings or {}).get(name, {}) for name in (column.split("[")[0] for column in columns)}
        for columns in (processes, outputs)
    ]
    return ivcore.fit(runs, INPUTS, *names, **more)


def variances(result):
    return dict(zip(result.table["process"], result.table["variance"], strict=True))


@pytest.fixture(scope="module")
def linear():
    """y[1] = 3 a + b[1] + b[2], y[2] = a - b[1], y[3] is constant and y[4] is masked."""
    processes = {"a": 2 + U, "b[1]": 1 + V, "b[2]": 1 + 2 * W}
    a, b1, b2 = processes.values()
    return fitted(processes, {"y[1]": 3 * a + b1 + b2, "y[2]": a - b1, "y[3]": 1.0, "y[4]": np.nan})


@pytest.fixture(scope="module")
def twins():
    return {"a": 2 + U, "b": 2 + U + 0.02 * V, "c": 1 + W}


@pytest.mark.parametrize("correlation", [0.0, 0.9])
def test_a_linear_second_stage_gives_the_closed_form(linear, correlation):
    result = ivcore.discrepancy(linear, "y[1]", correlation=correlation)
    one, two = 0.1 * np.ptp(V), 0.2 * np.ptp(W)
    truth = {"a": (0.3 * np.ptp(U)) ** 2, "b": one**2 + two**2 + 2 * correlation * one * two}
    assert variances(result) == pytest.approx(truth, rel=0.02)
    assert result.groups == []
    assert (result.table["emulator_variance"] < 1e-3 * result.table["variance"]).all()
    box = result.effects["a"].quantiles[0, 0]
    assert box[3] - box[1] == pytest.approx(2 * norm.ppf(0.75) * truth["a"] ** 0.5, rel=0.1)


def test_the_variance_differs_among_runs_as_a_product_makes_it():
    emulator = fitted({"a": 1 + U, "b": 1 + V}, {"y": (1 + U) * (1 + V)})
    effects = ivcore.discrepancy(emulator).effects
    assert effects["a"].variance[:, 0] == pytest.approx((0.1 * np.ptp(U) * effects["b"].values) ** 2, rel=0.05)


def test_larger_perturbations_leave_the_cloud_and_it_is_said(linear):
    small, large = (ivcore.discrepancy(linear, "y[1]", share=share) for share in (0.001, 1))
    assert small.table["outside"].max() < 0.1 < 0.6 < large.table["outside"].min()
    assert ["leave the cloud" in " ".join(each.notes) for each in (small, large)] == [False, True]


def test_cancelling_twins_are_named_and_do_not_take_the_lead(twins):
    result = ivcore.discrepancy(fitted(twins, {"y": 20 * (twins["b"] - twins["a"]) + twins["c"]}))
    assert result.groups == [["a", "b"]]
    assert variances(result)["c"] == pytest.approx((0.1 * np.ptp(W)) ** 2, rel=0.1)
    assert result.table["rank"].tolist() == [1, 2, 2]
    assert "most worth improving is c" in result.findings[0]
    assert "Too collinear in the runs to tell apart: a, b" in result.notes[0]


def test_a_process_that_another_fixes_along_a_curve_is_inseparable():
    processes = {"a": U, "b": (U - 0.5) ** 2, "c": W}
    assert ivcore.discrepancy(fitted(processes, {"y": sum(processes.values())})).groups == [["a", "b"]]


def test_a_process_that_two_others_fix_together_is_inseparable():
    processes = {"a": U, "b": V, "c": (U - 0.5) * (V - 0.5)}
    assert ivcore.discrepancy(fitted(processes, {"y": sum(processes.values())})).groups == [["a", "b", "c"]]


def test_a_process_that_is_the_small_difference_of_two_others_is_inseparable(twins):
    processes = twins | {"c": V}
    assert ivcore.discrepancy(fitted(processes, {"y": U + V})).groups == [["a", "b", "c"]]


def test_a_known_second_stage_separates_twins(twins):
    def stage_2(a, b, c):
        return {"y": 20 * (b - a) + c}

    result = ivcore.discrepancy(fitted(twins, stage_2(**twins), stage_2=stage_2))
    truth = {name: (0.1 * slope * np.ptp(twins[name])) ** 2 for name, slope in (("a", 20), ("b", 20), ("c", 1))}
    assert variances(result) == pytest.approx(truth, rel=1e-3)
    assert result.notes == ()


def test_declared_discrepancies_replace_the_default_ones():
    settings = {"a": {"discrepancy": {"sd": 0.02}}, "c": {"discrepancy": {"sd": 0.1}}}
    emulator = fitted({"a": U, "b": V, "c": 1.0}, {"y": 3 * U + V}, settings)
    result = ivcore.discrepancy(emulator)
    assert variances(result) == pytest.approx({"a": 0.06**2, "c": 0}, rel=0.01, abs=1e-12)
    assert "cannot show the effect of c" in result.notes[-1]
    assert variances(ivcore.discrepancy(emulator, share=0.1)).keys() == {"a", "b"}


def test_a_constant_element_has_no_shares_and_says_so(linear):
    result = ivcore.discrepancy(linear, ["y[3]", "y[4]"])
    assert result.table["share"].isna().all()
    assert set(result.table["note"]) == {"unmoved, so it has no shares"}
    assert result.findings == ("No perturbation moves y[3].",)
    for draw in (discrepancy_figures.ranking, discrepancy_figures.spreads, discrepancy_figures.variances):
        assert draw(result).axes


def test_a_failed_emulator_and_slight_effects_are_marked():
    result = ivcore.discrepancy(fitted({"a": U, "b": V}, {"y": np.random.default_rng(0).normal(size=len(U))}))
    assert set(result.table["note"]) <= {"within the emulator's error", "unmoved, so it has no shares"}
    assert "predicts y poorly" in result.notes[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runs": 0}, "at least 1"),
        ({"runs": 2.5}, "whole number"),
        ({"share": np.nan}, "above 0"),
        ({"correlation": -0.5}, "from 0 to 1"),
        ({"elements": "y[4]"}, "No run has a value"),
        ({"elements": "a"}, "not an output"),
        ({"elements": ["y"] * 3000}, "too many"),
    ],
)
def test_bad_options_are_refused(linear, options, message):
    with pytest.raises(UserError, match=message):
        ivcore.discrepancy(linear, **options)


def test_a_direct_emulator_has_external_discrepancy_only():
    emulator = fitted({}, {"y": U + V})
    with pytest.raises(UserError, match="needs an intermediate"):
        ivcore.discrepancy(emulator)
    with pytest.raises(UserError, match="No variable declares"):
        RealSystem(emulator).predict(CENTRE)
    with pytest.raises(UserError, match="no variable 'z'"):
        RealSystem(emulator, {"z": {"sd": 1}})
    real, truth = RealSystem(emulator, {"y": {"relative_sd": 0.5}}).predict(CENTRE), lognorm(np.log(1.25) ** 0.5)
    assert [real.mean.item(), real.sd.item()] == pytest.approx([1, 0.5], rel=0.02)
    assert [real.lower.item(), real.upper.item()] == pytest.approx(truth.ppf([0.025, 0.975]) / truth.mean(), rel=0.03)


@pytest.mark.parametrize("route", ["stacked", "chained"])
def test_the_real_system_adds_each_discrepancy_once(linear, route):
    declared = {"a": {"sd": 0.05}, "b": {"sd": 0.1, "correlation": 0.5}, "y": {"sd": 0.2}}
    real = RealSystem(linear, declared).predict(CENTRE, ["a", "y[1]", "y[2]", "y[3]"], route)
    sds = np.sqrt([0.05**2, 0.15**2 + 3 * 0.1**2 + 0.2**2, 0.05**2 + 0.1**2 + 0.2**2, 0.2**2])
    assert real.mean[0] == pytest.approx([2.5, 11, 1, 1], abs=0.003)
    assert real.sd[0] == pytest.approx(sds, rel=0.03)
    assert (real.upper - real.lower)[0] == pytest.approx(2 * 1.96 * sds, rel=0.05)


def test_discrepancy_adds_to_the_emulators_own_variance():
    emulator = fitted({}, {"y": U + np.random.default_rng(0).normal(0, 0.1, len(U))})
    real = RealSystem(emulator, {"y": {"sd": 0.1}}).predict(CENTRE)
    assert real.sd == pytest.approx(np.hypot(emulator.predict(CENTRE).sd, 0.1), rel=0.03)


def test_an_observation_takes_the_declared_discrepancy_or_its_own(linear):
    seen = {"element": "y[1]", "value": 10.0, "sd": 0.1}
    observations = [seen, seen | {"discrepancy_sd": 0.3}, {"element": "a", "value": 2.4, "sd": 0.1}]
    declared = {"a": {"sd": 0.05}, "y": {"relative_sd": 0.02}}
    wave = Wave.checked(linear, Beliefs.parse({"observations": observations, "discrepancies": declared}))
    sds = np.sqrt([0.1**2 + 0.15**2 + 0.2**2, 0.1**2 + 0.3**2, 0.1**2 + 0.05**2])
    assert [target.sd for target in wave.targets] == pytest.approx(sds, rel=0.01)
    assert wave.implausibility(np.full((1, 3), 0.5)) == pytest.approx(1 / sds[0], rel=0.01)


def test_observations_judged_together_share_the_discrepancies_correlation(linear):
    gaps = np.array([0.6, -0.2])
    observations = [
        {"element": f"y[{k + 1}]", "value": value, "sd": 0.05} for k, value in enumerate(np.add([11, 1], gaps))
    ]
    declared = {"a": {"sd": 0.05}, "y": {"sd": 0.1, "correlation": 0.8}}
    settings = {"correlated": {"y": {"correlation": 0.2}}}
    wave = Wave.checked(linear, Beliefs(observations=observations, discrepancies=declared, match=settings))
    covariance = 0.05**2 * (np.array([[1, 0.2], [0.2, 1]]) + np.outer([3, 1], [3, 1]))
    covariance += 0.1**2 * np.array([[1, 0.8], [0.8, 1]])
    expected = 3 * np.sqrt(gaps @ np.linalg.solve(covariance, gaps) / chi2(2).isf(2 * norm.sf(3)))
    assert wave.implausibility(np.full((1, 3), 0.5)) == pytest.approx(expected, rel=0.02)
