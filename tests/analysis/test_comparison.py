import numpy as np
import pytest
import xarray as xr
from scipy.stats import ks_2samp

import ivcore


def simulated(seed, *, rate=1.0, yield_=1.0, inputs="ab", days=range(1, 9), unit="kg", **variables):
    """`feed` fills `store`, which acts from day 4 on; `other` stands apart."""
    random = np.random.default_rng(seed)
    runs = xr.Dataset({name: ("run", random.random(150)) for name in inputs}, {"day": list(days)})
    first, second = (runs[name] for name in inputs)
    runs["store"] = second + 0 * runs.day + 6 * (rate - 1) * (runs.day > 3)
    runs["feed"] = (first + rate - 1) * runs.day
    runs["other"] = (first + second) * runs.day
    runs["y"] = yield_ * runs.feed.sel(day=2) + runs.store.sel(day=2)
    runs["noise"] = "run", random.normal(size=150)
    variables = {"intermediates": {"store": {}, "other": {}, "feed": {"unit": unit}}, "outputs": ["y"]} | variables
    return ivcore.fit(runs, {name: {"range": [0, 1]} for name in inputs}, **variables, backend="linear"), runs


@pytest.fixture(scope="module")
def base():
    return simulated(0)


def test_two_designs_of_one_simulator_are_alike(base):
    result = ivcore.compare(*base, *simulated(1))
    assert result.differing == []
    assert set(result.stage_2.verdict) == {"carries over"}
    assert not result.notes + result.cautions


def test_the_cause_leads_though_its_effect_is_larger(base):
    other = simulated(1, rate=1.5, inputs="pq")
    result = ivcore.compare(*base, *other, names=("old", "new"))
    assert result.differing[:2] == ["feed", "store"]
    assert "other" not in result.differing
    table = result.table.set_index("variable")
    assert table.first_at["store"] == "4"
    assert table.distance["store"] == 1
    assert table.distance["y"] == pytest.approx(ks_2samp(base[1].y, other[1].y).statistic)
    assert table.median_b["y"] == pytest.approx(np.median(other[1].y))
    assert result.notes == ("Inputs of old alone: a, b.", "Inputs of new alone: p, q.")


def test_inputs_that_were_run_over_other_ranges_are_named(base):
    def refitted(runs):
        return ivcore.fit(runs, ["a", "b"], ["other"], ["y"], backend="linear"), runs

    notes = ivcore.compare(*refitted(base[1]), *refitted(base[1].assign(a=base[1].a * 1.01, b=base[1].b + 1))).notes
    assert notes[0].endswith("can move the processes: b.")


def test_another_second_stage_is_found_though_the_processes_agree(base):
    other = simulated(1, yield_=2.0)
    result = ivcore.compare(*base, *other)
    assert result.differing == ["y"]
    assert set(result.stage_2.verdict) == {"differs"}
    error = np.sqrt(np.mean(other[1].feed.sel(day=2) ** 2)) / base[1].y.std()
    assert result.stage_2.nrmse[0] == pytest.approx(float(error), rel=0.05)


def test_elements_are_matched_by_label_and_variables_by_unit(base):
    result = ivcore.compare(*base, *simulated(1, days=[12.0, 8.0, 2.0], unit="g"))
    assert result.ranges["other"].positions == [1, 7]
    assert result.differing == []
    assert "feed is not compared, as its units differ: kg and g." in result.notes
    assert result.stage_2.empty


def test_nothing_shared_is_an_error_and_a_failed_emulator_is_said(base):
    noisy = simulated(1, intermediates=[], outputs=["noise"])
    with pytest.raises(ivcore.UserError, match="share no variable"):
        ivcore.compare(*base, *noisy)
    result = ivcore.compare(*noisy, *simulated(2, outputs=["noise"]))
    assert result.cautions[0].startswith("the first: The emulator has not been validated, and failed")
    assert any("no stage 2 to test" in note for note in result.notes)
