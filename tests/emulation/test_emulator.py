import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ivcore
from ivcore import UserError


@pytest.mark.parametrize("route", ["stacked", "chained"])
def test_both_routes_predict_fresh_runs_and_rebuild_dropped_elements(emulator, fresh, route):
    prediction = emulator.predict(fresh, ["level"], route=route)
    truth = fresh.level.to_numpy()
    errors = np.sqrt(np.mean((prediction.mean - truth)[:, 1:] ** 2, axis=0)) / truth[:, 1:].std(axis=0)
    assert errors[-1] < 0.01
    assert errors.max() < 0.2
    assert np.mean((prediction.lower <= truth) & (truth <= prediction.upper)) > 0.88
    assert len(emulator.variables["level"].components) < 5


def test_a_constant_element_comes_back_exactly(emulator, fresh):
    row = emulator.predict(fresh, "level[0]").table.iloc[0]
    assert (row["mean"], row["sd"], row["lower"], row["upper"]) == (0, 0, 0, 0)
    assert any("are constant" in note and "level (1)" in note for note in emulator.notes)


def test_the_table_has_a_row_for_each_point_and_element_in_the_order_asked(emulator):
    table = emulator.predict({"a": [1.5, 9], "b": 0.1, "idle": 0.5}, ["peak", "outflow[3]", "outflow[1]"]).table
    assert list(table) == ["point", "variable", "at", "mean", "sd", "lower", "upper", "sd_of_mean", "outside"]
    assert table["point"].tolist() == [0, 0, 0, 1, 1, 1]
    assert table["at"].tolist() == ["", "3", "1"] * 2
    assert table["outside"].tolist() == [False] * 3 + [True] * 3
    assert table["mean"][1] == pytest.approx(1.5 * 0.4 * np.exp(-0.4), rel=1e-2)


@pytest.mark.parametrize("route", ["stacked", "chained"])
def test_an_answer_does_not_depend_on_its_batch(emulator, fresh, route):
    points = fresh[["a", "b", "idle"]].to_dataframe()[:20]
    together = emulator.predict(points, "peak", route)
    backwards = emulator.predict(points[::-1], "peak", route)
    alone = emulator.predict(points.iloc[7], "peak", route)
    for name in ("mean", "lower", "upper"):
        assert np.allclose(getattr(together, name), getattr(backwards, name)[::-1], rtol=1e-6)
        assert np.allclose(getattr(together, name)[7], getattr(alone, name), rtol=1e-6)


def test_the_quick_median_is_that_of_the_full_prediction_over_many_chunks(emulator):
    points = np.random.default_rng(0).uniform([1, 0.05, 0], [2, 0.3, 1], (9000, 3))
    elements = ["outflow[5]", "level[20]"]
    assert np.allclose(emulator.median(points, elements), emulator.predict(points, elements).median, rtol=1e-6)


@pytest.mark.parametrize(
    ("points", "elements", "route", "message"),
    [
        ({"a": 1, "B": 0.1, "idle": 0}, None, "stacked", "no column 'b'.*Did you mean 'B'"),
        ({"a": [1, np.nan], "b": 0.1, "idle": 0}, None, "stacked", "Point 1 has a = nan"),
        ({"a": [1, 2], "b": [1, 2, 3], "idle": 0}, None, "stacked", "shapes"),
        ({"a": "high", "b": 0.1, "idle": 0}, None, "stacked", "'a' holds something that is not a number"),
        (np.ones((2, 2)), None, "stacked", "a column for each of a, b, idle"),
        (np.ones(3), ["levl"], "stacked", "Did you mean 'level'"),
        (np.ones(3), ["level[21]"], "stacked", "no such element"),
        (np.ones(3), ["peak[1]"], "stacked", "scalar"),
        (np.ones(3), [], "stacked", "empty"),
        (np.ones(3), None, "chain", "Did you mean 'chained'"),
    ],
)
def test_a_bad_question_names_its_cause(emulator, points, elements, route, message):
    with pytest.raises(UserError, match=message):
        emulator.predict(points, elements, route)


def test_aggregation_weighs_layers_and_skips_masked_cells_before_the_log():
    x = np.linspace(1, 2, 15)
    field = np.stack([x, x**2, np.full(15, np.nan)], axis=1)
    runs = xr.Dataset({"x": ("member", x), "y": (("member", "depth"), field)})
    settings = {"aggregate": {"over": "depth", "weights": [1, 3, 5]}, "transform": "log"}
    assert ivcore.fit(runs, "x", outputs={"y": settings}).median({"x": 1.5})[0, 0] == pytest.approx(2.0625, rel=1e-3)
    for aggregate, message in [({"over": "dept"}, "'depth'"), ({"over": "depth", "weights": [1]}, "3 weights")]:
        with pytest.raises(UserError, match=message):
            ivcore.fit(runs, "x", outputs={"y": {"aggregate": aggregate}})


def test_bracketed_columns_form_a_series():
    x = np.linspace(0, 1, 12)
    frame = pd.DataFrame({"x": x, "y[20]": 2 * x, "y[10]": np.sin(x), "note": "text"})
    table = ivcore.fit(frame, ["x"], outputs={"y": {"keep": [10, 20]}}).predict({"x": 0.5}).table
    assert table["at"].tolist() == ["10", "20"]
    assert np.allclose(table["mean"], [np.sin(0.5), 1], atol=1e-3)


def test_an_input_passed_through_reaches_stage_two():
    a, b = np.random.default_rng(0).uniform(1, 2, (2, 50))
    frame = pd.DataFrame({"a": a, "b": b, "u": a**2, "y": a**2 * b})
    emulator = ivcore.fit(frame, {"a": {}, "b": {"through": True}}, ["u"], ["y"])
    assert emulator.predict({"a": 1.5, "b": 1.2}, route="chained").mean[0, 0] == pytest.approx(2.7, rel=1e-2)


def test_moving_a_fixed_input_is_flagged():
    x = np.linspace(0, 1, 8)
    emulator = ivcore.fit({"x": x, "k": 2, "y": x**2}, {"x": {}, "k": {"value": 2}}, outputs="y")
    assert emulator.predict({"x": 0.5, "k": [2, 3]}).outside.tolist() == [False, True]


@pytest.mark.parametrize(
    ("function", "name"), [(np.exp, "log"), (lambda z: -np.exp(z), "log"), (lambda z: z + 9, "none")]
)
def test_the_transform_is_chosen_from_the_data(function, name):
    x = np.random.default_rng(0).uniform(-1, 1, (60, 4))
    frame = pd.DataFrame(x, columns=list("abcd")).assign(y=function(x @ [3, 2, 1, 1] + np.sin(3 * x[:, 0])))
    assert ivcore.fit(frame, list("abcd"), outputs="y").variables["y"].transform.name == name


def test_zeros_under_a_log_are_counted():
    x = np.linspace(0, 1, 20)
    emulator = ivcore.fit({"x": x, "y": np.maximum(x - 0.12, 0)}, "x", outputs={"y": {"transform": "log"}})
    assert any("y: 3 values" in note for note in emulator.notes)
    assert (emulator.predict({"x": x}).lower > 0).all()
