import json
import os
import shutil
import subprocess
import sys
import time
import warnings

import numpy as np
import pytest
import xarray as xr

from ivcore import UserError
from ivcore.runs import dataset, group
from ivcore.runs.results import Failure, Results
from ivcore.runs.store import DONE, write_lock


def plain(path):
    with warnings.catch_warnings(action="error"):
        return xr.open_zarr(path).load()


def test_xarray_opens_it_without_warnings_as_it_grows(toy_study):
    study = toy_study()
    study.run(5), study.run(12)
    stored = plain(study.runs_path)
    assert (stored.attrs["format"], stored.attrs["version"]) == ("ivcore-runs", 1)
    assert set(stored.data_vars) == {"a", "b", "layers", "flux", "y", "status", "error", "wave", "seed"}
    assert stored.run.values.tolist() == list(range(12))
    assert (stored.status == 1).all()
    assert (stored.wave == 1).all()
    assert stored.flux.attrs["unit"] == "days since sowing"
    np.testing.assert_allclose(stored.flux, stored.a * stored.day + stored.b)


def test_no_name_breaks_the_store(toy_study):
    names = ["kg/ha", "kg_ha", "..", "zarr.json", "status", "seed", "Y", "y", "débit d'eau", "__x", "con", "é" * 300]
    text = '[inputs]\n"../up" = { range = [0, 1] }\n[outputs]\n' + "".join(f'"{name}" = {{}}\n' for name in names)
    study = toy_study(text, "undeclared", lambda p, s: {name: p["../up"] + at for at, name in enumerate(names)})
    assert study.run(3).done == 3
    runs, stored = study.runs, plain(study.runs_path)
    by_long_name = {array.attrs.get("long_name"): array for array in stored.values()}
    for at, name in enumerate(names):
        np.testing.assert_array_equal(runs[name], runs["../up"] + at)
        np.testing.assert_array_equal(by_long_name[name], runs[name])
    assert "débit d'eau" in stored
    assert {entry.name for entry in study.folder.iterdir()} <= {"study.toml", "runs.zarr", ".runs.zarr.lock"}


def test_one_dimension_name_may_have_two_sets_of_labels(toy_study):
    result = {
        name: xr.DataArray([1, 2], {"t": labels}) for name, labels in [("p", [0, 1]), ("q", [5, 6]), ("r", [0, 1])]
    }
    text = "[inputs]\na = { range = [0, 1] }\n[outputs]\np = {}\nq = {}\nr = {}"
    study = toy_study(text, "undeclared", lambda point, seed: result)
    study.run(2)
    for runs in study.runs, plain(study.runs_path):
        assert (runs.p.dims, runs.q.dims, runs.r.dims) == (("run", "t"), ("run", "t_2"), ("run", "t"))
        assert runs.t_2.values.tolist() == [5, 6]


def test_outcomes_may_come_in_any_order(toy_study):
    study = toy_study()
    study.run(1)
    store = study.store()
    store.append({name: np.zeros(9000) for name in ("a", "b", "layers")}, np.zeros(9000, int), wave=2)

    def results(*ids):
        values = {"y": np.array(ids, float), "flux": np.ones((len(ids), 3))}
        return Results(np.array(ids), values, {"y": {}, "flux": {"day": (10, 20, 30)}})

    store.write([results(8999, 3), Failure(5000, "late"), Failure(4, "early"), results(4096)])
    store.write([results(2)])
    stored = plain(study.runs_path)
    assert stored.y.dropna("run")[1:].values.tolist() == study.runs.run[1:].values.tolist() == [2, 3, 4096, 8999]
    assert stored.error[[4, 5000]].values.tolist() == ["early", "late"]


def test_a_crash_after_any_write_leaves_a_store_that_opens_and_finishes(toy_study, toys, tmp_path, monkeypatch):
    study = toy_study("[inputs]\nb = { value = 1 }")
    write, snapshots = group.write_durably, []

    def write_and_copy(path, data):
        write(path, data)
        if study.runs_path.exists():
            snapshots.append(shutil.copytree(study.runs_path, tmp_path / f"crash{len(snapshots)}" / "runs.zarr"))

    with monkeypatch.context() as patch:
        patch.setattr(group, "write_durably", write_and_copy)
        patch.setattr(group, "_WRITES_AT_ONCE", 1)
        study.run(3), study.run(5)
    assert len(snapshots) > 40
    for snapshot in snapshots:
        stored = xr.open_zarr(snapshot, chunks=None)
        done = stored.isel(run=stored.status == DONE)
        if done.run.size:
            np.testing.assert_allclose(done.flux, done.a * done.day + 1)
        resumed = toy_study("[inputs]\nb = { value = 1 }", folder=snapshot.parent.name)
        assert resumed.run(5).attempted == 5 - done.run.size
        runs = resumed.runs
        assert runs.run.values.tolist() == list(range(5))
        np.testing.assert_allclose(runs.y, np.sin(runs.a))


def test_every_file_reaches_the_disk_before_it_takes_its_name(toy_study, monkeypatch):
    synced, fsync = set(), os.fsync
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino) or fsync(descriptor))
    study = toy_study()
    study.run(3)
    assert {path.stat().st_ino for path in study.runs_path.rglob("*")} <= synced


HANGS_AT_RUN_5 = """
import itertools, sys, time, ivcore, toy_simulators as toys
good, count = toys.model, itertools.count()
toys.model = lambda point, seed: good(point) if next(count) < 5 else time.sleep(600)
ivcore.Study.open(sys.argv[1]).run(12)
"""


def test_runs_are_stored_during_a_long_one_and_a_killed_writer_frees_the_lock(toy_study):
    study, unbroken = toy_study(), toy_study(folder="unbroken")
    with subprocess.Popen([sys.executable, "-c", HANGS_AT_RUN_5, study.folder]) as writer:
        try:
            deadline = time.monotonic() + 60
            while study.status().done < 5 and time.monotonic() < deadline:
                time.sleep(0.1)
            with pytest.raises(UserError, match="Another process is writing"):
                study.run(12)
        finally:
            writer.kill()
    assert (study.status().done, study.status().pending) == (5, 7)
    assert study.run(12).attempted == 7
    unbroken.run(12)
    xr.testing.assert_identical(plain(study.runs_path), plain(unbroken.runs_path))


def test_a_second_writer_in_the_same_process_is_refused(toy_study):
    study = toy_study()
    with write_lock(study.runs_path), pytest.raises(UserError, match="Another process"):
        study.run(1)


def test_a_full_disk_stops_the_runs(toy_study, toys, monkeypatch):
    calls, good, write = [], toys.model, group.write_durably

    def full(path, data):
        if path.parent.name == "y":
            raise OSError(28, "No space left on device")
        write(path, data)

    study = toy_study(model=lambda point, seed: calls.append(time.sleep(0.01)) or good(point))
    monkeypatch.setattr(group, "write_durably", full)
    with pytest.raises(UserError, match="No space left"):
        study.run(1000)
    assert len(calls) < 1000
    assert study.status().pending == 1000


def flip(path):
    data = bytearray(path.read_bytes())
    data[3] ^= 1
    path.write_bytes(data)


def make_newer(store):
    root = json.loads((store / "zarr.json").read_text())
    root["attributes"]["version"] = 2
    (store / "zarr.json").write_text(json.dumps(root))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda store: flip(store / "flux" / "c.0.0"), "damaged"),
        (lambda store: flip(store / "status" / "c.0"), "damaged"),
        (lambda store: (store / "a" / "c.0").unlink(), "damaged"),
        (lambda store: (store / "y" / "c.0").write_bytes(b""), "damaged"),
        (lambda store: shutil.rmtree(store / "day"), "damaged"),
        (lambda store: (store / "zarr.json").unlink(), "damaged"),
        (lambda store: (store / "zarr.json").write_text('{"attributes": {}}'), "not a store of runs"),
        (make_newer, "version 2.*Upgrade ivcore"),
    ],
)
def test_damage_is_reported_and_nothing_changes(toy_study, on_disk, damage, message):
    study = toy_study()
    study.run(4)
    damage(study.runs_path)
    before = on_disk()
    for action in study.status, study.fit, lambda: study.run(8), lambda: study.runs:
        with pytest.raises(UserError, match=f"runs.zarr.*{message}"):
            action()
    assert on_disk() == before


def test_a_large_ensemble_is_read_on_use(toy_study, toys, monkeypatch):
    good = toys.model
    study = toy_study(model=lambda point, seed: good(point) if point["a"] > 0.2 else {})
    study.run(10)
    loaded = study.runs
    monkeypatch.setattr(dataset, "MOST_BYTES_LOADED", 0)
    lazy = study.runs
    for selection in {}, {"run": 2}, {"run": [5, 1, 1], "day": [2, 0]}, {"run": slice(None, None, -2), "day": 1}:
        xr.testing.assert_identical(lazy.isel(selection).compute(), loaded.isel(selection))
    toy_study("gain = 2").run(10, on_change="restart")
    with pytest.raises(UserError, match="was replaced"):
        lazy.flux.to_numpy()
