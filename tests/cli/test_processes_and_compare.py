from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from ivcore import Study
from ivcore.cli import app
from ivcore.report.page import Report


def ivcore(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


def study(folder, seed, shift):
    data = pd.DataFrame(np.random.default_rng(seed).random((60, 2)), columns=["a", "b"])
    data = data.assign(u=data.a + shift, v=data.b)
    for day in range(1, 6):
        data[f"y[{day}]"] = (5 - day) * data.u + (day - 1) * data.v
    made = Study.from_runs(folder, data, inputs=["a", "b"], intermediates=["u", "v"], outputs=["y"])
    made.fit()
    return folder


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return study(tmp_path_factory.mktemp("flow") / "old", 0, 0)


def test_processes_prints_writes_and_draws(old, tmp_path):
    asked = "--elements", "y[1]", "--elements", "y[5]"
    result = ivcore("processes", old, *asked, "--out", tmp_path / "t.csv", "--figure", tmp_path / "f.svg")
    assert "y[1] owes most to u" in result.stdout
    assert "y[5] owes most to v" in result.stdout
    shares = pd.read_csv(tmp_path / "t.csv").set_index(["at", "process"]).shapley
    np.testing.assert_allclose(shares[[1, 5]], [1, 0, 0, 1], atol=0.05)
    assert ElementTree.parse(tmp_path / "f.svg").getroot().tag.endswith("svg")
    assert ivcore("processes", old, "--figure", tmp_path / "f.doc").exit_code == 2


def test_correlations_are_a_table_of_their_own(old, tmp_path):
    ivcore("processes", old, "--correlations", "--elements", "y[1]", "--out", tmp_path / "t.json")
    rows = pd.read_json(tmp_path / "t.json").query("kind == 'output' and output == 'y[1]' and first == 'u'")
    assert rows.correlation.item() == pytest.approx(1, abs=1e-3)


def test_the_report_opens_with_the_diagram_and_computes_no_share_again(old, monkeypatch):
    first = Study.open(old).processes()
    monkeypatch.setattr("ivcore.analysis.processes.shares", None)
    section = Report.of(Study.open(old)).sections[0]
    pd.testing.assert_frame_equal(section.values["result"].table, first.table)


def test_compare_points_to_the_changed_process(old, tmp_path):
    new = study(tmp_path / "new", 1, 0.8)
    result = ivcore("compare", old, new, "--out", tmp_path / "t.csv", "--figure", tmp_path / "f.png")
    assert "The comparison points to u" in result.stdout
    assert pd.read_csv(tmp_path / "t.csv").set_index("variable").differs.to_dict() == {"u": True, "y": True, "v": False}
    assert (tmp_path / "f.png").read_bytes().startswith(b"\x89PNG")
    again = ivcore("compare", old, old / "study.toml")
    assert (again.exit_code, "the same study" in again.stderr) == (2, True)
