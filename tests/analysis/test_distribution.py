import numpy as np
import pandas as pd
import pytest

from ivcore import Distribution, UserError
from ivcore.schema.specification import Specification

INPUTS = {
    "a": {"range": (0, 6)},
    "b": {"range": (1, 100), "scale": "log"},
    "n": {"range": (2, 5), "integer": True},
    "held": {"value": 1},
}
SPECIFICATION = Specification.parse({"inputs": INPUTS, "outputs": {"y": {}}})


def draws(*arguments, **keys):
    return Distribution(SPECIFICATION, *arguments, **keys).spread(2**14)


@pytest.mark.parametrize(
    ("text", "mean", "variance"),
    [
        ("uniform", 3, 3),
        ("uniform(max=3)", 1.5, 0.75),
        ("loguniform(min=1, max=2.718281828)", np.e - 1, (np.e**2 - 1) / 2 - (np.e - 1) ** 2),
        ("Normal(mean=10, sd=2)", 10, 4),
        ("log-normal(mean=2, sd=0.5)", 2, 0.25),
        ({"kind": "log_normal", "median": 1, "log_sd": 0.5}, np.exp(0.125), np.expm1(0.25) * np.exp(0.25)),
        ("truncated normal(mean=0, sd=1)", (2 / np.pi) ** 0.5, 1 - 2 / np.pi),
        ("triangular(mode=0)", 2, 2),
        ("beta(alpha=2, beta=4)", 2, 36 * 8 / (36 * 7)),
        ("fixed(value=2)", 2, 0),
    ],
)
def test_each_kind_has_its_textbook_moments(text, mean, variance):
    values = draws({"a": text})[:, 0]
    assert (values.mean(), values.var()) == pytest.approx((mean, variance), rel=0.01)


def test_log_and_integer_inputs():
    _, b, n = draws({"n": "uniform(min=2, max=4)"}).T
    assert np.median(b) == pytest.approx(10, rel=0.01)
    assert np.bincount(n.astype(int))[2:] / len(n) == pytest.approx([1 / 3] * 3, abs=0.001)
    b = draws({"b": "normal(mean=1, sd=2)"})[:, 1]
    assert b.min() > 0
    assert np.mean(b < 1) == pytest.approx(0.5, abs=0.001)


def test_a_correlation_keeps_the_marginals():
    a, b, _ = draws({"a": "normal(mean=3, sd=1)", "b": "log-normal(median=9, log_sd=0.5)"}, ["b, a = -0.7"]).T
    assert np.cov(a, np.log(b)).ravel() == pytest.approx([1, -0.35, -0.35, 0.25], abs=0.005)


def test_samples_keep_their_rows_and_leave_other_inputs_free():
    a, b, n = draws(samples=pd.DataFrame({"n": [2, 5], "b": [7, 9], "note": ["x", "y"]})).T
    assert set(zip(b, n, strict=True)) == {(7, 2), (9, 5)}
    assert (a[b == 7].mean(), np.mean(b == 7)) == pytest.approx((3, 0.5), abs=0.01)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"inputs": {"a": "normal(10,2)"}}, r"inputs.a: name each parameter.*normal\(mean=..., sd=...\)"),
        ({"inputs": {"a": "loguniform(min=-1, max=10)"}}, "min must be above 0"),
        ({"inputs": {"a": "log-uniform"}}, "inputs.a: min must be above 0"),
        ({"inputs": {"a": "normal(mean=1)"}}, "sd is missing"),
        ({"inputs": {"a": "normal(mean=1, sd=0)"}}, "a.sd: should be greater than 0"),
        ({"inputs": {"a": "normal(mean=1, sdd=1)"}}, "Did you mean 'sd'"),
        ({"inputs": {"a": "normal(mean=1, sd=1, min=0)"}}, "use truncated-normal"),
        ({"inputs": {"a": "triangular(mode=7)"}}, "between min and max"),
        ({"inputs": {"a": "normel"}}, "Did you mean 'normal'"),
        ({"inputs": {"A": "uniform"}}, "Did you mean 'a'"),
        ({"inputs": {"held": "uniform"}}, "held is fixed"),
        ({"correlations": ["a,b=0.9", "a,n=0.9"]}, "cannot all hold"),
        ({"correlations": ["a,b=0.1", "b,a=0.2"]}, "paired twice"),
        ({"samples": {"a": [1, np.nan]}}, "Sample 2 has no finite a"),
        ({"samples": {"a": [1, 2], "Weight": [0.9, 0.1]}}, "'Weight', but every row counts alike"),
        ({"samples": {"x": [1, 2]}}, "no column for an input"),
        ({"samples": {"a": [1, 2]}, "inputs": {"a": "uniform"}}, "already gives a"),
    ],
)
def test_mistakes_name_their_cause(keys, message):
    with pytest.raises(UserError, match=message):
        Distribution(SPECIFICATION, **keys)
