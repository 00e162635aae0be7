from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import chi2, kstest, norm

import ivcore
from ivcore import UserError
from ivcore.analysis.matching import Adjustment, Region, Wave, match
from ivcore.emulation.routes import PointBatch
from ivcore.schema.beliefs import Beliefs
from ivcore.schema.specification import Declaration, specify
from ivcore.schema.study_file import StudyFile

INPUTS = {name: {"range": (0, 1)} for name in "abc"}
POINTS = np.random.default_rng(1).random((6000, 3))
DAYS = np.arange(1, 7)


def simulate(points):
    a, b, c = points.T
    flux = np.exp(4 * a - 2 + 0.3 * np.sin(9 * b) + 0.3 * abs(c - 0.5))
    series = {f"level[{day}]": np.sin(a * day / 2) + b * day / 3 + abs(c - 0.4) / day for day in DAYS}
    return pd.DataFrame({"a": a, "b": b, "c": c, "flux": flux, "share": a, "total": a + b, "still": 1.0, **series})


@pytest.fixture(scope="module")
def emulator():
    runs, plain = simulate(np.random.default_rng(0).random((130, 3))), {"transform": "none"}
    intermediates = {"flux": {"transform": "log"}, "share": plain}
    return ivcore.fit(runs, INPUTS, intermediates, {"total": plain, "level": plain, "still": {}})


def believing(*listed, **settings):
    observations = [each for each in listed if "value" in each]
    constraints = [each for each in listed if "value" not in each]
    return Beliefs.parse({"constraints": constraints, "observations": observations, "match": settings})


def seen(element, value, sd, **more):
    return {"element": element, "value": value, "sd": sd, **more}


def predicted(emulator, element):
    return PointBatch(emulator, POINTS).marginal(emulator.select(element).parts[0])


LEVELS = [seen(f"level[{day}]", simulate(np.full((1, 3), 0.5))[f"level[{day}]"][0], 0.05) for day in DAYS]


def test_an_observation_follows_the_textbook_formula(emulator):
    wave = Wave(emulator, believing(seen("level[3]", -1.0, 0.03, relative_discrepancy_sd=0.04)))
    level = predicted(emulator, "level[3]")
    assert wave.implausibility(POINTS) == pytest.approx((abs(level.mean + 1) / np.hypot(level.sd, 0.05))[:, 0])


def test_a_constraint_follows_the_credible_interval(emulator):
    wave = Wave(emulator, believing({"element": "flux", "min": 1, "max": 2}))
    table = emulator.predict(POINTS, "flux").table
    assert (wave.passes(POINTS) == ((table.upper >= 1) & (table.lower <= 2))).all()


@pytest.mark.parametrize(("value", "sd"), [(1.0, 0.05), (1.0, 1.0), (0.0, 0.1), (-0.2, 0.2), (1e-9, 0.3)])
@pytest.mark.parametrize("spread", [1e-3, 0.3, 2.0])
def test_a_log_scale_agrees_with_a_search_over_true_values(emulator, value, sd, spread):
    (target,) = Wave(emulator, believing(seen("flux", value, sd))).targets
    means, logs = np.linspace(-12, 12, 49), np.linspace(-20, 14, 68001)[:, None]
    truth = np.sqrt((((np.exp(logs) - value) / sd) ** 2 + ((logs - means) / spread) ** 2).min(axis=0))
    found = target.implausibility(means, np.full(49, spread), np.inf)
    close = (truth > 2.5) & (truth < 4)
    assert found[close] == pytest.approx(truth[close], rel=0.06)
    assert (found[truth >= 4] > 3.5).all()
    assert (found[truth <= 2.5] < 2.7).all()


@pytest.mark.parametrize(
    "beliefs",
    [
        believing(seen("flux", 1, 0.02), seen("total", 1, 0.05), {"element": "level", "max": 2.2}),
        believing(*LEVELS, seen("flux", 0, 0.4), {"element": "share", "min": 0.45, "level": 0.99}, nth=3),
        believing(*LEVELS, seen("flux", -0.1, 1), correlated={"level": {"length": 2}}),
        believing(*LEVELS, seen("flux", 1, 0), correlated={"level": {"correlation": 0.5}}, nth=2, cutoff=2),
    ],
)
def test_screening_gives_the_verdicts_of_the_full_calculation(emulator, beliefs):
    widened = Adjustment(index=1, element="level[2]", widening=4.0, reason="")
    wave = Wave(emulator, beliefs, (widened,))
    full = wave.implausibility(POINTS)
    for level in (wave.cutoff, 1.0, 10.0):
        assert (wave.passes(POINTS, level) == (full <= level)).all()
    assert 0 < np.mean(full <= wave.cutoff) < 0.6


def test_the_quick_bound_is_never_below_the_sd(emulator):
    block, points = emulator.last_blocks["flux"], np.vstack([POINTS, emulator.record.inputs, POINTS * 3 - 1])
    assert (block.widest(points).sd >= block.predict(points).sd).all()


def test_the_nth_largest_forgives_observations_but_no_constraint(emulator):
    fair, hopeless = seen("total", 1, 1), seen("share", 50, 0.1)
    assert Wave(emulator, believing(fair, hopeless, nth=2)).passes(POINTS).all()
    assert not Wave(emulator, believing(fair, fair, {"element": "share", "min": 50}, nth=2)).passes(POINTS).any()


def test_correlated_errors_give_the_mahalanobis_distance(emulator):
    wide = [each | {"sd": 0.5} for each in LEVELS]
    wave = Wave(emulator, believing(*wide, correlated={"level": {"length": 2}}))
    gaps = predicted(emulator, "level").mean - [each["value"] for each in wide]
    precision = np.linalg.inv(0.25 * np.exp(-abs(DAYS[:, None] - DAYS) / 2))
    expected = 3 * np.sqrt(np.vecdot(gaps @ precision, gaps) / chi2.isf(2 * norm.sf(3), 6))
    assert wave.implausibility(POINTS) == pytest.approx(expected, rel=0.05)


def test_a_wave_reports_known_areas(emulator):
    found = match(
        Region(emulator.space), emulator, believing({"element": "share", "max": 0.5}, seen("total", 0, 1 / 3))
    )
    assert abs(found.region.volume - 0.375) < 4 * found.region.volume_error
    assert found.outputs_alone.volume == pytest.approx(0.5, abs=0.01)
    assert found.table.removed.tolist() == pytest.approx([0.5, 0.5], abs=0.03)
    assert found.table.only.tolist() == pytest.approx([0.125, 0.125], abs=0.02)
    assert "Outputs alone" in found.sentences[-1]
    assert found.conflict is None
    row = found.compatible("share").iloc[0]
    assert (row.upper, row.upper_before) == pytest.approx((1 - 0.005**0.5, 0.995), abs=0.03)


def test_waves_accumulate_and_can_be_rebuilt(emulator):
    first = match(Region(emulator.space), emulator, believing(seen("share", 0.5, 1e-3))).region
    second = match(first, emulator, believing(seen("total", 1, 1e-3))).region
    assert second.volume == pytest.approx(36e-6, rel=0.35)
    points = second.sample(500, seed=2)
    assert second.contains(points).all()
    assert (second.implausibility(points) <= 3).all()
    assert kstest((points.a - 0.497) / 0.006, "uniform").statistic < 0.1
    assert not second.contains({"a": [0.2, 0.5], "b": [0.8, 0.5], "c": [0.5, 1.5]}).any()
    waves = [Wave(emulator, Beliefs.model_validate_json(wave.beliefs.model_dump_json())) for wave in second.waves]
    waves = [replace(wave, adjustments=old.adjustments) for wave, old in zip(waves, second.waves, strict=True)]
    assert Region(emulator.space, waves, second.estimate).sample(500, seed=2).equals(points)
    assert Region(emulator.space, waves[:1]).volume == first.volume


def test_an_empty_region_names_the_conflict_and_a_cure_that_works(emulator):
    limit, bystander = {"element": "share", "max": 0.2}, seen("level[1]", 1, 0.05)
    found = match(Region(emulator.space), emulator, believing(limit, seen("total", 1.7, 0.01), bystander))
    assert found.region.volume == 0
    assert found.conflict.least_implausibility > 3
    assert found.conflict.beliefs == ("share at most 0.2", "total = 1.7 (sd 0.01)")
    assert "No point" in " ".join(found.sentences)
    assert all(bound > 0.2 for bound in found.conflict.bounds.values())
    cure = found.conflict.discrepancy_sds["total"]
    assert 0.5 / 3 < cure < 0.25
    assert match(found.before, emulator, believing(limit, seen("total", 1.7, 0.01, discrepancy_sd=cure))).region.volume
    with pytest.raises(UserError, match="empty"):
        found.region.sample(1)


def test_what_cannot_be_predicted_never_passes(emulator):
    block = emulator.last_blocks["flux"]
    broken = replace(block, centre=np.array([np.nan]), spread=np.ones(1))
    blocks = {**emulator.blocks, "stage 1": {**emulator.blocks["stage 1"], "flux": broken}}
    wave = Wave(replace(emulator, blocks=blocks), believing(seen("flux", 1, 9), seen("share", 0.5, 9), nth=2))
    assert not wave.passes(POINTS).any()
    assert np.isinf(wave.implausibility(POINTS)).all()


def misled(emulator, **changes):
    held = emulator.record.held_out
    stage_1 = {**held["stage 1"], "flux": replace(held["stage 1"]["flux"], **changes)}
    return replace(emulator, record=replace(emulator.record, held_out={**held, "stage 1": stage_1}))


def test_the_check_widens_an_overconfident_emulator_and_sets_a_useless_one_aside(emulator):
    truth, beliefs = emulator.record.components["flux"], believing(seen("flux", 1, 0.001))
    errors = norm.ppf(np.random.default_rng(0).permutation(np.arange(0.5, 130) / 130))[:, None]
    sd = np.full_like(truth, 0.01)
    assert not Wave.checked(misled(emulator, mean=truth + 0.005 * errors, sd=sd), beliefs).adjustments
    (widened,) = Wave.checked(misled(emulator, mean=truth + 0.04 * errors, sd=sd), beliefs).adjustments
    assert 3 < widened.widening < 5.5
    found = match(Region(emulator.space), misled(emulator, mean=truth + 3 * errors, sd=sd), beliefs)
    assert found.region.volume == 1
    assert found.table.check.tolist() == ["set aside"]


def test_the_check_sees_what_the_reducer_left_out():
    a = np.linspace(0, 1, 60)
    runs = xr.Dataset({"a": ("run", a), "y": (("run", "day"), np.outer(np.exp(a), DAYS))}, {"day": DAYS})
    fitted = ivcore.fit(runs, ["a"], [], {"y": {"transform": "none", "keep": [1]}})
    runs["y"][::2, 3] += 1
    beliefs = believing(seen("y[4]", 6, 0.01))
    # A run here gives 6 only with the extra 1, which the components know nothing of.
    point = np.log([[5 / 4]])
    assert not Wave.checked(fitted, beliefs).passes(point)[0]
    assert Wave.checked(fitted, beliefs, runs).passes(point)[0]
    with pytest.raises(UserError, match="missing"):
        Wave.checked(fitted, beliefs, runs.isel(run=slice(9)))


def test_a_constant_element_is_set_aside(emulator):
    assert "in every run" in str(Wave.checked(emulator, believing({"element": "still", "min": 2})).adjustments[0])


def test_runs_at_zero_on_a_log_scale_meet_an_observation_of_zero():
    a = np.linspace(0, 1, 41)
    fitted = ivcore.fit({"a": a, "y": np.where(a < 0.5, 0, np.exp(8 * a))}, ["a"], [], {"y": {"transform": "log"}})
    for belief in (seen("y", 0, 1e-3), {"element": "y", "max": 0}):
        region = Region(fitted.space, [Wave.checked(fitted, believing(belief))])
        assert region.contains({"a": [0.11, 0.21, 0.31, 0.91]}).tolist() == [True, True, True, False]


@pytest.mark.parametrize(
    ("listed", "settings", "message"),
    [
        ([], {}, "nothing to match"),
        ([seen("totl", 1, 1)], {}, "Did you mean 'total'"),
        ([seen("level", 1, 1)], {}, "one element"),
        ([seen("total", 1, 1)], {"nth": 2}, "forgive all"),
        ([seen("total", 1, 1)], {"correlated": {"level": {"length": 1}}}, "no observations"),
        ([seen("total", 1, 1)], {"correlated": {"total": {"length": 1}}}, "needs a series"),
        ([seen("total", 1, 1)], {"correlated": {"total": {}}}, "either"),
        ([{"element": "total"}], {}, "no bound"),
        ([{"element": "total", "min": 2, "max": 1}], {}, "min above max"),
        ([{"element": "total", "value": 1}], {}, "no error"),
        ([{"element": "total", "value": 0, "relative_sd": 0.1}], {}, "Give sd"),
    ],
)
def test_mistakes_are_named(emulator, listed, settings, message):
    with pytest.raises(UserError, match=message):
        match(Region(emulator.space), emulator, believing(*listed, **settings))


def test_beliefs_stay_out_of_the_specification():
    plain = {"inputs": INPUTS, "outputs": {"y": {}}}
    files = StudyFile.parse(plain), StudyFile.parse(plain | {"observations": [seen("y", 1, 1)], "match": {"cutoff": 2}})
    assert files[1].beliefs() == believing(seen("y", 1, 1), cutoff=2)
    assert specify(files[0], Declaration()) == specify(files[1], Declaration())


def test_a_line_misses_a_far_target_and_finds_one_a_millionth_wide():
    x = np.linspace(0, 1, 20)
    fitted = ivcore.fit({"x": x, "y": x}, ["x"], [], {"y": {"transform": "none"}})
    conflict = match(Region(fitted.space), fitted, believing(seen("y", 5, 0.01))).conflict
    assert conflict.least_implausibility == pytest.approx(400, rel=0.01)
    assert conflict.beliefs == ("y = 5 (sd 0.01)",)
    assert conflict.volume_bound < 1e-6
    narrow = match(Region(fitted.space), fitted, believing(seen("y", 0.3, 1e-6 / 6))).region
    assert narrow.volume == pytest.approx(1e-6, rel=0.3)


def test_an_sd_and_a_relative_one_agree_and_no_variance_is_taken_for_one(emulator):
    relative = {"element": "total", "value": 2, "relative_sd": 0.05}
    found = [Wave(emulator, believing(each)).implausibility(POINTS[:50]) for each in (seen("total", 2, 0.1), relative)]
    np.testing.assert_allclose(*found)
    with pytest.raises(UserError, match="variance"):
        believing({"element": "total", "value": 2, "variance": 0.01})


def test_the_scatter_of_a_noisy_simulator_counts_as_the_emulators_variance():
    x = np.linspace(0, 1, 150)
    runs = {"x": x, "y": x + 0.05 * np.random.default_rng(0).normal(size=len(x))}
    fitted = ivcore.fit(runs, ["x"], [], {"y": {"transform": "none"}})
    assert match(Region(fitted.space), fitted, believing(seen("y", 0.5, 0))).region.volume == pytest.approx(
        0.3, rel=0.25
    )
