"""Faults that users of other emulation tools report, and what must not change a fit."""

import numpy as np
import pandas as pd
import pytest

import ivcore
from ivcore import EmulatorRegressor, UserError


def fit(x, y, **settings):
    return EmulatorRegressor(**settings).fit(np.reshape(x, (len(x), -1)).astype(float), y)


def notes(regressor):
    return " ".join(regressor.emulator_.notes)


def test_nearly_and_exactly_repeated_points_fit_and_are_reported():
    x = np.array([0, 0.5, 0.5, 0.5 + 1e-12, 1])
    regressor = fit(x, np.sin(x))
    assert regressor.predict([[0.5]])[0] == pytest.approx(np.sin(0.5), abs=1e-3)
    assert "duplicate" in notes(regressor)
    assert any(word in regressor.emulator_.summary.model[0] for word in ("jitter", "nugget"))


def test_conflicting_values_at_one_point_give_noise():
    mean, sd = fit([0, 0.5, 0.5, 0.5 + 1e-12, 1], [0, 0.4, 0.6, 0.5, 0.84]).predict([[0.5]], return_std=True)
    assert 0.4 < mean[0] < 0.6
    assert sd[0] > 0.03


def test_a_dense_grid_with_a_squared_exponential_kernel_fits():
    x = np.stack(np.meshgrid(*[np.linspace(0, 1, 29)] * 2), axis=-1).reshape(-1, 2)
    regressor = fit(x, x.sum(axis=1), options={"kernel": "squared-exponential"})
    assert regressor.predict([[0.123, 0.456]])[0] == pytest.approx(0.579, abs=1e-6)


@pytest.mark.parametrize("value", [0.0, 0.1])
def test_a_constant_output_and_a_constant_input_are_flagged(value):
    regressor = fit([[1, 2], [2, 2]], [value, value])
    assert np.array_equal(regressor.predict([[1.5, 2]], return_std=True), [[value], [0]])
    assert "y0 is constant" in notes(regressor)
    assert "same value of x1" in notes(regressor)


@pytest.mark.parametrize("runs", [0, 1, 2])
def test_too_few_runs_state_the_minimum(runs):
    with pytest.raises(UserError, match="at least 3"):
        ivcore.fit({"x": np.arange(runs, dtype=float), "y": np.arange(runs, dtype=float)}, "x", outputs="y")


@pytest.mark.parametrize("function", [lambda x: (x**2).sum(axis=1), lambda x: np.sin(1e4 * x.sum(axis=1))])
def test_a_bad_fit_is_never_silent(function):
    x, new = np.random.default_rng(0).uniform(-1, 1, (2, 100, 30))
    regressor = fit(x, function(x))
    error = np.sqrt(np.mean((regressor.predict(new) - function(new)) ** 2)) / function(new).std()
    assert error < 0.5 or "flat guess" in notes(regressor)


def test_each_output_has_a_variance_on_its_own_scale():
    x = np.array([0, 0.5, 1])
    sd = fit(x, np.column_stack([x**2, 10 * x**2])).predict([[0.25]], return_std=True)[1][0]
    assert sd[1] / sd[0] == pytest.approx(10, rel=1e-4)


def test_every_quantity_is_in_the_users_units():
    x = np.linspace(0, 6, 25)
    emulator = ivcore.fit({"x": x, "y": 100 + 50 * np.sin(x)}, "x", outputs={"y": {"transform": "log"}})
    predicted, truth = emulator.predict({"x": 1.1}), 100 + 50 * np.sin(1.1)
    for value in (predicted.mean, predicted.median, predicted.lower, predicted.upper):
        assert value[0, 0] == pytest.approx(truth, abs=0.5)
    assert (predicted.upper - predicted.lower)[0, 0] == pytest.approx(4 * predicted.sd[0, 0], rel=0.1)
    drawn = emulator.sample({"x": 1.1}, 2000)
    assert float(drawn.mean()) == pytest.approx(truth, abs=0.5)
    assert float(drawn.std()) == pytest.approx(predicted.sd[0, 0], rel=0.1)


@pytest.mark.parametrize("outputs", [1, 2, 10])
def test_results_are_always_points_by_outputs(outputs):
    x, names = np.linspace(0, 1, 8), [f"y{k}" for k in range(outputs)]
    data = {"x": x} | {name: k + x for k, name in enumerate(names)}
    emulator = ivcore.fit(data, "x", outputs={name: {"transform": "none"} for name in names}, backend="linear")
    for points in (1, 2, 10):
        new = np.linspace(0.2, 0.8, points)
        predicted = emulator.predict({"x": new})
        for values in (predicted.mean, predicted.lower, predicted.upper, emulator.median({"x": new})):
            np.testing.assert_allclose(values, np.add.outer(new, range(outputs)), atol=1e-3, strict=True)
        assert predicted.sd.shape == (points, outputs)


def test_an_output_that_is_all_nan_is_named_and_the_others_fit():
    x = np.linspace(0, 1, 10)
    emulator = ivcore.fit({"x": x, "a": x**2, "b": np.nan, "c": -x}, "x", outputs=["a", "b", "c"])
    assert emulator.predict({"x": 0.5}).table.variable.tolist() == ["a", "c"]
    assert any(note.startswith("b has no value") for note in emulator.notes)
    with pytest.raises(UserError, match="not fitted"):
        emulator.predict({"x": 0.5}, "b")


def test_runs_with_nan_are_left_out_and_counted_by_column():
    frame = pd.DataFrame({"x": np.linspace(0, 1, 12)}).assign(y=lambda frame: frame.x**2)
    frame.loc[3, "x"], frame.loc[[5, 7], "y"] = np.nan, np.inf
    emulator = ivcore.fit(frame, "x", outputs="y")
    assert emulator.runs == 9
    assert "3 of 12 runs were left out for missing or unusable values of x (1), y (2)." in emulator.notes
    with pytest.raises(ValueError, match="NaN"):
        fit(frame.x.to_numpy(), np.arange(12))


@pytest.fixture(scope="module", params=range(4))
def case(request):
    random = np.random.default_rng(request.param)
    x, new = random.random((40, 3)), random.uniform(-0.2, 1.2, (20, 3))
    y = np.exp(np.sin(x @ random.uniform(1, 4, 3))) + 0.02 * (request.param % 2) * random.normal(size=40)
    return x, y, new, np.array(fit(x, y).predict(new, return_std=True))


def assert_alike(found, expected):
    """Rounding can move the search a little, but by no more than a sliver of the sd."""
    assert (abs(np.array(found) - expected) <= 0.05 * expected[1]).all()


def test_variances_are_finite_and_positive_even_far_outside(case):
    x, y, new, _ = case
    for points in (x, new, 1e6 * new):
        mean, sd = fit(x, y).predict(points, return_std=True)
        assert np.isfinite([mean, sd]).all()
        assert (sd >= 0).all()


def test_the_same_seed_and_any_order_of_runs_give_the_same_fit(case):
    x, y, new, expected = case
    order = np.random.default_rng(9).permutation(len(x))
    assert np.array_equal(fit(x[order], y[order]).predict(new, return_std=True), expected)


def test_points_together_singly_and_reversed_agree(case):
    x, y, new, expected = case
    regressor = fit(x, y)
    assert np.allclose(np.array(regressor.predict(new[::-1], return_std=True))[:, ::-1], expected, rtol=1e-9)
    assert np.allclose(
        np.hstack([regressor.predict(point[None], return_std=True) for point in new]), expected, rtol=1e-9
    )


def test_shifting_and_rescaling_inputs_changes_nothing(case):
    x, y, new, expected = case
    assert_alike(
        fit(x * [1e-6, 3, 1e9] + [0, -50, 1e9], y).predict(new * [1e-6, 3, 1e9] + [0, -50, 1e9], True), expected
    )


@pytest.mark.parametrize("factor", [1e6, 1e-180])
def test_rescaling_the_output_rescales_mean_and_sd(case, factor):
    x, y, new, expected = case
    assert_alike(np.array(fit(x, factor * y).predict(new, return_std=True)) / factor, expected)


def test_shifting_an_untransformed_output_shifts_the_mean_alone(case):
    x, y, new, _ = case
    plain, shifted = (np.array(fit(x, y + shift, output_transform="none").predict(new, True)) for shift in (0, 1e3))
    assert_alike(shifted - [[1e3], [0]], plain)
