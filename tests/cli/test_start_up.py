"""What a fresh process loads and compiles."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ivcore_gp
from ivcore import Study

HEAVY = {"matplotlib", "numba", "pandas", "SALib", "scipy.linalg", "scipy.stats", "sklearn", "xarray"}
PREDICTING = {"pandas", "numba", "scipy.linalg"}


def loaded_by(code, *arguments):
    """The packages that a fresh process has imported once it has run `code`."""
    code = f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); {code}"
    result = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True)
    return set(result.stdout.splitlines()[-1].split())


MAIN = "import runpy; runpy.run_module('ivcore', run_name='__main__')"


@pytest.mark.parametrize("arguments", [["import ivcore"], [MAIN, "--help"]])
def test_help_and_import_load_nothing_heavy(arguments):
    loaded = loaded_by(*arguments)
    assert "ivcore" in loaded
    assert not loaded & {"scipy", "numba", "SALib", "zarr", "matplotlib", "pandas", "pydantic", "numpy", "rich"}


def test_running_loads_only_what_it_uses(toy_study):
    loaded = loaded_by(MAIN, "run", toy_study().folder, "-n", "3")
    assert "zarr" in loaded
    assert not loaded & {"scipy", "numba", "SALib", "matplotlib", "pandas", "xarray"}


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    """A folder with points, and two studies: one that is new, and one with its analyses and a wave."""
    folder = tmp_path_factory.mktemp("start-up")
    for name in "new", "study":
        (folder / name).mkdir()
        (folder / name / "model.py").write_text("def run(a, b):\n    return {'flux': a * b, 'y': (a * b) ** 2 + a}\n")
        (folder / name / "study.toml").write_text(
            """
            simulator = { plugin = "python", function = "model.py:run" }
            inputs = { a = { range = [0, 1] }, b = { range = [1, 2] } }
            intermediates = { flux = { transform = "none" } }
            outputs = { y = { transform = "none" } }
            constraints = [{ element = "y", max = 2 }]
            """
        )
    (folder / "points.csv").write_text("a,b\n0.5,1.5\n")
    study = Study.open(folder / "study")
    study.run(35, workers=0)
    study.fit()
    study.validate()
    study.sensitivity()
    study.match()
    return folder


@pytest.mark.parametrize(
    ("command", "used"),
    [
        ("status study", set()),
        ("design new -n 5", {"pandas"}),
        ("predict study points.csv", PREDICTING),
        ("validate study", {"pandas"}),
        ("sensitivity study", {"pandas"}),
    ],
)
def test_a_command_loads_only_what_it_uses(analysed, monkeypatch, command, used):
    monkeypatch.chdir(analysed)
    assert loaded_by(MAIN, *command.split()) & HEAVY == used


def test_kernels_are_compiled_once_where_the_installation_cannot_be_written(tmp_path):
    package = tmp_path / "site" / "ivcore_gp"
    shutil.copytree(Path(ivcore_gp.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in the folder's place stops even the superuser.
    (package / "__pycache__").touch()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {"PYTHONPATH": str(package.parent), "HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    code = (
        "import numpy as np; from ivcore_gp.loops import place; one, points = np.ones(1), np.empty((1, 1));"
        "place(np.full((1, 1), 0.25), np.zeros(1, np.int64), 2 * one, 0 * one, points, np.empty(8));"
        "print(points.item(), len(place.stats.cache_hits))"
    )
    printed = [subprocess.check_output([sys.executable, "-c", code], env=environment, text=True) for _ in range(2)]
    assert printed == ["0.5 0\n", "0.5 1\n"]
