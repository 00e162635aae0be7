import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ivcore
from ivcore.analysis.sensitivity import sensitivity

UNIT = {name: {"range": [0, 1]} for name in "abc"}


def uniform(runs):
    return pd.DataFrame(np.random.default_rng(0).random((runs, 3)), columns=list("abc"))


def test_ishigami_has_its_closed_form_indices():
    data = (2 * uniform(300) - 1) * np.pi
    data["y"] = np.sin(data.a) + 7 * np.sin(data.b) ** 2 + 0.1 * data.c**4 * np.sin(data.a)
    table = sensitivity(ivcore.fit(data, {name: {"range": [-np.pi, np.pi]} for name in "abc"}, outputs="y")).table
    assert list(table.columns[:5]) == ["variable", "at", "input", "first", "total"]
    np.testing.assert_allclose(table["first"], [0.3139, 0.4424, 0], atol=0.03)
    np.testing.assert_allclose(table["total"], [0.5576, 0.4424, 0.2437], atol=0.03)
    assert table["note"].tolist() == ["", "", "first not distinguishable from 0"]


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
