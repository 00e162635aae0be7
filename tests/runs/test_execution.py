import sys
import threading

import numpy as np
import pytest
import xarray as xr

NAMED = "[inputs]\na = { range = [0, 1] }\n[outputs]\n"


def reasons(study):
    stored = xr.open_zarr(study.runs_path, chunks=None)
    return {int(run): str(error) for run, error in zip(stored.run.values, stored.error.values, strict=True) if error}


def boom(result):
    raise ZeroDivisionError("no\x00 luck \udc80")


@pytest.mark.parametrize("plugin", ["toy", "batched"])
@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (boom, "ZeroDivisionError: no\x00 luck"),
        (lambda result: sys.exit(3), "SystemExit: 3"),
        (lambda result: {"y": result["y"]}, "flux is missing; the simulator returned: y"),
        (lambda result: result | {"flux": result["flux"][..., :2]}, "flux has shape (2,), but its coords say (day: 3)"),
        (lambda result: result | {"y": result["y"] * 1j}, "y is not a real number"),
        (lambda result: None, "returned NoneType, not a mapping"),
    ],
)
def test_a_bad_run_fails_alone(toy_study, toys, plugin, spoil, reason):
    good = toys.model
    study = toy_study(plugin=plugin, model=lambda p, s: spoil(good(p)) if np.any(p["a"] > 0.8) else good(p))
    summary = study.run(10)
    assert (summary.done, summary.failed, summary.pending) == (8, 2, 0)
    assert all(reason in text for text in reasons(study).values())
    runs = study.runs
    assert sorted([*runs.run.values, *reasons(study)]) == list(range(10))
    np.testing.assert_allclose(runs.y, np.sin(runs.a) * runs.b)


@pytest.mark.parametrize("plugin", ["toy", "batched"])
def test_a_value_that_is_not_finite_is_named(toy_study, toys, plugin):
    def model(point, seed, good=toys.model):
        result = good(point)
        result["flux"][..., 1] = np.where(point["a"] > 0.9, np.nan, np.where(point["a"] < 0.1, -np.inf, 1))
        return result

    study = toy_study(plugin=plugin, model=model)
    assert study.run(10).done == 8
    assert sorted(reasons(study).values()) == ["flux[20] is NaN", "flux[20] is infinite"]


def test_batches_give_the_same_store_as_single_runs(toy_study):
    single, batched = toy_study(folder="one"), toy_study(plugin="batched", folder="many")
    single.run(300), batched.run(300)
    xr.testing.assert_allclose(single.runs, batched.runs, rtol=1e-14)


def test_a_simulator_that_is_not_thread_safe_gets_one_thread(toy_study, toys, monkeypatch):
    threads, good = set(), toys.model
    monkeypatch.setattr(toys.Batched, "thread_safe", False)
    toy_study(plugin="batched", model=lambda p, s: threads.add(threading.get_ident()) or good(p)).run(100)
    assert threads == {threading.get_ident()}


def test_the_simulator_gets_the_stored_point_and_seed_and_may_reuse_its_array(toy_study):
    buffer = np.empty(3)

    def model(point, seed):
        assert type(point["layers"]) is type(seed) is int
        buffer[:] = point["a"], point["layers"], seed
        return {"flux": buffer, "y": 0}

    study = toy_study("[inputs]\nlayers = { range = [2, 5] }", model=model)
    assert study.run(40).done == 40
    stored = xr.open_zarr(study.runs_path, chunks=None)
    np.testing.assert_array_equal(stored.flux.T, [stored.a, stored.layers, stored.seed])
    assert np.bincount(stored.layers.astype(int)).tolist() == [0, 0, 10, 10, 10, 10]


@pytest.mark.parametrize(
    ("later", "reason"),
    [
        (xr.DataArray([1.0], {"t": [1]}), "y is (t: 1), but in earlier runs it is (t: 2)"),
        (3.0, "y is a scalar, but in earlier runs it is (t: 2)"),
        (xr.DataArray([1.0, 2], {"t": [1, 3]}), "the t labels of y differ from those of earlier runs"),
        (xr.DataArray([1.0, 2], {"t": [1, 1]}), "the t labels of y repeat"),
        ([], "y is empty"),
        ([[1], [2, 3]], "regular array"),
        (np.ma.masked_array([1.0, 2], [1, 1]), "y[0] is NaN"),
    ],
)
def test_a_later_run_must_be_laid_out_as_the_first(toy_study, later, reason):
    answers = iter([xr.DataArray([1.0, 2], {"t": [1, 2]}), later])
    study = toy_study(NAMED + "y = {}", "undeclared", lambda point, seed: {"y": next(answers)})
    assert study.run(2).done == 1
    assert reason in reasons(study)[1]


def test_labels_come_from_the_declaration_the_result_or_counting(toy_study):
    dates = np.array(["2020-01-01", "2020-01-02"], "datetime64[ns]")
    result = {
        "field": xr.DataArray([[1, 2, 3], [4, 5, 6]], dims=["x", "t"]),
        "dated": xr.DataArray([[1], [2]], {"date": dates, "z": np.float32([0.1])}),
        "plain": [7, 8],
    }
    text = NAMED + 'field = { coords = { t = { start = 5, step = 5 }, x = ["n", "s"] } }\ndated = {}\nplain = {}'
    study = toy_study(text, "undeclared", lambda point, seed: result)
    study.run(2)
    runs = study.runs
    assert runs.field.sel(run=1, t=15, x="n") == 3
    assert runs.dated.sel(run=0, date="2020-01-02", z=0.1) == 2
    assert runs.plain.sel(run=0, plain_index=1) == 8


def test_labels_that_contradict_the_declaration_fail(toy_study):
    study = toy_study(model=lambda point, seed: {"y": 1, "flux": xr.DataArray([1, 2, 3], {"day": [30, 20, 10]})})
    assert "not those that its coords declare" in study.run(1).failures[0][1]


def test_a_batch_needs_an_axis_of_runs(toy_study):
    study = toy_study(plugin="batched", model=lambda points, seeds: {"flux": np.ones(3), "y": 1.0})
    assert "its first axis should count the runs" in study.run(2).failures[0][1]
