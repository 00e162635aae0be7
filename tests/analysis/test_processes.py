from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import ivcore
from ivcore.analysis.correlations import Correlations
from ivcore.schema.elements import Element

BOX = {name: {"range": [0, 1]} for name in "abc"}


def runs(count=400, seed=0):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.random((count, 3)), columns=list("abc"))
    data = data.assign(u=2 * data.a + data.b, v=data.b + data.c, flat=1.0)
    return data.assign(y=data.u + 2 * data.v + data.c, noise=random.normal(size=count))


def fitted(data, *variables, inputs=BOX):
    return ivcore.fit(data, inputs, *variables, backend="linear")


def linear_shapley(columns, y):
    """By brute force, from least squares on every ordering."""

    def worth(known):
        design = np.column_stack([np.ones(len(y)), columns[:, list(known)]])
        return 1 - np.var(y - design @ np.linalg.lstsq(design, y)[0]) / np.var(y)

    orders = list(permutations(range(columns.shape[1])))
    gains = [[worth(o[: o.index(k) + 1]) - worth(o[: o.index(k)]) for k in sorted(o)] for o in orders]
    return np.mean(gains, axis=0)


def test_shares_match_brute_force_with_an_input_passed_through():
    data, inputs = runs(), BOX | {"c": {"range": [0, 1], "through": True}}
    result = ivcore.processes(fitted(data, ["u", "v", "flat"], ["y"], inputs=inputs))
    assert result.processes == ["u", "v", "c"]
    truth = linear_shapley(data[["u", "v", "c"]].to_numpy(), data.y.to_numpy())
    np.testing.assert_allclose(result.table.shapley, truth, atol=0.02)
    np.testing.assert_allclose(result.drivers, [[0.8, 0.2, 0], [0, 0.5, 0.5], [0, 0, 1]], atol=0.01)
    assert result.findings[0].startswith("y owes most to v (")
    assert not result.cautions


def test_a_direct_emulator_shares_its_outputs_among_the_inputs():
    result = ivcore.processes(fitted(runs(1000), [], ["y"]))
    assert (abs(result.table.shapley - np.array([4, 9, 9]) / 22) < np.minimum(2 * result.table.error, 0.05)).all()
    with pytest.raises(ivcore.UserError, match="nothing to correlate"):
        result.correlations.required()


def test_constant_unclear_and_unexplained_are_each_said():
    result = ivcore.processes(fitted(runs(), ["u"], ["y", "noise", "flat"]))
    notes = dict(zip(result.table.variable, result.table.note, strict=True))
    assert notes == {"y": "", "noise": "not distinguishable from 0", "flat": "constant, so it has no shares"}
    # cov(u, y) = 7, var(u) = 5 and var(y) = 22, in twelfths.
    assert result.shares.explained[0] == pytest.approx(49 / 110, abs=0.07)
    assert "explain under 80% of y, noise" in result.findings[-1]
    assert "predicts noise poorly" in result.cautions[0]


def test_copies_of_a_process_divide_its_share():
    data = runs().assign(twin=lambda data: 3 * data.u, y=lambda data: data.u**2)
    result = ivcore.processes(fitted(data, ["u", "twin"], ["y"]))
    np.testing.assert_allclose(result.table.shapley, 0.5, atol=0.01)
    assert set(result.table.note) == {"others can stand in for it"}


def test_processes_with_more_components_than_the_runs_can_bear():
    data, random = runs(30), np.random.default_rng(1)
    for day in range(14):
        data[f"p[{day}]"] = data.a + 0.1 * random.normal(size=30)
        data[f"q[{day}]"] = data.b + 0.1 * random.normal(size=30)
    keep = {"keep": list(range(14))}
    result = ivcore.processes(fitted(data.assign(y=data.a), {"p": keep, "q": keep}, ["y"]))
    np.testing.assert_allclose(result.table.shapley, [1, 0], atol=0.2)


def test_an_element_that_the_components_miss_is_said_to_be_rough():
    data = runs(60).assign(**{"s[1]": lambda data: data.u, "s[2]": lambda data: data.v})
    emulator = fitted(data, ["u", "v"], {"s": {"reduce": "coordinates", "keep": [1]}})
    result = ivcore.processes(emulator, "s[2]")
    assert [str(result.outputs[row]) for row in result.shown] == ["s[2]"]
    assert "variance of s[2], and" in result.cautions[-1]


def test_correlations_match_numpy_and_least_squares():
    random = np.random.default_rng(0)
    x = 5 + random.normal(size=(200, 3)) @ random.normal(size=(3, 3))
    x = np.column_stack([x, np.ones(200), random.integers(2, size=200)])
    y = x[:, 0] * x[:, 1] + x[:, 2]
    found = Correlations([Element(variable=name) for name in "pqrst"], x, [Element(variable="y")], y[:, None])
    table = found.table.set_index(["kind", "first", "second"]).correlation
    design, product = np.column_stack([np.ones(200), x[:, :2]]), x[:, 0] * x[:, 1]
    left = product - design @ np.linalg.lstsq(design, product)[0]
    assert table["pair", "p", "r"] == pytest.approx(np.corrcoef(x[:, 0], x[:, 2])[0, 1])
    assert table["output", "q", ""] == pytest.approx(np.corrcoef(x[:, 1], y)[0, 1])
    assert table["raw product", "p", "q"] == pytest.approx(np.corrcoef(product, y)[0, 1])
    assert table["product", "p", "q"] == pytest.approx(np.corrcoef(left, y)[0, 1])
    assert np.isnan([table["pair", "p", "s"], table["product", "p", "s"], table["product", "t", "t"]]).all()


def test_runs_too_few_for_a_regression_are_shared_out_through_an_accurate_emulator():
    x = np.linspace(0, 1, 14)
    runs = pd.DataFrame({"x": x, "u": x + x**2, "y": np.sin(11 * x)})
    for intermediates in [], ["u"]:
        found = ivcore.processes(ivcore.fit(runs, ["x"], intermediates, ["y"]))
        assert found.shares.shapley[0, 0] == pytest.approx(1, abs=0.03)
