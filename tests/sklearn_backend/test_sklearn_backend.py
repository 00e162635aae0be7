import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import ivcore
from ivcore import Training, UserError
from ivcore.testing import check_backend
from ivcore_gp import GaussianProcess, Linear
from ivcore_sklearn import ScikitLearn

RIDGE = {"regressor": "Ridge", "options": {"alpha": 0.01}}


def runs(n, seed=0):
    random = np.random.default_rng(seed)
    x = random.random((n, 2))
    return Training(x, 2 * x[:, :1] + np.sin(3 * x[:, 1:]) + 0.1 * random.normal(size=(n, 1)))


@pytest.mark.parametrize(
    ("regressor", "options"),
    [
        ("ExtraTreesRegressor", {"n_estimators": 5}),
        ("BayesianRidge", {}),
        ("MultiTaskLasso", {"alpha": 0.001}),
        ("VotingRegressor", {"estimators": [["ridge", RIDGE], ["near", {"regressor": "KNeighborsRegressor"}]]}),
    ],
)
def test_conforms(regressor, options):
    check_backend(ScikitLearn(regressor=regressor, options=options))


def test_options_and_noise_reach_the_regressor():
    data, noise = runs(50), np.linspace(0.1, 1.9, 50)
    block = ScikitLearn(regressor="Ridge", options={"alpha": 3}).fit(Training(data.x, data.y, noise=noise))
    np.testing.assert_allclose(block.mean(data.x)[:, 0], Ridge(3).fit(data.x, data.y[:, 0], 1 / noise).predict(data.x))
    assert block.predict(data.x[:0]).sd.shape == (0, 1)


@pytest.mark.parametrize(("regressor", "is_own"), [("KNeighborsRegressor", False), ("BayesianRidge", True)])
def test_intervals_cover_new_runs(regressor, is_own):
    block, new = ScikitLearn(regressor=regressor).fit(runs(400)), runs(2000, 1)
    predicted = block.predict(new.x)
    assert 0.92 < np.mean(np.abs(predicted.mean - new.y) < 1.96 * predicted.sd) < 0.985
    assert (np.ptp(predicted.sd) > 0) == is_own == ("its own sd" in block.describe())


def test_repeated_runs_do_not_give_each_other_away():
    data = runs(100)
    twice = Training(np.tile(data.x, (2, 1)), np.tile(data.y, (2, 1)))
    assert ScikitLearn(regressor="DecisionTreeRegressor").fit(twice).predict(data.x).sd.min() > 0.1


@pytest.mark.parametrize(
    ("regressor", "options", "message"),
    [
        ("Rigde", {}, "Did you mean 'Ridge'"),
        ("LogisticRegression", {}, "no regressor"),
        ("Ridge", {"alhpa": 1}, "Did you mean 'alpha'"),
        ("Ridge", {"alpha": -1}, "'alpha' parameter"),
        ("PoissonRegressor", {}, "choose another regressor"),
        ("VotingRegressor", {}, "needs the option 'estimators'"),
        ("BaggingRegressor", {"n_jobs": 2}, "Remove the option"),
        ("BaggingRegressor", {"estimator": {"regressor": "Ridge", "alpha": 1}}, "inner regressor"),
    ],
)
def test_mistakes_are_named(regressor, options, message):
    data = runs(30)
    with pytest.raises(UserError, match=message):
        ScikitLearn(regressor=regressor, options=options).fit(Training(data.x, data.y - data.y.mean()))


@pytest.mark.parametrize(
    "saved",
    [
        {"regressor": "planted.Model"},
        {"regressor": "planted:Model"},
        {"regressor": "Pipeline", "options": {"steps": [], "memory": "cache"}},
        {"regressor": "BaggingRegressor", "options": {"estimator": "planted.Model"}},
        {"regressor": "BaggingRegressor", "options": {"estimator": {"regressor": "planted.Model"}}},
        {"regressor": "TransformedTargetRegressor", "options": {"func": "planted.Model", "inverse_func": "planted"}},
        {"regressor": "KNeighborsRegressor", "options": {"metric": "pyfunc", "metric_params": {"func": "planted"}}},
        {"regressor": "RidgeCV", "options": {"scoring": "planted.Model"}},
    ],
)
def test_restoring_imports_nothing_that_the_file_names(saved, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("from sklearn.linear_model import Ridge as Model\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    state = ScikitLearn(**RIDGE).fit(runs(30)).state()
    with pytest.raises(UserError):
        ScikitLearn.parse(saved).restore(state)
    assert "planted" not in sys.modules
    assert [path.name for path in tmp_path.iterdir()] == ["planted.py"]


def test_a_changed_regressor_is_noticed(monkeypatch):
    state, predict = ScikitLearn(**RIDGE).fit(runs(30)).state(), Ridge.predict
    monkeypatch.setattr(Ridge, "predict", lambda self, x: predict(self, x) + 0.02)
    with pytest.raises(UserError, match="version of scikit-learn"):
        ScikitLearn(**RIDGE).restore(state)


def test_a_missing_or_short_array_is_damage():
    state = ScikitLearn(**RIDGE).fit(runs(30)).state()
    lacking = [{key: array for key, array in state.items() if key != name} for name in state]
    for damaged in [*lacking, state | {"y": state["y"][1:]}]:
        with pytest.raises(UserError, match="damaged"):
            ScikitLearn(**RIDGE).restore(damaged)


def test_each_variable_chooses_its_backend_and_is_saved(tmp_path, monkeypatch):
    frame = pd.DataFrame(runs(80).x, columns=["a", "b"]).eval("flux = a * b\nstep = 1.0 * (a > 0.5)\ntotal = flux + b")
    trees = {"plugin": "sklearn", "regressor": "ExtraTreesRegressor", "options": {"n_estimators": 5}}
    emulator = ivcore.fit(frame, ["a", "b"], {"flux": {"backend": "linear"}}, {"step": {"backend": trees}, "total": {}})
    emulator.save(tmp_path / "emulator")
    restored = set()
    for kind in (GaussianProcess, Linear, ScikitLearn):
        monkeypatch.setattr(
            kind, "restore", lambda self, state, real=kind.restore: restored.add(self.name) or real(self, state)
        )
    loaded, points = ivcore.load(tmp_path / "emulator"), {"a": [0.2, 0.8], "b": [0.5, 0.5]}
    for route in ("stacked", "chained"):
        pd.testing.assert_frame_equal(*(one.predict(points, route=route).table for one in (emulator, loaded)))
    assert restored == {"gp", "linear", "sklearn"}
    np.testing.assert_allclose(loaded.predict(points).table["mean"].sort_values(), [0, 0.6, 0.9, 1], atol=0.1)
