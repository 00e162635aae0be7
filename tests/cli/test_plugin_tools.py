import site
import subprocess
import venv

import pandas as pd
import pytest
from typer.testing import CliRunner

from ivcore.cli import app


def ivcore(*arguments, code=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


@pytest.fixture
def study(tmp_path):
    ivcore("init", tmp_path / "study", "--simulator", "python")
    return tmp_path / "study"


def test_check_shows_a_run_and_stores_nothing(study, tmp_path, on_disk):
    before = on_disk()
    assert "rate = 0.15, loss = 0.025, nitrogen = 50" in ivcore("check", study, "--out", tmp_path / "out.csv")
    assert set(on_disk()) - set(before) == {tmp_path / "out.csv"}
    uptake = pd.read_csv(tmp_path / "out.csv", index_col="variable").loc["uptake"]
    assert uptake.layout == "day: 60 from 1 to 60"
    assert uptake["min"] == pytest.approx(0.15 * 50 / 70)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("harvest =", "yield =", "yield is missing"), ("uptake = {", "uptake = { keep = [99],", "uptake.keep")],
)
def test_check_finds_what_only_a_run_reveals(study, old, new, message):
    (study / "study.toml").write_text((study / "study.toml").read_text().replace(old, new))
    assert message in ivcore("check", study, code=2)


@pytest.mark.parametrize(("name", "message"), [("My Model", "cannot name"), ("gp", "already"), ("study", "exists")])
def test_new_refuses_bad_names(study, tmp_path, on_disk, name, message):
    before = on_disk()
    assert message in ivcore("plugins", "new", tmp_path / name, code=2)
    assert on_disk() == before


def test_scaffolded_plugins_install_pass_their_tests_and_run_a_study(tmp_path):
    pytest.importorskip("hatchling", reason="builds the packages without a network")
    # A new environment that sees this one's libraries, so that nothing is downloaded.
    venv.create(tmp_path / "env", symlinks=True)
    (libraries,) = (tmp_path / "env").glob("lib/*/site-packages")
    (libraries / "outer.pth").write_text(f"import site; site.addsitedir({site.getsitepackages()[0]!r})")

    def run(*arguments):
        command = [tmp_path / "env/bin/python", "-m", *arguments]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    ivcore("plugins", "new", tmp_path / "soil-carbon")
    ivcore("plugins", "new", tmp_path / "line", "--kind", "backend")
    run("pip", "install", "--no-index", "--no-build-isolation", "./soil-carbon", "./line")
    assert "2 passed" in run("pytest", "soil-carbon", "line")
    run("ivcore", "init", "study", "--simulator", "soil-carbon")
    with (tmp_path / "study/study.toml").open("a") as file:
        file.write('[backend]\nplugin = "line"\n')
    assert "20 done" in run("ivcore", "run", "study", "-n", "20", "--workers", "1")
    assert "Fitted to 20" in run("ivcore", "fit", "study")
