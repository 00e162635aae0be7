"""The demo, at a small size, and the commands that question its study."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from ivcore import Study
from ivcore.cli import app
from ivcore.report import demo

pytestmark = pytest.mark.usefixtures("small_demo")


def ivcore(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


@pytest.fixture(scope="module")
def first_demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "ocean"
    return folder, ivcore("demo", folder)


@pytest.fixture
def folder(first_demo):
    return first_demo[0]


@pytest.fixture
def points(folder):
    study = Study.open(folder)
    return study.runs[list(study.specification.inputs)].to_dataframe().head(3)


def test_the_demo_ends_with_findings_and_the_path_of_its_report(first_demo):
    folder, result = first_demo
    assert result.exit_code == 0
    assert "PON (particulate organic nitrogen) is driven by mu_P" in result.stdout
    assert result.stdout.splitlines()[-1] == f"Report: {folder.resolve() / 'report.html'}"
    assert "tested on 30 other runs" in (folder / "report.html").read_text(encoding="utf-8")


def test_the_demo_resumes_its_study_and_tests_on_other_points(folder):
    study = demo.demo_study(folder)
    assert study.status().emulator == "current"
    fresh = demo.fresh_runs(study)
    assert fresh.sizes["run"] == 30
    assert not np.isin(fresh["a"], study.runs["a"]).any()


def test_the_demo_leaves_another_study_alone(tmp_path):
    (tmp_path / "study.toml").write_text("[inputs]\nx = { range = [0, 1] }\n[outputs]\ny = {}\n")
    result = ivcore("demo", tmp_path)
    assert (result.exit_code, [path.name for path in tmp_path.iterdir()]) == (2, ["study.toml"])
    assert "not the demo's" in result.stderr


def test_predict_matches_columns_by_name_and_flags_extrapolation(folder, points, tmp_path):
    points.loc[points.index[2], "eta"] = 0.08
    points.iloc[:, ::-1].to_csv(tmp_path / "points.csv")
    result = ivcore("predict", folder, tmp_path / "points.csv", "--elements", "PON[9]", "--out", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table.columns) == ["point", "variable", "at", "mean", "sd", "lower", "upper", "sd_of_mean", "outside"]
    np.testing.assert_allclose(table["mean"], Study.open(folder).runs["PON"].sel(day=9)[:3], rtol=0.02)
    assert table["outside"].tolist() == [False, False, True]
    assert "1 of 3 points (2)" in result.stderr


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda points: points.drop(columns="mu_P"), [], "points.csv: There is no column 'mu_P'"),
        (lambda points: points.assign(a="high"), [], "points.csv: line 2: a is 'high'"),
        (lambda points: points, ["--elements", "PON[400]"], "Error: PON[400]: no such element"),
        (lambda points: points, ["--out", "points.csv"], "would overwrite the points"),
    ],
)
def test_predict_refuses_bad_input(folder, points, tmp_path, monkeypatch, change, options, message):
    monkeypatch.chdir(tmp_path)
    change(points).to_csv("points.csv")
    result = ivcore("predict", folder, "points.csv", *options)
    assert result.exit_code == 2
    assert message in result.stderr


def test_validate_scores_every_route_and_the_elements_asked_for(folder, tmp_path):
    result = ivcore("validate", folder, "--elements", "PON[50]", "--out", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table.columns[:5]) == ["variable", "at", "route", "nrmse", "coverage"]
    routes = ["reduction", "stage 2", "chained", "stacked", "direct"]
    assert table.query("variable == 'PON' and at == 50")["route"].tolist() == routes
    assert "Each variable as a whole" in result.stdout


def test_sensitivity_prints_what_matters_and_writes_everything(folder, tmp_path):
    result = ivcore("sensitivity", folder, "--elements", "ds[5]", "--out", tmp_path / "out.json")
    shares = pd.read_json(tmp_path / "out.json").query("variable == 'ds' and at == 5").set_index("input")["first"]
    assert (len(shares), shares.idxmax()) == (16, "w_s")
    assert " w_s " in result.stdout
    assert len(result.stdout.splitlines()) < 200


def test_report_refits_nothing_and_keeps_the_demos_test(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("ivcore.emulation.blocks.Fit.of", None)
    assert ivcore("report", folder, "--out", tmp_path / "page.pdf").exit_code == 2
    assert ivcore("report", folder, "--out", tmp_path / "page.html").exit_code == 0
    assert "30 other runs" in (tmp_path / "page.html").read_text(encoding="utf-8")
