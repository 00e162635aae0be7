import numpy as np
import pytest
import xarray as xr

import ivcore
from ivcore import UserError
from ivcore.analysis import validation
from ivcore.analysis.validation import cross_validate, validate, verdict

UNIT = {name: {"range": [0, 1]} for name in "ab"}


def runs(count, seed=0):
    random = np.random.default_rng(seed)
    data = xr.Dataset({name: ("run", random.random(count)) for name in "ab"}, coords={"t": np.arange(6)})
    data["flux"] = np.sin(3 * data.a) + data.b + 0.02 * random.normal(size=count)
    data["y"] = np.exp(data.flux * data.t / 4 + data.b * (data.t / 5) ** 2)
    data["noise"] = "run", random.normal(size=count)
    return data


@pytest.fixture(scope="module")
def emulator():
    return ivcore.fit(runs(40), UNIT, ["flux"], {"y": {"transform": "log"}})


@pytest.mark.parametrize("route", ["stacked", "chained"])
def test_scores_on_other_runs_match_a_calculation_by_hand(emulator, route):
    other = runs(50, seed=1)
    result = validate(emulator, other, ["y[2]"])
    predicted, truth = emulator.predict(other, route=route), other.y.values[:, 1:]
    errors = np.sqrt(np.mean(np.log(predicted.median[:, 1:] / truth) ** 2, axis=0)) / np.log(truth).std(axis=0)
    inside = (predicted.lower[:, 1:] <= truth) & (truth <= predicted.upper[:, 1:])
    row = result.table.set_index(["variable", "at", "route"]).loc["y", "2", route]
    assert (row.nrmse, row.coverage, row.scale) == (pytest.approx(errors[1]), inside[:, 1].mean(), "log")
    whole = result.summary.set_index(["variable", "route"]).loc["y", route]
    assert (whole.nrmse, whole.coverage) == pytest.approx((np.sqrt(np.mean(errors**2)), inside.mean()))


def test_a_constant_element_is_called_so_unless_it_is_missed(emulator):
    other = runs(20, seed=1)
    assert validate(emulator, other, "y[0]").table.query("at == '0'").verdict.tolist() == ["constant"] * 2
    other["y"] = 2 * other.y
    assert validate(emulator, other, "y[0]").table.query("at == '0'").verdict.tolist() == ["overconfident"] * 2


def test_other_runs_may_lack_intermediates_and_have_gaps(emulator):
    other = runs(20, seed=1).drop_vars("flux")
    other["y"][3] = np.nan
    table = validate(emulator, other).table
    assert set(table.variable) == {"y"}
    assert set(table.runs) == {19}


@pytest.mark.parametrize(
    ("other", "message"), [(runs(20).isel(t=slice(1, None)), "other elements"), (runs(1), "at least 2 runs")]
)
def test_unfit_other_runs_are_refused(emulator, other, message):
    with pytest.raises(UserError, match=message):
        validate(emulator, other)


def test_duplicated_noise_does_not_leak_across_folds():
    data = runs(25).isel(run=np.tile(np.arange(25), 2))
    (row,) = cross_validate(ivcore.fit(data, UNIT, outputs="noise"), data).table.itertuples()
    assert (row.runs, row.scale, row.verdict) == (50, "own units", "poor")
    assert row.nrmse > 0.9


def test_a_large_study_holds_out_only_enough_runs(monkeypatch):
    monkeypatch.setattr(validation, "_ENOUGH_HELD_OUT", 40)
    data = runs(120)
    (row,) = cross_validate(ivcore.fit(data, UNIT, outputs="flux"), data).table.itertuples()
    assert row.runs == 48
    assert row.nrmse == pytest.approx(0.02 / float(data.flux.std()), rel=0.4)


def test_too_few_runs_to_hold_any_out_is_explained():
    with pytest.raises(UserError, match="1 of 3 runs held out"):
        cross_validate(ivcore.fit(runs(3), UNIT, outputs="flux"), runs(3))


@pytest.mark.parametrize(
    ("nrmse", "coverage", "count", "expected"),
    [
        (0.1, 0.95, 300, "good"),
        (0.3, 0.95, 300, "fair"),
        (0.9, 1.0, 300, "poor"),
        (0.1, 0.85, 300, "overconfident"),
        (0.1, 0.85, 20, "good"),
        (0.1, 0.92, 100_000, "good"),
    ],
)
def test_verdicts_go_by_effect_size(nrmse, coverage, count, expected):
    assert verdict(nrmse, coverage, count) == expected
