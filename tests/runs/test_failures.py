from itertools import permutations

import numpy as np
import pytest
from typer.testing import CliRunner

from ivcore.cli import app
from ivcore.runs.failures import where_failures_cluster
from ivcore.study import running

FIELD = "[inputs]\na = { range = [0, 1] }\n[outputs]\ny = {}"


def test_a_corner_of_failures_is_named():
    a, b, c = np.random.default_rng(0).random((3, 400))
    failed = (a > 0.7) & (c < 0.4)
    text = where_failures_cluster({"a": a, "b": b, "c": c}, failed)
    for part in "a > 0.7", "c < 0.4", f"{failed.sum()} of {failed.sum()} runs failed there, and 0 of":
        assert part in text
    assert " b " not in text


def test_failures_at_random_are_seldom_said_to_cluster():
    rng = np.random.default_rng(0)
    texts = [where_failures_cluster(dict(enumerate(rng.random((5, 100)))), rng.random(100) < 0.2) for _ in range(200)]
    assert sum(map(bool, texts)) <= 10


def test_status_says_where_failures_cluster(toy_study):
    study = toy_study(FIELD, "undeclared", lambda point, seed: {"y": 1 / (point["a"] < 0.75)})
    study.run(40)
    assert "10 of 10 runs failed there, and 0 of 30 elsewhere" in str(study.status())


def test_when_every_run_fails_the_command_says_so_stops_early_and_exits_1(toy_study, monkeypatch):
    monkeypatch.setattr(running, "SECONDS_BEFORE_GIVING_UP", 0)
    study = toy_study(model=lambda point, seed: 1 / 0)
    result = CliRunner().invoke(app, ["run", str(study.folder), "-n", "100"])
    assert result.exit_code == 1
    assert "none has succeeded yet: ZeroDivisionError" in result.stderr
    for text in "Stopped early", "10 failed, 90 pending", "mend the simulator":
        assert text in result.stdout


def test_one_success_keeps_the_runs_going(toy_study, monkeypatch):
    monkeypatch.setattr(running, "SECONDS_BEFORE_GIVING_UP", 0)
    answers = iter([{"y": 1}])
    assert toy_study(FIELD, "undeclared", lambda point, seed: next(answers)).run(30).failed == 29


@pytest.mark.parametrize("order", list(permutations(range(3)))[::2])
def test_land_is_masked_and_another_gap_fails_its_run_in_any_order(toy_study, order):
    fields = [[[np.nan, 1], [2, 3]], [[np.nan, 4], [5, 6]], [[np.nan, 7], [np.nan, 9]]]
    answers = (np.ma.masked_invalid(fields[index]) for index in order)
    study = toy_study(FIELD, "undeclared", lambda point, seed: {"y": next(answers)})
    summary = [study.run(n) for n in (1, 2, 3)][-1]
    assert summary.failures == ((order.index(2), "y[y_index1=1,y_index2=0] is NaN"),)
    assert study.runs.y.isnull().sum("run").values.tolist() == [[2, 0], [0, 0]]


def test_a_masked_field_can_be_fitted(toy_study):
    study = toy_study(FIELD, "undeclared", lambda point, seed: {"y": [np.nan, point["a"], point["a"] ** 2]})
    assert study.run(12).done == 12
    assert any("masked" in note for note in study.fit().notes)
