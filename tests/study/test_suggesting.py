import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from ivcore import Study, UserError
from ivcore.cli import app
from ivcore.runs.suggested import Suggested

MADE = []
TROUBLE = {}


@pytest.fixture(autouse=True)
def few_candidates(monkeypatch):
    monkeypatch.setattr("ivcore.analysis.suggestion.batch._FEWEST_POINTS", 256)


def response(a, b):
    return np.sin(5 * a) * np.cos(np.log(b)) + a


def simulate(a, b):
    if len(MADE) >= TROUBLE.get("after", np.inf):
        raise TROUBLE["error"]
    MADE.append((a, b))
    return {"y": response(a, b)}


def started(folder, runs=12, **settings):
    MADE.clear()
    TROUBLE.clear()
    inputs = {"a": (0, 1), "b": {"range": (0.1, 10), "scale": "log"}}
    study = Study.from_function(folder, simulate, inputs=inputs, outputs=["y"], **settings)
    study.run(runs, workers=0)
    return study


def ivcore(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_a_study_of_a_table_hands_points_out_and_takes_them_back_in(tmp_path):
    random = np.random.default_rng(0)
    runs = pd.DataFrame({"a": random.random(15), "b": random.uniform(1, 3, 15)})
    study = Study.from_runs(tmp_path / "s", runs.assign(y=response(runs.a, runs.b)), inputs=["a", "b"], outputs=["y"])
    assert "ivcore fit" in ivcore("suggest", study.folder, "-n", 3).stderr
    study.fit()
    assert "there is none to run" in ivcore("suggest", study.folder, "-n", 3, "--run").stderr
    assert "Give --run too" in ivcore("suggest", study.folder, "-n", 3, "--budget", 20).stderr
    assert "nothing to match" in ivcore("suggest", study.folder, "-n", 3, "--edge").stderr
    first = study.suggest(3).table
    result = ivcore("suggest", study.folder, "-n", 4, "--out", tmp_path / "next.csv")
    points = pd.read_csv(tmp_path / "next.csv")
    pd.testing.assert_frame_equal(points[:3], first)
    assert "allows for 3 pending runs" in result.stdout
    assert (study.status().done, study.status().handed_out) == (15, 4)
    assert study.suggest(1, event="y > 0.8").table.run.tolist() == [19]
    assert study.import_runs(points[["run"]].assign(y=response(points.a, points.b))).added == 4
    assert study.fit().runs == 19
    assert Suggested(study.root).ids(study.store()).tolist() == [15, 16, 17, 18, 19]


def test_an_interrupted_loop_resumes_and_keeps_to_its_budget(tmp_path):
    study = started(tmp_path)
    TROUBLE.update(after=18, error=KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        study.run_suggested(4, budget=22, workers=0)
    assert (study.status().done, study.status().pending) == (18, 2)
    TROUBLE.clear()
    made = study.run_suggested(4, budget=22, workers=0)
    assert made.table.run.tolist() == [18, 19, 20, 21]
    assert len(set(MADE)) == len(MADE) == study.emulator.runs == 22
    np.testing.assert_allclose(study.runs.y, response(*np.transpose(MADE)))
    assert "Nothing to run" in str(study.run_suggested(4, budget=22, workers=0))


def test_a_loop_stops_at_its_precision_and_runs_only_its_own_points(tmp_path):
    study = started(tmp_path)
    elsewhere = study.design(2)
    study.fit()
    shown = study.suggest(6).table
    made = study.run_suggested(6, precision=0.02, workers=0)
    pd.testing.assert_frame_equal(made.table[:6].drop(columns="succeeded"), shown)
    assert made.reached
    assert study.status().handed_out == len(elsewhere)
    points = study.region.sample(500)
    truth = response(points.a, points.b)
    assert np.std(study.emulator.median(points)[:, 0] - truth) < 2 * 0.02 * truth.std()
    assert not len(study.run_suggested(6, precision=0.02, workers=0).table)


def test_a_loop_gives_up_on_a_broken_simulator(tmp_path):
    study = started(tmp_path)
    TROUBLE.update(after=12, error=ValueError("no licence"))
    made = study.run_suggested(5, budget=100, workers=0)
    assert len(made.table) == study.status().failed == 10
    assert "all failed" in str(made)


def test_runs_after_a_wave_lie_in_its_region_even_one_at_a_time(tmp_path):
    study = started(tmp_path, 30, constraints=[{"element": "y", "min": 1.25}])
    study.fit()
    study.match()
    assert study.region.contains(study.runs[["a", "b"]].to_dataframe()).sum() < 2
    made = study.run_suggested(1, edge=True, budget=34, workers=0)
    assert study.region.contains(made.table).sum() == 4
    assert study.emulator.runs < 6
    assert study.store().column("wave", made.table.run.to_numpy()).tolist() == [2] * 4


def series(a, b):
    return {"y": a * np.arange(1.0, 31) + 0.4 * np.sin(4 * b) * (np.arange(30) == 7)}


def test_no_run_is_spent_on_what_the_reducer_left_out(tmp_path):
    def asked(output):
        study = Study.from_function(tmp_path, series, inputs={"a": (1, 2), "b": (1, 2)}, outputs={"y": output})
        study.run(20, workers=0)
        return study.run_suggested(3, "y[7]", precision=0.02, budget=40, workers=0)

    made = asked({"transform": "none"})
    assert (len(made.table), made.reached) == (0, False)
    assert "cannot reach" in str(made)
    assert "left out of y" in str(made)
    assert asked({"transform": "none", "keep": [7]}).reached


def test_replicates_are_suggested_together(tmp_path):
    study = started(tmp_path, 24, design={"replicates": 2})
    study.fit()
    assert study.suggest(6).table.groupby(["a", "b"]).size().tolist() == [2, 2, 2]


def test_suggested_runs_are_not_independent_draws(tmp_path):
    random = np.random.default_rng(1)
    runs = pd.DataFrame({"a": random.random(25), "b": random.uniform(1, 3, 25)})
    study = Study.from_runs(tmp_path / "s", runs.assign(y=response(runs.a, runs.b)), inputs=["a", "b"], outputs=["y"])
    study.fit()
    points = study.suggest(3, event="y > 0.8").table
    study.import_runs(points.assign(y=response(points.a, points.b)))
    study.fit()
    plain = study.probability("y > 0.8", independent_runs=True).monte_carlo
    assert (plain.hits, plain.runs) == (np.sum(response(runs.a, runs.b) > 0.8), 25)


@pytest.mark.parametrize(("limits", "message"), [({"precision": 10}, "such as 0.1"), ({"budget": 0}, "whole number")])
def test_bad_limits(tmp_path, limits, message):
    study = Study.from_function(tmp_path, simulate, inputs={"a": (0, 1), "b": (1, 2)}, outputs=["y"])
    with pytest.raises(UserError, match=message):
        study.run_suggested(2, **limits)
