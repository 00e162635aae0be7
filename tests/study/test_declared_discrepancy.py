from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from ivcore.cli import app
from ivcore.report.page import Report

OBSERVED = '[[observations]]\nelement = "y"\nvalue = 10\nsd = 0.01\n'
DECLARED = "[intermediates]\nflux = {{ discrepancy = {{ sd = {}, correlation = 1 }} }}\n"


def model(point, seed=0):
    flux = np.multiply.outer(point["a"], [20, 20, 20])
    return {"flux": flux, "y": flux[..., 1]}


def printed(*arguments, code=0):
    result = CliRunner().invoke(app, [*map(str, arguments)])
    assert result.exit_code == code, result.output
    return " ".join(result.output.split())


@pytest.fixture
def fitted(toy_study):
    study = toy_study(OBSERVED, model=model)
    study.run(20, workers=0)
    study.fit()
    return study


def test_editing_a_discrepancy_changes_the_wave_and_nothing_before_it(fitted, toy_study, monkeypatch):
    # y is 20 a, so three sds either side are 0.3 sds of the box.
    assert fitted.match().region.volume < 0.01
    edited = toy_study(OBSERVED + DECLARED.format(0.5))
    assert (edited.status().emulator, edited.region.volume) == ("current", fitted.region.volume)
    result = edited.match()
    assert "replaces wave 1" in str(result)
    assert result.region.volume == pytest.approx(0.15, abs=0.02)
    assert "no new wave" in str(edited.match())

    monkeypatch.setattr("ivcore.analysis.matching.wave.allowances", Mock(side_effect=AssertionError))
    frozen = toy_study(OBSERVED + DECLARED.format(2)).region
    assert frozen.contains({"a": [0.41, 0.44, 0.56, 0.59], "b": [1] * 4}).tolist() == [False, True, True, False]


def test_the_commands_follow_the_declared_discrepancy(fitted, toy_study, tmp_path):
    points, out = tmp_path / "points.csv", tmp_path / "out.csv"
    points.write_text("a,b\n0.5,1\n")
    assert "study.toml: No variable declares" in printed("predict", fitted.folder, points, "--real", code=2)
    for sd in (0.2, 0.4):
        toy_study(DECLARED.format(sd))
        assert "that the study declares" in printed("discrepancy", fitted.folder, "--out", out)
        assert pd.read_csv(out)["variance"].item() == pytest.approx(sd**2, rel=0.05)
        printed("predict", fitted.folder, points, "--real", "--out", out)
        assert pd.read_csv(out)["sd"].item() == pytest.approx(sd, rel=0.05)
    printed("predict", fitted.folder, points, "--out", out)
    assert pd.read_csv(out)["sd"].item() < 0.01
    assert "share is 7" in printed("discrepancy", fitted.folder, "--share", 7, code=2)


def test_the_report_reads_the_experiment_from_the_cache(fitted, monkeypatch):
    from ivcore.report.sections.discrepancy import section

    fitted.validate(loo=True)
    result = fitted.discrepancy()
    monkeypatch.setattr("ivcore.study.discrepancy.analysis", Mock(side_effect=AssertionError))
    pd.testing.assert_frame_equal(fitted.discrepancy().table, result.table)
    shown = section(Mock(Report, study=fitted, emulator=fitted.emulator)).values["result"]
    assert shown.findings[0].startswith("Only flux")
