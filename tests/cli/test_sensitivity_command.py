import pandas as pd
import pytest
from typer.testing import CliRunner

from ivcore.cli import app

STUDY = '[intermediates]\nflux = { driven_by = ["a"] }\n[[constraints]]\nelement = "flux[10]"\nmin = 5\n'


def sensitivity(folder, *options, code=0):
    result = CliRunner().invoke(app, ["sensitivity", str(folder), *map(str, options)])
    assert result.exit_code == code, result.output
    return result.output


def test_each_option_gives_its_own_table_before_and_after_a_wave(toy_study, tmp_path, monkeypatch):
    study, out = toy_study(STUDY), tmp_path / "out.csv"
    study.run(30)
    study.fit()
    columns = {"--pairs": "closed", "--group=all=a, b": "group", "--main-effects": "effect"}
    for option, column in (columns | {"--surprises": "surprise", "--method=morris": "mu_star"}).items():
        sensitivity(study.folder, option, "--out", out)
        assert pd.read_csv(out)[column].notna().sum() > 0
    whole = sensitivity(study.folder)
    assert "Departures from what driven_by expects: 1." in whole
    assert "No wave has been made" in sensitivity(study.folder, "--region", code=2)
    study.match()
    assert "not Sobol indices" in sensitivity(study.folder, "--region", "--out", out)
    assert pd.read_csv(out).query("variable == 'y'")["shapley"].sum() == pytest.approx(1, abs=0.02)
    monkeypatch.setattr("ivcore.analysis.sensitivity.indices._indices", None)
    assert sensitivity(study.folder) == whole


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--pairs", "--region"], "one at a time"), (["--group", "a"], "give a new name and its inputs")],
)
def test_options_that_make_no_sense_are_refused(toy_study, options, message):
    assert message in sensitivity(toy_study().folder, *options, code=2)
