"""What the report takes from a study: its provenance, and the figures that it has kept."""

import base64
import hashlib
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ivcore.report
from ivcore import Study
from ivcore.report import svg
from ivcore.report.page import Report
from ivcore.report.sections import provenance, trust

MODEL = """
def simulate(a):
    if a > 0.9:
        raise ValueError("<b>too $big</b>")
    return {"y": a * a}
"""
FILE = """
[simulator]
plugin = "python"
function = "model.py:simulate"
[inputs]
a = { range = [0, 1] }
[outputs]
y = { unit = "stone" }
"""


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setattr("ivcore.report.page.SECTIONS", [trust.section, provenance.section])
    (tmp_path / "model.py").write_text(MODEL)
    (tmp_path / "study.toml").write_text(FILE)
    study = Study.open(tmp_path)
    study.run(20, workers=0)
    study.fit()
    return study


def page_of(study):
    return Report.of(Study.open(study.folder)).html()


def first_figure(study):
    return base64.b64decode(re.search(r'base64,([^"]+)', page_of(study))[1]).decode()


def test_provenance_has_the_simulator_the_file_and_the_failures_as_text(study):
    page = page_of(study)
    assert "18 done, 2 failed, 0 pending" in page
    assert "model.py:simulate" in page
    assert hashlib.sha256(study.file_path.read_bytes()).hexdigest()[:16] in page
    assert page.count("&lt;b&gt;too $big&lt;/b&gt;") == 2


def test_figures_are_drawn_again_only_when_what_they_show_changes(study, monkeypatch):
    first = first_figure(study)
    with monkeypatch.context() as patch:
        patch.setattr(svg, "compact", None)
        assert first_figure(study) == first
    study.file_path.write_text(FILE.replace("stone", "kilo"))
    renamed = first_figure(study)
    assert ("stone" in first, "stone" in renamed, "kilo" in renamed) == (True, False, True)
    Study.open(study.folder).validate(pd.DataFrame({"a": np.linspace(0.01, 0.89, 50)}).eval("y = a * a"))
    assert re.search(r'points="([^"]*)"', first_figure(study))[1].count(",") > 30


def test_the_manual_lists_every_figure():
    package = Path(ivcore.report.__file__).parent
    pattern = r"(?m)^def ([a-z]\w*)\([^)]*(?:\(\))?[^)]*\) -> Figure:"
    sources = {path.stem: path.read_text("utf-8") for path in package.glob("*.py")}
    drawn = {f"{module}.{name}" for module, source in sources.items() for name in re.findall(pattern, source)}
    manual = (Path(__file__).parents[2] / "docs/report.md").read_text("utf-8")
    assert drawn == set(re.findall(r"(?m)^\| `(\w+\.\w+)\(.*\)` \|", manual))
