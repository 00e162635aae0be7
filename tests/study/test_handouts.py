"""Points that were handed out, corrected results, and replicates."""

import shutil

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import qmc

from ivcore import UserError
from ivcore.runs import planning

WIDER = "[inputs]\na = { range = [2, 3] }"


def results(points, gain=1):
    fluxes = {f"flux[{day}]": points["a"] * day for day in (10, 20, 30)}
    return points.assign(y=gain * points["a"], **fluxes)


def bare(points, gain=1):
    return results(points, gain).drop(columns=["a", "b", "layers"])


def test_handed_out_points_are_neither_run_nor_redesigned(toy_study):
    points = toy_study().design(4)
    assert "ivcore import" in toy_study().status().next_step
    with pytest.raises(UserError, match="--on-change keep"):
        toy_study(WIDER).run(6)
    with pytest.raises(UserError, match=r"another layers.*--take-back"):
        toy_study("[inputs]\nlayers = { value = 4 }").run(6, on_change="keep")
    study = toy_study(WIDER)
    summary = study.run(6, on_change="keep")
    assert (summary.attempted, summary.handed_out) == (2, 4)
    assert "--take-back" in str(summary)
    study.import_runs(bare(points[:3]))
    assert study.run(6, take_back=True).attempted == 1
    np.testing.assert_array_equal(study.runs.a[:4], points["a"])
    np.testing.assert_array_equal(study.runs.y[:3], points["a"][:3])


@pytest.mark.parametrize("how", ["restart", "take back", "delete"])
def test_a_number_that_has_named_two_points_needs_its_inputs(toy_study, how):
    old = toy_study().design(4)
    study = toy_study(WIDER)
    if how == "delete":
        shutil.rmtree(study.runs_path)
    else:
        study.run(1, **{"on_change": "restart"} if how == "restart" else {"take_back": True})
    new = study.design(5)
    with pytest.raises(UserError, match="more than one point"):
        study.import_runs(bare(old[1:]))
    assert study.import_runs(bare(new[4:]), results(new[:4])).runs.pending == 0


def test_a_damaged_list_of_handouts_is_reported(toy_study):
    study = toy_study()
    study.design(1)
    (study.root / "handed-out.npy").write_bytes(b"")
    with pytest.raises(UserError, match=r"handed-out\.npy cannot be read"):
        study.run(1)


def test_a_corrected_table_is_refused_until_it_is_to_replace(toy_study, on_disk):
    study = toy_study("[design]\nreplicates = 2")
    points = study.design(4)
    study.import_runs(results(points[:3]))
    before = on_disk()
    with pytest.raises(UserError, match=r"run 2 already has other results.*--replace"):
        study.import_runs(results(points[2:3], 2))
    with pytest.raises(UserError, match="which of the results"):
        study.import_runs(results(points[:1], 2).drop(columns="run"), replace=True)
    assert on_disk() == before
    for gain, table in (2, bare(points[:3], 2)), (3, results(points[:3], 3).drop(columns="run")):
        assert "Given new results: 3 runs" in str(study.import_runs(table, replace=True))
        np.testing.assert_array_equal(study.runs.y, gain * points["a"][:3])
    assert study.import_runs(bare(points[:3], 3), replace=True).added == 0


def test_an_imported_failure_with_no_inputs_is_not_retried(toy_study):
    study = toy_study()
    table = results(toy_study(folder="other").design(3)).drop(columns="run")
    table.loc[0, "a"] = table.loc[1, "y"] = np.nan
    study.import_runs(table)
    summary = study.run(3, retry_failed=True)
    assert (summary.attempted, summary.done) == (1, 2)
    assert "is empty" in summary.failures[0][1]


@pytest.mark.parametrize("method", ["latin-hypercube", "sobol"])
def test_replicates_share_a_point_and_not_a_seed(toy_study, toys, method):
    good = toys.model
    text = f'[design]\nmethod = "{method}"\nreplicates = 3'
    study = toy_study(text, model=lambda point, seed: good(point) | {"y": seed})
    study.run(4)
    spacing = study.run(11).design.spacing
    runs, later = study.runs, study.design(4)
    assert len(set(runs.y.values)) == 11
    a = np.concatenate([runs.a, later["a"]]).reshape(5, 3)
    assert (a == a[:, :1]).all()
    assert len(set(a[:, 0])) == 5
    assert spacing == pytest.approx(pdist(np.column_stack([runs.a, np.log10(runs.b) / 2])[::3]).min())
    if method == "sobol":
        np.testing.assert_allclose(a[:, 0], qmc.Sobol(2, rng=1).random(8)[:5, 0])


def test_a_large_design_is_made_of_different_hypercubes(toy_study, monkeypatch):
    monkeypatch.setattr(planning, "RUNS_AT_ONCE", 8)
    a = toy_study().design(24)["a"].to_numpy()
    assert (np.sort((8 * a).astype(int).reshape(3, 8)) == np.arange(8)).all()
    assert len(set(a)) == 24


def test_an_exception_names_the_line_of_the_simulator_and_not_of_its_library(toy_study):
    def model(point, seed):
        return np.linalg.inv(np.zeros((2, 2)))

    line = model.__code__.co_firstlineno + 1
    reason = toy_study(model=model).run(1).failures[0][1]
    assert reason == f"LinAlgError: Singular matrix (test_handouts.py, line {line}, in model)"
