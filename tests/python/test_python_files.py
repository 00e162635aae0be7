import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from ivcore import Study, UserError
from ivcore.testing import check_simulator

EXAMPLE = Path(__file__).parents[2] / "docs/examples/python"
MODEL = "import helper\ndef simulate(x):\n    return {'y': helper.gain * x}\n"


@pytest.fixture
def study(tmp_path):
    def write(files, folder="study", function="model.py:simulate", options=""):
        text = f'[simulator]\nplugin = "python"\nfunction = "{function}"\n{options}\n'
        for name, content in {"study.toml": text + "[inputs]\nx.range = [1, 2]\n[outputs.y]", **files}.items():
            (tmp_path / folder / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / folder / name).write_text(content)
        return Study.open(tmp_path / folder)

    return write


def y(study, seed=0):
    return study.simulator.run({"x": 2.0}, seed)["y"]


def test_studies_with_modules_of_one_name_keep_their_own(study):
    lazy = "def simulate(x):\n    import helper\n    return {'y': helper.gain * x}"
    first = study({"model.py": lazy, "helper.py": "gain = 3"}, "first")
    second = study({"model.py": MODEL, "helper.py": "gain = 5"}, "second")
    assert [y(first), y(second), y(first), y(second)] == [6, 10, 6, 10]


def test_an_open_study_runs_the_code_that_it_fingerprinted(study):
    before = study({"model.py": MODEL, "helper.py": "gain = 3"})
    after = study({"helper.py": "gain = 4"})
    assert [y(before), y(after), pickle.loads(pickle.dumps(before.simulator)).run({"x": 2}, 0)["y"]] == [6, 8, 6]


@pytest.mark.parametrize(
    ("edit", "matters"),
    [
        ({"model.py": '"""About."""\n# note\n\n' + MODEL.replace(":\n", ':\n    """Doc."""\n')}, False),
        ({"unused.py": "a = 1"}, False),
        ({"model.py": MODEL.replace("*", "+")}, True),
        ({"parts/deep.py": "gain = 0.0"}, True),
        ({"parts/deep.py": "gain = False"}, True),
        ({"data.csv": "2"}, True),
    ],
)
def test_the_fingerprint_follows_code_and_data_only(study, edit, matters):
    files = {"model.py": MODEL, "helper.py": "from parts import gain", "data.csv": "1"}
    files |= {"parts/__init__.py": "from .deep import gain", "parts/deep.py": "gain = 0"}
    before, after = (study(written, options='files = ["data.csv"]') for written in (files, edit))
    assert (before.simulator.fingerprint() != after.simulator.fingerprint()) == matters
    assert y(before) == 0


def test_it_gets_a_seed_on_asking_and_works_in_the_studys_folder(study):
    code = "def simulate(x, seed):\n    with open('data') as file:\n        return {'y': seed + int(file.read())}"
    here = Path.cwd()
    assert y(study({"code/model.py": code, "data": "30"}, function="code/model.py:simulate"), seed=7) == 37
    assert Path.cwd() == here


def test_a_module_may_be_local_or_installed(study, tmp_path, monkeypatch):
    files = {"crop_kit/__init__.py": "", "crop_kit/core.py": MODEL.replace("import", "from . import")}
    assert y(study(files | {"crop_kit/helper.py": "gain = 3"}, "site", "crop_kit.core:simulate")) == 6
    monkeypatch.syspath_prepend(tmp_path / "site")
    (tmp_path / "site/crop_kit/helper.py").write_text("gain = 4")
    before = study({}, function="crop_kit.core:simulate")
    assert y(before) == 8
    (tmp_path / "site/crop_kit/helper.py").write_text("gain = 5")
    assert study({}, function="crop_kit.core:simulate").simulator.fingerprint() != before.simulator.fingerprint()
    del sys.modules["crop_kit"]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("model.py", "write it as"),
        ("absent.py:f", "there is no file"),
        ("absent.module:f", "there is no module"),
        ("bad.py:f", "not valid Python.*line 1"),
        ("model.v2.py:f", "extra dot"),
        ("queue.py:f", "a module of that name"),
    ],
)
def test_mistakes_are_named(study, function, message):
    with pytest.raises(UserError, match=f"simulator: function: .*{message}"):
        study({"bad.py": "def f(:", "model.v2.py": "", "queue.py": ""}, function=function)


def test_it_may_return_a_dataset(study):
    code = "import xarray\ndef simulate(x):\n    return xarray.Dataset({'y': ('t', [x, 2 * x])}, {'t': [5, 9]})"
    (made := study({"model.py": code})).run(2, workers=0)
    np.testing.assert_allclose(made.runs.y.sel(t=9), 2 * made.runs.x)


def test_a_new_study_runs_at_once_on_workers(tmp_path):
    study = Study.create(tmp_path, simulator="python")
    check_simulator(study)
    assert study.run(6, workers=1).done == 6
    runs = study.runs
    np.testing.assert_allclose(runs.harvest, 1 + (runs.uptake - runs.respiration).sum("day"))


def test_the_vectorised_example(tmp_path):
    study = Study.open(shutil.copytree(EXAMPLE, tmp_path / "study"))
    check_simulator(study)
    assert hasattr(study.simulator, "run_batch")
    assert study.run(30, workers=1).done == 30
    runs = study.runs
    np.testing.assert_allclose(runs.peak, 100 + (runs.infection - runs.recovery).cumsum("day").max("day"))
