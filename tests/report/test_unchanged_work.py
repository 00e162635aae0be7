"""What has been computed once is not computed again."""

import pytest

from ivcore import Study, UserError
from ivcore.report.page import Report
from ivcore.study.cache import Cache
from ivcore_gp import GaussianProcess


@pytest.fixture
def study(toy_study):
    study = toy_study('[[constraints]]\nelement = "y"\nmax = 2')
    study.run(40, workers=0)
    study.fit()
    return study


def test_a_report_refits_nothing_and_repeats_no_analysis(study, monkeypatch):
    computed, get = [], Cache.get
    monkeypatch.setattr(
        Cache, "get", lambda self, name, key, compute: get(self, name, key, lambda: computed.append(name) or compute())
    )
    analyses = [Study.validate, Study.sensitivity, Study.processes, Study.discrepancy, Study.match, Study.history]
    for analysis in analyses:
        analysis(study)
    before = set(computed)
    assert {"validation", "discrepancy", "history"} < before

    computed.clear()
    monkeypatch.setattr(GaussianProcess, "fit", lambda *_: pytest.fail("fitted again"))
    first = Report.of(Study.open(study.folder)).html()
    assert not before & set(computed)

    computed.clear()
    assert Report.of(Study.open(study.folder)).html() == first
    assert not computed


def test_the_emulator_is_read_again_only_when_its_files_change(study):
    assert study.emulator is study.emulator
    elsewhere = Study.open(study.folder)
    elsewhere.run(45, workers=0)
    with pytest.raises(UserError, match="stale"):
        study.predict({"a": 0.5, "b": 1})
    elsewhere.fit()
    assert study.emulator.runs == 45
    next(study.emulator_path.glob("float64/c/*")).write_bytes(b"")
    with pytest.raises(UserError, match="damaged"):
        study.predict({"a": 0.5, "b": 1})
