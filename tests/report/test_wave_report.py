"""The figures and findings of history matching, on regions whose shape is known."""

import re

import numpy as np
import pandas as pd
import pytest

import ivcore
from ivcore import Study, UserError
from ivcore.analysis.matching import Region, match
from ivcore.analysis.matching.projection import project, ranked_inputs
from ivcore.report import wave_figures
from ivcore.report.page import Report
from ivcore.report.sections import NEXT, RULED_OUT, waves
from ivcore.schema.beliefs import Beliefs

BOX = {name: {"range": (0, 1)} for name in ("idle", "a", "b", "c")}
ODD = "<b>$\\frac{$"


def table(count=60):
    runs = pd.DataFrame(np.random.default_rng(0).random((count, 4)), columns=list(BOX))
    return runs.assign(flux=runs.a + runs.b, y=runs.a + runs.b + runs.c)


def region_of(observed):
    emulator = ivcore.fit(table(), BOX, [], {name: {"transform": "none"} for name in ("flux", "y")})
    return match(Region(emulator.space), emulator, Beliefs.parse({"observations": observed})).region


def test_a_projection_agrees_with_the_closed_form():
    # a + b + c is at most 0.6.
    region = region_of([{"element": "y", "value": 0, "sd": 0.2}])
    assert ranked_inputs(region)[-1] == "idle"
    seen = project(region, ["a", "b"]).table
    half = np.diff(np.unique(seen.x))[0] / 2
    assert np.abs(seen.depth - np.maximum(0.6 - seen.x - seen.y - 2 * half, 0)).mean() < 0.015
    excess = seen.least - (seen.x + seen.y) / 0.2
    assert excess.min() > -0.02
    assert excess.mean() < 0.2
    with pytest.raises(UserError, match="Did you mean 'idle'"):
        project(region, ["idel"])


def test_a_projection_closes_in_on_a_narrow_region():
    seen = project(region_of([{"element": "y", "value": 0, "sd": 0.01}]), ["a", "idle"])
    np.testing.assert_allclose(seen.edges[:, [0, -1]], [[0, 0.045], [0, 1]], atol=0.01)
    assert seen.depth[0, 1].mean() * np.ptp(seen.edges[0]) == pytest.approx(0.03**3 / 6, rel=0.3)


def test_a_projection_tries_no_integer_outside_its_range():
    runs = table().assign(n=np.arange(60) % 4 + 1).eval("y = a + n")
    emulator = ivcore.fit(runs, {"a": BOX["a"], "n": {"range": (1, 4), "integer": True}}, [], ["y"])
    beliefs = Beliefs.parse({"observations": [{"element": "y", "value": 0, "sd": 0.5}]})
    region = match(Region(emulator.space), emulator, beliefs).region
    assert project(region).least.min() == pytest.approx(2, abs=0.05)


@pytest.fixture
def study_with(tmp_path):
    study = Study.from_runs(
        tmp_path / "s",
        table().rename(columns={"a": ODD}),
        inputs=["idle", ODD, "b", "c"],
        intermediates=["flux"],
        outputs=["y"],
    )
    study.fit()
    text = study.file_path.read_text(encoding="utf-8")

    def edited(beliefs):
        study.file_path.write_text(f"{text}\n{beliefs}", encoding="utf-8")
        return Study.open(study.folder)

    return edited


def page_of(study):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ivcore.report.page.SECTIONS", [waves.section])
        report = Report("", study.emulator, None, None, None, study)
        return report.findings, report.html()


@pytest.mark.filterwarnings("error")
def test_two_waves_of_a_table_are_told_and_drawn(study_with, monkeypatch):
    study = study_with(
        '[[constraints]]\nelement = "flux"\nmax = 1.2\n[[observations]]\nelement = "y"\nvalue = 0.6\nsd = 0.3'
    )
    assert "`ivcore match` would rule out" in page_of(study)[0][NEXT][0]
    study.match()
    study.fit()
    study.match()
    runs, history = table(), study.history()
    good = (runs.flux <= 1.2) & (runs.y <= 1.5)
    assert history.table.runs.tolist() == [60, good.sum()]
    assert history.table.meeting.tolist() == [good.mean(), 1]
    fails, meets = wave_figures.runs_by_belief(history).axes[0].lines
    assert (len(fails.get_xdata()), len(meets.get_xdata())) == (60 - good.sum(), good.sum())
    before, after = wave_figures.before_and_after(history).axes[0].patches
    assert before.get_data().values.sum() == pytest.approx(1)
    assert not after.get_data().values[after.get_data().edges[:-1] > 1.2].any()
    monkeypatch.setattr("ivcore.analysis.history.project", None)
    findings, page = page_of(study)
    said = " ".join([*findings[RULED_OUT], *history.sentences])
    assert f"Of the first wave's 60 runs, {good.sum()} meet every belief" in said
    assert re.search(r"Most is ruled out at [^.]*high b", said)
    assert re.search(r"flux from 0\.\d+ to 1\.\d+ \(0\.\d+ to 1\.[89]\d* over the box", said)
    assert "idle" not in said
    assert ODD not in page
    assert page.count("<img") == 6


@pytest.mark.filterwarnings("error")
def test_an_empty_wave_reopens_with_its_nearest_point_and_is_reported(study_with):
    said = study_with(beliefs := '[[observations]]\nelement = "y"\nvalue = 5\nsd = 0.01').match().sentences
    study = study_with(beliefs)
    assert min(study.match().conflict.point[name] for name in (ODD, "b", "c")) > 0.95
    findings, page = page_of(study)
    # Whether the check widened the emulator first depends on rounding, and the page has that in a table.
    conflict = [sentence for sentence in said if not sentence.startswith("The emulator's sd of y is widened")]
    assert conflict[0].startswith("No point meets")
    assert findings[RULED_OUT][0].startswith(" ".join(conflict))
    assert "revise the beliefs" in findings[NEXT][0]
    assert not re.search(r"\bnan\b", re.sub(r'src="[^"]*"', "", page))
    assert page.count("<img") == 4
