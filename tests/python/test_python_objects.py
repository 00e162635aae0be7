import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from typer.testing import CliRunner

from ivcore import Input, Study, UserError
from ivcore.cli import app

CELL = """
import dataclasses, functools, re
import numpy as np, pandas as pd
from numpy import sin
table, names, frame = np.arange(3.0), {"a", "b", "c"}, pd.DataFrame({"k": [1.5], "s": ["t"]})
pattern = re.compile("a+")
@dataclasses.dataclass
class Soil:
    depth: float = 7
    @property
    def water(self):
        return self.depth * 11
    @staticmethod
    def heat():
        return 19
soil = Soil(13)
@functools.wraps(sin)
def helper(x, power=2):
    return sin(x) ** power if x < 5 else helper(x - 5)
def make(gain):
    def simulate(x):
        return {"y": gain * helper(x) + sum(table[i] for i in range(len(names))) + soil.water + frame.k[0], 0: pattern}
    return simulate
function = make(17)
"""


def made(folder, function, **keys):
    return Study.from_function(folder, function, **{"inputs": {"x": (1, 2)}, "outputs": ["y"], **keys})


def fingerprint(folder, cell):
    exec(cell, namespace := {"__name__": "__main__"})
    return made(folder, namespace["function"]).simulator.fingerprint()


@pytest.mark.parametrize(
    "edit",
    [("17", "18"), ("3.0", "4.0"), ("power=2", "power=3"), ("** p", "* p"), ("11", "12"), ("13", "14"),
     ("1.5", "2.5"), ("19", "20")],
)  # fmt: skip
def test_the_fingerprint_follows_what_the_function_reaches(tmp_path, edit):
    assert fingerprint(tmp_path, CELL) != fingerprint(tmp_path, CELL.replace(*edit))


def test_the_fingerprint_survives_comments_and_a_new_process(tmp_path):
    cell = "# note\n\nunused = 1" + CELL.replace("simulate(x):\n", 'simulate(x):\n        """Doc."""\n')
    cell += "import ivcore\nivcore.Study.from_function('.', function, inputs={'x': (1, 2)}, outputs=['y'])"
    subprocess.run([sys.executable, "-c", cell], cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": "5"}, check=True)
    assert Study.open(tmp_path).simulator.fingerprint() == fingerprint(tmp_path, CELL)


def test_a_closure_runs_resumes_and_is_fitted_by_the_cli(tmp_path):
    def cell(gain):
        return made(
            tmp_path,
            lambda x, offset: {"flux": gain * x, "y": gain * x + offset},
            inputs={"x": Input(range=(1, 2), scale="log"), "offset": 4},
            intermediates={"flux": {"unit": "g"}},
            seed=3,
        )

    assert cell(3).run(12, workers=1).attempted == 12
    assert cell(3).run(20, workers=0).attempted == 8
    np.testing.assert_allclose(cell(3).runs.y, 3 * cell(3).runs.x + 4)
    for command in ("fit", "validate"):
        assert CliRunner().invoke(app, [command, str(tmp_path)]).exit_code == 0
    with pytest.raises(UserError, match="is in no file"):
        Study.open(tmp_path).run(30)
    with pytest.raises(UserError, match="code or files have changed"):
        cell(4).run(30)
    assert cell(3).status().emulator == "current"


def test_lines_added_by_hand_are_kept(tmp_path):
    path = made(tmp_path, lambda x: {"y": x}).file_path
    path.write_text(path.read_text() + '[design]\nmethod = "sobol"\n')
    assert made(tmp_path, lambda x: {"y": x}, title="Again").file.design.method == "sobol"


def test_mistakes_change_nothing(tmp_path, on_disk):
    Study.create(tmp_path / "other", simulator="python")
    before, lock = on_disk(), threading.Lock()
    for folder, function, keys, message in [
        ("other", abs, {}, "was not made from a function"),
        ("new", 3, {}, "should be a function"),
        ("new", lambda x: lock, {}, "cannot be copied"),
        ("new", abs, {"inputs": {"x": (2, 1)}}, "inputs.x: the range is reversed"),
        ("new", abs, {"outputs": "run"}, "names the dimension"),
        ("new", abs, {"sead": 1}, "Did you mean 'seed'"),
    ]:
        with pytest.raises(UserError, match=message):
            made(tmp_path / folder, function, **keys)
    assert on_disk() == before
