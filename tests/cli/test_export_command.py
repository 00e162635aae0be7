import re
import shutil
import subprocess

import numpy as np
import pytest
from exported_code import Compiled
from typer.testing import CliRunner

from ivcore import UserError
from ivcore.cli import app

needs_compilers = pytest.mark.skipif(not all(map(shutil.which, ["gcc", "gfortran"])), reason="needs gcc and gfortran")


def ivcore(*arguments, code=0):
    result = CliRunner().invoke(app, [*map(str, arguments)])
    assert result.exit_code == code, result.output
    return result.output


@pytest.fixture
def study(toy_study):
    study = toy_study('[[constraints]]\nelement = "flux[10]"\nmin = 5\n', folder="my study")
    study.run(30, workers=0)
    return study


@needs_compilers
def test_the_printed_command_builds_the_example(study, tmp_path):
    assert "ivcore fit" in ivcore("export", study.folder, "--language", "c", code=2)
    expected = study.fit().predict({"a": 0.5, "b": 1}, ["y", "flux[10]"])
    for language, more in ("c", []), ("Fortran", ["--out", tmp_path / "e.F90", "--name", "toy"]):
        said = ivcore(
            "export", study.folder, "--language", language, "--elements", "y", "--elements", "flux[10]", *more
        )
        assert "Results, in order: y, flux[10]" in said
        printed = subprocess.check_output(said.partition("Try it: ")[2], shell=True, cwd=tmp_path, text=True)
        numbers = np.array(re.findall(r"mean (\S+) sd (\S+)", printed), dtype=float)
        np.testing.assert_allclose(numbers.T, [expected.mean[0], expected.sd[0]], atol=1e-5)
    assert (study.folder / "emulator.c").exists()
    assert "end the name with .c" in ivcore("export", study.folder, "--language", "c", "--out", "e.f90", code=2)
    assert "Did you mean" in ivcore("export", study.folder, "--language", "c", "--elements", "flx", code=2)


def test_after_waves(study, tmp_path):
    first = study.fit()
    with pytest.raises(UserError, match="ivcore match"):
        study.export("c", region=True)
    study.match()
    with pytest.raises(UserError, match="ivcore fit"):
        study.export("c", region=True)
    study.run(15, workers=0)
    latest, points = study.fit(), study.region.sample(20).to_numpy()
    whole, inside = study.export("c"), study.export("c", name="inside", region=True)
    assert f"fitted to {first.runs} runs" in whole.source
    assert f"fitted to {latest.runs} runs" in inside.source
    assert "first wave's" in whole.notes[0]
    assert "only in the region that wave 1 left" in inside.source
    assert Compiled(inside, tmp_path).error(latest, points) < 1e-6
