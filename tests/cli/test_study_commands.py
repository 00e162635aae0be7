import pandas as pd
import pytest
from typer.testing import CliRunner

from ivcore.cli import app
from ivcore.plugin import discovery


def ivcore(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_from_init_to_fit(toys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    good = toys.model
    monkeypatch.setattr(toys, "model", lambda point, seed: good(point) if point["a"] < 0.9 else {}["[red]\x1b"])
    assert "Next: ivcore run 'my study' -n 20" in ivcore("init", "my study", "--simulator", "toy").stdout
    assert "0 done" in ivcore("status", "my study").stdout
    ran = ivcore("run", "my study", "-n", 20).stdout
    for text in "smallest spacing", "largest correlation", "18 done, 2 failed", "KeyError: '[red]", "Next: ivcore fit":
        assert text in ran
    assert "Fitted to 18 of 20 runs (2 failed)." in ivcore("fit", "my study", "--out", "fit.csv").stdout
    assert pd.read_csv("fit.csv").variable.tolist() == ["flux", "y"]
    assert "Emulator: current" in ivcore("status", "my study").stdout


@pytest.mark.parametrize(("simulator", "need"), [("demanding", "simulator.path"), ("undeclared", "inputs")])
def test_init_says_what_is_left_to_fill_in(toys, tmp_path, simulator, need):
    result = ivcore("init", tmp_path, "--simulator", simulator)
    assert result.exit_code == 0
    assert f"study.toml: {need}" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["init", "new", "--simulator", "tooy"], "Did you mean 'toy'?"),
        (["status", "nowhere"], "There is no nowhere/study.toml"),
        (["run", "study", "-n", "0"], "whole number"),
        (["fit", "study"], "no successful runs"),
        (["fit", "study", "--out", "table.xls"], "end the name with .csv or .json"),
        (["fit", "study", "--out", "no/table.csv"], "there is no folder"),
    ],
)
def test_a_mistake_gives_one_message_and_exit_2(toy_study, tmp_path, monkeypatch, arguments, message):
    toy_study()
    monkeypatch.chdir(tmp_path)
    result = ivcore(*arguments)
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert message in result.stderr
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["study", "study.toml"]


def test_an_interrupt_says_how_to_resume(toy_study):
    def interrupt(point, seed):
        raise KeyboardInterrupt

    result = ivcore("run", toy_study(model=interrupt).folder, "-n", 3)
    assert result.exit_code == 130
    assert "resume" in result.stderr


def test_plugins_lists_options_and_reports_a_broken_package(toys, monkeypatch):
    packages = [*discovery.installed(), discovery.Package("bad", error="ImportError: gone")]
    monkeypatch.setattr(discovery, "installed", lambda: packages)
    result = ivcore("plugins")
    for text in "toy: A series and a scalar.", "gain = 1.0", "[bold]nothing[/bold]", "path (required)", "gp:", "pca:":
        assert text in result.stdout
    assert "bad fails to load (ImportError: gone)" in result.stderr
