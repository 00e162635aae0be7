import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from typer.testing import CliRunner

import ivcore
from ivcore import Study, UserError
from ivcore.cli import app

NAMES = {"inputs": ["a", "b"], "intermediates": ["flux"], "outputs": ["y"]}


def simulated(points):
    a, b = points["a"], points["b"]
    return points.assign(**{"flux[10]": a * b, "flux[20]": a - b, "y": a + 10 * b})


def table(count=12, seed=0):
    return simulated(pd.DataFrame(np.random.default_rng(seed).random((count, 2)), columns=["a", "b"]))


def counts(study):
    status = study.status()
    return status.done, status.failed, status.pending


def edited(study, old, new):
    study.file_path.write_text(study.file_path.read_text().replace(old, new))
    return Study.open(study.folder)


@pytest.fixture
def empty(tmp_path):
    (tmp_path / "study.toml").write_text(
        "[inputs]\na = { range = [0, 1] }\nb = { range = [0, 1] }\n[intermediates]\nflux = {}\n[outputs]\ny = {}\n"
    )
    return Study.open(tmp_path)


@pytest.mark.parametrize("kind", ["csv", "tsv", "xlsx", "nc", "zarr"])
def test_each_format_gives_the_same_runs_and_adds_nothing_twice(tmp_path, kind):
    given, path = table(), tmp_path / f"runs.{kind}"
    flux = xr.DataArray(given[["flux[20]", "flux[10]"]].T.values, dims=("day", "member"), coords={"day": [20, 10]})
    dataset = xr.Dataset({name: ("member", given[name].values) for name in ("a", "b", "y")} | {"flux": flux})
    {
        "csv": lambda: given.to_csv(path),
        "tsv": lambda: given.to_csv(path, sep="\t", index=False, decimal=","),
        "xlsx": lambda: given.to_excel(path, startrow=2),
        "nc": lambda: dataset.to_netcdf(path),
        "zarr": lambda: dataset.to_zarr(path, consolidated=False),
    }[kind]()
    study = Study.from_runs(tmp_path / "s", path, **NAMES)
    runs = study.runs
    np.testing.assert_allclose(runs["y"], given["y"], rtol=1e-15 * (kind == "xlsx"))
    np.testing.assert_allclose(runs["flux"].sel({runs["flux"].dims[1]: 20}), given["flux[20]"])
    assert study.specification.inputs["a"].range == (runs["a"].min(), runs["a"].max())
    assert study.import_runs(path, given, dataset, study.runs, study.runs_path).added == 0


def test_a_grown_shuffled_copy_adds_only_what_is_new_and_replicates_stay(tmp_path):
    given = table()
    given.loc[3, "y"] = np.inf
    given.loc[4, "a"] = np.nan
    first = pd.concat([given, given[:2], given[:1].assign(y=7.0)])
    study = Study.from_runs(tmp_path / "s", first, **NAMES)
    assert counts(study) == (13, 2, 0)
    summary = study.import_runs(pd.concat([first, given[:1], table(3, 1) + 1]).sample(frac=1, random_state=0))
    assert (summary.added, summary.known) == (4, 15)
    assert "Outside the inputs' ranges, and kept: 3 runs" in str(summary)
    assert np.isfinite(study.design(5)).all(axis=None)


@pytest.mark.parametrize(
    ("dropped", "digits"), [([], "%r"), (["run"], "%.4f"), ([], "%.2g"), (["a", "b"], "%r"), (["run"], "%.3e")]
)
def test_designed_runs_come_back_in_any_order_and_in_parts(empty, dropped, digits):
    points = empty.design(20)
    pd.testing.assert_frame_equal(empty.design(20), points)
    results = simulated(points)
    results[["a", "b"]] = results[["a", "b"]].map(lambda value: float(digits % value))
    shuffled = results.sample(frac=1, random_state=1).drop(columns=dropped)
    assert empty.import_runs(shuffled[:7]).runs.pending == 13
    assert empty.import_runs(shuffled).added == 13
    assert counts(empty) == (20, 0, 0)
    np.testing.assert_array_equal(empty.runs["y"], results["y"])
    np.testing.assert_array_equal(empty.runs["a"], points["a"])


def test_rows_are_never_tied_to_the_wrong_run(empty):
    results = simulated(empty.design(30))
    with pytest.raises(UserError, match="not the inputs that were designed for run 0"):
        empty.import_runs(table().assign(run=range(12)))
    with pytest.raises(UserError, match="no run 30"):
        empty.import_runs(results.assign(run=results["run"] + 1).drop(columns=["a", "b"]))
    grid = simulated(pd.DataFrame([(a / 10, b / 10) for a in range(11) for b in range(11)], columns=["a", "b"]))
    assert empty.import_runs(grid).runs.pending == 30
    empty.import_runs(results.assign(run=results["run"] + 1))
    np.testing.assert_array_equal(empty.runs["y"][:30], results["y"])
    with pytest.raises(UserError, match="already has other results"):
        empty.import_runs(results.assign(run=results["run"] + 1).drop(columns=["a", "b"]))


def test_a_failure_is_mended_and_not_brought_back(empty):
    results = simulated(empty.design(4))
    broken = results.assign(y=[1.0, np.nan, 1.0, 1.0])
    assert "y is empty" in str(empty.import_runs(broken))
    assert "now done: 1 run" in str(empty.import_runs(results[1:2]))
    assert empty.import_runs(broken, broken.drop(columns="run")).added == 0
    assert counts(empty) == (4, 0, 0)


def test_integer_points_that_repeat_keep_their_own_results(empty):
    study = edited(empty, "[0, 1]", "[0, 1], integer = true")
    points = study.design(12)
    assert points["a"].dtype.kind == "i"
    results = simulated(points).assign(y=points["run"] // 6)
    study.import_runs(results[6:][::-1])
    study.import_runs(results[:6])
    np.testing.assert_array_equal(study.runs["y"], results["y"])
    with pytest.raises(UserError, match="is not whole"):
        study.import_runs(table())


def test_a_variable_added_later_is_filled_in(tmp_path):
    given = table().assign(z=[*range(11), np.nan])
    study = edited(Study.from_runs(tmp_path / "s", given, **NAMES), "y = {}", "y = {}\nz = {}")
    assert "ivcore import" in study.status().next_step
    with pytest.raises(UserError, match="leave 7 of them without"):
        study.import_runs(given[:5])
    assert "now have z" in str(study.import_runs(given[5:], given[:5]))
    assert counts(study) == (11, 1, 0)
    np.testing.assert_array_equal(study.runs["z"], range(11))


def test_a_grid_of_inputs_and_a_mask_come_from_a_dataset(tmp_path):
    grid = xr.Dataset(coords={"a": [0.1, 0.2, 0.4], "b": [1, 2]})
    grid["y"] = grid["a"] + 10 * grid["b"]
    grid["flux"] = grid["y"] * xr.DataArray([1, np.nan, 2], dims="cell")
    study = Study.from_runs(tmp_path / "s", grid, **NAMES)
    assert counts(study) == (6, 0, 0)
    assert study.specification.inputs["b"].integer
    np.testing.assert_array_equal(study.runs["flux"][:, 2], 2 * (study.runs["a"] + 10 * study.runs["b"]))
    assert study.import_runs(grid).added == 0


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda given: given.assign(y="high"), "y is 'high'"),
        (lambda given: given.rename(columns={"y": "yy"}), "no column 'y'.*'yy'"),
        (lambda given: given.drop(columns="b"), "'b'"),
        (lambda given: given[:0], "0 runs"),
    ],
)
def test_bad_input_changes_nothing(tmp_path, on_disk, spoil, message):
    study = Study.from_runs(tmp_path / "s", table(), **NAMES)
    before = on_disk()
    with pytest.raises(UserError, match=message):
        study.import_runs(table(seed=1), spoil(table(seed=2)))
    with pytest.raises(UserError, match=message):
        Study.from_runs(tmp_path / "new" / "s", spoil(table()), **NAMES)
    assert on_disk() == before
    assert not (tmp_path / "new").exists()


def test_empty_constant_and_oddly_named_columns(tmp_path):
    with pytest.raises(UserError, match=r"No run is complete.*y is empty"):
        Study.from_runs(tmp_path / "s", table().assign(y=np.nan), **NAMES)
    given = table().assign(year=2003).rename(columns={"a": "débit / s", "y": 'kg/ha "dry"'})
    study = Study.from_runs(tmp_path / "s", given, inputs=["débit / s", "year"], outputs=['kg/ha "dry"'])
    assert study.specification.inputs["year"].value == 2003
    with pytest.raises(UserError, match="fixes it at 2003"):
        study.import_runs(given.assign(year=2004))
    with pytest.raises(UserError, match="same elements"):
        Study.from_runs(tmp_path / "t", table(), table().drop(columns="flux[20]"), **NAMES)


def test_recorded_runs_that_raise_or_stop_short_are_failures(empty, tmp_path):
    def run_model(days, error=None):
        with ivcore.record(tmp_path / "runs.jsonl", {"a": 0.5, "b": np.float32(0.25)}) as run:
            for day in np.arange(days):
                run.add("flux", day / 3, day=day)
            run.add("y", 1)
            if error:
                raise error

    for days in (2, 3, 3):
        run_model(days)
    with pytest.raises(ZeroDivisionError):
        run_model(3, ZeroDivisionError("dry pond"))
    text = str(empty.import_runs(tmp_path / "runs.jsonl"))
    assert "flux is (day: 2)" in text
    assert "ZeroDivisionError: dry pond" in text
    assert empty.runs["flux"].values.tolist() == [[0, 1 / 3, 2 / 3]] * 2
    assert empty.import_runs(tmp_path / "runs.jsonl", tmp_path / "runs.jsonl").added == 0


def test_many_light_processes_record_to_one_file(empty, tmp_path):
    program = (
        "import sys, ivcore\n"
        "for k in range(5):\n"
        "    with ivcore.record(sys.argv[1], {'a': int(sys.argv[2]) / 4, 'b': k / 5}) as run:\n"
        "        for day in range(2000): run.add('flux', day / 7, day=day)\n"
        "        run.add('y', k)\n"
        "assert not {'numpy', 'pydantic'} & set(sys.modules)"
    )
    path = tmp_path / "all.jsonl"
    processes = [subprocess.Popen([sys.executable, "-c", program, path, str(k)]) for k in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    path.write_bytes(path.read_bytes() + b'\n{"format":"ivcore-record","vers')
    assert "cut short" in str(empty.import_runs(path))
    assert counts(empty) == (20, 0, 0)


@pytest.mark.parametrize(
    "words", ["", "--table t.csv", "--simulator npzd --inputs a", "--simulator npzd --model t.csv"]
)
def test_init_refuses_options_that_do_not_go_together(tmp_path, words):
    assert CliRunner().invoke(app, ["init", str(tmp_path / "s"), *words.split()]).exit_code == 2
    assert not (tmp_path / "s").exists()


@pytest.mark.skipif("IVCORE_REAL_DATA" not in os.environ, reason="IVCORE_REAL_DATA is not set")
def test_real_tables_keep_their_failures_and_replicates(tmp_path):
    data = Path(os.environ["IVCORE_REAL_DATA"])
    jules = data / "jules" / "wave00.csv"
    study = Study.from_runs(tmp_path / "j", jules, inputs=pd.read_csv(jules).columns[:32], outputs=["nbp_lnd_sum"])
    assert counts(study) == (475, 24, 0)
    sir = data / "sir" / "stochastic_training.csv"
    study = Study.from_runs(tmp_path / "s", sir, inputs=["aSI", "aIR", "aSR"], outputs=["I50"])
    assert study.import_runs(sir).added == 0
    assert counts(study) == (3000, 0, 0)


def test_runs_under_another_fixed_value_are_mixed_only_when_asked(tmp_path):
    study = Study.from_runs(tmp_path / "s", table().assign(b=2.5), **NAMES)
    study = edited(study, "value = 2.5", "value = 3.5")
    with pytest.raises(UserError, match="--on-change keep"):
        study.design(3)
    assert study.import_runs(table(seed=1).assign(b=3.5), on_change="keep").added == 12
    assert study.design(3)["b"].tolist() == [3.5] * 3
    with pytest.raises(UserError, match="pending runs have another b"):
        edited(study, "value = 3.5", "value = 4.5").design(3, on_change="keep")
