import os
import signal
import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import pytest
import xarray as xr
from processes import is_gone, soon

from ivcore import Study, UserError, progress
from ivcore.parallel import cores

MODEL = """
import ctypes, os, subprocess, time
import numpy as np

def noisy(x, seed):
    time.sleep(float(os.environ.get("NAP", 0)))
    return {"y": x + np.random.default_rng(seed).normal()}

def outlasts_the_rest(x):
    if str(x) == os.environ["FIRST"]:
        while not os.path.exists("finished"):
            time.sleep(0.01)
        time.sleep(0.3)
    with open("finished", "a") as file:
        print(x, file=file)
    return {"y": 2 * x}

def leave_a_child():
    with open("children", "a") as file:
        print(subprocess.Popen(["sleep", "60"]).pid, os.getpid(), file=file)

def treacherous(x):
    for stratum in np.atleast_1d(x * 200).astype(int):
        if stratum in (20, 90, 150):
            leave_a_child()
            {20: lambda: ctypes.string_at(0), 90: lambda: os._exit(0), 150: lambda: time.sleep(60)}[stratum]()
    return {"y": 2 * x}

def crashes_once(x):
    return {"y": 2 * x} if (x < 0.95).all() else os.abort()

def holds_the_gil(x):
    leave_a_child()
    ctypes.PyDLL(None).sleep(60)

def threads(x):
    from threadpoolctl import threadpool_info
    return {"y": max(library["num_threads"] for library in threadpool_info())}
"""


@pytest.fixture
def study_of(tmp_path):
    def write(function, options="", folder="study"):
        (root := tmp_path / folder).mkdir()
        (root / "model.py").write_text(MODEL)
        simulator = f'[simulator]\nplugin = "python"\nfunction = "model.py:{function}"\n{options}\n'
        (root / "study.toml").write_text(simulator + "[inputs]\nx = { range = [0, 1] }\n[outputs]\ny = {}")
        return Study.open(root)

    return write


def children(study):
    path = study.root / "children"
    return [int(word) for word in path.read_text().split()] if path.exists() else []


def check_treacherous(study, summary):
    assert (summary.done, summary.failed) == (197, 3)
    reasons = " ".join(reason for _, reason in summary.failures)
    for text in "signal 11", "exit code 0", "time limit of 1 s":
        assert text in reasons
    np.testing.assert_array_equal(study.runs.y, 2 * study.runs.x)
    assert len(children(study)) == 2 * 3, "a run at fault was repeated"
    assert soon(lambda: all(map(is_gone, children(study))))


def test_a_crash_an_exit_and_a_hang_each_cost_one_run_and_leave_no_process(study_of):
    study = study_of("treacherous", "time_limit = 1")
    check_treacherous(study, study.run(200, workers=2))


def test_runs_are_stored_by_id_whatever_order_they_finish_in(study_of, monkeypatch):
    study = study_of("outlasts_the_rest", "time_limit = 60")
    design = study.design(6).x.tolist()
    monkeypatch.setenv("FIRST", str(design[0]))
    study.run(6, workers=2, take_back=True)
    assert np.loadtxt(study.root / "finished")[0] != design[0]
    np.testing.assert_array_equal(study.runs.y, 2 * np.array(design))


def test_a_vectorised_batch_that_crashes_is_halved(study_of):
    study = study_of("crashes_once", "vectorised = true")
    assert study.run(20, workers=2).failed == 1
    assert study.runs.x.max() < 0.95


def test_a_script_with_no_main_guard_equals_the_serial_result(tmp_path):
    (tmp_path / "script.py").write_text(
        "import ivcore, numpy as np\nprint('top')\ngain = 3\n"
        "f = lambda x, seed: {'y': gain * x + np.random.default_rng(seed).normal(size=2)}\n"
        "for workers in 0, 2:\n"
        "    ivcore.Study.from_function(str(workers), f, inputs={'x': (0, 1)}, outputs=['y']).run(50, workers=workers)"
    )
    ran = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=100)
    assert (ran.stdout, ran.stderr) == ("top\n", "")
    serial, parallel = (xr.open_zarr(tmp_path / folder / "runs.zarr", chunks=None) for folder in "02")
    assert (serial.status == 1).all()
    xr.testing.assert_identical(serial, parallel)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_workers_and_their_children_end_with_the_command(study_of, number):
    study = study_of("holds_the_gil")
    with subprocess.Popen([sys.executable, "-m", "ivcore", "run", study.folder, "-n", "1"]) as command:
        assert soon(lambda: children(study))
        command.send_signal(number)
        assert command.wait(20)
    assert soon(lambda: all(map(is_gone, children(study))))
    assert study.status().pending == 1


def test_workers_share_the_cores_among_their_threads(study_of, monkeypatch):
    for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS":
        monkeypatch.delenv(name, raising=False)
    study = study_of("threads")
    study.run(1, workers=cores())
    assert study.runs.y.item() == 1
    assert "OMP_NUM_THREADS" not in os.environ


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": -1}, "whole number from 0"),
        ({"workers": 0}, "Only a worker"),
        ({"workers": 1, "scheduler": "x"}, "not both"),
    ],
)
def test_a_bad_request_changes_nothing(study_of, on_disk, options, message):
    study = study_of("noisy", "time_limit = 1")
    before = on_disk()
    with pytest.raises(UserError, match=message):
        study.run(3, **options)
    assert on_disk() == before


def test_a_missing_extra_is_named(study_of, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(UserError, match=r'pip install "\.\[dask\]"'):
        study_of("noisy").run(3, scheduler="tcp://127.0.0.1:1")


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "env": {"NAP": "0.05"}}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_on_dask_a_crash_or_a_hang_costs_one_run(study_of, client):
    study, workers = study_of("treacherous", "time_limit = 1"), client.run(os.getpid)
    check_treacherous(study, study.run(200, scheduler=client.scheduler.address))
    assert client.run(os.getpid) == workers


def test_killing_a_dask_worker_gives_the_serial_store(study_of, client):
    serial, spread = study_of("noisy", folder="serial"), study_of("noisy", folder="spread")
    victims = [next(iter(client.run(os.getpid).values()))]

    def kill_at_first_result(label, total):
        return nullcontext(lambda steps: victims and os.kill(victims.pop(), signal.SIGKILL))

    serial.run(40, workers=0)
    with progress.shown_by(kill_at_first_result):
        assert spread.run(40, scheduler=client).done == 40
    assert not victims
    xr.testing.assert_identical(*(xr.open_zarr(study.runs_path, chunks=None) for study in (serial, spread)))
