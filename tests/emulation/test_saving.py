import json
import subprocess
import sys

import numpy as np
import pytest

import ivcore
from ivcore import UserError


@pytest.fixture
def path(emulator, tmp_path):
    emulator.save(tmp_path / "emulator.zarr")
    return tmp_path / "emulator.zarr"


@pytest.mark.parametrize("route", ["stacked", "chained"])
def test_a_loaded_emulator_predicts_the_same(emulator, fresh, path, route):
    emulator.save(path)
    loaded = ivcore.load(path)
    elements = ["outflow", "level[7]", "peak"]
    assert loaded.predict(fresh, elements, route).table.equals(emulator.predict(fresh, elements, route).table)
    assert loaded.summary.equals(emulator.summary)
    assert [entry.name for entry in path.parent.iterdir()] == ["emulator.zarr"]


def test_a_fresh_process_needs_no_reducer(emulator, path, tmp_path_factory):
    script = (
        "import sys, ivcore; print(ivcore.load(sys.argv[1]).median([1.5, 0.1, 0.5], 'peak')[0, 0]);"
        "assert 'ivcore_reduction' not in sys.modules"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, path], cwd=tmp_path_factory.mktemp("elsewhere"))
    assert np.isclose(float(printed), emulator.median([1.5, 0.1, 0.5], "peak")[0, 0], rtol=1e-9)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: (path / "float64/c/0").unlink(),
        lambda path: (path / "float64/c/0").write_bytes(b"short"),
        lambda path: (path / "float64/c/0").write_bytes((path / "float64/c/0").read_bytes()[::-1]),
        lambda path: (path / "zarr.json").write_text("{"),
        lambda path: (path / "zarr.json").unlink(),
    ],
)
def test_damage_is_noticed_and_saving_again_mends_it(emulator, path, damage):
    damage(path)
    with pytest.raises(UserError, match="damaged"):
        ivcore.load(path)
    emulator.save(path)
    assert ivcore.load(path).runs == emulator.runs


def test_a_newer_format_asks_for_an_upgrade(path):
    metadata = json.loads((path / "zarr.json").read_text())
    metadata["attributes"]["version"] += 1
    (path / "zarr.json").write_text(json.dumps(metadata))
    with pytest.raises(UserError, match="Upgrade ivcore"):
        ivcore.load(path)


def test_saving_never_replaces_other_files(emulator, tmp_path):
    (tmp_path / "thesis.tex").write_text("years of work")
    for target in (tmp_path, tmp_path / "thesis.tex"):
        with pytest.raises(UserError, match="not an emulator"):
            emulator.save(target)
    assert (tmp_path / "thesis.tex").read_text() == "years of work"
