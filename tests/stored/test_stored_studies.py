"""Every study that an earlier version stored still opens whole. `write.py` makes the archives."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ivcore

INPUTS = ["rate", "size", "layers"]


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.zip")), ids=lambda path: path.stem)
def study(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return ivcore.Study.open(tmp_path)


def test_its_runs_are_the_models(study):
    simulate, runs, status = runpy.run_path(study.folder / "model.py")["simulate"], study.runs, study.status()
    assert (status.done, status.failed, status.pending) == (43, 2, 2)
    assert all("too large" in reason for _, reason in status.failures)
    for run in range(runs.sizes["run"]):
        for name, values in simulate(*(runs[name].item(run) for name in INPUTS)).items():
            np.testing.assert_allclose(runs[name][run], values, rtol=1e-12)


@pytest.mark.parametrize("route", ["stacked", "chained"])
def test_its_emulators_predict_the_same(study, route):
    then = pd.read_csv(study.folder / f"{route}.csv")
    points = pd.read_csv(study.folder / "points.csv")[:8]
    now = study.predict(points, list(then.variable.unique()), route).table
    np.testing.assert_allclose(now["mean"], then["mean"], rtol=1e-5)
    np.testing.assert_allclose(now["sd"], then["sd"], rtol=1e-2)


def test_its_region_is_the_same(study):
    points = pd.read_csv(study.folder / "points.csv")
    assert 0 < points.in_region.mean() < 1
    assert list(study.region.contains(points)) == list(points.in_region)


def test_it_goes_on_to_another_wave(study):
    before = study.region.volume
    study.match()
    assert len(study.waves.saved) == 2
    assert 0 < study.region.volume < 1.05 * before
    study.run(3, workers=0, take_back=True)
    assert study.status().done > 43
